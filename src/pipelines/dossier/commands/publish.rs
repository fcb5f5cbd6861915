//! The commands of a dossier's life cycle.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde_json::json;
use stepwell::{
    CancellationToken, Mistake, Store,
    cli::{self, CommandContext, say, say_json, table},
};
use tokio::task::spawn_blocking;

use crate::pipelines::dossier::{
    machines::{DOCUMENT, SYNC},
    operations::{
        delivery::Delivery,
        papers::Role,
        publication::{self, Preview, Terms},
        report::Dossier,
        sources,
    },
    shared::Shared,
};

#[derive(clap::Args)]
pub struct Publish {
    dossier: String,
    /// Go ahead without the files that are missing, failed, unread or held
    #[arg(long)]
    leave_out: bool,
    /// Not now, but at this time, as in 2027-01-31T09:00:00+01:00
    #[arg(long, value_name = "TIME", value_parser = cli::time)]
    at: Option<DateTime<Utc>>,
    /// Only list what would go out
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("files").required(true).multiple(true)))]
pub struct Attach {
    dossier: String,
    /// The decision letter
    #[arg(long, value_name = "FILE", group = "files")]
    decision: Option<PathBuf>,
    /// Its attachments. Each is shown under its file's name, and replaces one of that name
    #[arg(value_name = "FILE", group = "files")]
    attachments: Vec<PathBuf>,
    /// Also in the place of one that was withdrawn, or with a file that was replaced
    #[arg(long)]
    republish: bool,
}

pub(super) async fn publish(
    store: &Store,
    context: &CommandContext,
    asked: Publish,
) -> Result<ExitCode> {
    let key = Dossier::named(store, &asked.dossier).await?.key;
    let terms = Terms { leaves_out: asked.leave_out };
    if asked.dry_run {
        return rehearse(store, context, &key, &terms).await;
    }
    let (preview, done) = publication::publish(store, &key, terms, asked.at).await?;
    let (mut news, facts) = match asked.at {
        None => (
            format!("Published {key}: {preview}."),
            json!({ "published": key, "preview": preview }),
        ),
        Some(at) => (
            format!("A worker will publish {key} at {at}. As it stands, it has {preview}."),
            json!({ "scheduled": key, "at": at, "preview": preview }),
        ),
    };
    if !preview.left_out.is_empty() {
        news += &format!("\nLeft out until they are mended or released: {}.", preview.gaps());
    }
    context.work_on(SYNC, &news, facts, done.items).await
}

/// It fails where publishing would.
async fn rehearse(
    store: &Store,
    context: &CommandContext,
    key: &str,
    terms: &Terms,
) -> Result<ExitCode> {
    let mut transaction = store.begin().await?;
    let preview = Preview::of(&mut transaction, key).await?;
    let rows = Preview::rows(&mut transaction, key).await?;
    let verdict = publication::checked(&mut transaction, key, terms).await;
    transaction.rollback().await?;
    if context.wants_json() {
        say_json(&json!({ "preview": preview, "documents": rows }))?;
    } else {
        let cells =
            rows.into_iter().map(|row| [row.document, row.goes_out, row.name.unwrap_or_default()]);
        say(table(&["DOCUMENT", "GOES OUT", "UNDER THE NAME"], cells))?;
        say(format!("\n{key} would go out with {preview}. Nothing was changed."))?;
    }
    verdict.map(|_| ExitCode::SUCCESS)
}

pub(super) async fn unpublish(
    store: &Store,
    context: &CommandContext,
    key: &str,
    explanation: &str,
) -> Result<ExitCode> {
    let key = Dossier::named(store, key).await?.key;
    let done = publication::unpublish(store, &key, explanation).await?;
    let news = format!("{key} is a concept, and has lost nothing. Make any export again.");
    context.work_on(SYNC, &news, json!({ "unpublished": key }), done.items).await
}

pub(super) async fn attach(
    shared: Arc<Shared>,
    store: &Store,
    context: &CommandContext,
    asked: Attach,
) -> Result<ExitCode> {
    let key = Dossier::named(store, &asked.dossier).await?.key;
    let store = store.clone();
    let take = move || {
        let decision = asked.decision.iter().map(|path| (Role::Decision, path));
        let mut files = Vec::new();
        for (role, path) in
            decision.chain(asked.attachments.iter().map(|path| (Role::Attachment, path)))
        {
            ensure!(
                !path.is_dir(),
                Mistake::new(format!("{} is a folder; name each file", path.display()))
            );
            files.extend(sources::below(&shared, path)?.into_iter().map(|source| (role, source)));
        }
        let cancel = &CancellationToken::new();
        Delivery {
            shared: &shared,
            store: &store,
            dossier: &key,
            republishes: asked.republish,
            cancel,
        }
        .attach(&files)
    };
    let (numbers, items) = spawn_blocking(take).await??;
    let news = format!("Attached as {}.", numbers.join(", "));
    context.work_on(DOCUMENT, &news, json!({ "attached": numbers }), items).await
}
