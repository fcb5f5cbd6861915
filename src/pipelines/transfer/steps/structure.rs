//! Sets litter aside, and sorts a transfer into `objects/`, `metadata/` and `logs/`.
//!
//! Everything moves from one tree to another, so an attempt that was cut short is simply continued.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use stepwell::{StepError, StepResult, text::counted};

use super::checks;
use crate::pipelines::transfer::{
    formats::{
        kind::Kind,
        layout::{self, CONFIG, DOCUMENTATION, OWN_FOLDERS},
        names::{self, readable},
        tree,
    },
    operations::{
        litter::{self, Litter},
        workspace::{Workspace, present},
    },
};

pub(crate) fn structure(work: &Workspace) -> StepResult {
    let content = work.content();
    let draft = work.structuring();
    if !content.exists() {
        let loose = if draft.exists() { work.loose() } else { present(work.loose())? };
        let findings = work.findings()?;
        fs_err::create_dir_all(&draft)?;
        if loose.exists() {
            Litter::set_aside(work, &findings, &loose, &draft)?;
        }
        arrange(work.env.kind, findings.is_bag, &loose, &draft)?;
        for folder in ["objects", "logs/fileMeta", DOCUMENTATION].iter() {
            fs_err::create_dir_all(draft.join(folder))?;
        }
        // An earlier ingest's, or the depositor's own, which must not be written over.
        for path in layout::WRITTEN.map(|path| draft.join(path)).iter().filter(|path| path.exists())
        {
            move_into(path, path.parent().unwrap_or(path))?;
        }
        fs_err::rename(&draft, &content)?;
    }
    tree::remove(&work.unpacked())?;
    tree::remove(&work.received())?;

    if is_empty(&content.join("objects"))? {
        return Err(StepError::permanent(
            "the transfer is empty: it has no file but metadata, logs, litter and placeholders; \
             after mending its source, reset it to `retrieve`",
        ));
    }
    let litter = Litter::load(work)?;
    Ok(Workspace::at(&content)
        .set("events", readable(work.events()))
        .set("removed", work.removals()?.len())
        .set("set_aside", litter.paths.len())
        .with_output(format!(
            "Set aside {}.{}",
            counted(litter.paths.len(), "file"),
            litter.lines()
        )))
}

/// An empty hidden file, such as `.keep`, only holds its folder open.
fn is_empty(objects: &Path) -> StepResult<bool> {
    for entry in walkdir::WalkDir::new(objects) {
        let entry = entry?;
        if entry.file_type().is_file()
            && (!litter::is_hidden(entry.file_name()) || entry.metadata()?.len() > 0)
        {
            return Ok(false);
        }
    }
    Ok(true)
}

fn arrange(kind: Kind, is_bag: bool, from: &Path, to: &Path) -> StepResult<()> {
    let payload = if is_bag { from.join("data") } else { from.into() };
    let is_own = |name: &&str| {
        payload.join(name).is_dir()
            && !(kind == Kind::Maildir && checks::is_mail_folder(&payload.join(name)))
    };
    for own in OWN_FOLDERS.into_iter().filter(is_own) {
        merge(&payload.join(own), &to.join(own))?;
    }
    if payload.join(CONFIG).is_file() {
        merge(&payload.join(CONFIG), &to.join(CONFIG))?;
    }
    if kind == Kind::Trim {
        let is_manifest = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("manifest.txt"))
        };
        for path in tree::entries(&payload)?.iter().filter(is_manifest) {
            move_into(path, &to.join(DOCUMENTATION))?;
        }
    }
    if payload.exists() {
        merge(
            &payload,
            &to.join(if kind == Kind::Maildir { "objects/Maildir" } else { "objects" }),
        )?;
    }
    // A bag may have its descriptions beside its payload.
    if from.join("metadata").is_dir() {
        merge(&from.join("metadata"), &to.join("metadata"))?;
    }
    for tag in tree::entries(from)? {
        let is_manifest =
            tag.file_name().is_some_and(|name| name.as_bytes().starts_with(b"manifest"));
        move_into(&tag, &to.join(if is_manifest { "metadata" } else { "logs/BagIt" }))?;
    }
    Ok(())
}

fn move_into(path: &Path, folder: &Path) -> StepResult<()> {
    fs_err::create_dir_all(folder)?;
    Ok(fs_err::rename(path, names::free(folder, path.file_name().unwrap_or_default()))?)
}

/// One rename where `to` is free, and else entry by entry.
pub(crate) fn merge(from: &Path, to: &Path) -> StepResult<()> {
    if to.symlink_metadata().is_err() {
        if let Some(parent) = to.parent() {
            fs_err::create_dir_all(parent)?;
        }
        return Ok(fs_err::rename(from, to)?);
    } else if !from.is_dir() || !to.is_dir() {
        let from = readable(from);
        let to = readable(to);
        return Err(StepError::permanent(format!(
            "{from} would replace {to}; rename one of the two, and retry"
        )));
    }
    for path in tree::entries(from)?.iter() {
        merge(path, &to.join(path.file_name().unwrap_or_default()))?;
    }
    Ok(fs_err::remove_dir(from)?)
}
