//! The steps that read the bag and add to env. Each sets all of its keys, so that running it
//! again replaces what it found before.

use std::sync::Arc;

use serde_json::json;
use stepwell::{Context, Item, Next, StepResult};

use super::{
    Migration, crosswalk,
    defect::refuse,
    exposure, membership,
    source::{Env, Source, needed},
};

pub(super) const LISTED_MAX: usize = 100;

pub(super) async fn validate(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    exposure::withdraw_if_closed(&migration, &context, &item).await?;
    let checked = async {
        let source = Source::open_as_it_is(&migration, &context, &item).await?;
        source.verify(&context).await.map(|()| source)
    };
    let source =
        checked.await.map_err(|error| if error.is_permanent() { error.about(&item.env.path) } else { error })?;
    let export = &source.export;
    let oddities = export.bag.warnings().iter().map(ToString::to_string);
    let next = Next::go()
        .set("validated", &export.fingerprint)
        .set("warnings", oddities.take(LISTED_MAX).collect::<Vec<_>>())
        .set("not_migrated", export.strangers().take(LISTED_MAX).collect::<Vec<_>>());
    // What was read from another version of the bag must not reach the repository.
    let is_stale = item.env.validated.is_some_and(|earlier| earlier != export.fingerprint);
    let stale = ["model", "attributes", "admin_set_id", "visibility"].into_iter().filter(|_| is_stale);
    Ok(stale.fold(next, |next, key| next.set(key, ())))
}

pub(super) async fn model(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let source = Source::open(&migration, &context, &item).await?;
    source
        .read(&context, move |export| {
            Ok(Next::go().set("rules", migration.rules_version()?).set("model", migration.model_of(export)?))
        })
        .await
}

pub(super) async fn crosswalk(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let model = needed(&item.env.model, "model", "model")?;
    let source = Source::open(&migration, &context, &item).await?;
    source
        .read(&context, move |export| {
            let (description, ruling) = (export.description()?, migration.ruling(&model)?);
            let result = crosswalk::apply(export, &description, &ruling)?;
            let mut defects = [description.bad_lines, result.defects(&ruling)].concat();
            // The next step would find these, but only after another round of fixes.
            if !defects.is_empty() {
                defects.extend(result.further_defects(&ruling));
            }
            refuse(defects)?;
            let skipped = result
                .misfits
                .iter()
                .map(|(one, defect)| json!({ "predicate": one.predicate, "value": one.text, "cause": defect.cause }));
            Ok(Next::go()
                .set("rules", migration.rules_after(item.env.rules.as_deref())?)
                .set("attributes", &result.attributes)
                .set("info", &result.info)
                .set("skipped", skipped.collect::<Vec<_>>()))
        })
        .await
}

pub(super) async fn required(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let (attributes, model) =
        (needed(&item.env.attributes, "attributes", "crosswalk")?, item.env.model.unwrap_or_default());
    let mut defects = context.blocking(move |_| Ok(crosswalk::unfit(&attributes, &migration.ruling(&model)?))).await?;
    if let Some(last) = defects.last_mut() {
        last.cause += "; after a change to the crosswalk, reset the work to `crosswalk`";
    }
    refuse(defects).map(|()| Next::go())
}

pub(super) async fn membership(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let model = needed(&item.env.model, "model", "model")?;
    let source = Source::open(&migration, &context, &item).await?;
    source
        .read(&context, move |export| {
            let description = export.description()?;
            let (membership, defects) = membership::of(&description, &migration.ruling(&model)?);
            refuse(description.bad_lines)?;
            refuse(defects)?;
            Ok(Next::go().merge(&membership).set("rules", migration.rules_after(item.env.rules.as_deref())?))
        })
        .await
}

pub(super) async fn visibility(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let source = Source::open(&migration, &context, &item).await?;
    let (visibility, reason) =
        source.read(&context, move |export| exposure::visibility(&migration, &item.env, export)).await?;
    let next = Next::go().set("visibility", visibility.visibility).set("embargo", visibility.embargo);
    Ok(next.set("visibility_reason", reason))
}
