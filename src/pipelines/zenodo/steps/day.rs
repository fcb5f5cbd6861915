//! A day's item, and the first step of its run.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepwell::{
    Context, Item, NewItem, Next, StepError, StepResult,
    store::{Change, Filter, ItemRow, Status},
};

use crate::pipelines::zenodo::{
    formats::record::Id,
    machines::{DAY_MACHINE, RECORD_MACHINE},
    shared::Harvest,
    tables,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Env {
    scheduled_at: Option<String>,
    /// One of a range of days, which needs neither an overlap nor a recheck of its own.
    pub backfill: bool,
    /// Whether the day was over when it was listed.
    pub complete: Option<bool>,
    pub unreadable: Vec<Value>,
    pub loaded_at: Option<DateTime<Utc>>,
    pub recheck: Tally,
    pub failure: Option<Value>,
}

#[derive(Clone, Copy)]
pub(crate) struct Day {
    pub date: NaiveDate,
    pub start: DateTime<Utc>,
    pub end: DateTime<Utc>,
}

impl Day {
    pub fn of(item: &Item<Env>) -> StepResult<Self> {
        let date = item
            .key
            .parse()
            .ok()
            .filter(|date: &NaiveDate| item.key.len() == 10 && date.to_string() == item.key);
        let date = date.ok_or_else(|| {
            StepError::permanent("the key of a zenodo item is a day, written as in 2026-03-01")
        })?;
        let start = date.and_time(NaiveTime::MIN).and_utc();
        Ok(Self { date, start, end: start + TimeDelta::days(1) })
    }
}

/// The item for a day. One that is known stays as it is, unless it was listed before it was over.
pub(crate) fn item_for(
    date: NaiveDate,
    known: Option<&ItemRow>,
    mut env: Value,
) -> serde_json::Result<NewItem> {
    let item = NewItem::new(DAY_MACHINE, date.to_string());
    let Some(known) = known else { return item.with_env(&env) };
    if serde_json::from_str::<Env>(known.env.get()).is_ok_and(|env| env.complete == Some(false)) {
        env["replaces"] = known.updated_at.to_rfc3339().into();
        return item.with_env(&env);
    }
    Ok(item)
}

pub(crate) async fn catch_up(_: Arc<Harvest>, context: Context, item: Item<Env>) -> StepResult {
    let day = Day::of(&item)?;
    let store = context.store();
    if item.env.scheduled_at.is_none() {
        return Ok(Next::go());
    }
    // To validate again would find the same, so such a day starts over.
    let invalid = Filter::machine(DAY_MACHINE).at("validate").with_status(Status::Failed);
    let mut retried = store.change(&invalid, &Change::Reset("list".into())).await?;
    for machine in [DAY_MACHINE, RECORD_MACHINE] {
        retried += store
            .change(&Filter::machine(machine).with_status(Status::Failed), &Change::Retry)
            .await?;
    }
    // The schedule's cursor knows nothing of nights from before its time or zone was changed.
    let last =
        tables::night_before(store, day.date).await?.and_then(|key| key.parse::<NaiveDate>().ok());
    let mut missing = Vec::new();
    for date in last
        .into_iter()
        .flat_map(|last| last.iter_days().skip(1))
        .take_while(|date| *date < day.date)
    {
        missing.push(item_for(
            date,
            store.item(DAY_MACHINE, &date.to_string()).await?.as_ref(),
            json!({}),
        )?);
    }
    store.submit(&missing).await?;
    Ok(Next::go().set("retried", retried))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tally {
    pub rechecked: u32,
    pub withdrawn: u32,
    pub unanswered: Vec<Id>,
}
