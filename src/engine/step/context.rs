use std::{
    path::{Path, PathBuf},
    pin::pin,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;

use super::{
    Children, Item, Manner, OpenTransaction, Parking, Permits, RawItem, Severity, StepError,
    StepResult, Transaction, Transactions,
    cache::FileCache,
    general::resident::Residents,
    journal::{Audience, Journal, Pen},
    panics,
    process::Tail,
};
use crate::engine::{
    machine::{Rate, Step},
    settings::WebAddress,
    store::{self, Author, Fenced, Store},
};

const LOCK_POLL: Duration = Duration::from_millis(100);
const PARK_AFTER: Duration = Duration::from_millis(50);

/// What a worker lends to all of its steps.
pub(crate) struct Services {
    /// For short statements.
    pub store: Store,
    /// Apart, so that steps which hold a transaction cannot starve the short statements.
    pub transactions: Transactions,
    pub cache: FileCache,
    pub permits: Permits,
    pub residents: Residents,
    pub audience: Audience,
    pub base_dir: PathBuf,
    pub web: WebAddress,
}

impl Services {
    /// Adds what `step` asks for beside the item's own columns.
    pub async fn furnish(&self, step: &Step, row: Fenced, item: &mut RawItem) -> StepResult<()> {
        if step.callback.is_some() {
            let (token, served_at) = store::callback_open(&self.store, row).await?;
            let token = token.ok_or_else(taken_away)?;
            let base =
                served_at.filter(|_| self.web.url.is_none()).unwrap_or_else(|| self.web.base());
            item.callback_url = Some(format!("{base}callbacks/{token}"));
        }
        if step.takes_children {
            item.children = Some(Arc::new(Children::spool(self, Some(item.id)).await?));
        }
        Ok(())
    }
}

/// A worker's hold on one item, for one step.
#[derive(Clone, Copy)]
pub(crate) struct Hold {
    pub row: Fenced,
    pub visit: i64,
}

/// What a running step can use. Clones share one attempt.
#[derive(Clone)]
pub struct Context(Arc<Attempt>);

struct Attempt {
    services: Arc<Services>,
    holds: Vec<Hold>,
    /// The whole batch, of which `holds` may be a part that runs again. A lock lasts for all its
    /// parts.
    batch: Arc<[Fenced]>,
    parking: Parking,
    halt: CancellationToken,
    output: Tail,
    journal: Mutex<Option<Journal>>,
    transaction: Mutex<Option<OpenTransaction>>,
    /// How long it took to get that.
    transaction_wait: OnceLock<Duration>,
    /// Read-locked by each piece of blocking work, so that the worker can wait for them all.
    blocking: RwLock<()>,
}

impl Context {
    pub(crate) fn new(
        services: Arc<Services>,
        holds: Vec<Hold>,
        batch: Arc<[Fenced]>,
        parking: Parking,
        halt: CancellationToken,
    ) -> Self {
        Self(Arc::new(Attempt {
            services,
            holds,
            batch,
            parking,
            halt,
            output: Tail::default(),
            journal: Mutex::default(),
            transaction: Mutex::default(),
            transaction_wait: OnceLock::new(),
            blocking: RwLock::default(),
        }))
    }

    /// The database, for reading and for writes that need not commit with the transition.
    pub fn store(&self) -> &Store {
        &self.0.services.store
    }

    /// The worker's file cache.
    pub fn cache(&self) -> &FileCache {
        &self.0.services.cache
    }

    /// The settings file's folder.
    pub fn base_dir(&self) -> &Path {
        &self.0.services.base_dir
    }

    /// Fires when the attempt is over: it timed out, the item was taken away, or the worker stops.
    /// The step's future is dropped then; work outside of it should watch this.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.0.halt
    }

    /// For [`process::run`](crate::engine::step::process::run). It goes into the history if the
    /// step times out.
    pub fn output(&self) -> &Tail {
        &self.0.output
    }

    /// Runs file or CPU work off the async threads. Long work should stop when its token fires.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&CancellationToken) -> StepResult<T> + Send + 'static,
    ) -> StepResult<T> {
        let attempt = self.0.clone();
        let span = tracing::Span::current();
        let in_step = move || {
            let _in_step = span.enter();
            let _busy = attempt.blocking.blocking_read();
            if attempt.halt.is_cancelled() {
                return Err(taken_away());
            }
            panics::caught(|| work(&attempt.halt))?
        };
        tokio::task::spawn_blocking(in_step).await?
    }

    /// The transaction that the transition will commit in. Its writes happen exactly once: they
    /// are undone if the step fails or the item is taken away. Ask for it after all outside I/O.
    /// If some items of a batch fail, it is undone, and the step runs again with the others.
    pub async fn transaction(&self) -> StepResult<Transaction<'_>> {
        self.transaction_with(Manner::Engine).await
    }

    pub(crate) async fn transaction_with(&self, manner: Manner) -> StepResult<Transaction<'_>> {
        let Ok(mut slot) = self.0.transaction.try_lock() else {
            return Err(StepError::permanent(
                "the step asked for its transaction while still holding it",
            ));
        };
        let open = match slot.take() {
            Some(open) => open,
            None => {
                let asked_at = Instant::now();
                let open = self.0.services.transactions.begin(manner).await?;
                self.0.transaction_wait.get_or_init(|| asked_at.elapsed());
                open
            }
        };
        Ok(Transaction::new(slot, open))
    }

    /// Waits for a turn under the rate that `[permits]` gives `name`, shared by all workers. The
    /// wait holds no slot of the worker and does not count towards the timeout, unless a
    /// transaction is open.
    pub async fn permit(&self, name: &str) -> StepResult<()> {
        self.permit_at(name, self.0.services.permits.rate(name).map_err(StepError::permanent)?)
            .await
    }

    /// Like [`Self::permit`], for a step that knows the rate itself. `[permits]` can override it.
    pub async fn permit_at(&self, name: &str, rate: &Rate) -> StepResult<()> {
        let mut turn = pin!(self.0.services.permits.take(self.store(), name, rate));
        if let Ok(taken) = tokio::time::timeout(PARK_AFTER, &mut turn).await {
            return Ok(taken?);
        }
        let has_no_transaction = self.0.transaction.try_lock().is_ok_and(|open| open.is_none());
        let _parked = has_no_transaction.then(|| self.0.parking.park());
        Ok(turn.await?)
    }

    /// Gives no worker that permit for `time`, as when a server answers 429.
    pub async fn close_permit(&self, name: &str, time: Duration) -> StepResult<()> {
        Ok(store::permit_close(self.store(), name, time).await?)
    }

    /// Waits until no other step, on any worker, holds the lock `name`, and holds it for the rest
    /// of this attempt. No transaction stays open for it.
    pub async fn lock(&self, name: &str) -> StepResult<()> {
        while !store::lock_take(self.store(), name, &self.0.batch).await? {
            tokio::time::sleep(LOCK_POLL).await;
        }
        Ok(())
    }

    /// Fails unless the item is still this worker's. Call it just before an effect that is hard to
    /// undo.
    pub async fn ensure_held(&self) -> StepResult<()> {
        let rows: Vec<Fenced> = self.0.holds.iter().map(|hold| hold.row).collect();
        if store::claims_lost(self.store(), &rows).await?.is_empty() {
            Ok(())
        } else {
            Err(taken_away())
        }
    }

    /// What an earlier attempt at this step saved. A reset or a loop starts without it.
    pub async fn checkpoint<T: DeserializeOwned>(&self) -> StepResult<Option<T>> {
        let hold = self.only_hold()?;
        let saved = store::checkpoint_load(self.store(), hold.row.id, hold.visit).await?;
        Ok(saved.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    /// Saves how far the step has come, at once and outside `env`.
    pub async fn save_checkpoint(&self, value: &(impl Serialize + Sync)) -> StepResult<()> {
        self.save(Some(serde_json::to_string(value)?), None).await
    }

    /// Tells `why` and `show` how far the step has come.
    pub async fn report_progress(&self, progress: impl Into<String>) -> StepResult<()> {
        self.save(None, Some(store::storable(&progress.into(), 1000))).await
    }

    async fn save(&self, value: Option<String>, progress: Option<String>) -> StepResult<()> {
        let saved =
            store::checkpoint_save(self.store(), self.only_hold()?.row, value, progress).await?;
        if saved { Ok(()) } else { Err(taken_away()) }
    }

    fn only_hold(&self) -> StepResult<Hold> {
        match self.0.holds[..] {
            [hold] => Ok(hold),
            _ => Err(StepError::permanent("a batch step has no checkpoint or progress")),
        }
    }

    /// A log is that of the attempt's first item.
    pub(crate) fn author<Env>(&self, item: &Item<Env>) -> Author {
        let fence = self.0.holds.first().map_or(0, |hold| hold.row.fence);
        Author {
            row: Fenced { id: item.id, fence },
            state: item.state.clone(),
            attempt: item.attempt,
        }
    }

    /// It outlives the step's future, so that a timeout loses nothing.
    pub(crate) async fn open_journal(&self, author: Author) -> Pen {
        let journal = Journal::open(&self.0.services.audience, author);
        self.0.journal.lock().await.insert(journal).pen.clone()
    }

    pub(crate) async fn close_journal(&self, is_cut_short: bool) {
        if let Some(journal) = self.0.journal.lock().await.take() {
            journal.close(is_cut_short).await;
        }
    }

    pub(crate) fn parked_time(&self) -> Duration {
        self.0.parking.time()
    }

    pub(crate) fn services(&self) -> &Services {
        &self.0.services
    }

    pub(crate) fn transaction_wait(&self) -> Duration {
        self.0.transaction_wait.get().copied().unwrap_or_default()
    }

    /// Gives the step a transaction that others have been in.
    pub(crate) async fn lend_transaction(&self, open: OpenTransaction) {
        *self.0.transaction.lock().await = Some(open);
    }

    pub(crate) async fn take_transaction(&self) -> Option<OpenTransaction> {
        self.0.transaction.lock().await.take()
    }

    /// Waits up to `patience` for blocking work that outlived the step's future.
    pub(crate) async fn wind_down(&self, patience: Duration) {
        if self.0.blocking.try_write().is_err() {
            let _ = tokio::time::timeout(patience, self.0.blocking.write()).await;
        }
    }
}

fn taken_away() -> StepError {
    StepError::new(Severity::Interrupted, "the item was taken from this worker")
}
