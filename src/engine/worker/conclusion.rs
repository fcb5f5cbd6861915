//! Decides what a step's answer means for its row.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde_json::{Value, json, value::RawValue};

use super::{item::ClaimedItem, lanes::Route, pace};
use crate::engine::{
    machine::StepKind,
    step::{Next, Severity, StepError, StepResult, Way},
    store::{Ending, Extra, Fenced, NewItem, Settlement, Status, storable},
};

const ENV_BYTES_MAX: usize = 1 << 20;
const TEXT_BYTES_MAX: usize = 16 << 10;
const BACKOFF_MAX: Duration = Duration::from_secs(3600);
const SETBACK_DELAY: Duration = Duration::from_millis(250);
const SETBACK_DELAY_MAX: Duration = Duration::from_secs(300);
/// From the sixth in a row, after about eight seconds, people are told.
const SETBACKS_UNTOLD: u32 = 5;
const DELAY_MAX: Duration = Duration::from_secs(100 * 366 * 86_400);

pub(super) struct Conclusion {
    pub settlement: Settlement,
    /// Where the claim could be kept for.
    pub next_lane: Option<usize>,
    /// It was settled in the step's own transaction.
    pub is_committed: bool,
    error: Option<String>,
}

fn delay_by(extra: &mut Extra, delay: Duration) {
    extra.waits_for = Some("time");
    extra.delay = Some(delay.min(DELAY_MAX).as_secs_f64());
}

/// No item may fail over a character in its log.
fn storable_text(route: &Route, text: &str) -> String {
    let text = storable(text, TEXT_BYTES_MAX);
    if route.is_utf8 { text } else { text.replace(|c: char| !c.is_ascii(), "?") }
}

/// The error for a result that Postgres will not store.
pub(super) fn refusal(cause: &str) -> StepError {
    StepError::permanent(format!("the database refused the step's result: {cause}"))
}

impl Conclusion {
    pub fn hand_back(row: Fenced) -> Self {
        Self {
            settlement: Settlement::hand_back(row),
            next_lane: None,
            is_committed: false,
            error: None,
        }
    }

    pub fn slowed(row: Fenced, delay: Duration) -> Self {
        let mut extra = Extra::default();
        delay_by(&mut extra, delay);
        extra.incident = Some("looping");
        let mut conclusion = Self::hand_back(row);
        conclusion.settlement.status = Status::Waiting;
        conclusion.settlement.extra = extra.json();
        conclusion
    }

    pub fn of(route: &Route, item: &ClaimedItem, answer: StepResult, took: Duration) -> Self {
        let success = answer.and_then(|next| Self::success(route, item, next));
        let mut conclusion =
            success.unwrap_or_else(|error| Self::failure(route, item, error, true));
        conclusion.settlement.duration = Some(took);
        conclusion
    }

    pub fn went_well(&self) -> bool {
        self.error.is_none()
    }

    /// Whether it failed with no attempt left.
    pub fn is_fatal(&self) -> bool {
        self.settlement.ending == Some(Ending::Errored) && self.settlement.status != Status::Waiting
    }

    /// After a lap the claim is not kept, so that the item lines up behind the others.
    fn lap(&mut self, route: &Route, item: &ClaimedItem, extra: &mut Extra) {
        // The stored text is spaced otherwise than ours.
        let value = |env: &str| serde_json::from_str::<Value>(env).ok();
        let changes_env =
            self.settlement.env.as_deref().is_some_and(|env| value(env) != value(&item.env));
        extra.lap = Some(pace::lap_cost(route, changes_env));
        self.next_lane = None;
    }

    fn go_to(&mut self, route: &Route, state: &str) {
        self.next_lane = route.lane_of(state);
        self.settlement.state = Some(state.into());
        self.settlement.status =
            if self.next_lane.is_some() { Status::Ready } else { Status::Finished };
    }

    fn success(route: &Route, item: &ClaimedItem, next: Next) -> StepResult<Self> {
        let next = as_its_step_means(route, next)?;
        if let Some(defect) = next.defect {
            return Err(StepError::permanent(defect));
        }
        let step = &route.step;
        let mut conclusion = Self::hand_back(item.row);
        let mut extra =
            Extra { children: children(route, item, next.children)?, ..Extra::default() };
        extra.keeps_children = next.keeps_children;
        extra.outcome = next.outcome.as_deref().map(|text| storable_text(route, text));
        extra.output = next.output.as_deref().map(|text| storable_text(route, text));
        conclusion.settlement.env = patched(&item.env, next.patch)?;
        let is_ignored =
            |outcome: &String| next.is_outcome_optional && !step.on.contains_key(outcome);
        let outcome = next.outcome.filter(|outcome| !is_ignored(outcome));
        let Some(then) = step.state_after(outcome.as_deref()) else {
            let error = StepError::permanent(step.unrouted(&outcome.unwrap_or_default()));
            return Err(error.with_output(next.output.unwrap_or_default()).without_backtrace());
        };
        let mut message = next.message;
        let is_lap = match next.way {
            Way::Sleep(_) | Way::SleepUntil(_) => true,
            Way::Ask(_) => false,
            Way::On | Way::Callback | Way::Wait { .. } => {
                route.earlier_states.iter().any(|state| state == then)
            }
        };

        if let Way::On = next.way {
            conclusion.settlement.ending = Some(Ending::Succeeded);
            conclusion.go_to(route, then);
        } else {
            let waiting = wait(route, item, next.way, then, &mut extra)?;
            if let Some(Value::Object(wait)) = &mut extra.wait {
                wait.extend(outcome.map(|outcome| ("outcome".into(), outcome.into())));
                if next.despite_failures {
                    wait.insert("despite_failures".into(), true.into());
                }
            }
            message =
                Some(message.map_or(waiting.clone(), |detail| format!("{waiting}: {detail}")));
            conclusion.settlement.ending = Some(Ending::Waited);
            conclusion.settlement.status = Status::Waiting;
        }
        if is_lap {
            conclusion.lap(route, item, &mut extra);
        }
        extra.message = message.as_deref().map(|text| storable_text(route, text));
        conclusion.settlement.extra = extra.json();
        Ok(conclusion)
    }

