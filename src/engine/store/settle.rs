//! Recording how steps ended.

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::Value;
use sqlx::{PgConnection, PgExecutor, postgres::types::PgInterval};

use super::{Fenced, NewItem, Result, Status, Store, column, connection::SETTINGS_FOR_TRANSACTION};

/// How an attempt ended, as the history has it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Succeeded,
    Errored,
    Waited,
    Paused,
    Interrupted,
    Postponed,
}

impl Ending {
    /// In the order of their declaration.
    pub const ALL: [Self; 6] = [
        Self::Succeeded,
        Self::Errored,
        Self::Waited,
        Self::Paused,
        Self::Interrupted,
        Self::Postponed,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Errored => "errored",
            Self::Waited => "waited",
            Self::Paused => "paused",
            Self::Interrupted => "interrupted",
            Self::Postponed => "postponed",
        }
    }
}

/// What most steps do not need. `stepwell.settle` goes by which keys there are, so empty ones are
/// left out.
#[derive(Default, Serialize)]
pub(crate) struct Extra {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<NewItem>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_children: bool,
    /// The `machine` and `key` of each item that it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backtrace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<&'static str>,
    /// For the column `wait`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Value>,
    /// In seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// The seconds that a lap of a loop adds to its debt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lap: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incident: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pause: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub callback: bool,
}

impl Extra {
    /// `None` if there is nothing in it.
    pub fn json(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|json| json != "{}")
    }
}

/// One item's part of a settle.
#[derive(Debug, Clone)]
pub(crate) struct Settlement {
    pub row: Fenced,
    /// `None` hands back a step that never started.
    pub ending: Option<Ending>,
    /// `None` stays at the step.
    pub state: Option<String>,
    /// `Running` keeps the claim.
    pub status: Status,
    pub duration: Option<Duration>,
    /// The whole new env, if it changed.
    pub env: Option<Arc<str>>,
    /// An [`Extra`] as JSON.
    pub extra: Option<String>,
}

impl Settlement {
    pub fn hand_back(row: Fenced) -> Self {
        Self {
            row,
            ending: None,
            state: None,
            status: Status::Ready,
            duration: None,
            env: None,
            extra: None,
        }
    }

    pub fn size(&self) -> usize {
        self.env.as_deref().map_or(0, str::len) + self.extra.as_deref().map_or(0, str::len)
    }
}

/// Returns the ids that were not changed, each with whether it was only locked.
pub(crate) async fn settle(
    executor: impl PgExecutor<'_>,
    actor: &str,
    batch: &[Settlement],
) -> Result<Vec<(i64, bool)>> {
    let interval =
        |time: Duration| PgInterval { months: 0, days: 0, microseconds: time.as_micros() as i64 };
    let query = sqlx::query_as("SELECT * FROM stepwell.settle($1, $2, $3, $4, $5, $6, $7, $8, $9)")
        .bind(actor)
        .bind(column(batch, |one| one.row.id))
        .bind(column(batch, |one| one.row.fence))
        .bind(column(batch, |one| one.ending.map(Ending::as_str)))
        .bind(column(batch, |one| one.state.as_deref()))
        .bind(column(batch, |one| one.status.as_str()))
        .bind(column(batch, |one| one.duration.map(interval)))
        .bind(column(batch, |one| one.env.as_deref()))
        .bind(column(batch, |one| one.extra.as_deref()));
    Ok(query.fetch_all(executor).await?)
}

/// Hands back rows that run under this worker's name without its knowing, as after a lost reply.
pub(crate) async fn strays_hand_back(store: &Store, worker: i64, held: &[i64]) -> Result<()> {
    let query = sqlx::query(
        "SELECT FROM (
             SELECT array_agg(id) AS ids, array_agg(fence) AS fences, array_agg('ready'::text) AS
                 statuses
             FROM stepwell.items
             WHERE status = 'running' AND worker_id = $1 AND id NOT IN (SELECT unnest($2::bigint[]))
             HAVING count(*) > 0) strays,
             stepwell.settle('', ids, fences, NULL, NULL, statuses, NULL, NULL, NULL)",
    );
    query.persistent(false).bind(worker).bind(held).execute(store).await?;
    Ok(())
}

/// Like [`settle`], in a step's own transaction. It waits up to `lock_timeout` for the rows.
pub(crate) async fn settle_own(
    connection: &mut PgConnection,
    actor: &str,
    batch: &[Settlement],
    lock_timeout: Option<Duration>,
) -> Result<Vec<(i64, bool)>> {
    let mut settings = format!("SET LOCAL ROLE NONE; {SETTINGS_FOR_TRANSACTION}");
    if let Some(timeout) = lock_timeout {
        let ids: Vec<i64> = batch.iter().map(|settlement| settlement.row.id).collect();
        settings += &format!(
            "; SET LOCAL lock_timeout = {}; SELECT FROM stepwell.held(ARRAY{ids:?}::bigint[], '{{}}', true)",
            timeout.as_millis()
        );
    }
    sqlx::raw_sql(sqlx::AssertSqlSafe(settings)).execute(&mut *connection).await?;
    settle(connection, actor, batch).await
}
