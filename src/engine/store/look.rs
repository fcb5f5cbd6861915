//! Reading items and their history. Rows come as JSON, so that no value typed into one, such as
//! a time of 'infinity', can make it unreadable.

use chrono::{DateTime, Utc};
use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::{PgConnection, types::Json};

use super::{Filter, Result, Status, Store, times};
use crate::engine::store;

/// A row of `stepwell.items`. A time of `infinity` is the last that chrono has.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ItemRow {
    /// The row's id.
    pub id: i64,
    /// The machine's name.
    pub machine: String,
    /// The item's own name.
    pub key: String,
    /// Its name for people, from its env.
    pub title: Option<String>,
    /// The step it is at, or the final state it reached.
    pub state: String,
    /// How it stands at that state.
    pub status: Status,
    /// The last error, or what it waits for.
    pub status_message: Option<String>,
    /// While it waits.
    pub waits_for: Option<WaitsFor>,
    /// A JSON object.
    pub env: Box<RawValue>,
    /// Attempts at this step so far.
    pub attempt: i32,
    /// Higher goes first.
    pub priority: i32,
    /// When it became due, or will.
    #[serde(with = "times::optional", default)]
    pub run_at: Option<DateTime<Utc>>,
    /// The item that created it.
    pub parent_id: Option<i64>,
    /// Its group.
    pub group_key: Option<String>,
    /// The label that it was submitted under.
    pub batch: Option<String>,
    /// When it was first submitted.
    #[serde(with = "store::times")]
    pub created_at: DateTime<Utc>,
    /// When it last changed.
    #[serde(with = "store::times")]
    pub updated_at: DateTime<Utc>,
    /// When its env was erased, unless it has had new input since.
    #[serde(with = "times::optional", default)]
    pub redacted_at: Option<DateTime<Utc>>,
}

/// What a waiting item waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WaitsFor {
    /// Its `run_at`.
    Time,
    /// A person.
    Decision,
    /// The items that it created.
    Children,
    /// Items that it named.
    Items,
    /// Its turn in its group.
    Group,
    /// A POST to its callback URL.
    Callback,
}

/// A row of `stepwell.history`: one attempt at a step, or one act of a person.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistoryRow {
    /// When it was recorded.
    #[serde(with = "store::times")]
    pub at: DateTime<Utc>,
    /// `succeeded`, `errored`, `reset` and so on.
    pub event: String,
    /// The state before.
    pub from_state: Option<String>,
    /// The state after.
    pub to_state: String,
    /// The status after.
    pub status: Status,
    /// The worker or person.
    pub actor: String,
    /// Which attempt at the step it was.
    pub attempt: Option<i32>,
    /// How long the step took.
    pub seconds: Option<f64>,
    /// The outcome that the step or a person chose.
    pub outcome: Option<String>,
    /// The error with its causes.
    pub error: Option<String>,
    /// Where the error arose.
    pub backtrace: Option<String>,
    /// The end of a program's standard error, or a reply's body.
    pub output: Option<String>,
}

/// Each of an item's children as a line of JSON, in the order in which they were first named.
pub(crate) fn children_stream(
    connection: &mut PgConnection,
    parent: i64,
) -> impl Stream<Item = Result<String>> {
    let query = sqlx::query_scalar(
        "SELECT row_to_json(child)::text FROM (
             SELECT id, machine, key, state, status, status_message, env FROM stepwell.children
             WHERE parent_id = $1 ORDER BY id) child",
    );
    query.persistent(false).bind(parent).fetch(connection).map_err(Into::into)
}

impl Store {
    /// The checkpoint that an item's next attempt would get, if it is at `state`.
    pub(crate) async fn checkpoint_at(
        &self,
        machine: &str,
        key: &str,
        state: &str,
    ) -> Result<Option<String>> {
        let query = sqlx::query_scalar(
            "SELECT value::text FROM stepwell.items i
             JOIN stepwell.checkpoints c ON (c.item_id, c.visit) = (i.id, i.visit)
             WHERE (machine, key, state) = ($1, $2, $3) AND value IS NOT NULL",
        );
        Ok(query.bind(machine).bind(key).bind(state).fetch_optional(self).await?)
    }

