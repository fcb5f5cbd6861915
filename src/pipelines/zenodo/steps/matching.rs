//! Whether a stored record still matches the query. A listing never says that one has stopped.

use chrono::{SubsecRound, TimeDelta};
use stepwell::{Context, StepResult};

use super::listing::{Hits, Page};
use crate::pipelines::zenodo::{
    clients::repository::Reply,
    formats::{
        query::Query,
        record::{Hit, Id, Record},
    },
    shared::Harvest,
    tables,
};

/// Within every cap that Zenodo has had on a page.
const HITS_AT_ONE_INSTANT: usize = 10;

/// Withdraws the record's concept if its latest version does not match. `reply` is about the
/// record.
pub(crate) async fn withdraw_if_lapsed(
    harvest: &Harvest,
    context: &Context,
    reply: &Reply,
) -> StepResult<bool> {
    let store = context.store();
    let query = &harvest.settings.query;
    let Some(live) = reply.record() else { return Ok(false) };
    let Some((modified, matched)) = tables::last_match(store, &live.id).await? else {
        return Ok(false);
    };
    let is_unchanged = live.is_last && live.modified <= modified;
    if is_unchanged && matched.as_deref() == Some(query.text()) {
        return Ok(false);
    }
    let id = live.id.clone();
    let concept = live.concept.clone();
    let latest =
        if live.is_last { Some(live) } else { latest_version(harvest, context, &concept).await? };
    let Some(latest) = latest else { return Ok(false) };
    let everything = Query::everything();
    let is_found_by = |query| is_found(harvest, context, query, &latest);
    if is_found_by(query).await? == Some(true) {
        tables::note_match(store, &id, query.text()).await?;
        return Ok(false);
    }
    // The index lags. So a miss counts only once the index is seen to have this very edit.
    if is_found_by(&everything).await? != Some(true) || is_found_by(query).await? != Some(false) {
        return Ok(false);
    }
    tables::withdraw_concept(store, &concept, tables::NO_MATCH).await?;
    Ok(true)
}

/// A concept's id redirects to it.
async fn latest_version(
    harvest: &Harvest,
    context: &Context,
    concept: &Id,
) -> StepResult<Option<Record>> {
    let mut reply = harvest.client.record(context, concept).await?;
    let target = reply.location.as_ref().and_then(|location| location.rsplit('/').next());
    if let Some(id) = Id::of(&target.into()) {
        reply = harvest.client.record(context, &id).await?;
    }
    Ok(reply.record().filter(|latest| latest.concept == *concept && latest.is_last))
}

/// Among the hits of the instant when it was modified. `None` if the answer does not settle it.
async fn is_found(
    harvest: &Harvest,
    context: &Context,
    query: &Query,
    record: &Record,
) -> StepResult<Option<bool>> {
    let from = record.modified.trunc_subsecs(3);
    let to = from + TimeDelta::milliseconds(1);
    let Hits { hits, total } =
        search(harvest, context, &query.within(from, to), HITS_AT_ONE_INSTANT).await?;
    let is_within = |hit: &Hit| hit.modified().is_some_and(|time| (from..to).contains(&time));
    let is_listed = hits.iter().any(|hit| hit.id().as_ref() == Some(&record.id));
    Ok((hits.iter().all(is_within) && (is_listed || hits.len() == total)).then_some(is_listed))
}

async fn search(
    harvest: &Harvest,
    context: &Context,
    query: &str,
    size: usize,
) -> StepResult<Hits> {
    Page::hits(context, harvest.client.search(context, query, size, 1).await?).await
}
