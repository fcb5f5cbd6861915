//! What an item asks of a person, and their answer.

use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::types::Json;

use super::{Filter, Result, Store};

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
        let mut query = sqlx::QueryBuilder::new("SELECT id FROM stepwell.items i");
        filter.push_where(&mut query);
        self.push_seen(&mut query);
        query
            .push(" AND waits_for = 'decision' AND id > ")
            .push_bind(after.unwrap_or(i64::MIN))
            .push(" ORDER BY id LIMIT ")
            .push_bind(limit);
        Ok(query.build_query_scalar().persistent(false).fetch_all(self).await?)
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
        let mut transaction = self.begin().await?;
        let query =
            sqlx::query("SELECT stepwell.decide($1, $2, $3, $4::timestamptz, $5::jsonb, $6)");
        let query = query.bind(machine).bind(key).bind(outcome).bind(seen);
        query.bind(env.map(RawValue::get)).bind(note).execute(&mut *transaction).await?;
        Ok(if dry_run { transaction.rollback().await } else { transaction.commit().await }?)
    }
}
