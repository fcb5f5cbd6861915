//! `stepwell works` and `stepwell bag`

pub(super) mod bag;
mod bulkrax;
mod mend;
mod preflight;
mod remap;
mod report;
mod trial;

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use futures_util::{Stream, TryStreamExt};
use stepwell::{
    Mistake, Store,
    cli::CommandContext,
    kit::encoding::Encoding,
    store::{Filter, ItemRow},
};

use crate::pipelines::work::{
    machines::MACHINE,
    operations::batch::{self, Batch},
    shared::{Customs, Migration},
};

/// How many bags a command reads at a time.
const BAGS_AT_ONCE: usize = 8;

/// Check, report on, update and export migrated works
#[derive(clap::Parser)]
#[command(name = "works")]
pub(super) enum Arguments {
    /// List every defect of a batch by cause, and change nothing. Exits 1 if there is any
    Preflight {
        /// Spreadsheets, bags or folders of them, S3 prefixes, or URLs
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<OsString>,
        /// Print CSV, with a row for each finding in each work
        #[arg(long)]
        csv: bool,
        /// Do not hash the originals
        #[arg(long)]
        quick: bool,
        /// The encoding of a CSV file, such as windows-1252 [default: utf-8]
        #[arg(long, value_name = "LABEL")]
        encoding: Option<Encoding>,
    },
    /// Prove that a Hyrax site works with Stepwell, with one private work that is deleted again
    Trial(trial::Arguments),
    /// Show how each work stands, with its id in the repository
    Report {
        /// Only works submitted under this label
        #[arg(long, value_name = "LABEL")]
        batch: Option<String>,
        /// Print CSV
        #[arg(long)]
        csv: bool,
    },
    /// Show what the present rules would change, and update only those works
    Remap {
        #[command(flatten)]
        selection: Selection,
        /// Show the differences, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Compare deposited works with the repository again, validated ones too
    Recheck(Selection),
    /// Write the works, with their files, as a zip that Bulkrax imports
    Export {
        /// The format, which is the only one so far
        #[arg(long, required = true)]
        bulkrax: bool,
        /// The zip to write
        #[arg(default_value = "bulkrax.zip")]
        file: PathBuf,
        /// Only works submitted under this label
        #[arg(long, value_name = "LABEL")]
        batch: Option<String>,
        /// Only the works of this admin set
        #[arg(long, value_name = "ID")]
        admin_set: Option<String>,
    },
    /// Say which work in the repository a pid is, so that it is updated and not created
    Adopt {
        /// The work's pid
        pid: String,
        /// Its id in the repository
        id: String,
    },
    /// Take works down and keep them down, also those whose items were pruned
    Reject {
        /// The works' pids
        #[arg(required = true, value_name = "PID")]
        pids: Vec<String>,
    },
    /// Take back the rejection of works, and deposit them again
    Readmit {
        /// The works' pids
        #[arg(required = true, value_name = "PID")]
        pids: Vec<String>,
    },
    /// Let a parent go on without these members
    LeaveOut {
        /// The parent's pid
        parent: String,
        /// The members' pids. With none, it waits for all of them again
        #[arg(value_name = "CHILD")]
        children: Vec<String>,
    },
}

#[derive(clap::Args)]
pub(super) struct Selection {
    /// Only these works
    #[arg(value_name = "PID")]
    pids: Vec<String>,
    /// Only works submitted under this label
    #[arg(long, value_name = "LABEL")]
    batch: Option<String>,
}

impl Selection {
    /// A mistyped pid or label is an error, not an empty result.
    async fn filter(self, store: &Store) -> Result<Filter> {
        for pid in &self.pids {
            ensure!(
                store.item(MACHINE, pid).await?.is_some(),
                "there is no work {pid:?}; see: stepwell works report"
            );
        }
        let mut filter = Filter::machine(MACHINE).with_keys_if_any(self.pids);
        filter.batch = self.batch;
        if let Some(batch) = &filter.batch {
            ensure!(
                store.has_items(&filter).await?,
                "no work was submitted with --batch {batch:?}"
            );
        }
        Ok(filter)
    }
}

/// In the order of their submission.
fn items<'a>(store: &'a Store, filter: &'a Filter) -> impl Stream<Item = Result<ItemRow>> + 'a {
    let pages = futures_util::stream::try_unfold(None, async |after| {
        let page = store.items_after(filter, after, 200).await?;
        let Some(last) = page.last().map(|item| item.id) else { return anyhow::Ok(None) };
        Ok(Some((futures_util::stream::iter(page.into_iter().map(Ok)), Some(last))))
    });
    pages.try_flatten()
}

pub(super) async fn run(
    own: Customs,
    arguments: Arguments,
    context: CommandContext,
) -> Result<ExitCode> {
    let migration = Migration::new(&own, &context.settings()?)?;
    if matches!(
        arguments,
        Arguments::Preflight { .. } | Arguments::Remap { .. } | Arguments::Export { .. }
    ) {
        let checked = migration.clone();
        tokio::task::spawn_blocking(move || checked.check())
            .await?
            .map_err(|error| Mistake::new(format!("{error:#}")))?;
    }
    match arguments {
        Arguments::Preflight { paths, csv, quick, encoding } => {
            let places = paths.iter().map(batch::typed).collect();
            let batch = Batch::of(&migration, places, encoding.unwrap_or_default()).await?;
            preflight::run(&migration, batch, csv, quick, &context).await
        }
        Arguments::Trial(arguments) => trial::run(&migration, arguments, &context).await,
        Arguments::Report { batch, csv } => {
            report::run(&migration, batch, csv, &context).await.map(|()| ExitCode::SUCCESS)
        }
        Arguments::Remap { selection, dry_run } => {
            remap::run(&migration, selection, dry_run, &context).await
        }
        Arguments::Recheck(selection) => mend::recheck(selection, &context).await,
        Arguments::Export { file, batch, admin_set, .. } => {
            let selection = Selection { pids: Vec::new(), batch };
            bulkrax::run(&migration, &file, selection, admin_set.as_deref(), &context).await
        }
        Arguments::Adopt { pid, id } => mend::adopt(&migration, &pid, &id, &context).await,
        Arguments::Reject { pids } => mend::reject(&pids, &context).await,
        Arguments::Readmit { pids } => mend::readmit(&pids, &context).await,
        Arguments::LeaveOut { parent, children } => {
            mend::leave_out(&parent, children, &context).await
        }
    }
}
