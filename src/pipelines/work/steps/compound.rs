//! A parent waits for its children, and then links them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use stepwell::{Context, Item, Next, StepError, StepResult, Store, store::Status};

use super::{inputs, publish};
use crate::pipelines::work::{
    machines::MACHINE,
    operations::{
        embargo,
        members::{Child, named},
        source::Env,
    },
    shared::Migration,
    tables::ledger::Entry,
};

/// The shortest way from `pid` through its members back to itself.
pub(crate) fn cycle(pid: &str, members: &HashMap<String, Vec<String>>) -> Option<String> {
    let mut parents = HashMap::<&str, &str>::new();
    let mut queue = VecDeque::from([pid]);
    while let Some(parent) = queue.pop_front().filter(|_| !parents.contains_key(pid)) {
        for child in members.get(parent).into_iter().flatten() {
            parents.entry(child).or_insert_with(|| {
                queue.push_back(child);
                parent
            });
        }
    }
    let upward = std::iter::successors(parents.get(pid).copied(), |child| {
        parents.get(child).copied().filter(|_| *child != pid)
    });
    let mut way: Vec<&str> = std::iter::once(pid).chain(upward).collect();
    way.reverse();
    (way.len() > 1).then(|| way.join(" → "))
}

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
    if let Some(way) = cycle(pid, &members_below(store, pid).await?) {
        return Err(StepError::permanent(format!(
            "it is its own member ({way:.1000}); correct one of these bags, {way_out}"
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_named_only_for_the_works_on_it() {
        let edges = [
            ("top", "a b"),
            ("a", "shared c"),
            ("b", "shared"),
            ("c", "d"),
            ("d", "a"),
            ("own", "own"),
        ];
        let members = edges
            .map(|(parent, children)| {
                (parent.into(), children.split(' ').map(Into::into).collect())
            })
            .into();
        let ways =
            ["top", "b", "shared", "a", "own"].map(|pid| cycle(pid, &members).unwrap_or_default());
        assert_eq!(ways, ["", "", "", "a → c → d → a", "own → own"]);
    }
}
