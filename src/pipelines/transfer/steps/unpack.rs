//! Unpacks a transfer that came as an archive, and the exports in a DSpace folder.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use stepwell::{
    StepError, StepResult,
    kit::{
        archive::{self, Archive, unpack_tarball},
        litter::FORKS_FOLDER,
    },
};

use super::{checks::is_bag, structure::merge};
use crate::pipelines::transfer::{
    formats::{
        kind::Kind,
        layout::{ODD_ENTRIES_RECORD, OWN_FOLDERS},
        names::{self, readable},
        tree::{self, Listing},
    },
    machines::skipped,
    operations::{
        litter,
        spellings::Spellings,
        workspace::{Workspace, present},
    },
};

pub(crate) fn unpack(work: &Workspace) -> StepResult {
    let env = &work.env;
    let draft = work.folder.join("unpacking");
    if work.is_past_checks() {
        return skipped();
    }
    let received = present(work.received())?;
    match (env.is_archive(), received.is_dir(), env.kind) {
        (false, true, kind) if kind != Kind::Dspace && is_bag(&received) => {
            return skipped();
        }
        (false, true, Kind::Zipfile | Kind::ZippedBag) | (true, true, _) => {
            let cause = format!(
                "{} is a folder, and its type or name says an archive; start it as another type",
                env.name
            );
            return Err(StepError::permanent(cause));
        }
        (false, false, _) => {
            return Err(StepError::permanent(format!(
                "{} is neither a folder nor a .zip, .tar, .tgz or .tar.gz",
                env.name
            )));
        }
        (false, true, kind) if kind != Kind::Dspace => {
            return skipped();
        }
        _ => {}
    }
    work.report("unpacking")?;
    tree::remove(&work.unpacked())?;
    tree::remove(&work.record(ODD_ENTRIES_RECORD))?;
    tree::remove(&draft)?;
    let root = match env.kind {
        Kind::Dspace => exports(work, &received, &draft),
        _ => one(work, &received, &env.name, &draft).and_then(|()| unwrapped(work, &draft)),
    };
    let root = work.tidied(&draft, root)?;
    tree::flush(&root)?;
    if let Some(parent) = work.unpacked().parent() {
        fs_err::create_dir_all(parent)?;
    }
    fs_err::rename(root, work.unpacked())?;
    tree::remove(&draft)?;
    Ok(Workspace::at(&work.unpacked()))
}

fn one(work: &Workspace, archive: &Path, name: &str, to: &Path) -> StepResult<()> {
    fs_err::create_dir_all(to)?;
    let oddities =
        unpack_by_ending(work, archive, name, to).map_err(|error| match error.kind() {
            ErrorKind::InvalidData | ErrorKind::InvalidFilename => {
                StepError::permanent(format!("{name}: {error}"))
            }
            _ => StepError::from(error).about(name),
        })?;
    Spellings::note_unpacked(work, oddities.spellings)?;
    let mut remarks: Vec<String> = work.load(ODD_ENTRIES_RECORD)?.unwrap_or_default();
    if !oddities.remarks.is_empty() {
        remarks.extend(oddities.remarks.iter().map(|remark| readable(format!("{name} {remark}"))));
        work.save(ODD_ENTRIES_RECORD, &remarks)?;
    }
    let reason = format!(
        "an archive that was unpacked, with the SHA-256 {}",
        tree::sha256(archive, work.cancel())?
    );
    Ok(work.note_removals([(name.into(), reason)])?)
}

fn unpack_by_ending(
    work: &Workspace,
    archive: &Path,
    name: &str,
    to: &Path,
) -> io::Result<archive::Oddities> {
    let code_page = work.shared.settings.archive_encoding;
    if !name.to_lowercase().ends_with(".zip") {
        return unpack_tarball(archive, to, code_page, work.cancel());
    }
    let zip = Archive::in_code_page(fs_err::File::open(archive)?.into_parts().0, code_page)?;
    zip.unpack(to, work.cancel())?;
    Ok(zip.oddities().clone())
}

/// The one folder in `root`, if there is only litter beside it, and that litter.
fn lone_folder(root: &Path) -> io::Result<Option<(PathBuf, Vec<PathBuf>)>> {
    let (beside, others): (Vec<_>, Vec<_>) =
        tree::entries(root)?.into_iter().partition(|path| litter::is_all_litter(root, path));
    let only = <[PathBuf; 1]>::try_from(others).ok().filter(|[only]| only.is_dir());
    Ok(only.map(|[only]| (only, beside)))
}

/// A lone folder that only wraps the transfer is not part of it.
fn unwrapped(work: &Workspace, root: &Path) -> StepResult<PathBuf> {
    let Some((only, mut beside)) = lone_folder(root)? else { return Ok(root.into()) };
    let name = Spellings::load(work)?.original(only.strip_prefix(root)?);
    let is_named_alike =
        names::archive_stem(&work.env.name).map(names::comparable) == Some(names::comparable(name));
    let is_typed = !matches!(work.env.kind, Kind::Standard | Kind::Zipfile);
    let is_laid_out = ["objects", "metadata"].iter().any(|own| only.join(own).is_dir());
    let is_own_folder = OWN_FOLDERS.iter().any(|own| only.ends_with(own));
    if !is_bag(&only) && (is_own_folder || !(is_named_alike || is_typed || is_laid_out)) {
        return Ok(root.into());
    }
    // The litter goes along, to be set aside with the rest. Its folders go first, since files may
    // be put in one.
    beside.sort_by_key(|path| path.is_file());
    for path in beside {
        let name = path.strip_prefix(root)?;
        let is_fork = name.as_os_str().as_encoded_bytes().starts_with(b"._");
        let is_taken = name != Path::new(FORKS_FOLDER) && only.join(name).exists();
        merge(
            &path,
            &if is_fork || is_taken { only.join(FORKS_FOLDER).join(name) } else { only.join(name) },
        )?;
    }
    Ok(only)
}

/// Each zip file becomes a folder of its name. Returns the transfer's root.
fn exports(work: &Workspace, received: &Path, to: &Path) -> StepResult<PathBuf> {
    if !received.is_dir() {
        let export = to.join(work.env.short_name(true));
        one(work, received, &work.env.name, &export)?;
        let holds_bag =
            is_bag(&export) || lone_folder(&export)?.is_some_and(|(only, _)| is_bag(&only));
        return if holds_bag { unwrapped(work, &export) } else { Ok(to.into()) };
    }
    let is_bag = is_bag(received);
    let listing = Listing::of(received)?;
    for folder in &listing.folders {
        fs_err::create_dir_all(to.join(folder))?;
    }
    for file in &listing.files {
        let from = received.join(&file.path);
        let name = readable(&file.path);
        let is_export =
            file.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip"));
        if !is_export
            || is_bag
            || file.path.starts_with("metadata")
            || file.path.file_name().is_some_and(litter::is_hidden)
        {
            tree::copy(&from, &to.join(&file.path), work.cancel())?;
        } else if received.join(file.path.with_extension("")).exists() {
            return Err(StepError::permanent(format!(
                "{name} lies beside a folder or file of its name; remove one of the two"
            )));
        } else {
            one(work, &from, &name, &to.join(file.path.with_extension("")))?;
        }
    }
    Ok(to.into())
}
