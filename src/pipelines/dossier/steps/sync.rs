//! Brings what is outside the database in line with it: erases purged files, and keeps every index
//! current.

use std::{sync::Arc, time::Duration};

use serde::de::IgnoredAny;
use stepwell::{Context, Item, Next, StepError, StepResult, Store};

use crate::pipelines::dossier::{
    clients::index::{self, Server},
    machines::SYNC,
    operations::{acts::sync_item, contents, indexing::Pass},
    shared::Shared,
    tables::{terms, unread},
};

const DOCUMENTS_AT_ONCE: i64 = 500;
const WATCH_PAUSE: Duration = Duration::from_secs(5);

pub(crate) async fn sync(shared: Arc<Shared>, context: Context, _: Item<IgnoredAny>) -> StepResult {
    catch_up(&shared, &context, None).await.map(|()| Next::go())
}

/// Finds what was changed in SQL, or left by an item that was cancelled.
pub(crate) async fn watch(shared: Arc<Shared>, store: Store) -> anyhow::Result<()> {
    let is_due = sqlx::query_scalar(
        "SELECT CASE WHEN EXISTS (SELECT FROM stepwell.dossier_trash
         WHERE due < now() - interval '2 s')
                 OR (SELECT at < now() - interval '1 minute' FROM stepwell.dossier_changes
                 ORDER BY id LIMIT 1)
             THEN NOT EXISTS (
                 SELECT FROM stepwell.items WHERE machine = $1
                     AND (status IN ('ready', 'running', 'waiting') OR status <> 'finished'
                     AND updated_at > now() - interval '1 hour'))
             ELSE false END",
    );
    if is_due.bind(SYNC).fetch_one(&store).await? {
        store.submit(&[sync_item("catch-up")]).await?;
    }
    // A step may be waiting for the search server, and no file waits with it.
    let mended = async {
        erase_files(&shared, &store).await?;
        unread::offer_again(&store, &shared.readers(), None).await?;
        terms::fill(&store).await
    };
    let mended = mended.await;
    tokio::time::sleep(WATCH_PAUSE).await;
    mended.map_err(StepError::into_error)
}

async fn erase_files(shared: &Shared, store: &Store) -> StepResult<()> {
    loop {
        let due = sqlx::query_as(
            "SELECT id, content FROM stepwell.dossier_trash WHERE due <= now() AND NOT is_erased
             ORDER BY id LIMIT $1",
        );
        let due: Vec<(i64, String)> =
            due.persistent(false).bind(DOCUMENTS_AT_ONCE).fetch_all(store).await?;
        if due.is_empty() {
            return Ok(());
        }
        for (_, content) in &due {
            contents::erase(shared, content).await?;
        }
        let note = sqlx::query(
            "UPDATE stepwell.dossier_trash SET is_erased = true
             WHERE id IN (SELECT id FROM stepwell.dossier_trash WHERE id = ANY ($1)
             ORDER BY id FOR UPDATE)",
        );
        note.persistent(false)
            .bind(Vec::from_iter(due.iter().map(|(id, _)| *id)))
            .execute(store)
            .await?;
    }
}

/// Does all purges, and the changes to these documents or to all.
pub(crate) async fn catch_up(
    shared: &Shared,
    context: &Context,
    documents: Option<&[&str]>,
) -> StepResult<()> {
    let store = context.store();
    erase_files(shared, store).await?;
    terms::fill(store).await?;
    if let Some(server) = shared.search.as_ref().filter(|_| documents.is_none()) {
        ensure_index(server, context).await?;
    }
    work_off(shared, store, Some(context), documents).await
}

