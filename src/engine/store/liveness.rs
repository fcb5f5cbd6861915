//! The connection by which a worker is known to be alive, and on which it hears of work.

use std::time::Duration;

use serde_json::Value;
use sqlx::{
    FromRow, Postgres,
    postgres::{PgArguments, PgConnectOptions, PgListener, PgPoolOptions, PgRow},
    query::Query,
};

use super::{Result, Store, connection::explained};

/// The rescuer finds a worker's backends by this name.
pub(crate) fn application_name(worker: i64) -> String {
    format!("stepwell worker {worker}")
}

/// Holds the worker's advisory lock for as long as it lasts. Behind a pooler, where a session
/// is not its own, it has only the lease.
pub(crate) struct Lifeline {
    listener: Option<PgListener>,
    store: Store,
    pub worker: i64,
    pub installation: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Notice {
    /// There may be something to claim or to wake.
    Work,
    /// Someone changed a running item or a pause.
    Audit,
}

#[derive(sqlx::FromRow)]
pub(crate) struct Rescued {
    pub worker_name: String,
    pub worker_fate: String,
    pub freed: i32,
}

impl Lifeline {
    pub async fn join(
        options: PgConnectOptions,
        is_pooled: bool,
        name: &str,
        machines: &Value,
        revisions: &Value,
        lease: Duration,
    ) -> Result<Self> {
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .acquire_timeout(Duration::from_secs(if is_pooled { 15 } else { 2 }));
        let store = Store::lazy(options, is_pooled, pool);
        let mut lifeline = Self { listener: None, store, worker: 0, installation: String::new() };
        if !is_pooled {
            let pool = &lifeline.store.pool;
            let listener = match PgListener::connect_with(pool).await {
                Ok(listener) => lifeline.listener.insert(listener),
                Err(error) => return Err(explained(pool, error).await.into()),
            };
            // A new connection would not hold the lock.
            listener.eager_reconnect(false);
            listener.listen("stepwell").await?;
        }
        let join = sqlx::query(
            "SELECT stepwell.worker_join($1, $2, make_interval(secs => $3), $4, $5), id
             FROM stepwell.installation",
        );
        let join = join
            .bind(name)
            .bind(machines)
            .bind(lease.as_secs_f64())
            .bind(!is_pooled)
            .bind(revisions);
        let joined = lifeline.fetch(join).await?;
        let joined = joined.first().ok_or(sqlx::Error::RowNotFound)?;
        (lifeline.worker, lifeline.installation) = FromRow::from_row(joined)?;
        Ok(lifeline)
    }

    async fn fetch(&mut self, query: Query<'_, Postgres, PgArguments>) -> sqlx::Result<Vec<PgRow>> {
        match &mut self.listener {
            Some(listener) => query.fetch_all(listener).await,
            None => query.fetch_all(&self.store).await,
        }
    }

    /// `None` once the connection is lost. Behind a pooler there are no notices, and workers poll.
    pub async fn notice(&mut self) -> Result<Option<Notice>> {
        let Some(listener) = &mut self.listener else { return std::future::pending().await };
        Ok(listener
            .try_recv()
            .await?
            .map(|heard| if heard.payload() == "audit" { Notice::Audit } else { Notice::Work }))
    }

    /// False if another worker has already declared this one gone.
    pub async fn renew(
        &mut self,
        lease: Duration,
        machines: Option<&Value>,
        trouble: Option<&str>,
    ) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE stepwell.workers
             SET lease_until = clock_timestamp() + make_interval(secs => $2),
                 machines = coalesce($3, machines), trouble = $4
             WHERE id = $1 AND ended_at IS NULL RETURNING id",
        );
        let query = query.bind(self.worker).bind(lease.as_secs_f64()).bind(machines).bind(trouble);
        Ok(!self.fetch(query).await?.is_empty())
    }

    pub async fn rescue(&mut self) -> Result<Vec<Rescued>> {
        let rows =
            self.fetch(sqlx::query("SELECT * FROM stepwell.rescue($1)").bind(self.worker)).await?;
        Ok(rows.iter().map(Rescued::from_row).collect::<sqlx::Result<_>>()?)
    }

    /// Ends `worker`, this one or an earlier life of it, at no cost to its items.
    pub async fn leave(&mut self, worker: i64) -> Result<()> {
        let fate = if worker == self.worker { "stopped" } else { "disconnected" };
        self.fetch(sqlx::query("SELECT stepwell.worker_leave($1, $2)").bind(worker).bind(fate))
            .await?;
        Ok(())
    }

    pub async fn close(self) {
        drop(self.listener);
        self.store.pool.close().await;
    }
}
