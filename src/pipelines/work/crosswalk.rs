//! Turns a description into attributes, by the crosswalk rules.

use chrono::NaiveDate;
use serde_json::{Map, Value, json};
use stepwell::StepResult;

use super::{
    Argument, Defect,
    export::Export,
    migration::Ruling,
    rules::{Function, Mapping},
    triples::{Description, Kind, Statement, short_id},
};

const FULL_SIZE: &str = "full_size_download_allowed";

#[derive(Default)]
pub(super) struct Crosswalked {
    pub attributes: Map<String, Value>,
    /// Values that were noted and not mapped.
    pub info: Vec<Value>,
    /// Values that the rules have no place for.
    pub misfits: Vec<(Statement, Defect)>,
    /// Properties that lack a value only because of a misfit.
    spoiled: Vec<String>,
}

pub(super) fn apply(export: &Export, description: &Description, ruling: &Ruling) -> StepResult<Crosswalked> {
    let mut result = Crosswalked::default();
    let mut full_size: Option<bool> = None;
    for statement in &description.statements {
        let (predicate, text) = (&statement.predicate, &statement.text);
        let decides_membership = ruling.policy.decides_membership(predicate);
        let Some(mapping) = ruling.rules.mapping(ruling.model, predicate) else {
            if !decides_membership {
                result.misfits.push((
                    statement.clone(),
                    Defect::new(format!("the predicate <{predicate}> is not in the crosswalk"), ""),
                ));
            }
            continue;
        };
        match mapping.function {
            _ if mapping.ignore => {}
            Some(Function::ReturnNil) => {}
            Some(Function::LogInfo) => result.info.push(json!({ "predicate": predicate, "value": text })),
            // One set that forbids it outweighs any that allow it.
            Some(Function::FullSizeHack) => {
                full_size = full_size.into_iter().chain(ruling.rules.full_size_download(short_id(text))).min();
            }
            _ if decides_membership => {}
            _ => result.map(&export.pid, statement, mapping, ruling)?,
        }
    }
    if let Some(allowed) = full_size.filter(|allowed| !allowed || !result.attributes.contains_key(FULL_SIZE)) {
        result.attributes.insert(FULL_SIZE.into(), u8::from(allowed).into());
    }
    if let Some(date) = export.date_uploaded()? {
        result.attributes.insert("date_uploaded".into(), date.into());
    }
    Ok(result)
}

impl Crosswalked {
    /// The misfits, unless they may be skipped.
    pub fn defects(&self, ruling: &Ruling) -> Vec<Defect> {
        self.misfits
            .iter()
            .filter(|_| !ruling.migration.settings.skip_unmapped)
            .map(|(_, defect)| defect.clone())
            .collect()
    }

    /// What [`unfit`] finds, less what the misfits explain.
    pub fn further_defects(&self, ruling: &Ruling) -> Vec<Defect> {
        let is_explained = |defect: &Defect| self.spoiled.iter().any(|property| *defect == Defect::missing(property));
        let defects = unfit(&self.attributes, ruling).into_iter();
        defects.filter(|defect| ruling.migration.settings.skip_unmapped || !is_explained(defect)).collect()
    }

    fn map(&mut self, pid: &str, statement: &Statement, mapping: &Mapping, ruling: &Ruling) -> StepResult<()> {
        let Some(property) = mapping.attribute() else { return Ok(()) };
        let (predicate, value) = (statement.predicate.as_str(), statement.text.as_str());
        let mapped = match (statement.kind, &mapping.function) {
            (Kind::Blank, _) => Err("has a blank node, which has no value to map".into()),
            (Kind::Foreign, _) => Err("is said of another subject than this work".into()),
            (kind, Some(Function::Own(name))) => {
                let argument =
                    Argument { pid, model: ruling.model, predicate, property, value, is_uri: kind == Kind::Uri };
                ruling
                    .migration
                    .functions
                    .call(name, &argument)?
                    .map_err(|cause| format!("was refused by `{name}` ({cause:.200})"))
            }
            (kind, Some(Function::AttributesData)) => uri(value.trim(), kind),
            (_, Some(Function::DatetimeData)) => date(value.trim()),
            _ => Ok(value.into()),
        };
        match mapped {
            Ok(Value::Null) => {}
            Ok(Value::Array(values)) => values.into_iter().for_each(|value| self.add(property, value, true)),
            Ok(value) => self.add(property, value, mapping.multiple == Some(true)),
            Err(fault) => {
                let cause = format!("<{predicate}> ({property}) {fault}");
                self.spoiled.push(property.into());
                self.misfits.push((
                    statement.clone(),
                    if value.is_empty() { Defect::new(cause, "") } else { Defect::quoting(cause, value.trim()) },
                ));
            }
        }
        Ok(())
    }

    fn add(&mut self, property: &str, value: Value, is_multiple: bool) {
        match (self.attributes.get_mut(property), is_multiple) {
            (None, true) => drop(self.attributes.insert(property.into(), json!([value]))),
            (None, false) => drop(self.attributes.insert(property.into(), value)),
            (Some(Value::Array(values)), _) => values.push(value),
            (Some(earlier), true) => *earlier = json!([earlier.take(), value]),
            (Some(earlier), false) => {
                self.info.push(json!({ "property": property, "replaced": std::mem::replace(earlier, value) }));
            }
        }
    }
}

fn uri(text: &str, kind: Kind) -> Result<Value, String> {
    let is_http = url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    if is_http && text.contains("://") && (kind == Kind::Uri || !text.contains(char::is_whitespace)) {
        Ok(json!({ "id": text, "_destroy": 0 }))
    } else {
        Err("has text where a URI belongs".into())
    }
}

fn date(text: &str) -> Result<Value, String> {
    let day = text.split(['T', ' ']).next().unwrap_or(text);
    let mut dates =
        ["%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d"].into_iter().flat_map(|format| NaiveDate::parse_from_str(day, format));
    // A year of two digits would be taken for the first century.
    let date = dates.find(|date| chrono::Datelike::year(date) >= 100);
    Ok(format!("{}T00:00:00+00:00", date.ok_or("has a value that is not a date as YYYY-MM-DD or MM/DD/YYYY")?).into())
}

/// An attribute's values as plain text, without the blank ones. A `{"id": URI}` gives its URI.
pub(super) fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into).into_iter().collect(),
        Value::Array(values) => values.iter().flat_map(texts).collect(),
        Value::Object(fields) if fields.contains_key("id") => texts(&fields["id"]),
        other => vec![other.to_string()],
    }
}

/// Required properties with no value, and values that are not on their property's list.
pub(super) fn unfit(attributes: &Map<String, Value>, Ruling { rules, policy, .. }: &Ruling) -> Vec<Defect> {
    let values = |property: &String| attributes.get(property).map(texts).unwrap_or_default();
    let missing =
        policy.required.as_ref().unwrap_or(&rules.required).iter().filter(|property| values(property).is_empty());
    let unlisted = policy.allowed.iter().flat_map(|(property, allowed)| {
        let strangers = values(property).into_iter().filter(|value| !allowed.contains(value));
        strangers.map(move |value| {
            Defect::new(format!("`{property}` has \"{value:.200}\", which is not among its allowed values"), "")
        })
    });
    missing.map(|property| Defect::missing(property)).chain(unlisted).collect()
}
