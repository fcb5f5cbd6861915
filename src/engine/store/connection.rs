//! Connections that behave the same on any server, whatever its defaults and limits.

use std::time::Duration;

use sqlx::{
    ConnectOptions, Connection, PgPool, PgTransaction, Postgres,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use super::{Result, Store, executor};

const CONNECTIONS_AMPLE: i64 = 50;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A session keeps the settings that it began with, read-only among them, so none is kept for long.
const LIFETIME: Duration = Duration::from_secs(120);
const IDLE_LOOK_EVERY: Duration = Duration::from_millis(25);
const SERVER_VERSION_LEAST: i32 = 140_000;

/// A statement that sets what the engine's SQL relies on, for the transaction (`"true"`) or the
/// session.
macro_rules! engine_settings {
    ($is_local:literal) => {
        concat!(
            "SELECT count(set_config(name, value, ",
            $is_local,
            ")) FROM (VALUES
                 ('default_transaction_isolation', 'read committed'),
                 ('statement_timeout', '0'),
                 ('lock_timeout', '0'),
                 ('transaction_timeout', '0'),
                 ('idle_in_transaction_session_timeout', '0'),
                 ('idle_session_timeout', '0'),
                 ('standard_conforming_strings', 'on'),
                 ('array_nulls', 'on'),
                 ('transform_null_equals', 'off'),
                 ('synchronous_commit', CASE WHEN current_setting('synchronous_commit') LIKE 'off'
                 THEN 'on' END)
             ) wanted (name, value) WHERE current_setting(name, true) <> value"
        )
    };
}

const SETTINGS_FOR_SESSION: &str = engine_settings!("false");
pub(super) const SETTINGS_FOR_TRANSACTION: &str = engine_settings!("true");
/// Behind a pooler a session's settings would stay with a server connection that others get next.
pub(super) const BEGIN_POOLED: &str =
    concat!("BEGIN ISOLATION LEVEL READ COMMITTED; ", engine_settings!("true"));

/// What decides whether Stepwell can work on a server.
#[derive(sqlx::FromRow)]
pub(crate) struct Server {
    version: i32,
    pub encoding: String,
    fires_triggers: bool,
    pub is_read_only: bool,
}

impl Server {
    pub async fn of(store: &Store) -> Result<Self> {
        let query = sqlx::query_as(
            "SELECT current_setting('server_version_num')::integer AS version,
                 current_setting('server_encoding') AS encoding,
                 current_setting('session_replication_role') <> 'replica' AS fires_triggers,
                 current_setting('transaction_read_only')::boolean AS is_read_only",
        );
        Ok(query.fetch_one(store).await?)
    }

    /// Why nothing at all can be done there.
    pub fn unfit(&self) -> Option<String> {
        if self.version < SERVER_VERSION_LEAST {
            return Some(format!(
                "runs PostgreSQL {}; Stepwell needs 14 or later",
                self.version / 10_000
            ));
        }
        let advice = "has session_replication_role = replica, which turns off the triggers that \
            Stepwell needs; reset it";
        (!self.fires_triggers).then(|| advice.into())
    }

    pub fn is_utf8(&self) -> bool {
        self.encoding == "UTF8"
    }
}

/// By the tightest of the server's, the database's and the role's limits.
#[derive(Clone, Copy, sqlx::FromRow)]
pub(crate) struct Connections {
    pub most: i64,
    pub used: i64,
}

impl Connections {
    /// How many may be opened while some stay free for people and for other workers' own needs.
    pub fn spare(self) -> i64 {
        self.most - self.used - (self.most / 10).max(3)
    }

    /// Under a low limit every pool is smaller, so that some connections are left for the steps.
    pub fn are_ample(self) -> bool {
        self.most >= CONNECTIONS_AMPLE
    }
}

pub(crate) async fn connections(database: impl sqlx::PgExecutor<'_>) -> Result<Connections> {
    let query = sqlx::query_as(
        "SELECT most::bigint, used FROM (
             SELECT count(*) AS of_server, count(*) FILTER (WHERE datname = current_database()) AS
                 of_database,
                 count(*) FILTER (WHERE usename = session_user) AS of_role
             FROM pg_stat_activity WHERE datname IS NOT NULL AND usename IS NOT NULL) open,
             pg_database d, pg_roles r, LATERAL (VALUES
                 (current_setting('max_connections')::integer
                     - current_setting('superuser_reserved_connections')::integer, of_server),
                 (d.datconnlimit, of_database),
                 (r.rolconnlimit, of_role)) limits (most, used)
         WHERE d.datname = current_database() AND r.rolname = session_user AND most >= 0
         ORDER BY most - used LIMIT 1",
    );
    Ok(query.persistent(false).fetch_one(database).await?)
}

