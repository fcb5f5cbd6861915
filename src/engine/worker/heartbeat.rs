//! Keeps the worker alive in the database's eyes, and rescues the items of those that are not.
//! It has a thread of its own, so that steps which hog the runtime cannot cost the lease.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sqlx::postgres::PgConnectOptions;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, MissedTickBehavior, timeout, timeout_at},
};

use super::{Orders, Worker, tasks::Event};
use crate::engine::{
    catalogue::Catalogue,
    site::Site,
    store::{self, Lifeline, Server},
    worker_health::WorkerHealth,
};

const LEASE: Duration = Duration::from_secs(15);
/// The worker gives up this long before anyone may take over.
const LEASE_MARGIN: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const RESCUE_EVERY: Duration = Duration::from_millis(500);
/// The loop of a worker with nothing to do turns once a second.
const STUCK_AFTER_MIN: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(5);

/// One life of a worker. Dropping it closes the connection, and with that ends the life.
pub(super) struct Heartbeat {
    pub worker: i64,
    pub installation: String,
    pub options: PgConnectOptions,
    pub is_pooled: bool,
    pub is_utf8: bool,
    pub are_connections_ample: bool,
    pub safe_until: Instant,
    pub sender: mpsc::UnboundedSender<Event>,
    pub events: mpsc::UnboundedReceiver<Event>,
    leave: oneshot::Sender<oneshot::Sender<()>>,
}

impl Heartbeat {
    pub async fn start(worker: &Worker, earlier_life: Option<i64>) -> Result<Self> {
        let options = worker.site.database().reach().await?;
        let store = worker.site.store().await?;
        let is_pooled = store.is_pooled();
        let facts = async {
            anyhow::Ok((Server::of(store).await?.is_utf8(), store::connections(store).await?))
        };
        let (is_utf8, connections) =
            timeout(PATIENCE, facts).await.context("the database does not answer")??;
        let site = worker.site.clone();
        let health = worker.health();
        let mut orders = worker.control.0.subscribe();
        let reloads = site.subscribe();
        let (report, reported) = oneshot::channel();
        let life = async move {
            let served = described(&site.latest(), &orders.borrow_and_update());
            let safe_until = Instant::now() + LEASE - LEASE_MARGIN;
            let joining = async {
                let revisions = site.registry().schema.revisions();
                let mut lifeline = Lifeline::join(
                    options.clone(),
                    is_pooled,
                    &health.name,
                    &served,
                    &revisions,
                    LEASE,
                )
                .await?;
                if let Some(earlier) = earlier_life {
                    lifeline.leave(earlier).await?;
                }
                anyhow::Ok(lifeline)
            };
            let lifeline = match timeout(PATIENCE, joining)
                .await
                .context("the database does not answer")
                .flatten()
            {
                Ok(lifeline) => lifeline,
                Err(error) => return drop(report.send(Err(error))),
            };
            let (sender, events) = mpsc::unbounded_channel();
            let (leave, leaving) = oneshot::channel();
            let worker = lifeline.worker;
            let installation = lifeline.installation.clone();
            health.turned(Instant::now());
            let beat = Beat {
                lifeline,
                site,
                health,
                orders,
                reloads,
                safe_until,
                events: sender.clone(),
            };
            let heartbeat = Self {
                worker,
                installation,
                options,
                is_pooled,
                is_utf8,
                are_connections_ample: connections.are_ample(),
                safe_until,
                sender,
                events,
                leave,
            };
            let _ = report.send(Ok(heartbeat));
            beat.run(leaving).await;
        };
        std::thread::Builder::new().name("heartbeat".into()).spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .map(|runtime| runtime.block_on(life))
        })?;
        reported.await.context("the heartbeat could not start")?
    }

    /// Hands back whatever the worker still holds.
    pub async fn leave(self) {
        let (done, wait) = oneshot::channel();
        if self.leave.send(done).is_ok() {
            let _ = timeout(PATIENCE, wait).await;
        }
    }
}

struct Beat {
    lifeline: Lifeline,
    site: Site,
    health: Arc<WorkerHealth>,
    orders: watch::Receiver<Orders>,
    reloads: watch::Receiver<Arc<Catalogue>>,
    safe_until: Instant,
    events: mpsc::UnboundedSender<Event>,
}

impl Beat {
    async fn run(mut self, leaving: oneshot::Receiver<oneshot::Sender<()>>) {
        match self.beat_until(leaving).await {
            Ok(Some(_done)) => {
                if let Ok(Err(error)) =
                    timeout(PATIENCE, self.lifeline.leave(self.lifeline.worker)).await
                {
                    tracing::warn!("could not sign off: {error}");
                }
                let _ = timeout(PATIENCE, self.lifeline.close()).await;
            }
            Ok(None) => {}
            Err(error) => drop(self.events.send(Event::Lost(format!("{error:#}")))),
        }
    }

    async fn beat_until<T>(&mut self, mut leaving: oneshot::Receiver<T>) -> Result<Option<T>> {
        let mut ticks = tokio::time::interval(RESCUE_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                done = &mut leaving => return Ok(done.ok()),
                notice = self.lifeline.notice() => {
                    let notice = notice?.context("the database closed the connection")?;
                    let _ = self.events.send(Event::Notice(notice));
                }
                _ = ticks.tick() => timeout_at(self.safe_until,
                    self.beat()).await.context("the lease ran out")??,
            }
        }
    }

    async fn beat(&mut self) -> Result<()> {
        let stuck_after = self.site.settings().worker.stuck_after.max(STUCK_AFTER_MIN);
        if self.health.since_turn() > stuck_after {
            tracing::error!(
                "the worker is stuck, and gives up its items; a step may be blocking outside \
                 `context.blocking`"
            );
            anyhow::bail!(
                "the worker was stuck for more than {}",
                humantime::format_duration(stuck_after)
            );
        }
        let safe_until = Instant::now() + LEASE - LEASE_MARGIN;
        let has_changed = self.orders.has_changed().unwrap_or(false)
            || self.reloads.has_changed().unwrap_or(false);
        self.reloads.mark_unchanged();
        let changed =
            has_changed.then(|| described(&self.site.latest(), &self.orders.borrow_and_update()));
        if changed.is_some() || safe_until - self.safe_until >= RENEW_EVERY {
            let trouble =
                self.health.stall().map(|stall| store::storable(&stall.to_string(), 1000));
            let is_alive = self.lifeline.renew(LEASE, changed.as_ref(), trouble.as_deref()).await?;
            ensure!(is_alive, "another worker took this one for dead");
            self.safe_until = safe_until;
            let _ = self.events.send(Event::Renewed(safe_until));
        }
        match self.lifeline.rescue().await {
            Ok(rescued) => rescued.iter().filter(|gone| gone.freed > 0).for_each(|gone| {
                tracing::info!(
                    worker = gone.worker_name,
                    fate = gone.worker_fate,
                    items = gone.freed,
                    "rescued"
                );
            }),
            // The server answered, so this worker is still alive; it may have met a deadlock.
            Err(error) if error.leaves_connection_open() => {
                tracing::debug!("rescue: {error}")
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

fn described(site: &Site, orders: &Orders) -> Value {
    let machines = site.machines().filter(|machine| orders.serves(&machine.name)).map(|machine| {
        let has = &site.settings().worker.has;
        let steps = machine.steps.iter().filter(|step| step.runs_with(has));
        let steps: Vec<&str> = steps.map(|step| step.name.as_str()).collect();
        (
            machine.name.clone(),
            json!({ "steps": steps, "finals": machine.finals, "version": machine.version() }),
        )
    });
    Value::Object(machines.collect())
}
