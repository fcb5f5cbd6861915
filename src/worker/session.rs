//! One life of a worker: a loop that owns all of its state and never waits for the database.
//! Every query and step is a task that reports back with an [`Event`].

use std::{
    collections::{HashMap, VecDeque},
    num::NonZeroU16,
    sync::Arc,
    time::Duration,
};

use sqlx::postgres::PgPoolOptions;
use tokio::{sync::mpsc, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Orders, Pulse, Stop, Worker,
    attempt::Finished,
    chores::{Chores, Report},
    claim::Claiming,
    heartbeat::Heartbeat,
    holding::Claim,
    lanes::Lanes,
    meter::Meter,
    settle::{Fate, Settling},
};
use crate::{
    Store,
    kit::FileCache,
    machine::life,
    step::{Permits, Services, Transactions},
    store::{self, Claimed, Head, Notice, Scope, Want},
};

/// How long halted steps and their last settle get, before the worker leaves without them.
const WIND_DOWN: Duration = Duration::from_secs(6);
/// For a connection that has gone silent while the heartbeat's has not.
const QUERY_PATIENCE: Duration = Duration::from_secs(600);
/// A query that takes longer counts as a stall until it is answered.
const QUERY_SLOW: Duration = Duration::from_secs(30);
const TROUBLE_LOG_GAP: Duration = Duration::from_secs(10);

pub(super) enum Event {
    Notice(Notice),
    Renewed(Instant),
    Lost(String),
    Peeked(store::Result<Vec<(usize, Head)>>),
    Claimed(Vec<(usize, Want, store::Result<Vec<Claimed>>)>),
    Finished(Finished),
    /// A step of this lane is parked, or no longer is.
    Parked(usize, bool),
    Settled(Vec<(i64, Fate)>, Option<store::Error>),
    Chore(store::Result<Report>, super::chores::Chore),
}

pub(super) enum End {
    Stopped,
    Lost(String),
}

/// What a session's tasks share.
pub(super) struct Shared {
    pub worker: i64,
    pub pulse: Arc<Pulse>,
    pub installation: String,
    pub store: Store,
    pub services: Arc<Services>,
    pub events: mpsc::UnboundedSender<Event>,
    /// Fires when the session is over, so that no query outlives it on a dead connection.
    over: CancellationToken,
}

pub(super) struct Session {
    pub shared: Arc<Shared>,
    pub now: Instant,
    pub lanes: Lanes,
    pub meter: Arc<Meter>,
    pub claims: HashMap<i64, Claim>,
    /// Claims in the order that they start. An entry whose claim has moved on is skipped.
    pub queue: VecDeque<i64>,
    pub concurrency: usize,
    /// Attempts under way, parked ones included.
    pub executing: usize,
    pub scope: Option<Scope>,
    pub finished_at: Instant,
    pub claiming: Claiming,
    pub settling: Settling,
    pub chores: Chores,
    /// When running steps are halted, once the worker is stopping.
    pub halt_at: Option<Instant>,
    halted: bool,
    grace: Duration,
    safe_until: Instant,
    lost: Option<String>,
    trouble_logged_at: Option<Instant>,
    pub loop_logged_at: Option<Instant>,
}

impl Session {
    pub async fn run(worker: &Worker, mut heartbeat: Heartbeat, cache: FileCache, meter: Arc<Meter>) -> End {
        let mut session = Self::new(worker, &heartbeat, cache, meter);
        let _over = session.shared.over.clone().drop_guard();
        let mut orders = worker.control.0.subscribe();
        session.obey(&orders.borrow_and_update());
        let mut events = Vec::new();
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        while session.advance() {
            let next = session.next_time();
            if timer.is_elapsed() || next < timer.deadline() {
                timer.as_mut().reset(next);
            }
            tokio::select! {
                _ = heartbeat.events.recv_many(&mut events, 1024) => {}
                Ok(()) = orders.changed() => session.obey(&orders.borrow_and_update()),
                () = &mut timer => {}
            }
            session.now = Instant::now();
            events.drain(..).for_each(|event| session.on(event));
        }
        match session.lost {
            Some(cause) => End::Lost(cause),
            None => {
                heartbeat.leave().await;
                End::Stopped
            }
        }
    }

    fn new(worker: &Worker, heartbeat: &Heartbeat, cache: FileCache, meter: Arc<Meter>) -> Self {
        let settings = worker.site.settings();
        let concurrency = worker.concurrency.get();
        let options = heartbeat.options.clone().application_name(&store::application_name(heartbeat.worker));
        let store =
            |pool: PgPoolOptions| Store::lazy(options.clone(), heartbeat.is_pooled, pool).acting_as(&worker.pulse.name);
        let pool = |size: u16| PgPoolOptions::new().max_connections(size.into()).idle_timeout(Duration::from_secs(60));
        // Behind a pooler, the heartbeat must find a server connection that no step is sitting on.
        let transactions_max = if heartbeat.is_pooled { 4 } else { 16 };
        let transactions_max = settings.worker.transactions.map_or(transactions_max, NonZeroU16::get);
        // A step waits its turn for one of these, up to its own timeout.
        let transactions = pool(concurrency.min(transactions_max)).acquire_timeout(Duration::from_secs(86_400));
        let transactions = store::pool_lazy(options.clone(), heartbeat.is_pooled, transactions);
        let is_ample = heartbeat.are_connections_ample;
        let steps_store = store(pool(if is_ample { 4 } else { 2 }));
        let services = Services {
            transactions: Transactions::new(transactions, steps_store.clone()),
            store: steps_store,
            cache,
            permits: Permits::new(settings.permits.clone()),
            base_dir: settings.base_dir.clone(),
        };
        let shared = Shared {
            worker: heartbeat.worker,
            pulse: worker.pulse(),
            installation: heartbeat.installation.clone(),
            // Each of its queries is tried again anyway, so a test before it would only cost a round trip.
            store: store(pool(if is_ample { 5 } else { 2 }).test_before_acquire(false)),
            services: Arc::new(services),
            events: heartbeat.sender.clone(),
            over: CancellationToken::new(),
        };
        let now = Instant::now();
        Self {
            shared: Arc::new(shared),
            now,
            lanes: Lanes::new(&worker.site, concurrency.into(), heartbeat.is_utf8),
            meter,
            claims: HashMap::new(),
            queue: VecDeque::new(),
            concurrency: concurrency.into(),
            executing: 0,
            scope: None,
            finished_at: now,
            claiming: Claiming::new(now),
            settling: Settling::default(),
            chores: Chores::new(now, worker.until_idle),
            halt_at: None,
            halted: false,
            grace: settings.worker.grace.min(Duration::from_secs(366 * 86_400)),
            safe_until: heartbeat.safe_until,
            lost: None,
            trouble_logged_at: None,
            loop_logged_at: None,
        }
    }

