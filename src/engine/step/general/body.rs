//! The `body` of an `http` step. An item's values go in as data, so none can change its shape.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::template::{self, Piece, Template};
use crate::engine::{
    machine::json_of,
    step::{StepError, StepResult},
};

/// Values from the item stay JSON text, so that no number is rounded.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Filled {
    Value(Box<RawValue>),
    List(Vec<Filled>),
    Table(BTreeMap<String, Filled>),
}

/// Every string in it, each of which is a template.
pub(super) fn texts(body: &toml::Value) -> Vec<&str> {
    match body {
        toml::Value::String(text) => vec![text],
        toml::Value::Array(values) => values.iter().flat_map(texts).collect(),
        toml::Value::Table(table) => table.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// `item` is the item's JSON.
pub(super) fn fill(body: &toml::Value, item: &str) -> StepResult<Filled> {
    Ok(match body {
        toml::Value::String(text) => Filled::Value(fill_text(text, item)?),
        toml::Value::Array(values) => {
            Filled::List(values.iter().map(|value| fill(value, item)).collect::<StepResult<_>>()?)
        }
        toml::Value::Table(table) => {
            let field = |(name, value): (&String, _)| Ok((name.clone(), fill(value, item)?));
            Filled::Table(table.iter().map(field).collect::<StepResult<_>>()?)
        }
        plain => Filled::Value(to_raw_value(&json_of(plain))?),
    })
}

/// A string that is one field and nothing else keeps that field's type.
fn fill_text(text: &str, item: &str) -> StepResult<Box<RawValue>> {
    let template = Template::with_variables(text);
    if let [Piece::Field(path)] = &template.0[..] {
        let json = template::lookup(item, path).ok_or_else(|| template::lacking(path))?;
        return Ok(RawValue::from_string(json.into())?);
    }
    Ok(to_raw_value(&template.fill(|path| template::required(item, path))?)?)
}

impl Filled {
    /// As a browser sends a form. A list repeats its name, and `null` is empty.
    pub fn as_form(&self) -> StepResult<String> {
        let Self::Table(fields) = self else {
            return Err(StepError::permanent("a form's `body` must be a table"));
        };
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        for (name, value) in fields {
            let value = to_raw_value(value)?;
            let values: Vec<&RawValue> = serde_json::from_str(value.get()).unwrap_or(vec![&value]);
            for value in values {
                form.append_pair(name, &template::text_of(value.get()).unwrap_or_default());
            }
        }
        Ok(form.finish())
    }
}
