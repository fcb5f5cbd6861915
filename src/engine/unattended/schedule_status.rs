//! Where each schedule stands.

use chrono::{DateTime, FixedOffset, TimeDelta, Utc};
use serde::Serialize;

use crate::engine::{
    machine::{Machine, Missed, Schedule},
    site::Site,
    store::{self, Result, RunRow, Status, Store},
};

const OVERDUE_AFTER: TimeDelta = TimeDelta::seconds(60);

/// A schedule, its last run and its next. Times are in its own zone.
#[derive(Serialize)]
pub(crate) struct ScheduleStatus {
    pub machine: String,
    pub name: String,
    pub cron: String,
    pub timezone: String,
    missed: Missed,
    pub last_run: Option<DateTime<FixedOffset>>,
    /// The last run's item, unless it has been pruned.
    pub last_id: Option<i64>,
    pub last_key: Option<String>,
    last_state: Option<String>,
    pub last_status: Option<Status>,
    /// When a run last reached the machine's first final state.
    pub last_success: Option<DateTime<FixedOffset>>,
    pub next_run: Option<DateTime<FixedOffset>>,
    pub overdue: bool,
    /// Whether a live worker has the machine.
    pub served: bool,
    /// Oldest first.
    pub recent: Vec<Run>,
}

/// How one tick went.
#[derive(Serialize)]
pub(crate) struct Run {
    pub tick: DateTime<FixedOffset>,
    pub key: String,
    /// None if it was missed.
    pub id: Option<i64>,
    pub verdict: Verdict,
    /// In words.
    pub result: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Good,
    /// It needs a person.
    Bad,
    Missed,
    Open,
    /// It has ended with no success, as a person or its own steps chose.
    Other,
}

impl Run {
    fn of(row: &RunRow, machine: &Machine, tick: DateTime<FixedOffset>) -> Self {
        let state = row.state.as_deref().unwrap_or_default();
        let is_success = machine.finals.first() == row.state.as_ref() && !row.is_undone;
        let (verdict, result) = match (row.status, &row.failed_at) {
            (None, _) => (Verdict::Missed, "missed".into()),
            (Some(Status::Finished), Some(step)) => {
                (Verdict::Bad, format!("failed at {step}, and finished as {state}"))
            }
            (Some(Status::Finished), None) => {
                let verdict = if is_success { Verdict::Good } else { Verdict::Other };
                (verdict, format!("finished as {state}"))
            }
            _ if row.is_held_by_failure => {
                (Verdict::Bad, format!("waiting at {state} for an item that has failed"))
            }
            (Some(Status::Failed), _) => (Verdict::Bad, format!("failed at {state}")),
            (Some(Status::Cancelled), _) => (Verdict::Other, format!("cancelled at {state}")),
            (Some(status), _) => (Verdict::Open, format!("{status} at {state}")),
        };
        Self { tick, key: row.key.clone(), id: row.id, verdict, result }
    }
}

impl ScheduleStatus {
    async fn of(
        store: &Store,
        machine: &Machine,
        schedule: &Schedule,
        served: bool,
    ) -> Result<Self> {
        let cursor = store::schedule_cursor(store, &machine.name, schedule).await?;
        let cursor = cursor.as_ref();
        let (now, from) =
            cursor.map_or((Utc::now(), Utc::now()), |cursor| (cursor.now, cursor.fired_until));
        let next = schedule.ticks_after(from).next().map(|tick| tick.at.to_utc());
        let local = |time: DateTime<Utc>| time.with_timezone(&schedule.timezone).fixed_offset();
        let rows = store::recent_runs(store, &machine.name, &schedule.name).await?;
        let mut status = Self {
            machine: machine.name.clone(),
            name: schedule.name.clone(),
            cron: schedule.cron.clone(),
            timezone: schedule.timezone.name().into(),
            missed: schedule.missed,
            last_run: cursor.and_then(|cursor| cursor.last_tick).map(local),
            last_id: cursor.and_then(|cursor| cursor.last_id),
            last_key: cursor.and_then(|cursor| cursor.last_key.clone()),
            last_state: cursor.and_then(|cursor| cursor.last_state.clone()),
            last_status: cursor.and_then(|cursor| cursor.last_status),
            last_success: cursor.and_then(|cursor| cursor.succeeded_at).map(local),
            next_run: next.map(local),
            overdue: next.is_some_and(|next| now - next > OVERDUE_AFTER),
            served,
            recent: rows.iter().map(|row| Run::of(row, machine, local(row.tick))).collect(),
        };
        // It may have been fired by hand.
        let last = rows.iter().rfind(|row| row.id.is_some());
        if let Some(row) = last.filter(|row| Some(local(row.tick)) > status.last_run) {
            status.last_run = Some(local(row.tick));
            status.last_id = row.id;
            status.last_key = Some(row.key.clone());
            status.last_state = row.state.clone();
            status.last_status = row.status;
        }
        Ok(status)
    }

    pub async fn all(site: &Site, store: &Store) -> Result<Vec<Self>> {
        let workers = store.workers().await?;
        let mut all = Vec::new();
        for machine in site.machines().filter(|machine| store.sees(&machine.name)) {
            let served = workers.iter().any(|worker| worker.machines.contains(&machine.name));
            for schedule in &machine.schedules {
                all.push(Self::of(store, machine, schedule, served).await?);
            }
        }
        Ok(all)
    }

    /// The latest tick, run or missed, unless its item has been pruned.
    pub fn latest(&self) -> Option<&Run> {
        self.recent.last().filter(|run| Some(run.tick) >= self.last_run)
    }

    /// How the latest tick went, in words.
    pub fn result(&self) -> String {
        match self.latest() {
            Some(run) if run.id.is_none() => return format!("missed {}", run.tick.format("%F %R")),
            Some(run) => return run.result.clone(),
            None => {}
        }
        match (&self.last_key, &self.last_state, self.last_status) {
            (_, Some(state), Some(Status::Finished)) => format!("finished as {state}"),
            (_, Some(state), Some(status)) => format!("{status} at {state}"),
            (Some(_), ..) => "no longer kept".into(),
            (None, ..) => String::new(),
        }
    }
}
