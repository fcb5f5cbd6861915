//! What the commands and the console tell of dossiers, their documents and their files.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use stepwell::{Mistake, Store, text::counted};

use super::sources::Source;
use crate::pipelines::dossier::{
    formats::inventory::{Facts, Judgement},
    tables::public::Entry,
};

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Dossier {
    pub key: String,
    pub prefix: String,
    pub title: String,
    pub summary: String,
    pub published_at: Option<DateTime<Utc>>,
    /// When it is scheduled to be published.
    pub publish_at: Option<DateTime<Utc>>,
}

impl Dossier {
    pub async fn all(store: &Store) -> sqlx::Result<Vec<Self>> {
        sqlx::query_as("SELECT * FROM stepwell.dossiers ORDER BY key").fetch_all(store).await
    }

    pub async fn find(store: &Store, key: &str) -> sqlx::Result<Option<Self>> {
        sqlx::query_as("SELECT * FROM stepwell.dossiers WHERE key = $1")
            .bind(key)
            .fetch_optional(store)
            .await
    }

    /// A shell's completion may have put a slash after it.
    pub async fn named(store: &Store, key: &str) -> anyhow::Result<Self> {
        match Self::find(store, key.trim_end_matches('/')).await? {
            Some(dossier) => Ok(dossier),
            None => Err(Mistake::unknown(
                "dossier",
                key,
                Self::all(store).await?.iter().map(|one| &*one.key),
            )
            .into()),
        }
    }

