//! Unpacks a transfer that came as an archive, and the exports in a DSpace folder.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use stepwell::{
    StepError, StepResult,
    kit::archive::{Archive, unpack_tarball},
};

use super::{
    Workspace,
    kind::Kind,
    names::{self, readable},
    tree::{self, Listing},
    workspace::present,
};

pub(super) fn unpack(work: &Workspace) -> StepResult {
    let (env, draft) = (&work.env, work.folder.join("unpacking"));
    if work.is_past_checks() {
        return super::skipped();
    }
    let received = present(work.received())?;
    match (env.is_archive(), received.is_dir(), env.kind) {
        (false, true, Kind::Zipfile | Kind::ZippedBag) | (true, true, _) => {
            let cause =
                format!("{} is a folder, and its type or name says an archive; start it as another type", env.name);
            return Err(StepError::permanent(cause));
        }
        (false, false, _) => {
            return Err(StepError::permanent(format!("{} is neither a folder nor a .zip, .tgz or .tar.gz", env.name)));
        }
        (false, true, kind) if kind != Kind::Dspace => return super::skipped(),
        _ => {}
    }
    work.report("unpacking")?;
    tree::remove(&work.unpacked())?;
    tree::remove(&draft)?;
    let root = match env.kind {
        Kind::Dspace => exports(work, &received, &draft).map(|()| draft.clone())?,
        _ => one(work, &received, &env.name, &draft).and_then(|()| Ok(unwrapped(work, &draft)?))?,
    };
    tree::flush(&root)?;
    work.unpacked().parent().map(fs_err::create_dir_all).transpose()?;
    fs_err::rename(root, work.unpacked())?;
    tree::remove(&draft)?;
    Ok(Workspace::at(&work.unpacked()))
}

fn one(work: &Workspace, archive: &Path, name: &str, to: &Path) -> StepResult<()> {
    fs_err::create_dir_all(to)?;
    let unpacked = match name.to_lowercase().ends_with(".zip") {
        true => Archive::open(archive).and_then(|zip| {
            work.note_removals(zip.resource_forks().map(|fork| (readable(fork), "a resource fork of macOS".into())))?;
            zip.unpack(to, work.cancel())
        }),
        false => unpack_tarball(archive, to, work.cancel()),
    };
    unpacked.map_err(|error| match error.kind() {
        ErrorKind::InvalidData | ErrorKind::InvalidFilename => StepError::permanent(format!("{name}: {error}")),
        _ => StepError::from(error).about(name),
    })?;
    let reason = format!("an archive that was unpacked, with the SHA-256 {}", tree::sha256(archive, work.cancel())?);
    Ok(work.note_removals([(name.into(), reason)])?)
}

/// A lone folder that only wraps the transfer is not part of it.
fn unwrapped(work: &Workspace, root: &Path) -> io::Result<PathBuf> {
    let mut entries = tree::entries(root)?;
    // What macOS adds beside the folder is removed anyway.
    let beside: Vec<_> = entries
        .extract_if(.., |path| path.is_file() && path.file_name().is_some_and(super::structure::is_litter))
        .collect();
    let [only] = &entries[..] else { return Ok(root.into()) };
    let is_named_alike = names::archive_stem(&work.env.name) == Some(&readable(only.file_name().unwrap_or_default()));
    let is_own_folder = ["objects", "metadata", "logs"].iter().any(|name| only.ends_with(name));
    let is_typed = !matches!(work.env.kind, Kind::Standard | Kind::Zipfile);
    if !only.is_dir()
        || is_own_folder
        || !(is_named_alike || is_typed || ["objects", "metadata"].iter().any(|own| only.join(own).is_dir()))
    {
        return Ok(root.into());
    }
    work.note_removals(
        beside.iter().map(|path| (readable(path.file_name().unwrap_or_default()), "a hidden or system file".into())),
    )?;
    Ok(only.clone())
}

/// Each zip file becomes a folder of its name.
fn exports(work: &Workspace, received: &Path, to: &Path) -> StepResult<()> {
    if !received.is_dir() {
        return one(work, received, &work.env.name, &to.join(work.env.short_name(true)));
    }
    let listing = Listing::of(received)?;
    listing.folders.iter().try_for_each(|folder| fs_err::create_dir_all(to.join(folder)))?;
    for file in &listing.files {
        let (from, name) = (received.join(&file.path), readable(&file.path));
        let is_export = file.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip"));
        if !is_export
            || file.path.starts_with("metadata")
            || file.path.file_name().is_some_and(super::structure::is_litter)
        {
            fs_err::copy(from, to.join(&file.path))?;
        } else if received.join(file.path.with_extension("")).exists() {
            return Err(StepError::permanent(format!(
                "{name} lies beside a folder or file of its name; remove one of the two"
            )));
        } else {
            one(work, &from, &name, &to.join(file.path.with_extension("")))?;
        }
    }
    Ok(())
}
