//! Applies migrations, with one ledger for the engine and one for each pipeline.

use sqlx::{AssertSqlSafe, migrate::Migrator};

use super::{Result, Store};

/// A named set of migrations.
pub(crate) struct Ledger {
    table: String,
    migrator: Migrator,
}

impl Ledger {
    pub fn new(name: &str, mut migrator: Migrator) -> Self {
        let table = format!("stepwell.\"migrations_{}\"", name.replace('"', "\"\""));
        migrator.dangerous_set_table_name(table.clone());
        // During a deploy an older binary meets newer migrations. And sqlx's own lock lasts
        // for a session, which is unsafe behind a pooler.
        migrator.set_ignore_missing(true).set_locking(false);
        Self { table, migrator }
    }

    pub fn engine() -> Self {
        Self::new("engine", sqlx::migrate!("migrations/engine"))
    }

    pub async fn exists(&self, store: &Store) -> Result<bool> {
        let exists = sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL").bind(&self.table);
        Ok(exists.fetch_one(store).await?)
    }

    pub async fn is_applied(&self, store: &Store) -> Result<bool> {
        if !self.exists(store).await? {
            return Ok(false);
        }
        let applied: Vec<Vec<u8>> =
            sqlx::query_scalar(AssertSqlSafe(format!("SELECT checksum FROM {}", self.table))).fetch_all(store).await?;
        Ok(self.migrator.iter().all(|migration| applied.iter().any(|sum| **sum == *migration.checksum)))
    }

    pub async fn apply(&self, store: &Store) -> Result<()> {
        // Asking first means that a role without the right to create anything can still work.
        if self.is_applied(store).await? {
            return Ok(());
        }
        let mut transaction = store.begin().await?;
        sqlx::raw_sql(
            "SELECT pg_advisory_xact_lock(hashtextextended('stepwell migrate', 0));
             SET LOCAL client_min_messages = warning;
             DO $$ BEGIN IF to_regnamespace('stepwell') IS NULL THEN CREATE SCHEMA stepwell; END IF; END $$",
        )
        .execute(&mut *transaction)
        .await?;
        self.migrator.run_direct(None, &mut *transaction, false).await.map_err(sqlx::Error::from)?;
        Ok(transaction.commit().await?)
    }
}

/// The server's version, as in `150004`.
pub(crate) async fn server_version(store: &Store) -> Result<i32> {
    Ok(sqlx::query_scalar("SELECT current_setting('server_version_num')::integer").fetch_one(store).await?)
}
