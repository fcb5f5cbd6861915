//! Makes `&Store` an sqlx executor that is safe behind a pooler in transaction mode.
//!
//! sqlx parses a statement in one round trip and runs it in the next, and between the two such
//! a pooler may switch to another server connection. Only a transaction holds it to one.

use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::BoxFuture, stream::BoxStream,
};
use sqlx::{
    Describe, Either, Error, Execute, Executor, FromRow, PgConnection, PgPool, PgTransaction,
    Postgres, Row, SqlStr,
    postgres::{PgArguments, PgQueryResult, PgRow, PgStatement, PgTypeInfo},
    query::QueryAs,
};

use super::{Store, acquire};

impl Store {
    /// For a statement over `counts()`. The planner takes that for 1,000 rows, and would compile
    /// it.
    pub(super) async fn begin_without_jit(&self) -> Result<PgTransaction<'static>, Error> {
        let mut transaction = self.begin_plain().await?;
        sqlx::raw_sql("SET LOCAL jit = off").execute(&mut *transaction).await?;
        Ok(transaction)
    }

    /// For a statement that walks a family. If one parent had all the children when the table was
    /// last analysed, the planner would read the whole table for each member.
    pub(super) async fn fetch_by_index<T>(
        &self,
        query: QueryAs<'_, Postgres, T, PgArguments>,
    ) -> super::Result<Vec<T>>
    where
        T: for<'row> FromRow<'row, PgRow> + Send + Unpin,
    {
        let mut transaction = self.begin_plain().await?;
        sqlx::raw_sql("SET LOCAL jit = off; SET LOCAL enable_seqscan = off")
            .execute(&mut *transaction)
            .await?;
        let rows = query.persistent(false).fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(rows)
    }
}

impl<'c> Executor<'c> for &'c Store {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, Result<Either<PgQueryResult, PgRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        if !self.is_pooled {
            return fetch_many_direct(&self.pool, query);
        }
        let pinned = async move {
            let mut transaction = self.begin_plain().await?;
            let results: Vec<_> = transaction.fetch_many(query).try_collect().await?;
            transaction.commit().await?;
            Ok(futures_util::stream::iter(results).map(Ok))
        };
        pinned.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        if self.is_pooled {
            self.fetch_all(query).map_ok(|rows| rows.into_iter().next()).boxed()
        } else {
            async move { acquire(&self.pool).await?.fetch_optional(query).await }.boxed()
        }
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, Result<PgStatement, Error>>
    where
        'c: 'e,
    {
        self.pool.prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>, Error>>
    where
        'c: 'e,
    {
        self.pool.describe(sql)
    }
}

fn fetch_many_direct<'e, 'q: 'e>(
    pool: &'e PgPool,
    query: impl 'q + Execute<'q, Postgres>,
) -> BoxStream<'e, Result<Either<PgQueryResult, PgRow>, Error>> {
    // The macro that sqlx's own pool streams rows with.
    Box::pin(sqlx_core::try_stream! {
        let mut connection = acquire(pool).await?;
        let mut results = connection.fetch_many(query);
        while let Some(result) = results.try_next().await? {
            r#yield!(result);
        }
        Ok(())
    })
}

/// Whether the connections share or change their server processes.
pub(super) async fn are_pooled(connections: &mut [PgConnection; 2]) -> Result<bool, Error> {
    // This finds a pooler that hands out the last one used, and also one that takes them in turn.
    const ORDER: [usize; 8] = [0, 0, 1, 1, 0, 1, 0, 1];
    // Other clients' turns can leave each connection with one process for a round, by chance.
    let rounds = if is_relayed(&mut connections[0]).await? { 16 } else { 1 };
    let mut backends: [Option<i32>; 2] = [None; 2];
    for which in ORDER.repeat(rounds) {
        let query = sqlx::raw_sql("SELECT pg_backend_pid()");
        let backend = query.fetch_one(&mut connections[which]).await?.try_get(0)?;
        let has_changed = *backends[which].get_or_insert(backend) != backend;
        if has_changed || backends[1 - which] == Some(backend) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A pooler, in any mode, passes on the application's name with a `SET` and not as it connects.
async fn is_relayed(connection: &mut PgConnection) -> Result<bool, Error> {
    let query = "SELECT source <> 'client' FROM pg_settings WHERE name = 'application_name'";
    sqlx::raw_sql(query).fetch_one(connection).await?.try_get(0)
}
