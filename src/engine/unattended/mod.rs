//! What a worker does by the clock: schedules, hot folders, pings, alerts and pruning. Every worker does all
//! of it, and the database sees to it that each thing happens once.

mod alerts;
mod channel;
mod definitions;
mod firing;
mod message;
mod prune;
mod schedule_status;
mod schedules;
mod stall;
mod watcher;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures_util::{FutureExt, future::join_all};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::engine::{
    machine::{Machine, Schedule},
    registry::Feed,
    site::Site,
    step::causes,
    store::{self, Store},
    worker_health::WorkerHealth,
};
pub(crate) use channel::Channel;
use definitions::Definitions;
pub(crate) use definitions::PassedOver;
pub(crate) use firing::Firing;
use message::Message;
pub(crate) use message::paragraphs;
pub(crate) use schedule_status::ScheduleStatus;
use stall::{Concern, StallAlarm};
use watcher::Watcher;
pub(crate) use watcher::{take_in, take_now};

const PATIENCE: Duration = Duration::from_secs(40);
const LAST_TIMEOUT: Duration = Duration::from_secs(5);
const NOTE_EVERY: Duration = Duration::from_secs(2);
const FEED_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(2);

pub(crate) struct Duties {
    site: Site,
    store: Store,
    all: Vec<Duty>,
}

enum Duty {
    Fire(Arc<Machine>, Arc<Schedule>),
    Note(Arc<Machine>),
    Ping(Arc<Machine>, String),
    Prune(Arc<Machine>, Duration),
    Alert(Channel),
    Stall(StallAlarm),
    Feed(String, Feed),
    Watch(String, Mutex<Watcher>),
    Register(Definitions),
}

impl Duties {
    pub fn new(
        site: &Site,
        store: &Store,
        served: &[String],
        passed_over: PassedOver,
        health: &Arc<WorkerHealth>,
    ) -> Self {
        let mut all = Vec::new();
        for machine in site.machines().filter(|machine| served.contains(&machine.name)) {
            for schedule in &machine.schedules {
                all.push(Duty::Fire(machine.clone(), schedule.clone()));
                all.extend(schedule.ping.clone().map(|url| Duty::Ping(machine.clone(), url)));
            }
            if !machine.schedules.is_empty() {
                all.push(Duty::Note(machine.clone()));
            }
            let watchers = Watcher::all(site, machine).into_iter().map(Mutex::new);
            all.extend(watchers.map(|watcher| Duty::Watch(machine.name.clone(), watcher)));
            all.extend(machine.keep.map(|keep| Duty::Prune(machine.clone(), keep)));
        }
        all.extend(Channel::all(site.settings()).into_iter().map(Duty::Alert));
        for concern in [Concern::Stall, Concern::BrokenFile] {
            let general = Channel::all(site.settings())
                .into_iter()
                .filter(|channel| channel.machine.is_none());
            let alarms = general.map(|channel| StallAlarm::new(channel, concern, health.clone()));
            all.extend(alarms.map(Duty::Stall));
        }
        let feeds = site.registry().feeds.iter().filter(|(machine, _)| served.contains(machine));
        all.extend(feeds.map(|(machine, feed)| Duty::Feed(machine.clone(), feed.clone())));
        all.push(Duty::Register(Definitions::new(served, passed_over)));
        Self { site: site.clone(), store: store.clone(), all }
    }

    /// Does the duties for as long as `work` lasts. What is due is fired first, for a worker that
    /// runs until idle.
    pub async fn beside<T>(&self, work: impl Future<Output = T>) -> T {
        let over = CancellationToken::new();
        for duty in self.all.iter().filter(|duty| matches!(duty, Duty::Fire(..))) {
            while self.once(duty, false, &over).await.is_ok_and(|pause| pause.is_zero()) {}
        }
        let duties = join_all(self.all.iter().map(|duty| self.until(duty, &over)));
        let work = async {
            let _over = over.drop_guard_ref();
            work.await
        };
        tokio::join!(work, duties).0
    }

