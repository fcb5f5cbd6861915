use std::collections::HashSet;

use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::{PgExecutor, PgTransaction, types::Json};

use super::{NewItem, Result, Store, column};

/// What submitting did to one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Effect {
    /// The key was not known.
    New,
    /// Its input changed, so it starts over.
    Restarted,
    /// It was submitted with the same input before.
    Unchanged,
}

/// A submitted item.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
#[non_exhaustive]
pub struct Submitted {
    /// The row's id.
    pub id: i64,
    /// What became of it.
    pub effect: Effect,
}

/// Submits `items` through any connection or pool. Pass your own transaction, and they are
/// submitted only if it commits. A key that is given twice counts once, with its last input.
pub async fn submit(executor: impl PgExecutor<'_>, items: &[NewItem]) -> Result<Vec<Submitted>> {
    if items.iter().all(|item| item.attachment.is_none()) {
        let query = sqlx::query_as("SELECT id, effect FROM stepwell.submit_many($1)");
        return Ok(query.bind(Json(items)).fetch_all(executor).await?);
    }
    // `submit_many` answers once for each key, in the order of its last mention.
    let mut keys = HashSet::new();
    let last_mentions = items.iter().rev().filter(|item| keys.insert((&item.machine, &item.key)));
    let mut attachments: Vec<Option<&[u8]>> =
        last_mentions.map(|item| item.attachment.as_deref()).collect();
    attachments.reverse();
    let query = sqlx::query_as(
        "WITH submitted AS MATERIALIZED (SELECT * FROM ROWS FROM (stepwell.submit_many($1),
         unnest($2)) s (id, effect, bytes)),
         attached AS (
             INSERT INTO stepwell.attachments SELECT id, bytes FROM submitted
             WHERE bytes IS NOT NULL AND effect <> 'unchanged'
             ON CONFLICT (item_id) DO UPDATE SET bytes = excluded.bytes)
         SELECT id, effect FROM submitted",
    );
    Ok(query.bind(Json(items)).bind(attachments).fetch_all(executor).await?)
}

impl Store {
    /// The [attachment](NewItem::attachment) of each of these items, in order.
    pub async fn attachments(&self, items: &[i64]) -> Result<Vec<Option<Vec<u8>>>> {
        // Planned each time: a plan made while the table was empty would scan it once it is full.
        let query = sqlx::query_scalar(
            "SELECT (SELECT bytes FROM stepwell.attachments WHERE item_id = id) FROM unnest($1) id",
        );
        Ok(query.persistent(false).bind(items).fetch_all(self).await?)
    }

    /// Submits `items` in one transaction. See [`submit`].
    pub async fn submit(&self, items: &[NewItem]) -> Result<Vec<Submitted>> {
        let mut transaction = self.begin_submit().await?;
        let submitted = submit(&mut *transaction, items).await?;
        transaction.commit().await?;
        Ok(submitted)
    }

    async fn begin_submit(&self) -> Result<PgTransaction<'static>> {
        let mut transaction = self.begin().await?;
        // Someone's open transaction may hold one of the keys all night.
        sqlx::raw_sql("SET LOCAL lock_timeout = '30s'").execute(&mut *transaction).await?;
        Ok(transaction)
    }

    /// Begins a submission of `count` items, and takes their ids and places in line at once.
    pub(crate) async fn book(&self, count: usize) -> Result<Booking> {
        let mut transaction = self.begin_submit().await?;
        let query = "SELECT stepwell.tickets_take($1::integer), stepwell.may_write_lots()";
        let query = sqlx::query_as(query).bind(count as i64);
        let (tickets, may_write_lots) = query.fetch_one(&mut *transaction).await?;
        Ok(Booking { transaction, tickets, may_write_lots })
    }
}

/// A submission whose items come before those of any later one, whichever is written first.
/// They are of one machine, and have no attachments.
pub(crate) struct Booking {
    transaction: PgTransaction<'static>,
    tickets: Vec<i64>,
    may_write_lots: bool,
}

impl Booking {
    /// Like [`submit`].
    pub async fn submit(&mut self, items: &[NewItem]) -> Result<Vec<Submitted>> {
        let query = sqlx::query_as("SELECT id, effect FROM stepwell.submit_many($1, NULL, $2)");
        Ok(query.bind(Json(items)).bind(&self.tickets).fetch_all(&mut *self.transaction).await?)
    }

    /// Quicker, since it looks for no key, but may be refused if one is known.
    pub async fn insert(&mut self, items: &[NewItem]) -> Result<Vec<Submitted>> {
        if !self.may_write_lots {
            return self.submit(items).await;
        }
        sqlx::query("SELECT stepwell.lot_add($1, $2, $3, $4, $5, $6, $7, $8)")
            .bind(items.first().map(|item| &item.machine))
            .bind(&self.tickets)
            .bind(column(items, |item| &item.key))
            .bind(column(items, |item| item.env.as_deref().map_or("{}", RawValue::get)))
            .bind(column(items, |item| item.priority.unwrap_or_default()))
            .bind(column(items, |item| item.group_key.as_deref()))
            .bind(column(items, |item| item.run_at))
            .bind(column(items, |item| item.batch.as_deref()))
            .execute(&mut *self.transaction)
            .await?;
        Ok(self.tickets.iter().map(|&id| Submitted { id, effect: Effect::New }).collect())
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}

impl Store {
    /// The known items that these would start over. It changes nothing.
    pub(crate) async fn would_restart(&self, items: &[NewItem]) -> Result<Vec<Submitted>> {
        let query = sqlx::query_scalar(
            "SELECT i.id FROM unnest($1::text[], $2::text[], $3::text[]) given (machine, key, env),
                 LATERAL (SELECT * FROM stepwell.items
                     WHERE (machine, key) = (given.machine, given.key) OFFSET 0) i
             WHERE stepwell.is_new_input(given.env::jsonb, i.input_hash, i.redacted_at)",
        );
        let machines = Vec::from_iter(items.iter().map(|item| item.machine.as_str()));
        let keys = Vec::from_iter(items.iter().map(|item| item.key.as_str()));
        let envs = Vec::from_iter(items.iter().map(|item| item.env.as_ref().map(|env| env.get())));
        let ids: Vec<i64> = query.bind(machines).bind(keys).bind(envs).fetch_all(self).await?;
        Ok(ids.into_iter().map(|id| Submitted { id, effect: Effect::Restarted }).collect())
    }
}
