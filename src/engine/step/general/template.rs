//! `{key}` and `{env.name}` in an argument, URL or header, and `${NAME}` for a secret.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::Defect;
use crate::engine::{
    mistake::suggestion,
    step::{Item, StepError, StepResult},
};

/// An item whose env is passed on exactly as it is stored.
pub(super) type PlainItem = Item<Box<RawValue>>;

pub(super) const FIELDS: [&str; 12] = [
    "key",
    "env",
    "id",
    "machine",
    "state",
    "attempt",
    "priority",
    "parent_id",
    "group_key",
    "batch",
    "idempotency_key",
    "callback_url",
];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Field(String),
    Variable(String),
}

#[derive(Debug, Clone)]
pub(crate) struct Template(pub Vec<Piece>);

impl Template {
    pub fn plain(text: &str) -> Self {
        Self::parse(text, false)
    }

    pub fn with_variables(text: &str) -> Self {
        Self::parse(text, true)
    }

    /// Braces around anything else stay as they are, and `{{key}}` gives `{key}`.
    fn parse(mut text: &str, has_variables: bool) -> Self {
        let mut pieces = Vec::new();
        let mut literal = String::new();
        while let Some((before, after)) = text.split_once('{') {
            literal.push_str(before);
            let end = after
                .find(|c: char| !(c.is_alphanumeric() || "_-. ".contains(c)))
                .unwrap_or(after.len());
            let name = &after[..end];
            let rest = after[end..].strip_prefix('}');
            let is_field = FIELDS.contains(&name) || name.starts_with("env.");
            let is_word =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            let (piece, rest) = match (literal.chars().next_back(), rest) {
                (Some('$'), Some(rest)) if has_variables && !name.is_empty() => {
                    literal.pop();
                    (Piece::Variable(name.into()), rest)
                }
                (Some('{'), Some(rest)) if (is_field || is_word) && rest.starts_with('}') => {
                    (Piece::Text(name.into()), rest)
                }
                (last, Some(rest)) if is_field && last != Some('$') => {
                    (Piece::Field(name.into()), rest)
                }
                _ => (Piece::Text("{".into()), after),
            };
            match piece {
                Piece::Text(text) => literal.push_str(&text),
                piece => pieces.extend([Piece::Text(std::mem::take(&mut literal)), piece]),
            }
            text = rest;
        }
        pieces.push(Piece::Text(literal + text));
        pieces.retain(|piece| *piece != Piece::Text(String::new()));
        Self(pieces)
    }

    /// A URL that belongs to no item, with its variables filled in. No error quotes it.
    pub fn url(text: &str) -> anyhow::Result<url::Url> {
        let no_field = |name: &str| {
            Err(StepError::permanent(format!("{{{name}}} cannot be used in this URL")))
        };
        let text = Self::with_variables(text).fill(no_field).map_err(StepError::into_error)?;
        let url =
            url::Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.ok_or_else(|| {
            anyhow::anyhow!(
                "this is not an http or https URL; write it in full, as in https://example.org/hook"
            )
        })
    }

    pub fn has_fields(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Field(_)))
    }

    pub fn variables(&self) -> Vec<String> {
        self.0
            .iter()
            .filter_map(
                |piece| if let Piece::Variable(name) = piece { Some(name.clone()) } else { None },
            )
            .collect()
    }

    /// `field` gives each field's text, ready for the place where it goes.
    pub fn fill(&self, mut field: impl FnMut(&str) -> StepResult<String>) -> StepResult<String> {
        let filled = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Field(name) => field(name),
            Piece::Variable(name) => variable(name),
        });
        filled.collect()
    }
}

pub(super) fn variable(name: &str) -> StepResult<String> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        StepError::temporary(format!("the environment variable {name} is not set for this worker"))
    })
}

/// Refuses `{word}` where no field has that name: it would be passed on as it stands.
pub(super) fn refuse_typo(text: &str) -> Result<(), Defect> {
    for (offset, _) in text
        .match_indices('{')
        .filter(|(offset, _)| !text[..*offset].ends_with(['$', '{', '%', '@']))
    {
        let rest = &text[offset + 1..];
        let name = &rest
            [..rest.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(rest.len())];
        if !name.is_empty() && rest[name.len()..].starts_with('}') && !FIELDS.contains(&name) {
            let help = format!(
                "a key of env is written {{env.{name}}}, and the text itself {{{{{name}}}}}; {}",
                suggestion(name, FIELDS)
            );
            return Err((format!("an item has no field {{{name}}}"), help));
        }
    }
    Ok(())
}

/// The JSON at a dotted `path` in `json`.
pub(super) fn lookup<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    // A CSV file's column names arrive in lower case, and may hold dots themselves.
    let field =
        |name: &str| Some(fields.get(name).or_else(|| fields.get(&name.to_lowercase()))?.get());
    field(path).or_else(|| {
        path.match_indices('.').find_map(|(dot, _)| lookup(field(&path[..dot])?, &path[dot + 1..]))
    })
}

/// A string as it is, `null` as none, and anything else as JSON.
pub(super) fn text_of(json: &str) -> Option<String> {
    serde_json::from_str(json).unwrap_or_else(|_| Some(json.into()))
}

pub(super) fn required(json: &str, path: &str) -> StepResult<String> {
    lookup(json, path).and_then(text_of).ok_or_else(|| lacking(path))
}

pub(super) fn lacking(path: &str) -> StepError {
    StepError::permanent(format!("the item has no {path}, which this step needs"))
        .without_backtrace()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_fields_are_filled_in() {
        let item = r#"{"key": "{id}", "id": 7, "env": {"a": {"b": 1.50}, "dc.title": "Maps"}}"#;
        let fill = |text| {
            Template::plain(text)
                .fill(|path| required(item, path))
                .map_err(|error| error.to_string())
        };
        assert_eq!(fill("{key}/{env.a.b}").unwrap(), "{id}/1.50");
        assert_eq!(fill("{env.DC.Title}").unwrap(), "Maps");
        assert_eq!(fill("{print $1} ${key} {{key}} {} {").unwrap(), "{print $1} ${key} {key} {} {");
        assert_eq!(fill("{env.c}").unwrap_err(), "the item has no env.c, which this step needs");
    }
}
