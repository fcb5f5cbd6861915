//! What an item asks of a person, and their answer.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::{Postgres, QueryBuilder, types::Json};

use super::{Filter, Result, Store, audit::record_for};
use crate::engine::text::counted;

/// An answer to an item that waits for one.
#[derive(Default)]
pub(crate) struct Decision<'a> {
    pub outcome: &'a str,
    /// It is refused if the item's `updated_at` is no longer this.
    pub seen: Option<&'a str>,
    /// A JSON object of the fields to set.
    pub env: Option<&'a RawValue>,
    pub note: Option<&'a str>,
}

/// The fields of the env that an approval names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct DecisionFields {
    pub show: Vec<String>,
    pub edit: Vec<String>,
}

impl Store {
    /// The outcomes that an item waits for a person to pick from. Empty if it does not.
    pub async fn choices(&self, item: i64) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT jsonb_object_keys(stepwell.choices(i)) FROM stepwell.items i
             WHERE id = $1 AND waits_for = 'decision' ORDER BY 1",
        );
        Ok(query.bind(item).fetch_all(self).await?)
    }

    /// None, unless the item waits for a decision.
    pub(crate) async fn decision_fields(&self, item: i64) -> Result<DecisionFields> {
        let query = sqlx::query_scalar(
            "SELECT coalesce(stepwell.step_details(machine, state), '{}') FROM stepwell.items
             WHERE id = $1 AND waits_for = 'decision'",
        );
        let fields: Option<Json<DecisionFields>> = query.bind(item).fetch_optional(self).await?;
        Ok(fields.unwrap_or_default().0)
    }

    /// The ids of up to `limit` of the filter's items above `after` that wait for a decision,
    /// oldest first.
    pub(crate) async fn undecided(
        &self,
        filter: &Filter,
        after: Option<i64>,
        limit: i64,
    ) -> Result<Vec<i64>> {
        let mut query = self.of_undecided("SELECT id", filter);
        query
            .push(" AND id > ")
            .push_bind(after.unwrap_or(i64::MIN))
            .push(" ORDER BY id LIMIT ")
            .push_bind(limit);
        Ok(query.build_query_scalar().persistent(false).fetch_all(self).await?)
    }

    /// `head`, from the filter's items that wait for a decision.
    fn of_undecided(&self, head: &str, filter: &Filter) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(format!("{head} FROM stepwell.items i"));
        filter.push_where(&mut query);
        self.push_seen(&mut query);
        query.push(" AND waits_for = 'decision'");
        query
    }

    /// The machine and state of each step at which they wait, and how many do.
    pub(crate) async fn undecided_by_step(
        &self,
        filter: &Filter,
    ) -> Result<Vec<(String, String, i64)>> {
        let mut query = self.of_undecided("SELECT machine::text, state::text, count(*)", filter);
        query.push(" GROUP BY machine, state ORDER BY machine, state");
        Ok(query.build_query_as().persistent(false).fetch_all(self).await?)
    }

    /// A line for each item that `filter` names by its key, and that would not be answered.
    pub(crate) async fn decide_skips(&self, filter: &Filter) -> Result<Vec<String>> {
        let Some(keys) = &filter.keys else { return Ok(Vec::new()) };
        let mut query = self.of_undecided("SELECT key::text", filter);
        let asking = query.build_query_scalar().persistent(false).fetch_all(self).await?;
        let asking: HashSet<String> = asking.into_iter().collect();
        let others = keys.iter().filter(|key| !asking.contains(*key));
        Ok(others.map(|key| format!("{key:?} does not wait for this decision")).collect())
    }

    /// Gives one answer for all of the filter's items that wait for a decision, and returns how
    /// many they were. With `dry_run` it only checks that it could.
    pub(crate) async fn decide_all(
        &self,
        filter: &Filter,
        outcome: &str,
        note: Option<&str>,
        dry_run: bool,
    ) -> Result<u64> {
        let mut query = self.of_undecided("SELECT stepwell.decide_many(ARRAY(SELECT id", filter);
        query.push(" ORDER BY id FOR NO KEY UPDATE), ").push_bind(outcome);
        query.push(", ").push_bind(note).push(")");
        let mut transaction = self.begin().await?;
        let query = query.build_query_scalar::<i64>().persistent(false);
        let count = query.fetch_one(&mut *transaction).await?.unsigned_abs();
        if count > 1 {
            let items = counted(count, "item") + &filter.described();
            record_for(&mut transaction, filter, &format!("decided {outcome} for {items}")).await?;
        }
        if dry_run { transaction.rollback().await } else { transaction.commit().await }?;
        Ok(count)
    }

    /// Answers an item that waits for a decision.
    pub async fn decide(&self, machine: &str, key: &str, outcome: &str) -> Result<()> {
        self.decide_with(machine, key, Decision { outcome, ..Decision::default() }, false).await
    }

    /// With `dry_run` it only checks that it could.
    pub(crate) async fn decide_with(
        &self,
        machine: &str,
        key: &str,
        Decision { outcome, seen, env, note }: Decision<'_>,
        dry_run: bool,
    ) -> Result<()> {
        if !self.sees(machine) {
            self.ensure_known(machine, None).await?;
        }
        let mut transaction = self.begin().await?;
        let query =
            sqlx::query("SELECT stepwell.decide($1, $2, $3, $4::timestamptz, $5::jsonb, $6)");
        let query = query.bind(machine).bind(key).bind(outcome).bind(seen);
        query.bind(env.map(RawValue::get)).bind(note).execute(&mut *transaction).await?;
        Ok(if dry_run { transaction.rollback().await } else { transaction.commit().await }?)
    }
}
