//! The `publish` step: sends what the verdicts call for, to the broker or to files.

use std::{collections::HashMap, sync::Arc};

use anyhow::Context as _;
use serde_json::json;
use stepwell::{Context, Item, Next, StepResult, Store};

use super::{
    Checker, compare,
    digest::Digest,
    event::{self, Event, Object},
    files, sent,
    settings::Output,
    verdict::{Plan, Verdict},
};

struct Message {
    output: Output,
    subject: Digest,
    content: Digest,
    /// The media that travel inside it. An earlier message about them is no longer the last word.
    inside: Vec<Digest>,
    body: Vec<u8>,
}

/// The last message about a subject.
#[derive(sqlx::FromRow)]
struct Published {
    subject: Digest,
    content: Digest,
    item_id: i64,
    idempotency_key: String,
    horizon: i64,
}

impl Published {
    /// The same message went out after the item had come in. An item that was reset is meant to be sent again.
    fn covers(&self, item: &Item<Plan>, message: &Message) -> bool {
        let is_reset = self.item_id == item.id && self.idempotency_key != item.idempotency_key;
        self.content == message.content && item.id <= self.horizon && !is_reset && item.env.verdict != Verdict::Resent
    }
}

fn messages(checker: &Checker, plan: &Plan, event: &Event, body: &[u8], text: &str) -> anyhow::Result<Vec<Message>> {
    let encoded =
        |text: &str| if checker.broker.is_some() { event::gzipped(text.as_bytes()) } else { Ok(files::line(text)) };
    let subject = |medium: &Object| Digest::of(["media", &event.source, &medium.key]);
    if plan.verdict.is_whole() {
        return Ok(vec![Message {
            output: Output::Specimens,
            subject: event.subject(),
            content: Digest::of([&event.specimen].into_iter().chain(&event.media).map(Object::content)),
            inside: event.media.iter().map(subject).collect(),
            body: if checker.broker.is_some() { event::gzipped(body)? } else { files::line(text) },
        }]);
    }
    let (texts, mut messages) = (event::media_texts(text)?, Vec::new());
    let medium =
        |place: usize| event.media.get(place).zip(texts.get(place)).context("env names a media event that it lacks");
    for place in &plan.media {
        let (medium, text) = medium(*place)?;
        let (subject, content, body) = (subject(medium), medium.content(), encoded(text.get())?);
        messages.push(Message { output: Output::Media, subject, content, inside: Vec::new(), body });
    }
    for target in &plan.annotate {
        let (object, kind) = match target.medium {
            Some(place) => (medium(place)?.0, &*checker.settings.media_target_type),
            None => (&event.specimen, "DIGITAL_SPECIMEN"),
        };
        for service in &object.services {
            let agent = &checker.settings.agent_id;
            let text = json!({ "masId": service, "targetId": target.id, "batching": false, "agentId": agent, "targetType": kind }).to_string();
            let subject = Digest::of([&text]);
            messages.push(Message {
                output: Output::Mas,
                subject,
                content: subject,
                inside: Vec::new(),
                body: encoded(&text)?,
            });
        }
    }
    Ok(messages)
}

