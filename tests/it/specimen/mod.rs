//! The `specimen` pipeline, on files and on a real RabbitMQ.

pub mod events;
mod files;
mod queues;
mod rabbit;
mod real_data;
mod verdicts;

use serde_json::{Value, json};

use crate::support::{Desk, assert_has};
use events::*;

/// What was written to the three outputs.
#[derive(Debug, Default, PartialEq)]
struct Forwarded {
    specimens: Vec<Value>,
    media: Vec<Value>,
    mas: Vec<Value>,
}

fn whole(events: &[&Value]) -> Forwarded {
    Forwarded { specimens: events.iter().copied().cloned().collect(), ..Forwarded::default() }
}

fn lines(events: &[&Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

/// Empties the outputs.
fn forwarded(desk: &Desk) -> Forwarded {
    let read = |name| {
        desk.read(&format!("forwarded/{name}.jsonl"))
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    };
    let found = Forwarded { specimens: read("specimens"), media: read("media"), mas: read("mas") };
    let _ = std::fs::remove_dir_all(desk.path("forwarded"));
    found
}

#[track_caller]
fn check(desk: &Desk, events: &[&Value]) -> Forwarded {
    desk.write("events.jsonl", lines(events));
    desk.ok("run specimen events.jsonl");
    forwarded(desk)
}

fn process(desk: &Desk, events: &[&Value]) {
    desk.sql(
        &events
            .iter()
            .map(|event| format!("SELECT process($json${event}$json$);"))
            .collect::<String>(),
    );
}

/// The rows whose `last_checked` was set since the last call.
fn touched(desk: &Desk) -> String {
    desk.sql(
        "WITH s AS (UPDATE digital_specimen SET last_checked = DEFAULT
         WHERE last_checked > '2021-01-01' RETURNING id),
             m AS (UPDATE digital_media_object SET last_checked = DEFAULT
             WHERE last_checked > '2021-01-01' RETURNING id)
         SELECT string_agg(substr(id, 6), ' ' ORDER BY id COLLATE \"C\") FROM (TABLE s
         UNION ALL TABLE m) rows",
    )
}

fn image(uri: &str) -> Value {
    medium(uri, json!({"format": "image/jpeg"}))
}

/// A specimen whose original has only a version.
fn versioned(id: &str, version: u8, uris: &[&str]) -> Value {
    specimen(id, json!({"v": version}), uris.iter().map(|uri| image(uri)))
}

fn forced(mut event: Value, services: &[&str]) -> Value {
    event["forceMasSchedule"] = true.into();
    event["masList"] = services.into();
    event
}

const AGENT: &str = "https://doi.org/TEST/checker";

fn request(service: &str, id: &str, kind: &str) -> Value {
    let target = format!("https://doi.org/TEST/{id}");
    json!({
        "masId": service,
        "targetId": target,
        "batching": false,
        "agentId": AGENT,
        "targetType": kind
    })
}
