//! How much the workers did in each minute of the last day.

use chrono::{DateTime, Utc};

use super::{Result, Store};

/// Attempts at one step.
#[derive(Clone, Default, serde::Serialize, sqlx::FromRow)]
pub(crate) struct Activity {
    pub machine: String,
    pub state: String,
    pub attempts: i64,
    pub errors: i64,
    pub seconds: f64,
}

pub(crate) async fn activity_add(store: &Store, steps: &[Activity]) -> Result<()> {
    // In order, so that two workers cannot deadlock.
    let query = sqlx::query(
        "WITH pruned AS (
             DELETE FROM stepwell.activity WHERE ctid = ANY (ARRAY(
                 SELECT ctid FROM stepwell.activity WHERE minute < now() - interval '25 hours' FOR
                     UPDATE SKIP LOCKED)))
         INSERT INTO stepwell.activity AS a
         SELECT date_trunc('minute', now()), machine, state, attempts, errors, seconds
         FROM jsonb_populate_recordset(NULL::stepwell.activity, $1) ORDER BY machine, state
         ON CONFLICT (minute, machine, state) DO UPDATE
         SET attempts = a.attempts + excluded.attempts, errors = a.errors + excluded.errors,
             seconds = a.seconds + excluded.seconds",
    );
    query.bind(sqlx::types::Json(steps)).execute(store).await?;
    Ok(())
}

/// The start, attempts and errors of the last `count` periods of `minutes` each.
pub(crate) async fn activity_over_time(
    store: &Store,
    machine: Option<&str>,
    minutes: i32,
    count: i32,
) -> Result<Vec<(DateTime<Utc>, i64, i64)>> {
    let query = sqlx::query_as(
        "SELECT start, sums.* FROM make_interval(mins => $2) period, generate_series($3 - 1, 0,
         -1) back,
             LATERAL (SELECT date_bin(period, now(), '2000-01-01Z') - period * back AS start)
                 begins,
             LATERAL (
                 SELECT coalesce(sum(attempts), 0)::bigint, coalesce(sum(errors), 0)::bigint
                 FROM stepwell.activity
                 WHERE minute >= start AND minute < start + period
                 AND coalesce(machine = $1, true) AND machine <> ALL ($4)) sums
         ORDER BY start",
    );
    Ok(query
        .persistent(false)
        .bind(machine)
        .bind(minutes)
        .bind(count)
        .bind(&store.unseen)
        .fetch_all(store)
        .await?)
}

/// The last day's sums for each step of a machine.
pub(crate) async fn activity_by_step(store: &Store, machine: &str) -> Result<Vec<Activity>> {
    let query = sqlx::query_as(
        "SELECT machine, state, sum(attempts)::bigint AS attempts, sum(errors)::bigint AS errors,
         sum(seconds) AS seconds
         FROM stepwell.activity WHERE machine = $1 AND minute > now() - interval '24 hours'
         GROUP BY 1, 2",
    );
    Ok(query.bind(machine).fetch_all(store).await?)
}
