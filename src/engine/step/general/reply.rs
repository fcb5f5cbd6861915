//! The JSON object with which a `run`, `sql` or `http` step answers. docs/steps.md describes it.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::template;
use crate::engine::{
    mistake::cause_and_help,
    step::{Next, StepError, StepResult, Way},
    store::NewItem,
};

const SHORT_BYTES: usize = 16 << 10;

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
    wait_for: Option<Awaited>,
    #[serde(default)]
    despite_failures: bool,
    #[serde(default)]
    keep_children: bool,
    fail: Option<String>,
    retry: Option<String>,
    retry_after: Option<Value>,
    pause: Option<String>,
    backtrace: Option<String>,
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

/// `"children"`, or a list of items.
#[derive(Deserialize, Default)]
#[serde(try_from = "Value")]
struct Awaited {
    children: bool,
    items: Vec<Named>,
}

impl TryFrom<Value> for Awaited {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(word) if word == "children" => {
                Ok(Self { children: true, items: Vec::new() })
            }
            Value::Array(_) => {
                let items = serde_json::from_value(value).map_err(|error| error.to_string())?;
                Ok(Self { children: false, items })
            }
            _ => Err(r#"`wait_for` is "children", or a list of {"machine": …, "key": …}"#.into()),
        }
    }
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

/// Does the work of reading a reply of so many bytes. Only for a long one is that worth a thread.
pub(super) async fn read<T: Send + 'static>(
    bytes: usize,
    read: impl FnOnce() -> StepResult<T> + Send + 'static,
) -> StepResult<T> {
    if bytes <= SHORT_BYTES { read() } else { tokio::task::spawn_blocking(read).await? }
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> StepError {
    StepError::permanent(format!("the step's answer is wrong: {cause}")).without_backtrace()
}

/// `outcomes` are those that the step routes by.
pub(super) fn next(mut fields: Fields, outcomes: &[String]) -> StepResult {
    let routes_by_none = !outcomes.is_empty() && !fields.contains_key("outcome");
    for key in fields.keys() {
        let meant = key.trim().to_lowercase();
        if *key != meant && (meant == "stepwell" || (meant == "outcome" && routes_by_none)) {
            return Err(malformed(format!("it has the key {key:?}; write {meant:?}")));
        }
    }
    let orders: Option<Orders> = match fields.remove("stepwell") {
        None => None,
        Some(orders) => {
            serde_json::from_str(orders.get()).map_err(|error| {
                match cause_and_help(&error.to_string()) {
                    (cause, Some(help)) => malformed(format!("{cause} under \"stepwell\"; {help}")),
                    (cause, None) => malformed(format!("under \"stepwell\": {cause}")),
                }
            })?
        }
    };
    let mut orders = orders.unwrap_or_default();
    let backtrace = orders.backtrace.take();
    orders.refuse_if_asked().map_err(|error| StepError { backtrace, ..error })?;
    let outcome = fields.remove("outcome").and_then(|outcome| template::text_of(outcome.get()));
    let way = orders.way()?;
    let children = orders.children.into_iter().flatten().map(|child| NewItem {
        env: child.env,
        priority: child.priority,
        group_key: child.group_key.map(String::from),
        run_at: child.run_at,
        ..NewItem::new(child.machine, child.key)
    });
    let next = Next {
        way,
        outcome: orders.outcome.or(outcome),
        message: orders.message,
        patch: fields,
        ..Next::go()
    };
    Ok(Next {
        despite_failures: orders.despite_failures,
        keeps_children: orders.keep_children,
        ..next.with_children(children)
    })
}

impl Orders {
    fn refuse_if_asked(&self) -> StepResult<()> {
        match (&self.fail, &self.pause, &self.retry, &self.retry_after) {
            (Some(cause), ..) => Err(StepError::permanent(cause)),
            (_, Some(cause), ..) => Err(StepError::pause(cause)),
            (_, _, cause, Some(delay)) => Err(StepError::retry_after(
                period(delay)?,
                cause.as_deref().unwrap_or("the step asked for a retry"),
            )),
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
            let awaited = self.wait_for.take().unwrap_or_default();
            ways.push(Way::Wait {
                children: children || awaited.children,
                items: awaited
                    .items
                    .into_iter()
                    .map(|item| (item.machine, item.key.into()))
                    .collect(),
            });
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
    period
        .ok_or_else(|| malformed(format!("{value} is neither seconds nor a time such as \"10m\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_order_or_outcome_is_an_error() {
        let answer =
            |json: &str, outcomes: &[String]| next(serde_json::from_str(json).unwrap(), outcomes);
        let error = answer(r#"{"stepwell": {"slep": 3}}"#, &[]).unwrap_err();
        assert!(error.to_string().ends_with("did you mean `sleep`?"), "{error}");
        assert!(answer(r#"{"stepwell": {"wait_for": "childern"}}"#, &[]).is_err());
        assert!(answer(r#"{"Stepwell": {"fail": "torn"}}"#, &[]).is_err());
        assert!(answer(r#"{"Outcome": "reject"}"#, &["reject".into()]).is_err());
        assert!(answer(r#"{"Outcome": "recovered"}"#, &[]).is_ok());
    }
}
