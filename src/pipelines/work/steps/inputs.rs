//! Turns what is given to `run work` or `submit work` into one item for each pid.

use std::{collections::HashMap, ffi::OsString, path::Path, sync::Arc};

use anyhow::{Result, bail};
use bytes::Bytes;
use serde_json::{Value, json};
use stepwell::{
    InputOption, Intake, NewItem, Store,
    kit::{bagit::RemoteBag, sheet::is_named_as_one, storage::Place},
    store::{Filter, ItemRow, Status},
    text::counted,
};
use tokio::task::spawn_blocking;

use crate::pipelines::work::{
    machines::MACHINE,
    operations::{
        batch::{self, Batch, Sighting},
        embargo, rows, source,
    },
    shared::Migration,
    tables::secret_url::is_same_file,
};

pub(crate) const ENCODING: InputOption =
    InputOption { machine: MACHINE, name: "encoding", help: "That of a CSV file [default: utf-8]" };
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
        paths.iter().map(batch::typed).collect()
    } else {
        let shared = migration.clone();
        spawn_blocking(move || {
            paths.iter().map(|path| shared.reach.place_of(path.as_ref())).collect()
        })
        .await?
    };
    let encoding = intake.option(ENCODING.name).map(str::parse).transpose()?.unwrap_or_default();
    let Batch { works, problems, notes } = Batch::of(&migration, places, encoding).await?;
    for problem in problems {
        intake.problem(problem);
    }
    for note in notes {
        intake.note(note);
    }
    for some in works.chunks(LOOKUP_KEYS) {
        let pids: Vec<String> = some.iter().map(|work| work.pid.clone()).collect();
        let mut known = items(intake.store(), pids.clone()).await?;
        if !known.is_empty() {
            embargo::wake(&migration, intake.store(), Some(&pids)).await?;
        }
        let shared = migration.clone();
        let some = some.to_vec();
        for (work, faults) in spawn_blocking(move || rows::examined(&shared, some)).await? {
            let known = known.remove(&work.pid);
            if let Some(faults) = faults {
                intake.problem(format!("{} ({}): {faults}", work.shown(), work.pid));
                // A work that is there must hear of it: the same edit may have closed it.
                if known.is_none() && !differs_from_deposit(intake.store(), &work).await? {
                    continue;
                }
            }
            match decide(&migration, intake.store(), &work, known).await {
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
    row: Option<Bytes>,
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
    let mut item = NewItem::new(MACHINE, pid).with_env(&env)?;
    item.attachment = row;
    Ok(item)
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
    let place = &*bag.place;
    let path = place.to_string();
    let anew = |known| {
        submission(
            migration,
            &bag.pid,
            json!({ "path": path, "fingerprint": bag.fingerprint }),
            bag.row(),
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
    let can_compare = !is_same_file(&earlier, place) && is_local(&earlier) == is_local(place);
    let still_there = match &earlier {
        _ if !can_compare => None,
        Place::Local(sheet) if is_named_as_one(sheet) && is_file(sheet).await => {
            env["fingerprint"].as_str().map(Into::into)
        }
        bag => batch::fingerprint_at(migration, bag).await?,
    };
    match still_there {
        Some(fingerprint) if Some(&fingerprint) != bag.fingerprint.as_ref() => bail!(
            "two different {} have the pid {}: {}, submitted earlier, and {}, \
             which was not submitted. \
             To replace the first, move it away or overwrite it",
            if bag.listed.is_some() { "works" } else { "bags" },
            bag.pid,
            RemoteBag::shown(&earlier),
            bag.shown()
        ),
        None if is_same && earlier == *place => Ok(unchanged),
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

async fn is_file(path: &Path) -> bool {
    tokio::fs::metadata(path).await.is_ok_and(|found| found.is_file())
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
        let ids = Vec::from_iter(known.values().map(|item| item.id));
        let rows = store.attachments(&ids).await?;
        let again = |(item, row): (&ItemRow, Option<Vec<u8>>)| {
            let env = Some(env_of(item)).filter(|env| env["path"].is_string())?;
            let fresh = submission(migration, &item.key, env, row.map(Into::into), Some(item));
            Some(fresh.map(|mut fresh| {
                fresh.priority = Some(item.priority);
                fresh.group_key = item.group_key.clone();
                fresh
            }))
        };
        store
            .submit(&known.values().zip(rows).filter_map(again).collect::<Result<Vec<_>>>()?)
            .await?;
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
