//! `stepwell packages`

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use stepwell::{
    Mistake, StepError, Store,
    cli::{CommandContext, say, say_json, table},
    text::counted,
};
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use crate::pipelines::transfer::{
    machines::{CHECK, MACHINE},
    operations::stored::{self, Contents, catalogue, reading::Opened},
    shared::Shared,
    steps::checking,
    tables::{Check, Narrowing, Package},
};

const FILES_AT_ONCE: usize = 8;
const TIME: &str = "%Y-%m-%d %H:%M";

/// Find, fetch and check stored packages. Name one by its UUID, name or accession, or by any search
/// that finds it alone
#[derive(clap::Parser)]
#[command(name = "packages")]
pub(super) enum Arguments {
    /// List them, the newest first
    List {
        /// Words from its name, accession, identifiers, titles or files' names
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        search: String,
    },
    /// Show where one is, what it holds, and its checks
    Show { package: String },
    /// Copy one into a folder, or write one of its files to standard output
    Get {
        package: String,
        /// A path in it, such as objects/letter.pdf
        file: Option<String>,
        /// The folder to put the package in
        #[arg(long, value_name = "FOLDER", default_value = ".", conflicts_with = "file")]
        to: PathBuf,
    },
    /// Read these, or those whose turn it is, and mend them. It exits 1 if one had changed or gone
    Check {
        packages: Vec<String>,
        /// Every package
        #[arg(long, conflicts_with = "packages")]
        all: bool,
    },
    /// Stop looking for one that you have taken out of the store yourself
    Forget { package: String },
}

