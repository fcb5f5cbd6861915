//! The record of what each check has found.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use stepwell::Store;

/// Of one check of one copy, so many are recorded.
const FAULTS_MAX: usize = 1000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flaw {
    Missing,
    Changed,
    /// A link, a device or a pipe stands in its place.
    Replaced,
    /// No manifest lists it.
    Untracked,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub path: String,
    pub flaw: Flaw,
    pub expected: Option<String>,
    pub actual: Option<String>,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = match self.flaw {
            Flaw::Missing => "is missing",
            Flaw::Changed => "has changed",
            Flaw::Replaced => "is a link or a device; remove that",
            Flaw::Untracked => "is in no manifest",
        };
        write!(f, "{} {what}", self.path)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(crate) enum Outcome {
    Sound,
    /// The second store got its first copy.
    Copied,
    Mended,
    Damaged,
    Missing,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sound => "sound",
            Self::Copied => "copied",
            Self::Mended => "mended",
            Self::Damaged => "damaged",
            Self::Missing => "missing",
        }
    }
}

/// Of one copy.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Check {
    pub at: DateTime<Utc>,
    pub store: String,
    pub outcome: Outcome,
    pub faults: Json<Vec<Fault>>,
}

impl Check {
    pub fn is_bad(&self) -> bool {
        matches!(self.outcome, Outcome::Damaged | Outcome::Missing)
    }

    /// The newest first.
    pub async fn list(store: &Store, package: &str) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT * FROM stepwell.transfer_checks WHERE package = $1 ORDER BY id DESC LIMIT 50",
        );
        query.bind(package).fetch_all(store).await
    }

    pub async fn save(store: &Store, package: &str, checks: &[Self]) -> anyhow::Result<()> {
        let mut transaction = store.begin().await?;
        for check in checks {
            let add = sqlx::query(
                "INSERT INTO stepwell.transfer_checks (package, store, outcome, faults)
                 VALUES ($1, $2, $3, $4)",
            );
            let faults = &check.faults[..check.faults.len().min(FAULTS_MAX)];
            add.bind(package)
                .bind(&check.store)
                .bind(check.outcome)
                .bind(Json(faults))
                .execute(&mut *transaction)
                .await?;
        }
        let note = sqlx::query(
            "UPDATE stepwell.transfer_packages SET checked_at = now(), is_sound = $2 WHERE uuid = $1",
        );
        note.bind(package)
            .bind(!checks.iter().any(Self::is_bad))
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Whether this store has ever had a whole copy of this package.
    pub async fn has_held(store: &Store, place: &str, package: &str) -> sqlx::Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM stepwell.transfer_checks
                 WHERE store = $1 AND package = $2 AND outcome NOT IN ('damaged', 'missing'))",
        );
        query.persistent(false).bind(place).bind(package).fetch_one(store).await
    }

    /// Its first few faults.
    pub fn summary(&self) -> String {
        let first = Vec::from_iter(self.faults.iter().take(3).map(Fault::to_string)).join("; ");
        match self.faults.len() {
            _ if self.outcome == Outcome::Missing => "the whole package is missing".into(),
            ..=3 => first,
            count => format!("{first}; and {} more", count - 3),
        }
    }
}
