//! The worker: it claims items, runs their steps and settles the results, all in batches.

mod attempt;
mod chores;
mod claimer;
mod claims;
mod conclusion;
mod convoy;
mod heartbeat;
mod item;
mod lanes;
mod life;
mod meter;
mod open_files;
mod pace;
mod plan;
mod runner;
mod session;
mod settler;
mod slot;
mod steward;
mod suspects;
mod tasks;
mod timer;
mod trial;

use std::{
    collections::BTreeSet,
    num::NonZeroU16,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::Result;
use tokio::{sync::watch, task::JoinSet};

use crate::engine::{
    machine::owner_of,
    site::Site,
    step::{cache::FileCache, panics},
    store::{Assignment, Error, Registrar},
    worker_health::WorkerHealth,
};
use heartbeat::Heartbeat;
use meter::Meter;
use session::{End, Session};
use steward::Steward;
pub(crate) use trial::{Trial, Verdict};

const LATE_JOIN_TIMEOUT: Duration = Duration::from_secs(2);
const REJOIN_DELAY_MAX: Duration = Duration::from_secs(2);
const IDLE_HORIZON: Duration = Duration::from_secs(60);
const JOINING: &str = "reach the database";

/// Works on the items of a site's machines until it is told to stop.
///
/// ```no_run
/// # async fn example(site: stepwell::Site) -> anyhow::Result<()> {
/// stepwell::Worker::new(&site).until_idle().run().await
/// # }
/// ```
pub struct Worker {
    site: Site,
    concurrency: NonZeroU16,
    /// It stops once nothing is due within this time.
    until_idle: Option<Duration>,
    items_only: bool,
    control: Control,
    health: Arc<WorkerHealth>,
}

/// Steers a running [`Worker`].
#[derive(Clone)]
pub struct Control(watch::Sender<Orders>);

#[derive(Clone, Default)]
struct Orders {
    /// `None` is all that the site has.
    machines: Option<BTreeSet<String>>,
    assignment: Option<Assignment>,
    stop: Option<Stop>,
}

impl Orders {
    /// Whoever serves a machine serves its branches.
    fn serves(&self, machine: &str) -> bool {
        let named = self.machines.as_ref();
        named.is_none_or(|named| named.contains(machine) || named.contains(owner_of(machine)))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Gently,
    Now,
}

impl Control {
    /// Takes no more work, and gives running steps the grace period. A second call halts them at
    /// once.
    pub fn stop(&self) {
        self.0.send_modify(|orders| {
            orders.stop = Some(orders.stop.map_or(Stop::Gently, |_| Stop::Now))
        });
    }

    /// Adds a machine to those that the worker serves.
    pub fn serve(&self, machine: &str) {
        self.0.send_if_modified(|orders| {
            orders.machines.as_mut().is_some_and(|named| named.insert(machine.into()))
        });
    }

    fn served_of(&self, site: &Site) -> Vec<String> {
        let orders = self.0.borrow();
        let names = site.machines().map(|machine| &machine.name);
        names.filter(|name| orders.serves(name)).cloned().collect()
    }

    /// From now on it takes no other items.
    pub(crate) fn limit_to(&self, assignment: Assignment) {
        self.0
            .send_if_modified(|orders| orders.assignment.replace(assignment) != orders.assignment);
    }
}

impl Worker {
    /// A worker for all of the site's machines.
    pub fn new(site: &Site) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default();
        Self {
            site: site.clone(),
            concurrency: site.settings().worker.concurrency,
            until_idle: None,
            items_only: false,
            control: Control(watch::Sender::new(Orders::default())),
            health: Arc::new(WorkerHealth::new(format!(
                "{}:{}",
                host.to_string_lossy(),
                std::process::id()
            ))),
        }
    }

    /// Serves only these machines.
    #[must_use]
    pub fn machines(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.control.0.send_modify(|orders| {
            orders.machines = Some(names.into_iter().map(Into::into).collect())
        });
        self
    }

    /// How many steps execute at once.
    #[must_use]
    pub fn concurrency(mut self, concurrency: NonZeroU16) -> Self {
        self.concurrency = concurrency;
        self
    }

    /// Stops once nothing is running, ready, or due within a minute.
    #[must_use]
    pub fn until_idle(self) -> Self {
        self.until_idle_for(IDLE_HORIZON)
    }

    pub(crate) fn until_idle_for(mut self, horizon: Duration) -> Self {
        self.until_idle = Some(horizon);
        self
    }

    /// Only works on items: it fires no schedules, sends no alerts, prunes nothing and reloads no file.
    #[must_use]
    pub fn items_only(mut self) -> Self {
        self.items_only = true;
        self
    }

    /// A handle to stop it with.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    pub(crate) fn served(&self) -> Vec<String> {
        self.control.served_of(&self.site.latest())
    }

    pub(crate) fn health(&self) -> Arc<WorkerHealth> {
        self.health.clone()
    }

    /// Migrates the database if need be, and works. After that it outlasts any loss of the
    /// database.
    pub async fn run(mut self) -> Result<()> {
        self.concurrency = open_files::concurrency_within_limit(self.concurrency);
        for machine in self.control.0.borrow().machines.iter().flatten() {
            self.site.machine(machine)?;
        }
        let passed_over = match self.items_only {
            true => None,
            false => Some(self.site.open_as(Registrar::Worker(&self.served())).await?.passed_over),
        };
        let store = self.site.store().await?.clone();
        let steward = passed_over.map(|passed_over| Steward::new(&self, &store, passed_over));
        let meter = Arc::new(Meter::new()?);
        self.health.metrics.get_or_init(|| meter.registry.clone());
        panics::hook_install();
        let settings = self.site.settings();
        let cache = FileCache::open(&settings.data_dir, u64::from(settings.worker.cache_mb) << 20);
        let mut tasks = JoinSet::new();
        let work = async {
            // On the runtime's own threads, where passing work to a step's task wakes no other
            // thread.
            tasks.spawn(Arc::new(self).sessions(cache.clone(), meter.clone()));
            tasks.spawn(meter.clone().keep_reporting(store.clone()));
            tasks.spawn(cache.clone().expire());
            tasks.join_next().await.unwrap_or(Ok(Ok(())))?
        };
        let ended = match steward {
            Some(steward) => steward.beside(work).await,
            None => work.await,
        };
        meter.report(&store).await;
        cache.close().await;
        ended
    }

    async fn sessions(self: Arc<Self>, cache: FileCache, meter: Arc<Meter>) -> Result<()> {
        let mut orders = self.control.0.subscribe();
        let mut earlier_life = None;
        let mut failures = 0u32;
        while orders.borrow().stop.is_none() {
            let mut joining = std::pin::pin!(Heartbeat::start(&self, earlier_life));
            let stop = async { drop(orders.wait_for(|orders| orders.stop.is_some()).await) };
            let joined = tokio::select! {
                joined = &mut joining => joined,
                () = stop => {
                    // One that joins and never signs off would count as dead.
                    if let Ok(Ok(heartbeat)) = tokio::time::timeout(LATE_JOIN_TIMEOUT,
                        joining).await {
                        heartbeat.leave().await;
                    }
                    break;
                }
            };
            match joined {
                Ok(heartbeat) => {
                    failures = 0;
                    self.health.recovered(JOINING);
                    earlier_life = Some(heartbeat.worker);
                    tracing::info!(
                        worker = self.health.name,
                        concurrency = self.concurrency.get(),
                        "working"
                    );
                    self.health.is_working.store(true, Ordering::Relaxed);
                    let end = Session::run(&self, heartbeat, cache.clone(), meter.clone()).await;
                    self.health.is_working.store(false, Ordering::Relaxed);
                    match end {
                        End::Stopped => break,
                        End::Lost(cause) => {
                            tracing::warn!("{cause}; running steps are halted, and will run again");
                            self.health.failed("keep its lease", cause);
                        }
                    }
                }
                // A refusal, as of a binary that is too old by now, would only be repeated.
                Err(error)
                    if earlier_life.is_none()
                        || matches!(error.downcast_ref(), Some(Error::Refused(_))) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    failures = failures.saturating_add(1);
                    self.health.failed(JOINING, format!("{error:#}"));
                    if failures.is_power_of_two() {
                        tracing::warn!(
                            attempts = failures,
                            "cannot reach the database, still trying: {error:#}"
                        );
                    }
                    let delay =
                        Duration::from_millis(100).saturating_mul(failures).min(REJOIN_DELAY_MAX);
                    tokio::time::sleep(delay).await;
                }
            }
        }
        tracing::info!(worker = self.health.name, "stopped");
        Ok(())
    }
}
