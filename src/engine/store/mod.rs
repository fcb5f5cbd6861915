//! All of the engine's SQL, and the private Postgres.

mod act;
mod activity;
mod alerts;
pub(crate) mod audit;
mod callbacks;
mod claim;
mod connection;
mod counts;
pub(crate) mod database;
mod decisions;
mod drops;
mod error;
mod executor;
mod filter;
mod health;
mod held;
mod listing;
mod liveness;
mod locale;
mod logs;
mod look;
mod machines;
mod migrate;
mod new_item;
mod outlook;
mod pauses;
pub(crate) mod private;
mod prune;
mod schedules;
mod settle;
mod submit;
pub(crate) mod times;
mod troubles;

use sqlx::PgPool;

use crate::engine::secrets;
pub use act::Change;
pub(crate) use act::REACH_MAX;
pub(crate) use activity::*;
pub(crate) use alerts::*;
pub(crate) use callbacks::*;
pub(crate) use claim::*;
pub(crate) use connection::{Server, acquire, connections, pool_lazy};
pub use counts::{Cause, Count, WorkerRow};
pub(crate) use counts::{RECENT_FAILURES, tallies_fold};
pub(crate) use decisions::*;
pub(crate) use drops::*;
pub use error::Error;
pub(crate) use error::ErrorKind;
pub use filter::{Filter, Status};
pub(crate) use health::*;
pub(crate) use held::*;
pub use listing::ItemPage;
pub(crate) use liveness::*;
pub(crate) use locale::locale_statement;
pub(crate) use logs::*;
pub(crate) use look::children_stream;
pub use look::{HistoryRow, ItemRow, WaitsFor};
pub(crate) use machines::*;
pub use migrate::Functions;
pub(crate) use migrate::{Applied, Fit, Schema};
pub use new_item::NewItem;
pub(crate) use outlook::*;
pub use pauses::Pause;
pub(crate) use pauses::Resume;
pub(crate) use prune::*;
pub(crate) use schedules::*;
pub(crate) use settle::*;
pub(crate) use submit::Booking;
pub use submit::{Effect, Submitted, submit};
pub(crate) use troubles::*;

/// What the store's methods return.
pub type Result<T> = std::result::Result<T, Error>;

/// A database that holds Stepwell's schema. Clones share one pool. `&Store` is an sqlx executor,
/// for queries of your own.
#[derive(Debug, Clone)]
pub struct Store {
    pool: PgPool,
    /// Behind a pooler in transaction mode, where nothing outlasts a transaction.
    is_pooled: bool,
    actor: String,
    /// The machines whose items it does not list or count.
    unseen: Vec<String>,
    /// If given, it lists the items of no other machines.
    only: Option<Vec<String>>,
}

impl Store {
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

    pub(crate) fn blind_to(mut self, machines: &[String]) -> Self {
        self.unseen = machines.into();
        self
    }

    pub(crate) fn confined_to(mut self, machines: &[String]) -> Self {
        self.only = Some(machines.into());
        self
    }

    /// Whether it lists this machine's items.
    pub(crate) fn sees(&self, machine: &str) -> bool {
        let has_it = |names: &Vec<String>| names.iter().any(|name| name == machine);
        !has_it(&self.unseen) && self.only.as_ref().is_none_or(has_it)
    }

    /// Adds a condition on the rows `i`, which leaves out the machines that this store does not
    /// see.
    fn push_seen(&self, query: &mut sqlx::QueryBuilder<sqlx::Postgres>) {
        if !self.unseen.is_empty() {
            query.push(" AND i.machine <> ALL (").push_bind(&self.unseen).push(")");
        }
        if let Some(only) = &self.only {
            query.push(" AND i.machine = ANY (").push_bind(only).push(")");
        }
    }

    /// The pool, to begin transactions of your own. Give single queries the store itself, which is
    /// safe behind a pooler.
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

/// `text` as it may be stored: without secrets or NULs, and cut to about `limit` bytes.
pub(crate) fn storable(text: &str, limit: usize) -> String {
    let text = secrets::scrubbed(text);
    let kept = &text[..text.floor_char_boundary(limit)];
    kept.replace('\0', "\u{FFFD}") + if kept.len() < text.len() { " […]" } else { "" }
}

/// One field of each row, to bind as an array.
fn column<'a, Row, T>(rows: &'a [Row], field: impl Fn(&'a Row) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
