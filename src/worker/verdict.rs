//! Decides what a step's answer means for its row.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{holding::Subject, lanes::Route};
use crate::{
    NewItem, Next, StepError, StepResult,
    step::{Severity, Way},
    store::{Fenced, Settlement, Status, storable},
};

const ENV_BYTES_MAX: usize = 1 << 20;
const TEXT_BYTES_MAX: usize = 16 << 10;
const BACKOFF_MAX: Duration = Duration::from_secs(3600);
const DELAY_MAX: Duration = Duration::from_secs(100 * 366 * 86_400);

pub(super) struct Verdict {
    pub settlement: Settlement,
    /// Where the claim could be kept for.
    pub next_lane: Option<usize>,
    error: Option<String>,
}

#[derive(Default, Serialize)]
struct Extra {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<NewItem>,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

impl Extra {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.rest.insert(key.into(), value.into());
    }

    fn text(&mut self, key: &str, text: Option<&str>) {
        if let Some(text) = text {
            self.set(key, storable(text, TEXT_BYTES_MAX));
        }
    }

    fn delay(&mut self, delay: Duration) {
        self.set("waits_for", "time");
        self.set("delay", delay.min(DELAY_MAX).as_secs_f64());
    }

    fn json(&self) -> Option<String> {
        (!self.children.is_empty() || !self.rest.is_empty()).then(|| serde_json::to_string(self).ok()).flatten()
    }
}

/// The error for a result that Postgres will not store.
pub(super) fn refusal(cause: &str) -> StepError {
    StepError::permanent(format!("the database refused the step's result: {cause}"))
}

impl Verdict {
    pub fn hand_back(row: Fenced) -> Self {
        Self { settlement: Settlement::hand_back(row), next_lane: None, error: None }
    }

    pub fn of(route: &Route, subject: &Subject, answer: StepResult, took: Duration) -> Self {
        let success = answer.and_then(|next| Self::success(route, subject, next));
        let mut verdict = success.unwrap_or_else(|error| Self::failure(route, subject, error, true));
        verdict.settlement.duration = Some(took);
        verdict
    }

    pub fn went_well(&self) -> bool {
        self.error.is_none()
    }

    fn go_to(&mut self, route: &Route, state: &str) {
        self.next_lane = route.lane_of(state);
        self.settlement.state = Some(state.into());
        self.settlement.status = if self.next_lane.is_some() { Status::Ready } else { Status::Finished };
    }

    fn success(route: &Route, subject: &Subject, next: Next) -> StepResult<Self> {
        if let Some(defect) = next.defect {
            return Err(StepError::permanent(defect));
        }
        let step = &route.step;
        let mut verdict = Self::hand_back(subject.row);
        let mut extra = Extra { children: children(route, subject, next.children)?, ..Extra::default() };
        extra.text("outcome", next.outcome.as_deref());
        extra.text("output", next.output.as_deref());
        verdict.settlement.env = patched(&subject.env, next.patch)?;
        let then = step.state_after(next.outcome.as_deref());
        let mut message = next.message;

        if let Way::On = next.way {
            verdict.settlement.event = Some("succeeded");
            verdict.go_to(route, then);
        } else {
            let waiting = wait(route, subject, next.way, then, &mut extra)?;
            if let Some(Value::Object(wait)) = extra.rest.get_mut("wait") {
                wait.extend(next.outcome.map(|outcome| ("outcome".into(), outcome.into())));
                wait.extend(next.despite_failures.then(|| ("despite_failures".into(), true.into())));
            }
            message = Some(message.map_or(waiting.clone(), |detail| format!("{waiting}: {detail}")));
            (verdict.settlement.event, verdict.settlement.status) = (Some("waited"), Status::Waiting);
        }
        extra.text("message", message.as_deref());
        verdict.settlement.extra = extra.json();
        Ok(verdict)
    }

    /// With `may_divert` false, an item fails even where its step has an `on_failure` state.
    pub fn failure(route: &Route, subject: &Subject, error: StepError, may_divert: bool) -> Self {
        let step = &route.step;
        let message = storable(&error.message, TEXT_BYTES_MAX);
        let mut verdict = Self::hand_back(subject.row);
        let mut extra = Extra::default();
        extra.set("message", message.as_str());
        extra.set("error", message.as_str());
        extra.text("output", error.output.as_deref());
        extra.text("backtrace", error.backtrace.as_deref().filter(|_| error.severity != Severity::Interrupted));
        let failures = u32::try_from(subject.attempt.saturating_sub(subject.crashes)).unwrap_or(0).max(1);

        let event = match error.severity {
            Severity::Interrupted => "interrupted",
            Severity::Pause => {
                extra.set("pause", true);
                "paused"
            }
            Severity::Temporary(delay) if failures <= step.retries => {
                extra.delay(delay.unwrap_or_else(|| backoff(step.backoff, failures)));
                verdict.settlement.status = Status::Waiting;
                "errored"
            }
            Severity::Temporary(_) | Severity::Permanent => {
                verdict.settlement.status = Status::Failed;
                let patch = Next::go().set("failure", json!({ "state": step.name, "error": message })).patch;
                if let Some(state) = step.on_failure.as_ref().filter(|_| may_divert)
                    && let Ok(env) = patched(&subject.env, patch)
                {
                    verdict.settlement.env = env;
                    verdict.go_to(route, state);
                }
                "errored"
            }
        };
        verdict.settlement.event = Some(event);
        verdict.settlement.extra = extra.json();
        verdict.error = Some(message);
        verdict
    }