impl Store {
    pub(crate) async fn connect(options: PgConnectOptions, may_be_pooled: bool) -> Result<Self> {
        // A pool would keep trying, and then report only that it timed out.
        let probe = async {
            let mut first = options.connect().await?;
            // In a transaction, since it may be a pooler that answers.
            let mut transaction = first.begin().await?;
            let are_ample = connections(&mut *transaction).await?.are_ample();
            transaction.rollback().await?;
            if !may_be_pooled {
                first.close().await?;
                return Ok((false, are_ample));
            }
            let mut both = [first, options.connect().await?];
            let is_pooled = executor::are_pooled(&mut both).await?;
            futures_util::future::try_join_all(both.map(Connection::close)).await?;
            Result::Ok((is_pooled, are_ample))
        };
        let timed_out = |_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
        let (is_pooled, are_ample) =
            tokio::time::timeout(CONNECT_TIMEOUT, probe).await.map_err(timed_out)??;
        Ok(Self::lazy(
            options,
            is_pooled,
            PgPoolOptions::new().max_connections(if are_ample { 4 } else { 2 }),
        ))
    }

    pub(crate) fn lazy(options: PgConnectOptions, is_pooled: bool, pool: PgPoolOptions) -> Self {
        let pool = match is_pooled {
            true => pool,
            false => pool.after_connect(|connection, _| {
                Box::pin(async move {
                    sqlx::raw_sql(SETTINGS_FOR_SESSION).execute(connection).await.map(drop)
                })
            }),
        };
        Self {
            pool: pool_lazy(options, is_pooled, pool),
            is_pooled,
            actor: String::new(),
            unseen: Vec::new(),
            only: None,
        }
    }

    /// The same database through a pool of its own, so that neither can starve the other.
    pub(crate) fn apart(&self, connections: u32) -> Self {
        let pool =
            PgPoolOptions::new().max_connections(connections).acquire_timeout(CONNECT_TIMEOUT);
        Self::lazy(PgConnectOptions::clone(&self.pool.connect_options()), self.is_pooled, pool)
    }

    pub(super) async fn begin_plain(&self) -> sqlx::Result<PgTransaction<'static>> {
        let connection = acquire(&self.pool).await?;
        let statement = self.is_pooled.then(|| sqlx::SqlSafeStr::into_sql_str(BEGIN_POOLED));
        // A task of its own, because a `begin` dropped halfway leaves its connection in a
        // transaction.
        tokio::spawn(PgTransaction::begin(connection, statement))
            .await
            .map_err(|_| sqlx::Error::WorkerCrashed)?
    }
}

/// A pool whose sessions keep the server's own settings.
pub(crate) fn pool_lazy(options: PgConnectOptions, is_pooled: bool, pool: PgPoolOptions) -> PgPool {
    // A named statement would stay behind on a server connection that others get next.
    let options = if is_pooled { options.statement_cache_capacity(0) } else { options };
    pool.max_lifetime(LIFETIME).connect_lazy_with(options.disable_statement_logging())
}

/// A connection of the pool. While the server has none to spare, sqlx keeps asking it for a new one
/// and overlooks those that come back, so this looks for them.
pub(crate) async fn acquire(pool: &PgPool) -> sqlx::Result<PoolConnection<Postgres>> {
    let returned = async {
        loop {
            tokio::time::sleep(IDLE_LOOK_EVERY).await;
            // Taken in this way, it has not had the pool's test.
            if let Some(mut connection) = pool.try_acquire()
                && connection.ping().await.is_ok()
            {
                return connection;
            }
        }
    };
    let mut asking = Box::pin(pool.acquire());
    let acquired = tokio::select! {
        biased;
        acquired = &mut asking => acquired,
        connection = returned => {
            // It may be connecting. Dropped, it would leave the pool as small as it was, and the
            // next call would connect again, until a busy server had time for nothing else.
            tokio::spawn(asking);
            Ok(connection)
        }
    };
    match acquired {
        Err(error) => Err(Box::pin(explained(pool, error)).await),
        connection => connection,
    }
}

/// A pool that times out does not say what the server answered, so this asks once more.
pub(super) async fn explained(pool: &PgPool, error: sqlx::Error) -> sqlx::Error {
    if !matches!(error, sqlx::Error::PoolTimedOut) {
        return error;
    }
    match tokio::time::timeout(CONNECT_TIMEOUT / 10, pool.connect_options().connect()).await {
        Ok(Err(cause)) => cause,
        _ => sqlx::Error::Io(std::io::Error::new(
            std::io::ErrorKind::TimedOut,
            "no connection came free in time",
        )),
    }
}
