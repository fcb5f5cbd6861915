//! What a PDF holds beside its pages: attachments, properties, bookmarks and the values of its
//! form.

use std::collections::HashSet;

use hayro::hayro_syntax::{
    Pdf,
    object::{self, Dict, MaybeRef, Object, ObjectIdentifier, Stream, dict_or_stream},
};

use crate::pipelines::dossier::formats::inspection::{Finding, Kind, Report, words::Asides};

/// They say which program made the file, and when.
const TECHNICAL: [&str; 8] =
    ["CreationDate", "Creator", "GTS_", "ModDate", "MSIP_", "Producer", "PTEX", "SourceModified"];
const XMP_PROPERTIES: [&str; 6] =
    ["Author", "Keywords", "creator", "description", "subject", "title"];

/// A text string is UTF-16 or UTF-8 after a byte-order mark, and else close to this.
pub fn decoded(text: &object::String) -> String {
    encoding_rs::WINDOWS_1252.decode(text.as_bytes()).0.into_owned()
}

pub fn text_at(dict: &Dict, key: &str) -> Option<String> {
    dict.get(key).as_ref().map(decoded)
}

/// Goes through all that the file's catalogue leads to, and returns the ids of that.
pub fn inspect(pdf: &Pdf, report: &mut Report, asides: &mut Asides) -> HashSet<ObjectIdentifier> {
    let xref = pdf.xref();
    let mut in_use = HashSet::from([xref.root_id()]);
    let mut left = Vec::from_iter(xref.get::<Object>(xref.root_id()));
    while let Some(object) = left.pop() {
        let parts: Vec<MaybeRef<Object>> = match (&object, dict_or_stream(&object)) {
            (Object::Array(list), _) => list.raw_iter().collect(),
            (_, Some((dict, _))) => {
                look_at(dict, report, asides);
                dict.entries().map(|(_, value)| value).collect()
            }
            _ => continue,
        };
        for part in parts {
            match part {
                MaybeRef::Ref(id) if in_use.insert(id.into()) => {
                    left.extend(xref.get::<Object>(id.into()))
                }
                MaybeRef::NotRef(object @ (Object::Array(_) | Object::Dict(_))) => {
                    left.push(object)
                }
                _ => {}
            }
        }
    }
    let catalogue = xref.get::<Dict>(xref.root_id()).unwrap_or_default();
    if let Some(xml) = catalogue.get::<Stream>(b"Metadata").and_then(|stream| stream.decoded().ok())
    {
        look_at_xmp(&String::from_utf8_lossy(&xml), asides);
    }
    if catalogue.get::<bool>(b"NeedsRendering") == Some(true) {
        report.unread = Some("it is an XFA form, whose fields are not on its pages".into());
    } else if catalogue.contains_key(b"Collection") {
        report.unread = Some("it is a portfolio, whose files were not read".into());
    }
    in_use
}

fn look_at(dict: &Dict, report: &mut Report, asides: &mut Asides) {
    if dict.contains_key(b"EF") {
        let name = text_at(dict, "UF").or(text_at(dict, "F")).unwrap_or_default();
        report.findings.push(Finding::new(Kind::Attachment, "an attached file", &name));
        report.unread = Some("its attachments were not read".into());
    }
    if dict.contains_key(b"XFA") {
        report.findings.push(Finding::new(Kind::Attachment, "the data of an XFA form", ""));
    }
    let mut keep = |detail, text: Option<String>| {
        asides.keep(Kind::Metadata, detail, &text.unwrap_or_default())
    };
    if dict.contains_key(b"Parent") || dict.contains_key(b"FT") {
        keep("a bookmark", text_at(dict, "Title"));
        keep("the value of a form's field", text_at(dict, "V"));
    }
    if dict.contains_key(b"ByteRange") {
        keep("who signed it", text_at(dict, "Name"));
    }
    // Shorter ones spell out a ligature.
    keep(
        "the text that is read aloud in place of what is drawn",
        text_at(dict, "ActualText").filter(|text| text.len() > 3),
    );
    if let Some(description) = text_at(dict, "Alt") {
        // It is there to say what the page does not, so only the names in it count.
        let names = description
            .split_whitespace()
            .skip(1)
            .filter(|word| word.starts_with(char::is_uppercase));
        let finding = Finding::new(Kind::Metadata, "the description of a picture", &description);
        asides.keep_as(finding, &Vec::from_iter(names).join(" "));
    }
}

fn look_at_xmp(xml: &str, asides: &mut Asides) {
    let Ok(document) =
        roxmltree::Document::parse(xml.trim_matches(|c: char| c == '\0' || c.is_whitespace()))
    else {
        return;
    };
    for node in document.descendants() {
        let own = node
            .attributes()
            .filter(|one| XMP_PROPERTIES.contains(&one.name()))
            .map(|one| one.value());
        let is_property = XMP_PROPERTIES.contains(&node.tag_name().name());
        let is_schema = node.ancestors().any(|above| above.tag_name().name() == "schemas");
        let inside = node
            .descendants()
            .take_while(|_| is_property && !is_schema)
            .filter(|node| node.is_text());
        for text in own.chain(inside.filter_map(|node| node.text())) {
            asides.keep(Kind::Metadata, "its XMP properties", text);
        }
    }
}

/// The file's properties, if `dict` is the dictionary that has them. Nothing in the catalogue leads
/// there.
pub fn properties(dict: &Dict) -> Vec<(String, String)> {
    let marks = ["Author", "CreationDate", "Keywords", "Producer", "Subject", "Title"];
    let is_other = ["Parent", "Subtype"].iter().any(|key| dict.contains_key(key));
    if is_other || !marks.iter().any(|key| dict.contains_key(key)) {
        return Vec::new();
    }
    let keys = dict.keys().map(|key| key.as_str().to_owned());
    let keys = keys.filter(|key| !TECHNICAL.iter().any(|start| key.starts_with(start)));
    keys.filter_map(|key| text_at(dict, &key).map(|text| (key, text))).collect()
}
