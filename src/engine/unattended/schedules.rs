//! Fires schedules, and tells outside monitors of their runs' success.

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use super::channel::request;
use crate::engine::{
    machine::{Machine, Missed, Schedule},
    store::{self, Store},
};

/// Also how soon a cursor that was moved by hand takes effect.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const PING_EVERY: Duration = Duration::from_secs(1);

pub(super) async fn fire(
    store: &Store,
    machine: &str,
    schedule: &Arc<Schedule>,
) -> Result<Duration> {
    let Some(cursor) = store::schedule_cursor(store, machine, schedule).await? else {
        store::schedule_add(store, machine, schedule).await?;
        return Ok(Duration::ZERO);
    };
    let Some(next) = schedule.ticks_after(cursor.fired_until).next() else { return Ok(LOOK_EVERY) };
    if next.at > cursor.now {
        return Ok((next.at.to_utc() - cursor.now).to_std()?.min(LOOK_EVERY));
    }
    // Runs that outlast their interval must not pile up: further ticks count as missed.
    if cursor.has_backlog && schedule.missed != Missed::All {
        return Ok(LOOK_EVERY);
    }
    let counting = schedule.clone();
    let fired_until = cursor.fired_until;
    let now = cursor.now;
    if let Some(due) = tokio::task::spawn_blocking(move || counting.due(fired_until, now)).await?
        && store::schedule_fire(store, machine, schedule, &cursor, &due).await?
    {
        tracing::info!(
            machine,
            cron = schedule.cron,
            runs = due.fire.len(),
            missed = due.missed,
            "schedule fired"
        );
    }
    Ok(Duration::ZERO)
}

pub(super) async fn ping(store: &Store, machine: &Machine, url: &str) -> Result<Duration> {
    let success = machine.finals.first().map_or("", String::as_str);
    let runs = store::pings_take(store, &machine.name, url, success).await?;
    if !runs.is_empty() {
        request(url, None).await?;
        store::pings_done(store, &runs).await?;
    }
    Ok(PING_EVERY)
}
