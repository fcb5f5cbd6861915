//! The `dmdSec`s: Dublin Core, a depositor's own fields, and the identifiers of folders.

use super::markup::{element_name, identifier, prose, section};
use crate::pipelines::transfer::operations::descriptions::{Description, Subject};

const ELEMENTS: [&str; 15] = [
    "contributor",
    "coverage",
    "creator",
    "date",
    "description",
    "format",
    "identifier",
    "language",
    "publisher",
    "relation",
    "rights",
    "source",
    "subject",
    "title",
    "type",
];

/// For a heading such as `dc.title` or `dc.description.abstract`.
fn dublin_core_name(heading: &str) -> Option<String> {
    let (scheme, rest) = heading.split_once(['.', ':'])?;
    let name = element_name(rest.rsplit('.').next()?);
    let element = ELEMENTS.into_iter().find(|element| element.eq_ignore_ascii_case(&name));
    match (&*scheme.trim().to_lowercase(), element) {
        ("dc", Some(element)) => Some(format!("dc:{element}")),
        ("dc" | "dcterms", element) => Some(format!("dcterms:{}", element.unwrap_or(&name))),
        _ => None,
    }
}

/// Each with its id.
pub(super) fn sections(
    number: usize,
    subject: &Subject,
    said: &Description,
) -> Vec<(String, String)> {
    let mut dublin_core = String::new();
    let mut own = String::new();
    for (heading, text) in said.fields.iter() {
        let (list, name) = match dublin_core_name(heading) {
            Some(name) => (&mut dublin_core, name),
            None => (&mut own, element_name(&heading.to_lowercase())),
        };
        *list += &format!("<{name}>{}</{name}>", prose(text));
    }
    // A file has its identifiers in its PREMIS object.
    let of_folder = said.identifiers.iter().filter(|_| matches!(subject, Subject::Folder(_)));
    let identifiers: String =
        of_folder.map(|one| identifier("object", prose(&one.kind), prose(&one.value))).collect();

    let kinds = [
        ("dc", r#"MDTYPE="DC""#, dublin_core, DUBLIN_CORE),
        ("own", r#"MDTYPE="OTHER" OTHERMDTYPE="CUSTOM""#, own, ["", ""]),
        ("ids", r#"MDTYPE="PREMIS:OBJECT""#, identifiers, ENTITY),
    ];
    let written = |(mark, kind, content, [open, close]): (&str, &str, String, [&str; 2])| {
        let id = format!("{number}_{mark}");
        (
            format!("dmdSec_{id}"),
            section("dmdSec", id, kind, format_args!("{open}{content}{close}")),
        )
    };
    kinds.into_iter().filter(|(_, _, content, _)| !content.is_empty()).map(written).collect()
}

const DUBLIN_CORE: [&str; 2] = [
    "<dcterms:dublincore xmlns:dcterms=\"http://purl.org/dc/terms/\" \
     xmlns:dc=\"http://purl.org/dc/elements/1.1/\">",
    "</dcterms:dublincore>",
];
const ENTITY: [&str; 2] =
    [r#"<premis:object xsi:type="premis:intellectualEntity" version="3.0">"#, "</premis:object>"];
