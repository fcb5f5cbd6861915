//! Brings the schema up to date: numbered migrations once each, and then the functions.

use std::collections::BTreeMap;

use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection, migrate::Migrator};

use super::{Error, Result, Store};

const ENGINE: &str = "engine";
/// A migration may meet a deadlock with a worker, or a table that someone has locked.
const TRIES: u32 = 6;

/// In an order in which each comes after those that its views and `RETURN` bodies name.
const ENGINE_FUNCTIONS: Functions = Functions {
    revision: 6,
    oldest: 5,
    files: &[
        include_str!("../../../migrations/engine/functions/terms.sql"),
        include_str!("../../../migrations/engine/functions/revisions.sql"),
        include_str!("../../../migrations/engine/functions/machines.sql"),
        include_str!("../../../migrations/engine/functions/family.sql"),
        include_str!("../../../migrations/engine/functions/rules.sql"),
        include_str!("../../../migrations/engine/functions/lots.sql"),
        include_str!("../../../migrations/engine/functions/pauses.sql"),
        include_str!("../../../migrations/engine/functions/submit.sql"),
        include_str!("../../../migrations/engine/functions/rates.sql"),
        include_str!("../../../migrations/engine/functions/claim.sql"),
        include_str!("../../../migrations/engine/functions/settle.sql"),
        include_str!("../../../migrations/engine/functions/held.sql"),
        include_str!("../../../migrations/engine/functions/logs.sql"),
        include_str!("../../../migrations/engine/functions/schedules.sql"),
        include_str!("../../../migrations/engine/functions/waits.sql"),
        include_str!("../../../migrations/engine/functions/decisions.sql"),
        include_str!("../../../migrations/engine/functions/callbacks.sql"),
        include_str!("../../../migrations/engine/functions/branches.sql"),
        include_str!("../../../migrations/engine/functions/undo.sql"),
        include_str!("../../../migrations/engine/functions/drops.sql"),
        include_str!("../../../migrations/engine/functions/liveness.sql"),
        include_str!("../../../migrations/engine/functions/holders.sql"),
        include_str!("../../../migrations/engine/functions/why.sql"),
        include_str!("../../../migrations/engine/functions/retention.sql"),
        include_str!("../../../migrations/engine/functions/counts.sql"),
    ],
};

/// Functions, triggers and views, as `CREATE OR REPLACE` statements that are edited in place.
/// They are applied after the numbered migrations, in the same transaction.
#[derive(Debug, Clone, Copy)]
pub struct Functions {
    /// Raise it with every change to the files. They never replace those of a higher revision.
    pub revision: i32,
    /// The lowest revision that a program may have and still work on this schema. Older ones
    /// refuse.
    pub oldest: i32,
    /// The text of each file, in the order to apply them.
    pub files: &'static [&'static str],
}

/// All that the engine and the pipelines keep in the database.
pub(crate) struct Schema {
    ledgers: Vec<Ledger>,
    functions: BTreeMap<String, Functions>,
}

/// A named set of numbered migrations.
struct Ledger {
    table: String,
    migrator: Migrator,
}

/// How a database stands to a [`Schema`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fit {
    /// Stepwell has not been set up there.
    Absent,
    /// It needs migrating.
    Behind,
    Current,
}

/// What came of applying a [`Schema`].
#[derive(Default)]
pub(crate) struct Applied {
    pub has_migrated: bool,
    /// The names of the live workers that were too old for the result.
    pub stopped_workers: Vec<String>,
}

impl Schema {
    pub fn engine() -> Self {
        let mut schema = Self { ledgers: Vec::new(), functions: BTreeMap::new() };
        schema.add_migrations(ENGINE, sqlx::migrate!("migrations/engine"));
        schema.add_functions(ENGINE, ENGINE_FUNCTIONS);
        schema
    }

    pub fn add_migrations(&mut self, name: &str, mut migrator: Migrator) {
        let table = format!("stepwell.\"migrations_{}\"", name.replace('"', "\"\""));
        migrator.dangerous_set_table_name(table.clone());
        // During a deploy an older binary meets newer migrations, and the revisions say whether it
        // may go on. sqlx's own lock lasts for a session, which is unsafe behind a pooler.
        migrator.set_ignore_missing(true).set_locking(false);
        self.ledgers.push(Ledger { table, migrator });
    }

    pub fn add_functions(&mut self, name: &str, functions: Functions) {
        self.functions.insert(name.into(), functions);
    }

    /// This binary's revisions, by name.
    pub fn revisions(&self) -> Value {
        self.functions.iter().map(|(name, functions)| (name.as_str(), functions.revision)).collect()
    }

    /// Refuses if this binary is too old for the database.
    pub async fn fit(&self, store: &Store) -> Result<Fit> {
        let mut transaction = store.begin().await?;
        let fit = self.fit_in(&mut transaction).await?;
        transaction.commit().await?;
        Ok(fit)
    }