pub(super) async fn publish(
    checker: Arc<Checker>,
    context: Context,
    items: Vec<Item<Plan>>,
) -> StepResult<Vec<StepResult>> {
    let (store, items) = (context.store(), Arc::new(items));
    let (shared, planned) = (checker.clone(), items.clone());
    let build = move |place: usize, event: &Event, body: &[u8], text: &str| {
        messages(&shared, &planned[place].env, event, body, text)
    };
    let mut events = compare::events(&context, items.iter().map(|item| item.id).collect(), build).await?;

    // One batch at a time, or two could both find a message unsent.
    context.lock("specimen.publish").await?;
    let sent = sent::find(store, events.iter().flatten().map(|(event, _)| event.subject()).collect()).await?;
    let is_superseded = |item: &Item<Plan>, event: &Event| {
        item.env.verdict != Verdict::Unchanged && sent.get(&event.subject()).is_some_and(|sent| sent.item_id > item.id)
    };
    let subjects = events.iter().flatten().flat_map(|(_, messages)| messages).map(|message| message.subject);
    let (mut last, horizon) = last_published(store, subjects.collect()).await?;
    let mut failures = Vec::new();
    for output in Output::ALL {
        let (mut bodies, mut subjects, mut outdated) = (Vec::new(), Vec::new(), Vec::new());
        for (item, (event, messages)) in
            items.iter().zip(&mut events).filter_map(|(item, event)| Some((item, event.as_mut().ok()?)))
        {
            for message in messages.iter_mut().filter(|message| message.output == output && !is_superseded(item, event))
            {
                let Message { subject, content, .. } = *message;
                // With no original, two events that differ have the same digest.
                let is_comparable = event.media.iter().chain([&event.specimen]).all(|object| object.original.is_some());
                if is_comparable && last.get(&subject).is_some_and(|last| last.covers(item, message)) {
                    continue;
                }
                last.insert(
                    subject,
                    Published {
                        subject,
                        content,
                        item_id: item.id,
                        idempotency_key: item.idempotency_key.clone(),
                        horizon,
                    },
                );
                message.inside.iter().for_each(|subject| drop(last.remove(subject)));
                outdated.append(&mut message.inside);
                bodies.push(std::mem::take(&mut message.body));
                subjects.push(subject);
            }
        }
        if !bodies.is_empty() {
            match send(&checker, &context, output, bodies).await {
                Ok(()) => {
                    note_published(store, subjects.iter().filter_map(|subject| last.remove(subject)), outdated).await?
                }
                Err(error) => failures.push((output, error)),
            }
        }
    }

    let (mut subjects, mut ids) = (Vec::new(), Vec::new());
    let answer = |(item, event): (&Item<Plan>, StepResult<(Event, Vec<Message>)>)| {
        let (event, messages) = event?;
        if is_superseded(item, &event) {
            return Ok(compare::superseded());
        }
        if let Some((_, error)) =
            failures.iter().find(|(output, _)| messages.iter().any(|message| message.output == *output))
        {
            return Err(error.clone());
        }
        subjects.push(event.subject());
        ids.push(item.id);
        Ok(if item.env.verdict == Verdict::Unchanged { Next::outcome("unchanged") } else { Next::go() })
    };
    let answers = items.iter().zip(events).map(answer).collect();
    sent::confirm(store, subjects, ids).await?;
    Ok(answers)
}

async fn send(checker: &Checker, context: &Context, output: Output, bodies: Vec<Vec<u8>>) -> StepResult<()> {
    context.ensure_held().await?;
    match &checker.broker {
        Some(broker) => broker.publish(&checker.settings.route(output), bodies).await,
        None => {
            let folder = checker.output.clone();
            context.blocking(move |_| Ok(files::append(&folder, output, &bodies)?)).await
        }
    }
}

async fn last_published(store: &Store, subjects: Vec<Digest>) -> sqlx::Result<(HashMap<Digest, Published>, i64)> {
    let query = sqlx::query_as("SELECT * FROM stepwell.specimen_messages WHERE subject = ANY ($1)").persistent(false);
    let rows: Vec<Published> = query.bind(subjects).fetch_all(store).await?;
    let horizon = sqlx::query_scalar("SELECT stepwell.specimen_horizon()").fetch_one(store).await?;
    Ok((rows.into_iter().map(|row| (row.subject, row)).collect(), horizon))
}

async fn note_published(
    store: &Store,
    rows: impl Iterator<Item = Published>,
    outdated: Vec<Digest>,
) -> sqlx::Result<()> {
    let (subjects, contents, ids, keys, horizons): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        rows.map(|row| (row.subject, row.content, row.item_id, row.idempotency_key, row.horizon)).collect();
    let query = sqlx::query(
        "WITH forgotten AS (
             DELETE FROM stepwell.specimen_messages WHERE subject <> ALL ($1) AND subject = ANY ($6 || ARRAY(
                 SELECT subject FROM stepwell.specimen_messages WHERE at < now() - interval '1 day' ORDER BY at LIMIT 2000)))
         INSERT INTO stepwell.specimen_messages SELECT * FROM unnest($1, $2, $3, $4, $5)
         ON CONFLICT (subject) DO UPDATE SET (content, item_id, idempotency_key, horizon, at)
             = (excluded.content, excluded.item_id, excluded.idempotency_key, excluded.horizon, now())",
    );
    query
        .persistent(false)
        .bind(subjects)
        .bind(contents)
        .bind(ids)
        .bind(keys)
        .bind(horizons)
        .bind(outdated)
        .execute(store)
        .await
        .map(drop)
}
