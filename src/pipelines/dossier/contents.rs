//! Documents' files in the store: putting, fetching and erasing them.

use std::{io::Read, path::PathBuf};

use futures_util::TryStreamExt;
use sha2::{Digest, Sha256};
use stepwell::{
    Context, Mistake, StepError, StepResult, Store,
    kit::{Cancelled, storage::Place},
};

use super::{
    DOCUMENT, MACHINE, Shared,
    delivery::{Candidate, Delivery},
};

const CHUNK_BYTES: u64 = 1 << 20;

#[derive(sqlx::FromRow)]
pub(super) struct Content {
    pub id: String,
    pub name: String,
    pub bytes: i64,
    pub media_type: String,
}

/// A stored file on this host, for as long as this lives.
pub(super) struct Local {
    pub path: PathBuf,
    /// What keeps a download in place.
    _keeper: Box<dyn Send + Sync>,
}

impl Content {
    pub async fn of(store: &Store, document: &str) -> sqlx::Result<Option<Self>> {
        let query = sqlx::query_as("SELECT * FROM stepwell.dossier_contents WHERE document = $1 AND is_stored");
        query.persistent(false).bind(document).fetch_optional(store).await
    }

    /// Only if it is not held, and named after its document: the name that it came with may say more.
    pub async fn for_public(store: &Store, document: &str) -> sqlx::Result<Option<Self>> {
        let query = sqlx::query_as(
            r"SELECT id, c.document || coalesce(substring(name FROM '\.[[:alnum:]]{1,5}$'), '') AS name, bytes, media_type
              FROM stepwell.dossier_contents c JOIN stepwell.dossier_holds ON content = id
              WHERE c.document = $1 AND is_open",
        );
        query.persistent(false).bind(document).fetch_optional(store).await
    }
}

/// A folder each, so that erasing it also finds what a crash left half written.
fn folder(shared: &Shared, content: &str) -> Result<Place, Mistake> {
    shared.store.join(&format!("{content:.2}/{content}"))
}

pub(super) fn place(shared: &Shared, content: &str) -> Result<Place, Mistake> {
    folder(shared, content)?.join("file")
}

/// A worker downloads a file once, however many of its pages it works on.
pub(super) async fn fetch(shared: &Shared, context: &Context, content: &str) -> StepResult<Local> {
    let place = place(shared, content)?;
    if let Place::Local(path) = &place {
        shared
            .storage
            .find(&place)
            .await?
            .ok_or_else(|| StepError::temporary(format!("there is no file at {place}; see [dossier] store")))?;
        return Ok(Local { path: std::path::absolute(path)?, _keeper: Box::new(()) });
    }
    let cached = context
        .cache()
        .get(content, async |folder| shared.storage.download(&place, &folder.join("file")).await)
        .await?;
    Ok(Local { path: std::path::absolute(cached.path().join("file"))?, _keeper: Box::new(cached) })
}

/// The same outside a step, where there is no cache.
pub(super) async fn copy(shared: &Shared, content: &str) -> StepResult<Local> {
    let place = place(shared, content)?;
    if let Place::Local(path) = &place {
        return Ok(Local { path: std::path::absolute(path)?, _keeper: Box::new(()) });
    }
    let folder = tokio::task::spawn_blocking(tempfile::tempdir).await??;
    let path = folder.path().join("file");
    shared.storage.download(&place, &path).await?;
    Ok(Local { path, _keeper: Box::new(folder) })
}

pub(super) async fn erase(shared: &Shared, content: &str) -> StepResult<()> {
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

/// Makes this the document's file, and returns the item that will read it. Reading `bytes` blocks.
pub(super) async fn store(delivery: &Delivery<'_>, file: &Candidate, bytes: &mut dyn Read) -> StepResult<Option<i64>> {
    let &Delivery { shared, store, dossier, republishes, cancel } = delivery;
    let announce = sqlx::query_scalar(
        "INSERT INTO stepwell.dossier_contents (document, name, sha256, bytes, media_type)
         SELECT number, $2, $3, $4, $5 FROM stepwell.dossier_documents WHERE number = $1 AND (is_publishable OR $6) FOR SHARE
         RETURNING id",
    );
    let announce =
        announce.bind(&file.document).bind(&file.name).bind(&file.sha256).bind(file.bytes as i64).bind(file.media_type);
    let Some::<String>(content) = announce.bind(republishes).fetch_optional(store).await? else { return Ok(None) };

    let mut hasher = Sha256::new();
    let mut read = || {
        Cancelled::check(cancel)?;
        let mut chunk = Vec::new();
        bytes.take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        hasher.update(&chunk);
        if chunk.is_empty() && hex::encode(hasher.finalize_reset()) != file.sha256 {
            return Err(StepError::temporary(format!("{} changed while it was read", file.name)));
        }
        Ok((!chunk.is_empty()).then(|| chunk.into()))
    };
    let chunks = futures_util::stream::iter(std::iter::from_fn(|| read().transpose()));
    shared.storage.put(&place(shared, &content)?, file.bytes, chunks).await?;

    let mut transaction = store.begin().await?;
    let note_former = sqlx::query(
        "UPDATE stepwell.dossier_documents SET withdrawal = CASE WHEN NOT $3 THEN withdrawal END, returning_file = NULL,
             former_files = array_remove(former_files || ARRAY(
                 SELECT sha256 FROM stepwell.dossier_contents WHERE document = number AND is_stored), $2)
         WHERE number = $1",
    );
    note_former
        .persistent(false)
        .bind(&file.document)
        .bind(&file.sha256)
        .bind(republishes)
        .execute(&mut *transaction)
        .await?;
    let confirm = sqlx::query("UPDATE stepwell.dossier_contents SET is_stored = true WHERE id = $1").persistent(false);
    if confirm.bind(&content).execute(&mut *transaction).await?.rows_affected() == 0 {
        // It was withdrawn in the meantime.
        transaction.rollback().await?;
        return erase(shared, &content).await.map(|()| None);
    }
    let replace =
        sqlx::query("DELETE FROM stepwell.dossier_contents WHERE document = $1 AND id <> $2").persistent(false);
    replace.bind(&file.document).bind(&content).execute(&mut *transaction).await?;
    let submit = sqlx::query_scalar(
        "INSERT INTO stepwell.items (machine, key, env, parent_id, priority, batch)
         SELECT $1, $2, jsonb_build_object('content', $5::text), id, coalesce(priority, 0), batch
         FROM (SELECT) one LEFT JOIN stepwell.items ON (machine, key) = ($3, $4)
         ON CONFLICT (machine, key) DO UPDATE SET state = excluded.state, env = excluded.env, status = 'ready' RETURNING id",
    );
    let item = submit
        .persistent(false)
        .bind(DOCUMENT)
        .bind(&file.document)
        .bind(MACHINE)
        .bind(dossier)
        .bind(&content)
        .fetch_one(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(Some(item))
}
