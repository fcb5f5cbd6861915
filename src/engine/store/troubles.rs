//! What is wrong and needs a person. Each query reads a bounded sample, however much that is.

use std::time::Duration;

use serde::Serialize;

use super::{Result, Store};

const SAMPLE: i64 = 10_000;

/// One cause of one kind of trouble at one place, however many items it touches.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub(crate) struct Trouble {
    /// `failed`, `diverted`, `postponed`, `looping`, `paused`, `missed`, `waiting` or `reached`.
    pub kind: String,
    pub machine: String,
    /// The state, or for `missed` the cron line.
    pub place: String,
    /// At this place, of any cause.
    pub count: i64,
    pub example_key: Option<String>,
    pub detail: Option<String>,
    #[serde(skip)]
    #[sqlx(default)]
    pub cause: String,
    /// Of this cause, among the newest.
    #[serde(skip)]
    #[sqlx(default)]
    pub like: i64,
}

impl Trouble {
    pub fn is_arrival(&self) -> bool {
        self.kind == "reached"
    }

    pub fn place_identity(&self) -> String {
        format!("{} {} {} ", self.kind, self.machine, self.place)
    }

    pub fn identity(&self) -> String {
        self.place_identity() + &self.cause
    }
}

/// Groups rows of kind, machine, state, count, key, error and at into the 100 latest causes of each
/// place.
macro_rules! by_cause {
    ($sample:literal) => {
        concat!(
            "SELECT * FROM (
                 SELECT kind, machine::text, state::text AS place, max(count) AS count,
                     min(key)::text AS example_key,
                     (min(ARRAY[key, left(error, 500)]))[2] AS detail, cause, count(*) AS like,
                     row_number() OVER (PARTITION BY kind, machine, state
                     ORDER BY max(at) DESC, cause) AS age
                 FROM (",
            $sample,
            ") sample, stepwell.cause_id(key, error) cause GROUP BY kind, machine, state,
             cause) causes
             WHERE age <= 100 ORDER BY kind, count DESC, machine, place, \"like\" DESC"
        )
    };
}

pub(crate) async fn troubles(store: &Store, long_wait: Duration) -> Result<Vec<Trouble>> {
    let failures = failures(store).await?;
    let standstills = standstills(store, long_wait).await?;
    Ok([failures, incidents(store).await?, standstills, arrivals(store).await?].concat())
}

