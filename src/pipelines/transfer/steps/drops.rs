//! The steps around approval. A drop stays where it was put until then, in case more of it comes.

use std::path::{Component, Path, PathBuf};

use stepwell::{Next, StepError, StepResult, kit::drops::Stamp, text::counted};

use super::watch::WATCHED;
use crate::pipelines::transfer::{
    formats::{
        names::readable,
        tree::{self, Listing},
    },
    machines::skipped,
    operations::workspace::{Workspace, present},
};

/// Where it lies, unless it has been taken or has gone.
fn dropped(work: &Workspace) -> StepResult<Option<PathBuf>> {
    let Some(drop) = &work.env.drop else { return Ok(None) };
    let folder = drop.parent().unwrap_or(drop);
    let is_allowed = folder == Path::new("tmp") || folder.parent() == Some(Path::new(WATCHED));
    if !is_allowed || !drop.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(StepError::permanent("env.drop is neither in a watched directory nor in tmp/"));
    }
    let path = work.shared.processing.join(&**drop);
    Ok(Some(path).filter(|path| is_unmoved(work) && path.symlink_metadata().is_ok()))
}

/// After that, a drop of its name is another transfer's.
fn is_unmoved(work: &Workspace) -> bool {
    !work.received().exists() && !work.unpacked().exists() && !work.is_past_checks()
}

pub(crate) fn settle(work: &Workspace) -> StepResult {
    if work.env.sip_uuid.is_some() && is_unmoved(work) {
        return Err(StepError::permanent(
            "this drop has been stored, and is gone; reset it to `done`, and reingest its package",
        ));
    }
    let Some(path) = dropped(work)? else {
        return Ok(if is_unmoved(work) {
            Next::outcome("gone").with_message("it was taken out of the watched directory")
        } else {
            Next::go()
        });
    };
    Ok(until_still(work, &path)?.unwrap_or(Next::go()).set("path", readable(path)))
}

/// A pause, unless the drop is as it was before the last one.
fn until_still(work: &Workspace, path: &Path) -> StepResult<Option<Next>> {
    let Stamp { files, motion: seen, .. } = Stamp::of(path)?;
    let files = counted(files, "file");
    let pause = Next::sleep(work.shared.settings.settle)
        .with_message(format!("waiting for the drop to stop changing; it has {files}"));
    Ok((work.env.seen.as_ref() != Some(&seen)).then(|| pause.set("seen", seen)))
}

pub(crate) fn admit(work: &Workspace) -> StepResult {
    if work.is_past_checks() {
        return skipped();
    }
    if let Some(path) = dropped(work)? {
        if work.env.seen.is_some()
            && let Some(pause) = until_still(work, &path)?
        {
            return Ok(pause);
        }
        work.accept(&path)?;
    }
    let received = present(work.received())?;
    let others = Listing::of(&received)?.others;
    if others.iter().any(|(path, _)| path.as_os_str().is_empty()) {
        return Err(StepError::permanent(
            "it is a link or a device; a transfer is a folder or an archive",
        ));
    }
    work.note_removals(others.iter().map(|(path, kind)| (readable(path), kind.clone())))?;
    for (path, _) in others.iter() {
        fs_err::remove_file(received.join(path))?;
    }
    Ok(Workspace::at(&received))
}

pub(crate) fn reject(work: &Workspace) -> StepResult {
    let received = work.received();
    let rejected = work.shared.processing.join("rejected");
    let to = rejected.join(received.file_name().unwrap_or_default());
    if let Some(from) = dropped(work)?.or(Some(received).filter(|path| path.exists())) {
        fs_err::create_dir_all(&rejected)?;
        // One that was reset and rejected again has been copied anew.
        if work.env.source.is_some() {
            tree::remove(&to)?;
        }
        fs_err::rename(from, &to)?;
    }
    if !work.is_past_checks() {
        tree::remove(&work.folder)?;
    } else if work.content().exists() && !to.exists() {
        fs_err::create_dir_all(&rejected)?;
        fs_err::rename(work.content(), &to)?;
        tree::remove(&work.folder)?;
    }
    Ok(Workspace::at(&to))
}
