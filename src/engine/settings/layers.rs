//! Lays environment variables over the file, and traces each mistake to its line or variable.
//! Messages never show the line itself, which may hold a password.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use crate::engine::mistake::{Mistake, Source, cause_and_help, nearest, suggestion};

pub(super) struct Layers {
    file: Source,
    variables: BTreeMap<String, String>,
}

impl Layers {
    pub fn new(
        path: String,
        text: String,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let mut variables: BTreeMap<_, _> = variables
            .into_iter()
            .filter(|(name, value)| {
                !value.is_empty() && (name.starts_with("STEPWELL_") || name == "DATABASE_URL")
            })
            .collect();
        if let Some(url) = variables.remove("DATABASE_URL") {
            variables.entry("STEPWELL_DATABASE__URL".into()).or_insert(url);
        }
        Self { file: Source { path, text }, variables }
    }

    fn table(&self) -> Result<DeTable<'_>, Mistake> {
        DeTable::parse(&self.file.text)
            .map(Spanned::into_inner)
            .map_err(|error| self.in_file(&error))
    }

    fn at(&self, offset: usize, message: &str) -> Mistake {
        Mistake::new(format!("{}:{}: {message}", self.file.path, self.file.line_of(offset)))
    }

    fn in_file(&self, error: &toml::de::Error) -> Mistake {
        let start = error.span().unwrap_or_default().start;
        let hint = self.file.lookalike_near(start).map(|hint| format!("; {hint}"));
        self.at(start, &(explained(error) + &hint.unwrap_or_default()))
    }

    pub fn top(&self, key: &str) -> Result<Option<String>, Mistake> {
        if let Some(value) = self.variables.get(&format!("STEPWELL_{}", key.to_uppercase())) {
            return Ok(Some(value.clone()));
        }
        let value = self.table()?.remove(key);
        value.map(|value| deserialize(value).map_err(|error| self.in_file(&error))).transpose()
    }

    pub fn mentions(&self, section: &str) -> Result<bool, Mistake> {
        let prefix = format!("STEPWELL_{}__", section.to_uppercase());
        Ok(self.table()?.contains_key(section)
            || self.variables.keys().any(|name| name.starts_with(&prefix)))
    }

    pub fn section<T: DeserializeOwned>(&self, name: &str) -> Result<T, Mistake> {
        let (span, mut table) =
            match self.table()?.remove(name).map(|value| (value.span(), value.into_inner())) {
                None => (0..0, DeTable::new()),
                Some((span, DeValue::Table(table))) => (span, table),
                Some((span, _)) => {
                    return Err(self.at(
                        span.start,
                        &format!("`{name}` is a section: write [{name}] above its keys"),
                    ));
                }
            };
        let prefix = format!("STEPWELL_{}__", name.to_uppercase());
        let overrides: Vec<_> =
            self.variables.iter().filter(|(name, _)| name.starts_with(&prefix)).collect();
        // Each variable gets a place past the end of the file, by which an error is traced to it.
        let first_offset = self.file.text.len() + 1;
        let mut as_toml = vec![false; overrides.len()];
        loop {
            for (n, (variable, text)) in overrides.iter().enumerate() {
                let own_span = first_offset + n..first_offset + n + 1;
                let value = match DeValue::parse(text) {
                    Ok(value) if as_toml[n] => value.into_inner(),
                    _ => DeValue::String(text.as_str().into()),
                };
                let key = variable[prefix.len()..].to_lowercase();
                table.insert(
                    Spanned::new(own_span.clone(), key.into()),
                    Spanned::new(own_span, value),
                );
            }
            let error = match deserialize(Spanned::new(span.clone(), DeValue::Table(table.clone())))
            {
                Ok(section) => return Ok(section),
                Err(error) => error,
            };
            match error.span().and_then(|span| span.start.checked_sub(first_offset)) {
                Some(n) if as_toml.get(n) == Some(&false) => as_toml[n] = true,
                Some(n) if n < overrides.len() => {
                    return Err(Mistake::new(format!("{}: {}", overrides[n].0, explained(&error))));
                }
                _ if error.message().starts_with("missing field") => {
                    let by = overrides
                        .first()
                        .map(|(variable, _)| format!(", which {variable} is for"))
                        .unwrap_or_default();
                    return Err(
                        self.at(span.start, &format!("{} in [{name}]{by}", explained(&error)))
                    );
                }
                _ => return Err(self.in_file(&error)),
            }
        }
    }

    pub fn refuse_unknown(&self, known: &[&str]) -> Result<(), Mistake> {
        if let Some(key) = self.table()?.keys().find(|key| !known.contains(&key.get_ref().as_ref()))
        {
            let help = suggestion(key.get_ref(), known.iter().copied());
            return Err(
                self.at(key.span().start, &format!("unknown key `{}`; {help}", key.get_ref()))
            );
        }
        // A variable for a section that is nothing like ours may be meant for another build.
        for variable in self.variables.keys() {
            let section = variable.strip_prefix("STEPWELL_").and_then(|rest| rest.split_once("__"));
            let section = section.map(|(section, _)| section.to_lowercase()).unwrap_or_default();
            if let Some(near) =
                nearest(&section, known.iter().copied()).filter(|near| *near != section)
            {
                return Err(Mistake::new(format!(
                    "{variable}: unknown section `{section}`; did you mean `{near}`?"
                )));
            }
        }
        Ok(())
    }
}

fn deserialize<T: DeserializeOwned>(value: Spanned<DeValue<'_>>) -> Result<T, toml::de::Error> {
    T::deserialize(ValueDeserializer::from(value))
}

fn explained(error: &toml::de::Error) -> String {
    // A password of digits, written without quotes, would be quoted here.
    if error.message().starts_with("invalid type") && error.message().ends_with("expected a string")
    {
        return "this must be text in quotes".into();
    }
    match cause_and_help(error.message()) {
        (cause, Some(help)) => format!("{cause}; {help}"),
        (cause, None) => cause,
    }
}
