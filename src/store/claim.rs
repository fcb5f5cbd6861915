//! Finding and taking work.

use std::time::Duration;

use super::{Result, Store};
use crate::machine::Step;

/// Steps to look at, as the parallel arrays that the SQL takes.
#[derive(Default)]
pub(crate) struct StepList {
    machines: Vec<String>,
    states: Vec<String>,
    caps: Vec<Option<i32>>,
    rates: Vec<Option<String>>,
}

impl StepList {
    pub fn push(&mut self, machine: &str, step: &Step) {
        self.machines.push(machine.into());
        self.states.push(step.name.clone());
        self.caps.push(step.concurrency);
        self.rates.push(rate_name(machine, step));
    }
}

fn rate_name(machine: &str, step: &Step) -> Option<String> {
    step.rate.as_ref().map(|_| format!("step {machine} {}", step.name))
}

/// The most urgent ready item of one step.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub(crate) struct Head {
    /// In the [`StepList`], from 1.
    pub place: i64,
    pub alone: bool,
    pub priority: i32,
    /// Seconds until the step's rate limit lets one through.
    pub opens_in: Option<f64>,
}

pub(crate) async fn peek(store: &Store, worker: i64, is_empty: bool, steps: &StepList) -> Result<Vec<Head>> {
    let query = sqlx::query_as("SELECT * FROM stepwell.peek($1, $2, $3, $4, $5, $6)");
    Ok(query
        .bind(worker)
        .bind(is_empty)
        .bind(&steps.machines)
        .bind(&steps.states)
        .bind(&steps.caps)
        .bind(&steps.rates)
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
}

pub(crate) async fn claim(store: &Store, worker: i64, machine: &str, step: &Step, want: Want) -> Result<Vec<Claimed>> {
    let query = sqlx::query_as("SELECT * FROM stepwell.claim($1, $2, $3, $4, $5, $6, $7, $8, $9)");
    Ok(query
        .bind(worker)
        .bind(machine)
        .bind(&step.name)
        .bind(want.alone)
        .bind(i32::try_from(want.count).unwrap_or(i32::MAX))
        .bind(want.least_priority)
        .bind(step.concurrency)
        .bind(rate_name(machine, step))
        .bind(step.rate.as_ref().map(|rate| rate.spacing().as_secs_f64()))
        .fetch_all(store)
        .await?)
}

/// Ends the waits that are over. Returns how many, and when there is more to do.
pub(crate) async fn wake(store: &Store) -> Result<(i32, Option<Duration>)> {
    let (woken, again_in): (i32, Option<f64>) =
        sqlx::query_as("SELECT * FROM stepwell.wake()").fetch_one(store).await?;
    Ok((woken, again_in.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())))
}

/// Whether nothing at these steps is running, ready or due within a minute.
pub(crate) async fn is_idle(store: &Store, steps: &StepList) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT NOT EXISTS (SELECT FROM stepwell.nudges)
             AND NOT EXISTS (SELECT FROM stepwell.items WHERE status = 'running' AND machine = ANY ($1))
             AND NOT EXISTS (
                 SELECT FROM stepwell.items
                 WHERE waits_for <> 'group' AND run_at < now() + interval '1 minute' AND machine = ANY ($1))
             AND NOT EXISTS (SELECT FROM stepwell.peek(0, true, $1, $2, NULL, NULL))",
    );
    Ok(query.bind(&steps.machines).bind(&steps.states).fetch_one(store).await?)
}

/// Ends the delay of items that wait to retry or, given an id, whatever that item's clock waits for.
pub(crate) async fn timers_skip(store: &Store, item: Option<i64>) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.items SET fence = fence + 1, run_at = now()
         WHERE waits_for <> 'group' AND run_at > now() AND coalesce(id = $1, waits_for = 'time' AND attempt > 0)
         RETURNING stepwell.wake_workers()",
    );
    query.bind(item).execute(store).await?;
    Ok(())
}
