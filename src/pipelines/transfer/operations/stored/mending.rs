//! Puts right one copy of a package from the other. It removes nothing.

use std::{
    collections::HashSet,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use stepwell::{StepResult, Store, kit::storage::Place};
use tokio::task::spawn_blocking;

use super::{Copy, TAG_MANIFEST, catalogue, reading};
use crate::pipelines::transfer::{
    shared::Shared,
    tables::{Check, Fault, Flaw, Outcome},
};

const FILES_AT_ONCE: usize = 8;
/// At the top of a store that is one of two. Without it, a folder may be a disk's empty mount point.
pub(super) const STORE_MARK: &str = ".stepwell-store";

/// Whether a store may be written to. A new one gets its mark.
pub(super) async fn is_mounted(
    shared: &Shared,
    store: &Store,
    copy: &Copy,
    check: &Check,
) -> StepResult<bool> {
    let mark = copy.store.join(STORE_MARK)?;
    if shared.storage.find(&mark).await?.is_some() {
        return Ok(true);
    }
    let is_there = check.outcome != Outcome::Missing
        || !catalogue::folders(shared, &copy.store).await?.is_empty();
    let is_new = Some(&check.store) == shared.second_store.as_ref().map(Place::to_string).as_ref()
        && !Check::has_held(store, &check.store, None).await?;
    if is_there || is_new {
        shared.storage.put(&mark, 0, stream::empty()).await?;
    }
    Ok(is_there || is_new)
}

/// A copy that was never found sound, and has other manifests, may be the right one.
pub(super) fn is_another_bag(check: &Check) -> bool {
    check.faults.iter().any(|fault| fault.path == TAG_MANIFEST && fault.flaw == Flaw::Changed)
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