    fn obey(&mut self, orders: &Orders) {
        for lane in &mut self.lanes.all {
            lane.served = orders.machines.contains(&lane.route.machine.name);
        }
        self.scope = orders.scope.clone();
        self.claim_soon();
        match orders.stop {
            Some(Stop::Gently) => self.stop_in(self.grace),
            Some(Stop::Now) => self.stop_in(Duration::ZERO),
            None => {}
        }
    }

    pub fn stop_in(&mut self, grace: Duration) {
        let time = Instant::now() + grace;
        if self.halt_at.is_none() && self.executing > 0 && !grace.is_zero() {
            tracing::info!(steps = self.executing, "stopping; running steps get {}", humantime::format_duration(grace));
        }
        self.halt_at = Some(self.halt_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn on(&mut self, event: Event) {
        match event {
            Event::Notice(notice) => {
                self.claim_by_guess();
                self.claim_soon();
                self.chores_on_notice(notice);
            }
            Event::Renewed(time) => self.safe_until = time,
            Event::Lost(cause) => self.lose(cause),
            Event::Peeked(heads) => self.on_peeked(heads),
            Event::Claimed(batches) => self.on_claimed(batches),
            Event::Finished(finished) => self.on_finished(finished),
            Event::Parked(lane, is_parked) => self.on_parked(lane, is_parked),
            Event::Settled(fates, trouble) => self.on_settled(fates, trouble),
            Event::Chore(report, chore) => self.on_chore(chore, report),
        }
    }

    fn lose(&mut self, cause: String) {
        if self.lost.is_none() {
            self.lost = Some(cause);
            self.stop_in(Duration::ZERO);
            self.tell_all(life::Event::Fenced);
        }
    }

    /// Does all that is due. False once the session is over.
    fn advance(&mut self) -> bool {
        self.now = Instant::now();
        self.shared.pulse.turned(self.now);
        if self.now >= self.safe_until {
            self.lose("the lease ran out".into());
        }
        let is_overdue = self.halt_at.is_some_and(|time| self.now >= time + WIND_DOWN);
        if self.lost.is_some() {
            return self.executing > 0 && !is_overdue;
        }
        if self.halt_at.is_some_and(|time| self.now >= time) && !std::mem::replace(&mut self.halted, true) {
            self.tell_all(life::Event::Stop);
        }
        self.start_queued();
        self.send_settlements();
        self.begin_chores();
        self.begin_claim();
        self.halt_at.is_none() || !(is_overdue || (self.claims.is_empty() && !self.claiming.duty.busy))
    }

    fn next_time(&self) -> Instant {
        let ending = self.halt_at.map(|time| if time > self.now { time } else { time + WIND_DOWN });
        if self.lost.is_some() {
            return ending.unwrap_or(self.now);
        }
        let times = [ending, self.hand_back_time(), self.settling.retry_at, self.claim_time(), self.chores.next()];
        times.into_iter().flatten().fold(self.safe_until, Instant::min)
    }

    /// Runs a query in the background.
    pub fn spawn<Work>(&self, work: impl FnOnce(Arc<Shared>) -> Work)
    where
        Work: Future<Output = Event> + Send + 'static,
    {
        let shared = self.shared.clone();
        let work = work(shared.clone());
        tokio::spawn(async move {
            let answered = async {
                tokio::select! { biased; event = work => event, event = unanswered(&shared.pulse) => event }
            };
            if let Some(event) = shared.over.run_until_cancelled(answered).await {
                let _ = shared.events.send(event);
            }
        });
    }

    /// Logs a failed query, but not each of a flood of them.
    pub fn trouble(&mut self, doing: &'static str, error: &store::Error) {
        self.shared.pulse.failed(doing, error.to_string());
        if self.trouble_logged_at.is_none_or(|time| self.now - time >= TROUBLE_LOG_GAP) {
            self.trouble_logged_at = Some(self.now);
            tracing::warn!("could not {doing}, and will try again: {error}");
        }
    }
}

/// Reports a slow query as a stall, and in the end gives up on it.
async fn unanswered(pulse: &Pulse) -> Event {
    let began = Instant::now();
    tokio::time::sleep(QUERY_SLOW).await;
    while began.elapsed() < QUERY_PATIENCE {
        pulse.failed("get an answer from the database", "a query waits, perhaps for someone's lock".into());
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Event::Lost("a query was never answered".into())
}
