//! Dublin Core in XML: as OAI-PMH and Fedora write it, qualified, or as DSpace does.

use roxmltree::Node;

use super::xml::{attribute, elements, named, text_in};
use crate::pipelines::work::formats::triples::{DC_ELEMENTS, DC_TERMS, Kind, Statement};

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

fn is_field(node: &Node<'_, '_>) -> bool {
    node.tag_name().namespace().is_some_and(|space| [DC_ELEMENTS, DC_TERMS].contains(&space))
}

/// `None` unless it is such a record.
pub(super) fn statements(root: Node<'_, '_>) -> Option<Vec<Statement>> {
    // RDF has the fields one level down, in any number of parts.
    let parts = match root.tag_name().name() {
        "RDF" => Vec::from_iter(elements(root)),
        _ => vec![root],
    };
    let is_record = |part: &&Node<'_, '_>| {
        ["dc", "dublin_core"].contains(&part.tag_name().name())
            || elements(**part).any(|child| is_field(&child))
    };
    let subject = attribute(*parts.iter().find(is_record)?, "about");
    let mut statements = Vec::new();
    for part in parts {
        let is_foreign = attribute(part, "about").zip(subject).is_some_and(|(own, its)| own != its);
        for statement in elements(part).flat_map(values) {
            let kind = if is_foreign { Kind::Foreign } else { statement.kind };
            statements.push(Statement { kind, ..statement });
        }
    }
    Some(statements)
}

/// Those at any depth of a file that is no record.
pub(super) fn fields_in(root: Node<'_, '_>) -> Vec<Statement> {
    root.descendants().filter(is_field).flat_map(values).collect()
}

/// DSpace keeps the fields of each further schema in a file of their own.
pub(super) fn is_supplement(root: Node<'_, '_>) -> bool {
    root.attribute("schema").is_some_and(|schema| schema != "dc")
}

/// One, unless the field holds a list of RDF.
fn values(field: Node<'_, '_>) -> Vec<Statement> {
    let is_in_list = |node: &Node<'_, '_>| {
        node.parent().is_some_and(|list| ["Alt", "Bag", "Seq"].contains(&list.tag_name().name()))
    };
    let listed = Vec::from_iter(named(field, "li").filter(is_in_list));
    let statement = |value: Node<'_, '_>| {
        let text = attribute(value, "resource").map_or_else(|| text_in(value), Into::into);
        Statement::literal(predicate(field), text)
    };
    if listed.is_empty() {
        vec![statement(field)]
    } else {
        listed.into_iter().map(statement).collect()
    }
}

fn predicate(field: Node<'_, '_>) -> String {
    let name = field.tag_name();
    if name.name() != "dcvalue" {
        return format!("{}{}", name.namespace().unwrap_or(DC_ELEMENTS), name.name());
    }
    let element = field.attribute("element").unwrap_or_default();
    let qualifier = field.attribute("qualifier").unwrap_or_default();
    let schema = field.parent().and_then(|record| record.attribute("schema")).unwrap_or("dc");
    if !["dc", "dcterms"].contains(&schema) {
        let parts = [schema, element, qualifier].into_iter();
        return Vec::from_iter(parts.filter(|part| !["", "none"].contains(part))).join(".");
    }
    match TERMS.iter().find(|term| term.eq_ignore_ascii_case(qualifier)) {
        Some(term) => format!("{DC_TERMS}{term}"),
        None if qualifier == "author" => format!("{DC_TERMS}creator"),
        None if qualifier == "citation" => format!("{DC_TERMS}bibliographicCitation"),
        None if SCHEMES.contains(&qualifier) => format!("{DC_TERMS}{element}"),
        // Such as the provenance, in which DSpace keeps the depositor's address from the public.
        None => format!("dc.{element}.{qualifier}"),
    }
}
