//! Lists a day. The search has no cursor or snapshot, so a window of time counts as listed only
//! when a pass over its pages has seen as many distinct records as it promised and, if there are
//! several pages, none that an earlier pass had not: the count alone misses a record that slips
//! between pages while one leaves the window and another enters it.

use std::{collections::HashSet, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepwell::{Context, Item, NewItem, Next, StepError, StepResult};

use super::day::{Day, Env};
use crate::pipelines::zenodo::{
    clients::repository::Reply,
    formats::record::{Hit, Id},
    machines::{DAY_MACHINE, RECORD_MACHINE},
    operations::site,
    shared::Harvest,
    tables,
};

/// The search serves no hit beyond this one.
const HITS_MAX: usize = 10_000;
/// The precision of its index.
const WINDOW_MIN: TimeDelta = TimeDelta::milliseconds(1);
const PASSES: usize = 3;
const UNREADABLE_MAX: usize = 100;

/// A hit's id, or else its page and place.
type Seen = Result<Id, (usize, usize)>;
type Window = (DateTime<Utc>, DateTime<Utc>);

/// Saved after each window, so that a retry does not start the day again.
#[derive(Serialize, Deserialize)]
struct Progress {
    began_at: DateTime<Utc>,
    from: DateTime<Utc>,
    /// Those still to list, the next one last.
    windows: Vec<Window>,
    page_size: usize,
    listed: usize,
    unreadable: Vec<Option<Id>>,
}

#[derive(Deserialize)]
pub(crate) struct Page {
    hits: Hits,
}

#[derive(Deserialize)]
pub(crate) struct Hits {
    pub hits: Vec<Hit>,
    pub total: usize,
}

impl Page {
    pub async fn hits(context: &Context, reply: Reply) -> StepResult<Hits> {
        let body = reply.ok()?;
        let unreadable = |error| {
            StepError::temporary(format!(
                "the repository's answer is not a list of records: {error}"
            ))
        };
        Ok(context
            .blocking(move |_| serde_json::from_slice::<Self>(&body).map_err(unreadable))
            .await?
            .hits)
    }
}

enum Pass {
    Whole(HashSet<Seen>),
    /// It has more hits than can be reached.
    TooMany(usize),
    Short {
        promised: usize,
        seen: usize,
    },
    /// The page size has been lowered.
    Again,
}

struct Lister<'a> {
    harvest: &'a Harvest,
    context: &'a Context,
    day: Day,
    progress: Progress,
}

pub(crate) async fn list(harvest: Arc<Harvest>, context: Context, item: Item<Env>) -> StepResult {
    let day = Day::of(&item)?;
    let store = context.store();
    let now = store.now().await?;
    if now < day.start {
        return Ok(Next::sleep_until(day.end));
    }
    site::ensure_same(&harvest, &context).await?;
    let progress = match context.checkpoint().await? {
        Some(progress) => progress,
        None => {
            // The day before is listed again, for the records that were indexed only after its own
            // run.
            let before = context
                .store()
                .item(DAY_MACHINE, &(day.date - TimeDelta::days(1)).to_string())
                .await?;
            let overlap = harvest.settings.overlap.as_secs().min(31 * 86_400) as i64;
            let from = day.start
                - TimeDelta::seconds(if before.is_some() && !item.env.backfill {
                    overlap
                } else {
                    0
                });
            let windows = [(from, day.start), (day.start, day.end)]
                .into_iter()
                .filter(|(from, to)| from < to)
                .collect();
            Progress {
                began_at: now,
                from,
                windows,
                page_size: harvest.client.page_size_max(),
                listed: 0,
                unreadable: Vec::new(),
            }
        }
    };
    let mut lister = Lister { harvest: &harvest, context: &context, day, progress };
    while let Some(&window) = lister.progress.windows.last() {
        let rest = lister.window(window).await?;
        lister.progress.windows.pop();
        lister.progress.windows.extend(rest);
        context.save_checkpoint(&lister.progress).await?;
    }

    let Progress { began_at, from, listed, unreadable, .. } = lister.progress;
    let child = |(key, env): (String, Value)| NewItem::new(RECORD_MACHINE, key).with_env(&env);
    let children: Vec<NewItem> = tables::unfetched(store, from, day.end)
        .await?
        .into_iter()
        .map(child)
        .collect::<Result<_, _>>()?;
    let next = Next::wait_for_children().despite_failures().with_children(children);
    Ok(next
        .set("listed", listed)
        .set("complete", began_at >= day.end)
        .set("unreadable", unreadable))
}

