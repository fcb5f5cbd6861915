//! Writing documents and pages to every index.
//!
//! Any number of steps may do this at once. Each takes a version, and only then reads what it will
//! write. So one that read a page before its purge has a lower version than the one that deletes
//! it, and loses.

use reqwest::Method;
use serde_json::Value;
use stepwell::{Context, StepError, StepResult, Store};

use crate::pipelines::dossier::{
    clients::index::{self, Entry, Index, Server},
    shared::Shared,
};

const PAGES_AT_ONCE: i64 = 500;

/// One pass over a part of the lists.
pub(crate) struct Pass<'a> {
    store: &'a Store,
    /// Of the step that makes it, if one does.
    context: Option<&'a Context>,
    server: &'a Server,
    indexes: Vec<Index>,
    version: i64,
}

impl<'a> Pass<'a> {
    pub async fn begin(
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
        for index in &indexes {
            server.upgrade(store, index).await?;
        }
        Ok(Some(Self { store, context, server, indexes, version }))
    }

    pub async fn refresh(&self) -> StepResult<()> {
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

    pub async fn delete_pages(&self, trash: &[(i64, String, i32)]) -> StepResult<()> {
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

    /// Their rows and their pages, as they are now.
    pub async fn rewrite(&self, numbers: &[String]) -> StepResult<()> {
        self.write_rows(numbers).await?;
        self.write_pages(numbers).await?;
        self.refresh().await
    }

    async fn write_rows(&self, numbers: &[String]) -> StepResult<()> {
        let query = sqlx::query_as(
            "SELECT DISTINCT wanted, (SELECT entry || jsonb_build_object('text', description)
             FROM stepwell.dossier_index_entries WHERE number = wanted)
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
                "SELECT c.id, p.number, entry
                     || jsonb_build_object('content', c.id, 'page', p.number, 'text', p.text,
                         'terms', p.terms, 'is_cut', p.is_cut)
                     || CASE WHEN c.id = public_content OR entry ->> 'status' = 'concept' THEN '{}'
                         ELSE jsonb_build_object('status', 'held') END
                 FROM (SELECT id, document FROM stepwell.dossier_contents
                       WHERE document = ANY ($1) AND id >= $2 ORDER BY id OFFSET 0) c,
                     LATERAL (SELECT * FROM stepwell.dossier_index_entries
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
