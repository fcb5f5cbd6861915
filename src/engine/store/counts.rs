//! Counts and summaries over many items.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{Result, Status, Store};

/// Finding an error's cause takes up to 30 µs, and a page must be quick.
pub(crate) const RECENT_FAILURES: i64 = 4000;

/// How many items stand at one state with one status.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct Count {
    /// The machine's name.
    pub machine: String,
    /// The state.
    pub state: String,
    /// The status.
    pub status: Status,
    /// How many.
    pub count: i64,
    /// Seconds since the one that has stood here longest last moved. Null for finished and
    /// cancelled items.
    #[sqlx(default)]
    pub oldest_seconds: Option<f64>,
}

/// Items with like messages: failed ones, say, whose errors differ only in keys and long numbers.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct Cause {
    /// The machine's name.
    pub machine: String,
    /// The step that failed.
    pub state: String,
    /// How many items.
    pub count: i64,
    /// Picks these items as a filter's `cause`, together with the machine, the state and their
    /// status.
    #[sqlx(default)]
    pub cause: String,
    /// One of them.
    pub example_key: String,
    /// Its error.
    pub example_error: String,
    /// Its machine and key, as they are typed after a command.
    #[serde(skip)]
    pub(crate) example_typed: String,
}

/// An item that has not ended, and why.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Wait {
    machine: String,
    key: String,
    pub why: String,
    /// Its machine and key, as they are typed after a command.
    #[serde(skip)]
    pub typed: String,
}

/// A live worker.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct WorkerRow {
    /// Its host and process id.
    pub name: String,
    /// When it joined.
    pub started_at: DateTime<Utc>,
    /// How many items it holds.
    pub running: i64,
    /// The machines that it serves.
    pub machines: Vec<String>,
    /// What it has been unable to do for some seconds, such as to record its steps.
    pub trouble: Option<String>,
}

/// The children are looked up for each member. As a join that is planned while no item had a
/// parent, it would compare each child with each other.
macro_rules! with_family {
    ($query:expr) => {
        concat!(
            "WITH RECURSIVE family AS (
                 SELECT id, machine, key, state, status, status_message, waits_for
                 FROM stepwell.items WHERE id = ANY ($1)
                 UNION
                 SELECT child.* FROM family, LATERAL (
                     SELECT id, machine, key, state, status, status_message, waits_for
                     FROM stepwell.items WHERE parent_id = family.id OFFSET 0) child) ",
            $query
        )
    };
}

