//! The step `close`, through which every work that may be deposited comes to `rejected`. A trigger
//! sees to that.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use stepwell::{Context, Item, Next, StepError, StepResult};

use crate::pipelines::work::{
    clients::target::Target,
    formats::defect::listed,
    operations::{exposure, remarks},
    shared::Migration,
    tables::ledger::Entry,
};

/// Why the work is not to be in the repository.
pub(crate) fn reason(rejected_by: Option<&str>) -> String {
    rejected_by.map_or("it was deleted at the source".into(), |person| {
        format!("it was rejected by {person}")
    })
}

/// Stays with the work until nothing of it can be seen: a file may be attached after it was closed.
pub(crate) async fn close(migration: Arc<Migration>, context: Context, item: Item) -> StepResult {
    let rejected_by = item.env["rejected_by"].as_str();
    let was_sent_here = item.env["closing"] == true;
    let is_ordered = was_sent_here || rejected_by.is_some();
    let mut entry = Entry::load(context.store(), &migration.target.name(), &item.key).await?;
    // Of a new entry, no earlier step has kept what it found in the repository.
    if is_ordered || entry.is_new() {
        exposure::withdraw(&migration, &context, &mut entry).await?;
    } else if entry.record.is_some() {
        return Ok(Next::outcome("living"));
    }
    let reason = if is_ordered && rejected_by.is_none() {
        "a step rejected it".into()
    } else {
        reason(rejected_by)
    };
    let remains = migration.target.remains(&mut entry).await?;
    if !remains.is_empty() {
        if !is_ordered {
            exposure::withdraw(&migration, &context, &mut entry).await?;
        }
        let looks = item.env["looks"].as_u64().unwrap_or(0).min(9);
        let message =
            format!("{reason}, and is not closed yet: {}", listed(&remains, "difference"));
        return Ok(Next::sleep(Duration::from_secs(1 << looks))
            .set("looks", looks + 1)
            .with_message(message));
    }

    let mut message = reason;
    for other in close_elsewhere(&migration, &context, &entry, &item.env).await? {
        message +=
            &format!("; an earlier copy is still in {other}, which the settings no longer name");
    }
    message.extend(remarks::of_namesakes(&entry).map(|remark| format!("; {remark}")));
    if rejected_by.is_some() {
        message += &format!("; to take that back: stepwell works readmit {}", item.key);
    }
    let next = Next::go().set("looks", ()).with_message(message);
    Ok(if was_sent_here { next.set("closing", ()) } else { next })
}

/// Closes the copy from a trial in the folder. Returns the other repositories that have the work.
async fn close_elsewhere(
    migration: &Migration,
    context: &Context,
    entry: &Entry,
    env: &Value,
) -> StepResult<Vec<String>> {
    let query = sqlx::query_as(
        "SELECT target, repository_id FROM stepwell.works WHERE pid = $1 AND target <> $2
         AND record IS NOT NULL",
    );
    let query = query.persistent(false).bind(&entry.pid).bind(migration.target.name());
    let copies: Vec<(String, Option<String>)> = query.fetch_all(context.store()).await?;
    let mut unreached = Vec::new();
    for (target, id) in copies {
        let is_old_address = migration.hyrax.is_some() && id == entry.repository_id;
        if target == migration.folder.name() {
            let mut copy =
                Entry::load(context.store(), &migration.folder.name(), &entry.pid).await?;
            migration.folder.withdraw(context, &mut copy).await?;
            copy.withdrawn(context.store()).await?;
        } else if !is_old_address {
            unreached.push(target);
        }
    }
    let is_home = |target: &&String| match env["target"].as_str() {
        Some(meant) => meant == *target,
        // Its item was redacted or pruned. A repository that never had the work cannot be its home.
        None => entry.is_new(),
    };
    match unreached.iter().find(is_home) {
        Some(home) => Err(StepError::permanent(format!(
            "it is still in {home}, which these settings do not reach; retry it with the settings \
             that deposited it. \
             If that repository is gone, delete its rows from stepwell.works"
        ))),
        None => Ok(unreached),
    }
}
