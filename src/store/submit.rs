use serde::Serialize;
use sqlx::PgExecutor;

use super::{Result, Store};
use crate::NewItem;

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
    let query = sqlx::query_as("SELECT id, effect FROM stepwell.submit_many($1)");
    Ok(query.bind(sqlx::types::Json(items)).fetch_all(executor).await?)
}

impl Store {
    /// Submits `items` in one transaction. See [`submit`].
    pub async fn submit(&self, items: &[NewItem]) -> Result<Vec<Submitted>> {
        let mut transaction = self.begin().await?;
        // In turns: two submitters with the same keys in another order would deadlock.
        sqlx::query("SELECT pg_advisory_xact_lock(stepwell.lock_key('submit'))").execute(&mut *transaction).await?;
        let submitted = submit(&mut *transaction, items).await?;
        transaction.commit().await?;
        Ok(submitted)
    }
}
