//! The connection by which a worker is known to be alive, and on which it hears of work.

use std::time::Duration;

use serde_json::Value;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};

use super::{Result, Store};

/// The rescuer finds a worker's backends by this name.
pub(crate) fn application_name(worker: i64) -> String {
    format!("stepwell worker {worker}")
}

/// Holds the worker's advisory lock for as long as it lasts.
pub(crate) struct Lifeline {
    listener: PgListener,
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
    pub async fn join(options: PgConnectOptions, name: &str, machines: &Value, lease: Duration) -> Result<Self> {
        let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(Duration::from_secs(2));
        let store = Store::lazy(options, pool);
        let mut listener = PgListener::connect_with(&store.pool).await?;
        // A new connection would not hold the lock.
        listener.eager_reconnect(false);
        listener.listen("stepwell").await?;
        let query = sqlx::query_as(
            "SELECT stepwell.worker_join($1, $2, make_interval(secs => $3)), (SELECT id FROM stepwell.installation)",
        );
        let (worker, installation) =
            query.bind(name).bind(machines).bind(lease.as_secs_f64()).fetch_one(&mut listener).await?;
        // This connection is idle between beats by design.
        sqlx::query("SELECT set_config('application_name', $1, false), set_config('idle_session_timeout', '0', false)")
            .bind(application_name(worker))
            .execute(&mut listener)
            .await?;
        Ok(Self { listener, store, worker, installation })
    }

    /// `None` once the connection is lost.
    pub async fn notice(&mut self) -> Result<Option<Notice>> {
        let notification = self.listener.try_recv().await?;
        Ok(notification.map(|heard| if heard.payload() == "audit" { Notice::Audit } else { Notice::Work }))
    }

    /// False if another worker has already declared this one gone.
    pub async fn renew(&mut self, lease: Duration, machines: Option<&Value>) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE stepwell.workers
             SET lease_until = clock_timestamp() + make_interval(secs => $2), machines = coalesce($3, machines)
             WHERE id = $1 AND ended_at IS NULL",
        );
        let renewed = query.bind(self.worker).bind(lease.as_secs_f64()).bind(machines);
        Ok(renewed.execute(&mut self.listener).await?.rows_affected() == 1)
    }

    pub async fn rescue(&mut self) -> Result<Vec<Rescued>> {
        let query = sqlx::query_as("SELECT * FROM stepwell.rescue($1)");
        Ok(query.bind(self.worker).fetch_all(&mut self.listener).await?)
    }

    /// Ends `worker`, this one or an earlier life of it, at no cost to its items.
    pub async fn leave(&mut self, worker: i64) -> Result<()> {
        let fate = if worker == self.worker { "stopped" } else { "disconnected" };
        let query = sqlx::query("SELECT stepwell.worker_leave($1, $2)");
        query.bind(worker).bind(fate).execute(&mut self.listener).await?;
        Ok(())
    }

    pub async fn close(self) {
        drop(self.listener);
        self.store.pool.close().await;
    }
}
