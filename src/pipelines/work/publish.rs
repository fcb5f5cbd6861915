//! The steps that touch the repository. Each asks the bag itself whether the work is deleted and
//! who may see it, since a reset may have skipped the steps that asked before.

use std::sync::Arc;

use serde_json::Value;
use stepwell::{Context, Item, Next, StepError, StepResult};

use super::{
    Deposit, Migration, Record, Visibility,
    access::{self, RESTRICTED},
    refuse,
    source::{Env, Source, needed},
};

/// The opened bag, or else the outcome for a work that was deleted at the source.
async fn unless_destroyed(
    migration: &Migration,
    context: &Context,
    item: &Item<Env>,
) -> StepResult<Result<Source, Next>> {
    let source = Source::open(context, item).await?;
    if !source.read(context, access::is_destroyed).await? {
        return Ok(Ok(source));
    }
    migration.target.withdraw(context, &item.key).await?;
    source.discard(context).await;
    Ok(Err(Next::outcome("destroyed").with_message("it was deleted at the source")))
}

pub(super) async fn screen(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let source = match unless_destroyed(&migration, &context, &item).await? {
        Ok(source) => source,
        Err(rejection) => return Ok(rejection),
    };
    // An earlier, public version must not stay up while this one fails at some later step.
    if migration.target.is_public(&context, &item.key).await? {
        let is_public =
            source.read(&context, |export| Ok(access::visibility(export).is_ok_and(|(now, _)| now.is_public())));
        if !is_public.await? {
            migration.target.withdraw(&context, &item.key).await?;
        }
    }
    Ok(Next::go())
}

pub(super) async fn upload(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let source = match unless_destroyed(&migration, &context, &item).await? {
        Ok(source) => source,
        Err(rejection) => return Ok(rejection),
    };
    let deposit = deposit(&migration, &context, &item, &source).await?;
    migration.target.upload(&context, &deposit).await?;
    Ok(Next::go().set("files", deposit.record.files.iter().map(|file| &file.name).collect::<Vec<_>>()))
}

pub(super) async fn persist(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let source = match unless_destroyed(&migration, &context, &item).await? {
        Ok(source) => source,
        Err(rejection) => return Ok(rejection),
    };
    let deposit = deposit(&migration, &context, &item, &source).await?;
    migration.target.persist(&context, &deposit).await?;
    let Visibility { visibility, embargo } = &deposit.record.visibility;
    Ok(Next::go().set("visibility", visibility).set("embargo", embargo))
}

pub(super) async fn verify(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let source = match unless_destroyed(&migration, &context, &item).await? {
        Ok(source) => source,
        Err(rejection) => return Ok(rejection),
    };
    let deposit = deposit(&migration, &context, &item, &source).await?;
    let differences = migration.target.differences(&context, &deposit).await?;
    let advised = |difference| format!("{difference}; to publish it again, reset the work to `upload`");
    refuse(&differences.into_iter().map(advised).collect::<Vec<_>>())?;
    source.discard(&context).await;
    Ok(Next::go())
}

async fn deposit(
    migration: &Migration,
    context: &Context,
    item: &Item<Env>,
    source: &Source,
) -> StepResult<Arc<Deposit>> {
    let env = &item.env;
    let (by_the_bag, _) = source.read(context, access::visibility).await?;
    // An operator may close a work by editing env, but never open one.
    let visibility =
        if env.visibility.as_deref() == Some(RESTRICTED) { Visibility::plain(RESTRICTED) } else { by_the_bag };
    refuse_restricted_yet_public(&visibility, env)?;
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
    Ok(Arc::new(Deposit::new(record, source.export.clone())))
}

pub(super) fn refuse_restricted_yet_public(visibility: &Visibility, env: &Env) -> StepResult<()> {
    let restrictions = env.attributes.as_ref().and_then(|attributes| attributes.get("access_restrictions_attributes"));
    if visibility.is_ever_public()
        && restrictions.is_some_and(|value| !value.is_null() && *value != Value::Array(Vec::new()))
    {
        return Err(StepError::permanent(
            "the public may read it, yet its description has access restrictions; correct one of the two in the bag",
        ));
    }
    Ok(())
}