    /// Pings, alerts and prunes once more, without waiting for their time.
    pub async fn conclude(&self) {
        for duty in self
            .all
            .iter()
            .filter(|duty| !matches!(duty, Duty::Fire(..) | Duty::Feed(..) | Duty::Watch(..)))
        {
            if let Err(error) = self.once(duty, true, &CancellationToken::new()).await {
                tracing::warn!("could not {}: {}", duty.described(), causes(&error));
            }
        }
    }

    async fn until(&self, duty: &Duty, over: &CancellationToken) {
        // A message that is on its way gets a moment to arrive, or it would be sent twice. So
        // does a deletion, or the last pass would skip the rows that it still has locked.
        let patience = if matches!(duty, Duty::Ping(..) | Duty::Alert(_) | Duty::Prune(..)) {
            LAST_TIMEOUT
        } else {
            Duration::ZERO
        };
        let mut failures = 0u32;
        while !over.is_cancelled() {
            let result = tokio::select! {
                result = self.once(duty, false, over) => result,
                () = over.cancelled().then(|()| tokio::time::sleep(patience)) => return,
            };
            failures = if result.is_ok() { 0 } else { failures.saturating_add(1) };
            if let Some(error) = result.as_ref().err().filter(|_| failures.is_power_of_two()) {
                tracing::warn!(
                    "could not {}, and will try again: {}",
                    duty.described(),
                    causes(error)
                );
            }
            over.run_until_cancelled(tokio::time::sleep(result.unwrap_or(PAUSE_AFTER_ERROR))).await;
        }
    }

    /// Returns how long until it is worth doing again.
    async fn once(&self, duty: &Duty, is_last: bool, over: &CancellationToken) -> Result<Duration> {
        match duty {
            Duty::Fire(machine, schedule) => {
                answered(schedules::fire(&self.store, &machine.name, schedule)).await
            }
            Duty::Note(machine) => {
                answered(store::runs_note(&self.store, &machine.name)).await.map(|()| NOTE_EVERY)
            }
            Duty::Ping(machine, url) => answered(schedules::ping(&self.store, machine, url)).await,
            Duty::Prune(machine, keep) => {
                prune::pass(&self.store, &machine.name, *keep, over).await
            }
            Duty::Feed(_, feed) => {
                feed(self.store.clone().acting_as("stepwell")).await.map(|()| FEED_PAUSE)
            }
            Duty::Watch(_, watcher) => watcher.lock().await.look(&self.store).await,
            Duty::Register(definitions) => {
                answered(definitions.restore(&self.site, &self.store)).await
            }
            Duty::Stall(alarm) => alarm.look(&self.site, is_last).await,
            Duty::Alert(channel) => {
                answered(alerts::look(&self.site, &self.store, channel, is_last)).await
            }
        }
    }
}

/// A query that was sent just before the network went silent would wait for ever.
async fn answered<T, E: Into<anyhow::Error>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    tokio::time::timeout(PATIENCE, work)
        .await
        .context("the database does not answer")?
        .map_err(Into::into)
}

impl Duty {
    fn described(&self) -> String {
        match self {
            Self::Fire(machine, _) => format!("fire a schedule of {}", machine.name),
            Self::Note(machine) => format!("note the runs of {}", machine.name),
            Self::Ping(machine, _) => format!("ping the monitor of {}", machine.name),
            Self::Prune(machine, _) => format!("prune {}", machine.name),
            Self::Feed(machine, _) | Self::Watch(machine, _) => {
                format!("take in new items of {machine}")
            }
            Self::Register(_) => "register its machines".into(),
            Self::Alert(channel) | Self::Stall(StallAlarm { channel, .. }) => {
                format!("alert the {}", channel.name())
            }
        }
    }
}
pub(crate) use schedule_status::{Run, Verdict};
