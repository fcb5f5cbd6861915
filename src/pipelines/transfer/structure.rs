//! Removes litter, and sorts a transfer into `objects/`, `metadata/` and `logs/`.
//!
//! Everything moves from one tree to another, so an attempt that was cut short is simply continued.

use std::{
    collections::HashSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use stepwell::{StepError, StepResult, cli::counted};

use super::{
    Workspace,
    checks::{self, elements, xml},
    kind::Kind,
    mets,
    names::{self, readable},
    tree::{self, Listing},
    workspace::present,
};

pub(super) const CONFIG: &str = "processingMCP.xml";
const DOCUMENTATION: &str = "metadata/submissionDocumentation";
const STRUCTMAP: &str = "metadata/mets_structmap.xml";

pub(super) fn is_litter(name: &OsStr) -> bool {
    let name = name.as_bytes();
    name.starts_with(b".")
        || name.ends_with(b"~")
        || name.eq_ignore_ascii_case(b"Thumbs.db")
        || [&b"Icon"[..], b"Icon\r"].contains(&name)
}

pub(super) fn structure(work: &Workspace) -> StepResult {
    let (content, draft) = (work.content(), work.structuring());
    if !content.exists() {
        let loose = if draft.exists() { work.loose() } else { present(work.loose())? };
        if !work.env.kind.is_bag() && loose.exists() {
            remove_litter(work, &loose)?;
        }
        fs_err::create_dir_all(&draft)?;
        arrange(work.env.kind, &loose, &draft)?;
        ["objects", "logs/fileMeta", DOCUMENTATION]
            .iter()
            .try_for_each(|folder| fs_err::create_dir_all(draft.join(folder)))?;
        // An earlier ingest's, or the depositor's own, which must not be written over.
        for path in mets::WRITTEN.map(|path| draft.join(path)).iter().filter(|path| path.exists()) {
            fs_err::rename(
                path,
                names::free(path.parent().unwrap_or(path), &readable(path.file_name().unwrap_or_default())),
            )?;
        }
        fs_err::rename(&draft, &content)?;
    }
    tree::remove(&work.unpacked())?;
    tree::remove(&work.received())?;

    if !walkdir::WalkDir::new(content.join("objects")).into_iter().flatten().any(|entry| entry.file_type().is_file()) {
        return Err(StepError::permanent(
            "the transfer is empty: it has no file but metadata, logs and hidden ones; after mending its source, reset it to `retrieve`",
        ));
    }
    if content.join(STRUCTMAP).is_file() && !work.record(super::rename::RECORD).exists() {
        check_structmap(&content)?;
    }
    let removed = work.removals()?;
    let lines: String = removed.iter().take(1000).map(|(path, reason)| format!("\n{path}: {reason}")).collect();
    Ok(Workspace::at(&content)
        .set("removed", removed.len())
        .with_output(format!("{} removed.{lines}", counted(removed.len(), "file"))))
}

fn remove_litter(work: &Workspace, root: &Path) -> StepResult<()> {
    let mut litter: Vec<PathBuf> = Vec::new();
    // What the transfer's own description lists is an object, whatever its name.
    let claims = work.load::<checks::Findings>(checks::RECORD)?.unwrap_or_default().claims;
    let listed: HashSet<&Path> = claims.iter().flat_map(|claim| Path::new(&claim.path).ancestors()).collect();
    let mut walk = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = walk.next().transpose()? {
        // A folder named Icon is no icon, and mail servers begin each folder's name with a dot.
        let is_wanted = entry.file_type().is_dir()
            && (!entry.file_name().as_bytes().starts_with(b".")
                || (work.env.kind == Kind::Maildir && checks::is_mail_folder(entry.path())));
        let path = entry.path().strip_prefix(root)?;
        let is_listed = || listed.contains(Path::new(&names::comparable(path.strip_prefix("objects").unwrap_or(path))));
        if is_litter(entry.file_name()) && !is_wanted && !is_listed() {
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
            litter.push(entry.into_path());
        }
    }
    let mut removals = Vec::new();
    for path in &litter {
        for file in Listing::of(path)?.files {
            let reason = format!("a hidden or system file of {}", counted(file.size, "byte"));
            removals.push((readable(tree::below(path.strip_prefix(root)?, &file.path)), reason));
        }
    }
    work.note_removals(removals)?;
    Ok(litter.iter().try_for_each(|path| tree::remove(path))?)
}

fn arrange(kind: Kind, from: &Path, to: &Path) -> StepResult<()> {
    let payload = if kind.is_bag() { from.join("data") } else { from.into() };
    let is_own = |name: &&str| {
        payload.join(name).is_dir() && !(kind == Kind::Maildir && checks::is_mail_folder(&payload.join(name)))
    };
    for own in ["objects", "metadata", "logs"].into_iter().filter(is_own) {
        merge(&payload.join(own), &to.join(own))?;
    }
    if payload.join(CONFIG).is_file() {
        merge(&payload.join(CONFIG), &to.join(CONFIG))?;
    }
    if kind == Kind::Trim {
        let is_manifest =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("manifest.txt"));
        tree::entries(from)?
            .iter()
            .filter(is_manifest)
            .try_for_each(|path| set_aside(path, &to.join(DOCUMENTATION)))?;
    }
    if payload.exists() {
        merge(&payload, &to.join(if kind == Kind::Maildir { "objects/Maildir" } else { "objects" }))?;
    }
    for tag in tree::entries(from)? {
        let is_manifest = tag.file_name().is_some_and(|name| name.as_bytes().starts_with(b"manifest"));
        set_aside(&tag, &to.join(if is_manifest { "metadata" } else { "logs/BagIt" }))?;
    }
    Ok(())
}

fn set_aside(path: &Path, folder: &Path) -> StepResult<()> {
    fs_err::create_dir_all(folder)?;
    Ok(fs_err::rename(path, names::free(folder, &readable(path.file_name().unwrap_or_default())))?)
}

/// One rename where `to` is free, and else entry by entry.
fn merge(from: &Path, to: &Path) -> StepResult<()> {
    if to.symlink_metadata().is_err() {
        to.parent().map(fs_err::create_dir_all).transpose()?;
        return Ok(fs_err::rename(from, to)?);
    } else if !from.is_dir() || !to.is_dir() {
        let (from, to) = (readable(from), readable(to));
        return Err(StepError::permanent(format!("{from} would replace {to}; rename one of the two, and retry")));
    }
    tree::entries(from)?.iter().try_for_each(|path| merge(path, &to.join(path.file_name().unwrap_or_default())))?;
    Ok(fs_err::remove_dir(from)?)
}

fn check_structmap(content: &Path) -> StepResult<()> {
    let files: HashSet<String> =
        Listing::of(&content.join("objects"))?.files.iter().map(|file| names::comparable(&file.path)).collect();
    let faults = xml(content, STRUCTMAP.as_ref(), |mets| {
        if !mets.has_tag_name((mets::NAMESPACE, "mets"))
            || elements(mets, "structMap").flat_map(|map| elements(map, "div")).next().is_none()
        {
            return Ok(vec!["it needs a mets element in the METS namespace, with a structMap and a div".into()]);
        }
        let named = mets.descendants().filter_map(|node| node.attribute("CONTENTIDS"));
        let is_missing =
            |name: &&str| !files.contains(&names::comparable(name.strip_prefix("objects/").unwrap_or(name)));
        Ok(named.filter(is_missing).map(|name| format!("it names {name:.200}, which is missing")).collect())
    })?;
    tree::refuse(&format!("{STRUCTMAP} is invalid"), &faults)
}
