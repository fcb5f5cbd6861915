//! The columns and labels that need no mapping, since they are named after a property.

use heck::ToSnakeCase;

use super::{Crosswalk, Function, Mapping, Table};
use crate::pipelines::work::formats::triples::{DC_ELEMENTS, DC_TERMS};

/// Those of a work in stock Hyrax.
pub(crate) const STOCK_FIELDS: [&str; 22] = [
    "abstract",
    "access_right",
    "alternative_title",
    "based_near",
    "bibliographic_citation",
    "contributor",
    "creator",
    "date_created",
    "description",
    "identifier",
    "keyword",
    "label",
    "language",
    "license",
    "publisher",
    "related_url",
    "resource_type",
    "rights_notes",
    "rights_statement",
    "source",
    "subject",
    "title",
];
/// Those that a Fedora bag gives with no mapping, and so an export has.
const DERIVED: [&str; 2] = ["date_uploaded", "full_size_download_allowed"];

/// `Creator 2` is the second `creator`. A URI stays as it is, for the crosswalk.
pub(crate) fn field_name(heading: &str) -> (String, Option<u32>) {
    if heading.contains("://") {
        return (heading.into(), None);
    }
    let name = heading.to_snake_case();
    let numbered = name.rsplit_once('_').and_then(|(name, last)| Some((name, last.parse().ok()?)));
    numbered.map_or((name.clone(), None), |(name, number)| (name.into(), Some(number)))
}

fn term_of(predicate: &str) -> Option<String> {
    let term = predicate.strip_prefix(DC_TERMS).or(predicate.strip_prefix(DC_ELEMENTS));
    term.map(str::to_snake_case)
}

/// A column may have the name of a property, with or without `_attributes`, of the Dublin Core term
/// that is mapped to one, or of one of `others`.
pub(super) fn of(crosswalk: &Crosswalk, others: &[String]) -> Table {
    let mut mappings = Vec::from_iter(crosswalk.mappings.iter().chain(&crosswalk.overrides));
    mappings.sort_by_key(|(predicate, mapping)| (mapping.multiple != Some(true), *predicate));
    let mut fields = Table::new();
    let mut add = |name: &str, mapping: Mapping| {
        fields.entry(name.into()).or_insert(mapping);
    };
    // A term that is to be ignored stays out, also where a property has its name.
    for (predicate, mapping) in mappings.iter().filter(|(_, mapping)| mapping.ignore) {
        let is_in_force = crosswalk.overrides.get(*predicate).is_none_or(|other| other.ignore);
        if let Some(term) = term_of(predicate).filter(|_| is_in_force) {
            add(&term, (*mapping).clone());
        }
    }
    let filling = Vec::from_iter(mappings.iter().filter_map(|(_, mapping)| as_result(mapping)));
    for ending in ["", "_attributes"] {
        for mapping in &filling {
            if let Some(name) = mapping.attribute().and_then(|name| name.strip_suffix(ending)) {
                add(name, mapping.clone());
            }
        }
    }
    for name in others {
        add(name, plain(name, true));
    }
    for name in DERIVED {
        add(name, plain(name, false));
    }
    for (predicate, mapping) in mappings {
        if let Some(term) = term_of(predicate) {
            add(&term, crosswalk.overrides.get(predicate).unwrap_or(mapping).clone());
        }
    }
    fields
}

/// For a value that is as the property wants it, so that a function of the user's is not run again.
fn as_result(mapping: &Mapping) -> Option<Mapping> {
    let function = match &mapping.function {
        _ if mapping.ignore => return None,
        Some(Function::ReturnNil | Function::LogInfo | Function::FullSizeHack) => return None,
        Some(Function::Own(_)) => return mapping.attribute().map(|name| plain(name, true)),
        built_in => built_in.clone(),
    };
    Some(Mapping { function, ..mapping.clone() })
}

fn plain(property: &str, is_multiple: bool) -> Mapping {
    Mapping {
        predicate: property.into(),
        property: Some(property.into()),
        multiple: Some(is_multiple),
        function: None,
        ignore: false,
    }
}
