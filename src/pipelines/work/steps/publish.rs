//! The steps that put a work into the repository. Each asks again whether the work is deleted, who
//! may see it and whether it has its required fields, since a reset may have skipped the steps that
//! asked before.

use std::sync::Arc;

use stepwell::{Context, Item, Next, StepError, StepResult};

use crate::pipelines::work::{
    clients::target::{Deposit, Persisted},
    formats::{
        crosswalk,
        defect::refusal,
        export::Export,
        omissions::not_migrated,
        record::Record,
        visibility::{RESTRICTED, Visibility},
    },
    operations::{
        exposure,
        source::{Env, Source, needed},
        staging,
    },
    shared::Migration,
    tables::ledger::Entry,
};

pub(crate) fn rejection(env: &Env) -> StepResult {
    Ok(Next::outcome("destroyed")
        .with_message(super::rejection::reason(env.rejected_by.as_deref())))
}

/// The opened bag and the work's entry, or `None` for a work that was deleted at the source or that
/// a person has rejected.
pub(crate) async fn living(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
) -> StepResult<Option<(Source, Entry)>> {
    if item.env.rejected_by.is_none() {
        let opened = Source::open(migration, context, item).await;
        let source = closing_on_error(migration, context, item, opened).await?;
        let entry = Entry::load(context.store(), &migration.target.name(), &item.key).await?;
        let earlier = entry.origin.clone();
        let is_destroyed = move |export: &dyn Export| {
            exposure::refuse_other_origin(earlier.as_deref(), export)?;
            export.is_destroyed()
        };
        if !source.read(context, is_destroyed).await? {
            return Ok(Some((source, entry)));
        }
        source.discard(context).await;
    }
    let mut entry = Entry::load(context.store(), &migration.target.name(), &item.key).await?;
    exposure::withdraw(migration, context, &mut entry).await?;
    Ok(None)
}

/// An earlier version must not stay up because the step that would have closed it fails.
async fn closing_on_error<T>(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
    result: StepResult<T>,
) -> StepResult<T> {
    if result.is_err() {
        exposure::withdraw_if_closed(migration, context, item).await?;
    }
    result
}

pub(crate) async fn screen(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let Some((source, mut entry)) = living(&migration, &context, &item).await? else {
        return rejection(&item.env);
    };
    // The bag is valid by now, so rights that are unclear are reason enough to take a work down.
    if let Some(shown) = exposure::Shown::of(&migration, &context, &entry).await? {
        let shared = migration.clone();
        match source
            .read(&context, move |export| exposure::visibility(&shared, &item.env, export))
            .await
        {
            Ok((now, _)) if !shown.exceeds(&now) => {}
            Err(error) if !error.is_permanent() => return Err(error),
            _ => exposure::withdraw(&migration, &context, &mut entry).await?,
        }
    }
    Ok(Next::go())
}

pub(crate) async fn upload(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let Some((source, mut entry)) = living(&migration, &context, &item).await? else {
        return rejection(&item.env);
    };
    let prepared = prepare(&migration, &context, &item, &source).await;
    let Prepared { deposit, next, .. } =
        closing_on_error(&migration, &context, &item, prepared).await?;
    let staged = staging::stage(&migration, &deposit).await?;
    migration.target.upload(&context, &deposit, &mut entry).await?;
    Ok(next
        .set("files", deposit.record.files.iter().map(|file| &file.name).collect::<Vec<_>>())
        .set("staged", staged))
}

pub(crate) async fn persist(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let Some((source, mut entry)) = living(&migration, &context, &item).await? else {
        return rejection(&item.env);
    };
    let prepared = prepare(&migration, &context, &item, &source).await;
    let Prepared { deposit, access, origin, next } =
        closing_on_error(&migration, &context, &item, prepared).await?;
    entry.access = Some(access);
    match migration.target.persist(&context, &deposit, &mut entry).await? {
        Persisted::Done => {}
        Persisted::Later(delay, why) => return Ok(Next::sleep(delay).with_message(why)),
        Persisted::Unknown(why) => return Ok(Next::ask(["look_again", "create"]).with_message(why)),
    }
    let shared = migration.clone();
    let rules = item.env.rules.clone();
    entry.rules = Some(context.blocking(move |_| Ok(shared.rules_after(rules.as_deref())?)).await?);
    entry.record = Some(deposit.record.clone());
    entry.origin = origin.or(entry.origin);
    entry.fingerprint = item.env.fingerprint.clone();
    entry.touch();
    entry.save(context.store()).await?;
    source.discard(&context).await;
    let is_single =
        deposit.record.members.is_empty() && entry.linked.as_ref().is_none_or(Vec::is_empty);
    let next = next.set("repository_id", &entry.repository_id);
    Ok(if is_single { next.with_outcome("single") } else { next })
}

