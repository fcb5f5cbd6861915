//! All of the engine's SQL, and the private Postgres.

mod act;
mod alerts;
mod claim;
mod error;
mod filter;
mod health;
mod held;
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
pub(crate) use alerts::*;
pub(crate) use claim::*;
pub use error::Error;
pub use filter::{Filter, Status};
pub(crate) use health::*;
pub(crate) use held::*;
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

/// What the store's methods return.
pub type Result<T> = std::result::Result<T, Error>;

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// A database that holds Stepwell's schema. Clones share one pool.
#[derive(Clone)]
pub struct Store {
    pool: PgPool,
    actor: String,
}

impl Store {
    pub(crate) async fn connect(options: PgConnectOptions) -> Result<Self> {
        // A pool would keep trying, and then report only that it timed out.
        let connection = tokio::time::timeout(CONNECT_PATIENCE, options.connect())
            .await
            .map_err(|_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()))??;
        connection.close().await?;
        Ok(Self::lazy(options, PgPoolOptions::new().max_connections(4)))
    }

    pub(crate) fn lazy(options: PgConnectOptions, pool: PgPoolOptions) -> Self {
        let pool = pool.connect_lazy_with(options.disable_statement_logging());
        Self { pool, actor: String::new() }
    }

    /// The same store, with `actor` recorded in the history for what is done through it.
    #[must_use]
    pub fn acting_as(mut self, actor: impl Into<String>) -> Self {
        self.actor = actor.into();
        self
    }

    /// The pool, for queries of your own.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    async fn begin(&self) -> Result<sqlx::PgTransaction<'static>> {
        // A task of its own, because a `begin` dropped halfway leaves its connection in a transaction.
        let pool = self.pool.clone();
        let begun = tokio::spawn(async move { pool.begin().await }).await;
        let mut transaction = begun.map_err(|_| sqlx::Error::WorkerCrashed)??;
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
