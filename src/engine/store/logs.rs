//! What an item's steps have printed, and where its time went.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{Fenced, Result, Store};
use crate::engine::text::span;

/// One attempt at a step, as the writer of a log.
#[derive(Clone)]
pub(crate) struct Author {
    pub row: Fenced,
    pub state: String,
    pub attempt: i32,
}

/// A row of `stepwell.logs`. It need not end with a line.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct LogPiece {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub state: String,
    pub attempt: i32,
    pub text: String,
}

/// In seconds, since the item was first submitted.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct TimeSpent {
    pub at_work: f64,
    /// Ready, with no worker on it.
    pub in_line: f64,
    /// For its time, its group, other items, a person or a callback.
    pub waiting: f64,
}

impl fmt::Display for TimeSpent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [at_work, in_line, waiting] = [self.at_work, self.in_line, self.waiting].map(span);
        write!(f, "{at_work} at work, {in_line} in line, {waiting} waiting")
    }
}

/// Puts pieces together, with a heading wherever another attempt begins.
#[derive(Default)]
pub(crate) struct LogLayout {
    attempt: Option<(String, i32)>,
    is_in_line: bool,
}

impl LogLayout {
    pub fn text_for(&mut self, piece: &LogPiece) -> String {
        let LogPiece { state, attempt, text, .. } = piece;
        let was_in_line = std::mem::replace(&mut self.is_in_line, !text.ends_with('\n'));
        if self.attempt.replace((state.clone(), *attempt)) == self.attempt {
            return text.clone();
        }
        format!("{}--- {state}, attempt {attempt}\n{text}", if was_in_line { "\n" } else { "" })
    }
}

/// False if the item is locked, so that it is worth another try.
pub(crate) async fn log_add(
    store: &Store,
    author: &Author,
    text: &str,
    is_repeated: bool,
) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT stepwell.log_add($1, $2, $3, $4, $5)");
    let query = query.bind(author.row.id).bind(&author.state).bind(author.attempt);
    Ok(query.bind(text).bind(is_repeated).fetch_one(store).await?)
}

impl Store {
    /// The first `limit` pieces of an item's log whose ids are above `after`.
    pub(crate) async fn log(&self, item: i64, after: i64, limit: i64) -> Result<Vec<LogPiece>> {
        let query = sqlx::query_as(
            "SELECT * FROM stepwell.logs WHERE item_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        );
        Ok(query.bind(item).bind(after).bind(limit).fetch_all(self).await?)
    }

    /// The machine and key of each branch that the item has, as they are typed in a command.
    pub(crate) async fn branches_typed(&self, item: i64) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT stepwell.typed(b.machine, b.key) FROM stepwell.items i, stepwell.machines m,
                 LATERAL (SELECT * FROM stepwell.items WHERE (machine, key) = (m.name, i.key)) b
             WHERE i.id = $1 AND starts_with(m.name, i.machine || '.') ORDER BY b.id",
        );
        Ok(query.bind(item).fetch_all(self).await?)
    }

    /// About the last so many characters of an item's log.
    pub(crate) async fn log_end(&self, item: i64, chars: i32) -> Result<Vec<LogPiece>> {
        let query = sqlx::query_as(
            "SELECT id, at, state, attempt, right(text, ($2 - later)::integer) AS text FROM (
                 SELECT *, sum(length(text)) OVER (ORDER BY id DESC) - length(text) AS later
                 FROM stepwell.logs WHERE item_id = $1) sized
             WHERE later < $2 ORDER BY id",
        );
        Ok(query.bind(item).bind(chars).fetch_all(self).await?)
    }

    /// The time of an attempt that was cut short is not known, and counts nowhere.
    pub(crate) async fn time_spent(&self, item: i64) -> Result<TimeSpent> {
        let query = sqlx::query_as(
            "WITH events (id, at, took, status) AS (
                 SELECT id, at, date_part('epoch', duration), status
                 FROM stepwell.history WHERE item_id = $1
                 UNION ALL
                 SELECT NULL, now(), CASE WHEN status = 'running' AND isfinite(updated_at)
                     THEN date_part('epoch', now() - updated_at) ELSE 0 END, status
                 FROM stepwell.items WHERE id = $1
             ), gaps AS (
                 SELECT took, lag(status) OVER path AS stood,
                     date_part('epoch', at - lag(at) OVER path) AS length
                 FROM events WINDOW path AS (ORDER BY id NULLS LAST))
             SELECT coalesce(sum(took), 0) AS at_work,
                 coalesce(sum(length - took)
                     FILTER (WHERE stood IN ('ready', 'running') AND length > took), 0) AS in_line,
                 coalesce(sum(greatest(length - coalesce(took, 0), 0))
                     FILTER (WHERE stood = 'waiting'), 0) AS waiting
             FROM gaps",
        );
        Ok(query.bind(item).fetch_one(self).await?)
    }
}
