//! How public a work may be, by its bag, its description and the operator together.

use std::sync::Arc;

use stepwell::{
    Context, Item, StepError, StepResult,
    kit::bagit::{Bag, Tree},
};

use super::{
    Entry, Migration, Visibility,
    access::{self, RESTRICTED},
    export::Export,
    source::{Env, Local},
    staging,
};

/// Before the `model` step has run, the bag says which type's rules apply.
fn model(migration: &Migration, env: &Env, export: &Export) -> String {
    env.model.clone().or_else(|| migration.model_of(export).ok()).unwrap_or_default()
}

/// The visibility, and the reason for it. Blocks.
pub(super) fn visibility(migration: &Migration, env: &Env, export: &Export) -> StepResult<(Visibility, String)> {
    if env.closed == Some(true) {
        return Ok((Visibility::plain(RESTRICTED), "an operator has set env.closed".into()));
    }
    let model = model(migration, env, export);
    let ruling = migration.ruling(&model)?;
    let (visibility, reason) = access::visibility(export, ruling.policy)?;
    if visibility.is_ever_public() && access::has_restrictions(export, &ruling)? {
        return Err(StepError::permanent(
            "the public may read it, yet its description has access restrictions; \
             correct one of the two in the bag, or set env.closed to true",
        ));
    }
    Ok((visibility, reason))
}

/// Takes a work out of sight, and out of staging.
pub(super) async fn withdraw(migration: &Migration, context: &Context, entry: &mut Entry) -> StepResult<()> {
    migration.target.withdraw(context, entry).await?;
    entry.withdrawn(context.store()).await?;
    staging::clear(migration, &entry.pid, &[]).await
}

/// Takes a public work down if its bag, as it is now, says that it should not be public. The bag
/// need not be valid for that: an earlier version must not stay up while this one fails.
pub(super) async fn withdraw_if_closed(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
) -> StepResult<()> {
    let mut entry = Entry::load(context.store(), &*migration.target, &item.key).await?;
    if !migration.target.is_public(context, &entry).await? {
        return Ok(());
    }
    // The step reports a bag that cannot be had.
    let local = Local::of(migration, context, item).await.ok();
    let (shared, env, pid) = (migration.clone(), item.env.clone(), item.key.clone());
    let says_closed = move || {
        let export = Export::new(Bag::unchecked(Tree::open(&local.as_ref()?.path).ok()?), pid).ok()?;
        let model = model(&shared, &env, &export);
        let is_closed_by = |ruling: super::migration::Ruling| {
            access::visibility(&export, ruling.policy).is_ok_and(|(now, _)| !now.is_public())
                || access::has_restrictions(&export, &ruling).unwrap_or(false)
        };
        Some(access::is_destroyed(&export).unwrap_or(false) || shared.ruling(&model).is_ok_and(is_closed_by))
    };
    if item.env.closed == Some(true) || context.blocking(|_| Ok(says_closed() == Some(true))).await? {
        withdraw(migration, context, &mut entry).await?;
    }
    Ok(())
}
