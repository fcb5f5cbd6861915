//! The `publish` step: sends what the verdicts call for, to the broker or to files.

use std::{collections::HashMap, sync::Arc};

use sqlx::PgConnection;
use stepwell::{Context, Item, Next, StepError, StepResult, Store};

use super::compare;
use crate::pipelines::specimen::{
    clients::files::{self, Append},
    formats::{
        digest::Digest,
        event::{Event, Mention},
    },
    operations::{
        messages::{self, Message},
        verdict::{Plan, Verdict},
    },
    settings::Output,
    shared::Checker,
    tables::{media, sent},
};

/// A message that is due, and its item.
struct Due<'a> {
    item: &'a Item<Plan>,
    message: &'a mut Message,
    /// With no original, two events that differ have the same digest.
    is_comparable: bool,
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
    /// The same message went out after the item had come in. An item that was reset is meant to be
    /// sent again.
    fn covers(&self, Due { item, message, is_comparable }: &Due) -> bool {
        self.content == message.content
            && match self.item_id == item.id {
                true => self.idempotency_key == item.idempotency_key,
                false => {
                    *is_comparable && item.id <= self.horizon && item.env.verdict != Verdict::Resent
                }
            }
    }
}

pub(crate) async fn publish(
    checker: Arc<Checker>,
    context: Context,
    items: Vec<Item<Plan>>,
) -> StepResult<Vec<StepResult>> {
    let store = context.store();
    let items = Arc::new(items);
    let shared = checker.clone();
    let planned = items.clone();
    let build = move |place: usize, event: &Event, body: &[u8], text: &str| {
        messages::of(&shared, &planned[place].env, event, body, text)
    };
    let mut events =
        compare::events(&context, items.iter().map(|item| item.id).collect(), build).await?;

    // One batch at a time, or two could both find a message unsent.
    context.lock("specimen.publish").await?;
    let sent =
        sent::find(store, events.iter().flatten().map(|(event, _)| event.subject()).collect())
            .await?;
    let is_superseded = |item: &Item<Plan>, event: &Event| {
        item.env.verdict != Verdict::Unchanged
            && sent.get(&event.subject()).is_some_and(|sent| sent.item_id > item.id)
    };
    let mut due = Vec::new();
    for (item, event) in items.iter().zip(&mut events) {
        if let Some((event, messages)) =
            event.as_mut().ok().filter(|(event, _)| !is_superseded(item, event))
        {
            let is_comparable =
                event.media.iter().chain([&event.specimen]).all(|object| object.original.is_some());
            due.extend(messages.iter_mut().map(|message| Due { item, message, is_comparable }));
        }
    }
    due.sort_by_key(|due| (due.message.output, due.item.id));
    drop_overtaken(store, &mut due).await?;
    let failures = send_all(&checker, &context, due).await?;

    let mut subjects = Vec::new();
    let mut ids = Vec::new();
    let answer = |(item, event): (&Item<Plan>, StepResult<(Event, Vec<Message>)>)| {
        let (event, messages) = event?;
        if is_superseded(item, &event) {
            return Ok(compare::superseded());
        }
        if let Some((_, error)) = failures
            .iter()
            .find(|(output, _)| messages.iter().any(|message| message.output == *output))
        {
            return Err(error.clone());
        }
        subjects.push(event.subject());
        ids.push(item.id);
        Ok(if item.env.verdict == Verdict::Unchanged {
            Next::outcome("unchanged")
        } else {
            Next::go()
        })
    };
    let answers = items.iter().zip(events).map(answer).collect();
    sent::confirm(store, subjects, ids).await?;
    Ok(answers)
}

/// Drops each media event that would undo a later event of another specimen, unless that one
/// follows it here.
async fn drop_overtaken(store: &Store, due: &mut Vec<Due<'_>>) -> StepResult<()> {
    let senders = due
        .iter()
        .flat_map(|due| due.message.media.iter().map(|mention| (mention.subject, due.item.id)));
    let last_sender: HashMap<Digest, i64> = senders.collect();
    let latest = media::latest(store, last_sender.keys().copied().collect()).await?;
    let mut overtaken = Vec::new();
    due.retain(|Due { item, message, .. }| {
        let is_overtaken = |mention: &&Mention| {
            latest.get(&mention.subject).is_some_and(|latest| {
                let follows = last_sender.get(&mention.subject) == Some(&latest.item_id);
                latest.item_id > item.id && latest.version != mention.version && !follows
            })
        };
        let before = overtaken.len();
        overtaken.extend(message.media.iter().filter(is_overtaken).map(|mention| mention.subject));
        // A whole event goes on as it came, whatever is inside it.
        message.output != Output::Media || overtaken.len() == before
    });
    media::unsettle(store, overtaken).await
}

