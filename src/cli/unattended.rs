//! `stepwell schedules` and `stepwell alerts test`

use std::process::ExitCode;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::json;

use super::{Launch, print::table, say, say_json};
use crate::{
    Mistake, Site, Store,
    machine::{Machine, Missed, Schedule},
    step::causes,
    store::{self, Status},
    unattended::{Channel, Message},
};

const OVERDUE_AFTER: TimeDelta = TimeDelta::seconds(60);

#[derive(clap::Subcommand)]
pub(super) enum Alerts {
    /// Send a test message by each way in [alerts]
    Test,
}

#[derive(Serialize)]
pub(super) struct Standing {
    pub machine: String,
    name: String,
    pub cron: String,
    timezone: String,
    missed: Missed,
    last_run: Option<String>,
    last_key: Option<String>,
    last_state: Option<String>,
    last_status: Option<Status>,
    pub next_run: Option<String>,
    pub overdue: bool,
    pub served: bool,
}

impl Standing {
    async fn of(store: &Store, machine: &Machine, schedule: &Schedule, served: bool) -> Result<Self> {
        let cursor = store::schedule_cursor(store, &machine.name, schedule).await?;
        let (now, from) = cursor.as_ref().map_or((Utc::now(), Utc::now()), |cursor| (cursor.now, cursor.fired_until));
        let next = schedule.ticks_after(from).next().map(|tick| tick.at.to_utc());
        let shown = |time: DateTime<Utc>| time.with_timezone(&schedule.timezone).to_rfc3339();
        Ok(Self {
            machine: machine.name.clone(),
            name: schedule.name.clone(),
            cron: schedule.cron.clone(),
            timezone: schedule.timezone.name().into(),
            missed: schedule.missed,
            last_run: cursor.as_ref().and_then(|cursor| cursor.last_tick).map(shown),
            last_key: cursor.as_ref().and_then(|cursor| cursor.last_key.clone()),
            last_state: cursor.as_ref().and_then(|cursor| cursor.last_state.clone()),
            last_status: cursor.and_then(|cursor| cursor.last_status),
            next_run: next.map(shown),
            overdue: next.is_some_and(|next| now - next > OVERDUE_AFTER),
            served,
        })
    }

    pub async fn all(site: &Site, store: &Store) -> Result<Vec<Self>> {
        let (workers, mut all) = (store.workers().await?, Vec::new());
        for machine in site.machines() {
            let served = workers.iter().any(|worker| worker.machines.contains(&machine.name));
            for schedule in &machine.schedules {
                all.push(Self::of(store, machine, schedule, served).await?);
            }
        }
        Ok(all)
    }

    fn row(&self) -> [String; 6] {
        let minute = |time: &Option<String>| time.as_ref().map_or("never".into(), |time| time[..16].replace('T', " "));
        let result = match (&self.last_key, &self.last_state, self.last_status) {
            (_, Some(state), Some(Status::Finished)) => format!("finished as {state}"),
            (_, Some(state), Some(status)) => format!("{status} at {state}"),
            (Some(_), ..) => "no longer kept".into(),
            (None, ..) => String::new(),
        };
        let next = minute(&self.next_run) + if self.overdue { " (overdue)" } else { "" };
        let name = format!("{} {}", self.machine, self.name).trim_end().into();
        [name, self.cron.clone(), self.timezone.clone(), minute(&self.last_run), result, next]
    }
}

pub(super) async fn schedules(launch: &Launch) -> Result<()> {
    let all = Standing::all(&launch.site()?, &launch.existing_store().await?).await?;
    if launch.wants_json() {
        return say_json(&all);
    }
    if all.is_empty() {
        return say("No machine has a [[schedule]].");
    }
    say(table(&["MACHINE", "CRON", "ZONE", "LAST RUN", "RESULT", "NEXT RUN"], all.iter().map(Standing::row)))?;
    match all.iter().find(|standing| !standing.served) {
        Some(idle) => {
            say(format!("\nNo worker serves {}, so it will not fire. Start one with: stepwell worker", idle.machine))
        }
        None => Ok(()),
    }
}

pub(super) async fn alerts_test(launch: &Launch) -> Result<ExitCode> {
    let channels = Channel::all(&launch.settings()?);
    if channels.is_empty() {
        return Err(Mistake::new(
            "there is nothing to try; set `webhook` or `command` under [alerts] in stepwell.toml",
        )
        .into());
    }
    let (message, mut results) = (Message::trial(&launch.database()?.label()), Vec::new());
    for channel in channels {
        results.push((channel.name(), channel.send(&message).await.err().map(|error| causes(&error))));
    }
    if launch.wants_json() {
        say_json(&results.iter().map(|(name, error)| json!({ "channel": name, "error": error })).collect::<Vec<_>>())?;
    } else {
        for (name, error) in &results {
            say(error.as_ref().map_or(format!("{name}: sent"), |error| format!("{name}: FAILED: {error}")))?;
        }
    }
    Ok(if results.iter().all(|(_, error)| error.is_none()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
