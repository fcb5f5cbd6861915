//! What the public may know. All of it comes from the view `stepwell.dossier_public`.

use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;
use sqlx::types::Json;
use stepwell::Store;

use crate::pipelines::dossier::formats::inventory::Judgement;

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Dossier {
    pub key: String,
    pub title: String,
    pub summary: String,
    pub published_at: DateTime<Utc>,
}

impl Dossier {
    /// The newest first; with a `key`, only that one.
    pub async fn list(
        store: &Store,
        key: Option<&str>,
        offset: i64,
        limit: i64,
    ) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT key, shown.* FROM stepwell.dossiers, LATERAL (
                 SELECT title, summary, published_at FROM stepwell.dossier_public
                 WHERE dossier = key ORDER BY number LIMIT 1) shown
             WHERE $1::text IS NULL OR key = $1
             ORDER BY shown.published_at DESC, key OFFSET $2 LIMIT $3",
        );
        query.persistent(false).bind(key).bind(offset).bind(limit).fetch_all(store).await
    }

    pub async fn find(store: &Store, key: &str) -> sqlx::Result<Option<Self>> {
        Ok(Self::list(store, Some(key), 0, 1).await?.pop())
    }

    pub fn name(&self) -> &str {
        if self.title.is_empty() { &self.key } else { &self.title }
    }
}

/// A document. What the public may not know of it is empty.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Entry {
    pub number: String,
    pub dossier: String,
    pub role: String,
    pub name: Option<String>,
    date: Option<String>,
    judgement: Option<String>,
    pub grounds: Json<Vec<String>>,
    pub is_suspended: bool,
    pub withdrawn_for: Option<String>,
    #[sqlx(rename = "type")]
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub remark: Option<String>,
    pub cases: Json<Vec<String>>,
    pub links: Json<Vec<String>>,
    pub refers_to: Json<Vec<String>>,
    #[serde(skip)]
    pub content: Option<String>,
    #[serde(skip)]
    pub ending: Option<String>,
    pub media_type: Option<String>,
    pub bytes: Option<i64>,
    pub sha256: Option<String>,
    pub pages: i32,
}

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Page {
    pub number: i32,
    pub text: String,
    pub is_ocr: bool,
    #[serde(skip)]
    pub has_thumbnail: bool,
}

impl Entry {
    /// The decision letter, its attachments, and then the inventory, with 9 before 10.
    pub async fn list(
        store: &Store,
        dossier: &str,
        offset: i64,
        limit: i64,
    ) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_scalar(
            "SELECT number FROM stepwell.dossier_documents WHERE dossier = $1
             ORDER BY role <> 'decision', role <> 'attachment',
                 rtrim(number, '0123456789'), length(number), number
             OFFSET $2 LIMIT $3",
        );
        let query = query.persistent(false).bind(dossier).bind(offset).bind(limit);
        Self::among(store, &query.fetch_all(store).await?).await
    }

    /// Those of these documents that are public, in the same order.
    pub async fn among(store: &Store, numbers: &[String]) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT shown.* FROM unnest($1) WITH ORDINALITY given (number, place),
                 LATERAL (SELECT * FROM stepwell.dossier_public
                     WHERE number = given.number OFFSET 0) shown
             ORDER BY place",
        );
        query.persistent(false).bind(numbers).fetch_all(store).await
    }

    pub async fn find(store: &Store, number: &str) -> sqlx::Result<Option<Self>> {
        let query = sqlx::query_as(
            r#"SELECT * FROM stepwell.dossier_public WHERE lower(number) = lower($1 COLLATE "C")"#,
        );
        query.persistent(false).bind(number).fetch_optional(store).await
    }

    pub async fn read(&self, store: &Store, offset: i64, limit: i64) -> sqlx::Result<Vec<Page>> {
        let query = sqlx::query_as(
            "SELECT number, text, is_ocr, jpeg IS NOT NULL AS has_thumbnail
             FROM stepwell.dossier_pages LEFT JOIN stepwell.dossier_thumbnails USING (content, number)
             WHERE content = $1 AND number > $2 AND number <= $2 + $3 ORDER BY number",
        );
        query.persistent(false).bind(&self.content).bind(offset).bind(limit).fetch_all(store).await
    }

    pub fn date(&self) -> Option<NaiveDate> {
        self.date.as_ref()?.parse().ok()
    }

    /// A decision letter or an attachment has none.
    pub fn judgement(&self) -> Option<Judgement> {
        Judgement::ALL.into_iter().find(|one| Some(one.code()) == self.judgement.as_deref())
    }

    /// After its document, since the name that it came with may say more.
    pub fn file_name(&self) -> String {
        [Some(&*self.number), self.ending.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(".")
    }
}

/// It changes when what is public does.
pub(crate) async fn version(store: &Store) -> sqlx::Result<String> {
    let query = sqlx::query_scalar(
        "SELECT coalesce(sum(hashtextextended(shown::text, 0)), 0)::text
         FROM stepwell.dossier_public shown",
    );
    query.fetch_one(store).await
}