/// Items that wait at a state of `alert_on`, or have finished in one in the last day. The time of
/// the latest arrival stands for the cause.
async fn arrivals(store: &Store) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as(
        "SELECT 'reached' AS kind, machine, place, count, count AS like, cause,
             why.key::text AS example_key, left(why.why, 500) AS detail
         FROM (
             SELECT m.name::text AS machine, s.state AS place, count(*), min(i.id) AS example_id,
                 to_char(max(at) AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISSUS') AS cause
             FROM stepwell.machines m, jsonb_each(m.details) s (state, about), LATERAL (
                 SELECT id, at FROM (
                     SELECT *, coalesce(waiting_since, updated_at) AS at FROM stepwell.items
                     WHERE status = 'waiting' AND machine = m.name AND queue = s.state
                     ORDER BY id LIMIT $1) oldest
                 WHERE waits_for <> 'group' AND waiting_since IS NOT NULL AND attempt = 0
                 UNION ALL
                 SELECT * FROM (
                     SELECT id, updated_at FROM stepwell.items
                     WHERE status = 'finished' AND machine = m.name AND queue = s.state
                     ORDER BY id DESC LIMIT $1) newest
                 WHERE updated_at > now() - interval '1 day') i
             WHERE s.about ? 'alert'
             GROUP BY m.name, s.state) places,
             LATERAL (SELECT key, why FROM stepwell.why WHERE id = example_id OFFSET 0) why
         ORDER BY machine, place",
    );
    let mut transaction = store.begin_without_jit().await?;
    let query = query.persistent(false).bind(SAMPLE);
    let arrivals = query.fetch_all(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(arrivals)
}

async fn failures(store: &Store) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as(by_cause!(
        "SELECT 'failed' AS kind, p.machine, p.state, p.count, i.*
         FROM (SELECT *, greatest(ceil(count::numeric * $1 / sum(count) OVER ()), 200) AS share
               FROM stepwell.counts() WHERE status = 'failed') p,
             unnest(ARRAY[p.state, stepwell.queue_of(p.state, 2)]) q, LATERAL (
                 SELECT key, status_message AS error, run_at AS at FROM stepwell.items
                 WHERE status = 'failed' AND machine = p.machine AND queue = q
                 ORDER BY run_at DESC LIMIT p.share) i"
    ));
    let mut transaction = store.begin_without_jit().await?;
    let failures = query.persistent(false).bind(SAMPLE).fetch_all(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(failures)
}

/// Routes by `on_failure` in the last day, and the items that are put off or slowed now.
pub(crate) async fn incidents(store: &Store) -> Result<Vec<Trouble>> {
    incidents_among(store, SAMPLE).await
}

/// The same, among the newest so many of each kind.
pub(crate) async fn incidents_among(store: &Store, sample: i64) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as(by_cause!(
        "SELECT n.kind, i.machine, n.state, count(*) OVER (PARTITION BY n.kind, i.machine,
         n.state), i.key, n.error, n.at
         FROM (VALUES ('diverted', interval '1 day'), ('postponed', '1 day'), ('looping',
             '1 minute')) k (kind, age),
             LATERAL (
                 SELECT * FROM stepwell.incidents WHERE kind = k.kind AND at > now() - k.age
                 ORDER BY at DESC LIMIT $1) n,
             LATERAL (SELECT * FROM stepwell.items WHERE id = n.item_id OFFSET 0) i
         WHERE n.kind = 'diverted' OR (i.status IN ('ready', 'running', 'waiting')
             AND (n.kind = 'looping' OR (i.setbacks > 0 AND i.state = n.state)))"
    ));
    let mut transaction = store.begin_without_jit().await?;
    let incidents = query.persistent(false).bind(sample).fetch_all(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(incidents)
}

async fn standstills(store: &Store, long_wait: Duration) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as(
        "WITH late AS (
             SELECT p.machine, p.state, i.id FROM stepwell.counts() p, LATERAL (
                 SELECT id, waits_for, coalesce(waiting_since, updated_at) AS since
                 FROM stepwell.items
                 WHERE status = 'waiting' AND machine = p.machine AND queue BETWEEN p.state
                 AND p.state
                 ORDER BY queue, id LIMIT $2) i
             WHERE p.status = 'waiting' AND waits_for <> 'time'
             AND since < now() - make_interval(secs => $1)
             UNION ALL
             SELECT p.machine, p.state, i.id FROM stepwell.counts() p, LATERAL (
                 SELECT id, updated_at FROM stepwell.items WHERE status = 'ready'
                 AND machine = p.machine AND queue = p.state
                 ORDER BY priority DESC, run_at, id LIMIT $2) i
             WHERE p.status = 'ready' AND updated_at < now() - make_interval(secs => $1)
                 AND (stepwell.is_paused(p.machine, p.state) OR NOT EXISTS (
                     SELECT FROM stepwell.live_workers w
                     WHERE w.machines -> p.machine -> 'steps' ? p.state)))
         SELECT 'paused' AS kind, machine::text, state::text AS place, 1::bigint AS count,
             NULL AS example_key,
             left(reason, 500) AS detail
         FROM stepwell.pauses WHERE by_step
         UNION ALL
         SELECT 'missed', machine, cron, sum(missed)::bigint, NULL, NULL FROM stepwell.schedules
         WHERE missed_at > now() - interval '1 day' GROUP BY machine, cron
         UNION ALL
         SELECT 'waiting', w.machine, w.state, w.count, why.key, left(why.why, 500)
         FROM (SELECT machine, state, count(*), min(id) AS id FROM late GROUP BY 1, 2) w,
             LATERAL (SELECT * FROM stepwell.why WHERE id = w.id OFFSET 0) why
         ORDER BY 1, 4 DESC, 2, 3",
    );
    let mut transaction = store.begin_without_jit().await?;
    let query = query.persistent(false).bind(long_wait.as_secs_f64()).bind(SAMPLE);
    let standstills = query.fetch_all(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(standstills)
}
