//! MODS, in the Dublin Core terms that the Library of Congress gives its elements. An element with
//! no such term keeps its path as its predicate, so that a crosswalk can place it.

use roxmltree::Node;

use super::xml::{attribute, elements, named, text_in};
use crate::pipelines::work::formats::triples::{DC_TERMS, Statement};

/// By the start of an element's path.
const TERMS: [(&str, &str); 23] = [
    ("abstract", "abstract"),
    ("classification", "subject"),
    ("genre", "type"),
    ("identifier", "identifier"),
    ("language", "language"),
    ("location/url", "identifier"),
    ("note", "description"),
    ("originInfo/copyrightDate", "dateCopyrighted"),
    ("originInfo/dateCaptured", "date"),
    ("originInfo/dateCreated", "created"),
    ("originInfo/dateIssued", "issued"),
    ("originInfo/dateOther", "date"),
    ("originInfo/publisher", "publisher"),
    ("physicalDescription/extent", "extent"),
    ("physicalDescription/form", "format"),
    ("physicalDescription/internetMediaType", "format"),
    ("subject/geographic", "coverage"),
    ("subject/hierarchicalGeographic", "coverage"),
    ("subject/temporal", "temporal"),
    ("subject", "subject"),
    ("tableOfContents", "tableOfContents"),
    ("targetAudience", "audience"),
    ("typeOfResource", "type"),
];
/// Their type may say that they are not for the public, or mean something else.
const TYPED: [&str; 2] = ["note", "dateOther"];
const CREATOR_ROLES: [&str; 4] = ["aut", "author", "cre", "creator"];

/// `None` unless it is one such record.
pub(super) fn statements(root: Node<'_, '_>) -> Option<Vec<Statement>> {
    let record = match (root.tag_name().name(), &Vec::from_iter(elements(root))[..]) {
        ("mods", _) => root,
        ("modsCollection", [only]) => *only,
        _ => return None,
    };
    let mut statements = Vec::new();
    for element in elements(record) {
        read(element, element.tag_name().name(), &mut statements);
    }
    Some(statements)
}

/// Those at any depth of a file that is no record.
pub(super) fn conditions_in(root: Node<'_, '_>) -> Vec<Statement> {
    let mut statements = Vec::new();
    for element in named(root, "accessCondition") {
        read(element, "accessCondition", &mut statements);
    }
    statements
}

fn read(element: Node<'_, '_>, path: &str, statements: &mut Vec<Statement>) {
    let kind = element.attribute("type").unwrap_or_default().to_lowercase();
    let (term, text) = match path {
        // It is about the record, not the work.
        "recordInfo" => return,
        _ if element.attribute("shareable") == Some("no") => {
            let predicate = format!("mods:{path}[not shareable]");
            return statements.push(Statement::literal(predicate, text_in(element)));
        }
        "titleInfo" if kind.is_empty() => ("title", title(element)),
        "titleInfo" => ("alternative", title(element)),
        "name" if is_creator(element) => ("creator", name(element)),
        "name" => ("contributor", name(element)),
        "subject/name" => ("subject", name(element)),
        "relatedItem" if kind == "host" || kind == "series" => ("isPartOf", related(element)),
        "relatedItem" => ("relation", related(element)),
        "accessCondition" if is_about_use(&kind) || is_licence(element) => {
            ("rights", condition(element))
        }
        "accessCondition" => ("accessRights", condition(element)),
        _ if elements(element).next().is_some() => {
            for part in elements(element) {
                read(part, &format!("{path}/{}", part.tag_name().name()), statements);
            }
            return;
        }
        _ => {
            let predicate = predicate(path, element.tag_name().name(), &kind);
            return statements
                .extend(text_or_range(element).map(|text| Statement::literal(predicate, text)));
        }
    };
    statements.push(Statement::literal(format!("{DC_TERMS}{term}"), text));
    let has_further_parts = path == "name" || path == "relatedItem";
    for part in elements(element).filter(|part| has_further_parts && !is_summed_up(part)) {
        read(part, &format!("{path}/{}", part.tag_name().name()), statements);
    }
}

