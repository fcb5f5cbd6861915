//! What a session's queries and steps share, and how they report back to its loop.

use std::{
    num::NonZeroU16,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use sqlx::{Connection, postgres::PgPoolOptions};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Worker,
    chores::{Chore, Report},
    claimer::ClaimReply,
    heartbeat::Heartbeat,
    settler::Fate,
    slot::Finished,
    timer::Throttle,
};
use crate::engine::{
    settings::WebAddress,
    step::{
        Permits, Services, Transactions, cache::FileCache, general::resident::Residents,
        journal::Audience,
    },
    store::{self, Head, Notice, Store},
    worker_health::WorkerHealth,
};

/// For a connection that has gone silent while the heartbeat's has not.
const QUERY_TIMEOUT: Duration = Duration::from_secs(600);
/// A query that takes longer counts as a stall until it is answered.
const QUERY_SLOW: Duration = Duration::from_secs(30);
const TEST_AFTER_IDLE: Duration = Duration::from_millis(50);
const TROUBLE_LOG_GAP: Duration = Duration::from_secs(10);

/// What a task tells the session's loop. A `usize` is the number of a lane.
pub(super) enum Event {
    Notice(Notice),
    Renewed(Instant),
    Lost(String),
    Peeked(store::Result<Vec<(usize, Head)>>),
    Claimed(Vec<ClaimReply>),
    Finished(Finished),
    /// A step of this lane is parked, or no longer is.
    Parked(usize, bool),
    Settled(Vec<(i64, Fate)>, Option<store::Error>),
    Chore(Chore, store::Result<Report>),
}

pub(super) struct Tasks {
    pub worker: i64,
    pub health: Arc<WorkerHealth>,
    pub installation: String,
    /// For the worker's own queries. Steps have other connections, in `services`.
    pub store: Store,
    pub services: Arc<Services>,
    pub events: mpsc::UnboundedSender<Event>,
    over: CancellationToken,
    trouble_log: Mutex<Throttle>,
}

impl Tasks {
    pub fn new(worker: &Worker, heartbeat: &Heartbeat, cache: FileCache) -> Self {
        let settings = worker.site.settings();
        let options =
            heartbeat.options.clone().application_name(&store::application_name(heartbeat.worker));
        let store = |pool: PgPoolOptions| {
            Store::lazy(options.clone(), heartbeat.is_pooled, pool).acting_as(&worker.health.name)
        };
        let pool = |size: u16| {
            let pool = PgPoolOptions::new().max_connections(size.into());
            pool.idle_timeout(Duration::from_secs(60)).test_before_acquire(false)
        };
        // A step that meets a dead connection is postponed, so only a stale one is worth a test.
        let pool_for_steps = |size: u16| {
            pool(size).before_acquire(|connection, known| {
                Box::pin(async move {
                    Ok(known.idle_for < TEST_AFTER_IDLE || connection.ping().await.is_ok())
                })
            })
        };
        // Behind a pooler, the heartbeat must find a server connection that no step is sitting on.
        let transactions_max = if heartbeat.is_pooled { 4 } else { 16 };
        let transactions_max =
            settings.worker.transactions.map_or(transactions_max, NonZeroU16::get);
        // A step waits its turn for one of these, up to its own timeout.
        let transactions = pool_for_steps(worker.concurrency.get().min(transactions_max))
            .acquire_timeout(Duration::from_secs(86_400));
        let transactions = store::pool_lazy(options.clone(), heartbeat.is_pooled, transactions);
        let is_ample = heartbeat.are_connections_ample;
        let steps_store = store(pool_for_steps(if is_ample { 4 } else { 2 }));
        let services = Services {
            transactions: Transactions::new(transactions, steps_store.clone()),
            audience: Audience::Database { store: steps_store.clone(), is_utf8: heartbeat.is_utf8 },
            store: steps_store,
            cache,
            permits: Permits::new(settings.permits.clone()),
            residents: Residents::default(),
            base_dir: settings.base_dir.clone(),
            web: WebAddress::of(settings),
        };
        Self {
            worker: heartbeat.worker,
            health: worker.health(),
            installation: heartbeat.installation.clone(),
            // Each of its queries is tried again anyway, so a test before it would only cost a
            // round trip.
            store: store(pool(if is_ample { 5 } else { 2 })),
            services: Arc::new(services),
            events: heartbeat.sender.clone(),
            over: CancellationToken::new(),
            trouble_log: Mutex::new(Throttle::new(TROUBLE_LOG_GAP)),
        }
    }

    /// Dropping it ends the queries, so that none outlives its session on a dead connection.
    pub fn guard(&self) -> DropGuard {
        self.over.clone().drop_guard()
    }

    /// Runs a query in the background.
    pub fn spawn<Query>(self: &Arc<Self>, query: impl FnOnce(Arc<Self>) -> Query)
    where
        Query: Future<Output = Event> + Send + 'static,
    {
        let tasks = self.clone();
        let query = query(tasks.clone());
        tokio::spawn(async move {
            let answered = async {
                tokio::select! {
                    biased;
                    event = query => event,
                    event = unanswered(&tasks.health) => event,
                }
            };
            if let Some(event) = tasks.over.run_until_cancelled(answered).await {
                let _ = tasks.events.send(event);
            }
        });
    }

    /// Logs a failed query, but not each of a flood of them.
    pub fn trouble(&self, doing: &'static str, error: &store::Error) {
        self.health.failed(doing, error.to_string());
        if self.trouble_log.lock().unwrap_or_else(PoisonError::into_inner).pass(Instant::now()) {
            tracing::warn!("could not {doing}, and will try again: {error}");
        }
    }
}

/// Reports a slow query as a stall, and in the end gives up on it.
async fn unanswered(health: &WorkerHealth) -> Event {
    let began = Instant::now();
    tokio::time::sleep(QUERY_SLOW).await;
    while began.elapsed() < QUERY_TIMEOUT {
        health.failed(
            "get an answer from the database",
            "a query waits, perhaps for someone's lock".into(),
        );
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Event::Lost("a query was never answered".into())
}