    /// With `may_divert` false, an item fails even where its step has an `on_failure` state.
    pub fn failure(route: &Route, item: &ClaimedItem, error: StepError, may_divert: bool) -> Self {
        let step = &route.step;
        let message = storable_text(route, &error.message);
        let mut conclusion = Self::hand_back(item.row);
        let mut extra = Extra {
            message: Some(message.clone()),
            error: Some(message.clone()),
            ..Extra::default()
        };
        extra.output = error.output.as_deref().map(|text| storable_text(route, text));
        extra.backtrace = error
            .backtrace
            .as_deref()
            .filter(|_| error.severity != Severity::Interrupted)
            .map(|text| storable_text(route, text));
        let failures = u32::try_from(item.attempt.saturating_sub(item.crashes)).unwrap_or(0).max(1);

        let ending = match error.severity {
            Severity::Interrupted => Ending::Interrupted,
            Severity::Pause => {
                extra.pause = true;
                Ending::Paused
            }
            Severity::Postponed => {
                let earlier = u32::try_from(item.setbacks).unwrap_or(0);
                delay_by(&mut extra, backoff(SETBACK_DELAY, earlier + 1).min(SETBACK_DELAY_MAX));
                if earlier >= SETBACKS_UNTOLD {
                    extra.incident = Some("postponed");
                }
                conclusion.settlement.status = Status::Waiting;
                Ending::Postponed
            }
            Severity::Temporary(delay) if failures <= step.retries => {
                delay_by(&mut extra, delay.unwrap_or_else(|| backoff(step.backoff, failures)));
                conclusion.settlement.status = Status::Waiting;
                Ending::Errored
            }
            Severity::Temporary(_) | Severity::Permanent => {
                conclusion.settlement.status = Status::Failed;
                let patch = Next::go()
                    .set("failure", json!({ "state": step.name, "error": message }))
                    .patch;
                if let Some(state) = step.on_failure.as_ref().filter(|_| may_divert)
                    && let Ok(env) = patched(&item.env, patch)
                {
                    conclusion.settlement.env = env;
                    conclusion.go_to(route, state);
                    extra.incident = Some("diverted");
                    if route.earlier_states.contains(state) {
                        conclusion.lap(route, item, &mut extra);
                    }
                }
                Ending::Errored
            }
        };
        conclusion.settlement.ending = Some(ending);
        conclusion.settlement.extra = extra.json();
        conclusion.error = Some(message);
        conclusion
    }

    pub fn log(&self, route: &Route, item: &ClaimedItem) {
        let machine = &route.machine.name;
        let key = &item.identity.key;
        let state = &route.step.name;
        let attempt = item.attempt;
        let error = self.error.as_deref();
        match (self.settlement.ending, self.settlement.status) {
            (Some(Ending::Errored), Status::Waiting) => {
                tracing::warn!(machine, key, state, attempt, error, "will retry")
            }
            (Some(Ending::Errored), _) => {
                tracing::error!(target: "stepwell::failed", machine, key, state, error, "failed")
            }
            // The trouble is the server's or the host's, and every item meets it.
            (Some(Ending::Postponed), _) if route.may_log_setback() => {
                tracing::warn!(machine, key, state, error, "put off, at no cost to its retries")
            }
            (Some(Ending::Paused), _) => {
                tracing::error!(machine, key, state, error, "the step is paused for all items")
            }
            (ending, _) => tracing::debug!(
                machine,
                key,
                state,
                attempt,
                "{}",
                ending.map_or("", Ending::as_str)
            ),
        }
    }
}

