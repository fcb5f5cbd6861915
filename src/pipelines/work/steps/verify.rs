//! Proves that a work arrived: at once, then ever less often for an hour, then daily until its
//! deadline.

use std::{sync::Arc, time::Duration};

use stepwell::{
    Context, Item, Next, StepError, StepResult,
    store::{Change, Filter, Status},
    text::counted,
};

use super::publish::not_deposited;
use crate::pipelines::work::{
    formats::defect::listed,
    machines::{MACHINE, VERIFY_STATE},
    operations::{embargo, members::Child, remarks, source::Env},
    shared::Migration,
    tables::ledger::Entry,
};

const SOON: Duration = Duration::from_secs(3600);
const PAUSE_MIN: Duration = Duration::from_secs(2);

pub(crate) async fn verify(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let store = context.store();
    let target = &*migration.target;
    let mut entry = Entry::load(store, &target.name(), &item.key).await?;
    let Some(record) = entry.record.clone().filter(|_| item.env.rejected_by.is_none()) else {
        return not_deposited(&migration, &context, &item).await;
    };
    if entry.linked.is_none() && !record.members.is_empty() {
        return Err(StepError::permanent(
            "its members have not been linked; reset the work to `children`",
        ));
    }
    let children =
        Child::all(&migration, store, entry.linked.as_deref().unwrap_or_default()).await?;
    if children.iter().any(|child| child.is_rejected) {
        return Ok(Next::outcome("relink"));
    }
    let is_open = |child: &&Child| {
        matches!(child.status, Some(Status::Ready | Status::Running | Status::Waiting))
    };
    if children.iter().any(|child| is_open(&child)) {
        return Ok(Next::wait_for(
            children.iter().filter(is_open).map(|child| (MACHINE, &child.pid)),
        )
        .despite_failures()
        .with_outcome("again"));
    }
    if entry.validated_at.is_some() {
        entry.touch();
        entry.save(store).await?;
    }

    let members: Vec<_> = children
        .iter()
        .filter_map(|child| Some((child.pid.clone(), child.repository_id.clone()?)))
        .collect();
    let lifted =
        embargo::lift_if_ended(&migration, &context, &item.env, &mut entry, &members).await?;
    let record = entry.record.clone().unwrap_or(record);
    let mut differences = target.differences(&context, &record, &mut entry, &members).await?;
    differences.extend(
        children
            .iter()
            .filter(|child| !child.is_validated)
            .map(|child| format!("its member {} is not validated", child.pid)),
    );
    entry.validated_at = differences.is_empty().then_some(entry.now);
    entry.differences = differences.iter().map(|text| text.replace('\0', "")).collect();
    entry.save(store).await?;
    if differences.is_empty() {
        let next = Next::go().merge(&lifted);
        return Ok(match remarks::of(&migration, &item.env, &entry, &children) {
            Some(remarks) => next.with_message(remarks),
            None => next,
        });
    }

    let found = listed(&differences, "difference");
    let deadline = migration.settings.validation_deadline;
    let waited =
        (entry.now - entry.unvalidated_since.unwrap_or(entry.now)).to_std().unwrap_or_default();
    let Some(left) = deadline.checked_sub(waited).filter(|_| target.is_slow()) else {
        return Err(StepError::permanent(format!(
            "{found}\nTo deposit it again, reset the work to `upload`"
        )));
    };
    // After the first hour, the daily schedule wakes it.
    let pause = if waited < SOON { waited.max(PAUSE_MIN).min(left) } else { left };
    Ok(Next::sleep(pause)
        .with_message(format!("not validated yet: {found}"))
        .with_output(differences.join("\n")))
}

/// Those that have failed are checked too: someone may have mended them in the repository.
pub(crate) async fn wake_unvalidated(context: Context, _: Item) -> StepResult {
    let store = context.store().clone().acting_as("schedule");
    let mut woken = 0;
    for status in [Status::Waiting, Status::Failed] {
        woken += store
            .change(&Filter::machine(MACHINE).at(VERIFY_STATE).with_status(status), &Change::Retry)
            .await?;
    }
    Ok(Next::go()
        .set("woken", woken)
        .with_message(format!("{} to check again", counted(woken, "work"))))
}
