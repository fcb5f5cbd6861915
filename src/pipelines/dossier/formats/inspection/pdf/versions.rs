//! What a PDF no longer uses. Saving often adds to a file's end, or leaves what was replaced in its
//! place.

use std::{
    borrow::Cow,
    cell::LazyCell,
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use hayro::hayro_syntax::{
    Pdf,
    content::{TypedIter, ops::TypedInstruction},
    object::{Dict, Name, Object, ObjectIdentifier, Stream},
};
use regex::bytes::Regex;

use super::objects;
use crate::pipelines::dossier::formats::inspection::{Finding, Kind, Report, pdf, words::Asides};

const VERSIONS_MAX: usize = 50;
const NAMED_PROPERTIES: [&str; 4] = ["Author", "Keywords", "Subject", "Title"];

static END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"startxref\s+[1-9]\d*\s+%%EOF").expect("it is fixed"));
static TYPES_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s-u)\bBT\b.*[)>\]]\s*(Tj|TJ|')").expect("it is fixed"));

/// The start of the file, up to the end of one version.
struct Earlier {
    bytes: Arc<Vec<u8>>,
    length: usize,
}

impl AsRef<[u8]> for Earlier {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

/// What a person could get out of it.
fn content_of(stream: &Stream) -> Option<&'static str> {
    let name = |key: &str| stream.dict().get::<Name>(key).map(|name| name.as_str().to_owned());
    match (name("Type").as_deref(), name("Subtype").as_deref()) {
        (_, Some("Image")) => Some("a picture that is no longer on a page"),
        (Some("EmbeddedFile"), _) => Some("an attachment that was removed"),
        (None | Some("XObject"), None | Some("Form"))
            if TYPES_TEXT.is_match(&stream.decoded().ok()?) =>
        {
            Some("the text of a page as it was before")
        }
        _ => None,
    }
}

/// The pictures and forms that a page lists as its own, and that nothing draws.
fn undrawn(pdf: &Pdf) -> Vec<Stream<'_>> {
    let mut listed = BTreeMap::new();
    let mut drawn = HashSet::new();
    for page in pdf.pages().iter().filter(|page| !page.resources().x_objects.is_empty()) {
        let own = &page.resources().x_objects;
        listed.extend(
            own.keys()
                .filter_map(|name| own.get::<Stream>(name))
                .map(|stream| (stream.obj_id(), stream)),
        );
        let mut left = vec![(Cow::from(page.page_stream().unwrap_or_default()), own.clone())];
        while let Some((content, known)) = left.pop() {
            let mut operations = TypedIter::new(&content);
            while let Some(operation) = operations.next() {
                let TypedInstruction::XObject(call) = operation else { continue };
                let Some(stream) =
                    known.get::<Stream>(call.0).filter(|stream| drawn.insert(stream.obj_id()))
                else {
                    continue;
                };
                if stream.dict().contains_key(b"BBox") {
                    let inner = stream
                        .dict()
                        .get::<Dict>(b"Resources")
                        .and_then(|all| all.get::<Dict>(b"XObject"));
                    left.extend(
                        stream
                            .decoded()
                            .ok()
                            .map(|content| (content, inner.unwrap_or(known.clone()))),
                    );
                }
            }
        }
    }
    listed.into_iter().filter(|(id, _)| !drawn.contains(id)).map(|(_, stream)| stream).collect()
}

pub fn inspect(
    pdf: &Pdf,
    bytes: &Arc<Vec<u8>>,
    in_use: &HashSet<ObjectIdentifier>,
    report: &mut Report,
    asides: &mut Asides,
) {
    let hasher = RandomState::new();
    let digest = |stream: &Stream| hasher.hash_one(stream.raw_data());
    let digests_in_use = LazyCell::new(|| {
        let streams = in_use.iter().filter_map(|id| pdf.xref().get::<Stream>(*id));
        HashSet::<u64>::from_iter(streams.map(|stream| digest(&stream)))
    });
    for stream in undrawn(pdf) {
        report.findings.extend(
            content_of(&stream).map(|detail| Finding::new(Kind::EarlierVersion, detail, "")),
        );
    }
    let mut left_over = |stream: &Stream| {
        let detail =
            (!digests_in_use.contains(&digest(stream))).then(|| content_of(stream)).flatten();
        report.findings.extend(detail.map(|detail| Finding::new(Kind::EarlierVersion, detail, "")));
    };

    let mut known = HashSet::new();
    for object in pdf.objects() {
        match object {
            Object::Stream(stream) if !in_use.contains(&stream.obj_id()) => left_over(&stream),
            Object::Dict(dict) if dict.obj_id().is_some_and(|id| in_use.contains(&id)) => {
                known.extend(
                    ["Contents", "Title", "V"]
                        .iter()
                        .filter_map(|key| objects::text_at(&dict, key)),
                );
            }
            Object::Dict(dict) => {
                for (key, text) in objects::properties(&dict) {
                    // Another property's name is the file's own text, so it does not go in the
                    // detail.
                    let name = if NAMED_PROPERTIES.contains(&&*key) {
                        key.to_lowercase()
                    } else {
                        "properties".into()
                    };
                    asides.keep(Kind::Metadata, &format!("its {name}"), &text);
                    known.insert(text);
                }
                let comment = objects::text_at(&dict, "Contents").unwrap_or_default();
                asides.keep(Kind::EarlierVersion, "a comment that was removed", &comment);
            }
            _ => {}
        }
    }

    let mut ends: Vec<usize> =
        END.find_iter(bytes).map(|end| end.end()).take(VERSIONS_MAX + 2).collect();
    ends.pop();
    let has_too_many = ends.len() > VERSIONS_MAX;
    let versions = ends.into_iter().map(|length| Earlier { bytes: bytes.clone(), length });
    for version in versions.filter_map(|version| pdf::open(Arc::new(version)).ok()) {
        for object in version.objects() {
            match object {
                Object::Stream(stream) => left_over(&stream),
                Object::Dict(dict) if !dict.contains_key(b"ByteRange") => {
                    let keys = NAMED_PROPERTIES.iter().chain(&["Contents", "V"]);
                    for text in keys.filter_map(|key| objects::text_at(&dict, key)) {
                        if known.insert(text.clone()) {
                            asides.keep(
                                Kind::EarlierVersion,
                                "a property, comment or value as it was before",
                                &text,
                            );
                        }
                    }
                }
                _ => {}
            }
        }
    }
    if has_too_many {
        let detail = format!("it has been saved over more than {VERSIONS_MAX} times");
        report.findings.push(Finding::new(Kind::EarlierVersion, detail, ""));
    }
}
