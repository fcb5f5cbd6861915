//! The transaction that a step writes in, and that its transition commits.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use futures_util::FutureExt;
use sqlx::{PgConnection, PgPool, Postgres, pool::PoolConnection};
use tokio::{
    sync::{MappedMutexGuard, Mutex, MutexGuard, OnceCell},
    time::Instant,
};

use crate::engine::store::{self, Store};

const RETURN_POLL: Duration = Duration::from_millis(2);
const ROLLBACK_TIMEOUT: Duration = Duration::from_millis(250);
const SPARE_LOOK_EVERY: Duration = Duration::from_secs(1);

/// Whose date style, time zone and timeouts a transaction has.
#[derive(Clone, Copy)]
pub(crate) enum Manner {
    Engine,
    /// The database's own.
    Psql,
}

/// The connections that steps hold their transactions on.
pub(crate) struct Transactions {
    pool: PgPool,
    store: Store,
    /// The time before which the pool does not grow. Whoever holds this is first in line for a
    /// connection.
    growth: Mutex<Instant>,
    locale: OnceCell<String>,
}

impl Transactions {
    pub fn new(pool: PgPool, store: Store) -> Self {
        Self { pool, store, growth: Mutex::new(Instant::now()), locale: OnceCell::new() }
    }

    async fn locale(&self) -> store::Result<&str> {
        let options = self.pool.connect_options();
        Ok(self.locale.get_or_try_init(|| store::locale_statement(&options).boxed()).await?)
    }

    pub async fn begin(&self, manner: Manner) -> store::Result<OpenTransaction> {
        let settings = match manner {
            Manner::Engine => None,
            Manner::Psql => Some(self.locale().await?),
        };
        let connection = self.acquire().await?;
        let mut open = OpenTransaction {
            transaction: Some(connection),
            backend: None,
            store: self.store.clone(),
        };
        open.backend = Some(store::transaction_begin(open.connection(), settings).await?);
        Ok(open)
    }

    /// Past its first connection, the pool grows only while the server has some to spare.
    async fn acquire(&self) -> store::Result<PoolConnection<Postgres>> {
        if self.pool.size() >= self.pool.options().get_max_connections() {
            return Ok(store::acquire(&self.pool).await?);
        }
        let mut not_before = self.growth.lock().await;
        while self.pool.size() > 0 && self.pool.num_idle() == 0 {
            if Instant::now() >= *not_before {
                // Behind a pooler, that sees to the server's limit.
                if self.store.is_pooled() || store::connections(&self.store).await?.spare() > 0 {
                    break;
                }
                *not_before = Instant::now() + SPARE_LOOK_EVERY;
            }
            tokio::time::sleep(RETURN_POLL).await;
        }
        Ok(store::acquire(&self.pool).await?)
    }
}

/// A connection inside the transition's transaction. Pass `&mut *transaction` to sqlx.
pub struct Transaction<'a>(MappedMutexGuard<'a, PgConnection>);

impl<'a> Transaction<'a> {
    pub(super) fn new(
        slot: MutexGuard<'a, Option<OpenTransaction>>,
        open: OpenTransaction,
    ) -> Self {
        Self(MutexGuard::map(slot, |slot| slot.insert(open).connection()))
    }
}

impl Deref for Transaction<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.0
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.0
    }
}

/// Unless it is ended in good order, its backend is terminated: a statement may still be running
/// there, and a connection in an unknown state must not go back to the pool.
pub(crate) struct OpenTransaction {
    transaction: Option<PoolConnection<Postgres>>,
    backend: Option<store::Backend>,
    store: Store,
}

impl OpenTransaction {
    pub fn connection(&mut self) -> &mut PgConnection {
        self.transaction.as_mut().expect("it is only taken when `self` is consumed")
    }

    pub async fn end(mut self, commit: bool, worker: i64) -> Result<(), store::Error> {
        store::transaction_end(self.connection(), commit, worker).await?;
        self.transaction = None;
        Ok(())
    }

    /// Keeps the connection if it answers at once: a new one costs far more than a step.
    pub async fn roll_back(self, worker: i64) {
        let _ = tokio::time::timeout(ROLLBACK_TIMEOUT, self.end(false, worker)).await;
    }
}

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        let Some(connection) = self.transaction.take() else { return };
        let connection = connection.detach();
        if let (Some(backend), Ok(runtime)) = (self.backend, tokio::runtime::Handle::try_current())
        {
            let store = self.store.clone();
            runtime.spawn(async move {
                // If this fails, closing the connection ends the transaction all the same, only
                // later.
                let _ = store::backend_terminate(&store, backend).await;
                drop(connection);
            });
        }
    }
}
