//! Brings what is outside the database in line with it: erases purged files, and keeps every index
//! current.
//!
//! Any number of steps may do this at once. Each takes a version, and only then reads what it will
//! write. So one that read a page before its purge has a lower version than the one that deletes
//! it, and loses.

use std::{sync::Arc, time::Duration};

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::Value;
use stepwell::{Context, Item, Next, StepError, StepResult, Store};

use crate::pipelines::dossier::{
    clients::index::{self, Entry, Index, Server},
    machines::SYNC,
    operations::{acts::sync_item, contents},
    shared::Shared,
};

const DOCUMENTS_AT_ONCE: i64 = 500;
const PAGES_AT_ONCE: i64 = 500;
const WATCH_PAUSE: Duration = Duration::from_secs(5);

/// One pass over a part of the lists.
struct Pass<'a> {
    store: &'a Store,
    /// Of the step that makes it, if one does.
    context: Option<&'a Context>,
    server: &'a Server,
    indexes: Vec<Index>,
    version: i64,
}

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
    let erased = erase_files(&shared, &store).await;
    tokio::time::sleep(WATCH_PAUSE).await;
    erased.map_err(StepError::into_error)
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
    let newest: Option<i64> =
        sqlx::query_scalar("SELECT max(id) FROM stepwell.dossier_changes").fetch_one(store).await?;
    let mut newest = newest.unwrap_or(0);
    if documents.is_none()
        && let Some(server) = &shared.search
        && ensure_index(server, context).await?
    {
        newest = i64::MAX;
    }
    loop {
        let trash = sqlx::query_as(
            "SELECT id, content, pages FROM stepwell.dossier_trash WHERE is_erased ORDER BY id
             LIMIT $1",
        );
        let trash: Vec<(i64, String, i32)> =
            trash.persistent(false).bind(DOCUMENTS_AT_ONCE).fetch_all(store).await?;
        // The newest first, so that a withdrawal does not wait for a rollover.
        let changes = sqlx::query_as(
            "SELECT id, document FROM stepwell.dossier_changes WHERE id <= $1
             AND ($2::text[] IS NULL OR document = ANY ($2))
             ORDER BY id DESC LIMIT $3",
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
        for (_, content, _) in &trash {
            context.cache().forget(content).await;
        }
        let (change_ids, numbers): (Vec<i64>, Vec<String>) = changes.into_iter().unzip();
        if let Some(pass) = Pass::begin(shared, store, Some(context)).await? {
            pass.delete_pages(&trash).await?;
            pass.write_documents(&numbers).await?;
            pass.write_pages(&numbers).await?;
            pass.refresh().await?;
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
    close_pending(&shared, &store).await.map_err(|error| error.into_error().context(danger))
}

/// Does the part of the pending work that takes something out of the public's sight. An upgrade
/// leaves such work, and it must not wait for a worker. The lists stay as they are, for the step
/// that does all of it.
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
        pass.write_documents(numbers).await?;
        pass.write_pages(numbers).await?;
        pass.refresh().await?;
    }
    Ok(())
}