macro_rules! counts {
    ($items:literal) => {
        concat!(
            "SELECT c.* FROM (",
            $items,
            ") c
             LEFT JOIN stepwell.machines m ON m.name = c.machine
             ORDER BY c.machine, array_position(m.steps || m.finals, state::text COLLATE \
             \"default\"), state, status"
        )
    };
}

macro_rules! causes {
    ($items:literal) => {
        concat!(
            "SELECT machine, state, count(*), stepwell.cause_id(key, status_message) AS cause,
             min(key) AS example_key,
                 (min(ARRAY[key, coalesce(status_message, '')]))[2] AS example_error,
                 stepwell.typed(machine, min(key)) AS example_typed
             FROM ",
            $items,
            " AND status = 'failed'
             GROUP BY 1, 2, 4 ORDER BY 3 DESC, 1, 2, 5 LIMIT $2"
        )
    };
}

impl Store {
    /// Counts of all items, or of one machine's, with states in the machine's order.
    pub async fn counts(&self, machine: Option<&str>) -> Result<Vec<Count>> {
        let query = sqlx::query_as(counts!(
            "SELECT *, CASE WHEN status NOT IN ('finished', 'cancelled') THEN
                 date_part('epoch', clock_timestamp() - stepwell.oldest(machine, state,
                     status)) END AS oldest_seconds
             FROM stepwell.counts() WHERE (machine = $1 OR $1 IS NULL) AND machine <> ALL ($2)"
        ));
        Ok(query.persistent(false).bind(machine).bind(&self.unseen).fetch_all(self).await?)
    }

    /// Counts of these items and all their descendants.
    pub(crate) async fn family_counts(&self, items: &[i64]) -> Result<Vec<Count>> {
        let query = sqlx::query_as(with_family!(counts!(
            "SELECT machine, state, status, count(*) FROM family GROUP BY 1, 2, 3"
        )));
        self.fetch_by_index(query.bind(items)).await
    }

    /// The `limit` commonest causes of failure. It reads every failed item.
    pub async fn causes(&self, machine: Option<&str>, limit: i64) -> Result<Vec<Cause>> {
        self.causes_among(machine, limit, i64::MAX).await
    }

    /// The same, for a page that must be quick. Of more than 4,000 failed items, it takes each
    /// step's share of that number from its newest, and at least 200.
    pub(crate) async fn recent_causes(
        &self,
        machine: Option<&str>,
        limit: i64,
    ) -> Result<Vec<Cause>> {
        self.causes_among(machine, limit, RECENT_FAILURES).await
    }

    async fn causes_among(
        &self,
        machine: Option<&str>,
        limit: i64,
        most: i64,
    ) -> Result<Vec<Cause>> {
        let query = sqlx::query_as(causes!(
            "(SELECT *, greatest(ceil(count::numeric * $3 / sum(count) OVER ()), 200) AS share
             FROM stepwell.counts()
              WHERE status = 'failed' AND machine <> ALL ($4)
                  AND ($1 IN (machine, stepwell.owner_of(machine)) OR $1 IS NULL)) p,
             unnest(ARRAY[p.state, stepwell.queue_of(p.state, 2)]) q, LATERAL (
                 SELECT key, status_message FROM stepwell.items
                 WHERE status = 'failed' AND machine = p.machine AND queue BETWEEN q AND q
                 ORDER BY queue DESC, id DESC LIMIT p.share) i
             WHERE true"
        ));
        let mut transaction = self.begin_without_jit().await?;
        let query = query.persistent(false).bind(machine).bind(limit).bind(most).bind(&self.unseen);
        let causes = query.fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(causes)
    }

    /// The `limit` commonest causes of failure among these items and their descendants.
    pub(crate) async fn family_causes(&self, items: &[i64], limit: i64) -> Result<Vec<Cause>> {
        let query = sqlx::query_as(with_family!(causes!("family WHERE true")));
        self.fetch_by_index(query.bind(items).bind(limit)).await
    }

    /// The `limit` commonest causes for which these items and their descendants went on by
    /// `on_failure`.
    pub(crate) async fn family_diversions(&self, items: &[i64], limit: i64) -> Result<Vec<Cause>> {
        let query = sqlx::query_as(with_family!(causes!(
            "(SELECT machine, n.state, key, error AS status_message, 'failed' AS status
              FROM family, LATERAL (SELECT * FROM stepwell.incidents
              WHERE item_id = family.id OFFSET 0) n
              WHERE kind = 'diverted') diverted WHERE true"
        )));
        self.fetch_by_index(query.bind(items).bind(limit)).await
    }

    /// Up to `limit` waiting or ready items among these and their descendants.
    pub(crate) async fn family_waits(&self, items: &[i64], limit: i64) -> Result<Vec<Wait>> {
        let query = sqlx::query_as(with_family!(
            "SELECT machine, key, why, stepwell.typed(machine, key) FROM stepwell.why
             WHERE id = ANY (ARRAY(
                 SELECT id FROM family WHERE status IN ('ready', 'waiting')
                 ORDER BY waits_for IN ('children', 'group') NULLS FIRST, id LIMIT $2))
             ORDER BY id"
        ));
        self.fetch_by_index(query.bind(items).bind(limit)).await
    }

    /// For each final state, how many of these items and their descendants finished with a message,
    /// and one of them.
    pub(crate) async fn family_remarks(&self, items: &[i64]) -> Result<Vec<Cause>> {
        let query = sqlx::query_as(with_family!(
            "SELECT machine, state, count(*), min(key) AS example_key, (min(ARRAY[key,
             status_message]))[2] AS example_error,
                 stepwell.typed(machine, min(key)) AS example_typed
             FROM family WHERE status = 'finished' AND status_message IS NOT NULL
             GROUP BY 1, 2 ORDER BY 1, 2"
        ));
        self.fetch_by_index(query.bind(items)).await
    }

    /// The workers that are alive.
    pub async fn workers(&self) -> Result<Vec<WorkerRow>> {
        let query = sqlx::query_as(
            "SELECT name, started_at, trouble, ARRAY(SELECT jsonb_object_keys(machines)
             ORDER BY 1) AS machines,
                 (SELECT count(*) FROM stepwell.items WHERE status = 'running'
                 AND worker_id = w.id AND machine <> ALL ($1)) AS running
             FROM stepwell.live_workers w ORDER BY id",
        );
        Ok(query.persistent(false).bind(&self.unseen).fetch_all(self).await?)
    }
}

pub(crate) async fn tallies_fold(store: &Store) -> Result<()> {
    sqlx::query("SELECT stepwell.tallies_fold()").execute(store).await?;
    Ok(())
}