    async fn fit_in(&self, connection: &mut PgConnection) -> Result<Fit> {
        if !exists(connection, "stepwell.migrations_engine").await? {
            return Ok(Fit::Absent);
        }
        if !exists(connection, "stepwell.revisions").await? {
            return Ok(Fit::Behind);
        }
        sqlx::query("SELECT stepwell.revisions_check($1)")
            .bind(self.revisions())
            .execute(&mut *connection)
            .await?;
        for ledger in &self.ledgers {
            if !ledger.is_applied(connection).await? {
                return Ok(Fit::Behind);
            }
        }
        Ok(if self.functions_due(connection).await?.is_empty() {
            Fit::Current
        } else {
            Fit::Behind
        })
    }

    /// Unless it `may_stop_workers`, it refuses where live workers are too old for the result.
    pub async fn apply(&self, store: &Store, may_stop_workers: bool) -> Result<Applied> {
        // Asking first means that a role without the right to create anything can still work.
        if self.fit(store).await? == Fit::Current {
            return Ok(Applied::default());
        }
        for _ in 1..TRIES {
            match self.apply_once(store, may_stop_workers).await {
                Err(error) if error.is_conflict() => {
                    tracing::warn!("could not migrate, and will try again: {error}")
                }
                applied => return applied,
            }
        }
        self.apply_once(store, may_stop_workers).await
    }

    async fn apply_once(&self, store: &Store, may_stop_workers: bool) -> Result<Applied> {
        let mut transaction = store.begin().await?;
        sqlx::raw_sql(
            "SELECT pg_advisory_xact_lock(hashtextextended('stepwell migrate', 0));
             SET LOCAL client_min_messages = warning;
             -- Every worker stands still behind a migration that waits for a table.
             SET LOCAL lock_timeout = '5s';
             DO $$ BEGIN IF to_regnamespace('stepwell') IS NULL THEN CREATE SCHEMA stepwell; \
             END IF; END $$",
        )
        .execute(&mut *transaction)
        .await?;
        // Another process may have been first, and with a newer binary.
        if self.fit_in(&mut transaction).await? == Fit::Current {
            return Ok(Applied::default());
        }
        for (index, ledger) in self.ledgers.iter().enumerate() {
            ledger.migrator.run_direct(None, &mut *transaction, false).await?;
            // The pipelines' migrations may use the engine's functions.
            if index == 0 {
                self.install(&mut transaction, |name| name == ENGINE).await?;
            }
        }
        self.install(&mut transaction, |_| true).await?;

        let stopped: Vec<String> = sqlx::query_scalar("SELECT stepwell.outdated_workers_end()")
            .fetch_all(&mut *transaction)
            .await?;
        if !stopped.is_empty() && !may_stop_workers {
            return Err(Error::Refused(format!(
                "the upgrade would stop workers of an earlier release ({}); \
                 use their release, or upgrade with: stepwell db migrate",
                stopped.join(", ")
            )));
        }
        transaction.commit().await?;
        Ok(Applied { has_migrated: true, stopped_workers: stopped })
    }

    async fn functions_due(
        &self,
        connection: &mut PgConnection,
    ) -> Result<Vec<(&String, &Functions)>> {
        let query = sqlx::query_as("SELECT name, revision FROM stepwell.revisions");
        let installed: BTreeMap<String, i32> =
            query.fetch_all(connection).await?.into_iter().collect();
        Ok(self
            .functions
            .iter()
            .filter(|(name, own)| installed.get(*name) < Some(&own.revision))
            .collect())
    }

    async fn install(
        &self,
        connection: &mut PgConnection,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for (name, functions) in self.functions_due(connection).await? {
            if !is_wanted(name) {
                continue;
            }
            for file in functions.files {
                sqlx::raw_sql(*file).execute(&mut *connection).await?;
            }
            let record = sqlx::query(
                "INSERT INTO stepwell.revisions VALUES ($1, $2, $3, $4)
                 ON CONFLICT (name) DO UPDATE SET revision = $2, oldest = $3, release = $4",
            );
            let record = record.bind(name).bind(functions.revision).bind(functions.oldest);
            record.bind(env!("CARGO_PKG_VERSION")).execute(&mut *connection).await?;
        }
        Ok(())
    }
}

impl Ledger {
    async fn is_applied(&self, connection: &mut PgConnection) -> Result<bool> {
        if !exists(connection, &self.table).await? {
            return Ok(false);
        }
        let query =
            sqlx::query_scalar(AssertSqlSafe(format!("SELECT checksum FROM {}", self.table)));
        let applied: Vec<Vec<u8>> = query.fetch_all(connection).await?;
        Ok(self
            .migrator
            .iter()
            .all(|migration| applied.iter().any(|sum| **sum == *migration.checksum)))
    }
}

async fn exists(connection: &mut PgConnection, table: &str) -> Result<bool> {
    Ok(sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL")
        .bind(table)
        .fetch_one(connection)
        .await?)
}
