//! A parent waits for its children, and then links them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use stepwell::{Context, Item, Next, StepError, StepResult, Store, store::Status};

use super::{Entry, MACHINE, Migration, embargo, inputs, source::Env};

const NAMED_MAX: usize = 10;

/// How a member stands, as an item and in the repository.
#[derive(sqlx::FromRow)]
pub(super) struct Child {
    pub pid: String,
    pub status: Option<Status>,
    pub is_rejected: bool,
    is_elsewhere: bool,
    pub repository_id: Option<String>,
    pub is_validated: bool,
}

impl Child {
    /// In the order of `pids`.
    pub async fn all(migration: &Migration, store: &Store, pids: &[String]) -> StepResult<Vec<Self>> {
        if pids.is_empty() {
            return Ok(Vec::new());
        }
        let query = sqlx::query_as(
            r#"SELECT asked.pid, i.status,
                   coalesce(i.status = 'finished' AND i.state = 'rejected', o.orders ? 'rejected_by', false) AS is_rejected,
                   coalesce(i.status = 'finished' AND i.target <> $2, false) AS is_elsewhere,
                   w.repository_id, w.validated_at IS NOT NULL AS is_validated
               FROM unnest($3::text[]) WITH ORDINALITY asked (pid, place)
               LEFT JOIN LATERAL (
                   SELECT state, status, env ->> 'target' AS target FROM stepwell.items
                   WHERE machine = $1 AND key = asked.pid COLLATE "C" OFFSET 0) i ON true
               LEFT JOIN LATERAL (
                   SELECT * FROM stepwell.works WHERE target = $2 AND pid = asked.pid COLLATE "C" AND record IS NOT NULL OFFSET 0) w ON true
               LEFT JOIN LATERAL (SELECT orders FROM stepwell.work_orders WHERE pid = asked.pid COLLATE "C" OFFSET 0) o ON true
               ORDER BY place"#,
        );
        Ok(query.persistent(false).bind(MACHINE).bind(migration.target.name()).bind(pids).fetch_all(store).await?)
    }

    /// Its members, less those that were deleted at the source or that an operator has left out.
    pub async fn wanted(migration: &Migration, store: &Store, env: &Env) -> StepResult<Vec<Self>> {
        let left_out = env.left_out.as_deref().unwrap_or_default();
        let members: Vec<String> =
            env.members.iter().flatten().filter(|pid| !left_out.contains(pid)).cloned().collect();
        Ok(Self::all(migration, store, &members).await?.into_iter().filter(|child| !child.is_rejected).collect())
    }

    /// One that was pruned after it was validated counts too.
    fn has_arrived(&self) -> bool {
        self.status.map_or(self.is_validated, |status| status == Status::Finished && !self.is_elsewhere)
    }
}

pub(super) fn named<'a>(pids: impl IntoIterator<Item = &'a String>) -> String {
    let pids: Vec<&str> = pids.into_iter().map(String::as_str).collect();
    match pids.split_at_checked(NAMED_MAX).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => pids.join(", "),
    }
}

/// The shortest way from `pid` through its members back to itself.
pub(super) fn cycle(pid: &str, members: &HashMap<String, Vec<String>>) -> Option<String> {
    let (mut parents, mut queue) = (HashMap::<&str, &str>::new(), VecDeque::from([pid]));
    while let Some(parent) = queue.pop_front().filter(|_| !parents.contains_key(pid)) {
        for child in members.get(parent).into_iter().flatten() {
            parents.entry(child).or_insert_with(|| {
                queue.push_back(child);
                parent
            });
        }
    }
    let upward =
        std::iter::successors(parents.get(pid).copied(), |child| parents.get(child).copied().filter(|_| *child != pid));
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
                       WHERE machine = $1 AND key = b.child COLLATE "C" AND state <> 'rejected' AND jsonb_typeof(env -> 'members') = 'array'
                       OFFSET 0) i,
                   jsonb_array_elements_text(env -> 'members') member
               WHERE NOT coalesce(env -> 'left_out' ? member, false))
           SELECT parent, array_agg(child) FROM below WHERE parent IS NOT NULL AND child IS NOT NULL GROUP BY parent"#,
    );
    Ok(query.persistent(false).bind(MACHINE).bind(pid).fetch_all(store).await?.into_iter().collect())
}

pub(super) async fn children(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let (store, pid) = (context.store(), &item.key);
    let way_out = "or go on without a member: stepwell works leave-out PARENT CHILD";
    let mut pending = Child::wanted(&migration, store, &item.env).await?;
    pending.retain(|child| !child.has_arrived() || child.pid == *pid);
    if let Some(way) = cycle(pid, &members_below(store, pid).await?) {
        return Err(StepError::permanent(format!(
            "it is its own member ({way:.1000}); correct one of these bags, {way_out}"
        )));
    }
    let with = |status| pending.iter().filter(move |child| child.status == Some(status)).map(|child| &child.pid);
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
    let mut entry = Entry::load(store, &*migration.target, pid).await?;
    // Until it is linked, the repository lists them all, and has no ids for them.
    let unlinked: Vec<_> = item.env.members.iter().flatten().map(|pid| (pid.clone(), String::new())).collect();
    let lifted = embargo::lift_if_ended(&migration, &context, &item.env, &mut entry, &unlinked).await?;
    let waiting = Next::wait_for(pending.iter().map(|child| (MACHINE, &child.pid))).with_outcome("again");
    let waiting = waiting.merge(&lifted).with_message(named(pending.iter().map(|child| &child.pid)));
    // It looks again when a member fails, which may be over a cycle that this work is part of.
    Ok(if with(Status::Failed).next().is_none() { waiting.despite_failures() } else { waiting })
}

pub(super) async fn link(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let store = context.store();
    let mut entry = Entry::load(store, &*migration.target, &item.key).await?;
    if entry.record.is_none() {
        return super::verify::not_deposited(&migration, &context, &item).await;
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
        let edges = [("top", "a b"), ("a", "shared c"), ("b", "shared"), ("c", "d"), ("d", "a"), ("own", "own")];
        let members =
            edges.map(|(parent, children)| (parent.into(), children.split(' ').map(Into::into).collect())).into();
        let ways = ["top", "b", "shared", "a", "own"].map(|pid| cycle(pid, &members).unwrap_or_default());
        assert_eq!(ways, ["", "", "", "a → c → d → a", "own → own"]);
    }
}
