//! `stepwell.works`: what each repository holds of each work.

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::types::Json;
use stepwell::{StepError, StepResult, Store};

use crate::pipelines::work::formats::{record::Record, visibility::Visibility};

/// One work in one repository.
#[derive(sqlx::FromRow)]
pub struct Entry {
    /// The work's pid.
    pub pid: String,
    /// What the repository calls it.
    pub repository_id: Option<String>,
    /// The target's own, to remember what it has sent. It starts as `{}`.
    pub notes: Value,
    /// As it was last deposited, unless it has been withdrawn since.
    #[sqlx(json(nullable))]
    pub record: Option<Record>,
    /// What the last check found.
    pub differences: Vec<String>,
    /// The database's clock when this was read.
    pub now: DateTime<Utc>,
    #[sqlx(json(nullable))]
    pub(crate) access: Option<Visibility>,
    /// The subject of the description that was last deposited.
    pub(crate) origin: Option<String>,
    /// Of the bag that was last deposited, as it was submitted.
    pub(crate) fingerprint: Option<String>,
    pub(crate) rules: Option<String>,
    pub(crate) linked: Option<Vec<String>>,
    pub(crate) unvalidated_since: Option<DateTime<Utc>>,
    pub(crate) validated_at: Option<DateTime<Utc>>,
    target: String,
    revision: i64,
}

impl Entry {
    /// An empty one if there is none.
    pub(crate) async fn load(store: &Store, target: &str, pid: &str) -> StepResult<Self> {
        let query = sqlx::query_as(
            "SELECT asked.target, asked.pid, repository_id, coalesce(notes, '{}') AS notes, record,
             coalesce(differences, '{}') AS differences,
                 now(), access, origin, fingerprint, rules, linked, unvalidated_since,
                     validated_at, coalesce(revision, 0) AS revision
             FROM (VALUES ($1, $2)) asked (target, pid)
             LEFT JOIN stepwell.work_entry($1, $2) w ON true",
        );
        Ok(query.bind(target).bind(pid).fetch_one(store).await?)
    }

    /// Whether nothing has ever been saved of it.
    pub fn is_new(&self) -> bool {
        self.revision == 0
    }

    /// Commits it at once, and fails if another worker has saved it since it was read. So what is
    /// saved before a request is sent is sent by one worker only.
    pub async fn save(&mut self, store: &Store) -> StepResult<()> {
        let query = sqlx::query(
            "INSERT INTO stepwell.works AS w VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
             $11 + 1, $12, $13, $14)
             ON CONFLICT (target, pid) DO UPDATE
             SET (repository_id, record, rules, linked, unvalidated_since, validated_at,
                 differences, notes, revision, access, origin, fingerprint) =
                 ($3, $4, $5, $6, $7, $8, $9, $10, $11 + 1, $12, $13, $14)
             WHERE w.revision = $11",
        );
        let query = query
            .bind(&self.target)
            .bind(&self.pid)
            .bind(&self.repository_id)
            .bind(self.record.as_ref().map(Json));
        let query = query
            .bind(&self.rules)
            .bind(&self.linked)
            .bind(self.unvalidated_since)
            .bind(self.validated_at);
        let query = query.bind(&self.differences).bind(&self.notes).bind(self.revision);
        let query =
            query.bind(self.access.as_ref().map(Json)).bind(&self.origin).bind(&self.fingerprint);
        if query.execute(store).await?.rows_affected() == 0 {
            return Err(StepError::temporary(
                "someone else changed its row in stepwell.works in the meantime",
            ));
        }
        self.revision += 1;
        Ok(())
    }

    /// It has changed in the repository, so it must be validated anew.
    pub(crate) fn touch(&mut self) {
        self.unvalidated_since = Some(self.now);
        self.validated_at = None;
    }

    pub(crate) async fn withdrawn(&mut self, store: &Store) -> StepResult<()> {
        self.record = None;
        self.access = None;
        self.unvalidated_since = None;
        self.validated_at = None;
        if self.is_new() { Ok(()) } else { self.save(store).await }
    }
}
