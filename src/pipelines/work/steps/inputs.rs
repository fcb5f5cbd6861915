//! Turns what is given to `run work` or `submit work` into one item for each pid.

use std::{collections::HashMap, ffi::OsString, sync::Arc};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use stepwell::{
    Intake, NewItem, Store,
    kit::{bagit::RemoteBag, storage::Place},
    store::{Filter, ItemRow, Status},
    text::counted,
};
use tokio::task::spawn_blocking;

use crate::pipelines::work::{
    machines::MACHINE,
    operations::{
        bags::{self, Batch, Sighting},
        embargo, source,
    },
    shared::Migration,
    tables::secret_url::is_same_file,
};

const LOOKUP_KEYS: usize = 200;

pub(crate) async fn read(
    migration: Arc<Migration>,
    paths: Vec<OsString>,
    intake: Intake,
) -> Result<()> {
    if paths.is_empty() {
        embargo::wake(&migration, intake.store(), None).await?;
        return restart_all_elsewhere(&migration, &intake).await;
    }
    let places = if intake.is_from_command_line() {
        paths.iter().map(bags::typed).collect()
    } else {
        let shared = migration.clone();
        spawn_blocking(move || {
            paths.iter().map(|path| shared.reach.place_of(path.as_ref())).collect()
        })
        .await?
    };
    let Batch { bags, problems, notes } = Batch::of(&migration, places).await?;
    for problem in problems {
        intake.problem(problem);
    }
    for note in notes {
        intake.note(note);
    }
    for some in bags.chunks(LOOKUP_KEYS) {
        let pids: Vec<String> = some.iter().map(|bag| bag.pid.clone()).collect();
        let mut known = items(intake.store(), pids.clone()).await?;
        if !known.is_empty() {
            embargo::wake(&migration, intake.store(), Some(&pids)).await?;
        }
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
    let known = store.items(&Filter::machine(MACHINE).with_keys(keys)).await?;
    Ok(known.into_iter().map(|item| (item.key.clone(), item)).collect())
}

/// When any part of its env changes, the work starts over. Triggers take the secrets out of `path`,
/// and put back what people have said of the work.
fn submission(
    migration: &Migration,
    pid: &str,
    bag: Value,
    known: Option<&ItemRow>,
) -> Result<NewItem> {
    let mut env = json!({
        "path": bag["path"], "fingerprint": bag["fingerprint"], "target": migration.target.name()
    });
    if let Some(known) = known {
        // The time makes it a new input even where the bag is as it first was, as after env was
        // wiped.
        env["replaces"] = known.updated_at.to_rfc3339().into();
    }
    Ok(NewItem::new(MACHINE, pid).with_env(&env)?)
}

fn env_of(item: &ItemRow) -> Value {
    serde_json::from_str(item.env.get()).unwrap_or_default()
}

async fn decide(
    migration: &Migration,
    store: &Store,
    bag: &Sighting,
    known: Option<ItemRow>,
) -> Result<NewItem> {
    let path = bag.place.to_string();
    let anew = |known| {
        submission(
            migration,
            &bag.pid,
            json!({ "path": path, "fingerprint": bag.fingerprint }),
            known,
        )
    };
    let Some(known) = &known else { return anew(None) };
    let env = env_of(known);
    let unchanged = NewItem::new(MACHINE, &bag.pid);
    let earlier = match source::place_of(
        migration,
        store,
        &bag.pid,
        env["path"].as_str().unwrap_or_default(),
    )
    .await
    {
        Ok(earlier) => earlier,
        Err(error) if !error.is_permanent() => return Err(error.into_error()),
        // The same bag brings back nothing that was redacted. A changed one may close the work.
        Err(_) if known.redacted_at.is_some() => {
            return if differs_from_deposit(store, bag).await? {
                anew(None)
            } else {
                Ok(unchanged)
            };
        }
        Err(_) => return anew(Some(known)),
    };
    let is_same = env["fingerprint"].as_str() == bag.fingerprint.as_deref()
        && env["target"].as_str().is_none_or(|target| target == migration.target.name());
    // A remote bag's fingerprint is its server's, which says nothing about a copy on this host.
    let is_local = |place: &Place| matches!(place, Place::Local(_));
    let can_compare =
        !is_same_file(&earlier, &bag.place) && is_local(&earlier) == is_local(&bag.place);
    let still_there =
        if can_compare { bags::fingerprint_at(migration, &earlier).await? } else { None };
    match still_there {
        Some(fingerprint) if Some(&fingerprint) != bag.fingerprint.as_ref() => bail!(
            "two different bags have the pid {}: {}, submitted earlier, and {}, \
             which was not submitted. \
             To replace the first, move it away or overwrite it",
            bag.pid,
            RemoteBag::shown(&earlier),
            RemoteBag::shown(&bag.place)
        ),
        None if is_same && earlier == bag.place => Ok(unchanged),
        // That a finished work's bag has moved, or its link was renewed, is no reason to migrate it
        // again.
        None if is_same && known.status == Status::Finished => {
            Ok(store.merge_env(known.id, &json!({ "path": path })).await.map(|()| unchanged)?)
        }
        // Another copy is worth a try only where the first has failed: it may be the undamaged one.
        Some(_) if is_same && known.status != Status::Failed => Ok(unchanged),
        _ => anew(Some(known)),
    }
}

/// Where the ledger does not know which bag it was, it may be another. The engine still knows the
/// same input.
async fn differs_from_deposit(store: &Store, bag: &Sighting) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (
             SELECT FROM stepwell.works WHERE pid = $1 AND record IS NOT NULL
             AND fingerprint IS DISTINCT FROM $2)",
    );
    Ok(query.persistent(false).bind(&bag.pid).bind(&bag.fingerprint).fetch_one(store).await?)
}

/// Starts these works over, for the present target.
pub(crate) async fn restart(migration: &Migration, store: &Store, pids: Vec<String>) -> Result<()> {
    for some in pids.chunks(LOOKUP_KEYS) {
        let known = items(store, some.into()).await?;
        let again = |item: &ItemRow| {
            let env = Some(env_of(item)).filter(|env| env["path"].is_string())?;
            let fresh = submission(migration, &item.key, env, Some(item));
            Some(fresh.map(|mut fresh| {
                fresh.priority = Some(item.priority);
                fresh.group_key = item.group_key.clone();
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
        "SELECT key FROM stepwell.items WHERE machine = $1 AND status = 'finished'
         AND state <> 'rejected' AND env ->> 'target' <> $2",
    );
    let pids: Vec<String> = query
        .persistent(false)
        .bind(MACHINE)
        .bind(migration.target.name())
        .fetch_all(intake.store())
        .await?;
    if !pids.is_empty() {
        intake.note(format!(
            "{} went to another repository, and will now go to {}",
            counted(pids.len(), "work"),
            migration.target.name()
        ));
    }
    restart(migration, intake.store(), pids).await
}
