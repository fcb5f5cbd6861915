//! What each way of alerting has been told.

use std::time::Duration;

use super::{Result, Store};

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
        "INSERT INTO stepwell.alerts AS a (channel, taken_until)
         VALUES ($1, now() + make_interval(secs => $2))
         ON CONFLICT (channel) DO UPDATE SET taken_until = excluded.taken_until
         WHERE a.taken_until <= now() AND ($3 OR a.due_at <= now())
         RETURNING told, date_part('epoch', now() - told_at) AS told_age, date_part('epoch',
             now() - news_since) AS news_age",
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

pub(crate) async fn alert_turn_end(
    store: &Store,
    channel: &str,
    outcome: AlertOutcome,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.alerts SET taken_until = now(), due_at = now() + make_interval(secs =>
         $2), told = $3,
             news_since = CASE WHEN $4 THEN coalesce(news_since, now()) END,
             told_at = CASE WHEN $5 THEN now() ELSE told_at END, error = $6
         WHERE channel = $1",
    );
    let query = query
        .bind(channel)
        .bind(outcome.again_in.as_secs_f64())
        .bind(outcome.told)
        .bind(outcome.has_news);
    query
        .bind(outcome.sent == Some(Ok(())))
        .bind(outcome.sent.and_then(|sent| sent.err()))
        .execute(store)
        .await?;
    Ok(())
}