    pub fn status(&self) -> &'static str {
        match (self.published_at, self.publish_at) {
            (Some(_), _) => "published",
            // Its publication has failed, or no worker runs.
            (None, Some(at)) if at < Utc::now() => "overdue",
            (None, Some(_)) => "scheduled",
            (None, None) => "concept",
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Withdrawal {
    pub reason: String,
    pub explanation: String,
    pub by: String,
    pub at: DateTime<Utc>,
}

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Document {
    pub number: String,
    pub dossier: String,
    pub status: String,
    #[sqlx(json)]
    #[serde(flatten)]
    pub facts: Facts,
    pub withdrawal: Option<Json<Withdrawal>>,
    pub file: Option<String>,
    pub media_type: Option<String>,
    pub pages: i32,
    pub ocr_pages: i64,
    pub cut_pages: i64,
    pub item_id: Option<i64>,
    pub message: Option<String>,
    pub unread: Option<String>,
    /// The kinds of finding that keep its file from the public.
    pub held_for: Vec<String>,
    /// Whether it has a file that may be shown once its dossier is published.
    pub is_open: bool,
    /// `document`, `decision` or `attachment`.
    pub role: String,
}

impl Document {
    /// What a person should know besides its status.
    pub fn note(&self) -> String {
        match (&self.withdrawal, &self.message) {
            (Some(Json(Withdrawal { reason, by, .. })), _) if by.is_empty() => reason.clone(),
            (Some(Json(Withdrawal { reason, explanation, by, .. })), _) => {
                format!("{reason}, by {by}. {explanation}").trim().into()
            }
            (None, Some(message)) if self.status == "failed" => message.clone(),
            _ if !self.held_for.is_empty() => format!("for {}", self.held_for.join(", ")),
            _ if self.unread.is_some() => self.unread.clone().unwrap_or_default(),
            (None, Some(message)) if self.status == "processing" => message.clone(),
            _ if self.cut_pages > 0 => {
                format!("the text of {} was cut", counted(self.cut_pages, "page"))
            }
            _ if self.status == "complete" && self.pages == 0 => "it has no text".into(),
            _ => String::new(),
        }
    }

    /// As a viewer gets it. Whether it is held, and why, would point at where to look in a copy.
    pub fn shown_by(entry: Entry) -> Self {
        let judgement = entry.judgement().unwrap_or(Judgement::Public);
        let facts = Facts {
            date: entry.date(),
            suspended: entry.is_suspended,
            grounds: entry.grounds.0,
            cases: entry.cases.0.into_iter().collect(),
            links: entry.links.0,
            refers_to: entry.refers_to.0,
            remark: entry.remark.unwrap_or_default(),
            ..Facts::new(entry.name.unwrap_or_default(), judgement)
        };
        let status = match &entry.content {
            _ if entry.withdrawn_for.is_some() => "withdrawn",
            _ if facts.suspended => "suspended",
            _ if facts.why_closed().is_some() => "not publishable",
            None => "no file yet",
            Some(_) => "complete",
        };
        let bare = |reason| Json(Withdrawal { reason, ..Withdrawal::default() });
        Self {
            number: entry.number,
            dossier: entry.dossier,
            status: status.into(),
            facts,
            withdrawal: entry.withdrawn_for.map(bare),
            file: None,
            media_type: entry.media_type,
            pages: entry.pages,
            ocr_pages: 0,
            cut_pages: 0,
            item_id: None,
            message: None,
            unread: None,
            held_for: Vec::new(),
            is_open: entry.content.is_some(),
            role: entry.role,
        }
    }

    /// A decision letter or an attachment has none.
    pub fn judgement(&self) -> &'static str {
        if self.role == "document" { self.facts.judgement.name() } else { "" }
    }

    /// Those of a dossier after the number `after`.
    pub async fn list(
        store: &Store,
        dossier: &str,
        after: &str,
        limit: i64,
    ) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_as(
            // Of those that differ only in their last digits, the shorter first, so that 9 comes
            // before 10.
            "SELECT report.* FROM (
                 SELECT rtrim(number, '0123456789') AS stem, length(number), number
                 FROM stepwell.dossier_documents
                 WHERE dossier = $1 AND (rtrim(number, '0123456789'), length(number), number)
                     > (rtrim($2, '0123456789'), length($2), $2)
                 ORDER BY 1, 2, 3 LIMIT $3) page,
                 LATERAL (SELECT * FROM stepwell.dossier_report
                     WHERE number = page.number OFFSET 0) report
             ORDER BY stem, length, page.number",
        );
        query.persistent(false).bind(dossier).bind(after).bind(limit).fetch_all(store).await
    }

    pub async fn find(store: &Store, number: &str) -> sqlx::Result<Option<Self>> {
        let query = sqlx::query_as(
            r#"SELECT * FROM stepwell.dossier_report WHERE lower(number) = lower($1 COLLATE "C")"#,
        );
        query.persistent(false).bind(number).fetch_optional(store).await
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub(crate) enum Outcome {
    Stored,
    NotPublishable,
    Unmatched,
    Unreadable,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stored => "stored",
            Self::NotPublishable => "not publishable",
            Self::Unmatched => "unmatched",
            Self::Unreadable => "unreadable",
        }
    }
}

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct FileRow {
    pub name: String,
    pub outcome: Outcome,
    pub reason: String,
    pub document: Option<String>,
    pub sha256: Option<String>,
    /// It was refused, and the file that stays public may be its unredacted form.
    #[serde(skip)]
    #[sqlx(skip)]
    pub may_be_redaction: bool,
    /// It was refused as a file that its document had before.
    #[serde(skip)]
    #[sqlx(skip)]
    pub is_former: bool,
}

