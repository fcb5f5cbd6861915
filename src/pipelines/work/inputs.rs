//! Turns the paths given to `run work` or `submit work` into one item for each pid.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepwell::{
    Intake, NewItem,
    cli::counted,
    kit::bagit::{self, Tree},
    store::{Filter, ItemRow, Status},
};
use tokio::task::spawn_blocking;

use super::{MACHINE, export};

const LOOKUP_KEYS: usize = 200;

/// The env that a work is submitted with. When either part changes, the work starts over.
#[derive(Clone, Serialize, Deserialize)]
struct Input {
    path: PathBuf,
    /// `None` for a bag too broken to have one. It is submitted all the same, and fails in plain sight.
    fingerprint: Option<String>,
}

pub(super) async fn read(paths: Vec<OsString>, repository: PathBuf, intake: Intake) -> Result<()> {
    let searcher = intake.clone();
    let works = spawn_blocking(move || by_pid(bags_in(&paths, &repository, &searcher), &searcher)).await?;
    for some in works.chunks(LOOKUP_KEYS) {
        let filter = Filter { keys: some.iter().map(|(pid, _)| pid.clone()).collect(), ..Filter::machine(MACHINE) };
        let known = intake.store().items(&filter, i64::MIN, i64::MAX).await?;
        let mut known: HashMap<String, ItemRow> = known.into_iter().map(|item| (item.key.clone(), item)).collect();
        let pairs: Vec<_> = some.iter().map(|(pid, input)| (pid.clone(), input.clone(), known.remove(pid))).collect();
        let decisions = || pairs.into_iter().map(|(pid, input, known)| decide(pid, input, known)).collect::<Vec<_>>();
        for decision in spawn_blocking(decisions).await? {
            match decision {
                Ok(Decision::Submit(item)) => intake.add(item).await?,
                Ok(Decision::Relocate(id, path, item)) => {
                    intake.store().merge_env(id, &json!({ "path": path })).await?;
                    intake.add(item).await?;
                }
                Err(problem) => intake.problem(problem.to_string()),
            }
        }
    }
    Ok(())
}

fn bags_in(paths: &[OsString], repository: &Path, intake: &Intake) -> Vec<PathBuf> {
    let mut bags = Vec::new();
    for path in paths.iter().map(Path::new) {
        let found = bagit::find(path, Some(repository));
        if found.bags.is_empty() && found.errors.is_empty() {
            intake.problem(format!("{} holds no bag: no folder with a bagit.txt, and no zip file", path.display()));
        } else if let Some(first) = found.others.first() {
            intake.note(format!(
                "skipped {} that no bag holds, such as {}",
                counted(found.others.len(), "file"),
                first.display()
            ));
        }
        found.errors.into_iter().for_each(|error| intake.problem(error));
        for bag in found.bags {
            let is_named_zip = bag.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip"));
            match fs_err::canonicalize(&bag) {
                Ok(path) if path.is_file() && !is_named_zip && Tree::open(&path).is_err() => {
                    intake.problem(format!("{} is neither a folder nor a zip file; unpack it first", bag.display()));
                }
                Ok(path) if path.to_str().is_some() => bags.push(path),
                Ok(_) => intake.problem(format!("{}: its path is not UTF-8; rename it", bag.display())),
                Err(error) => intake.problem(error.to_string()),
            }
        }
    }
    bags
}

fn identified(path: PathBuf) -> (String, Input) {
    let name = if path.is_dir() { path.file_name() } else { path.file_stem() };
    let name = name.unwrap_or_default().to_string_lossy();
    let tree = Tree::open(&path).ok();
    let pid = tree.as_ref().and_then(|tree| export::pid_of(tree, &name)).unwrap_or(name.into());
    (pid, Input { fingerprint: tree.and_then(|tree| tree.fingerprint().ok()), path })
}

/// Copies of one bag count once. Of two different bags with one pid, neither is taken.
fn by_pid(bags: Vec<PathBuf>, intake: &Intake) -> Vec<(String, Input)> {
    let mut grouped: BTreeMap<String, Vec<Input>> = BTreeMap::new();
    for (pid, input) in bags.into_par_iter().map(identified).collect::<Vec<_>>() {
        grouped.entry(pid).or_default().push(input);
    }
    let agreed = grouped.into_iter().filter_map(|(pid, copies)| {
        let first = copies.first()?;
        let Some(other) = copies.iter().find(|copy| copy.fingerprint != first.fingerprint) else {
            return Some((pid, first.clone()));
        };
        let (first, other) = (first.path.display(), other.path.display());
        intake.problem(format!(
            "two different bags have the pid {pid}: {first} and {other}. Neither was submitted; remove one"
        ));
        None
    });
    agreed.collect()
}

/// What to do with a bag, given what is known under its pid.
enum Decision {
    Submit(NewItem),
    /// A finished work's bag has moved. That is no reason to migrate it again.
    Relocate(i64, PathBuf, NewItem),
}

fn decide(pid: String, input: Input, known: Option<ItemRow>) -> Result<Decision> {
    let item = NewItem::new(MACHINE, &pid);
    let Some(known) = known else { return Ok(Decision::Submit(item.with_env(&input)?)) };
    let env: Value = serde_json::from_str(known.env.get()).unwrap_or_default();
    // The time makes it a new input even where the bag is as it first was, as after env was wiped.
    let mut restart = json!({ "path": input.path, "fingerprint": input.fingerprint, "replaces": known.updated_at });
    if env["closed"] == true {
        restart["closed"] = true.into();
    }
    let Ok(earlier) = Input::deserialize(&env) else {
        let was_redacted = known.status_message.as_deref() == Some("redacted");
        return Ok(Decision::Submit(if was_redacted { item.with_env(&input)? } else { item.with_env(&restart)? }));
    };
    let is_same = earlier.fingerprint == input.fingerprint;
    let still_there =
        (earlier.path != input.path && earlier.path.exists()).then(|| identified(earlier.path.clone()).1.fingerprint);
    Ok(match still_there {
        Some(Some(fingerprint)) if Some(&fingerprint) != input.fingerprint.as_ref() => anyhow::bail!(
            "two different bags have the pid {pid}: {}, submitted earlier, and {}, which was not submitted. \
             To replace the first, move it away or overwrite it",
            earlier.path.display(),
            input.path.display()
        ),
        None if is_same && earlier.path == input.path => Decision::Submit(item),
        None if is_same && known.status == Status::Finished => Decision::Relocate(known.id, input.path, item),
        // Another copy is worth a try only where the first has failed: it may be the undamaged one.
        Some(_) if is_same && known.status != Status::Failed => Decision::Submit(item),
        _ => Decision::Submit(item.with_env(&restart)?),
    })
}