/// What comes on the list of changes meanwhile is left to whoever put it there.
async fn work_off(
    shared: &Shared,
    store: &Store,
    context: Option<&Context>,
    documents: Option<&[&str]>,
) -> StepResult<()> {
    let newest = sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM stepwell.dossier_changes");
    let newest: i64 = newest.fetch_one(store).await?;
    loop {
        let trash = sqlx::query_as(
            "SELECT id, content, pages FROM stepwell.dossier_trash WHERE is_erased ORDER BY id
             LIMIT $1",
        );
        let trash: Vec<(i64, String, i32)> =
            trash.persistent(false).bind(DOCUMENTS_AT_ONCE).fetch_all(store).await?;
        // The newest first, so that a withdrawal does not wait for a rollover.
        let changes = sqlx::query_as(
            "SELECT id, document FROM stepwell.dossier_changes WHERE document = ANY (ARRAY(
                 SELECT document FROM stepwell.dossier_changes
                 WHERE id <= $1 AND ($2::text[] IS NULL OR document = ANY ($2))
                 ORDER BY id DESC LIMIT $3))",
        );
        let changes: Vec<(i64, String)> = changes
            .persistent(false)
            .bind(newest)
            .bind(documents)
            .bind(DOCUMENTS_AT_ONCE)
            .fetch_all(store)
            .await?;
        if trash.is_empty() && changes.is_empty() {
            return fold_tallies(store).await;
        }
        if let Some(context) = context {
            for (_, content, _) in &trash {
                context.cache().forget(content).await;
            }
        }
        let (change_ids, numbers): (Vec<i64>, Vec<String>) = changes.into_iter().unzip();
        if let Some(pass) = Pass::begin(shared, store, context).await? {
            pass.delete_pages(&trash).await?;
            pass.rewrite(&numbers).await?;
        }
        let done = sqlx::query(
            "WITH erased AS (DELETE FROM stepwell.dossier_trash WHERE id IN (SELECT id
             FROM stepwell.dossier_trash WHERE id = ANY ($1) ORDER BY id FOR UPDATE))
             DELETE FROM stepwell.dossier_changes WHERE id IN (SELECT id
             FROM stepwell.dossier_changes WHERE id = ANY ($2) ORDER BY id FOR UPDATE)",
        );
        done.persistent(false)
            .bind(Vec::from_iter(trash.iter().map(|row| row.0)))
            .bind(change_ids)
            .execute(store)
            .await?;
    }
}

pub(crate) async fn after_migration(shared: Arc<Shared>, store: Store) -> anyhow::Result<()> {
    let danger = "the search server's read alias may still show concepts, and documents that are \
        closed or not inspected";
    close_pending(&shared, &store).await.map_err(|error| error.into_error().context(danger))?;
    let index_again = async {
        terms::fill(&store).await?;
        work_off(&shared, &store, None, None).await
    };
    let loss = "search does not find all that is stored";
    index_again.await.map_err(|error: StepError| error.into_error().context(loss))
}

/// Does the part of the pending work that takes something out of the public's sight. An upgrade
/// leaves such work, and it must not wait until all the rest is indexed again.
async fn close_pending(shared: &Shared, store: &Store) -> StepResult<()> {
    let is_behind = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM stepwell.dossier_changes) OR EXISTS (SELECT
         FROM stepwell.dossier_trash WHERE pages > 0)",
    );
    let is_behind: bool = is_behind.fetch_one(store).await?;
    if !is_behind || !index::exists(store).await? {
        return Ok(());
    }
    let Some(pass) = Pass::begin(shared, store, None).await? else { return Ok(()) };
    let trash = sqlx::query_as("SELECT id, content, pages FROM stepwell.dossier_trash")
        .fetch_all(store)
        .await?;
    pass.delete_pages(&trash).await?;
    pass.refresh().await?;

    let closed = sqlx::query_scalar(
        "SELECT document FROM stepwell.dossier_changes EXCEPT SELECT document
         FROM stepwell.dossier_holds WHERE is_open",
    );
    let closed: Vec<String> = closed.fetch_all(store).await?;
    for numbers in closed.chunks(DOCUMENTS_AT_ONCE as usize) {
        // A new version each time, since the server remembers a deletion only for so long.
        let Some(pass) = Pass::begin(shared, store, None).await? else { break };
        pass.rewrite(numbers).await?;
    }
    Ok(())
}

async fn ensure_index(server: &Server, context: &Context) -> StepResult<()> {
    let store = context.store();
    if server.indexes(store).await?.iter().any(|index| index.is_read) {
        return Ok(());
    }
    context.lock("dossier.index").await?;
    let name = match server.indexes(store).await?.pop() {
        // A crash may have come between making it and filling it.
        Some(index) => index::rewrite_all(store).await.map(|()| index.name)?,
        None => server.create(store, None).await?,
    };
    server.read_from(store, &name).await
}

async fn fold_tallies(store: &Store) -> StepResult<()> {
    let query = sqlx::query(
        "WITH folded AS (
             DELETE FROM stepwell.dossier_tallies WHERE ctid = ANY (ARRAY(SELECT ctid
             FROM stepwell.dossier_tallies FOR UPDATE SKIP LOCKED)) RETURNING *)
         INSERT INTO stepwell.dossier_tallies SELECT sum(documents), sum(pages) FROM folded
         HAVING count(*) > 0",
    );
    Ok(query.execute(store).await.map(drop)?)
}
