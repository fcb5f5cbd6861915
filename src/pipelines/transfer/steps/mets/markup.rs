//! The pieces of XML that the METS is made of.

use std::{ffi::OsStr, fmt::Display};

use crate::pipelines::transfer::formats::names::{self, readable};

/// Any name as XML.
pub(crate) fn escaped(name: impl AsRef<OsStr>) -> String {
    quick_xml::escape::escape(readable(name)).into_owned()
}

/// The same for what people have written, which keeps its lines.
pub(super) fn prose(text: &str) -> String {
    let line = |line: &str| escaped(line.replace('\t', " "));
    Vec::from_iter(text.lines().map(line)).join("\n")
}

/// A heading as the name of an element.
pub(super) fn element_name(heading: &str) -> String {
    let name = names::clean(heading.trim()).replace(['(', ')'], "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("_{name}") }
}

pub(super) fn premis(name: &str, content: impl Display) -> String {
    format!("<premis:{name}>{content}</premis:{name}>")
}

/// Nothing, if it would be empty.
pub(super) fn premis_if(name: &str, content: String) -> String {
    if content.is_empty() { content } else { premis(name, content) }
}

pub(super) fn identifier(of: &str, kind: impl Display, value: impl Display) -> String {
    format!(
        "<premis:{of}Identifier><premis:{of}IdentifierType>{kind}</premis:{of}IdentifierType>\
         <premis:{of}IdentifierValue>{value}</premis:{of}IdentifierValue></premis:{of}Identifier>"
    )
}

/// `kind` is the attributes that say what it holds.
pub(super) fn section(name: &str, id: impl Display, kind: &str, content: impl Display) -> String {
    format!(
        "<mets:{name} ID=\"{name}_{id}\"><mets:mdWrap {kind}><mets:xmlData>{content}\
         </mets:xmlData></mets:mdWrap></mets:{name}>\n"
    )
}
