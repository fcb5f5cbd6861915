use std::time::Duration;

use super::{Result, Store};

/// Prunes among the next keys after `after`. Returns the last key that it looked at, and how many
/// it deleted.
pub(crate) async fn prune(
    store: &Store,
    machine: &str,
    keep: Duration,
    after: &str,
) -> Result<(Option<String>, i64)> {
    let query = sqlx::query_as("SELECT * FROM stepwell.prune($1, make_interval(secs => $2), $3)");
    Ok(query.bind(machine).bind(keep.as_secs_f64()).bind(after).fetch_one(store).await?)
}

pub(crate) async fn leftovers_delete(store: &Store) -> Result<()> {
    sqlx::query("SELECT stepwell.leftovers_delete()").execute(store).await?;
    Ok(())
}