impl Lister<'_> {
    /// Lists the window, or returns the halves to list in its place.
    async fn window(&mut self, (from, to): Window) -> StepResult<Vec<Window>> {
        let middle = from + TimeDelta::milliseconds((to - from).num_milliseconds() / 2);
        let halves = (to - from > WINDOW_MIN).then(|| vec![(middle, to), (from, middle)]);
        let mut passes = 0;
        let mut confirmed = HashSet::new();
        loop {
            match self.pass((from, to)).await? {
                Pass::Again => {}
                Pass::Whole(seen)
                    if seen.len() <= self.progress.page_size || seen.is_subset(&confirmed) =>
                {
                    self.progress.listed += if from >= self.day.start { seen.len() } else { 0 };
                    return Ok(Vec::new());
                }
                Pass::Whole(seen) if passes < PASSES || halves.is_none() => {
                    confirmed.extend(seen);
                    passes += 1;
                }
                Pass::Whole(_) => return Ok(halves.unwrap_or_default()),
                Pass::TooMany(total) => {
                    let cause = format!(
                        "the listing is incomplete: there are {total} hits at the instant {from}, \
                         more than the repository serves"
                    );
                    return halves.ok_or_else(|| StepError::permanent(cause));
                }
                Pass::Short { .. } if passes + 1 < PASSES => passes += 1,
                // Pages shift only against each other, so a window that fits on one is safe.
                Pass::Short { promised, seen } => {
                    let cause = format!(
                        "the listing is incomplete: the repository promised {promised} records \
                         from {from} to {to}, and gave {seen}"
                    );
                    return halves
                        .filter(|_| promised > self.progress.page_size)
                        .ok_or_else(|| StepError::temporary(cause));
                }
            }
        }
    }

    async fn pass(&mut self, window: Window) -> StepResult<Pass> {
        let query = self.harvest.settings.query.within(window.0, window.1);
        let size = self.progress.page_size;
        let mut seen = HashSet::new();
        let mut first_total = None;
        for number in 1.. {
            let Some(Hits { hits, total }) = self.page(&query, number).await? else {
                return Ok(Pass::Again);
            };
            if let Some(stray) = hits
                .iter()
                .filter_map(Hit::modified)
                .find(|time| !(window.0..window.1).contains(time))
            {
                return Err(StepError::permanent(format!(
                    "the repository listed a record of {stray} for {} to {}, so it took the query \
                     for plain words; correct [zenodo] query",
                    window.0, window.1
                )));
            }
            if total > HITS_MAX / size * size {
                return Ok(Pass::TooMany(total));
            }
            self.keep(&hits, window.0 >= self.day.start).await?;
            seen.extend(
                hits.iter().enumerate().map(|(place, hit)| hit.id().ok_or((number, place))),
            );
            self.context
                .report_progress(format!("{} of {total} records from {}", seen.len(), window.0))
                .await?;
            let promised = *first_total.get_or_insert(total);
            if total == promised && seen.len() == promised {
                break;
            } else if total != promised || hits.is_empty() || number * size >= total {
                return Ok(Pass::Short { promised: promised.max(total), seen: seen.len() });
            }
        }
        Ok(Pass::Whole(seen))
    }

    /// `None` once it has lowered the page size: Zenodo has cut its cap before, and its gateway
    /// gives up on a page of records with many files.
    async fn page(&mut self, query: &str, number: usize) -> StepResult<Option<Hits>> {
        let size = self.progress.page_size;
        let reply = self.harvest.client.search(self.context, query, size, number).await?;
        let is_over_cap = reply.status == StatusCode::BAD_REQUEST
            && reply.complaint()["errors"][0]["field"] == "size";
        if (is_over_cap && size > 1) || (reply.status == StatusCode::GATEWAY_TIMEOUT && size > 5) {
            self.progress.page_size =
                [25, 10, 5].into_iter().find(|smaller| *smaller < size).unwrap_or(1);
            return Ok(None);
        }
        Page::hits(self.context, reply).await.map(Some)
    }

    async fn keep(&mut self, hits: &[Hit], is_own_day: bool) -> StepResult<()> {
        let mut records = Vec::new();
        let unreadable = &mut self.progress.unreadable;
        for hit in hits {
            match hit.record() {
                Some(record) if hit.is_restricted() => {
                    tables::withdraw(self.context.store(), &record.id, tables::NOT_PUBLIC).await?;
                }
                Some(record) => records.push(record),
                None if is_own_day
                    && unreadable.len() < UNREADABLE_MAX
                    && !unreadable.contains(&hit.id()) =>
                {
                    unreadable.push(hit.id())
                }
                None => {}
            }
        }
        Ok(tables::put(
            self.context.store(),
            self.day.date,
            self.harvest.settings.query.text(),
            &records,
        )
        .await?)
    }
}
