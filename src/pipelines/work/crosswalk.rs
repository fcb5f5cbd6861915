//! Turns a description into attributes, by the crosswalk rules.

use chrono::NaiveDate;
use serde_json::{Map, Value, json};

use super::{
    membership,
    rules::{Function, Mapping, Rules},
    triples::{Description, Kind, Statement, short_id},
};

const FULL_SIZE: &str = "full_size_download_allowed";

#[derive(Default)]
pub(super) struct Crosswalked {
    pub attributes: Map<String, Value>,
    /// Values that were noted and not mapped.
    pub info: Vec<Value>,
    /// Values that the rules have no place for, each with the cause.
    pub misfits: Vec<(Statement, String)>,
    /// Properties that lack a value only because of a misfit.
    pub spoiled: Vec<String>,
}

pub(super) fn apply(description: &Description, model: &str, rules: &Rules) -> Crosswalked {
    let mut result = Crosswalked::default();
    let mut full_size: Option<bool> = None;
    for statement in &description.statements {
        let (predicate, text) = (&statement.predicate, &statement.text);
        let decides_membership = membership::PREDICATES.contains(&predicate.as_str());
        let Some(mapping) = rules.mapping(model, predicate) else {
            if !decides_membership {
                result
                    .misfits
                    .push((statement.clone(), format!("the predicate <{predicate}> is not in the crosswalk")));
            }
            continue;
        };
        match mapping.function {
            _ if mapping.ignore => {}
            Some(Function::ReturnNil) => {}
            Some(Function::LogInfo) => result.info.push(json!({ "predicate": predicate, "value": text })),
            // One set that forbids it outweighs any that allow it.
            Some(Function::FullSizeHack) => {
                full_size = full_size.into_iter().chain(rules.full_size_download(short_id(text))).min();
            }
            _ if decides_membership => {}
            _ => result.map(statement, mapping),
        }
    }
    if let Some(allowed) = full_size.filter(|allowed| !allowed || !result.attributes.contains_key(FULL_SIZE)) {
        result.attributes.insert(FULL_SIZE.into(), u8::from(allowed).into());
    }
    result
}

impl Crosswalked {
    fn map(&mut self, statement: &Statement, mapping: &Mapping) {
        let Some(property) = mapping.attribute() else { return };
        let value = match value_of(statement, mapping.function) {
            Ok(value) => value,
            Err(fault) => {
                self.spoiled.push(property.into());
                return self
                    .misfits
                    .push((statement.clone(), format!("<{}> ({property}) {fault}", statement.predicate)));
            }
        };
        match (self.attributes.get_mut(property), mapping.multiple == Some(true)) {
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

fn value_of(statement: &Statement, function: Option<Function>) -> Result<Value, String> {
    let text = statement.text.trim();
    match (statement.kind, function) {
        (Kind::Blank, _) => Err("has a blank node, which has no value to map".into()),
        (Kind::Foreign, _) => Err("is said of another subject than this work".into()),
        (kind, Some(Function::AttributesData)) => {
            let is_http = url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
            if is_http && text.contains("://") && (kind == Kind::Uri || !text.contains(char::is_whitespace)) {
                Ok(json!({ "id": text, "_destroy": 0 }))
            } else {
                Err(format!("has text where a URI belongs: \"{text:.200}\""))
            }
        }
        (_, Some(Function::DatetimeData)) => {
            let day = text.split(['T', ' ']).next().unwrap_or(text);
            let mut dates = ["%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d"]
                .into_iter()
                .flat_map(|format| NaiveDate::parse_from_str(day, format));
            // A year of two digits would be taken for the first century.
            let date = dates.find(|date| chrono::Datelike::year(date) >= 100);
            let date =
                date.ok_or_else(|| format!("has \"{text:.200}\", which is not a date as YYYY-MM-DD or MM/DD/YYYY"))?;
            Ok(format!("{date}T00:00:00+00:00").into())
        }
        _ => Ok(statement.text.as_str().into()),
    }
}

/// The required properties that have no value.
pub(super) fn missing<'a>(attributes: &'a Map<String, Value>, rules: &'a Rules) -> impl Iterator<Item = &'a String> {
    fn is_blank(value: &Value) -> bool {
        match value {
            Value::Null => true,
            Value::String(text) => text.trim().is_empty(),
            Value::Array(values) => values.iter().all(is_blank),
            _ => false,
        }
    }
    rules.required.iter().filter(|property| attributes.get(*property).is_none_or(is_blank))
}