/// A person has said that the work is not there.
pub(crate) async fn recreate(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    migration
        .target
        .allow_anew(
            &context,
            &mut Entry::load(context.store(), &migration.target.name(), &item.key).await?,
        )
        .await?;
    Ok(Next::go())
}

/// The work as the steps have made it, with the visibility that its bag gives now. Also whether an
/// operator has closed it through `env.visibility`. Blocks.
pub(crate) fn record(
    migration: &Migration,
    env: &Env,
    export: &dyn Export,
) -> StepResult<(Record, bool)> {
    let (visibility, _) = exposure::visibility(migration, env, export)?;
    // Only an operator can have made env stricter than the bag.
    let is_closed = env.is_closed() && visibility.visibility != RESTRICTED;
    let record = Record {
        pid: export.pid().into(),
        model: needed(&env.model, "model", "model")?,
        attributes: needed(&env.attributes, "attributes", "crosswalk")?,
        admin_set_id: needed(&env.admin_set_id, "admin_set_id", "membership")?,
        collection_ids: needed(&env.collection_ids, "collection_ids", "membership")?,
        members: needed(&env.members, "members", "membership")?,
        visibility: if is_closed { Visibility::plain(RESTRICTED) } else { visibility },
        files: export.files(),
    };
    crosswalk::refuse_unfit(&record.attributes, &migration.ruling(&record.model)?)?;
    refuse_hollow(migration, export, &record.members).map(|()| (record, is_closed))
}

pub(crate) fn refuse_hollow(
    migration: &Migration,
    export: &dyn Export,
    members: &[String],
) -> StepResult<()> {
    if export.files().is_empty()
        && members.is_empty()
        && !migration.settings.content_file_can_be_nil
    {
        return Err(StepError::permanent(format!(
            "{} and the work no members; to allow that, set [work] content_file_can_be_nil = true",
            export.lack_of_files()
        )));
    }
    Ok(())
}

struct Prepared {
    deposit: Arc<Deposit>,
    /// Its visibility in the bag's terms.
    access: Visibility,
    origin: Option<String>,
    /// The patch that keeps env true to it.
    next: Next,
}

async fn prepare(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
    source: &Source,
) -> StepResult<Prepared> {
    let shared = migration.clone();
    let env = item.env.clone();
    let read = move |export: &dyn Export| {
        Ok((record(&shared, &env, export)?, export.description()?, not_migrated(export)))
    };
    let ((mut record, is_closed), description, not_migrated) = source.read(context, read).await?;
    let origin = description.origin;
    let mut next = Next::go()
        .set("target", migration.target.name())
        .set("not_migrated", not_migrated)
        .set("visibility", &record.visibility.visibility)
        .set("embargo", &record.visibility.embargo);
    if is_closed {
        // So that it outlasts a later reset.
        next = next.set("closed", true);
    }
    let lacks_checksums = record.files.iter().any(|file| file.checksums.is_empty());
    if item.env.validated.is_none() || lacks_checksums {
        next = next.merge(&source.verify(context).await?);
        record.files = source.export.files();
    }
    let access = record.visibility.clone();
    let record = migration.target.adapt(record).map_err(refusal)?;
    Ok(Prepared {
        deposit: Arc::new(Deposit::new(record, source.export.clone())),
        access,
        origin,
        next,
    })
}

/// For a step that finds nothing in the ledger: the target was changed, or a reset skipped ahead.
pub(crate) async fn not_deposited(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
) -> StepResult {
    if living(migration, context, item).await?.is_none() {
        return rejection(&item.env);
    }
    let target = migration.target.name();
    if item.env.target.as_ref().is_some_and(|meant| *meant != target) {
        return Ok(Next::outcome("elsewhere").set("target", target));
    }
    Err(StepError::permanent(format!(
        "it has not been deposited in {target}; reset the work to `upload`"
    )))
}
