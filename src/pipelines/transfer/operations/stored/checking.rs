//! Compares each copy of a package with what was stored, and mends one from the other.

use std::{
    collections::{BTreeMap, HashSet},
    io,
};

use chrono::Utc;
use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::types::Json;
use stepwell::{
    CancellationToken, StepError, StepResult, Store,
    kit::{
        digest::{self, Algorithm},
        storage::{Object, Place},
    },
};
use tokio::task::spawn_blocking;

use super::{Contents, Copy, copies, reading};
use crate::pipelines::transfer::{
    formats::tree,
    shared::Shared,
    tables::{Check, Fault, Flaw, Package},
};

const FILES_AT_ONCE: usize = 8;
/// At the top of a store that is one of two. Without it, a folder may be a disk's empty mount point.
const STORE_MARK: &str = ".stepwell-store";

/// Of the files that are there and listed, by path.
async fn checksums(
    shared: &Shared,
    copy: &Copy,
    mut files: Vec<Object>,
    cancel: &CancellationToken,
) -> StepResult<BTreeMap<String, String>> {
    // The largest first, or one core would end alone.
    files.sort_by_key(|file| std::cmp::Reverse(file.size));
    if let Place::Local(bag) = copy.bag.clone() {
        let cancel = cancel.clone();
        let hash = move |file: &Object| {
            Ok((file.name.clone(), tree::sha256(&bag.join(&file.name), &cancel)?))
        };
        return Ok(spawn_blocking(move || tree::each(&files, hash)).await??.into_iter().collect());
    }
    let hash = |file: Object| async move {
        let bytes = shared.storage.read(&copy.file(&file.name)?, 0).await?;
        let sums = digest::copy_stream(bytes, io::sink(), vec![Algorithm::Sha256]).await?;
        Ok((file.name, sums.into_values().collect()))
    };
    stream::iter(files).map(hash).buffer_unordered(FILES_AT_ONCE).try_collect().await
}

async fn examine(
    shared: &Shared,
    copy: &Copy,
    contents: &Contents,
    cancel: &CancellationToken,
) -> StepResult<Check> {
    let files: Vec<Object> = shared.storage.list(&copy.bag).await?.try_collect().await?;
    let is_gone = files.is_empty();
    let (listed, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| contents.files.contains_key(&file.name));
    let mut actual = checksums(shared, copy, listed, cancel).await?;
    let mut faults = Vec::new();
    for (path, expected) in &contents.files {
        let actual = actual.remove(path);
        if actual.as_ref() != Some(expected) {
            let flaw = if actual.is_some() { Flaw::Changed } else { Flaw::Missing };
            faults.push(Fault {
                path: path.clone(),
                flaw,
                expected: Some(expected.clone()),
                actual,
            });
        }
    }
    // BagIt allows other files beside the payload.
    for file in
        others.into_iter().filter(|file| contents.is_whole && file.name.starts_with("data/"))
    {
        faults.push(Fault { path: file.name, flaw: Flaw::Untracked, expected: None, actual: None });
    }
    let outcome = match (is_gone, faults.is_empty()) {
        (true, _) => "missing",
        (_, true) => "sound",
        _ => "damaged",
    };
    Ok(Check {
        at: Utc::now(),
        store: copy.store.to_string(),
        outcome: outcome.into(),
        faults: Json(faults),
    })
}

/// Reads every copy, and changes nothing.
pub(crate) async fn look(
    shared: &Shared,
    package: &Package,
    cancel: &CancellationToken,
) -> StepResult<Vec<Check>> {
    let contents = Contents::of(shared, package).await?;
    let mut checks = Vec::new();
    for copy in copies(shared, package)? {
        checks.push(examine(shared, &copy, &contents, cancel).await?);
    }
    Ok(checks)
}

/// Whether a store may be written to. A new one gets its mark.
async fn is_mounted(
    shared: &Shared,
    store: &Store,
    copy: &Copy,
    check: &Check,
) -> StepResult<bool> {
    let mark = copy.store.join(STORE_MARK)?;
    if shared.storage.find(&mark).await?.is_some() {
        return Ok(true);
    }
    let is_there = check.outcome != "missing"
        || !super::catalogue::folders(shared, &copy.store).await?.is_empty();
    let is_new = Some(&check.store) == shared.second_store.as_ref().map(Place::to_string).as_ref()
        && !Check::has_held(store, &check.store, None).await?;
    if is_there || is_new {
        shared.storage.put(&mark, 0, stream::empty()).await?;
    }
    Ok(is_there || is_new)
}

/// Copies each file that `damaged` lacks or has wrong, if `other` has it right. `bagit.txt` comes
/// last: until it is there, a new copy is no bag.
async fn mend(
    shared: &Shared,
    (to, damaged): (&Copy, &Check),
    (from, other): (&Copy, &Check),
) -> StepResult<bool> {
    let unfit: HashSet<&str> = other.faults.iter().map(|fault| &*fault.path).collect();
    let mendable = damaged.faults.iter().filter(|fault| !unfit.contains(&*fault.path));
    let mendable = mendable.filter_map(|fault| Some((fault.path.clone(), fault.expected.clone()?)));
    let (last, first): (Vec<_>, Vec<_>) = mendable.partition(|(path, _)| path == "bagit.txt");
    let is_mendable = !(first.is_empty() && last.is_empty());
    let copy = |(path, sha256): (String, String)| async move {
        let source = from.file(&path)?;
        let size = shared.storage.find(&source).await?.and_then(|found| found.size).unwrap_or(0);
        let chunks = reading::checked(&shared.storage, &source, &sha256).await?;
        shared.storage.put(&to.file(&path)?, size, chunks).await
    };
    for files in [first, last] {
        stream::iter(files).map(copy).buffer_unordered(FILES_AT_ONCE).try_collect::<()>().await?;
    }
    Ok(is_mendable)
}

/// Checks a package, mends what can be mended, and records that. A file that no manifest lists is
/// never removed.
pub(crate) async fn keep_whole(
    shared: &Shared,
    store: &Store,
    package: &Package,
    cancel: &CancellationToken,
) -> StepResult<Vec<Check>> {
    let mut checks = look(shared, package, cancel).await?;
    let mut unmounted = None;
    if let [first, second] = &copies(shared, package)?[..] {
        let mut after = Vec::new();
        for (place, to, from) in [(0, first, second), (1, second, first)] {
            if !is_mounted(shared, store, to, &checks[place]).await? {
                unmounted = Some(&to.store).map(Place::to_string);
            } else if mend(shared, (to, &checks[place]), (from, &checks[1 - place])).await? {
                after.push((
                    place,
                    examine(shared, to, &Contents::of(shared, package).await?, cancel).await?,
                ));
            }
        }
        for (place, again) in after {
            let check = &mut checks[place];
            let is_first_copy =
                place == 1 && !Check::has_held(store, &check.store, Some(&package.uuid)).await?;
            match (again.is_bad(), is_first_copy) {
                (true, _) => *check = again,
                (false, true) => *check = Check { outcome: "copied".into(), ..again },
                (false, false) => check.outcome = "mended".into(),
            }
        }
    }
    Check::save(store, &package.uuid, &checks).await?;
    match unmounted {
        None => Ok(checks),
        Some(place) => Err(StepError::permanent(format!(
            "the store {place} is empty; mount its disk or, to fill it anew, \
             make the file {STORE_MARK} in it"
        ))),
    }
}
