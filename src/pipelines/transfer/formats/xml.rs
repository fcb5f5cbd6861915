//! XML that came with a transfer.

use std::{path::Path, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::Event;
use regex::bytes::Regex;
use roxmltree::Node;
use stepwell::{StepError, StepResult};

use super::{names::readable, tree};

/// The parser calls itself for each level.
const DEPTH_MAX: usize = 200;

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)"#).expect("the pattern is a constant")
});

/// Parses the file at `path` below `root`.
pub(crate) fn read<T>(
    root: &Path,
    path: &Path,
    read: impl FnOnce(Node) -> StepResult<T>,
) -> StepResult<T> {
    let faulty =
        |error| StepError::permanent(format!("{} is not well-formed XML: {error}", readable(path)));
    parse(&tree::document(&root.join(path))?, read).map_err(faulty)?
}

/// In the encoding that it declares, by a byte-order mark or in its first line, and otherwise in
/// UTF-8.
pub(crate) fn parse<T>(bytes: &[u8], read: impl FnOnce(Node) -> T) -> Result<T> {
    let declared = DECLARATION.captures(bytes).and_then(|found| Encoding::for_label(&found[1]));
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    let (text, encoding, is_malformed) =
        declared.map_or(UTF_8, Encoding::output_encoding).decode(bytes);
    ensure!(!is_malformed, "it is not {} text", encoding.name());
    refuse_depth(&text)?;
    Ok(read(roxmltree::Document::parse(text.trim_start())?.root_element()))
}

fn refuse_depth(text: &str) -> Result<()> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut depth = 0_usize;
    loop {
        match reader.read_event()? {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.checked_sub(1).context("an element is closed twice")?,
            Event::Eof => return Ok(()),
            _ => {}
        }
        ensure!(depth <= DEPTH_MAX, "its elements are nested more than {DEPTH_MAX} deep");
    }
}

pub(crate) fn elements<'a, 'x>(
    node: Node<'a, 'x>,
    name: &'a str,
) -> impl Iterator<Item = Node<'a, 'x>> {
    node.descendants().filter(move |found| found.tag_name().name() == name)
}
