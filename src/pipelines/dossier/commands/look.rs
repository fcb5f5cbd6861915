//! The commands that only look.

use std::io::Write;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use serde_json::json;
use stepwell::{
    StepError, Store,
    cli::{CommandContext, say, say_json, table},
    text::{plain, shortened},
};

use crate::pipelines::dossier::{
    operations::{
        contents::{self, Content},
        report::{Document, Dossier, FileRow, Totals},
        search::{self, Query},
    },
    shared::Shared,
    tables::{events, proposal},
};

pub(super) async fn list(store: &Store, context: &CommandContext) -> Result<()> {
    let dossiers = Dossier::all(store).await?;
    let rows = dossiers.iter().map(|one| [one.key.clone(), one.status().into(), one.title.clone()]);
    match (context.wants_json(), dossiers.is_empty()) {
        (true, _) => say_json(&dossiers),
        (false, true) => say("There are no dossiers. To take one in: stepwell run dossier FOLDER"),
        (false, false) => say(table(&["DOSSIER", "STATUS", "TITLE"], rows)),
    }
}

pub(super) async fn show(store: &Store, context: &CommandContext, key: &str) -> Result<()> {
    let dossier = Dossier::named(store, key).await?;
    let documents = Document::list(store, &dossier.key, "", i64::MAX).await?;
    let totals = Totals::of(store, &dossier.key).await?;
    if context.wants_json() {
        return say_json(&json!({ "dossier": dossier, "totals": totals, "documents": documents }));
    }
    let rows = documents.iter().map(|one| {
        let date = one.facts.date.map(|date| date.to_string()).unwrap_or_default();
        let judgement = one.facts.judgement.name().into();
        let name = shortened(&one.facts.name, 40);
        [
            one.number.clone(),
            date,
            judgement,
            one.status.clone(),
            one.pages.to_string(),
            name,
            one.note(),
        ]
    });
    say(table(&["DOCUMENT", "DATE", "JUDGEMENT", "STATUS", "PAGES", "NAME", "NOTE"], rows))?;
    say(format!("\n{} ({}): {totals}.", dossier.key, dossier.status()))
}

pub(super) fn files_table(files: &[FileRow]) -> String {
    let row = |file: &FileRow| {
        [
            file.name.clone(),
            file.outcome.name().into(),
            file.document.clone().unwrap_or_default(),
            file.reason.clone(),
        ]
    };
    format!(
        "{}\n\n{}.",
        table(&["FILE", "OUTCOME", "DOCUMENT", "REASON"], files.iter().map(row)),
        FileRow::summary(files)
    )
}

pub(super) async fn files(store: &Store, context: &CommandContext, key: &str) -> Result<()> {
    let files = FileRow::list(store, &Dossier::named(store, key).await?.key, "", i64::MAX).await?;
    if context.wants_json() { say_json(&files) } else { say(files_table(&files)) }
}

pub(super) async fn differences(store: &Store, context: &CommandContext, key: &str) -> Result<()> {
    let key = Dossier::named(store, key).await?.key;
    match proposal::pending_differences(store, &key).await? {
        found if context.wants_json() => say_json(&found.unwrap_or_default()),
        None => say(format!("No inventory of {key} waits for approval.")),
        Some(found) => say(table(
            &["DOCUMENT", "CHANGE", "DETAILS"],
            found.into_iter().map(|one| [one.number, one.change.into(), one.details.join("; ")]),
        )),
    }
}

/// It also takes the key of a dossier that has been removed.
pub(super) async fn log(store: &Store, context: &CommandContext, key: &str) -> Result<()> {
    let events = events::list(store, key.trim_end_matches('/'), None).await?;
    if events.is_empty() {
        Dossier::named(store, key).await?;
    }
    let row = |one: &events::Event| {
        let at = one.at.format("%Y-%m-%d %H:%M:%S UTC").to_string();
        [at, one.actor.clone(), one.document.clone(), one.event.clone(), one.detail.clone()]
    };
    match (context.wants_json(), events.is_empty()) {
        (true, _) => say_json(&events),
        (false, true) => say("Nothing has been withdrawn, republished or released."),
        (false, false) => {
            say(table(&["WHEN", "WHO", "DOCUMENT", "EVENT", "DETAIL"], events.iter().map(row)))
        }
    }
}

pub(super) async fn fetch(shared: &Shared, store: &Store, number: &str) -> Result<()> {
    let document = Document::find(store, number)
        .await?
        .with_context(|| format!("there is no document {number:?}"))?;
    let content = Content::of(store, &document.number)
        .await?
        .with_context(|| format!("it has no file: {}", document.status))?;
    let mut chunks = shared
        .storage
        .read(&contents::place(shared, &content.id)?, 0)
        .await
        .map_err(StepError::into_error)?;
    while let Some(chunk) = chunks.try_next().await? {
        std::io::stdout().write_all(&chunk)?;
    }
    Ok(())
}

pub(super) async fn search(
    shared: &Shared,
    store: &Store,
    context: &CommandContext,
    words: &str,
    with_concepts: bool,
    dossier: Option<String>,
    limit: u16,
) -> Result<()> {
    let dossier = match dossier {
        Some(key) => Some(Dossier::named(store, &key).await?.key),
        None => None,
    };
    let query =
        Query { words, dossier: dossier.as_deref(), with_concepts, offset: 0, limit: limit + 1 };
    let mut hits = search::search(shared, store, query).await?;
    let has_more = hits.len() > limit.into();
    hits.truncate(limit.into());
    if context.wants_json() {
        return say_json(&hits);
    }
    for hit in &hits {
        let place = hit.page.map_or("its row".into(), |page| format!("page {page}"));
        say(format!("{}, {place}: {}", hit.document, plain(&hit.starred())))?;
    }
    match (hits.is_empty(), with_concepts) {
        (true, false) => {
            say("Nothing was found in the published dossiers. To search concepts too, add --all.")
        }
        (true, true) => say("Nothing was found."),
        _ if has_more => say("There are more; raise --limit."),
        _ => Ok(()),
    }
}
