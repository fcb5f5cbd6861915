//! `stepwell dossiers export`: the public side as files.

use std::{
    collections::{BTreeSet, HashSet},
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::json;
use stepwell::{
    Mistake, StepError, Store,
    cli::{CommandContext, say, say_json},
    text::counted,
};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use crate::pipelines::dossier::{
    operations::contents,
    pages::public::{Address, Answer, Form, Frame, Language, answer},
    shared::Shared,
    tables::public,
};

/// It lists the files of an export, which the next may remove.
const MARK: &str = ".stepwell-export";
const FILES_AT_ONCE: usize = 4;
const TRIES: usize = 3;

pub(super) async fn run(
    shared: &Shared,
    store: &Store,
    context: &CommandContext,
    folder: PathBuf,
) -> Result<()> {
    let target = spawn_blocking(move || claim(&folder)).await??;
    for _ in 0..TRIES {
        let version = public::version(store).await?;
        let beside = target.clone();
        let work = spawn_blocking(move || work_folder(&beside)).await??;
        let written = write_all(shared, store, &work.path().join("new")).await;
        // Else it might hold what was withdrawn meanwhile.
        if public::version(store).await? != version {
            spawn_blocking(|| drop(work)).await?;
            continue;
        }
        let files = written?;
        let count = files.len();
        let replaced = target.clone();
        spawn_blocking(move || swap(work, &replaced, files)).await??;
        return match context.wants_json() {
            true => say_json(&json!({ "folder": target.display().to_string(), "files": count })),
            false => say(format!(
                "Wrote {} to {}. Start at index.html.",
                counted(count, "file"),
                target.display()
            )),
        };
    }
    bail!(
        "what is public keeps changing, so {} was left as it was; try again later",
        target.display()
    )
}

/// Its real path. It blocks.
fn claim(folder: &Path) -> Result<PathBuf> {
    fs_err::create_dir_all(folder)?;
    let mark = folder.join(MARK);
    let listed = if mark.exists() { fs_err::read_to_string(mark)? } else { String::new() };
    let own: HashSet<&Path> = listed.lines().chain([MARK]).map(Path::new).collect();
    for entry in walkdir::WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        let path = entry.path().strip_prefix(folder)?;
        ensure!(
            entry.file_type().is_dir() || own.contains(path),
            Mistake::new(format!(
                "{} holds other files, such as {}, and an export replaces its whole folder; \
                 move them, or name another folder",
                folder.display(),
                path.display()
            ))
        );
    }
    Ok(fs_err::canonicalize(folder)?)
}

/// On the same disk, and closed to others.
fn work_folder(target: &Path) -> Result<TempDir> {
    let parent = target.parent().context("an export needs a folder of its own")?;
    let mut builder = tempfile::Builder::new();
    Ok(builder.prefix(MARK).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?)
}

/// The old files go, since some may no longer be public.
fn swap(work: TempDir, target: &Path, files: BTreeSet<String>) -> Result<()> {
    let new = work.path().join("new");
    fs_err::write(new.join(MARK), Vec::from_iter(files).join("\n"))?;
    fs_err::set_permissions(&new, fs_err::metadata(target)?.permissions())?;
    fs_err::rename(target, work.path().join("old"))?;
    fs_err::rename(new, target)?;
    Ok(work.close()?)
}

/// Follows every link from the first page, and returns the files that that gave.
async fn write_all(shared: &Shared, store: &Store, folder: &Path) -> Result<BTreeSet<String>> {
    let mut next = vec![Address::List(1, Form::Page(Language::Dutch))];
    let mut seen: BTreeSet<String> = next.iter().map(Address::to_string).collect();
    while !next.is_empty() {
        let writes = futures_util::stream::iter(std::mem::take(&mut next));
        let mut writes = writes
            .map(|address| write(shared, store, folder, address))
            .buffer_unordered(FILES_AT_ONCE);
        while let Some(links) = writes.try_next().await? {
            next.extend(links.into_iter().filter(|link| seen.insert(link.to_string())));
        }
    }
    Ok(seen)
}

/// Returns what it links to.
async fn write(
    shared: &Shared,
    store: &Store,
    folder: &Path,
    address: Address,
) -> Result<Vec<Address>> {
    let frame = Frame::exported(&shared.settings, address);
    let Some(answer) = answer(store, &frame).await? else { return Ok(Vec::new()) };
    let path = folder.join(frame.here.to_string());
    let written = async {
        tokio::fs::create_dir_all(path.parent().unwrap_or(folder)).await?;
        match answer {
            Answer::Bytes(_, bytes) => Ok(tokio::fs::write(&path, bytes).await?),
            Answer::File(content) => {
                let place = contents::place(shared, &content.id)?;
                shared.storage.download(&place, &path).await.map_err(StepError::into_error)
            }
        }
    };
    written.await.with_context(|| format!("cannot write {}", frame.here))?;
    Ok(frame.into_links())
}