/// Whether it had to make the first one.
async fn ensure_index(server: &Server, context: &Context) -> StepResult<bool> {
    let store = context.store();
    if server.indexes(store).await?.iter().any(|index| index.is_read) {
        return Ok(false);
    }
    context.lock("dossier.index").await?;
    let name = match server.indexes(store).await?.pop() {
        // A crash may have come between making it and filling it.
        Some(index) => index::rewrite_all(store).await.map(|()| index.name)?,
        None => server.create(store, None).await?,
    };
    server.read_from(store, &name).await.map(|()| true)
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

impl<'a> Pass<'a> {
    async fn begin(
        shared: &'a Shared,
        store: &'a Store,
        context: Option<&'a Context>,
    ) -> StepResult<Option<Self>> {
        let Some(server) = &shared.search else {
            let advice = "this database has a search index, which would keep what is purged; \
                set [search] url here too";
            return if index::exists(store).await? {
                Err(StepError::temporary(advice))
            } else {
                Ok(None)
            };
        };
        // From the clock, so that it also rises across a restore.
        let version = sqlx::query_scalar(
            "UPDATE stepwell.dossier_search SET version = greatest(version + 1, extract(epoch
             FROM clock_timestamp()) * 1000000) RETURNING version",
        );
        let version = version.fetch_one(store).await?;
        let indexes = server.indexes(store).await?;
        // An earlier release made the alias with no filter.
        if let Some(index) = indexes.iter().find(|index| index.is_read && !index.is_filtered) {
            server.read_from(store, &index.name).await?;
        }
        Ok(Some(Self { store, context, server, indexes, version }))
    }

    async fn refresh(&self) -> StepResult<()> {
        for index in &self.indexes {
            self.server
                .call(Method::POST, &format!("{}/_refresh", index.write_alias), Value::Null)
                .await?;
        }
        Ok(())
    }

    async fn write(&self, entries: &mut [Entry]) -> StepResult<()> {
        for index in &self.indexes {
            self.server.write(self.context, index, self.version, entries).await?;
        }
        Ok(())
    }

    async fn delete_pages(&self, trash: &[(i64, String, i32)]) -> StepResult<()> {
        let mut entries = Vec::new();
        for (place, (_, content, pages)) in trash.iter().enumerate() {
            entries.extend(
                (1..=*pages).map(|page| Entry { id: format!("{content}/{page}"), source: None }),
            );
            if place + 1 == trash.len() || entries.len() as i64 >= PAGES_AT_ONCE {
                self.write(&mut std::mem::take(&mut entries)).await?;
            }
        }
        Ok(())
    }

    async fn write_documents(&self, numbers: &[String]) -> StepResult<()> {
        let query = sqlx::query_as(
            "SELECT DISTINCT wanted, (SELECT entry || jsonb_build_object('text', description)
             FROM stepwell.dossier_entries WHERE number = wanted)
             FROM unnest($1) wanted",
        );
        let rows: Vec<(String, Option<Value>)> =
            query.persistent(false).bind(numbers).fetch_all(self.store).await?;
        self.write(&mut Vec::from_iter(rows.into_iter().map(|(id, source)| Entry { id, source })))
            .await
    }

    async fn write_pages(&self, numbers: &[String]) -> StepResult<()> {
        let store = self.store;
        let mut after = (String::new(), 0);
        loop {
            let query = sqlx::query_as(
                "SELECT c.id, p.number, entry || jsonb_build_object('content', c.id, 'page',
                 p.number, 'text', p.text, 'is_cut', p.is_cut)
                     || CASE WHEN is_open THEN '{}' ELSE jsonb_build_object('status', 'held') END
                 FROM (SELECT content AS id, document, is_open FROM stepwell.dossier_holds
                       WHERE document = ANY ($1) AND content >= $2 ORDER BY content OFFSET 0) c,
                     LATERAL (SELECT entry FROM stepwell.dossier_entries
                     WHERE number = c.document OFFSET 0) e,
                     LATERAL (
                         SELECT * FROM stepwell.dossier_pages WHERE content = c.id
                         AND number > CASE WHEN c.id = $2 THEN $3 ELSE 0 END
                         ORDER BY number LIMIT $4) p
                 ORDER BY c.id, p.number LIMIT $4",
            );
            let query = query
                .persistent(false)
                .bind(numbers)
                .bind(&after.0)
                .bind(after.1)
                .bind(PAGES_AT_ONCE);
            let rows: Vec<(String, i32, Value)> = query.fetch_all(store).await?;
            let Some((content, page, _)) = rows.last() else { return Ok(()) };
            after = (content.clone(), *page);
            let entry = |(content, page, source)| Entry {
                id: format!("{content}/{page}"),
                source: Some(source),
            };
            let mut entries: Vec<Entry> = rows.into_iter().map(entry).collect();
            self.write(&mut entries).await?;
            for cut in entries
                .iter()
                .filter_map(|entry| entry.source.as_ref())
                .filter(|source| source["is_cut"] == true)
            {
                let flag = sqlx::query(
                    "UPDATE stepwell.dossier_pages SET is_cut = true WHERE content = $1
                     AND number = $2",
                );
                flag.bind(cut["content"].as_str())
                    .bind(cut["page"].as_i64())
                    .execute(store)
                    .await?;
            }
        }
    }
}
