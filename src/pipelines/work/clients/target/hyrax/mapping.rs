//! From the crosswalk's properties, work types and visibilities to those of one Hyrax site.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;
use serde_json::{Map, Value, json};
use stepwell::{Mistake, StepResult, Store};

use super::{
    Defect, OPEN, RESTRICTED, Record,
    marker::{self, Marker},
    model_key,
    settings::{Settings, TypeSettings},
    texts,
};

/// A field of this ending takes `{"id": URI}` entries.
pub(super) const NESTED: &str = "_attributes";
const STOCK_VISIBILITIES: [&str; 4] = [OPEN, "authenticated", RESTRICTED, "embargo"];
/// A description must not be able to set these, in the controllers or in Bulkrax.
const RESERVED: [&str; 14] = [
    "id",
    "model",
    "admin_set_id",
    "visibility",
    "embargo_",
    "lease_",
    "permissions",
    "member_",
    "work_members",
    "ordered_member",
    "source_identifier",
    "parents",
    "children",
    "file",
];

#[derive(Serialize)]
pub(crate) struct Mapping {
    general: Kind,
    by_model: BTreeMap<String, Kind>,
    visibilities: BTreeMap<String, String>,
    source_name: String,
    single: Vec<String>,
    pub(super) unchecked: Vec<String>,
}

#[derive(Clone, Serialize)]
struct Kind {
    work_type: String,
    path: String,
    fields: BTreeMap<String, String>,
    defaults: BTreeMap<String, Value>,
    required: Vec<String>,
}

/// `GenericWork` is `generic_work`, and `ETDRecord` is `etd_record`.
pub(super) fn parameter_key(work_type: &str) -> String {
    heck::ToSnakeCase::to_snake_case(work_type)
}

fn plural(work_type: &str) -> String {
    let key = parameter_key(work_type);
    match (
        key.strip_suffix("sis"),
        key.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])),
    ) {
        (Some(stem), _) => format!("{stem}ses"),
        (_, Some(stem)) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|ending| key.ends_with(ending)) => key + "es",
        _ => key + "s",
    }
}

fn is_reserved(field: &str) -> bool {
    let is_prefix = |name: &str| {
        name.ends_with('_')
            || ["visibility", "permissions", "work_members", "ordered_member"].contains(&name)
    };
    RESERVED.iter().any(|name| field == *name || (is_prefix(name) && field.starts_with(name)))
}

impl Mapping {
    pub(super) fn new(settings: &Settings) -> Result<Self, Mistake> {
        let kind = |own: &TypeSettings| {
            let work_type = own.work_type.clone().unwrap_or(settings.work_type.clone());
            Kind {
                path: own.path.clone().unwrap_or_else(|| plural(&work_type)),
                work_type,
                fields: settings.fields.clone().into_iter().chain(own.fields.clone()).collect(),
                defaults: settings
                    .defaults
                    .clone()
                    .into_iter()
                    .chain(own.defaults.clone())
                    .collect(),
                required: own.required.clone().unwrap_or(settings.required.clone()),
            }
        };
        let is_wider = |from: &str, to: &str| {
            (to == OPEN && from != OPEN)
                || (from == RESTRICTED && to != RESTRICTED)
                || from == "embargo"
        };
        if let Some((from, to)) = settings.visibilities.iter().find(|(from, to)| {
            is_wider(from, to) || ["embargo", "lease", ""].contains(&to.as_str())
        }) {
            let advice = "say what a group's read access means under [work.site] groups";
            return Err(Mistake::new(format!(
                "[hyrax.visibilities] cannot make `{from}` into `{to}`; {advice}"
            )));
        }
        Ok(Self {
            general: kind(&TypeSettings::default()),
            by_model: settings
                .types
                .iter()
                .map(|(model, own)| (model.clone(), kind(own)))
                .collect(),
            visibilities: settings.visibilities.clone(),
            source_name: settings.source_name.clone(),
            single: settings.single.clone(),
            unchecked: settings.unchecked.clone(),
        })
    }

    fn kind(&self, model: &str) -> &Kind {
        let own = self.by_model.iter().find(|(name, _)| model_key(name) == model_key(model));
        own.map_or(&self.general, |(_, kind)| kind)
    }

    pub fn work_type(&self, model: &str) -> &str {
        &self.kind(model).work_type
    }

    pub(super) fn work_types(&self) -> BTreeSet<&str> {
        self.by_model.values().chain([&self.general]).map(|kind| &*kind.work_type).collect()
    }

    pub(super) fn required(&self, model: &str) -> &[String] {
        &self.kind(model).required
    }

    pub fn type_names(&self) -> impl Iterator<Item = &String> {
        self.by_model.keys()
    }

