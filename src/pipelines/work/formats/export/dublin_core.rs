//! Dublin Core in XML: as OAI-PMH and Fedora write it, qualified, or as DSpace does.

use roxmltree::Node;

use super::xml::{elements, text_in};
use crate::pipelines::work::formats::triples::{DC_ELEMENTS, DC_TERMS, Statement};

/// DSpace's qualifiers that are terms of their own.
const TERMS: [&str; 22] = [
    "abstract",
    "accessRights",
    "alternative",
    "available",
    "created",
    "extent",
    "hasPart",
    "hasVersion",
    "isFormatOf",
    "isPartOf",
    "isReferencedBy",
    "isReplacedBy",
    "issued",
    "isVersionOf",
    "license",
    "medium",
    "replaces",
    "requires",
    "rightsHolder",
    "spatial",
    "tableOfContents",
    "temporal",
];
/// Those that only say how a value is written, or who a contributor is.
const SCHEMES: [&str; 15] = [
    "",
    "advisor",
    "doi",
    "editor",
    "illustrator",
    "isbn",
    "iso",
    "issn",
    "lcsh",
    "mesh",
    "mimetype",
    "none",
    "other",
    "uri",
    "url",
];

/// `None` unless it is such a record.
pub(super) fn statements(root: Node<'_, '_>) -> Option<Vec<Statement>> {
    let is_field = |node: Node<'_, '_>| {
        node.tag_name().namespace().is_some_and(|space| [DC_ELEMENTS, DC_TERMS].contains(&space))
    };
    // RDF has the fields one level down.
    let record = if root.tag_name().name() == "RDF" { elements(root).next()? } else { root };
    let is_record =
        ["dc", "dublin_core"].contains(&record.tag_name().name()) || elements(record).any(is_field);
    let statement = |field: Node<'_, '_>| {
        let resource = field.attributes().find(|one| one.name() == "resource");
        let text = resource.map_or_else(|| text_in(field), |uri| uri.value().into());
        Statement::literal(predicate(field), text)
    };
    is_record.then(|| elements(record).map(statement).collect())
}

fn predicate(field: Node<'_, '_>) -> String {
    let name = field.tag_name();
    if name.name() != "dcvalue" {
        return format!("{}{}", name.namespace().unwrap_or(DC_ELEMENTS), name.name());
    }
    let element = field.attribute("element").unwrap_or_default();
    let qualifier = field.attribute("qualifier").unwrap_or_default();
    match TERMS.iter().find(|term| term.eq_ignore_ascii_case(qualifier)) {
        Some(term) => format!("{DC_TERMS}{term}"),
        None if qualifier == "author" => format!("{DC_TERMS}creator"),
        None if qualifier == "citation" => format!("{DC_TERMS}bibliographicCitation"),
        None if SCHEMES.contains(&qualifier) => format!("{DC_TERMS}{element}"),
        // Such as the provenance, in which DSpace keeps the depositor's address from the public.
        None => format!("dc.{element}.{qualifier}"),
    }
}
