//! Where each schedule stands.

use chrono::{DateTime, FixedOffset, TimeDelta, Utc};
use serde::Serialize;

use crate::engine::{
    machine::{Machine, Missed, Schedule},
    site::Site,
    store::{self, Result, Status, Store},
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
        Ok(Self {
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
        })
    }

    pub async fn all(site: &Site, store: &Store) -> Result<Vec<Self>> {
        let workers = store.workers().await?;
        let mut all = Vec::new();
        for machine in site.machines() {
            let served = workers.iter().any(|worker| worker.machines.contains(&machine.name));
            for schedule in &machine.schedules {
                all.push(Self::of(store, machine, schedule, served).await?);
            }
        }
        Ok(all)
    }

    /// How the last run went, in words.
    pub fn result(&self) -> String {
        match (&self.last_key, &self.last_state, self.last_status) {
            (_, Some(state), Some(Status::Finished)) => format!("finished as {state}"),
            (_, Some(state), Some(status)) => format!("{status} at {state}"),
            (Some(_), ..) => "no longer kept".into(),
            (None, ..) => String::new(),
        }
    }
}
