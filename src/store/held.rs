//! What a step may do in the database while it holds its item.

use std::{collections::HashSet, time::Duration};

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::{Result, Store};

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
    let held: HashSet<i64> = query.bind(ids).bind(fences).fetch_all(store).await?.into_iter().collect();
    Ok(rows.iter().filter(|row| !held.contains(&row.id)).copied().collect())
}

pub(crate) async fn checkpoint_load(store: &Store, item: i64, visit: i64) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "SELECT value::text FROM stepwell.checkpoints WHERE item_id = $1 AND visit = $2 AND value IS NOT NULL",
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
             progress = coalesce(excluded.progress, CASE WHEN c.visit = excluded.visit THEN c.progress END)",
    );
    let saved = query.persistent(false).bind(row.id).bind(row.fence).bind(value).bind(progress);
    Ok(saved.execute(store).await?.rows_affected() == 1)
}

/// Books the next free turn of a permit, and returns how long it is until then.
pub(crate) async fn permit_reserve(store: &Store, name: &str, spacing: Duration) -> Result<Duration> {
    let query = sqlx::query_scalar(
        "INSERT INTO stepwell.rates AS r VALUES ('permit ' || $1, clock_timestamp() + make_interval(secs => $2))
         ON CONFLICT (name) DO UPDATE SET opens_at = greatest(r.opens_at, clock_timestamp()) + make_interval(secs => $2)
         RETURNING date_part('epoch', opens_at - clock_timestamp()) - $2",
    );
    let seconds: f64 = query.bind(name).bind(spacing.as_secs_f64()).fetch_one(store).await?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

pub(crate) async fn permit_close(store: &Store, name: &str, time: Duration) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.rates AS r SELECT 'permit ' || $1, until, until FROM (SELECT now() + make_interval(secs => $2)) t (until)
         ON CONFLICT (name) DO UPDATE
         SET opens_at = greatest(r.opens_at, excluded.opens_at), closed_until = greatest(r.closed_until, excluded.closed_until)",
    );
    query.bind(name).bind(time.as_secs_f64()).execute(store).await?;
    Ok(())
}

pub(crate) async fn permit_is_closed(store: &Store, name: &str) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM stepwell.rates WHERE name = 'permit ' || $1 AND closed_until > now())",
    );
    Ok(query.bind(name).fetch_one(store).await?)
}

pub(crate) async fn lock_take(store: &Store, name: &str, holder: Fenced) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT stepwell.lock_take($1, $2, $3)");
    Ok(query.bind(name).bind(holder.id).bind(holder.fence).fetch_one(store).await?)
}

/// A server process in one particular transaction.
#[derive(Clone, Copy, sqlx::FromRow)]
pub(crate) struct Backend {
    pid: i32,
    began_at: DateTime<Utc>,
}

pub(crate) async fn transaction_begin(connection: &mut PgConnection) -> Result<Backend> {
    sqlx::raw_sql("BEGIN").execute(&mut *connection).await?;
    Ok(sqlx::query_as("SELECT pg_backend_pid() AS pid, now() AS began_at").fetch_one(connection).await?)
}

pub(crate) async fn transaction_end(connection: &mut PgConnection, commit: bool, worker: i64) -> Result<()> {
    // The next step on this connection must not inherit a search_path, a temporary table or a lock.
    // Behind a pooler, a reset also undoes what was asked for on connecting.
    let ending = format!(
        "{}; RESET ROLE; RESET ALL; DISCARD TEMP; CLOSE ALL; UNLISTEN *; SELECT pg_advisory_unlock_all();
         SET application_name = '{}'; SET client_encoding = 'UTF8'; SET TimeZone = 'UTC'",
        if commit { "COMMIT" } else { "ROLLBACK" },
        super::application_name(worker),
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(ending)).execute(connection).await?;
    Ok(())
}

pub(crate) async fn backend_terminate(store: &Store, backend: Backend) -> Result<()> {
    sqlx::query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND xact_start = $2")
        .bind(backend.pid)
        .bind(backend.began_at)
        .execute(store)
        .await?;
    Ok(())
}
