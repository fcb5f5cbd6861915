//! The XML parts of an xlsx or ods file, as a stream.

use std::{
    borrow::Cow,
    io::{BufReader, Cursor},
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};
use zip::ZipArchive;

pub(super) struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

/// Names are without their prefix.
pub(super) enum Piece<'a> {
    Open(&'a str, Attributes<'a>),
    Close(&'a str),
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub(super) struct Attributes<'a>(&'a BytesStart<'a>);

impl<'a> Attributes<'a> {
    /// Under any prefix.
    pub fn all(self, name: &str) -> impl Iterator<Item = Cow<'a, str>> {
        let named = self
            .0
            .attributes()
            .flatten()
            .filter(move |attribute| attribute.key.local_name().as_ref() == name);
        named.filter_map(|attribute| attribute.normalized_value(XmlVersion::Implicit1_0).ok())
    }

    pub fn text(self, name: &str) -> Option<Cow<'a, str>> {
        self.all(name).next()
    }

    pub fn parsed<T: FromStr>(self, name: &str) -> Option<T> {
        self.text(name)?.trim().parse().ok()
    }

    pub fn is_true(self, name: &str) -> bool {
        self.text(name).is_some_and(|value| value == "1" || value == "true")
    }
}

impl<'a> Package<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self(ZipArchive::new(Cursor::new(bytes))?))
    }

    /// Some programs write a part's name in another case, or with backslashes.
    fn index_of(&mut self, part: &str) -> Option<usize> {
        self.0.index_for_name(part).or_else(|| {
            (0..self.0.len()).find(|index| {
                let is_it = |name: &[u8]| {
                    String::from_utf8_lossy(name).replace('\\', "/").eq_ignore_ascii_case(part)
                };
                self.0.by_index_raw(*index).is_ok_and(|entry| is_it(entry.name_raw()))
            })
        })
    }

    pub fn has(&mut self, part: &str) -> bool {
        self.index_of(part).is_some()
    }

    pub fn walk(&mut self, part: &str, mut visit: impl FnMut(Piece) -> Result<()>) -> Result<()> {
        let index = self.index_of(part).with_context(|| format!("it lacks {part:.100}"))?;
        let mut reader = Reader::from_reader(BufReader::new(self.0.by_index(index)?));
        reader.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        let mut depth = 0usize;
        loop {
            buffer.clear();
            match reader.read_event_into(&mut buffer)? {
                Event::Start(element) => {
                    depth += 1;
                    visit(Piece::Open(element.local_name().as_ref(), Attributes(&element)))?;
                }
                Event::End(element) => {
                    depth = depth.saturating_sub(1);
                    visit(Piece::Close(element.local_name().as_ref()))?;
                }
                Event::Text(text) => visit(Piece::Text(&text.xml10_content()))?,
                Event::CData(text) => visit(Piece::Text(&text.xml10_content()))?,
                Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                    Some(character) => visit(Piece::Text(character.encode_utf8(&mut [0; 4])))?,
                    None => visit(Piece::Text(
                        resolve_xml_entity(&entity).context("it has an unknown entity")?,
                    ))?,
                },
                Event::Eof => break,
                _ => {}
            }
        }
        ensure!(depth == 0, "{part:.100} is cut short");
        Ok(())
    }
}