impl FileRow {
    /// In place of what was said before of these files and archives.
    pub async fn save(
        store: &Store,
        dossier: &str,
        sources: &[Source],
        rows: &[Self],
    ) -> anyhow::Result<()> {
        let mut transaction = store.begin().await?;
        let forget = sqlx::query(
            "DELETE FROM stepwell.dossier_files WHERE dossier = $1 AND outcome = 'unreadable'
             AND name = ANY ($2)",
        );
        let names: Vec<&str> = sources.iter().map(|source| &*source.name).collect();
        forget.persistent(false).bind(dossier).bind(names).execute(&mut *transaction).await?;
        let add = sqlx::query(
            "INSERT INTO stepwell.dossier_files AS known SELECT DISTINCT ON (name) $1, name,
             outcome, reason, d.number, sha256
             FROM jsonb_populate_recordset(NULL::stepwell.dossier_files, $2)
             LEFT JOIN stepwell.dossier_documents d ON d.number = document
             ON CONFLICT (dossier, name) DO UPDATE SET (outcome, reason, document, sha256)
                 = (SELECT * FROM (
                     -- The file of this name that is stored stays so when a later one is refused.
                     SELECT 'stored', 'a later file of this name was refused: ' ||
                         excluded.reason, c.document, c.sha256
                     FROM stepwell.dossier_contents c
                     WHERE (c.document, c.sha256) = (known.document, known.sha256) AND c.is_stored
                     AND excluded.outcome <> 'stored'
                     UNION ALL SELECT excluded.outcome, excluded.reason, excluded.document,
                         excluded.sha256) either LIMIT 1)",
        );
        add.persistent(false).bind(dossier).bind(Json(rows)).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn list(
        store: &Store,
        dossier: &str,
        after: &str,
        limit: i64,
    ) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT * FROM stepwell.dossier_file_report WHERE dossier = $1 AND name > $2
             ORDER BY name LIMIT $3",
        );
        query.persistent(false).bind(dossier).bind(after).bind(limit).fetch_all(store).await
    }

    /// Whether whoever handed these in by themselves has not got what they came for.
    pub fn fall_short(rows: &[Self]) -> bool {
        let is_passed_over = |row: &Self| {
            row.is_former || matches!(row.outcome, Outcome::Unmatched | Outcome::Unreadable)
        };
        rows.iter().any(is_passed_over) || rows.iter().all(|row| row.outcome != Outcome::Stored)
    }

    pub fn summary(rows: &[Self]) -> String {
        let count = |outcome| rows.iter().filter(|row| row.outcome == outcome).count() as i64;
        files_summary(
            [Outcome::Stored, Outcome::NotPublishable, Outcome::Unmatched, Outcome::Unreadable]
                .map(count),
        )
    }
}

fn files_summary([stored, closed, unmatched, unreadable]: [i64; 4]) -> String {
    let rest = if unreadable > 0 { format!(", {unreadable} unreadable") } else { String::new() };
    format!(
        "{} stored, {closed} not publishable, {unmatched} unmatched{rest}",
        counted(stored, "file")
    )
}

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Totals {
    pub documents: i64,
    pub awaiting_file: i64,
    incomplete: i64,
    pub held: i64,
    unread: i64,
    pub pages: i64,
    stored: i64,
    not_publishable: i64,
    unmatched: i64,
    unreadable: i64,
}

impl Totals {
    pub async fn of(store: &Store, dossier: &str) -> sqlx::Result<Self> {
        let query = sqlx::query_as(
            "SELECT * FROM (
                 SELECT count(*) AS documents, count(*) FILTER (WHERE is_publishable
                 AND c.id IS NULL) AS awaiting_file,
                     count(*) FILTER (WHERE NOT is_complete) AS incomplete,
                     count(*) FILTER (WHERE h.kinds <> '{}') AS held, count(unread) FILTER (WHERE
                         is_complete) AS unread,
                     coalesce(sum(pages) FILTER (WHERE is_complete), 0) AS pages
                 FROM stepwell.dossier_documents LEFT JOIN stepwell.dossier_contents c ON document
                     = number AND is_stored
                     LEFT JOIN stepwell.dossier_holds h ON h.content = c.id
                 WHERE dossier = $1) documents, (
                 SELECT count(*) FILTER (WHERE outcome = 'stored') AS stored, count(*) FILTER
                     (WHERE outcome = 'unmatched') AS unmatched,
                     count(*) FILTER (WHERE outcome = 'not_publishable') AS not_publishable,
                         count(*) FILTER (WHERE outcome = 'unreadable') AS unreadable
                 FROM stepwell.dossier_file_report WHERE dossier = $1) files",
        );
        query.persistent(false).bind(dossier).fetch_one(store).await
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files =
            files_summary([self.stored, self.not_publishable, self.unmatched, self.unreadable]);
        write!(
            f,
            "{} and {}; {files}",
            counted(self.documents, "document"),
            counted(self.pages, "page")
        )?;
        if self.incomplete > 0 {
            write!(f, "; {} failed or still being read", counted(self.incomplete, "document"))?;
        }
        if self.held > 0 {
            write!(
                f,
                "; {} held, for which see `stepwell dossiers findings`",
                counted(self.held, "document")
            )?;
        }
        if self.unread > 0 {
            write!(f, "; {} not read, or only in part", counted(self.unread, "document"))?;
        }
        if self.awaiting_file > 0 {
            write!(f, "; no file yet for {}", counted(self.awaiting_file, "publishable document"))?;
        }
        Ok(())
    }
}
