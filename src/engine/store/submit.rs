use std::collections::HashSet;

use serde::Serialize;
use sqlx::{PgExecutor, types::Json};

use super::{NewItem, Result, Store, connection::BEGIN_POOLED};
use crate::engine::store;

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
        let mut transaction = self.begin().await?;
        // Someone's open transaction may hold one of the keys all night.
        sqlx::raw_sql("SET LOCAL lock_timeout = '30s'").execute(&mut *transaction).await?;
        let submitted = submit(&mut *transaction, items).await?;
        transaction.commit().await?;
        Ok(submitted)
    }
}

/// Finds the keys that one file gives twice. They are kept in a temporary table, so that a file
/// of any length needs no more memory here.
pub(crate) struct SeenKeys(sqlx::PgConnection);

impl SeenKeys {
    pub async fn new(store: &Store) -> Result<Self> {
        let mut connection = store::acquire(&store.pool).await?.detach();
        if store.is_pooled {
            // Only a transaction keeps it on one server connection. It ends with the connection.
            sqlx::raw_sql(BEGIN_POOLED).execute(&mut connection).await?;
        }
        sqlx::raw_sql(
            r#"CREATE TEMPORARY TABLE seen (key text COLLATE "C" PRIMARY KEY,
            content bigint, line bigint)"#,
        )
        .execute(&mut connection)
        .await?;
        Ok(Self(connection))
    }

    /// Takes each row's key, a hash of its content, and its line. Returns the lines whose key
    /// came before with other content, each with that earlier line.
    pub async fn conflicts(
        &mut self,
        keys: &[&str],
        contents: &[i64],
        lines: &[i64],
    ) -> Result<Vec<(i64, i64)>> {
        let add =
            sqlx::query("INSERT INTO seen SELECT * FROM unnest($1, $2, $3) ON CONFLICT DO NOTHING");
        let added = add.bind(keys).bind(contents).bind(lines).execute(&mut self.0).await?;
        if added.rows_affected() == keys.len() as u64 {
            return Ok(Vec::new());
        }
        let query = sqlx::query_as(
            "SELECT given.line, first.line FROM unnest($1, $2, $3) given (key, content, line),
                 LATERAL (SELECT * FROM seen WHERE key = given.key OFFSET 0) first
             WHERE first.content <> given.content",
        );
        Ok(query
            .persistent(false)
            .bind(keys)
            .bind(contents)
            .bind(lines)
            .fetch_all(&mut self.0)
            .await?)
    }
}
