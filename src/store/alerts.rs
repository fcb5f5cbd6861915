//! What is wrong, and what each way of alerting has been told of it.

use std::time::Duration;

use serde::Serialize;

use super::{Result, Store};

/// One kind of trouble at one place, however many items it touches.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub(crate) struct Trouble {
    /// `failed`, `paused`, `missed` or `waiting`.
    pub kind: String,
    pub machine: String,
    /// The state, or for `missed` the cron line.
    pub place: String,
    pub count: i64,
    pub example_key: Option<String>,
    pub detail: Option<String>,
}

impl Trouble {
    pub fn identity(&self) -> String {
        format!("{} {} {}", self.kind, self.machine, self.place)
    }
}

pub(crate) async fn troubles(store: &Store, long_wait: Duration) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as(
        "WITH late AS (
             SELECT machine, state, count(*), min(id) AS id FROM stepwell.items
             WHERE status = 'waiting' AND waits_for <> 'time'
                 AND coalesce(waiting_since, updated_at) < now() - make_interval(secs => $1)
             GROUP BY 1, 2
         ), unserved AS (
             SELECT m.name AS machine, step AS state, r.* FROM stepwell.machines m, unnest(m.steps) step, LATERAL (
                 SELECT count(*), min(id) AS id FROM stepwell.items
                 WHERE status = 'ready' AND machine = m.name AND queue = step COLLATE \"C\"
                     AND updated_at < now() - make_interval(secs => $1)
                     AND (stepwell.is_paused(m.name, step) OR NOT EXISTS (
                         SELECT FROM stepwell.live_workers w WHERE w.machines -> m.name -> 'steps' ? step))) r
             WHERE r.count > 0)
         SELECT 'failed' AS kind, f.machine::text, f.state::text AS place, f.count, i.key::text AS example_key,
             left(i.status_message, 500) AS detail
         FROM (SELECT machine, state, count(*), max(id) AS id FROM stepwell.items WHERE status = 'failed' GROUP BY 1, 2) f
         JOIN stepwell.items i USING (id)
         UNION ALL
         SELECT 'paused', machine, state, 1, NULL, left(reason, 500) FROM stepwell.pauses WHERE by_step
         UNION ALL
         SELECT 'missed', machine, cron, sum(missed)::bigint, NULL, NULL FROM stepwell.schedules
         WHERE missed_at > now() - interval '1 day' GROUP BY machine, cron
         UNION ALL
         SELECT 'waiting', w.machine, w.state, w.count, why.key, left(why.why, 500)
         FROM (
             SELECT machine, state, sum(count)::bigint AS count, min(id) AS id
             FROM (TABLE late UNION ALL TABLE unserved) both_kinds GROUP BY 1, 2) w
         JOIN stepwell.why USING (id)
         ORDER BY 1, 4 DESC, 2, 3",
    );
    Ok(query.persistent(false).bind(long_wait.as_secs_f64()).fetch_all(store).await?)
}

/// What one channel knows. Ages are in seconds.
#[derive(sqlx::FromRow)]
pub(crate) struct AlertTurn {
    pub told: Vec<String>,
    pub told_age: Option<f64>,
    pub news_age: Option<f64>,
}

/// Gives one worker the channel for `lease`, so that no transaction is open while it sends.
/// With `is_urgent` it does not wait for the next regular look, only for a worker that is sending.
pub(crate) async fn alert_turn_take(
    store: &Store,
    channel: &str,
    lease: Duration,
    is_urgent: bool,
) -> Result<Option<AlertTurn>> {
    let query = sqlx::query_as(
        "INSERT INTO stepwell.alerts AS a (channel, taken_until) VALUES ($1, now() + make_interval(secs => $2))
         ON CONFLICT (channel) DO UPDATE SET taken_until = excluded.taken_until
         WHERE a.taken_until <= now() AND ($3 OR a.due_at <= now())
         RETURNING told, date_part('epoch', now() - told_at) AS told_age, date_part('epoch', now() - news_since) AS news_age",
    );
    Ok(query.bind(channel).bind(lease.as_secs_f64()).bind(is_urgent).fetch_optional(store).await?)
}

/// How a turn ended.
pub(crate) struct AlertOutcome {
    pub told: Vec<String>,
    pub has_news: bool,
    /// `None` if there was nothing to send.
    pub sent: Option<std::result::Result<(), String>>,
    pub again_in: Duration,
}

pub(crate) async fn alert_turn_end(store: &Store, channel: &str, outcome: AlertOutcome) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.alerts SET taken_until = now(), due_at = now() + make_interval(secs => $2), told = $3,
             news_since = CASE WHEN $4 THEN coalesce(news_since, now()) END,
             told_at = CASE WHEN $5 THEN now() ELSE told_at END, error = $6
         WHERE channel = $1",
    );
    let query = query.bind(channel).bind(outcome.again_in.as_secs_f64()).bind(outcome.told).bind(outcome.has_news);
    query.bind(outcome.sent == Some(Ok(()))).bind(outcome.sent.and_then(|sent| sent.err())).execute(store).await?;
    Ok(())
}
