//! The messages that an event's verdict calls for.

use anyhow::{Context, Result};
use serde_json::json;

use super::verdict::Plan;
use crate::pipelines::specimen::{
    clients::files,
    formats::{
        digest::Digest,
        event::{self, Event, Mention, Object},
    },
    settings::Output,
    shared::Checker,
};

pub(crate) struct Message {
    pub output: Output,
    pub subject: Digest,
    pub content: Digest,
    /// The media object that it is, or those that travel inside it.
    pub media: Vec<Mention>,
    pub body: Vec<u8>,
}

/// `body` is the event as it came, and `text` the same unzipped.
pub(crate) fn of(
    checker: &Checker,
    plan: &Plan,
    event: &Event,
    body: &[u8],
    text: &str,
) -> Result<Vec<Message>> {
    let encoded = |text: &str| {
        if checker.broker.is_some() {
            event::gzipped(text.as_bytes())
        } else {
            Ok(files::line(text))
        }
    };
    if plan.verdict.is_whole() {
        return Ok(vec![Message {
            output: Output::Specimens,
            subject: event.subject(),
            content: Digest::of(
                [&event.specimen].into_iter().chain(&event.media).map(Object::content),
            ),
            media: event.mentions().collect(),
            body: if checker.broker.is_some() { event::gzipped(body)? } else { files::line(text) },
        }]);
    }
    let texts = event::media_texts(text)?;
    let medium = |place: usize| {
        event
            .media
            .get(place)
            .zip(texts.get(place))
            .context("env names a media event that it lacks")
    };
    let mut messages = Vec::new();
    for place in &plan.media {
        let (medium, text) = medium(*place)?;
        let mention = event.mention(medium);
        messages.push(Message {
            output: Output::Media,
            subject: mention.subject,
            content: medium.content(),
            media: vec![mention],
            body: encoded(text.get())?,
        });
    }
    for target in &plan.annotate {
        let (object, kind) = match target.medium {
            Some(place) => (medium(place)?.0, &*checker.settings.media_target_type),
            None => (&event.specimen, "DIGITAL_SPECIMEN"),
        };
        for service in &object.services {
            let agent = &checker.settings.agent_id;
            let request = json!({
                "masId": service,
                "targetId": target.id,
                "batching": false,
                "agentId": agent,
                "targetType": kind
            });
            let text = request.to_string();
            let subject = Digest::of([&text]);
            let body = encoded(&text)?;
            messages.push(Message {
                output: Output::Mas,
                subject,
                content: subject,
                media: Vec::new(),
                body,
            });
        }
    }
    Ok(messages)
}
