//! The JSON object with which a `run`, `sql` or `http` step answers. docs/steps.md describes it.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{NewItem, Next, StepError, StepResult, mistake::cause_and_help, step::Way};

pub(super) const BYTES_MAX: usize = 64 << 20;

pub(super) type Fields = BTreeMap<String, Box<RawValue>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Orders {
    outcome: Option<String>,
    message: Option<String>,
    sleep: Option<Value>,
    sleep_until: Option<DateTime<Utc>>,
    ask: Option<Vec<String>>,
    // `null` is what SQL's jsonb_agg makes of no rows.
    #[serde(default, deserialize_with = "present")]
    children: Option<Vec<Child>>,
    wait: Option<bool>,
    wait_for: Option<Vec<Named>>,
    #[serde(default)]
    despite_failures: bool,
    fail: Option<String>,
    retry: Option<String>,
    retry_after: Option<Value>,
    pause: Option<String>,
}

fn present<'de, D: serde::Deserializer<'de>>(list: D) -> Result<Option<Vec<Child>>, D::Error> {
    Ok(Some(Option::deserialize(list)?.unwrap_or_default()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Child {
    machine: String,
    key: Key,
    env: Option<Box<RawValue>>,
    priority: Option<i32>,
    group_key: Option<Key>,
    run_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    machine: String,
    key: Key,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key is a string or a whole number")]
enum Key {
    Text(String),
    Number(i64),
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        match key {
            Key::Text(text) => text,
            Key::Number(number) => number.to_string(),
        }
    }
}

fn malformed(cause: impl std::fmt::Display) -> StepError {
    StepError::permanent(format!("the step's answer is wrong: {cause}"))
}

/// Where the braces that end `text` open.
fn last_object_start(text: &str) -> Option<usize> {
    let (bytes, mut depth, mut is_in_string) = (text.as_bytes(), 0usize, false);
    text.strip_suffix('}')?;
    (0..bytes.len()).rev().find(|&at| {
        match bytes[at] {
            b'"' => is_in_string ^= bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0,
            b'}' if !is_in_string => depth += 1,
            b'{' if !is_in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

/// The object that ends `text`, and the log before it. What looks like an answer and cannot be
/// read as one is an error: going on without it could publish what it rejected.
pub(super) fn split(text: &str) -> StepResult<(Option<Fields>, &str)> {
    let text = text.trim_start_matches('\u{FEFF}').trim();
    let found =
        last_object_start(text).and_then(|start| Some((serde_json::from_str(&text[start..]).ok()?, &text[..start])));
    let (fields, log) = found.map_or((None, text), |(fields, log)| (Some(fields), log.trim_end()));
    let is_key = |word: &str| {
        let mut afters = log.match_indices(word).map(|(at, _)| log[at + word.len()..].trim_start_matches('\\'));
        afters.any(|after| after.strip_prefix(['"', '\'']).is_some_and(|rest| rest.trim_start().starts_with(':')))
    };
    let opens_object = |line: &str| line == "{" || line.starts_with("{\"") || line.starts_with("{'");
    let is_cut = if fields.is_some() { log.ends_with("\":") } else { log.lines().any(opens_object) };
    if is_cut || is_key("outcome") || is_key("stepwell") {
        let cause = serde_json::from_str::<Fields>(&text[text.find('{').unwrap_or(0)..]).err();
        let cause = cause.map(|error| format!(" ({error})")).unwrap_or_default();
        return Err(malformed(format!("it must be one JSON object, at the end of the output{cause}")));
    }
    Ok((fields, log))
}

pub(super) fn next(mut fields: Fields) -> StepResult {
    let orders: Option<Orders> = match fields.remove("stepwell") {
        None => None,
        Some(orders) => {
            serde_json::from_str(orders.get()).map_err(|error| match cause_and_help(&error.to_string()) {
                (cause, Some(help)) => malformed(format!("{cause} under \"stepwell\"; {help}")),
                (cause, None) => malformed(format!("under \"stepwell\": {cause}")),
            })?
        }
    };
    let mut orders = orders.unwrap_or_default();
    orders.refuse_if_asked()?;
    let outcome = fields.remove("outcome").and_then(|outcome| super::template::text_of(outcome.get()));
    let way = orders.way()?;
    let children = orders.children.into_iter().flatten().map(|child| NewItem {
        env: child.env,
        priority: child.priority,
        group_key: child.group_key.map(String::from),
        run_at: child.run_at,
        ..NewItem::new(child.machine, child.key)
    });
    let next = Next { way, outcome: orders.outcome.or(outcome), message: orders.message, patch: fields, ..Next::go() };
    Ok(Next { despite_failures: orders.despite_failures, ..next.with_children(children) })
}

impl Orders {
    fn refuse_if_asked(&self) -> StepResult<()> {
        match (&self.fail, &self.pause, &self.retry, &self.retry_after) {
            (Some(cause), ..) => Err(StepError::permanent(cause)),
            (_, Some(cause), ..) => Err(StepError::pause(cause)),
            (_, _, cause, Some(delay)) => {
                Err(StepError::retry_after(period(delay)?, cause.as_deref().unwrap_or("the step asked for a retry")))
            }
            (_, _, Some(cause), None) => Err(StepError::temporary(cause)),
            (None, None, None, None) => Ok(()),
        }
    }

    fn way(&mut self) -> StepResult<Way> {
        let mut ways = Vec::new();
        ways.extend(self.sleep.as_ref().map(period).transpose()?.map(Way::Sleep));
        ways.extend(self.sleep_until.map(Way::SleepUntil));
        ways.extend(self.ask.take().map(Way::Ask));
        let children = self.wait.unwrap_or(self.children.is_some() && ways.is_empty());
        if children || self.wait_for.is_some() {
            let named = self.wait_for.take().into_iter().flatten();
            ways.push(Way::Wait { children, items: named.map(|item| (item.machine, item.key.into())).collect() });
        }
        if ways.len() > 1 {
            return Err(malformed("it can sleep, ask or wait, but only one of them"));
        }
        Ok(ways.pop().unwrap_or_default())
    }
}

fn period(value: &Value) -> StepResult<Duration> {
    let period = match value {
        Value::String(text) => humantime::parse_duration(&text.to_lowercase()).ok(),
        other => other.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    period.ok_or_else(|| malformed(format!("{value} is neither seconds nor a time such as \"10m\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_is_the_object_that_ends_the_output() {
        for text in ["{\"a\": 1}", "copying\n{\n  \"a\": 1\n}\n", "\u{FEFF}{\"a\": 1}\r\n", "{\"log\": 0}\n {\"a\": 1}"]
        {
            assert_eq!(split(text).unwrap().0.unwrap()["a"].get(), "1", "{text}");
        }
        for text in
            ["Checking... {\"a\": 1}", "9%\r{\"b\": \"}\\\"{\\\\\", \"a\": 1}", "{3F25} stepwell\n  {\n  \"a\": 1\n  }"]
        {
            assert_eq!(split(text).unwrap().0.unwrap()["a"].get(), "1", "{text}");
        }
        assert!(matches!(split("copied 3 files\n"), Ok((None, "copied 3 files"))));
    }

    #[test]
    fn an_answer_that_cannot_be_read_is_never_skipped() {
        for text in
            ["{'outcome': 'reject'}", "{\"outcome\": \"reject\"}\ndone", "{\"outcome\": \"reject\"}\n{\"a\": 1}"]
        {
            assert!(split(text).unwrap_err().is_permanent(), "{text}");
        }
        for text in
            [r#"[{"outcome": "no"}]"#, r#""{\"outcome\": \"no\"}""#, r#"{"a": {"b": 1}"#, " x {\"stepwell\": {}}\ndone"]
        {
            assert!(split(text).is_err(), "{text}");
        }
        let error = next(split(r#"{"stepwell": {"slep": 3}}"#).unwrap().0.unwrap()).unwrap_err();
        assert!(error.to_string().ends_with("did you mean `sleep`?"), "{error}");
    }
}
