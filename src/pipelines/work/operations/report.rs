//! How each work stands, for the command and the console.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures_util::Stream;
use serde::Serialize;
use stepwell::{Store, store::Status};

use super::embargo;
use crate::pipelines::work::{clients::target::Target, machines::MACHINE};

pub(crate) const HEADINGS: [&str; 8] =
    ["pid", "state", "status", "message", "repository_id", "validated_at", "rules", "batch"];
const PAGE: i64 = 1000;

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Line {
    pub id: i64,
    pub pid: String,
    pub state: String,
    /// The item's, or `elsewhere` for one that was finished for another repository.
    pub status: String,
    pub message: Option<String>,
    pub repository_id: Option<String>,
    pub validated_at: Option<DateTime<Utc>>,
    pub rules: Option<String>,
    pub batch: Option<String>,
}

impl Line {
    /// In the order of [`HEADINGS`].
    pub fn cells(self) -> Vec<String> {
        let validated_at =
            self.validated_at.map(|time| time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true));
        let optional = [self.message, self.repository_id, validated_at, self.rules, self.batch];
        [self.pid, self.state, self.status]
            .into_iter()
            .chain(optional.map(Option::unwrap_or_default))
            .collect()
    }
}

/// Up to `limit` works after the pid `after`, in order of pid.
pub(crate) async fn page(
    store: &Store,
    target: &dyn Target,
    batch: Option<&str>,
    status: Option<Status>,
    after: &str,
    limit: i64,
) -> anyhow::Result<Vec<Line>> {
    let query = sqlx::query_as(
        "SELECT i.id, key AS pid, state, CASE WHEN is_elsewhere THEN 'elsewhere'
         ELSE status END AS status,
             CASE WHEN is_elsewhere THEN format('it went to %s, and is not yet in %s',
                 env ->> 'target', $2)
                  WHEN w.record ->> 'embargo_release_date' <= $6 THEN concat_ws('; ',
                      format('its embargo ended on %s, and is not lifted yet',
                          w.record ->> 'embargo_release_date'), status_message)
                  ELSE status_message END AS message,
             w.repository_id, w.validated_at, coalesce(w.rules, env ->> 'rules') AS rules, batch
         FROM (SELECT * FROM stepwell.items WHERE machine = $1 AND key > $4 AND ($3::text IS NULL
         OR batch = $3) AND ($7::text IS NULL OR status = $7) ORDER BY key LIMIT $5) i
         LEFT JOIN LATERAL (SELECT * FROM stepwell.works WHERE target = $2
         AND pid = i.key OFFSET 0) w ON true,
             LATERAL (SELECT status = 'finished' AND state <> 'rejected'
             AND env ->> 'target' <> $2 AS is_elsewhere) standing
         ORDER BY key",
    );
    let query = query
        .persistent(false)
        .bind(MACHINE)
        .bind(target.name())
        .bind(batch)
        .bind(after)
        .bind(limit);
    let query = query.bind(embargo::due_by(target).map(|today| today.to_string())).bind(status);
    Ok(query.fetch_all(store).await?)
}

/// The labels of the first hundred batches, by the alphabet.
pub(crate) async fn batches(store: &Store) -> anyhow::Result<Vec<String>> {
    // It leaps from label to label in their index.
    let query = sqlx::query_scalar(
        "WITH RECURSIVE labels (label) AS (
             SELECT min(batch) FROM stepwell.items WHERE batch IS NOT NULL
             UNION ALL
             SELECT (SELECT min(batch) FROM stepwell.items WHERE batch > label)
             FROM labels WHERE label IS NOT NULL)
         SELECT label::text FROM labels
         WHERE (SELECT machine FROM stepwell.items WHERE batch = label LIMIT 1) = $1 LIMIT 100",
    );
    // On a large table, the planner would read rows for the lookups, and spend longer compiling.
    let mut transaction = store.begin().await?;
    sqlx::raw_sql("SET LOCAL jit = off; SET LOCAL enable_seqscan = off")
        .execute(&mut *transaction)
        .await?;
    let labels = query.bind(MACHINE).fetch_all(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(labels)
}

pub(crate) fn pages(
    store: Store,
    target: Arc<dyn Target>,
    batch: Option<String>,
) -> impl Stream<Item = anyhow::Result<Vec<Line>>> + Send {
    futures_util::stream::try_unfold(String::new(), move |after| {
        let store = store.clone();
        let target = target.clone();
        let batch = batch.clone();
        async move {
            let lines = page(&store, &*target, batch.as_deref(), None, &after, PAGE).await?;
            Ok(lines.last().map(|last| last.pid.clone()).map(|last| (lines, last)))
        }
    })
}
