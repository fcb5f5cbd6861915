//! The `compare` step: a verdict for each event of a batch.

use std::sync::{Arc, Once};

use serde::de::IgnoredAny;
use stepwell::{Context, Item, Next, StepError, StepResult};

use crate::pipelines::specimen::{
    clients::dissco,
    formats::event::{self, Event},
    operations::{
        counts,
        verdict::{Baseline, Verdict, judge},
    },
    shared::Checker,
    tables::{
        media::{self, Passed},
        sent,
    },
};

/// The events of these items, in order, each with what `keep` takes from its bytes and its text.
pub(crate) async fn events<Kept: Send + 'static>(
    context: &Context,
    ids: Vec<i64>,
    keep: impl Fn(usize, &Event, &[u8], &str) -> anyhow::Result<Kept> + Send + 'static,
) -> StepResult<Vec<StepResult<(Event, Kept)>>> {
    let bodies = context.store().attachments(&ids).await?;
    let read = move |(place, body): (usize, Option<Vec<u8>>)| {
        let body = body.ok_or_else(|| {
            StepError::permanent("it has no event; submit a file of them, or use the queue")
        })?;
        let parse = || {
            let text = event::text(&body)?;
            let event = Event::parse(&text)?;
            keep(place, &event, &body, &text).map(|kept| (event, kept))
        };
        parse().map_err(|error| {
            StepError::permanent(format!(
                "the event is malformed: {error:#}; send a corrected one, and cancel this"
            ))
        })
    };
    context.blocking(move |_| Ok(bodies.into_iter().enumerate().map(read).collect())).await
}

pub(crate) fn superseded() -> Next {
    Next::outcome("superseded").with_message("a later event of this specimen has been checked")
}

pub(crate) async fn compare(
    checker: Arc<Checker>,
    context: Context,
    items: Vec<Item<IgnoredAny>>,
) -> StepResult<Vec<StepResult>> {
    let store = context.store();
    let events =
        events(&context, items.iter().map(|item| item.id).collect(), |_, _, _, _| Ok(())).await?;
    let sound: Vec<&Event> = events.iter().flatten().map(|(event, ())| event).collect();
    let sent = sent::find(store, sound.iter().map(|event| event.subject()).collect()).await?;
    let resends = sent::resends(store).await?;
    let tables = checker.dissco.tables(store).await?;
    if tables.is_none() && checker.broker.is_some() {
        static SAID: Once = Once::new();
        SAID.call_once(|| {
            tracing::warn!(
                "there are no tables of DiSSCo's, so events are compared \
            with what was passed on; see [specimen] database_url"
            )
        });
    }
    let stragglers = sent::with_stragglers(
        store,
        items.iter().filter_map(|item| item.group_key.as_deref()).collect(),
    )
    .await?;
    let count = sound.len();
    let found =
        if let Some(pool) = &tables { dissco::find(pool, &sound).await? } else { Vec::new() };
    let mut stored = context.blocking(move |_| Ok(dissco::gather(count, found))).await?.into_iter();

    let mentions = items.iter().zip(&events).flat_map(|(item, event)| {
        event.iter().flat_map(|(event, ())| event.mentions()).map(|mention| (item.id, mention))
    });
    let mut passed = media::note_seen(store, mentions.collect()).await?;

    let mut newly_passed = Passed::new();
    let mut specimens = Vec::new();
    let mut media = Vec::new();
    let mut snapshots = Vec::new();
    let mut tally = counts::Tally::default();
    let answer = |(item, event): (&Item<_>, StepResult<(Event, ())>)| {
        let (event, ()) = event?;
        let stored = stored.next().transpose()?.flatten();
        let subject = event.subject();
        let source = event.source_name();
        let sent = sent.get(&subject);
        if sent.is_some_and(|sent| sent.item_id > item.id) {
            return Ok(superseded());
        }
        let baseline =
            if tables.is_some() { Baseline::Dissco(stored.as_ref()) } else { Baseline::Own };
        let judged = judge(
            item.id,
            &event,
            baseline,
            sent,
            &passed,
            resends.get("").max(resends.get(&source)).copied(),
        );
        specimens.extend(judged.touched_specimen);
        media.extend(judged.touched_media);
        let plan = &judged.plan;
        let is_unchanged = judged.plan.verdict == Verdict::Unchanged;
        for (_, mention) in event.mentions().enumerate().filter(|(place, _)| plan.passes_on(*place))
        {
            passed.insert(mention.subject, mention.version);
            newly_passed.insert(mention.subject, mention.version);
        }
        // An unchanged specimen leaves a trace only where an older one could be retried over it.
        if !is_unchanged || item.group_key.as_ref().is_some_and(|group| stragglers.contains(group))
        {
            snapshots.push((subject, item.id, is_unchanged, judged.snapshot));
        }
        tally.add(source, plan.verdict);
        Ok(match is_unchanged && plan.annotate.is_empty() {
            true => Next::outcome("unchanged"),
            false => Next::go().merge(plan),
        })
    };
    let answers = items.iter().zip(events).map(answer).collect();

    if let Some(pool) = &tables {
        dissco::touch(pool, specimens, media).await?;
    }
    let mut transaction = context.transaction().await?;
    sent::note(&mut transaction, snapshots).await?;
    media::note_passed(&mut transaction, newly_passed).await?;
    tally.save(&mut transaction).await?;
    Ok(answers)
}
