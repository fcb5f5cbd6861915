//! How the items that a `run` needs stand, all as of one moment.

use super::{Result, Store};

#[derive(sqlx::FromRow)]
pub(crate) struct Outlook {
    /// Their ids, as the text of an `int8multirange`.
    pub ids: String,
    pub total: i64,
    pub ended: i64,
    pub failed: i64,
    pub waiting: i64,
    /// The machines that have open ones.
    pub machines: Vec<String>,
    /// "MACHINE STATE" of those that are running, ready and not paused, or due within a minute.
    pub active_places: Vec<String>,
    /// "MACHINE STATE" of the steps with `needs` that a live worker serves.
    pub placed: Vec<String>,
    /// It rises whenever one of them moves.
    pub moves: f64,
    /// The first and last of the nudges that are unread. Any of them may end a wait.
    pub first_nudge: Option<i64>,
    pub last_nudge: Option<i64>,
}

/// Of these items, their descendants, and all that any of those waits for.
pub(crate) async fn outlook(store: &Store, items: &[i64]) -> Result<Outlook> {
    let query = sqlx::query_as(
        "SELECT coalesce(range_agg(int8range(id, id, '[]')), '{}')::text AS ids, count(*) AS total,
             count(*) FILTER (WHERE status IN ('finished', 'cancelled', 'failed')) AS ended,
             count(*) FILTER (WHERE status = 'failed') AS failed,
             count(*) FILTER (WHERE status = 'waiting') AS waiting,
             coalesce(array_agg(DISTINCT machine) FILTER (WHERE status IN ('ready', 'running',
                 'waiting')), '{}') AS machines,
             coalesce(array_agg(DISTINCT machine || ' ' || state) FILTER (WHERE status = 'running'
                 OR (status = 'ready' AND NOT (EXISTS (TABLE stepwell.pauses)
                 AND stepwell.is_paused(machine, state)))
                 OR (waits_for <> 'group' AND run_at < now() + interval '1 minute')),
                     '{}') AS active_places,
             ARRAY(SELECT m.name || ' ' || step
                 FROM stepwell.machines m, unnest(m.steps) step, stepwell.live_workers w
                 WHERE m.details -> step ? 'needs' AND w.machines -> m.name -> 'steps' ? step
             ) AS placed,
             coalesce(sum(fence::float8), 0) AS moves,
             (SELECT min(id) FROM stepwell.nudges) AS first_nudge,
             (SELECT max(id) FROM stepwell.nudges) AS last_nudge
         FROM stepwell.needed_by($1)",
    );
    Ok(query.persistent(false).bind(items).fetch_one(store).await?)
}