    pub fn log(&self, route: &Route, subject: &Subject) {
        let (machine, key, state) = (&route.machine.name, &subject.identity.key, &route.step.name);
        let (attempt, error) = (subject.attempt, self.error.as_deref());
        match (self.settlement.event, self.settlement.status) {
            (Some("errored"), Status::Waiting) => tracing::warn!(machine, key, state, attempt, error, "will retry"),
            (Some("errored"), _) => tracing::error!(target: "stepwell::failed", machine, key, state, error, "failed"),
            (Some("paused"), _) => tracing::error!(machine, key, state, error, "the step is paused for all items"),
            (event, _) => tracing::debug!(machine, key, state, attempt, "{}", event.unwrap_or_default()),
        }
    }
}

/// Fills in the wait, and says what it is for.
fn wait(route: &Route, subject: &Subject, way: Way, then: &str, extra: &mut Extra) -> StepResult<String> {
    let step = &route.step;
    let mut wait = json!({ "deadline": step.deadline.map(|time| time.as_secs_f64()), "late": step.on_deadline });
    let waiting = match way {
        Way::On => String::new(),
        Way::Sleep(delay) => {
            extra.delay(delay);
            "sleeping".into()
        }
        Way::SleepUntil(time) => {
            extra.set("waits_for", "time");
            extra.set("until", time.max(DateTime::<Utc>::UNIX_EPOCH).to_rfc3339());
            "sleeping".into()
        }
        Way::Ask(choices) if choices.is_empty() => return Err(StepError::permanent("the step asked with no choices")),
        Way::Ask(choices) => {
            extra.set("waits_for", "decision");
            wait["choices"] = choices.iter().map(|choice| (choice.clone(), step.state_after(Some(choice)))).collect();
            format!("waiting for a decision ({})", choices.join(", "))
        }
        Way::Wait { children, items } => {
            if items.iter().any(|(machine, key)| is_itself(route, subject, machine, key)) {
                return Err(StepError::permanent("an item cannot wait for itself"));
            }
            if !items.is_empty() {
                let named = items.into_iter().map(|(machine, key)| json!({ "machine": machine, "key": key }));
                extra.set("awaited", named.collect::<Value>());
            }
            extra.set("waits_for", if children { "children" } else { "items" });
            wait["then"] = then.into();
            if children { "waiting for its children" } else { "waiting for other items" }.into()
        }
    };
    extra.set("wait", wait);
    Ok(waiting)
}

fn is_itself(route: &Route, subject: &Subject, machine: &str, key: &str) -> bool {
    machine == route.machine.name && key == subject.identity.key
}

fn children(route: &Route, subject: &Subject, mut children: Vec<NewItem>) -> StepResult<Vec<NewItem>> {
    let parent = &subject.identity;
    let mut envs = HashMap::new();
    for child in &children {
        let env = child.env.as_deref().map(RawValue::get);
        if *envs.entry((&child.machine, &child.key)).or_insert(env) != env {
            return Err(StepError::permanent(format!(
                "two children have the key {:.100?}, and different envs",
                child.key
            )));
        }
    }
    for child in &mut children {
        if is_itself(route, subject, &child.machine, &child.key) {
            return Err(StepError::permanent("a child needs a key or machine other than its parent's"));
        }
        if child.machine == route.machine.name && child.group_key.is_some() && child.group_key == parent.group_key {
            return Err(StepError::permanent("a child in its parent's group would wait for the parent for ever"));
        }
        child.batch = child.batch.take().or_else(|| parent.batch.clone());
        child.priority = child.priority.or(Some(parent.priority).filter(|priority| *priority != 0));
    }
    Ok(children)
}

/// Values stay as text, so that a number too long for a float is not rounded on the way.
fn patched(env: &str, patch: BTreeMap<String, Box<RawValue>>) -> StepResult<Option<Arc<str>>> {
    if patch.is_empty() {
        return Ok(None);
    }
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(env)?;
    fields.extend(patch.iter().map(|(key, value)| (key.clone(), &**value)));
    let env = serde_json::to_string(&fields)?;
    if env.len() > ENV_BYTES_MAX {
        return Err(StepError::permanent(format!(
            "env would be {} bytes, and the limit is 1 MB; keep bulk in a file or a table, and its address in env",
            env.len()
        )));
    }
    Ok(Some(env.into()))
}

fn backoff(first: Duration, failures: u32) -> Duration {
    let delay = first.saturating_mul(2u32.saturating_pow(failures - 1)).min(BACKOFF_MAX.max(first));
    delay.mul_f64(0.8 + 0.4 * fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_an_hour_however_many_attempts_failed() {
        for (failures, seconds) in [(1, 2.0), (4, 16.0), (40, 3600.0), (u32::MAX, 3600.0)] {
            let ratio = backoff(Duration::from_secs(2), failures).as_secs_f64() / seconds;
            assert!((0.8..=1.2).contains(&ratio), "{failures}: {ratio}");
        }
    }

    #[test]
    fn a_patch_leaves_other_values_exactly_as_they_were() {
        let env = patched(r#"{"big": 123456789012345678901234567890.10, "n": 1}"#, Next::go().set("n", 2).patch);
        assert_eq!(&*env.unwrap().unwrap(), r#"{"big":123456789012345678901234567890.10,"n":2}"#);
    }
}
