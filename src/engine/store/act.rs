//! What an operator does. Each change means what its statement in docs/sql.md does, by the same
//! rules.

use std::collections::HashSet;

use sqlx::{Postgres, QueryBuilder};

use super::{Filter, Result, Status, Store, audit::record_for};
use crate::engine::text::counted;

/// Descendants are counted up to so many.
pub(crate) const REACH_MAX: u64 = 100_000;

/// A change to many items. Each leaves out the items that it makes no sense for.
#[derive(Debug, Clone)]
pub enum Change {
    /// Runs the step again, for items that failed, were cancelled, or wait for a time.
    Retry,
    /// Starts again from this state, and runs the children of the steps from there on again.
    /// Cancelled items stay cancelled, and redacted ones go only to a final state.
    Reset(String),
    /// Like [`Self::Reset`], but children that have ended stay as they are.
    ResetKeepingChildren(String),
    /// Stops items that are not finished, and their children.
    Cancel,
    /// Erases the env and error text of items and their descendants, and cancels those not
    /// finished.
    Redact,
}

impl Change {
    pub(crate) fn reset(state: String, keeps_children: bool) -> Self {
        if keeps_children { Self::ResetKeepingChildren(state) } else { Self::Reset(state) }
    }

    /// The state that a reset goes to.
    pub(crate) fn target(&self) -> Option<&str> {
        match self {
            Self::Reset(state) | Self::ResetKeepingChildren(state) => Some(state),
            Self::Retry | Self::Cancel | Self::Redact => None,
        }
    }

    /// As a person would order it, and as it is reported.
    pub(crate) fn verbs(&self) -> (&'static str, &'static str) {
        match self {
            Self::Retry => ("retry", "Retried"),
            Self::Reset(_) | Self::ResetKeepingChildren(_) => ("reset", "Reset"),
            Self::Cancel => ("cancel", "Cancelled"),
            Self::Redact => ("redact", "Redacted"),
        }
    }

    /// `filter` as a person means it: a retry that names neither items nor a status is for the
    /// failed ones, and it reaches failed branches.
    pub(crate) fn narrowed(&self, mut filter: Filter) -> Filter {
        if matches!(self, Self::Retry) && filter.keys.is_none() && filter.ids.is_none() {
            filter.status = filter.status.or(Some(Status::Failed));
        }
        filter.with_failed_branches = matches!(self, Self::Retry) && filter.ids.is_none();
        filter
    }

    /// Narrows the rows `i` to those that it makes sense for.
    fn push_condition(&self, query: &mut QueryBuilder<Postgres>) {
        query.push(self.condition());
        if let Some(state) = self.target() {
            query.push(" AND NOT ");
            push_cannot_run(query, state);
        }
    }

    /// The part of that which the tallies can answer.
    fn condition(&self) -> &'static str {
        match self {
            Self::Retry => {
                " AND (status = 'failed' OR (status = 'cancelled' AND redacted_at IS NULL)
                     OR (status = 'waiting' AND waits_for = 'time'))"
            }
            Self::Reset(_) | Self::ResetKeepingChildren(_) | Self::Redact => "",
            Self::Cancel => " AND status NOT IN ('finished', 'cancelled')",
        }
    }
}

/// A redacted item has no env to run a step with. A final state needs none.
fn push_cannot_run(query: &mut QueryBuilder<Postgres>, state: &str) {
    query.push("(redacted_at IS NOT NULL AND stepwell.state_kind(i.machine, ").push_bind(state);
    query.push(") IS NOT DISTINCT FROM 'step')");
}

impl Store {
    /// Applies `change`, and returns how many items it changed.
    pub async fn change(&self, filter: &Filter, change: &Change) -> Result<u64> {
        let mut query = QueryBuilder::new("");
        match change {
            Change::Redact => query.push("SELECT stepwell.redact(VARIADIC ids)"),
            Change::Retry => query.push("SELECT stepwell.items_change(ids, NULL, 'ready')"),
            Change::Cancel => query.push("SELECT stepwell.items_change(ids, NULL, 'cancelled')"),
            Change::Reset(state) | Change::ResetKeepingChildren(state) => {
                query.push("SELECT stepwell.items_change(ids, ").push_bind(state).push(", NULL)")
            }
        };
        query.push(" FROM (SELECT ARRAY(SELECT id FROM stepwell.items i");
        filter.push_where(&mut query);
        change.push_condition(&mut query);
        query.push(" ORDER BY id FOR NO KEY UPDATE)) locked (ids)");
        let is_one = filter.ids.as_ref().is_some_and(|ids| ids.len() == 1)
            || filter.keys.as_ref().is_some_and(|keys| keys.len() == 1);
        let reach = if is_one { self.change_reach(filter, change).await? } else { 0 };
        let mut transaction = self.begin().await?;
        match change {
            // Locking is quick and changing is not, so workers would otherwise stay ahead of it.
            Change::Cancel => {
                let mut lock = QueryBuilder::new(
                    "SELECT stepwell.cancel_prepare(array_agg(id)) FROM stepwell.items i",
                );
                filter.push_where(&mut lock);
                lock.push(change.condition())
                    .build()
                    .persistent(false)
                    .execute(&mut *transaction)
                    .await?;
            }
            Change::ResetKeepingChildren(_) => {
                sqlx::raw_sql("SET LOCAL stepwell.keep_children = on")
                    .execute(&mut *transaction)
                    .await?;
            }
            _ => {}
        }
        let query = query.build_query_scalar::<i64>().persistent(false);
        let changed = query.fetch_one(&mut *transaction).await?.unsigned_abs();
        if changed > 1 || (changed == 1 && reach > 0) {
            let verb = change.verbs().1.to_lowercase();
            let items = match filter.ids.as_deref() {
                Some([id]) => format!("the item {id}"),
                _ => counted(changed, "item") + &filter.described(),
            };
            let rest = match (change.target(), reach) {
                (Some(state), _) => format!(" to {state}"),
                (None, 0) => String::new(),
                (None, reach) => format!(" and {}", counted(reach, "descendant")),
            };
            record_for(&mut transaction, filter, &format!("{verb} {items}{rest}")).await?;
        }
        transaction.commit().await?;
        Ok(changed)
    }

