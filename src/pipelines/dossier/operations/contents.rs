//! Documents' files in the store: putting, fetching and erasing them.

use std::path::PathBuf;

use futures_util::TryStreamExt;
use stepwell::{Context, Mistake, StepError, StepResult, Store, kit::storage::Place};

use crate::pipelines::dossier::{shared::Shared, tables::public::Entry};

#[derive(sqlx::FromRow)]
pub(crate) struct Content {
    pub id: String,
    pub name: String,
    pub bytes: i64,
    pub media_type: String,
}

/// A stored file on this host, for as long as this lives.
pub(crate) struct Local {
    pub path: PathBuf,
    /// What keeps a download in place.
    _keeper: Box<dyn Send + Sync>,
}

impl Content {
    pub async fn of(store: &Store, document: &str) -> sqlx::Result<Option<Self>> {
        let query = sqlx::query_as(
            "SELECT * FROM stepwell.dossier_contents WHERE document = $1 AND is_stored",
        );
        query.persistent(false).bind(document).fetch_optional(store).await
    }

    pub fn shown_by(entry: &Entry) -> Option<Self> {
        Some(Self {
            id: entry.content.clone()?,
            name: entry.file_name(),
            bytes: entry.bytes?,
            media_type: entry.media_type.clone()?,
        })
    }
}

/// A folder each, so that erasing it also finds what a crash left half written.
fn folder(shared: &Shared, content: &str) -> Result<Place, Mistake> {
    shared.store.join(&format!("{content:.2}/{content}"))
}

pub(crate) fn place(shared: &Shared, content: &str) -> Result<Place, Mistake> {
    folder(shared, content)?.join("file")
}

/// A worker downloads a file once, however many of its pages it works on.
pub(crate) async fn fetch(shared: &Shared, context: &Context, content: &str) -> StepResult<Local> {
    let place = place(shared, content)?;
    if let Place::Local(path) = &place {
        shared.storage.find(&place).await?.ok_or_else(|| {
            StepError::temporary(format!("there is no file at {place}; see [dossier] store"))
        })?;
        return Ok(Local { path: std::path::absolute(path)?, _keeper: Box::new(()) });
    }
    let cached = context
        .cache()
        .get(content, async |folder| shared.storage.download(&place, &folder.join("file")).await)
        .await?;
    Ok(Local { path: std::path::absolute(cached.path().join("file"))?, _keeper: Box::new(cached) })
}

/// The same outside a step, where there is no cache.
pub(crate) async fn copy(shared: &Shared, content: &str) -> StepResult<Local> {
    let place = place(shared, content)?;
    if let Place::Local(path) = &place {
        return Ok(Local { path: std::path::absolute(path)?, _keeper: Box::new(()) });
    }
    let folder = tokio::task::spawn_blocking(tempfile::tempdir).await??;
    let path = folder.path().join("file");
    shared.storage.download(&place, &path).await?;
    Ok(Local { path, _keeper: Box::new(folder) })
}

pub(crate) async fn erase(shared: &Shared, content: &str) -> StepResult<()> {
    let folder = folder(shared, content)?;
    let files: Vec<_> = shared.storage.list(&folder).await?.try_collect().await?;
    for file in files {
        shared.storage.remove(&folder.join(&file.name)?).await?;
    }
    if let Place::Local(folder) = folder {
        // An empty folder that stays gives nothing away.
        let _ = tokio::fs::remove_dir(folder).await;
    }
    Ok(())
}
