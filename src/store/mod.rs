//! All of the engine's SQL, and the private Postgres.

mod act;
mod activity;
mod alerts;
pub(crate) mod audit;
mod claim;
mod error;
mod executor;
mod filter;
mod health;
mod held;
mod listing;
mod liveness;
mod look;
mod machines;
mod migrate;
pub(crate) mod private;
mod prune;
mod schedules;
mod settle;
mod submit;
mod tally;

use std::time::Duration;

use sqlx::{
    ConnectOptions, Connection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

pub use act::{Change, Pause};
pub(crate) use activity::*;
pub(crate) use alerts::*;
pub(crate) use claim::*;
pub use error::Error;
pub use filter::{Filter, Status};
pub(crate) use health::*;
pub(crate) use held::*;
pub use listing::ItemPage;
pub(crate) use liveness::*;
pub use look::{HistoryRow, ItemRow};
pub(crate) use machines::*;
pub(crate) use migrate::*;
pub(crate) use prune::*;
pub(crate) use schedules::*;
pub(crate) use settle::*;
pub(crate) use submit::SeenKeys;
pub use submit::{Effect, Submitted, submit};
pub use tally::{Cause, Count, WorkerRow};
pub(crate) use tally::{RECENT_FAILURES, tallies_fold};

/// What the store's methods return.
pub type Result<T> = std::result::Result<T, Error>;

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// A database that holds Stepwell's schema. Clones share one pool. `&Store` is an sqlx executor,
/// for queries of your own.
#[derive(Debug, Clone)]
pub struct Store {
    pool: PgPool,
    /// Behind a pooler in transaction mode, where nothing outlasts a transaction.
    is_pooled: bool,
    actor: String,
}

impl Store {
    pub(crate) async fn connect(options: PgConnectOptions, may_be_pooled: bool) -> Result<Self> {
        // A pool would keep trying, and then report only that it timed out.
        let probe = async {
            if !may_be_pooled {
                return options.connect().await?.close().await.map(|()| false);
            }
            let mut connections = tokio::try_join!(options.connect(), options.connect())?.into();
            let is_pooled = executor::are_pooled(&mut connections).await?;
            futures_util::future::try_join_all(connections.map(Connection::close)).await.map(|_| is_pooled)
        };
        let timed_out = |_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
        let is_pooled = tokio::time::timeout(CONNECT_PATIENCE, probe).await.map_err(timed_out)??;
        Ok(Self::lazy(options, is_pooled, PgPoolOptions::new().max_connections(4)))
    }

    pub(crate) fn lazy(options: PgConnectOptions, is_pooled: bool, pool: PgPoolOptions) -> Self {
        // A named statement would stay behind on a server connection that others get next.
        let options = if is_pooled { options.statement_cache_capacity(0) } else { options };
        Self { pool: pool.connect_lazy_with(options.disable_statement_logging()), is_pooled, actor: String::new() }
    }

    /// The same database through a pool of its own, so that neither can starve the other.
    pub(crate) fn apart(&self, connections: u32) -> Self {
        let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(CONNECT_PATIENCE);
        Self::lazy(PgConnectOptions::clone(&self.pool.connect_options()), self.is_pooled, pool)
    }

    /// The database's clock.
    pub async fn now(&self) -> Result<chrono::DateTime<chrono::Utc>> {
        Ok(sqlx::query_scalar("SELECT now()").fetch_one(self).await?)
    }

    pub(crate) fn is_pooled(&self) -> bool {
        self.is_pooled
    }

    /// The same store, with `actor` recorded in the history for what is done through it.
    #[must_use]
    pub fn acting_as(mut self, actor: impl Into<String>) -> Self {
        self.actor = actor.into();
        self
    }

    /// The pool, to begin transactions of your own.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    /// Whom its edits are recorded under.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// A transaction whose edits are recorded under this store's actor.
    pub async fn begin(&self) -> Result<sqlx::PgTransaction<'static>> {
        let mut transaction = self.begin_plain().await?;
        sqlx::query("SELECT set_config('stepwell.actor', $1, true)")
            .bind(&self.actor)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction)
    }
}

/// `text` as Postgres can store it, cut to about `limit` bytes.
pub(crate) fn storable(text: &str, limit: usize) -> String {
    let kept = &text[..text.floor_char_boundary(limit)];
    kept.replace('\0', "\u{FFFD}") + if kept.len() < text.len() { " […]" } else { "" }
}
