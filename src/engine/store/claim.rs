//! Finding and taking work.

use std::{sync::Arc, time::Duration};

use super::{Result, Store, held::permit_rate_name};
use crate::engine::machine::{Rate, Step};

/// The only items that a worker takes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Assignment {
    /// An `int8multirange` of their ids. Their children count too.
    pub ids: Arc<str>,
    /// A machine of which it takes every item.
    pub whole_machine: Option<String>,
}

impl Assignment {
    fn ids_for(&self, machine: &str) -> Option<&str> {
        (self.whole_machine.as_deref() != Some(machine)).then_some(&self.ids)
    }
}

/// Steps to look at, as the parallel arrays that the SQL takes.
#[derive(Default)]
pub(crate) struct StepList {
    machines: Vec<String>,
    states: Vec<String>,
    caps: Vec<Option<i32>>,
    rates: Vec<Option<String>>,
    permits: Vec<Option<String>>,
}

impl StepList {
    pub fn push(&mut self, machine: &str, step: &Step) {
        self.machines.push(machine.into());
        self.states.push(step.name.clone());
        self.caps.push(step.concurrency);
        self.rates.push(rate_name(machine, step));
        self.permits.push(step.permit.as_deref().map(permit_rate_name));
    }
}

fn rate_name(machine: &str, step: &Step) -> Option<String> {
    step.rate.as_ref().map(|_| format!("step {machine} {}", step.name))
}

/// The most urgent ready item of one step.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub(crate) struct Head {
    /// In the [`StepList`], from 1.
    #[sqlx(rename = "place")]
    pub ordinal: i64,
    pub alone: bool,
    pub priority: i32,
    /// Seconds until the step's rate limit lets one through.
    pub opens_in: Option<f64>,
}

pub(crate) async fn peek(
    store: &Store,
    worker: i64,
    is_empty: bool,
    steps: &StepList,
    assignment: Option<&Assignment>,
) -> Result<Vec<Head>> {
    let is_scoped = |machine: &String| {
        assignment.is_some_and(|assignment| assignment.ids_for(machine).is_some())
    };
    let query = sqlx::query_as(
        "SELECT * FROM stepwell.peek($1, $2, $3, $4, $5, $6, $7, $8::text::int8multirange, $9)",
    );
    Ok(query
        .bind(worker)
        .bind(is_empty)
        .bind(&steps.machines)
        .bind(&steps.states)
        .bind(&steps.caps)
        .bind(&steps.rates)
        .bind(&steps.permits)
        .bind(assignment.map(|assignment| &*assignment.ids))
        .bind(steps.machines.iter().map(is_scoped).collect::<Vec<_>>())
        .fetch_all(store)
        .await?)
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Want {
    pub count: usize,
    pub alone: bool,
    pub least_priority: i32,
}

#[derive(Debug, sqlx::FromRow)]
pub(crate) struct Claimed {
    pub id: i64,
    pub fence: i64,
    pub key: String,
    pub env: String,
    pub attempt: i32,
    pub crashes: i32,
    pub visit: i64,
    pub priority: i32,
    pub parent_id: Option<i64>,
    pub group_key: Option<String>,
    pub batch: Option<String>,
    /// For the idempotency key: ids and visits alone come round again after a restore.
    pub salt: Option<i64>,
    pub setbacks: i16,
    /// The seconds by which its laps are ahead of their pace.
    pub lap_debt: Option<f64>,
    /// What an earlier attempt at this step has saved, as JSON.
    pub checkpoint: Option<String>,
}

/// A step to claim for.
pub(crate) struct Source<'a> {
    pub machine: &'a str,
    pub step: &'a Step,
    pub permit_rate: Option<&'a Rate>,
    pub batch_size: usize,
}