/// Whether this part of a name or a related item goes into the one text that stands for that.
fn is_summed_up(part: &Node<'_, '_>) -> bool {
    let names = ["displayForm", "identifier", "location", "namePart", "role", "titleInfo"];
    names.contains(&part.tag_name().name()) && part.attribute("shareable") != Some("no")
}

fn is_about_use(kind: &str) -> bool {
    ["use", "useandreproduction"].contains(&kind.replace([' ', '_', '-'], "").as_str())
}

/// A start and its end are one value, which the start gives.
fn text_or_range(element: Node<'_, '_>) -> Option<String> {
    let is_at = |node: &Node<'_, '_>, point| {
        node.tag_name() == element.tag_name() && node.attribute("point") == Some(point)
    };
    let start = element.prev_sibling_element().filter(|before| is_at(before, "start"));
    match element.next_sibling_element().filter(|after| is_at(after, "end")) {
        Some(end) if is_at(&element, "start") => {
            Some(format!("{}/{}", text_in(element), text_in(end)))
        }
        _ if start.is_some() && is_at(&element, "end") => None,
        _ => Some(text_in(element)),
    }
}

fn predicate(path: &str, name: &str, kind: &str) -> String {
    let holds = |start: &str| {
        path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    match TERMS.iter().find(|(start, _)| holds(start)) {
        _ if TYPED.contains(&name) && !kind.is_empty() => format!("mods:{path}[{kind}]"),
        Some((_, term)) => format!("{DC_TERMS}{term}"),
        None => format!("mods:{path}"),
    }
}

fn texts(element: Node<'_, '_>, name: &'static str) -> Vec<String> {
    named(element, name).map(text_in).filter(|text| !text.is_empty()).collect()
}

fn title(info: Node<'_, '_>) -> String {
    let mut title = [texts(info, "nonSort"), texts(info, "title")].concat().join(" ");
    for (name, separator) in [("subTitle", ": "), ("partNumber", ". "), ("partName", ". ")] {
        title.extend(texts(info, name).iter().flat_map(|part| [separator, part]));
    }
    title
}

fn name(element: Node<'_, '_>) -> String {
    let mut parts = Vec::from_iter(named(element, "namePart"));
    parts.sort_by_key(|part| part.attribute("type") != Some("family"));
    let parts = parts.into_iter().map(text_in).filter(|text| !text.is_empty());
    let whole = parts.reduce(|all, part| format!("{all}, {part}"));
    whole.unwrap_or_else(|| texts(element, "displayForm").join(", "))
}

fn is_creator(name: Node<'_, '_>) -> bool {
    let is_creating = |role: &String| CREATOR_ROLES.contains(&role.to_lowercase().as_str());
    name.attribute("usage") == Some("primary") || texts(name, "roleTerm").iter().any(is_creating)
}

fn related(item: Node<'_, '_>) -> String {
    let text = |part: Node<'_, '_>| match part.tag_name().name() {
        "titleInfo" => title(part),
        "location" => texts(part, "url").join(", "),
        _ => text_in(part),
    };
    let parts = elements(item).filter(is_summed_up).map(text).filter(|text| !text.is_empty());
    parts.reduce(|all, part| format!("{all}, {part}")).or(address(item)).unwrap_or_default()
}

fn address(element: Node<'_, '_>) -> Option<String> {
    attribute(element, "href").map(String::from)
}

fn is_licence(element: Node<'_, '_>) -> bool {
    let address = url::Url::parse(&condition(element)).ok();
    let host = address.as_ref().and_then(url::Url::host_str);
    host.is_some_and(|host| ["creativecommons.org", "rightsstatements.org"].contains(&host))
}

/// Its text, or else the address that stands for it.
fn condition(element: Node<'_, '_>) -> String {
    let text = Some(text_in(element)).filter(|text| !text.is_empty());
    text.or(address(element)).unwrap_or_default()
}
