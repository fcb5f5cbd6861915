//! What people did that no one item's history shows.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::{Result, Store};

#[derive(sqlx::FromRow)]
pub(crate) struct AuditRow {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub action: String,
}

/// Records `action` under the actor of a transaction that `Store::begin` began.
pub(crate) async fn record(transaction: &mut PgConnection, action: &str) -> Result<()> {
    let query =
        sqlx::query("INSERT INTO stepwell.audit (actor, action) VALUES (stepwell.actor(), $1)");
    query.bind(action).execute(transaction).await?;
    Ok(())
}

/// Newest first.
pub(crate) async fn rows(store: &Store, before: i64, limit: i64) -> Result<Vec<AuditRow>> {
    let query = sqlx::query_as(
        "SELECT id, at, actor, action FROM stepwell.audit
         WHERE id < $1 AND (machine = ANY ($3)) IS NOT TRUE ORDER BY id DESC LIMIT $2",
    );
    Ok(query.bind(before).bind(limit).bind(&store.unseen).fetch_all(store).await?)
}
