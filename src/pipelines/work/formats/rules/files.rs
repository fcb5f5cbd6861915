//! What each rules file holds.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::{Digest, Sha256};
use stepwell::suggestion;

use super::{Additions, Crosswalk, Rules, Table, fields};
use crate::pipelines::work::formats::yaml;

const SHIPPED: [(&str, &str); 5] = [
    ("crosswalk", include_str!("shipped/crosswalk.yml")),
    ("crosswalk_overrides", "overrides: []"),
    ("crosswalk_admin_sets", "default_admin_set_id: admin_set/default"),
    ("model_crosswalk", include_str!("shipped/model_crosswalk.yml")),
    ("required_fields", "required: [{ property: title }]"),
];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mapping {
    #[serde(alias = "uri")]
    pub(super) predicate: String,
    pub(super) property: Option<String>,
    #[serde(alias = "multivalue")]
    pub multiple: Option<bool>,
    pub function: Option<Function>,
    #[serde(default, deserialize_with = "or_default")]
    pub ignore: bool,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Function {
    AttributesData,
    DatetimeData,
    ReturnNil,
    LogInfo,
    FullSizeHack,
    #[serde(untagged)]
    Own(String),
}

const FUNCTIONS: [&str; 5] =
    ["attributes_data", "datetime_data", "return_nil", "log_info", "full_size_hack"];

impl Mapping {
    /// The attribute that it fills. The two sets decide membership instead.
    pub fn attribute(&self) -> Option<&str> {
        self.property.as_deref().filter(|name| !["", "set", "primary_set"].contains(name))
    }

    pub fn is_for(&self, property: &str) -> bool {
        !self.ignore && self.property.as_deref() == Some(property)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CrosswalkFile {
    crosswalk: Option<Vec<Mapping>>,
    overrides: Option<Vec<Mapping>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AdminSets {
    #[serde(default, deserialize_with = "or_default")]
    pub primary_set_crosswalk: Vec<SetEntry>,
    #[serde(default, deserialize_with = "or_default")]
    pub institution_crosswalk: Vec<InstitutionEntry>,
    pub default_admin_set_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SetEntry {
    pub primary_set: String,
    pub admin_set_id: String,
    pub full_size_download: Option<Flag>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct InstitutionEntry {
    pub institution_uri: String,
    pub admin_set_id: String,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Flag(pub bool);

impl TryFrom<Value> for Flag {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.to_string().trim_matches('"') {
            "1" | "true" => Ok(Self(true)),
            "0" | "false" => Ok(Self(false)),
            _ => Err(format!("{value} is not 0, 1, true or false")),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequiredFile {
    required: Option<Vec<RequiredEntry>>,
}

#[derive(Deserialize)]
struct RequiredEntry {
    property: String,
}

/// A key with nothing after its colon counts as absent.
fn or_default<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    value: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(value)?.unwrap_or_default())
}

/// `GenericWork` has its crosswalk in `crosswalk_generic_work.yml` or `crosswalk_genericwork.yml`.
pub(crate) fn model_key(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

pub(super) fn is_rules_file(stem: &str) -> bool {
    stem.starts_with("crosswalk_") || SHIPPED.iter().any(|(name, _)| *name == stem)
}

/// A file's path and text, by its name in lower case and without the extension.
pub(super) type Texts = BTreeMap<String, (String, String)>;

fn parsed<T: DeserializeOwned>((path, text): (String, String)) -> Result<T> {
    yaml::parse(&text).map_err(|cause| anyhow!("{path}: {cause}"))
}

impl Crosswalk {
    /// Where a predicate is listed twice, the first stays.
    fn add(&mut self, (path, text): (String, String), functions: &[String]) -> Result<()> {
        let add = |table: &mut Table, mappings: Option<Vec<Mapping>>| {
            for mapping in mappings.into_iter().flatten() {
                let predicate = mapping.predicate.trim_matches([' ', '<', '>']).to_owned();
                // It may be a column's heading, as that is typed.
                if !predicate.contains(':') {
                    table.entry(fields::field_name(&predicate).0).or_insert(mapping.clone());
                }
                table.entry(predicate).or_insert(mapping);
            }
        };
        if let Some(file) = parsed::<Option<CrosswalkFile>>((path.clone(), text.clone()))? {
            for mapping in file.overrides.iter().chain(&file.crosswalk).flatten() {
                if let Some(Function::Own(name)) = &mapping.function
                    && !functions.contains(name)
                {
                    let line = 1 + text
                        .lines()
                        .position(|line| line.contains("function") && line.contains(name))
                        .unwrap_or(0);
                    let help = suggestion(
                        name,
                        FUNCTIONS.into_iter().chain(functions.iter().map(String::as_str)),
                    );
                    bail!(
                        "{path}: line {line}: there is no function `{name}`, built in or under \
                         [work.functions]; {help}"
                    );
                }
            }
            add(&mut self.overrides, file.overrides);
            add(&mut self.mappings, file.crosswalk);
        }
        Ok(())
    }
}

impl Rules {
    pub(super) fn parse(mut texts: Texts, additions: &Additions) -> Result<Self> {
        let Additions { functions, models: own_models, fields: site_fields } = additions;
        let all = SHIPPED
            .iter()
            .map(|(name, text)| (*name, *text))
            .chain(texts.iter().map(|(name, (_, text))| (&**name, &**text)));
        let digest = Sha256::digest(serde_json::to_vec(&all.collect::<BTreeMap<_, _>>())?).into();
        let [crosswalk, overrides, admin_sets, models, required] = SHIPPED.map(|(name, text)| {
            texts.remove(name).unwrap_or_else(|| (format!("the shipped {name}.yml"), text.into()))
        });
        let mut general = Crosswalk::default();
        general.add(overrides, functions)?;
        general.add(crosswalk, functions)?;
        let models: BTreeMap<String, String> = parsed(models)?;
        let mut by_model: HashMap<String, Crosswalk> = HashMap::new();
        for (name, file) in texts {
            let key = model_key(name.trim_start_matches("crosswalk_"));
            if models.values().chain(own_models).any(|model| model_key(model) == key) {
                by_model.entry(key).or_default().add(file, functions)?;
            } else {
                tracing::warn!(
                    "{} is not used: it is named after no work type in model_crosswalk.yml",
                    file.0
                );
            }
        }
        for layer in by_model.values_mut() {
            layer.fields = fields::of(layer, &[]);
        }
        let stock = fields::STOCK_FIELDS.map(String::from);
        general.fields = fields::of(&general, &[&stock[..], site_fields].concat());
        let required = parsed::<RequiredFile>(required)?
            .required
            .into_iter()
            .flatten()
            .map(|entry| entry.property)
            .collect();
        Ok(Self { general, by_model, admin_sets: parsed(admin_sets)?, models, required, digest })
    }
}
