//! How public a work may be, by its bag, its description and the operator together.

use std::sync::Arc;

use stepwell::{Context, Item, StepError, StepResult};

use super::{
    source::{Env, Local},
    staging,
};
use crate::pipelines::work::{
    formats::{
        access,
        export::Export,
        ruling::Ruling,
        visibility::{RESTRICTED, Visibility},
    },
    shared::Migration,
    tables::ledger::Entry,
};

/// Before the `model` step has run, the bag says which type's rules apply.
fn model(migration: &Migration, env: &Env, export: &dyn Export) -> String {
    env.model.clone().or_else(|| migration.model_of(export).ok()).unwrap_or_default()
}

/// The visibility, and the reason for it. Blocks.
pub(crate) fn visibility(
    migration: &Migration,
    env: &Env,
    export: &dyn Export,
) -> StepResult<(Visibility, String)> {
    if env.closed == Some(true) {
        return Ok((Visibility::plain(RESTRICTED), "an operator has set env.closed".into()));
    }
    let model = model(migration, env, export);
    let ruling = migration.ruling(&model)?;
    let (visibility, reason) = access::visibility(export, &ruling)?;
    if visibility.is_ever_public() && access::has_restrictions(export, &ruling)? {
        return Err(StepError::permanent(
            "the public may read it, yet its description has access restrictions; \
             correct one of the two at the source, or set env.closed to true",
        ));
    }
    Ok((visibility, reason))
}

/// What the repository shows of a work, now or after an embargo, to more than its managers.
pub(crate) enum Shown {
    ToAll,
    ToSome(Visibility),
}

impl Shown {
    pub async fn of(
        migration: &Migration,
        context: &Context,
        entry: &Entry,
    ) -> StepResult<Option<Self>> {
        if migration.target.is_public(context, entry).await? {
            return Ok(Some(Self::ToAll));
        }
        Ok(entry.access.clone().filter(|access| access.visibility != RESTRICTED).map(Self::ToSome))
    }

    /// A site's groups have no order, so any change but to `open` may be a narrowing.
    pub fn exceeds(&self, now: &Visibility) -> bool {
        !now.is_public() && !matches!(self, Self::ToSome(was) if was == now)
    }
}

/// Two sources may use one pid, and the one's work must be neither replaced nor closed by the
/// other's bag. Blocks.
pub(crate) fn refuse_other_origin(earlier: Option<&str>, export: &dyn Export) -> StepResult<()> {
    let Some(earlier) = earlier else { return Ok(()) };
    // A description that cannot be read is a later step's to report.
    let Ok(description) = export.description() else { return Ok(()) };
    match description.origin {
        Some(now) if now != earlier => Err(StepError::permanent(format!(
            "its bag describes {now:.300}, and the work with this pid came from {earlier:.300}. \
             One database holds one work \
             for each pid, so give each source its own. If they are one work, set its origin to \
             NULL in stepwell.works"
        ))),
        _ => Ok(()),
    }
}

/// Takes a work out of sight, and out of staging.
pub(crate) async fn withdraw(
    migration: &Migration,
    context: &Context,
    entry: &mut Entry,
) -> StepResult<()> {
    migration.target.withdraw(context, entry).await?;
    entry.withdrawn(context.store()).await?;
    staging::clear(migration, &entry.pid, &[]).await
}

/// Takes a work down if its bag, as it is now, says that fewer should see it. The bag
/// need not be valid for that: an earlier version must not stay up while this one fails.
pub(crate) async fn withdraw_if_closed(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
) -> StepResult<()> {
    let mut entry = Entry::load(context.store(), &migration.target.name(), &item.key).await?;
    let Some(shown) = Shown::of(migration, context, &entry).await? else { return Ok(()) };
    if item.env.is_closed() || item.env.rejected_by.is_some() {
        return withdraw(migration, context, &mut entry).await;
    }
    // The step reports a bag that cannot be had.
    let local = Local::of(migration, context, item).await.ok();
    let shared = migration.clone();
    let env = item.env.clone();
    let pid = item.key.clone();
    let earlier = entry.origin.clone();
    let says_closed = move || {
        let opened = local.as_ref()?.open_unchecked(pid).ok()?;
        let export = &*opened;
        if refuse_other_origin(earlier.as_deref(), export).is_err() {
            // Another source's bag has no say over this work.
            return None;
        }
        let model = model(&shared, &env, export);
        let is_closed_by = |ruling: Ruling| {
            let narrows = match access::visibility(export, &ruling) {
                Ok((now, _)) => shown.exceeds(&now),
                // In a bag, unclear rights may be a copy's damage. A row is as it was typed.
                Err(error) => error.is_permanent() && !export.has_manifest(),
            };
            narrows || access::has_restrictions(export, &ruling).unwrap_or(false)
        };
        Some(
            export.is_destroyed().unwrap_or(false) || shared.ruling(&model).is_ok_and(is_closed_by),
        )
    };
    if context.blocking(|_| Ok(says_closed() == Some(true))).await? {
        withdraw(migration, context, &mut entry).await?;
    }
    Ok(())
}
