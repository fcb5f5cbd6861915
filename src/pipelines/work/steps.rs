//! The steps that read the bag and add to env. Each sets all of its keys, so that running it
//! again replaces what it found before.

use std::sync::Arc;

use serde_json::json;
use stepwell::{Context, Item, Next, StepError, StepResult};

use super::{
    Migration, crosswalk, exposure, membership, refuse,
    source::{Env, Source, needed},
};

const LISTED_MAX: usize = 100;

pub(super) async fn validate(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    exposure::withdraw_if_closed(&migration, &context, &item).await?;
    let checked = async {
        let source = Source::open_as_it_is(&context, &item).await?;
        source.verify(&context).await.map(|()| source)
    };
    let source = checked.await.map_err(|error| match error.is_permanent() {
        true => StepError::permanent(format!("{}: {error}", item.env.path.display())),
        false => error,
    })?;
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
    let source = Source::open(&context, &item).await?;
    source
        .read(&context, move |export| {
            let uri = export.model_uri()?;
            let unknown =
                || format!("its model {uri} is not in model_crosswalk.yml; add a line such as '{uri}': Generic");
            let rules = migration.rules.current()?;
            Ok(Next::go().set("model", rules.models.get(&uri).ok_or_else(|| StepError::permanent(unknown()))?))
        })
        .await
}

pub(super) async fn crosswalk(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let model = needed(&item.env.model, "model", "model")?;
    let source = Source::open(&context, &item).await?;
    source
        .read(&context, move |export| {
            let (description, rules) = (export.description()?, migration.rules.current()?);
            let mut result = crosswalk::apply(&description, &model, &rules);
            let mut defects = description.bad_lines;
            if !migration.settings.skip_unmapped {
                let mut seen = std::collections::HashSet::new();
                defects
                    .extend(result.misfits.iter().map(|(_, cause)| cause).filter(|cause| seen.insert(*cause)).cloned());
            }
            // The next step would find these, but only after another round of fixes.
            if !defects.is_empty() {
                let missing = crosswalk::missing(&result.attributes, &rules);
                defects.extend(missing.filter(|property| !result.spoiled.contains(property)).map(is_required));
            }
            refuse(&defects)?;
            if let Some(date) = export.date_uploaded()? {
                result.attributes.insert("date_uploaded".into(), date.into());
            }
            let skipped = result
                .misfits
                .iter()
                .map(|(one, cause)| json!({ "predicate": one.predicate, "value": one.text, "cause": cause }));
            Ok(Next::go()
                .set("attributes", result.attributes)
                .set("info", result.info)
                .set("skipped", skipped.collect::<Vec<_>>()))
        })
        .await
}

fn is_required(property: &String) -> String {
    format!("the required field `{property}` has no value")
}

pub(super) async fn required(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let attributes = needed(&item.env.attributes, "attributes", "crosswalk")?;
    let rules = context.blocking(move |_| Ok(migration.rules.current()?)).await?;
    let advice = |defect| format!("{defect}; after a change to the crosswalk, reset the work to `crosswalk`");
    refuse(&crosswalk::missing(&attributes, &rules).map(is_required).map(advice).collect::<Vec<_>>())?;
    Ok(Next::go())
}

pub(super) async fn membership(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let model = needed(&item.env.model, "model", "model")?;
    let source = Source::open(&context, &item).await?;
    source
        .read(&context, move |export| {
            let description = export.description()?;
            refuse(&description.bad_lines)?;
            Ok(Next::go().merge(&membership::of(&description, &model, &*migration.rules.current()?)?))
        })
        .await
}

pub(super) async fn visibility(migration: Arc<Migration>, context: Context, item: Item<Env>) -> StepResult {
    let source = Source::open(&context, &item).await?;
    let (visibility, reason) = exposure::visibility(&migration, &context, &item.env, &source).await?;
    let next = Next::go().set("visibility", visibility.visibility).set("embargo", visibility.embargo);
    Ok(next.set("visibility_reason", reason))
}
