//! The steps that touch the repository. Each asks the bag itself whether the work is deleted and
//! who may see it, since a reset may have skipped the steps that asked before.

use std::sync::Arc;

use stepwell::{Context, Item, Next, StepResult, cli::counted};

use super::{
    Deposit, Migration, Record, Visibility,
    access::{self, RESTRICTED},
    exposure, refuse,
    source::{Env, Source, needed},
};

fn rejection() -> StepResult {
    Ok(Next::outcome("destroyed").with_message("it was deleted at the source"))
}

/// The opened bag, or `None` for a work that was deleted at the source.
async fn living(migration: &Arc<Migration>, context: &Context, item: &Item<Env>) -> StepResult<Option<Source>> {
    let opened = Source::open(context, item).await;
    if opened.is_err() {
        exposure::withdraw_if_closed(migration, context, item).await?;
    }
    let source = opened?;
    if !source.read(context, access::is_destroyed).await? {
        return Ok(Some(source));
    }
    migration.target.withdraw(context, &item.key).await?;
    source.discard(context).await;
    Ok(None)
}

pub(super) async fn screen(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let Some(source) = living(&migration, &context, &item).await? else { return rejection() };
    // The bag is valid by now, so rights that are unclear are reason enough to take a work down.
    if migration.target.is_public(&context, &item.key).await? {
        match exposure::visibility(&migration, &context, &item.env, &source).await {
            Ok((now, _)) if now.is_public() => {}
            Err(error) if !error.is_permanent() => return Err(error),
            _ => migration.target.withdraw(&context, &item.key).await?,
        }
    }
    Ok(Next::go())
}

pub(super) async fn upload(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let Some(source) = living(&migration, &context, &item).await? else { return rejection() };
    let (deposit, next) = deposit(&migration, &context, &item, &source).await?;
    migration.target.upload(&context, &deposit).await?;
    Ok(next.set("files", deposit.record.files.iter().map(|file| &file.name).collect::<Vec<_>>()))
}

pub(super) async fn persist(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let Some(source) = living(&migration, &context, &item).await? else { return rejection() };
    let (deposit, next) = deposit(&migration, &context, &item, &source).await?;
    migration.target.persist(&context, &deposit).await?;
    Ok(next)
}

pub(super) async fn verify(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let Some(source) = living(&migration, &context, &item).await? else { return rejection() };
    let (deposit, mut next) = deposit(&migration, &context, &item, &source).await?;
    let differences = migration.target.differences(&context, &deposit).await?;
    let advised = |difference| format!("{difference}; to publish it again, reset the work to `upload`");
    refuse(&differences.into_iter().map(advised).collect::<Vec<_>>())?;
    if let Some(first) = source.export.strangers().next() {
        let files = counted(source.export.strangers().count(), "file");
        next = next.with_message(format!("keep its bag: {files} of no known kind stayed behind, such as {first}"));
    }
    source.discard(&context).await;
    Ok(next)
}

/// What to publish, and the patch that keeps env true to it.
async fn deposit(
    migration: &Arc<Migration>,
    context: &Context,
    item: &Item<Env>,
    source: &Source,
) -> StepResult<(Arc<Deposit>, Next)> {
    let env = &item.env;
    let mut next = Next::go();
    let (mut visibility, _) = exposure::visibility(migration, context, env, source).await?;
    // Only an operator can have made env stricter than the bag, and that must outlast a later reset.
    if env.visibility.as_deref() == Some(RESTRICTED) && visibility.visibility != RESTRICTED && env.closed.is_none() {
        (visibility, next) = (Visibility::plain(RESTRICTED), next.set("closed", true));
    }
    next = next.set("visibility", &visibility.visibility).set("embargo", &visibility.embargo);
    let record = Record {
        pid: item.key.clone(),
        model: needed(&env.model, "model", "model")?,
        attributes: needed(&env.attributes, "attributes", "crosswalk")?,
        admin_set_id: needed(&env.admin_set_id, "admin_set_id", "membership")?,
        collection_ids: needed(&env.collection_ids, "collection_ids", "membership")?,
        members: needed(&env.members, "members", "membership")?,
        visibility,
        files: source.export.content(),
    };
    if record.files.is_empty() && record.members.is_empty() && !migration.settings.content_file_can_be_nil {
        let advice = "the bag has no such file and the work no members; to allow that, set [work] content_file_can_be_nil = true";
        return Err(source.export.fault("content.*", advice));
    }
    if env.validated.is_none() {
        source.verify(context).await?;
        next = next.set("validated", &source.export.fingerprint);
    }
    Ok((Arc::new(Deposit::new(record, source.export.clone())), next))
}
