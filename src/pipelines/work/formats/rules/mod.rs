//! The migration rules: hyrax-migrator's YAML files, with shipped ones for those that are absent.

mod fields;
mod files;
mod folder;

use std::collections::{BTreeMap, HashMap};

pub(crate) use fields::{STOCK_FIELDS, field_name};
use files::AdminSets;
pub(crate) use files::{Function, Mapping, model_key};
pub(crate) use folder::RulesFolder;

/// Mappings by predicate.
type Table = HashMap<String, Mapping>;

#[derive(Default)]
struct Crosswalk {
    overrides: Table,
    mappings: Table,
    /// By the name of a column, which needs no mapping if it is named after a property.
    fields: Table,
}

/// The names that the settings add to the rules.
pub(crate) struct Additions {
    pub functions: Vec<String>,
    pub models: Vec<String>,
    pub fields: Vec<String>,
}

pub(crate) struct Rules {
    general: Crosswalk,
    /// By the model's name in lower case.
    by_model: HashMap<String, Crosswalk>,
    admin_sets: AdminSets,
    pub models: BTreeMap<String, String>,
    pub required: Vec<String>,
    /// Of the files' text.
    pub digest: [u8; 32],
}

impl Rules {
    /// Overrides win. Among equals, the work type's own file wins.
    pub fn mapping(&self, model: &str, predicate: &str) -> Option<&Mapping> {
        let layers = || self.by_model.get(&model_key(model)).into_iter().chain([&self.general]);
        let mut tables = layers()
            .map(|layer| &layer.overrides)
            .chain(layers().map(|layer| &layer.mappings))
            .chain(layers().map(|layer| &layer.fields));
        tables.find_map(|table| table.get(predicate))
    }

    pub fn admin_set_of_set(&self, set: &str) -> Option<&str> {
        let found =
            self.admin_sets.primary_set_crosswalk.iter().find(|entry| entry.primary_set == set);
        found.map(|entry| &*entry.admin_set_id).or(self.admin_sets.default_admin_set_id.as_deref())
    }

    pub fn admin_set_of_institutions(&self, uris: &[&str]) -> Option<&str> {
        let entries = &self.admin_sets.institution_crosswalk;
        let found =
            uris.iter().find_map(|uri| entries.iter().find(|entry| entry.institution_uri == *uri));
        found.map(|entry| &*entry.admin_set_id).or(self.admin_sets.default_admin_set_id.as_deref())
    }

    pub fn full_size_download(&self, set: &str) -> Option<bool> {
        let found =
            self.admin_sets.primary_set_crosswalk.iter().find(|entry| entry.primary_set == set)?;
        found.full_size_download.as_ref().map(|flag| flag.0)
    }
}