    /// The site's own fields that the settings name, and that an export thus has as columns.
    pub fn field_names(&self) -> impl Iterator<Item = &String> {
        let kinds = self.by_model.values().chain([&self.general]);
        kinds.flat_map(|kind| kind.fields.values().chain(kind.defaults.keys()))
    }

    /// The part of a URL that names the work type.
    pub(super) fn path_of(&self, work_type: &str) -> String {
        let kind =
            self.by_model.values().chain([&self.general]).find(|kind| kind.work_type == work_type);
        kind.map_or_else(|| plural(work_type), |kind| kind.path.clone())
    }

    pub(super) fn marker_word(&self, pid: &str) -> String {
        marker::word(&self.source_name, pid)
    }

    /// The whole marker, for the bag with this fingerprint.
    pub async fn marker(&self, store: &Store, pid: &str, fingerprint: &str) -> StepResult<Marker> {
        Marker::new(store, &self.source_name, pid, fingerprint).await
    }

    /// The values of the properties that the settings give no field.
    pub fn dropped(&self, model: &str, attributes: &Map<String, Value>) -> Vec<Defect> {
        let unplaced = self.kind(model).fields.iter().filter(|(_, field)| field.is_empty());
        let of_one = |(property, _): (&String, _)| {
            let cause = format!("[hyrax] fields drops `{property}`");
            let values = attributes.get(property).map(texts).unwrap_or_default();
            values.into_iter().map(move |value| Defect::quoting(&cause, &value))
        };
        unplaced.flat_map(of_one).collect()
    }

    /// The record in the site's terms, its defects, and the required fields that it lacks.
    pub fn apply(&self, mut record: Record) -> (Record, Vec<Defect>, Vec<Defect>) {
        let kind = self.kind(&record.model);
        let mut defects = Vec::new();
        let mut fields = BTreeMap::<&str, Vec<String>>::new();
        for (property, value) in &record.attributes {
            let field = kind
                .fields
                .get(property)
                .map_or(property.strip_suffix(NESTED).unwrap_or(property), String::as_str);
            fields.entry(field).or_default().extend(texts(value));
        }
        fields.retain(|field, values| !field.is_empty() && !values.is_empty());
        for (field, value) in &kind.defaults {
            fields.entry(field).or_insert_with(|| texts(value));
        }
        let lacks = |field: &&String| {
            [field.to_string(), format!("{field}{NESTED}")]
                .iter()
                .all(|name| fields.get(name.as_str()).is_none_or(Vec::is_empty))
        };
        let missing = kind.required.iter().filter(lacks).map(|field| {
            Defect::new(
                format!(
                    "Hyrax requires `{field}`, which has no value; map one, or set one under \
                    [hyrax.defaults]"
                ),
                "",
            )
        });
        let missing = missing.collect();
        fields.entry(marker::FIELD).or_default().push(self.marker_word(&record.pid));

        let mut attributes = Map::new();
        for (field, mut values) in fields {
            let mut seen = HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
            let is_single = self.single.iter().any(|name| name == field);
            if is_reserved(field) {
                defects.push(Defect::new(
                    format!(
                        "`{field}` is not a metadata field; rename or drop it under [hyrax.fields]"
                    ),
                    "",
                ));
            } else if is_single && values.len() > 1 {
                defects.push(Defect::new(
                    format!("`{field}` takes one value in Hyrax, and has several"),
                    values.len(),
                ));
            }
            attributes.insert(
                field.into(),
                if is_single { json!(values.first()) } else { json!(values) },
            );
        }
        let embargo = record
            .visibility
            .embargo
            .iter_mut()
            .map(|embargo| &mut embargo.visibility_after_embargo);
        for visibility in embargo.chain([&mut record.visibility.visibility]) {
            match self.visibilities.get(visibility.as_str()) {
                Some(mapped) => visibility.clone_from(mapped),
                None if STOCK_VISIBILITIES.contains(&visibility.as_str()) => {}
                None => defects.push(Defect::new(
                    format!(
                        "stock Hyrax has no visibility `{visibility}`; name the site's under \
                        [hyrax.visibilities], as in {visibility} = \"authenticated\""
                    ),
                    "",
                )),
            }
        }
        (Record { model: kind.work_type.clone(), attributes, ..record }, defects, missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_types_have_the_paths_that_rails_gives_them() {
        let paths =
            ["GenericWork", "Image", "Thesis", "ETDRecord", "OralHistory", "Essay", "Sketch"]
                .map(plural);
        assert_eq!(
            paths,
            [
                "generic_works",
                "images",
                "theses",
                "etd_records",
                "oral_histories",
                "essays",
                "sketches"
            ]
        );
    }
}