pub(super) async fn run(arguments: Arguments, context: CommandContext) -> Result<ExitCode> {
    let settings = context.settings()?;
    let shared = Arc::new(Shared::new(&settings, settings.section(MACHINE)?)?);
    let store = &context.existing_store().await?;
    // With one store away, the other can still be read, and a check says what is wrong.
    if let Err(error) = catalogue::discover(&shared, store).await {
        tracing::warn!("the stores were not searched for new packages: {error}");
    }
    match arguments {
        Arguments::List { search } => list(store, &context, &search).await?,
        Arguments::Show { package } => {
            show(&shared, store, &context, Package::named(store, &package).await?).await?
        }
        Arguments::Get { package, file, to } => {
            let opened = Opened::new(shared, Package::named(store, &package).await?).await;
            let opened = opened.map_err(StepError::into_error)?;
            match file {
                Some(file) => print(&opened, &file).await?,
                None => get(&opened, &context, to).await?,
            }
        }
        Arguments::Check { packages, all } => {
            return check(&shared, store, &context, &packages, all).await;
        }
        Arguments::Forget { package } => {
            forget(&shared, store, &context, Package::named(store, &package).await?).await?
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(store: &Store, context: &CommandContext, search: &str) -> Result<()> {
    let (packages, _) =
        Package::list(store, &Narrowing { search, ..Narrowing::default() }, true, 0, i64::MAX)
            .await?;
    let row = |one: &Package| {
        let stored = one.stored_at.format(TIME).to_string();
        [
            one.uuid.clone(),
            one.name.clone(),
            one.accession.clone(),
            stored,
            one.files.to_string(),
            one.bytes.to_string(),
            one.standing().into(),
        ]
    };
    match (context.wants_json(), packages.is_empty()) {
        (true, _) => say_json(&packages),
        (false, true) if search.is_empty() => say("No package has been stored."),
        (false, true) => say("No package fits that."),
        (false, false) => say(table(
            &["UUID", "NAME", "ACCESSION", "STORED", "FILES", "BYTES", "STANDING"],
            packages.iter().map(row),
        )),
    }
}

async fn show(
    shared: &Shared,
    store: &Store,
    context: &CommandContext,
    package: Package,
) -> Result<()> {
    let copies = stored::copies(shared, &package).map_err(StepError::into_error)?;
    let copies = Vec::from_iter(copies.iter().map(|copy| copy.bag.to_string()));
    let contents = Contents::of(shared, &package).await.map_err(StepError::into_error)?;
    let checks = Check::list(store, &package.uuid).await?;
    if context.wants_json() {
        return say_json(
            &json!({ "package": package, "copies": copies, "files": contents.files, "checks": checks }),
        );
    }
    let facts = [
        ("Name", package.name.clone()),
        ("Accession", package.accession.clone()),
        ("Stored", package.stored_at.format(TIME).to_string()),
        ("Size", format!("{}, {} bytes", counted(package.files, "file"), package.bytes)),
        ("Standing", package.standing().into()),
    ];
    let facts = facts.into_iter().chain(copies.into_iter().map(|copy| ("Kept in", copy)));
    say(table(&["UUID", &package.uuid], facts.map(|(label, text)| [label.into(), text])))?;
    if contents.is_whole {
        say(format!(
            "\n{}",
            table(&["FILE", "SHA-256"], contents.files.into_iter().map(<[String; 2]>::from))
        ))?;
    } else {
        say("\nIt is missing, or its manifests have changed.")?;
    }
    let row = |one: &Check| {
        [
            one.at.format(TIME).to_string(),
            one.store.clone(),
            one.outcome.as_str().into(),
            one.summary(),
        ]
    };
    if checks.is_empty() {
        Ok(())
    } else {
        say(format!("\n{}", table(&["CHECKED", "IN", "FOUND", "FAULTS"], checks.iter().map(row))))
    }
}

async fn print(opened: &Opened, file: &str) -> Result<()> {
    let mut chunks =
        opened.sound_file(opened.path_of(file)?).await.map_err(StepError::into_error)?;
    while let Some(chunk) = chunks.try_next().await.map_err(StepError::into_error)? {
        std::io::stdout().write_all(&chunk)?;
    }
    Ok(())
}

/// From the second copy, if the first has it wrong.
async fn fetch(opened: &Opened, path: &str, folder: &Path) -> Result<(), StepError> {
    let target = folder.join(path);
    tokio::fs::create_dir_all(target.parent().unwrap_or(folder)).await?;
    let from = async |first: usize| {
        let (found, mut chunks) = opened.file(path, &opened.copies[first..]).await?;
        let mut file = tokio::fs::File::create(&target).await?;
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        let file = file.into_std().await;
        Ok(spawn_blocking(move || found.modified.map_or(Ok(()), |time| file.set_modified(time)))
            .await??)
    };
    match from(0).await {
        Err(_) if opened.copies.len() > 1 => from(1).await,
        outcome => outcome,
    }
}

async fn get(opened: &Opened, context: &CommandContext, to: PathBuf) -> Result<()> {
    let target = to.join(opened.package.folder());
    ensure!(
        !tokio::fs::try_exists(&target).await?,
        Mistake::new(format!("{} is there already", target.display()))
    );
    tokio::fs::create_dir_all(&to).await?;
    let draft = spawn_blocking(|| tempfile::tempdir_in(to)).await??;
    let fetches =
        stream::iter(opened.contents.files.keys()).map(|path| fetch(opened, path, draft.path()));
    fetches
        .buffer_unordered(FILES_AT_ONCE)
        .try_collect::<()>()
        .await
        .map_err(StepError::into_error)?;
    tokio::fs::rename(draft.keep(), &target).await?;
    let count = opened.contents.files.len();
    match context.wants_json() {
        true => say_json(&json!({ "path": target.display().to_string(), "files": count })),
        false => {
            say(format!("Copied and checked {} in {}.", counted(count, "file"), target.display()))
        }
    }
}

async fn check(
    shared: &Shared,
    store: &Store,
    context: &CommandContext,
    names: &[String],
    all: bool,
) -> Result<ExitCode> {
    let mut packages = match (all, names) {
        (true, _) => Package::list(store, &Narrowing::default(), false, 0, i64::MAX).await?.0,
        (false, []) => checking::due(shared, store, None).await.map_err(StepError::into_error)?,
        (false, _) => Vec::new(),
    };
    for name in names {
        packages.push(Package::named(store, name).await?);
    }
    let items = packages.iter().map(Package::check_item).collect::<Result<Vec<_>, _>>()?;
    let ids: Vec<i64> = store.submit(&items).await?.iter().map(|item| item.id).collect();
    let news = format!("Checking {}.", counted(packages.len(), "package"));
    let code =
        context.work_on(CHECK, &news, json!({ "packages": packages.len() }), ids.clone()).await?;
    let mended = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM stepwell.items WHERE id = ANY ($1) AND state = 'mended')",
    );
    Ok(if mended.bind(ids).fetch_one(store).await? { ExitCode::FAILURE } else { code })
}

async fn forget(
    shared: &Shared,
    store: &Store,
    context: &CommandContext,
    package: Package,
) -> Result<()> {
    for copy in stored::copies(shared, &package).map_err(StepError::into_error)? {
        let paths = catalogue::folders(shared, &copy.store).await.map_err(StepError::into_error)?;
        let advice = "is still there, and would be found again; take it out first";
        ensure!(!paths.contains(&package.path), Mistake::new(format!("{} {advice}", copy.bag)));
    }
    let forget = sqlx::query(
        "WITH gone AS (DELETE FROM stepwell.transfer_packages WHERE uuid = $1),
             unasked AS (DELETE FROM stepwell.items WHERE (machine, key) = ($2, $1))
         INSERT INTO stepwell.audit (actor, action, machine)
         VALUES (stepwell.actor(), 'forgot the package ' || $1, $2)",
    );
    forget.bind(&package.uuid).bind(CHECK).execute(store).await?;
    match context.wants_json() {
        true => say_json(&json!({ "forgotten": package.uuid })),
        false => say(format!("Forgot {}. No file was removed.", package.folder())),
    }
}
