//! Turns a description into attributes, by the crosswalk rules.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::Serialize;
use serde_json::{Map, Value, json};
use stepwell::StepResult;

use super::{
    defect::{Defect, refuse},
    export::Export,
    functions::Argument,
    membership,
    rules::{Function, Mapping},
    ruling::Ruling,
    triples::{Description, Kind, Statement, short_id},
};

const FULL_SIZE: &str = "full_size_download_allowed";

/// It serializes to the keys that it sets in env.
#[derive(Default, Serialize)]
pub(crate) struct Crosswalked {
    pub attributes: Map<String, Value>,
    /// Values that were noted and not mapped, or that lost their place to another.
    pub info: Vec<Value>,
    /// Values that the rules have no place for.
    pub skipped: Vec<Value>,
    /// How many values of each predicate the rules ignore.
    pub ignored: BTreeMap<String, usize>,
    /// What is wrong with those that were skipped.
    #[serde(skip)]
    misfits: Vec<Defect>,
    /// Properties that lack a value only because of a misfit.
    #[serde(skip)]
    spoiled: Vec<String>,
}

pub(crate) fn apply(
    export: &dyn Export,
    description: &Description,
    ruling: &Ruling,
) -> StepResult<Crosswalked> {
    let mut result = Crosswalked::default();
    let mut full_size: Option<bool> = None;
    for statement in &description.statements {
        let predicate = &statement.predicate;
        let mapping = ruling.rules.mapping(ruling.model, predicate);
        let is_for_a_set =
            mapping.is_some_and(|mapping| mapping.is_for("set") || mapping.is_for("primary_set"));
        let function = mapping.filter(|mapping| !mapping.ignore).map(|mapping| &mapping.function);
        let sets_full_size = function == Some(&Some(Function::FullSizeHack));
        if sets_full_size {
            // One set that forbids it outweighs any that allow it.
            full_size = full_size
                .into_iter()
                .chain(ruling.rules.full_size_download(short_id(&statement.text)))
                .min();
        }
        if is_for_a_set || ruling.policy.decides_membership(predicate) {
            if matches!(statement.kind, Kind::Blank | Kind::Foreign) {
                result.note(statement);
            }
            continue;
        }
        let Some(mapping) = mapping else {
            result.skip(statement, unmapped(predicate));
            continue;
        };
        match (function, mapping.attribute()) {
            (Some(Some(Function::LogInfo | Function::FullSizeHack)), _) => result.note(statement),
            (None | Some(Some(Function::ReturnNil)), _) | (_, None) => {
                *result.ignored.entry(predicate.clone()).or_default() += 1;
            }
            (_, Some(property)) => {
                result.map(export.pid(), statement, property, mapping, ruling)?
            }
        }
    }
    for set in membership::primary_sets(description, ruling).into_iter().skip(1) {
        result.info.push(json!({ "property": "primary_set", "replaced": set }));
    }
    if let Some(allowed) =
        full_size.filter(|allowed| !allowed || !result.attributes.contains_key(FULL_SIZE))
    {
        result.replace(FULL_SIZE, u8::from(allowed).into());
    }
    if let Some(date) = export.date_uploaded()? {
        result.replace("date_uploaded", date.into());
    }
    Ok(result)
}

fn unmapped(predicate: &str) -> Defect {
    let cause = if predicate.contains(':') {
        format!("the predicate <{predicate}> is not in the crosswalk")
    } else {
        format!("the field `{predicate}` is not in the crosswalk; rename it, or map or ignore it")
    };
    Defect::new(cause, "")
}

impl Crosswalked {
    /// The misfits, unless they may be skipped.
    pub fn defects(&self, ruling: &Ruling) -> Vec<Defect> {
        if ruling.settings.skip_unmapped { Vec::new() } else { self.misfits.clone() }
    }

    /// What [`unfit`] finds, less what the misfits explain.
    pub fn further_defects(&self, ruling: &Ruling) -> Vec<Defect> {
        let is_explained = |defect: &Defect| {
            self.spoiled.iter().any(|property| *defect == Defect::missing(property))
        };
        let defects = unfit(&self.attributes, ruling).into_iter();
        defects.filter(|defect| ruling.settings.skip_unmapped || !is_explained(defect)).collect()
    }

