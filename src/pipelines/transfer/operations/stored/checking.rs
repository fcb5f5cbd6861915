//! Compares each copy of a package with what was stored, and mends one from the other.

use std::collections::{BTreeMap, HashSet};

use chrono::Utc;
use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::types::Json;
use stepwell::{
    CancellationToken, StepError, StepResult, Store,
    kit::storage::{Object, Place},
};
use tokio::task::spawn_blocking;

use super::{Contents, Copy, copies, mending, sha256_at};
use crate::pipelines::transfer::{
    formats::tree,
    shared::Shared,
    tables::{Check, Fault, Flaw, Outcome, Package},
};

const FILES_AT_ONCE: usize = 8;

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
        let sha256 = sha256_at(&shared.storage, &copy.file(&file.name)?).await?;
        Ok((file.name, sha256))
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
    let (plain, links): (Vec<_>, Vec<_>) = listed.into_iter().partition(|file| file.is_plain);
    let links = HashSet::<String>::from_iter(links.into_iter().map(|link| link.name));
    let mut actual = checksums(shared, copy, plain, cancel).await?;
    let mut faults = Vec::new();
    for (path, expected) in &contents.files {
        let actual = actual.remove(path);
        if actual.as_ref() != Some(expected) {
            let flaw = match actual {
                Some(_) => Flaw::Changed,
                None if links.contains(path) => Flaw::Replaced,
                None => Flaw::Missing,
            };
            faults.push(Fault {
                path: path.clone(),
                flaw,
                expected: Some(expected.clone()),
                actual,
            });
        }
    }
    for file in others.into_iter().filter(|_| contents.is_whole) {
        faults.push(Fault { path: file.name, flaw: Flaw::Untracked, expected: None, actual: None });
    }
    let outcome = match (is_gone, faults.is_empty()) {
        (true, _) => Outcome::Missing,
        (_, true) => Outcome::Sound,
        _ => Outcome::Damaged,
    };
    Ok(Check { at: Utc::now(), store: copy.store.to_string(), outcome, faults: Json(faults) })
}

/// By a link or another spelling, two copies may be one folder.
async fn refuse_twins(copies: &[Copy]) -> StepResult<()> {
    let [Place::Local(first), Place::Local(second)] =
        Vec::from_iter(copies.iter().map(|copy| &copy.bag))[..]
    else {
        return Ok(());
    };
    match (tokio::fs::canonicalize(first).await, tokio::fs::canonicalize(second).await) {
        (Ok(one), Ok(other)) if one == other => Err(StepError::permanent(format!(
            "both copies are {}; give [transfer] second_store a place of its own",
            one.display()
        ))),
        _ => Ok(()),
    }
}

/// Reads every copy, and changes nothing.
pub(crate) async fn look(
    shared: &Shared,
    package: &Package,
    cancel: &CancellationToken,
) -> StepResult<Vec<Check>> {
    let contents = Contents::of(shared, package).await?;
    let copies = copies(shared, package)?;
    refuse_twins(&copies).await?;
    let mut checks = Vec::new();
    for copy in &copies {
        checks.push(examine(shared, copy, &contents, cancel).await?);
    }
    Ok(checks)
}

/// Mends what can be mended, and notes that in `checks`.
async fn mend_both(
    shared: &Shared,
    store: &Store,
    package: &Package,
    checks: &mut [Check],
    cancel: &CancellationToken,
) -> StepResult<()> {
    let [first, second] = &copies(shared, package)?[..] else { return Ok(()) };
    mending::pair(shared, [first, second]).await?;
    for (place, to, from) in [(0, first, second), (1, second, first)] {
        let check = &checks[place];
        if !check.is_bad() {
            continue;
        }
        let was_sound = Check::has_held(store, &check.store, &package.uuid).await?;
        if !was_sound && mending::may_be_right(check) {
            return Err(StepError::permanent(format!(
                "in {}, {}; that copy has never been checked, so it may be the right one. \
                 Compare the two, move the wrong one away, and check again. If that is the other \
                 one, also set this package's seal to NULL in stepwell.transfer_packages",
                check.store,
                check.summary()
            )));
        }
        let has_only_gaps = check.faults.iter().all(|fault| fault.flaw == Flaw::Missing);
        let is_first_copy = place == 1 && !was_sound && has_only_gaps;
        if !mending::mend(shared, (to, check), (from, &checks[1 - place])).await? {
            continue;
        }
        let again = examine(shared, to, &Contents::of(shared, package).await?, cancel).await?;
        match (again.is_bad(), is_first_copy) {
            (true, _) => checks[place] = again,
            (false, true) => checks[place] = Check { outcome: Outcome::Copied, ..again },
            (false, false) => checks[place].outcome = Outcome::Mended,
        }
    }
    Ok(())
}

/// Checks a package, mends it, and records that. What was found is recorded also if mending fails.
pub(crate) async fn keep_whole(
    shared: &Shared,
    store: &Store,
    package: &Package,
    cancel: &CancellationToken,
) -> StepResult<Vec<Check>> {
    let mut checks = look(shared, package, cancel).await?;
    let mended = mend_both(shared, store, package, &mut checks, cancel).await;
    Check::save(store, &package.uuid, &checks).await?;
    mended.map(|()| checks).map_err(|error| error.about(package.folder()))
}
