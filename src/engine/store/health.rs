//! What `doctor` asks the database.

use std::time::Duration;

use super::{Result, Store};

/// The name of each worker that died or froze in the last day, and whether one on its host has
/// started since.
pub(crate) async fn workers_dead(store: &Store) -> Result<Vec<(String, bool)>> {
    let query = sqlx::query_as(
        "SELECT name, EXISTS (
             SELECT FROM stepwell.workers later
             WHERE later.id > w.id AND later.started_at > w.lease_until - interval '15 s'
                 AND split_part(later.name, ':', 1) = split_part(w.name, ':', 1)
                 AND later.machines ?& ARRAY(SELECT jsonb_object_keys(w.machines)))
         FROM stepwell.workers w
         WHERE CASE WHEN ended_at IS NULL THEN id NOT IN (SELECT id FROM stepwell.live_workers)
                    ELSE fate IN ('died', 'froze') AND ended_at > now() - interval '1 day' END
         ORDER BY id",
    );
    Ok(query.fetch_all(store).await?)
}

/// Machine, state and count of open items at a step that no live worker serves, and the command
/// that starts one.
pub(crate) async fn items_unserved(store: &Store) -> Result<Vec<(String, String, i64, String)>> {
    let query = sqlx::query_as(
        "SELECT *, stepwell.worker_command(machine, state) FROM (
             SELECT machine, state, sum(count)::bigint FROM stepwell.tallies
             WHERE status IN ('ready', 'waiting') GROUP BY 1, 2 HAVING sum(count) > 0) open
         WHERE NOT EXISTS (SELECT FROM stepwell.live_workers w
         WHERE w.machines -> machine -> 'steps' ? state)
         ORDER BY 1, 2",
    );
    Ok(query.fetch_all(store).await?)
}

/// Everything that has kept vacuum from removing dead rows for longer than `limit`: what it is, and
/// how to end it.
pub(crate) async fn vacuum_blockers(
    store: &Store,
    limit: Duration,
) -> Result<Vec<(String, String)>> {
    // Another role's times are hidden, so its age is judged by the transactions since.
    let query = sqlx::query_as(
        "SELECT format('the transaction of process %s (user %s, %L) has been open for %s', pid,
         usename, application_name,
                 coalesce(date_trunc('second', now() - xact_start)::text, 'a long time')),
             format('finish it, or end it with: SELECT pg_terminate_backend(%s)', pid)
         FROM pg_stat_activity
         WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
             AND coalesce(backend_xmin, backend_xid) IS NOT NULL
             AND coalesce(xact_start < now() - make_interval(secs => $1),
                 age(coalesce(backend_xmin, backend_xid)) > 100000)
         UNION ALL
         SELECT format('the prepared transaction %L was never finished', gid), 'commit it or roll \
         it back'
         FROM pg_prepared_xacts WHERE database = current_database() AND prepared < now() - \
         make_interval(secs => $1)
         UNION ALL
         SELECT format('the replication slot %s lags far behind', slot_name), 'let its standby \
         catch up, or drop the slot'
         FROM pg_replication_slots WHERE age(xmin) > 100000",
    );
    Ok(query.bind(limit.as_secs_f64()).fetch_all(store).await?)
}

/// Each channel whose last message could not be sent, with the error.
pub(crate) async fn alerts_failing(store: &Store) -> Result<Vec<(String, String)>> {
    Ok(sqlx::query_as("SELECT channel, error FROM stepwell.alerts WHERE error IS NOT NULL")
        .fetch_all(store)
        .await?)
}

/// Names one cycle of waits, if there is any among a thousand waiting items.
pub(crate) async fn wait_cycle(store: &Store) -> Result<Option<String>> {
    // A cycle passes through an item that names another, or through one that has its group's turn.
    let query = sqlx::query_scalar(
        "SELECT format('%s: %s', stepwell.typed(machine, key), why)
         FROM stepwell.items i, stepwell.why_cycle(i) why
         WHERE why IS NOT NULL AND id = ANY (ARRAY(
             (SELECT DISTINCT item_id FROM stepwell.awaited ORDER BY 1 LIMIT 500)
             UNION
             (SELECT id FROM stepwell.items
              WHERE group_key IS NOT NULL AND status = 'waiting' AND waits_for = 'children'
              LIMIT 500)))
         LIMIT 1",
    );
    Ok(query.persistent(false).fetch_optional(store).await?)
}
