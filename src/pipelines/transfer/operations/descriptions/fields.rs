//! `metadata.csv`, `metadata.json`, `identifiers.json` and `file_labels.csv`.

use std::path::Path;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, MapAccess, Visitor},
};
use serde_json::Value;
use stepwell::{StepError, StepResult};

use super::{Descriptions, Identifier, table};
use crate::pipelines::transfer::formats::{names::readable, tree};

fn json<T: DeserializeOwned>(all: &Descriptions, file: &Path) -> StepResult<Vec<T>> {
    serde_json::from_str(&tree::text(&all.content.join(file))?).map_err(|error| {
        StepError::permanent(format!("{} is not a list of descriptions: {error}", readable(file)))
    })
}

pub(super) fn from_table(all: &mut Descriptions, file: &Path) -> StepResult<()> {
    let is_heading = |text: &str| {
        ["dc.", "dc:", "dcterms.", "dcterms:"]
            .iter()
            .any(|start| table::key(text).starts_with(start))
    };
    table::each_line(all, file, is_heading, |all, line| {
        if let Some(about) = all.about(&line.place, line.path) {
            about.fields.extend(line.cells);
        }
    })
}

/// A JSON object in which a key may be repeated, as a table's heading may.
struct Entry(Vec<(String, Value)>);

impl<'de> Visitor<'de> for Entry {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Keys: MapAccess<'de>>(mut self, mut keys: Keys) -> Result<Self, Keys::Error> {
        while let Some(pair) = keys.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

pub(super) fn from_json(all: &mut Descriptions, file: &Path) -> StepResult<()> {
    for (Entry(mut entry), number) in json(all, file)?.into_iter().zip(1..) {
        let place = format!("entry {number}");
        let naming = entry.iter().position(|(key, _)| table::names_files(key));
        let Some((_, Value::String(path))) = naming.map(|at| entry.remove(at)) else {
            all.faults.push(format!("{place}: it has no `filename`"));
            continue;
        };
        let Some(about) = all.about(&place, &path) else { continue };
        for (heading, value) in entry {
            let values = if let Value::Array(values) = value { values } else { vec![value] };
            let text = |value: Value| -> String {
                value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into())
            };
            let texts = values.into_iter().filter(|value| !value.is_null()).map(text);
            about.fields.extend(texts.filter(|text| !text.is_empty()).map(|text| (&heading, text)));
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Identified {
    file: String,
    identifiers: Vec<Identifier>,
}

pub(super) fn identifiers(all: &mut Descriptions, file: &Path) -> StepResult<()> {
    for (entry, number) in json::<Identified>(all, file)?.into_iter().zip(1..) {
        if let Some(about) = all.about(&format!("entry {number}"), &entry.file) {
            about.identifiers.extend(entry.identifiers);
        }
    }
    Ok(())
}

pub(super) fn labels(all: &mut Descriptions, file: &Path) -> StepResult<()> {
    for (place, cells) in table::bare_rows(all, file)? {
        let label =
            Vec::from_iter(cells[1..].iter().map(String::as_str).filter(|cell| !cell.is_empty()))
                .join(", ");
        if let Some(file) = all.file(&place, &cells[0]).filter(|_| !label.is_empty()) {
            let earlier = all.about_file(file).label.replace(label.clone());
            if earlier.is_some_and(|earlier| earlier != label) {
                all.faults.push(format!("{place}: an earlier line gives its file another label"));
            }
        }
    }
    Ok(())
}
