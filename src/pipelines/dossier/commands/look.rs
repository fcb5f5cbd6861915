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
        search::{self, Filters, Query},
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
        let judgement = one.judgement().into();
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
    let due = dossier.publish_at.map(|at| format!(" for {at}")).unwrap_or_default();
    say(format!("\n{} ({}{due}): {totals}.", dossier.key, dossier.status()))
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
        (false, true) => say("Nothing has been published, withdrawn or released."),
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

#[derive(clap::Args)]
pub struct Search {
    #[arg(required = true)]
    words: Vec<String>,
    /// Also in dossiers that are not published, and in documents that are held
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filters: Filters,
    /// At most this many hits
    #[arg(long, value_name = "N", default_value_t = 50,
        value_parser = clap::value_parser!(u16).range(1..=9999))]
    limit: u16,
}

pub(super) async fn search(
    shared: &Shared,
    store: &Store,
    context: &CommandContext,
    Search { words, all: with_concepts, mut filters, limit }: Search,
) -> Result<()> {
    if !filters.dossier.is_empty() {
        filters.dossier = Dossier::named(store, &filters.dossier).await?.key;
    }
    let words = &words.join(" ");
    let query = Query { words, filters: &filters, with_concepts, offset: 0, limit: limit + 1 };
    let mut hits = search::search(shared, store, query).await?;
    let has_more = hits.len() > limit.into();
    hits.truncate(limit.into());
    if context.wants_json() {
        return say_json(&hits);
    }
    for hit in &hits {
        let place = match (&hit.document, hit.page) {
            (Some(document), Some(page)) => format!("{document}, page {page}"),
            (Some(document), None) => format!("{document}, its row"),
            (None, _) => format!("{}, the dossier", hit.dossier),
        };
        say(format!("{place}: {}", plain(&hit.passage.starred())))?;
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