/// `due` is in the order of the outputs. Returns those that failed.
async fn send_all(
    checker: &Checker,
    context: &Context,
    mut due: Vec<Due<'_>>,
) -> StepResult<Vec<(Output, StepError)>> {
    let store = context.store();
    let (mut last, horizon) =
        last_published(store, due.iter().map(|due| due.message.subject).collect()).await?;
    let mut failures = Vec::new();
    for output in Output::ALL {
        let mut bodies = Vec::new();
        let mut subjects = Vec::new();
        let mut outdated = Vec::new();
        for due in due.iter_mut().filter(|due| due.message.output == output) {
            let Message { subject, content, .. } = *due.message;
            if last.get(&subject).is_some_and(|last| last.covers(due)) {
                continue;
            }
            // An earlier message about the media inside it is no longer the last word.
            for mention in &due.message.media {
                last.remove(&mention.subject);
                outdated.push(mention.subject);
            }
            let idempotency_key = due.item.idempotency_key.clone();
            last.insert(
                subject,
                Published { subject, content, item_id: due.item.id, idempotency_key, horizon },
            );
            bodies.push(std::mem::take(&mut due.message.body));
            subjects.push(subject);
        }
        if bodies.is_empty() {
            continue;
        }
        match send(checker, context, output, bodies).await {
            Ok(append) => {
                let rows = subjects.iter().filter_map(|subject| last.remove(subject)).collect();
                let mut transaction = store.begin().await?;
                note_published(&mut transaction, rows, outdated).await?;
                if let Some(append) = append {
                    append.keep(&mut transaction).await?;
                }
                transaction.commit().await?;
            }
            Err(error) => failures.push((output, error)),
        }
    }
    Ok(failures)
}

async fn send(
    checker: &Checker,
    context: &Context,
    output: Output,
    bodies: Vec<Vec<u8>>,
) -> StepResult<Option<Append>> {
    context.ensure_held().await?;
    let Some(broker) = &checker.broker else {
        return files::append(context, &checker.output, output, bodies).await.map(Some);
    };
    if output == Output::Mas {
        checker.settings.require_agent().map_err(StepError::permanent)?;
    }
    broker.publish(&checker.settings.route(output), bodies).await.map(|()| None)
}

async fn last_published(
    store: &Store,
    subjects: Vec<Digest>,
) -> sqlx::Result<(HashMap<Digest, Published>, i64)> {
    let query = sqlx::query_as("SELECT * FROM stepwell.specimen_messages WHERE subject = ANY ($1)")
        .persistent(false);
    let rows: Vec<Published> = query.bind(subjects).fetch_all(store).await?;
    let horizon = sqlx::query_scalar("SELECT stepwell.specimen_horizon()").fetch_one(store).await?;
    Ok((rows.into_iter().map(|row| (row.subject, row)).collect(), horizon))
}

async fn note_published(
    connection: &mut PgConnection,
    rows: Vec<Published>,
    outdated: Vec<Digest>,
) -> sqlx::Result<()> {
    let (subjects, contents, ids, keys, horizons): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows
        .into_iter()
        .map(|row| (row.subject, row.content, row.item_id, row.idempotency_key, row.horizon))
        .collect();
    let query = sqlx::query(
        "WITH forgotten AS (
             DELETE FROM stepwell.specimen_messages WHERE subject <> ALL ($1)
             AND subject = ANY ($6 || ARRAY(
                 SELECT subject FROM stepwell.specimen_messages
                 WHERE at < now() - interval '1 day' ORDER BY at LIMIT 2000)))
         INSERT INTO stepwell.specimen_messages SELECT * FROM unnest($1, $2, $3, $4, $5)
         ON CONFLICT (subject) DO UPDATE SET (content, item_id, idempotency_key, horizon, at)
             = (excluded.content, excluded.item_id, excluded.idempotency_key, excluded.horizon,
                 now())",
    );
    query
        .persistent(false)
        .bind(subjects)
        .bind(contents)
        .bind(ids)
        .bind(keys)
        .bind(horizons)
        .bind(outdated)
        .execute(connection)
        .await
        .map(drop)
}
