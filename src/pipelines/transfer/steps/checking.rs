//! The steps that watch over stored packages.

use std::{collections::HashSet, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, de::IgnoredAny};
use stepwell::{Context, Item, Next, StepError, StepResult, Store, text::counted};

use crate::pipelines::transfer::{
    machines::CHECK,
    operations::stored::{catalogue, checking},
    shared::Shared,
    tables::{Check, Narrowing, Outcome, Package},
};

const DAY: Duration = Duration::from_secs(86_400);

pub(crate) async fn check(
    shared: Arc<Shared>,
    context: Context,
    item: Item<IgnoredAny>,
) -> StepResult {
    let Some(package) = Package::find(context.store(), &item.key).await? else {
        return Ok(Next::go().with_message("it has been forgotten"));
    };
    let checks =
        checking::keep_whole(&shared, context.store(), &package, context.cancellation()).await?;
    let told = |is: fn(&&Check) -> bool| {
        let each = checks
            .iter()
            .filter(is)
            .map(|check| format!("in {}, {}", check.store, check.summary()));
        Vec::from_iter(each).join("; ")
    };
    match (told(|check| check.is_bad()), told(|check| check.outcome == Outcome::Mended)) {
        _ if package.seal.is_none()
            && !checks.iter().all(|check| check.outcome == Outcome::Missing) =>
        {
            Err(StepError::permanent(format!(
                "{} has no copy whose manifests fit, or two copies that differ; \
                 compare them, move a wrong one away, and check again",
                package.folder()
            )))
        }
        (bad, _) if !bad.is_empty() => {
            Err(StepError::permanent(format!("{} is damaged: {bad}", package.folder())))
        }
        (_, mended) if mended.is_empty() => Ok(Next::go()),
        (_, mended) => Ok(Next::outcome("mended").with_message(format!(
            "{} was mended from its other copy: {mended}",
            package.folder()
        ))),
    }
}

/// Those whose turn it is, and at once each whose folder a store lacks.
pub(crate) async fn due(
    shared: &Shared,
    store: &Store,
    since_last_round: Option<Duration>,
) -> StepResult<Vec<Package>> {
    let mut due =
        Package::due(store, shared.settings.check_every, since_last_round.unwrap_or(DAY)).await?;
    // A new check would end the state by which an alert tells of a mending.
    let just_mended = sqlx::query_scalar(
        "SELECT key FROM stepwell.items
         WHERE machine = $1 AND status = 'finished' AND state = 'mended'
             AND updated_at > now() - interval '1 hour'",
    );
    let just_mended: Vec<String> = just_mended.bind(CHECK).fetch_all(store).await?;
    let just_mended = HashSet::<_>::from_iter(just_mended);
    due.retain(|one| !just_mended.contains(&one.uuid));
    let mut chosen: HashSet<String> = due.iter().map(|one| one.uuid.clone()).collect();
    let (all, _) = Package::list(store, &Narrowing::default(), false, 0, i64::MAX).await?;
    for (place, is_first) in [(Some(&shared.store), true), (shared.second_store.as_ref(), false)] {
        let Some(place) = place else { continue };
        let there: HashSet<String> = catalogue::folders(shared, place).await?.into_iter().collect();
        let belongs = |one: &&Package| !is_first || one.store == place.to_string();
        let gone = all.iter().filter(belongs).filter(|one| !there.contains(&one.path));
        due.extend(gone.filter(|one| chosen.insert(one.uuid.clone())).cloned());
    }
    Ok(due)
}

#[derive(Deserialize)]
pub(crate) struct Tick {
    scheduled_at: Option<DateTime<Utc>>,
    last_good_at: Option<DateTime<Utc>>,
}

/// The checks are nobody's children, so that a damaged package holds up no later round.
pub(crate) async fn round(shared: Arc<Shared>, context: Context, item: Item<Tick>) -> StepResult {
    let store = context.store();
    catalogue::discover(&shared, store).await?;
    let ticks = item.env.scheduled_at.zip(item.env.last_good_at);
    let mut due =
        due(&shared, store, ticks.and_then(|(now, last)| (now - last).to_std().ok())).await?;
    // Submitted again, a long check would never end.
    let busy = sqlx::query_scalar(
        "SELECT key FROM stepwell.items WHERE machine = $1 AND status IN ('ready', 'running')",
    );
    let busy: HashSet<String> = busy.bind(CHECK).fetch_all(store).await?.into_iter().collect();
    due.retain(|one| !busy.contains(&one.uuid));
    store.submit(&due.iter().map(Package::check_item).collect::<Result<Vec<_>, _>>()?).await?;
    Ok(Next::go().with_output(format!("Started the checks of {}.", counted(due.len(), "package"))))
}
