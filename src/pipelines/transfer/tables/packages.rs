//! The table of stored packages.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use stepwell::{Mistake, NewItem, Store};

use crate::pipelines::transfer::machines::CHECK;

#[derive(Clone, Serialize, sqlx::FromRow)]
pub(crate) struct Package {
    pub uuid: String,
    pub name: String,
    pub accession: String,
    pub store: String,
    pub path: String,
    pub stored_at: DateTime<Utc>,
    pub files: i64,
    pub bytes: i64,
    #[serde(skip)]
    pub seal: Option<String>,
    pub checked_at: Option<DateTime<Utc>>,
    pub is_sound: Option<bool>,
}

/// What a list is narrowed to.
#[derive(Default)]
pub(crate) struct Narrowing<'a> {
    /// Each of its words must be in the name, the accession, a file's name, a title or an identifier.
    pub search: &'a str,
    pub uuid: Option<&'a str>,
    pub is_in_backlog: Option<bool>,
}

impl Package {
    /// The oldest first, or the newest; and how many there are in all.
    pub async fn list(
        store: &Store,
        narrowing: &Narrowing<'_>,
        newest_first: bool,
        offset: i64,
        limit: i64,
    ) -> sqlx::Result<(Vec<Self>, i64)> {
        #[derive(sqlx::FromRow)]
        struct Row {
            #[sqlx(flatten)]
            package: Package,
            total: i64,
        }
        let query = sqlx::query_as(
            "SELECT *, count(*) OVER () AS total FROM stepwell.transfer_packages p
             WHERE ($2::text IS NULL OR uuid = lower($2))
                 AND ($3::boolean IS NULL OR starts_with(path, 'originals/') = $3)
                 AND NOT EXISTS (
                     SELECT FROM unnest($1::text[]) word
                     WHERE strpos(lower(concat_ws(' ', uuid, name, accession)), word) = 0
                         AND NOT EXISTS (
                         SELECT FROM stepwell.transfer_package_words
                         WHERE package = uuid AND strpos(words, word) > 0))
             ORDER BY CASE WHEN $4 THEN stored_at END DESC, stored_at, uuid OFFSET $5 LIMIT $6",
        );
        let words = Vec::from_iter(narrowing.search.split_whitespace().map(folded));
        let query =
            query.persistent(false).bind(words).bind(narrowing.uuid).bind(narrowing.is_in_backlog);
        let rows: Vec<Row> =
            query.bind(newest_first).bind(offset).bind(limit).fetch_all(store).await?;
        let total = rows.first().map_or(0, |row| row.total);
        Ok((rows.into_iter().map(|row| row.package).collect(), total))
    }

    pub async fn find(store: &Store, uuid: &str) -> sqlx::Result<Option<Self>> {
        let query =
            sqlx::query_as("SELECT * FROM stepwell.transfer_packages WHERE uuid = lower($1)");
        query.bind(uuid.replace('\0', "")).fetch_optional(store).await
    }

    /// By its UUID, name or accession, or else by a search that finds it alone.
    pub async fn named(store: &Store, text: &str) -> anyhow::Result<Self> {
        let text = text.trim().trim_end_matches('/');
        let uuid = text.get(text.len().saturating_sub(36)..).unwrap_or(text);
        if let Some(package) = Self::find(store, uuid).await? {
            return Ok(package);
        }
        let exact = sqlx::query_as(
            "SELECT * FROM stepwell.transfer_packages WHERE $1 IN (name, accession)
             ORDER BY stored_at DESC",
        );
        let mut found: Vec<Self> = exact.bind(text).fetch_all(store).await?;
        if found.is_empty() {
            let narrowing = Narrowing { search: text, ..Narrowing::default() };
            found = Self::list(store, &narrowing, true, 0, i64::MAX).await?.0;
        }
        match &found[..] {
            [one] if !text.is_empty() => Ok(one.clone()),
            [] => {
                Err(Mistake::new(format!("no package fits {text:?}; see: stepwell packages list"))
                    .into())
            }
            several => {
                let names =
                    several.iter().take(5).map(|one| format!("{} ({})", one.uuid, one.name));
                let names = Vec::from_iter(names).join(", ");
                Err(Mistake::new(format!(
                    "{} packages fit {text:?}; give a UUID, such as {names}",
                    several.len()
                ))
                .into())
            }
        }
    }

    /// In place of what was known of it, but for its checks and its seal.
    pub async fn save(&self, store: &Store, words: &[String]) -> anyhow::Result<()> {
        let mut transaction = store.begin().await?;
        let save = sqlx::query(
            "WITH forgotten AS (DELETE FROM stepwell.transfer_package_words WHERE package = $1)
             INSERT INTO stepwell.transfer_packages AS known
                 (uuid, store, path, name, accession, stored_at, files, bytes, seal)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (uuid) DO UPDATE SET (store, path, name, accession, files, bytes, seal)
                 = ($2, $3, $4, $5, $7, $8, coalesce(known.seal, $9))",
        );
        save.bind(&self.uuid)
            .bind(&self.store)
            .bind(&self.path)
            .bind(&self.name)
            .bind(&self.accession)
            .bind(self.stored_at)
            .bind(self.files)
            .bind(self.bytes)
            .bind(&self.seal)
            .execute(&mut *transaction)
            .await?;
        for some in words.chunks(10_000) {
            let add =
                sqlx::query("INSERT INTO stepwell.transfer_package_words SELECT $1, unnest($2)");
            add.bind(&self.uuid).bind(some).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// A round's share of them: those that have waited longest, so that all get their turn within
    /// `every`. Also each that is overdue or was not sound.
    pub async fn due(
        store: &Store,
        every: Duration,
        since_last_round: Duration,
    ) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT * FROM (
                 SELECT *, row_number() OVER (ORDER BY coalesce(checked_at, stored_at)) AS turn,
                     count(*) OVER () AS total
                 FROM stepwell.transfer_packages) p
             WHERE turn <= ceil(total * $2 / $1) OR NOT is_sound
                 OR checked_at < now() - $1 * interval '1 second'",
        );
        query
            .bind(every.as_secs_f64().max(1.0))
            .bind(since_last_round.as_secs_f64())
            .fetch_all(store)
            .await
    }

    pub fn standing(&self) -> &'static str {
        match self.is_sound {
            None => "not checked",
            Some(true) => "sound",
            Some(false) => "damaged",
        }
    }

    /// Its folder's own name.
    pub fn folder(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_in_backlog(&self) -> bool {
        self.path.contains('/')
    }

    /// It starts the check again, whatever came of the last.
    pub fn check_item(&self) -> serde_json::Result<NewItem> {
        NewItem::new(CHECK, &self.uuid)
            .with_env(&serde_json::json!({ "name": self.name, "asked_at": Utc::now() }))
    }
}

/// As words are stored and looked for: in lower case, and with no accents.
pub(crate) fn folded(text: &str) -> String {
    deunicode::deunicode(text).to_lowercase().replace('\0', "")
}
