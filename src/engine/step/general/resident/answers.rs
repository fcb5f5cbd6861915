//! Tells which line of a process's output answers for which item.

use std::time::Duration;

use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{
    super::{
        reply::{Fields, malformed},
        transcript::quote,
    },
    garbled,
};
use crate::engine::step::{StepError, StepResult};

/// The common JSON loggers write one key of each kind.
const LOG_KEYS: [&[&str]; 2] = [
    &["level", "levelname", "severity", "log.level"],
    &["msg", "message", "event", "time", "timestamp", "ts", "@timestamp"],
];
/// How long an answer may lag behind its item's mark, before a stray line is taken to have been it.
const STRAY_PATIENCE: Duration = Duration::from_secs(2);

/// What is known of how one process answers.
#[derive(Default)]
pub(super) struct Answers {
    pub has_answered: bool,
    /// Whether it begins each answer with the item's id.
    pub names_items: bool,
    /// The last line with no id since its last answer.
    stray: Option<String>,
    /// Since when that has been all there is for an item whose log has ended.
    overdue_since: Option<Instant>,
}

pub(super) enum Line {
    /// With the id that it names.
    Answer(Option<i64>, Box<RawValue>),
    /// It has no id where answers do, so it is none.
    Stray,
}

impl Answers {
    pub fn read(&mut self, line: &[u8], program: &str) -> StepResult<Line> {
        let text = String::from_utf8_lossy(line);
        let text = text.trim_start_matches('\u{FEFF}');
        let named = text.split_once(' ').and_then(|(id, rest)| Some((id.parse().ok()?, rest)));
        let json = serde_json::from_str::<Box<RawValue>>(named.map_or(text, |(_, rest)| rest));
        let json = json.ok().filter(|json| json.get().starts_with(['{', '[', 'n']));
        if self.names_items && (named.is_none() || json.is_none()) {
            tracing::debug!(program, "a line on standard output is no answer: {}", quote(text));
            self.stray = Some(quote(text));
            return Ok(Line::Stray);
        }
        str::from_utf8(line).map_err(|_| malformed("it is not UTF-8"))?;
        let json = json.ok_or_else(|| garbled(text))?;
        if named.is_none() && is_log(&json) {
            return Err(malformed(format!(
                "`{}` looks like a log; write that on standard error, or begin each answer with \
                 its item's id and a space",
                quote(text)
            )));
        }
        *self = Self { has_answered: true, names_items: named.is_some(), ..Self::default() };
        Ok(Line::Answer(named.map(|(id, _)| id), json))
    }

    /// When to give up on the answer of an item, if its log has ended and only a stray line came.
    pub fn due_at(&mut self, has_log_ended: bool) -> Option<Instant> {
        self.stray.as_ref().filter(|_| has_log_ended)?;
        Some(*self.overdue_since.get_or_insert_with(Instant::now) + STRAY_PATIENCE)
    }

    pub fn stray_fault(&self) -> StepError {
        malformed(format!(
            "`{}` is not the item's id, a space and a JSON object",
            self.stray.as_deref().unwrap_or_default()
        ))
    }
}

/// Taken for an answer, it would pass each later answer to the wrong item.
fn is_log(json: &RawValue) -> bool {
    let is_likely = ["level", "severity"].iter().any(|word| json.get().contains(word));
    is_likely
        && serde_json::from_str::<Fields>(json.get()).is_ok_and(|fields| {
            LOG_KEYS.iter().all(|keys| keys.iter().any(|key| fields.contains_key(*key)))
        })
}
