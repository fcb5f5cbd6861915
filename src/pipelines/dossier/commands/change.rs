//! The commands that change a dossier. Each then works until its change has taken effect.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Result, bail};
use serde_json::json;
use stepwell::{CancellationToken, Mistake, Store, cli::CommandContext, kit::encoding::Encoding};
use tokio::task::spawn_blocking;

use super::look;
use crate::pipelines::dossier::{
    formats::inspection::Kind,
    machines::{DOCUMENT, MACHINE, SYNC},
    operations::{
        acts::{self, Reason},
        delivery::Delivery,
        report::{Document, Dossier, FileRow, Totals},
        sources,
    },
    shared::Shared,
    steps::inputs::{self, Checked},
    tables::proposal,
};

#[derive(clap::Args)]
pub struct Documents {
    /// The dossier's key. Before whole document numbers it may be left out
    dossier: String,
    /// Document numbers or IDs
    documents: Vec<String>,
    /// Every document of the dossier
    #[arg(long, conflicts_with = "documents")]
    all: bool,
}

impl Documents {
    /// The dossier's key, and the documents' numbers.
    async fn resolve(mut self, store: &Store) -> Result<(String, Vec<String>)> {
        if !self.all
            && Dossier::find(store, &self.dossier).await?.is_none()
            && let Some(document) = Document::find(store, &self.dossier).await?
        {
            self.documents.insert(0, std::mem::replace(&mut self.dossier, document.dossier));
        }
        let key = Dossier::named(store, &self.dossier).await?.key;
        if self.documents.is_empty() && !self.all {
            return Err(Mistake::new(format!("name the documents of {key}, or give --all")).into());
        }
        let numbers = acts::resolve(store, &key, &self.documents).await?;
        Ok((key, numbers))
    }
}

pub(super) async fn add_files(
    shared: Arc<Shared>,
    store: &Store,
    context: &CommandContext,
    key: &str,
    paths: Vec<PathBuf>,
    republishes: bool,
) -> Result<ExitCode> {
    let key = Dossier::named(store, key).await?.key;
    let store = store.clone();
    let take = move || {
        let found =
            paths.iter().map(|path| sources::at(&shared, path)).collect::<Result<Vec<_>, _>>()?;
        let delivery = Delivery {
            shared: &shared,
            store: &store,
            dossier: &key,
            republishes,
            cancel: &CancellationToken::new(),
        };
        delivery.take_alone(&Vec::from_iter(found.into_iter().flatten()))
    };
    let (files, items) = spawn_blocking(take).await??;
    let code = context
        .work_on(DOCUMENT, &look::files_table(&files), json!({ "files": files }), items)
        .await?;
    Ok(if FileRow::fall_short(&files) { ExitCode::FAILURE } else { code })
}

pub(super) async fn edit(
    store: &Store,
    context: &CommandContext,
    key: &str,
    title: Option<String>,
    summary: Option<String>,
    inventory: Option<PathBuf>,
    encoding: Encoding,
) -> Result<ExitCode> {
    let key = Dossier::named(store, key).await?.key;
    let mut items = Vec::new();
    let mut news = Vec::new();
    if let Some(path) = inventory {
        let name = path.display().to_string();
        let file = spawn_blocking(|| fs_err::File::open(path)).await??;
        match inputs::check(store, &key, None, file.into_parts().0, encoding).await? {
            Checked::Refused(errors) => {
                bail!("{name} is refused, and nothing was changed:\n{}", errors.join("\n"))
            }
            Checked::Sound { comparison, notes } => {
                news = notes;
                news.push(format!("{name} has {}.", comparison.counts()));
                items.push(inputs::submit_alone(store, &key, comparison).await?);
            }
        }
    }
    if title.is_some() || summary.is_some() {
        acts::edit(store, &key, title.as_deref(), summary.as_deref()).await?;
        news.push(format!("Edited {key}."));
    }
    context.work_on(MACHINE, &news.join("\n"), json!({ "dossier": key }), items).await
}

pub(super) async fn withdraw(
    store: &Store,
    context: &CommandContext,
    documents: Documents,
    reason: Reason,
    explanation: &str,
) -> Result<ExitCode> {
    let (_, numbers) = documents.resolve(store).await?;
    let done = acts::withdraw(store, &numbers, reason, explanation).await?;
    let news = done.news(format!("Withdrew {}.", proposal::named(&numbers)));
    context
        .work_on(SYNC, &news, json!({ "withdrawn": numbers, "twins": done.twins }), done.items)
        .await
}

pub(super) async fn release(
    store: &Store,
    context: &CommandContext,
    mut documents: Documents,
    kinds: &[Kind],
    explanation: &str,
) -> Result<ExitCode> {
    let names_dossier =
        documents.documents.is_empty() && Dossier::find(store, &documents.dossier).await?.is_some();
    documents.all |= names_dossier && !kinds.is_empty();
    if documents.all && kinds.is_empty() {
        return Err(Mistake::new(
            "documents are released singly or by kind; name them, or give --kind",
        )
        .into());
    }
    let (key, numbers) = documents.resolve(store).await?;
    let (released, done) = acts::release(store, &numbers, kinds, None, explanation).await?;
    let held = Totals::of(store, &key).await?.held;
    let from = acts::kinds_named(kinds);
    let from = if kinds.is_empty() {
        String::new()
    } else {
        format!(" from {from}; any other finding still holds")
    };
    let news =
        format!("Released {}{from}. Still held in {key}: {held}.", proposal::named(&released));
    context.work_on(SYNC, &news, json!({ "released": released, "held": held }), done.items).await
}

pub(super) async fn remove(
    store: &Store,
    context: &CommandContext,
    documents: Documents,
) -> Result<ExitCode> {
    let is_whole = documents.all;
    let (key, numbers) = documents.resolve(store).await?;
    let (done, what) = match is_whole {
        true => (acts::remove_dossier(store, &key).await?, format!("the dossier {key}")),
        false => (acts::remove(store, &numbers).await?, proposal::named(&numbers)),
    };
    let news = done.news(format!("Removed {what}."));
    context
        .work_on(SYNC, &news, json!({ "removed": numbers, "twins": done.twins }), done.items)
        .await
}
