//! How public a work may be, by its bag, its description and the operator together.

use std::sync::Arc;

use stepwell::{
    Context, Item, StepError, StepResult,
    kit::bagit::{Bag, Tree},
};

use super::{
    Migration, Visibility,
    access::{self, RESTRICTED},
    export::Export,
    source::{Env, Source},
};

/// The visibility, and the reason for it.
pub(super) async fn visibility(
    migration: &Arc<Migration>,
    context: &Context,
    env: &Env,
    source: &Source,
) -> StepResult<(Visibility, String)> {
    if env.closed == Some(true) {
        return Ok((Visibility::plain(RESTRICTED), "an operator has set env.closed".into()));
    }
    let (migration, model) = (migration.clone(), env.model.clone().unwrap_or_default());
    let read = move |export: &Export| {
        let (visibility, reason) = access::visibility(export)?;
        if visibility.is_ever_public() && access::has_restrictions(export, &model, &*migration.rules.current()?)? {
            return Err(StepError::permanent(
                "the public may read it, yet its description has access restrictions; \
                 correct one of the two in the bag, or set env.closed to true",
            ));
        }
        Ok((visibility, reason))
    };
    source.read(context, read).await
}

/// Takes a public work down if its bag, as it is now, says that it should not be public. The bag
/// need not be valid for that: an earlier version must not stay up while this one fails.
pub(super) async fn withdraw_if_closed(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
) -> StepResult<()> {
    if !migration.target.is_public(context, &item.key).await? {
        return Ok(());
    }
    let (path, pid) = (context.base_dir().join(&item.env.path), item.key.clone());
    let (rules, model) = (migration.clone(), item.env.model.clone().unwrap_or_default());
    let says_closed = move || {
        let export = Export::new(Bag::unchecked(Tree::open(&path).ok()?), pid).ok()?;
        let is_restricted = || access::has_restrictions(&export, &model, &*rules.rules.current().ok()?).ok();
        Some(
            access::is_destroyed(&export).unwrap_or(false)
                || access::visibility(&export).is_ok_and(|(now, _)| !now.is_public())
                || is_restricted() == Some(true),
        )
    };
    if item.env.closed == Some(true) || context.blocking(|_| Ok(says_closed() == Some(true))).await? {
        migration.target.withdraw(context, &item.key).await?;
    }
    Ok(())
}
