//! Turns what is given to `run work` or `submit work` into one item for each pid.

use std::{collections::HashMap, ffi::OsString, sync::Arc};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use stepwell::{
    Intake, NewItem, Store,
    cli::counted,
    kit::storage::Place,
    store::{Filter, ItemRow, Status},
};

use super::{
    MACHINE, Migration,
    bags::{self, Batch, Sighting},
};

const LOOKUP_KEYS: usize = 200;

pub(super) async fn read(migration: Arc<Migration>, paths: Vec<OsString>, intake: Intake) -> Result<()> {
    if paths.is_empty() {
        return restart_all_elsewhere(&migration, &intake).await;
    }
    let Batch { bags, problems, notes } = Batch::of(&migration, paths).await?;
    problems.into_iter().for_each(|problem| intake.problem(problem));
    notes.into_iter().for_each(|note| intake.note(note));
    for some in bags.chunks(LOOKUP_KEYS) {
        let mut known = items(intake.store(), some.iter().map(|bag| bag.pid.clone()).collect()).await?;
        for bag in some {
            match decide(&migration, intake.store(), bag, known.remove(&bag.pid)).await {
                Ok(item) => intake.add(item).await?,
                Err(problem) => intake.problem(problem.to_string()),
            }
        }
    }
    Ok(())
}

async fn items(store: &Store, keys: Vec<String>) -> Result<HashMap<String, ItemRow>> {
    let known = store.items(&Filter { keys, ..Filter::machine(MACHINE) }, i64::MIN, i64::MAX).await?;
    Ok(known.into_iter().map(|item| (item.key.clone(), item)).collect())
}

/// When any part of its env changes, the work starts over.
fn submission(migration: &Migration, bag: &Sighting, known: Option<&ItemRow>) -> Result<NewItem> {
    let mut env = json!({ "path": bag.path, "fingerprint": bag.fingerprint, "target": migration.target.name() });
    if let Some(known) = known {
        // The time makes it a new input even where the bag is as it first was, as after env was wiped.
        env["replaces"] = known.updated_at.as_str().into();
        let earlier = env_of(known);
        for kept in ["closed", "left_out"].into_iter().filter(|name| earlier[name] == true || earlier[name].is_array())
        {
            env[kept] = earlier[kept].clone();
        }
    }
    Ok(NewItem::new(MACHINE, &bag.pid).with_env(&env)?)
}

fn env_of(item: &ItemRow) -> Value {
    serde_json::from_str(item.env.get()).unwrap_or_default()
}

fn sighted(item: &ItemRow, env: &Value) -> Option<Sighting> {
    Some(Sighting {
        pid: item.key.clone(),
        path: env["path"].as_str()?.into(),
        fingerprint: env["fingerprint"].as_str().map(Into::into),
    })
}

async fn decide(migration: &Migration, store: &Store, bag: &Sighting, known: Option<ItemRow>) -> Result<NewItem> {
    let Some(known) = known else { return submission(migration, bag, None) };
    let (env, unchanged) = (env_of(&known), NewItem::new(MACHINE, &bag.pid));
    let Some(earlier) = sighted(&known, &env) else {
        return if known.redacted_at.is_some() { Ok(unchanged) } else { submission(migration, bag, Some(&known)) };
    };
    let is_same = earlier.fingerprint == bag.fingerprint
        && env["target"].as_str().is_none_or(|target| target == migration.target.name());
    // A remote bag's fingerprint is its server's, which says nothing about a copy on this host.
    let is_local = |path: &str| matches!(Place::parse(path, &migration.base_dir), Ok(Place::Local(_)));
    let can_compare = earlier.path != bag.path && is_local(&earlier.path) == is_local(&bag.path);
    let still_there = if can_compare { bags::fingerprint_at(migration, &earlier.path).await? } else { None };
    match still_there {
        Some(fingerprint) if Some(&fingerprint) != bag.fingerprint.as_ref() => bail!(
            "two different bags have the pid {}: {}, submitted earlier, and {}, which was not submitted. \
             To replace the first, move it away or overwrite it",
            bag.pid,
            earlier.path,
            bag.path
        ),
        None if is_same && earlier.path == bag.path => Ok(unchanged),
        // That a finished work's bag has moved is no reason to migrate it again.
        None if is_same && known.status == Status::Finished => {
            Ok(store.merge_env(known.id, &json!({ "path": bag.path })).await.map(|()| unchanged)?)
        }
        // Another copy is worth a try only where the first has failed: it may be the undamaged one.
        Some(_) if is_same && known.status != Status::Failed => Ok(unchanged),
        _ => submission(migration, bag, Some(&known)),
    }
}

/// Starts these works over, for the present target.
pub(super) async fn restart(migration: &Migration, store: &Store, pids: Vec<String>) -> Result<()> {
    for some in pids.chunks(LOOKUP_KEYS) {
        let known = items(store, some.into()).await?;
        let again = |item: &ItemRow| {
            let fresh = submission(migration, &sighted(item, &env_of(item))?, Some(item));
            Some(fresh.map(|mut fresh| {
                (fresh.priority, fresh.group_key) = (Some(item.priority), item.group_key.clone());
                fresh
            }))
        };
        store.submit(&known.values().filter_map(again).collect::<Result<Vec<_>>>()?).await?;
    }
    Ok(())
}

/// A work that was finished for another repository is not finished for this one.
async fn restart_all_elsewhere(migration: &Migration, intake: &Intake) -> Result<()> {
    let query = sqlx::query_scalar(
        "SELECT key FROM stepwell.items WHERE machine = $1 AND status = 'finished' AND state <> 'rejected' AND env ->> 'target' <> $2",
    );
    let pids: Vec<String> =
        query.persistent(false).bind(MACHINE).bind(migration.target.name()).fetch_all(intake.store()).await?;
    if !pids.is_empty() {
        intake.note(format!(
            "{} went to another repository, and will now go to {}",
            counted(pids.len(), "work"),
            migration.target.name()
        ));
    }
    restart(migration, intake.store(), pids).await
}