pub(crate) async fn claim(
    store: &Store,
    worker: i64,
    source: Source<'_>,
    want: Want,
    assignment: Option<&Assignment>,
) -> Result<Vec<Claimed>> {
    let Source { machine, step, permit_rate, batch_size } = source;
    let seconds = |rate: &Rate| rate.spacing().as_secs_f64();
    let query = sqlx::query_as(
        "SELECT * FROM stepwell.claim($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,
         $13::text::int8multirange)",
    );
    Ok(query
        .bind(worker)
        .bind(machine)
        .bind(&step.name)
        .bind(want.alone)
        .bind(i32::try_from(want.count).unwrap_or(i32::MAX))
        .bind(want.least_priority)
        .bind(step.concurrency)
        .bind(rate_name(machine, step))
        .bind(step.rate.as_ref().map(seconds))
        .bind(step.permit.as_deref().map(permit_rate_name))
        .bind(permit_rate.map(seconds))
        .bind(i32::try_from(batch_size).unwrap_or(i32::MAX))
        .bind(assignment.and_then(|assignment| assignment.ids_for(machine)))
        .fetch_all(store)
        .await?)
}

/// Ends the waits that are over. Returns how many, and when there is more to do.
pub(crate) async fn wake(store: &Store) -> Result<(i32, Option<Duration>)> {
    let (woken, again_in): (i32, Option<f64>) =
        sqlx::query_as("SELECT * FROM stepwell.wake()").fetch_one(store).await?;
    Ok((woken, again_in.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())))
}

/// Whether nothing at these steps is running, ready or due within `horizon`.
pub(crate) async fn is_idle(store: &Store, steps: &StepList, horizon: Duration) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT NOT EXISTS (SELECT FROM stepwell.nudges)
             AND NOT EXISTS (SELECT FROM stepwell.items WHERE status = 'running'
             AND machine = ANY ($1))
             AND NOT EXISTS (
                 SELECT FROM stepwell.items
                 WHERE waits_for <> 'group' AND run_at <= now() + make_interval(secs => $3)
                 AND machine = ANY ($1))
             AND NOT EXISTS (SELECT FROM stepwell.peek(0, true, $1, $2, NULL, NULL, NULL, NULL,
                 NULL))",
    );
    let query = query.bind(&steps.machines).bind(&steps.states);
    Ok(query.bind(horizon.as_secs_f64()).fetch_one(store).await?)
}

/// Ends the delay of items that wait to retry or, given an id, whatever that item's clock waits
/// for.
pub(crate) async fn timers_skip(store: &Store, item: Option<i64>) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.items SET fence = fence + 1, run_at = now()
         WHERE waits_for <> 'group' AND run_at > now() AND coalesce(id = $1, waits_for = 'time'
         AND attempt > 0)
         RETURNING stepwell.wake_workers()",
    );
    query.bind(item).execute(store).await?;
    Ok(())
}

/// Lets time pass for all that waits, up to the next timer and for at most `most`. Returns how much.
pub(crate) async fn time_pass(store: &Store, most: Duration) -> Result<Duration> {
    let query = sqlx::query_scalar(
        "WITH passed AS (
             SELECT greatest(least(min(run_at) - now(), make_interval(secs => $1)), '0') AS time
             FROM stepwell.items WHERE waits_for <> 'group' AND isfinite(run_at)
         ), moved AS (
             UPDATE stepwell.items SET fence = fence + 1, run_at = run_at - time,
                 waiting_since = waiting_since - time, paced_until = paced_until - time
             FROM passed WHERE status = 'waiting')
         SELECT date_part('epoch', time) FROM passed",
    );
    let seconds: f64 = query.bind(most.as_secs_f64()).fetch_one(store).await?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(most))
}

/// From now on no rate or permit holds anything up. It is for a database that a test owns.
pub(crate) async fn rates_lift(store: &Store) -> Result<()> {
    let function =
        "CREATE OR REPLACE FUNCTION stepwell.turns_take(rate text, spacing float8, turns integer)
        RETURNS void LANGUAGE sql AS ''";
    sqlx::raw_sql(function).execute(store).await?;
    Ok(())
}
