//! What people did that no one item's history shows.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::{Filter, Result, Store};
use crate::engine::machine::owner_of;

/// In the place of a machine, for a line that may tell of any.
const ANY_MACHINE: &str = "*";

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

/// The same for what was done to the items of `filter`. Only those who see them see the line.
pub(crate) async fn record_for(
    transaction: &mut PgConnection,
    filter: &Filter,
    action: &str,
) -> Result<()> {
    let has_names = filter.batch.is_some() || filter.reads_text();
    let machine = filter.machine.as_deref().map(owner_of).or(has_names.then_some(ANY_MACHINE));
    let query = sqlx::query(
        "INSERT INTO stepwell.audit (actor, action, machine) VALUES (stepwell.actor(), $1, $2)",
    );
    query.bind(action).bind(machine).execute(transaction).await?;
    Ok(())
}

/// Newest first.
pub(crate) async fn rows(store: &Store, before: i64, limit: i64) -> Result<Vec<AuditRow>> {
    let query = sqlx::query_as(
        "SELECT id, at, actor, action FROM stepwell.audit
         WHERE id < $1 AND (machine = ANY ($3)) IS NOT TRUE
             AND (machine = $4 AND cardinality($3) > 0) IS NOT TRUE
         ORDER BY id DESC LIMIT $2",
    );
    Ok(query
        .bind(before)
        .bind(limit)
        .bind(&store.unseen)
        .bind(ANY_MACHINE)
        .fetch_all(store)
        .await?)
}
