//! Puts right one copy of a package from the other. It removes nothing.

use std::{
    collections::HashSet,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use stepwell::{StepError, StepResult, kit::storage::Place};
use tokio::task::spawn_blocking;

use super::{Copy, MANIFEST, TAG_MANIFEST, catalogue, reading};
use crate::pipelines::transfer::{
    shared::Shared,
    tables::{Check, Fault, Flaw},
};

const FILES_AT_ONCE: usize = 8;
/// At the top of a store that is one of two. Without it, a folder may be a disk's empty mount point.
const STORE_MARK: &str = ".stepwell-store";

async fn is_marked(shared: &Shared, copy: &Copy) -> StepResult<bool> {
    Ok(shared.storage.find(&copy.store.join(STORE_MARK)?).await?.is_some())
}

/// Gives both stores their marks, unless one may be a disk that is not mounted. The marks alone tell
/// that, since the database may have been lost.
pub(super) async fn pair(shared: &Shared, [first, second]: [&Copy; 2]) -> StepResult<()> {
    let was_paired = is_marked(shared, first).await?;
    let mut unmarked = Vec::new();
    // The second is marked first and looked at last, so nobody finds only the first one marked.
    if !is_marked(shared, second).await? {
        unmarked.push((second, !was_paired));
    }
    if !was_paired {
        unmarked.push((first, false));
    }
    for (copy, may_be_new) in &unmarked {
        if !may_be_new && catalogue::folders(shared, &copy.store).await?.is_empty() {
            return Err(StepError::permanent(format!(
                "the store {} is empty; mount its disk or, to fill it anew, \
                 make the file {STORE_MARK} in it",
                copy.store
            )));
        }
    }
    for (copy, _) in unmarked {
        shared.storage.put(&copy.store.join(STORE_MARK)?, 0, stream::empty()).await?;
    }
    Ok(())
}

/// Whether it has a changed file that its own manifest does not speak against.
pub(super) fn may_be_right(check: &Check) -> bool {
    let is_faulty = |manifest: &str| check.faults.iter().any(|fault| fault.path == manifest);
    let changed = check.faults.iter().filter(|fault| fault.flaw == Flaw::Changed);
    let files = changed.filter(|fault| ![MANIFEST, TAG_MANIFEST].contains(&&*fault.path));
    let (payload, tags): (Vec<_>, Vec<_>) = files.partition(|file| file.path.starts_with("data/"));
    (!payload.is_empty() && is_faulty(MANIFEST)) || (!tags.is_empty() && is_faulty(TAG_MANIFEST))
}

/// Makes the folders above a file. False if something stands in its way: a link, through which the
/// file would land outside the store, a file for a folder, or a folder for the file. It blocks.
fn make_way(bag: &Path, file: &Path) -> StepResult<bool> {
    let stands_in_the_way = |path: &Path| {
        let found = path.symlink_metadata();
        found.is_ok_and(|found| if path == file { !found.is_file() } else { !found.is_dir() })
    };
    if file.ancestors().take_while(|path| path.starts_with(bag)).any(stands_in_the_way) {
        return Ok(false);
    }
    fs_err::create_dir_all(file.parent().unwrap_or(bag))?;
    Ok(true)
}

async fn copy_file(shared: &Shared, to: &Copy, from: &Copy, fault: Fault) -> StepResult<()> {
    let source = from.file(&fault.path)?;
    let target = to.file(&fault.path)?;
    let on_disk: Option<(PathBuf, PathBuf)> = match (&to.bag, &target) {
        (Place::Local(bag), Place::Local(file)) => Some((bag.clone(), file.clone())),
        _ => None,
    };
    if let Some((bag, file)) = on_disk.clone()
        && !spawn_blocking(move || make_way(&bag, &file)).await??
    {
        return Ok(());
    }
    let Some(found) = shared.storage.find(&source).await? else { return Ok(()) };
    let sha256 = fault.expected.unwrap_or_default();
    let chunks = reading::checked(&shared.storage, &source, &sha256).await?;
    shared.storage.put(&target, found.size.unwrap_or(0), chunks).await?;
    let Some((bag, file)) = on_disk else { return Ok(()) };
    // With its date, and as open to others as its bag is.
    let dress = move || {
        let mode = fs_err::metadata(bag)?.permissions().mode() & 0o666;
        let file = fs_err::File::open(file)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        found.modified.map_or(Ok(()), |time| file.file().set_modified(time))
    };
    Ok(spawn_blocking(dress).await??)
}

/// Copies each file that `damaged` lacks or has wrong, if `other` has it right. `bagit.txt` comes
/// last: until it is there, a new copy is no bag. Returns whether there was any.
pub(super) async fn mend(
    shared: &Shared,
    (to, damaged): (&Copy, &Check),
    (from, other): (&Copy, &Check),
) -> StepResult<bool> {
    let unfit: HashSet<&str> = other.faults.iter().map(|fault| &*fault.path).collect();
    let is_mendable = |fault: &&Fault| fault.expected.is_some() && !unfit.contains(&*fault.path);
    let mendable = damaged.faults.iter().filter(is_mendable).cloned();
    let (last, first): (Vec<_>, Vec<_>) = mendable.partition(|fault| fault.path == "bagit.txt");
    let has_any = !(first.is_empty() && last.is_empty());
    for faults in [first, last] {
        let copies = stream::iter(faults).map(|fault| copy_file(shared, to, from, fault));
        copies.buffer_unordered(FILES_AT_ONCE).try_collect::<()>().await?;
    }
    Ok(has_any)
}
