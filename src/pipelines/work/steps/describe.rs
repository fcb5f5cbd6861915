//! The steps that read the bag and add to env. Each sets all of its keys, so that running it
//! again replaces what it found before.

use std::sync::Arc;

use stepwell::{Context, Item, Next, StepResult};

use crate::pipelines::work::{
    formats::{crosswalk, defect::refuse, membership, omissions::oddities},
    operations::{
        bulk, exposure,
        source::{Env, Source, needed},
    },
    shared::Migration,
};

pub(crate) async fn validate(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    exposure::withdraw_if_closed(&migration, &context, &item).await?;
    let checked = async {
        let source = Source::open_as_it_is(&migration, &context, &item).await?;
        source.verify(&context).await.map(|keys| (source, keys))
    };
    let (source, keys) = checked
        .await
        .map_err(|error| if error.is_permanent() { error.about(&item.env.path) } else { error })?;
    let export = &*source.export;
    let next = Next::go().merge(&keys).set("warnings", oddities(export));
    // What was read from another version of the bag must not reach the repository.
    let is_stale = item.env.validated.is_some_and(|earlier| earlier != export.fingerprint());
    let stale =
        ["model", "attributes", "admin_set_id", "visibility"].into_iter().filter(|_| is_stale);
    Ok(stale.fold(next, |next, key| next.set(key, ())))
}

pub(crate) async fn model(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let source = Source::open(&migration, &context, &item).await?;
    source
        .read(&context, move |export| {
            Ok(Next::go()
                .set("rules", migration.rules_version()?)
                .set("model", migration.model_of(export)?))
        })
        .await
}

pub(crate) async fn crosswalk(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let model = needed(&item.env.model, "model", "model")?;
    let source = Source::open(&migration, &context, &item).await?;
    source
        .read(&context, move |export| {
            let description = export.description()?;
            let ruling = migration.ruling(&model)?;
            let result = crosswalk::apply(export, &description, &ruling)?;
            let (membership, _) = membership::of(&description, &ruling);
            let mut defects = [description.bad_lines, result.defects(&ruling)].concat();
            defects.extend(bulk::defect(&migration, export, &result, &membership));
            // The next step would find these, but only after another round of fixes.
            if !defects.is_empty() {
                defects.extend(result.further_defects(&ruling));
            }
            refuse(defects)?;
            Ok(Next::go()
                .merge(&result)
                .set("rules", migration.rules_after(item.env.rules.as_deref())?))
        })
        .await
}

pub(crate) async fn required(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let attributes = needed(&item.env.attributes, "attributes", "crosswalk")?;
    let model = item.env.model.unwrap_or_default();
    context
        .blocking(move |_| crosswalk::refuse_unfit(&attributes, &migration.ruling(&model)?))
        .await?;
    Ok(Next::go())
}

pub(crate) async fn membership(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let model = needed(&item.env.model, "model", "model")?;
    let source = Source::open(&migration, &context, &item).await?;
    source
        .read(&context, move |export| {
            let description = export.description()?;
            let (membership, defects) = membership::of(&description, &migration.ruling(&model)?);
            refuse(description.bad_lines)?;
            refuse(defects)?;
            Ok(Next::go()
                .merge(&membership)
                .set("rules", migration.rules_after(item.env.rules.as_deref())?))
        })
        .await
}

pub(crate) async fn visibility(
    migration: Arc<Migration>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let source = Source::open(&migration, &context, &item).await?;
    let (visibility, reason) = source
        .read(&context, move |export| exposure::visibility(&migration, &item.env, export))
        .await?;
    let next =
        Next::go().set("visibility", visibility.visibility).set("embargo", visibility.embargo);
    Ok(next.set("visibility_reason", reason))
}