    /// One item, if it exists.
    pub async fn item(&self, machine: &str, key: &str) -> Result<Option<ItemRow>> {
        Ok(self.items_after(&Filter::item(machine, key), None, 1).await?.pop())
    }

    /// The item with this id, if it exists.
    pub async fn item_by_id(&self, id: i64) -> Result<Option<ItemRow>> {
        Ok(self.items_after(&Filter::all().with_ids([id]), None, 1).await?.pop())
    }

    /// Whether it waits for a child or another item that has failed.
    pub(crate) async fn is_held_by_failure(&self, item: i64) -> Result<bool> {
        let query = sqlx::query_scalar("SELECT stepwell.is_held_by_failure($1)");
        Ok(query.bind(item).fetch_one(self).await?)
    }

    /// Whether it has gone on by `on_failure` or `on_child_failure`, since it last started over.
    pub(crate) async fn has_failed_on_its_way(&self, item: i64) -> Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM stepwell.incidents WHERE item_id = $1 AND kind = \
             'diverted')",
        );
        Ok(query.bind(item).fetch_one(self).await?)
    }

    /// The key of each of these items that exists, in their order.
    pub(crate) async fn keys_of(&self, items: &[i64]) -> Result<Vec<(i64, String)>> {
        let query = sqlx::query_as(
            "SELECT given.id, key::text FROM unnest($1::bigint[]) WITH ORDINALITY given (id, place),
                 LATERAL (SELECT key FROM stepwell.items WHERE id = given.id OFFSET 0) i
             ORDER BY place",
        );
        Ok(query.bind(items).fetch_all(self).await?)
    }

    /// The last `limit` rows of an item's history, oldest first.
    pub async fn history(&self, item: i64, limit: i64) -> Result<Vec<HistoryRow>> {
        let query = sqlx::query_scalar(
            "SELECT to_jsonb(h) || jsonb_build_object('seconds', date_part('epoch', duration))
             FROM stepwell.history h WHERE item_id = $1 ORDER BY id DESC LIMIT $2",
        );
        let rows: Vec<Json<HistoryRow>> = query.bind(item).bind(limit).fetch_all(self).await?;
        Ok(rows.into_iter().rev().map(|row| row.0).collect())
    }

    /// What an item waits for and what to do about it. `None` if there is no such item.
    pub async fn why(&self, item: i64) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT why FROM stepwell.why WHERE id = $1");
        Ok(query.bind(item).fetch_optional(self).await?)
    }

    /// What the step that an item is at has last reported of its progress.
    pub async fn progress(&self, item: i64) -> Result<Option<String>> {
        let query = sqlx::query_scalar(
            "SELECT progress FROM stepwell.items i JOIN stepwell.checkpoints c ON (c.item_id,
             c.visit) = (i.id, i.visit)
             WHERE i.id = $1 AND progress IS NOT NULL",
        );
        Ok(query.bind(item).fetch_optional(self).await?)
    }

    /// The ids of a machine's items that are neither finished nor cancelled.
    pub(crate) async fn open_ids(&self, machine: &str) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM stepwell.items
             WHERE machine = $1 AND (status = 'ready' OR status = 'running'
             OR status IN ('waiting', 'failed'))",
        );
        Ok(query.bind(machine).fetch_all(self).await?)
    }

    /// Refuses a machine or state that is not known, naming those that are.
    pub(crate) async fn ensure_known(&self, machine: &str, state: Option<&str>) -> Result<()> {
        if let Some(only) = self.only.as_ref().filter(|_| !self.sees(machine)) {
            return Err(store::Error::Refused(format!("you review only: {}", only.join(", "))));
        }
        let query = sqlx::query(
            "SELECT (stepwell.machine_named($1)).name, CASE WHEN $2::text IS NOT NULL
                 AND NOT EXISTS (SELECT FROM stepwell.tallies WHERE machine = $1 AND state = $2
                 HAVING sum(count) > 0)
                 THEN stepwell.state_kind_checked($1, $2) END",
        );
        query.persistent(false).bind(machine).bind(state).execute(self).await?;
        Ok(())
    }
}
