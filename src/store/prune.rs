use std::time::Duration;

use super::{Result, Store};

/// Looks at the next few keys after `after`, and deletes those that ended more than `keep` ago.
/// Returns the last key that it looked at, and how many it deleted.
///
/// It walks the key index, because an index on the time of ending would slow every transition.
/// An item stays while its parent or a child is open: the parent may still read it or make it again.
pub(crate) async fn prune(store: &Store, machine: &str, keep: Duration, after: &str) -> Result<(Option<String>, i64)> {
    let query = sqlx::query_as(
        "WITH page AS MATERIALIZED (
             SELECT id, key FROM stepwell.items WHERE machine = $1 AND key > $3 ORDER BY key LIMIT 500
         ), expired AS MATERIALIZED (
             SELECT i.id FROM stepwell.items i
             WHERE i.id = ANY (ARRAY(SELECT id FROM page))
                 AND i.status IN ('finished', 'cancelled') AND i.updated_at < now() - make_interval(secs => $2)
                 AND coalesce((SELECT status FROM stepwell.items WHERE id = i.parent_id), 'finished') IN ('finished', 'cancelled')
                 AND NOT EXISTS (
                     SELECT FROM stepwell.items c
                     WHERE c.parent_id = i.id AND c.status IN ('ready', 'running', 'waiting', 'failed') OFFSET 0)
                 AND (i.updated_at < now() - interval '1 hour' OR NOT EXISTS (SELECT FROM stepwell.pings WHERE item_id = i.id))
             FOR UPDATE SKIP LOCKED
         ), deleted AS (
             DELETE FROM stepwell.items WHERE id = ANY (ARRAY(TABLE expired)) RETURNING id)
         SELECT (SELECT max(key) FROM page), (SELECT count(*) FROM deleted)",
    );
    Ok(query.persistent(false).bind(machine).bind(keep.as_secs_f64()).bind(after).fetch_one(store).await?)
}
