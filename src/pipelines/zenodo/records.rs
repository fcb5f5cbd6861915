//! The steps that ask Zenodo about single records.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stepwell::{Context, Item, Next, StepError, StepResult};

use super::{
    Harvest,
    client::Reply,
    day::{self, Day},
    table,
};

const OAI_DC: &str = "http://www.openarchives.org/OAI/2.0/oai_dc/";
/// Some old ids answer 500 for ever. This many in a row are an outage.
const ERRORS_IN_A_ROW_MAX: u32 = 20;

#[derive(Deserialize)]
pub(super) struct Env {
    pub id: i64,
}

/// Why the record is gone, if Zenodo itself says that it is. An HTML error could be anyone's.
fn why_gone(reply: &Reply) -> Option<String> {
    let status = Some(reply.status.as_u16()).filter(|status| [403, 404, 410].contains(status))?;
    let complaint = Some(reply.complaint()).filter(|complaint| complaint["status"] == status)?;
    let reason = complaint["tombstone"]["removal_reason"]["id"].as_str().unwrap_or("deleted");
    Some(match status {
        403 => "no longer public".into(),
        404 => "not found".into(),
        _ => format!("{reason:.100}").replace('\0', ""),
    })
}

pub(super) async fn fetch(harvest: Arc<Harvest>, context: Context, item: Item<Env>) -> StepResult {
    let (id, pool) = (item.env.id, context.store().pool());
    let Some(modified) = table::lacks_dublin_core(pool, id).await? else { return Ok(Next::go()) };
    let reply = harvest.client.dublin_core(&context, id).await?;
    if [403, 404, 410].contains(&reply.status.as_u16())
        && let Some(why) = why_gone(&harvest.client.record(&context, id).await?)
    {
        table::withdraw(pool, id, &why).await?;
        return Ok(Next::go().set("withdrawn", why));
    }
    let is_whole = |xml: &String| xml.contains(OAI_DC) && xml.trim_end().ends_with(":dc>") && !xml.contains('\0');
    let xml = String::from_utf8(reply.ok()?).ok().filter(is_whole);
    let xml = xml.ok_or_else(|| StepError::temporary("Zenodo's export is not a whole Dublin Core document"))?;
    table::store_dublin_core(&mut *context.transaction().await?, id, modified, &xml).await?;
    Ok(Next::go())
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    rechecked: u32,
    withdrawn: u32,
    unanswered: u32,
}

pub(super) async fn recheck(harvest: Arc<Harvest>, context: Context, item: Item<day::Env>) -> StepResult {
    let (day, pool) = (Day::of(&item)?, context.store().pool());
    let mut tally: Tally = context.checkpoint().await?.unwrap_or_default();
    let limit = if item.env.backfill { 0 } else { harvest.settings.recheck_per_night.saturating_sub(tally.rechecked) };
    let mut ids = table::to_recheck(pool, day.date, limit).await?;
    ids.reverse();
    let mut errors_in_a_row = 0;
    while let Some(id) = ids.pop() {
        let reply = harvest.client.record(&context, id).await?;
        errors_in_a_row = if reply.status.is_server_error() { errors_in_a_row + 1 } else { 0 };
        if let Some(why) = why_gone(&reply) {
            // The version before it takes its place, unless the whole concept was deleted.
            ids.extend(table::withdraw(pool, id, &why).await?);
            tally.withdrawn += 1;
        } else if (1..ERRORS_IN_A_ROW_MAX).contains(&errors_in_a_row) {
            tally.unanswered += 1;
        } else {
            reply.ok()?;
        }
        table::mark_seen(pool, id, day.date).await?;
        tally.rechecked += 1;
        context.save_checkpoint(&tally).await?;
    }
    Ok(Next::go().merge(&tally).set("failure", ()))
}