    /// How many items `change` would change.
    pub(crate) async fn change_count(&self, filter: &Filter, change: &Change) -> Result<u64> {
        match (change, filter.status) {
            _ if !filter.is_tallied() => {}
            (Change::Retry, Some(Status::Failed)) => return self.tallied(filter, "").await,
            (Change::Cancel | Change::Redact, _) => {
                return self.tallied(filter, change.condition()).await;
            }
            (Change::Retry, _) => {}
            (Change::Reset(state) | Change::ResetKeepingChildren(state), _) => {
                return self.reset_count(filter, state).await;
            }
        }
        let mut query = QueryBuilder::new("SELECT count(*) FROM stepwell.items i");
        filter.push_where(&mut query);
        change.push_condition(&mut query);
        let count: i64 = query.build_query_scalar().persistent(false).fetch_one(self).await?;
        Ok(count.unsigned_abs())
    }

    /// The tallies, less the few that are redacted and cannot go to `state`.
    async fn reset_count(&self, filter: &Filter, state: &str) -> Result<u64> {
        let mut query = QueryBuilder::new("SELECT count(*) FROM stepwell.items i");
        filter.push_where(&mut query);
        push_cannot_run(query.push(" AND "), state);
        let redacted: i64 = query.build_query_scalar().persistent(false).fetch_one(self).await?;
        Ok(self.tallied(filter, "").await?.saturating_sub(redacted.unsigned_abs()))
    }

    /// How many further items a cancel or a redaction would reach as descendants, up to
    /// [`REACH_MAX`].
    pub(crate) async fn change_reach(&self, filter: &Filter, change: &Change) -> Result<u64> {
        if !matches!(change, Change::Cancel | Change::Redact) {
            return Ok(0);
        }
        let mut query = QueryBuilder::new(
            "WITH RECURSIVE below (id, status) AS (
                 SELECT id, status FROM stepwell.items WHERE parent_id IS NOT NULL
                 AND parent_id IN (SELECT id FROM stepwell.items i",
        );
        filter.push_where(&mut query);
        query.push(change.condition()).push(
            ") UNION SELECT c.id, c.status FROM below b, LATERAL (SELECT id, status
             FROM stepwell.items WHERE parent_id = b.id OFFSET 0) c)
             SELECT count(*) FROM (SELECT FROM below b WHERE NOT EXISTS (SELECT
             FROM stepwell.items i",
        );
        filter.push_where(&mut query);
        query
            .push(" AND i.id = b.id OFFSET 0)")
            .push(change.condition())
            .push(" LIMIT ")
            .push(REACH_MAX)
            .push(") reached");
        let counts: Vec<(i64,)> = self.fetch_by_index(query.build_query_as()).await?;
        Ok(counts.first().map_or(0, |(count,)| count.unsigned_abs()))
    }

    /// Why `change` would leave each item alone that `filter` names by its key.
    pub(crate) async fn change_skips(
        &self,
        filter: &Filter,
        change: &Change,
    ) -> Result<Vec<String>> {
        let mut reasons = Vec::new();
        let (Some(machine), Some(keys)) = (&filter.machine, &filter.keys) else {
            return Ok(reasons);
        };
        let changing: HashSet<String> =
            self.change_preview(filter, change, i64::MAX).await?.1.into_iter().collect();
        for key in keys.iter().filter(|key| !changing.contains(*key)) {
            reasons.push(match self.item(machine, key).await? {
                None => format!("{machine} has no item {key:?}"),
                Some(item) if item.redacted_at.is_some() => {
                    format!(
                        "{key:?} was redacted; it runs again only if it is submitted with new input"
                    )
                }
                Some(item)
                    if item.status == Status::Finished && matches!(change, Change::Retry) =>
                {
                    format!("{key:?} is finished; to run it again, use: stepwell reset --to STATE")
                }
                Some(item) => {
                    format!("{key:?} was left alone: it is {} at {}", item.status, item.state)
                }
            });
        }
        Ok(reasons)
    }

    /// How many items `change` would change, and the keys of the first `limit`.
    pub(crate) async fn change_preview(
        &self,
        filter: &Filter,
        change: &Change,
        limit: i64,
    ) -> Result<(u64, Vec<String>)> {
        let mut query = QueryBuilder::new("SELECT count(*) OVER (), key FROM stepwell.items i");
        filter.push_where(&mut query);
        change.push_condition(&mut query);
        query.push(" ORDER BY id LIMIT ").push_bind(limit);
        let rows: Vec<(i64, String)> =
            query.build_query_as().persistent(false).fetch_all(self).await?;
        let count = rows.first().map_or(0, |(count, _)| count.unsigned_abs());
        Ok((count, rows.into_iter().map(|(_, key)| key).collect()))
    }

    /// Sets keys of one item's env. A step that is running starts again; nothing else does.
    pub async fn merge_env(&self, item: i64, patch: &serde_json::Value) -> Result<()> {
        let mut transaction = self.begin().await?;
        let query = sqlx::query("UPDATE stepwell.items SET env = env || $2 WHERE id = $1");
        query.bind(item).bind(patch).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
