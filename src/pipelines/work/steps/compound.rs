//! A parent waits for its children, and then links them.

use std::{collections::HashMap, sync::Arc};

use stepwell::{Context, Item, Next, StepError, StepResult, Store, store::Status};

use super::{inputs, publish};
use crate::pipelines::work::{
    formats::cycles,
    machines::MACHINE,
    operations::{
        embargo,
        members::{Child, named},
        source::Env,
    },
    shared::Migration,
    tables::ledger::Entry,
};

async fn members_below(store: &Store, pid: &str) -> StepResult<HashMap<String, Vec<String>>> {
    let query = sqlx::query_as(
        r#"WITH RECURSIVE below (parent, child) AS (
               SELECT NULL::text, $2::text
               UNION
               SELECT b.child, member FROM below b,
                   LATERAL (
                       SELECT env FROM stepwell.items
                       WHERE machine = $1 AND key = b.child COLLATE "C" AND state <> 'rejected'
                       AND jsonb_typeof(env -> 'members') = 'array'
                       OFFSET 0) i,
                   jsonb_array_elements_text(env -> 'members') member
               WHERE NOT coalesce(env -> 'left_out' ? member, false))
           SELECT parent, array_agg(child) FROM below WHERE parent IS NOT NULL
           AND child IS NOT NULL GROUP BY parent"#,
    );
    Ok(query
        .persistent(false)
        .bind(MACHINE)
        .bind(pid)
        .fetch_all(store)
        .await?
        .into_iter()
        .collect())
}

pub(crate) async fn children(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let store = context.store();
    let pid = &item.key;
    let way_out = "or go on without a member: stepwell works leave-out PARENT CHILD";
    let mut pending = Child::wanted(&migration, store, &item.env).await?;
    pending.retain(|child| !child.has_arrived() || child.pid == *pid);
    if let Some(way) = cycles::through(pid, &members_below(store, pid).await?) {
        return Err(StepError::permanent(format!(
            "it is its own member ({}); correct one of these works, {way_out}",
            cycles::shown(&way)
        )));
    }
    let with = |status| {
        pending.iter().filter(move |child| child.status == Some(status)).map(|child| &child.pid)
    };
    if with(Status::Cancelled).next().is_some() {
        return Err(StepError::permanent(format!(
            "these members were cancelled: {}; retry them and then this work, {way_out}",
            named(with(Status::Cancelled))
        )));
    }
    if pending.is_empty() {
        return Ok(Next::go());
    }
    let elsewhere: Vec<String> =
        pending.iter().filter(|child| child.is_elsewhere).map(|child| child.pid.clone()).collect();
    inputs::restart(&migration, store, elsewhere).await?;
    let mut entry = Entry::load(store, &migration.target.name(), pid).await?;
    // Until it is linked, the repository lists them all, and has no ids for them.
    let unlinked: Vec<_> =
        item.env.members.iter().flatten().map(|pid| (pid.clone(), String::new())).collect();
    let lifted =
        embargo::lift_if_ended(&migration, &context, &item.env, &mut entry, &unlinked).await?;
    let waiting =
        Next::wait_for(pending.iter().map(|child| (MACHINE, &child.pid))).with_outcome("again");
    let waiting =
        waiting.merge(&lifted).with_message(named(pending.iter().map(|child| &child.pid)));
    // It looks again when a member fails, which may be over a cycle that this work is part of.
    Ok(if with(Status::Failed).next().is_none() { waiting.despite_failures() } else { waiting })
}

pub(crate) async fn link(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let store = context.store();
    let mut entry = Entry::load(store, &migration.target.name(), &item.key).await?;
    if entry.record.is_none() {
        return publish::not_deposited(&migration, &context, &item).await;
    }
    let mut members = Vec::new();
    for child in Child::wanted(&migration, store, &item.env).await? {
        let absent = || {
            StepError::permanent(format!(
                "its member {} is not in the repository; reset this work to `children`",
                child.pid
            ))
        };
        members.push((child.pid.clone(), child.repository_id.clone().ok_or_else(absent)?));
    }
    migration.target.link(&context, &mut entry, &members).await?;
    entry.linked = Some(members.into_iter().map(|(pid, _)| pid).collect());
    entry.touch();
    entry.save(store).await.map(|()| Next::go())
}
