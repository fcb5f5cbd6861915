//! Lifts embargoes in a repository that does not do so itself. It needs no bag, which may be long
//! gone by then.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use chrono::NaiveDate;
use serde_json::{Value, json};
use stepwell::{Context, StepResult, Store};

use super::source::Env;
use crate::pipelines::work::{
    clients::target::Target,
    formats::{
        access,
        record::Record,
        visibility::{Embargo, Visibility},
    },
    machines::{self, MACHINE},
    shared::Migration,
    tables::ledger::Entry,
};

const WATCH_PAUSE: Duration = Duration::from_secs(10);

/// An embargo of this date or an earlier one is to be lifted. `None` where that is the repository's
/// task.
pub(crate) fn due_by(target: &dyn Target) -> Option<NaiveDate> {
    (!target.lifts_embargoes()).then(access::today_everywhere)
}

pub(crate) async fn watch(migration: Arc<Migration>, store: Store) -> Result<()> {
    wake(&migration, &store, None).await?;
    tokio::time::sleep(WATCH_PAUSE).await;
    Ok(())
}

/// Wakes the works whose embargo has ended, once each: those of `pids`, or all. A finished one goes
/// to `verify`, a parent that waits for its members runs `children` again, and one whose item was
/// pruned gets a new item.
pub(crate) async fn wake(
    migration: &Migration,
    store: &Store,
    pids: Option<&[String]>,
) -> Result<()> {
    let Some(today) = due_by(&*migration.target) else { return Ok(()) };
    let query = sqlx::query(
        r#"WITH due AS MATERIALIZED (
               SELECT pid, jsonb_build_object('target', target, 'embargo_ended',
                   record -> 'embargo_release_date') AS mark
               FROM stepwell.works
               WHERE target = $2 AND (record ->> 'embargo_release_date') COLLATE "C" <= $3
                   AND ($4::text[] IS NULL OR pid = ANY ($4))
           ), woken AS (
               UPDATE stepwell.items SET state = CASE status WHEN 'finished' THEN $5
               ELSE state END, env = env || mark
               FROM due
               WHERE machine = $1 AND key = pid
                   AND ((status = 'finished' AND state <> 'rejected') OR (status = 'waiting'
                   AND state = 'children'))
                   AND env ->> 'target' = $2 AND NOT env @> mark)
           INSERT INTO stepwell.items (machine, key, state, env)
           SELECT $1, pid, $5, mark FROM due
           WHERE NOT EXISTS (SELECT FROM stepwell.items WHERE machine = $1 AND key = pid)
           ON CONFLICT DO NOTHING"#,
    );
    let query =
        query.persistent(false).bind(MACHINE).bind(migration.target.name()).bind(today.to_string());
    let mut transaction = store.begin().await?;
    query.bind(pids).bind(machines::VERIFY_STATE).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// Lifts the work's embargo if it has ended, and returns the patch that keeps env true to that.
pub(crate) async fn lift_if_ended(
    migration: &Migration,
    context: &Context,
    env: &Env,
    entry: &mut Entry,
    members: &[(String, String)],
) -> StepResult<Value> {
    let target = &*migration.target;
    let Some(closed) =
        entry.record.clone().filter(|_| !env.is_closed() && env.rejected_by.is_none())
    else {
        return Ok(json!({}));
    };
    let has_ended = |embargo: &&Embargo| Some(embargo.embargo_release_date) <= due_by(target);
    let Some(embargo) = closed.visibility.embargo.as_ref().filter(has_ended) else {
        return Ok(json!({}));
    };
    let lifted = Record {
        visibility: Visibility::plain(&embargo.visibility_after_embargo),
        ..closed.clone()
    };
    // What someone has changed is not opened. After a crash, it may be lifted already.
    let is_intact = target.differences(context, &closed, entry, members).await?.is_empty()
        || target.differences(context, &lifted, entry, members).await?.is_empty();
    if !is_intact {
        return Ok(json!({}));
    }
    target.lift_embargo(context, &lifted, members).await?;
    let patch = json!({
        "visibility": lifted.visibility.visibility,
        "embargo": null,
        "visibility_reason": format!("its embargo ended on {}", embargo.embargo_release_date),
    });
    let access = entry.access.as_ref().and_then(|access| access.embargo.as_ref());
    entry.access = access.map(|embargo| Visibility::plain(&embargo.visibility_after_embargo));
    entry.record = Some(lifted);
    entry.save(context.store()).await?;
    Ok(patch)
}
