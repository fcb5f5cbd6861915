//! `stepwell dossiers`

mod change;
mod export;
mod index;
mod inspect;
mod look;
mod publish;

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use stepwell::{cli::CommandContext, kit::encoding::Encoding};

use crate::pipelines::dossier::{
    clients::{inspector, tools},
    formats::inspection::Kind,
    operations::acts::Reason,
    shared::Shared,
};

/// Work with Woo dossiers, and search them
#[derive(clap::Parser)]
#[command(name = "dossiers")]
pub(super) enum Arguments {
    /// List the dossiers
    List,
    /// List a dossier's documents, and how each stands
    Show { dossier: String },
    /// Report what became of each file that was handed in
    Files { dossier: String },
    /// List what the inventory that waits for approval would change
    Differences { dossier: String },
    /// Look for failed redactions in files. It needs no database, and exits 1 on a finding
    Inspect {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    #[command(hide = true)]
    InspectHere(inspector::Arguments),
    #[command(hide = true)]
    DrawHere(tools::Drawing),
    /// List what was found in a dossier's files, and which of that holds them
    Findings { dossier: String },
    /// List a dossier's publications, withdrawals and releases
    Log { dossier: String },
    /// Write a document's stored file to standard output
    Fetch { number: String },
    /// Find pages. Put a phrase in quotes, `or` between alternatives, `-` before a word to leave
    /// out, and `*` after the start of a word
    Search(look::Search),
    /// Hand in files, folders, or ZIP and 7z archives. A changed file replaces the stored one
    AddFile {
        dossier: String,
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Also take the file of a withdrawn document, or one that was purged
        #[arg(long)]
        republish: bool,
    },
    /// Change a dossier's title or summary, or hand in a new inventory
    #[command(group(clap::ArgGroup::new("change").required(true).multiple(true)))]
    Edit {
        dossier: String,
        /// The dossier's title
        #[arg(long, group = "change")]
        title: Option<String>,
        /// A few lines about it
        #[arg(long, group = "change")]
        summary: Option<String>,
        /// An inventory, which then waits for approval
        #[arg(long, group = "change", value_name = "FILE")]
        inventory: Option<PathBuf>,
        /// That of a CSV inventory, such as windows-1252, in place of the setting
        #[arg(long, requires = "inventory", value_name = "LABEL")]
        encoding: Option<Encoding>,
    },
    /// Give a dossier its decision letter, and that letter's attachments
    Attach(publish::Attach),
    /// Make a dossier public, now or later
    Publish(publish::Publish),
    /// Make a published or scheduled dossier a concept again. It loses nothing
    Unpublish {
        dossier: String,
        /// Why, in your own words
        #[arg(long, value_name = "TEXT", default_value = "")]
        explanation: String,
    },
    /// Write all that is public as a site of plain files, in the place of an earlier export
    Export { folder: PathBuf },
    /// Let held or unread documents through as they are
    Release {
        #[command(flatten)]
        documents: change::Documents,
        /// Only from findings of this kind. With no documents, it is for all of the dossier's
        #[arg(long)]
        kind: Vec<Kind>,
        /// Why, in your own words
        #[arg(long, value_name = "TEXT", default_value = "")]
        explanation: String,
    },
    /// Purge documents' files, thumbnails and text, and keep their rows
    Withdraw {
        #[command(flatten)]
        documents: change::Documents,
        /// Why, as one of the fixed reasons
        #[arg(long)]
        reason: Reason,
        /// Why, in your own words
        #[arg(long, value_name = "TEXT", default_value = "")]
        explanation: String,
    },
    /// Purge documents and delete their rows; with --all, the whole dossier
    Remove(change::Documents),
    /// Manage the indexes on the search server
    #[command(subcommand)]
    Index(index::Arguments),
}

pub(super) async fn run(arguments: Arguments, context: CommandContext) -> Result<ExitCode> {
    if let Arguments::InspectHere(arguments) = arguments {
        return inspector::main(arguments).await;
    }
    if let Arguments::DrawHere(drawing) = arguments {
        return tokio::task::spawn_blocking(|| drawing.print()).await?.map(|()| ExitCode::SUCCESS);
    }
    let shared = Arc::new(Shared::new(&context.settings()?)?);
    if let Arguments::Inspect { files } = arguments {
        return inspect::files(shared, &context, files).await;
    }
    let store = &context.existing_store().await?;
    let context = &context;
    match arguments {
        Arguments::List => look::list(store, context).await?,
        Arguments::Show { dossier } => look::show(store, context, &dossier).await?,
        Arguments::Files { dossier } => look::files(store, context, &dossier).await?,
        Arguments::Differences { dossier } => look::differences(store, context, &dossier).await?,
        Arguments::Inspect { .. } | Arguments::InspectHere(_) | Arguments::DrawHere(_) => {}
        Arguments::Findings { dossier } => inspect::findings(store, context, &dossier).await?,
        Arguments::Log { dossier } => look::log(store, context, &dossier).await?,
        Arguments::Fetch { number } => look::fetch(&shared, store, &number).await?,
        Arguments::Search(asked) => look::search(&shared, store, context, asked).await?,
        Arguments::AddFile { dossier, paths, republish } => {
            return change::add_files(shared, store, context, &dossier, paths, republish).await;
        }
        Arguments::Edit { dossier, title, summary, inventory, encoding } => {
            let encoding = encoding.unwrap_or(shared.settings.encoding);
            return change::edit(store, context, &dossier, title, summary, inventory, encoding)
                .await;
        }
        Arguments::Attach(asked) => return publish::attach(shared, store, context, asked).await,
        Arguments::Publish(asked) => return publish::publish(store, context, asked).await,
        Arguments::Unpublish { dossier, explanation } => {
            return publish::unpublish(store, context, &dossier, &explanation).await;
        }
        Arguments::Export { folder } => export::run(&shared, store, context, folder).await?,
        Arguments::Release { documents, kind, explanation } => {
            return change::release(store, context, documents, &kind, &explanation).await;
        }
        Arguments::Withdraw { documents, reason, explanation } => {
            return change::withdraw(store, context, documents, reason, &explanation).await;
        }
        Arguments::Remove(documents) => return change::remove(store, context, documents).await,
        Arguments::Index(arguments) => return index::run(&shared, store, context, arguments).await,
    }
    Ok(ExitCode::SUCCESS)
}
