//! What a step may do in the database while it holds its item.

use std::{collections::HashSet, time::Duration};

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::{Result, Store, connection::SETTINGS_FOR_TRANSACTION};
use crate::engine::store;

/// A row, and the token that proves that it is still ours.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Fenced {
    pub id: i64,
    pub fence: i64,
}

impl Fenced {
    pub(super) fn columns(rows: &[Self]) -> (Vec<i64>, Vec<i64>) {
        rows.iter().map(|row| (row.id, row.fence)).unzip()
    }
}

/// Those of `rows` that have been taken away or deleted.
pub(crate) async fn claims_lost(store: &Store, rows: &[Fenced]) -> Result<Vec<Fenced>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let (ids, fences) = Fenced::columns(rows);
    let query = sqlx::query_scalar("SELECT stepwell.held($1, $2, false)");
    let held: HashSet<i64> =
        query.bind(ids).bind(fences).fetch_all(store).await?.into_iter().collect();
    Ok(rows.iter().filter(|row| !held.contains(&row.id)).copied().collect())
}

pub(crate) async fn checkpoint_load(
    store: &Store,
    item: i64,
    visit: i64,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "SELECT value::text FROM stepwell.checkpoints WHERE item_id = $1 AND visit = $2
         AND value IS NOT NULL",
    );
    Ok(query.bind(item).bind(visit).fetch_optional(store).await?)
}

/// False if the item is no longer ours.
pub(crate) async fn checkpoint_save(
    store: &Store,
    row: Fenced,
    value: Option<String>,
    progress: Option<String>,
) -> Result<bool> {
    let query = sqlx::query(
        "INSERT INTO stepwell.checkpoints AS c
         SELECT id, visit, $3::jsonb, $4 FROM stepwell.items WHERE id = $1 AND fence = $2 FOR SHARE
         ON CONFLICT (item_id) DO UPDATE SET visit = excluded.visit,
             value = coalesce(excluded.value, CASE WHEN c.visit = excluded.visit THEN c.value END),
             progress = coalesce(excluded.progress, CASE WHEN c.visit = excluded.visit
             THEN c.progress END)",
    );
    let saved = query.persistent(false).bind(row.id).bind(row.fence).bind(value).bind(progress);
    Ok(saved.execute(store).await?.rows_affected() == 1)
}

pub(super) fn permit_rate_name(permit: &str) -> String {
    format!("permit {permit}")
}

/// Takes a turn of a permit, or else returns how long it is until there is one.
pub(crate) async fn permit_try(
    store: &Store,
    name: &str,
    spacing: Duration,
) -> Result<Option<Duration>> {
    let query = sqlx::query_scalar("SELECT stepwell.turn_try($1, $2)");
    let seconds: Option<f64> =
        query.bind(permit_rate_name(name)).bind(spacing.as_secs_f64()).fetch_one(store).await?;
    Ok(seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default()))
}

pub(crate) async fn permit_close(store: &Store, name: &str, time: Duration) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.rates AS r VALUES ($1, now() + make_interval(secs => $2))
         ON CONFLICT (name) DO UPDATE SET opens_at = excluded.opens_at, spacing = NULL
         WHERE excluded.opens_at > r.opens_at",
    );
    query.bind(permit_rate_name(name)).bind(time.as_secs_f64()).execute(store).await?;
    Ok(())
}

pub(crate) async fn lock_take(store: &Store, name: &str, holders: &[Fenced]) -> Result<bool> {
    let (ids, fences) = Fenced::columns(holders);
    let query = sqlx::query_scalar("SELECT stepwell.lock_take($1, $2, $3)");
    Ok(query.bind(name).bind(ids).bind(fences).fetch_one(store).await?)
}

/// A server process in one particular transaction.
#[derive(Clone, Copy, sqlx::FromRow)]
pub(crate) struct Backend {
    pid: i32,
    began_at: DateTime<Utc>,
}

/// `settings` is a statement that takes the place of the engine's own.
pub(crate) async fn transaction_begin(
    connection: &mut PgConnection,
    settings: Option<&str>,
) -> Result<Backend> {
    // At a stricter level, the transition would not see that its item has been taken away.
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; {}",
        settings.unwrap_or(SETTINGS_FOR_TRANSACTION)
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(begin)).execute(&mut *connection).await?;
    Ok(sqlx::query_as("SELECT pg_backend_pid() AS pid, now() AS began_at")
        .fetch_one(connection)
        .await?)
}

/// Whether `statements` leave nothing in a transaction that the next item would meet.
pub(crate) async fn may_share_transaction(store: &Store, statements: &str) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT stepwell.may_share_transaction($1)");
    Ok(query.bind(statements).fetch_one(store).await?)
}

/// Waits until no other transaction has this turn, and keeps it to the end of this one.
pub(crate) async fn turn_take(connection: &mut PgConnection, name: &str) -> Result<()> {
    let query = sqlx::query("SELECT pg_advisory_xact_lock(stepwell.lock_key('convoy ' || $1))");
    query.bind(name).execute(connection).await?;
    Ok(())
}

pub(crate) async fn transaction_end(
    connection: &mut PgConnection,
    commit: bool,
    worker: i64,
) -> Result<()> {
    // The next step on this connection must not inherit a search_path, a temporary table or a lock.
    // Behind a pooler, a reset also undoes what was asked for on connecting.
    let ending = format!(
        "{}; RESET ROLE; RESET ALL; DISCARD TEMP; CLOSE ALL; UNLISTEN *; \
         SELECT pg_advisory_unlock_all();
         SET application_name = '{}'; SET client_encoding = 'UTF8'; SET TimeZone = 'UTC'",
        if commit { "COMMIT" } else { "ROLLBACK" },
        store::application_name(worker),
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(ending)).execute(connection).await?;
    Ok(())
}

pub(crate) async fn backend_terminate(store: &Store, backend: Backend) -> Result<()> {
    sqlx::query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND xact_start = $2",
    )
    .bind(backend.pid)
    .bind(backend.began_at)
    .execute(store)
    .await?;
    Ok(())
}
