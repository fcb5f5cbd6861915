//! The text in `identifier` by which a work is found again, and told from another source's work
//! with its pid.

use std::fmt;

use serde_json::Value;
use sha2::{Digest, Sha256};
use stepwell::{StepResult, Store};

use super::{Record, texts};
pub(super) use crate::pipelines::work::formats::marker::FIELD;
use crate::pipelines::work::formats::marker::{PID_LETTERS, PREFIX, is_marker};

const LETTERS: usize = 10;

/// Each of its words is all letters, so that a search takes it for one rare word.
#[derive(Clone, PartialEq)]
pub(crate) struct Marker {
    /// Made from the pid and any `source_name`. This is what is searched for.
    pub(super) word: String,
    /// Made from the database's id. A `source_name` stands in its place, and early deposits had
    /// none.
    pub(super) source: Option<String>,
    /// Made from the bag's fingerprint, by which a new database knows the work of one that was
    /// lost.
    pub(super) bag: Option<String>,
}

fn letters(text: &str, count: usize) -> String {
    Sha256::digest(text).iter().take(count).map(|byte| char::from(b'a' + byte % 26)).collect()
}

pub(super) fn word(source_name: &str, pid: &str) -> String {
    PREFIX.to_owned() + &letters(&format!("{source_name}\0{pid}"), PID_LETTERS)
}

impl Marker {
    pub(super) async fn new(
        store: &Store,
        source_name: &str,
        pid: &str,
        fingerprint: &str,
    ) -> StepResult<Self> {
        let word = word(source_name, pid);
        if !source_name.is_empty() {
            return Ok(Self { word, source: None, bag: None });
        }
        let source: String =
            sqlx::query_scalar("SELECT id FROM stepwell.work_source").fetch_one(store).await?;
        Ok(Self {
            word,
            source: Some(letters(&source, LETTERS)),
            bag: Some(letters(fingerprint, LETTERS)),
        })
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace().map(String::from);
        Some(Self {
            word: words.next().filter(|word| is_marker(word))?,
            source: words.next(),
            bag: words.next(),
        })
    }

    /// Those of a work, as Hyrax shows it.
    pub(super) fn all_in(work: &Value) -> Vec<Self> {
        texts(&work[FIELD]).iter().filter_map(|text| Self::parse(text)).collect()
    }

    /// The record with this marker in place of its first word, which is all that the mapping knows.
    pub fn stamp(&self, mut record: Record) -> Record {
        let values = match record.attributes.get_mut(FIELD) {
            Some(Value::Array(values)) => values.iter_mut().collect(),
            single => Vec::from_iter(single),
        };
        for value in values.into_iter().filter(|value| value.as_str() == Some(&self.word)) {
            *value = self.to_string().into();
        }
        record
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.word)?;
        self.source.iter().chain(&self.bag).try_for_each(|word| write!(f, " {word}"))
    }
}