/// What the machine file adds to an answer: a branch's name, or the wait for a callback.
fn as_its_step_means(route: &Route, mut next: Next) -> StepResult {
    let step = &route.step;
    if matches!(next.way, Way::Sleep(_) | Way::SleepUntil(_)) {
        return Ok(next);
    }
    if route.machine.is_branch() && matches!(next.way, Way::Ask(_)) {
        let cause = "a branch cannot ask; do that in the next step";
        return Err(StepError::permanent(cause).without_backtrace());
    }
    // Or the reply to an earlier visit would pass for this one's.
    if let Some(field) = step.callback.as_ref().filter(|field| !next.patch.contains_key(*field)) {
        next = next.set(field, Value::Null);
    }
    // The reply to an `http` step is under its name already.
    let is_named = matches!(&step.kind, StepKind::Http(call) if !call.answer);
    if route.machine.is_branch() && !is_named {
        next = next.under(&step.name);
    }
    let is_routed = |outcome: &String| !next.is_outcome_optional || step.on.contains_key(outcome);
    if step.callback.is_some() && !next.outcome.as_ref().is_some_and(is_routed) {
        if !matches!(next.way, Way::On) {
            let cause = "a step with `callback` cannot also ask or wait; do that in the next step";
            return Err(StepError::permanent(cause).without_backtrace());
        }
        next.way = Way::Callback;
    }
    Ok(next)
}

/// Fills in the wait, and says what it is for.
fn wait(
    route: &Route,
    item: &ClaimedItem,
    way: Way,
    then: &str,
    extra: &mut Extra,
) -> StepResult<String> {
    let step = &route.step;
    let mut wait = json!({
        "deadline": step.deadline.map(|time| time.as_secs_f64()), "late": step.on_deadline
    });
    let waiting = match way {
        Way::On => String::new(),
        Way::Sleep(delay) => {
            delay_by(extra, delay);
            "sleeping".into()
        }
        Way::SleepUntil(time) => {
            extra.waits_for = Some("time");
            extra.until = Some(time.max(DateTime::<Utc>::UNIX_EPOCH).to_rfc3339());
            "sleeping".into()
        }
        Way::Ask(choices) if choices.is_empty() => {
            return Err(StepError::permanent("the step asked with no choices"));
        }
        Way::Ask(choices) => {
            if let Some((cause, help)) = step.choices_defect(&choices) {
                return Err(StepError::permanent(format!("{cause}; {help}")).without_backtrace());
            }
            extra.waits_for = Some("decision");
            wait["choices"] = step.choices(&choices);
            format!("waiting for a decision ({})", choices.join(", "))
        }
        Way::Callback => {
            extra.waits_for = Some("callback");
            extra.callback = true;
            wait["field"] = json!(step.callback);
            wait["then"] = then.into();
            "waiting for its callback".into()
        }
        Way::Wait { children, items } => {
            if items.iter().any(|(machine, key)| is_itself(route, item, machine, key)) {
                return Err(StepError::permanent("an item cannot wait for itself"));
            }
            if !items.is_empty() {
                let named = items
                    .into_iter()
                    .map(|(machine, key)| json!({ "machine": machine, "key": key }));
                extra.awaited = named.collect();
            }
            extra.waits_for = Some(if children { "children" } else { "items" });
            wait["then"] = then.into();
            match &step.kind {
                StepKind::Branches(names) => {
                    wait["branches"] = json!(names);
                    "waiting for its branches".into()
                }
                _ if children => "waiting for its children".into(),
                _ => "waiting for other items".into(),
            }
        }
    };
    extra.wait = Some(wait);
    Ok(waiting)
}

fn is_itself(route: &Route, item: &ClaimedItem, machine: &str, key: &str) -> bool {
    machine == route.machine.name && key == item.identity.key
}

fn children(
    route: &Route,
    item: &ClaimedItem,
    mut children: Vec<NewItem>,
) -> StepResult<Vec<NewItem>> {
    let parent = &item.identity;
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
        if is_itself(route, item, &child.machine, &child.key) {
            return Err(StepError::permanent(
                "a child needs a key or machine other than its parent's",
            ));
        }
        if child.machine == route.machine.name
            && child.group_key.is_some()
            && child.group_key == parent.group_key
        {
            return Err(StepError::permanent(
                "a child in its parent's group would wait for the parent for ever",
            ));
        }
        child.batch = child.batch.take().or_else(|| parent.batch.clone());
        child.priority = child.priority.or(Some(parent.priority).filter(|priority| *priority != 0));
    }
    Ok(children)
}

/// Values stay as text, so that a number too long for a float is not rounded on the way.
pub(super) fn patched(
    env: &str,
    patch: BTreeMap<String, Box<RawValue>>,
) -> StepResult<Option<Arc<str>>> {
    if patch.is_empty() {
        return Ok(None);
    }
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(env)?;
    fields.extend(patch.iter().map(|(key, value)| (key.clone(), &**value)));
    let env = serde_json::to_string(&fields)?;
    if env.len() > ENV_BYTES_MAX {
        return Err(StepError::permanent(format!(
            "env would be {} bytes, and the limit is 1 MB; keep bulk in a file or a table, \
             and its address in env",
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
        let env = patched(
            r#"{"big": 123456789012345678901234567890.10, "n": 1}"#,
            Next::go().set("n", 2).patch,
        );
        assert_eq!(&*env.unwrap().unwrap(), r#"{"big":123456789012345678901234567890.10,"n":2}"#);
    }
}