    fn map(
        &mut self,
        pid: &str,
        statement: &Statement,
        property: &str,
        mapping: &Mapping,
        ruling: &Ruling,
    ) -> StepResult<()> {
        let predicate = statement.predicate.as_str();
        let value = statement.text.as_str();
        let mapped = match (statement.kind, &mapping.function) {
            (Kind::Blank, _) => Err("has a blank node, which has no value to map".into()),
            (Kind::Foreign, _) => Err("is said of another subject than this work".into()),
            (kind, Some(Function::Own(name))) => {
                let argument = Argument {
                    pid,
                    model: ruling.model,
                    predicate,
                    property,
                    value,
                    is_uri: kind == Kind::Uri,
                };
                ruling
                    .functions
                    .call(name, &argument)?
                    .map_err(|cause| format!("was refused by `{name}` ({cause:.200})"))
            }
            (kind, Some(Function::AttributesData)) => uri(value.trim(), kind),
            (_, Some(Function::DatetimeData)) => date(value.trim()),
            _ => Ok(value.into()),
        };
        let mapped = mapped.and_then(|value| match holds_nul(&value) {
            true => Err("was mapped to a NUL character, which cannot be stored".into()),
            false => Ok(value),
        });
        match mapped {
            Ok(Value::Null) => self.note(statement),
            Ok(Value::Array(values)) if values.is_empty() => self.note(statement),
            Ok(Value::Array(values)) => {
                values.into_iter().for_each(|value| self.add(property, value, true))
            }
            Ok(value) => self.add(property, value, mapping.multiple == Some(true)),
            Err(fault) => {
                let cause = format!("<{predicate}> ({property}) {fault}");
                self.spoiled.push(property.into());
                let misfit = if value.is_empty() {
                    Defect::new(cause, "")
                } else {
                    Defect::quoting(cause, value.trim())
                };
                self.skip(statement, misfit);
            }
        }
        Ok(())
    }

    fn note(&mut self, statement: &Statement) {
        self.info.push(json!({ "predicate": statement.predicate, "value": statement.text }));
    }

    fn skip(&mut self, statement: &Statement, misfit: Defect) {
        self.skipped.push(json!({
            "predicate": statement.predicate, "value": statement.text, "cause": misfit.cause
        }));
        self.misfits.push(misfit);
    }

    fn add(&mut self, property: &str, value: Value, is_multiple: bool) {
        match (self.attributes.get_mut(property), is_multiple) {
            (Some(Value::Array(values)), _) => values.push(value),
            (Some(earlier), true) => *earlier = json!([earlier.take(), value]),
            (None, true) => self.replace(property, json!([value])),
            (_, false) => self.replace(property, value),
        }
    }

    fn replace(&mut self, property: &str, value: Value) {
        let earlier = self.attributes.insert(property.into(), value.clone());
        if let Some(earlier) = earlier.filter(|earlier| *earlier != value) {
            self.info.push(json!({ "property": property, "replaced": earlier }));
        }
    }
}

fn holds_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(values) => values.iter().any(holds_nul),
        Value::Object(fields) => {
            fields.iter().any(|(name, value)| name.contains('\0') || holds_nul(value))
        }
        _ => false,
    }
}

fn uri(text: &str, kind: Kind) -> Result<Value, String> {
    let is_http = url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    if is_http && text.contains("://") && (kind == Kind::Uri || !text.contains(char::is_whitespace))
    {
        Ok(json!({ "id": text, "_destroy": 0 }))
    } else {
        Err("has text where a URI belongs".into())
    }
}

fn date(text: &str) -> Result<Value, String> {
    let day = text.split(['T', ' ']).next().unwrap_or(text);
    let mut dates = ["%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d"]
        .into_iter()
        .flat_map(|format| NaiveDate::parse_from_str(day, format));
    // A year of two digits would be taken for the first century.
    let date = dates.find(|date| chrono::Datelike::year(date) >= 100);
    Ok(format!(
        "{}T00:00:00+00:00",
        date.ok_or("has a value that is not a date as YYYY-MM-DD or MM/DD/YYYY")?
    )
    .into())
}

/// An attribute's values as plain text, without the blank ones. A `{"id": URI}` gives its URI.
pub(crate) fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => {
            Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into).into_iter().collect()
        }
        Value::Array(values) => values.iter().flat_map(texts).collect(),
        Value::Object(fields) if fields.contains_key("id") => texts(&fields["id"]),
        other => vec![other.to_string()],
    }
}

pub(crate) fn refuse_unfit(attributes: &Map<String, Value>, ruling: &Ruling) -> StepResult<()> {
    let mut defects = unfit(attributes, ruling);
    if let Some(last) = defects.last_mut() {
        last.cause += "; after a change to the crosswalk, reset the work to `crosswalk`";
    }
    refuse(defects)
}

/// Required properties with no value, and values that are not on their property's list.
fn unfit(attributes: &Map<String, Value>, Ruling { rules, policy, .. }: &Ruling) -> Vec<Defect> {
    let values = |property: &String| attributes.get(property).map(texts).unwrap_or_default();
    let missing = policy
        .required
        .as_ref()
        .unwrap_or(&rules.required)
        .iter()
        .filter(|property| values(property).is_empty());
    let unlisted = policy.allowed.iter().flat_map(|(property, allowed)| {
        let strangers = values(property).into_iter().filter(|value| !allowed.contains(value));
        strangers.map(move |value| {
            Defect::new(
                format!("`{property}` has \"{value:.200}\", which is not among its allowed values"),
                "",
            )
        })
    });
    missing.map(|property| Defect::missing(property)).chain(unlisted).collect()
}
