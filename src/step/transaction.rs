//! The transaction that a step writes in, and that its transition commits.

use std::ops::{Deref, DerefMut};

use sqlx::{PgConnection, Postgres, pool::PoolConnection};
use tokio::sync::{MappedMutexGuard, MutexGuard};

use super::Services;
use crate::{Store, store};

/// A connection inside the transition's transaction. Pass `&mut *transaction` to sqlx.
pub struct Transaction<'a>(MappedMutexGuard<'a, PgConnection>);

impl<'a> Transaction<'a> {
    pub(super) fn new(slot: MutexGuard<'a, Option<OpenTransaction>>, open: OpenTransaction) -> Self {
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
    pub(super) async fn begin(services: &Services) -> Result<Self, store::Error> {
        let connection = services.transactions.acquire().await?;
        let mut open = Self { transaction: Some(connection), backend: None, store: services.store.clone() };
        open.backend = Some(store::transaction_begin(open.connection()).await?);
        Ok(open)
    }

    pub fn connection(&mut self) -> &mut PgConnection {
        self.transaction.as_mut().expect("it is only taken when `self` is consumed")
    }

    pub async fn end(mut self, commit: bool, worker: i64) -> Result<(), store::Error> {
        store::transaction_end(self.connection(), commit, worker).await?;
        self.transaction = None;
        Ok(())
    }
}

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        let Some(connection) = self.transaction.take() else { return };
        let connection = connection.detach();
        if let (Some(backend), Ok(runtime)) = (self.backend, tokio::runtime::Handle::try_current()) {
            let store = self.store.clone();
            runtime.spawn(async move {
                // If this fails, closing the connection ends the transaction all the same, only later.
                let _ = store::backend_terminate(&store, backend).await;
                drop(connection);
            });
        }
    }
}
