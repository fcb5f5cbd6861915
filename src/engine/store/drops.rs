//! What has been taken from hot folders.

use std::time::Duration;

use serde_json::Value;

use super::{Result, Store};

/// Something that has come to rest in a hot folder.
pub(crate) struct Arrival<'a> {
    pub path: &'a str,
    pub name: &'a str,
    pub version: &'a str,
    pub identity: &'a str,
    pub env: Value,
    pub settle: Duration,
    /// Why no step can work on it.
    pub defect: Option<&'a str>,
}

/// The version that was last taken, for each of `paths` that has not been seen empty since.
pub(crate) async fn drops_known(
    store: &Store,
    machine: &str,
    paths: &[&str],
) -> Result<Vec<(String, String)>> {
    let query = "SELECT path::text, version FROM stepwell.drops
        WHERE machine = $1 AND path = ANY ($2) AND NOT is_gone";
    Ok(sqlx::query_as(query).persistent(false).bind(machine).bind(paths).fetch_all(store).await?)
}

pub(crate) async fn drop_take(store: &Store, machine: &str, arrival: Arrival<'_>) -> Result<()> {
    let mut transaction = store.begin().await?;
    sqlx::query("SELECT stepwell.drop_take($1, $2, $3, $4, $5, $6, make_interval(secs => $7), $8)")
        .bind(machine)
        .bind(arrival.path)
        .bind(arrival.name)
        .bind(arrival.version)
        .bind(arrival.identity)
        .bind(arrival.env)
        .bind(arrival.settle.as_secs_f64())
        .bind(arrival.defect)
        .execute(&mut *transaction)
        .await?;
    Ok(transaction.commit().await?)
}

/// Notes that what was at `path` has gone.
pub(crate) async fn drop_gone(
    store: &Store,
    machine: &str,
    path: &str,
    version: &str,
) -> Result<()> {
    let query =
        "UPDATE stepwell.drops SET is_gone = true WHERE (machine, path, version) = ($1, $2, $3)";
    sqlx::query(query).bind(machine).bind(path).bind(version).execute(store).await?;
    Ok(())
}
