//! The steps that ask the repository about single records.

use std::sync::Arc;

use serde::Deserialize;
use stepwell::{Context, Item, Next, StepError, StepResult};

use super::{
    day::{self, Day, Tally},
    matching,
};
use crate::pipelines::zenodo::{
    clients::repository::Reply, formats::record::Id, operations::site, shared::Harvest, tables,
};

/// Some old ids answer 500 for ever. This many errors in a row are an outage.
const ERRORS_IN_A_ROW_MAX: u32 = 10;
/// A 500 seldom passes, and the day's run waits for its records, so it gets fewer tries than an
/// outage.
const ATTEMPTS_AT_500: i32 = 4;

#[derive(Deserialize)]
pub(crate) struct Env {
    pub id: Id,
}

/// Why the record is gone, if the repository says that it is. An HTML error could be anyone's.
async fn why_gone(
    harvest: &Harvest,
    context: &Context,
    id: &Id,
    reply: &Reply,
) -> StepResult<Option<String>> {
    if reply.hit().is_some_and(|hit| hit.is_restricted()) {
        return Ok(Some(tables::NOT_PUBLIC.into()));
    }
    let complaint = reply.complaint();
    let why = match complaint["status"]
        .as_u64()
        .filter(|status| *status == u64::from(reply.status.as_u16()))
    {
        Some(410) => {
            let reason =
                complaint["tombstone"]["removal_reason"]["id"].as_str().unwrap_or("deleted");
            return Ok(Some(format!("{reason:.100}").replace('\0', "")));
        }
        Some(403) => tables::NOT_PUBLIC,
        Some(404) => tables::NOT_FOUND,
        _ => return Ok(None),
    };
    // A wrong token or site gives these answers for every record, so another one must still be
    // there.
    for (other, concept) in tables::controls(context.store(), Some(id)).await? {
        let control = harvest.client.record(context, &other).await?;
        if control.record().is_some_and(|control| control.concept == concept) {
            return Ok(Some(why.into()));
        }
    }
    Err(StepError::permanent(format!(
        "the repository says that record {id} is {why}, and no other stored record answers either; \
         check [zenodo] base_url and token"
    )))
}

pub(crate) async fn fetch(harvest: Arc<Harvest>, context: Context, item: Item<Env>) -> StepResult {
    let id = &item.env.id;
    let store = context.store();
    let Some(modified) = tables::lacks_dublin_core(store, id).await? else { return Ok(Next::go()) };
    site::ensure_same(&harvest, &context).await?;
    let reply = harvest.client.dublin_core(&context, id).await?;
    if let Some(why) = why_gone(&harvest, &context, id, &reply).await? {
        tables::withdraw(store, id, &why).await?;
        return Ok(Next::go().set("withdrawn", why));
    }
    let is_hopeless = reply.status == 500 && item.attempt >= ATTEMPTS_AT_500;
    let xml = reply
        .dublin_core()
        .map_err(|error| if is_hopeless { StepError::permanent(error) } else { error })?;
    tables::store_dublin_core(&mut *context.transaction().await?, id, modified, &xml).await?;
    Ok(Next::go())
}

pub(crate) async fn recheck(
    harvest: Arc<Harvest>,
    context: Context,
    item: Item<day::Env>,
) -> StepResult {
    let day = Day::of(&item)?;
    let store = context.store();
    site::ensure_same(&harvest, &context).await?;
    if item.env.backfill {
        return Ok(Next::go());
    }
    // A mistake in a new query would bring in nothing, and withdraw what is stored.
    if !tables::has_settled_on(store, harvest.settings.query.text()).await? {
        harvest.client.check(Some(&context), &harvest.settings.query).await?;
    }
    let mut tally: Tally = context.checkpoint().await?.unwrap_or_default();
    let limit = harvest.settings.recheck_per_night.saturating_sub(tally.rechecked);
    let mut ids = tables::to_recheck(store, day.date, limit).await?;
    ids.reverse();
    let mut errors_in_a_row = 0;
    while let Some(id) = ids.pop() {
        let reply = harvest.client.record(&context, &id).await;
        let why = match &reply {
            Ok(reply) => why_gone(&harvest, &context, &id, reply).await,
            Err(_) => Ok(None),
        };
        // It goes to the back of the line even after an error, or it would stop every night's
        // round.
        tables::mark_seen(store, &id, day.date).await?;
        let earlier_errors = std::mem::take(&mut errors_in_a_row);
        if let Some(why) = why? {
            // The version before it takes its place, unless the whole concept was deleted.
            let successor = tables::withdraw(store, &id, &why).await?;
            ids.retain(|queued| Some(queued) != successor.as_ref());
            ids.extend(successor);
            tally.withdrawn += 1;
        } else if let Ok(reply) = &reply
            && matching::withdraw_if_lapsed(&harvest, &context, reply).await?
        {
            tally.withdrawn += 1;
        } else if let Err(error) = reply.and_then(Reply::ok) {
            errors_in_a_row = earlier_errors + 1;
            if errors_in_a_row == ERRORS_IN_A_ROW_MAX {
                return Err(error);
            }
            tally.unanswered.push(id);
        }
        tally.rechecked += 1;
        context.save_checkpoint(&tally).await?;
    }
    Ok(Next::go().set("recheck", tally).set("failure", ()))
}
