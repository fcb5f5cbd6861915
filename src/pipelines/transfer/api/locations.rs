//! The Storage Service's routes, for the sources in the settings.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};
use stepwell::{
    StepError,
    web::{
        Problem, Result,
        axum::{
            http::{StatusCode, header},
            response::{IntoResponse, Response},
        },
    },
};

use super::{Call, ok, refusal};
use crate::pipelines::transfer::clients::sources::{Entry, Location};

fn uri(location: &Location) -> String {
    format!("/api/v2/location/{}/", location.uuid)
}

fn pipeline_uri(call: &Call) -> String {
    format!("/api/v2/pipeline/{}/", call.shared.pipeline)
}

fn described(call: &Call, location: &Location) -> Value {
    json!({
        "uuid": location.uuid,
        "path": location.path,
        "relative_path": location.path.trim_start_matches('/'),
        "purpose": "TS",
        "enabled": true,
        "description": location.description,
        "resource_uri": uri(location),
        "pipeline": [pipeline_uri(call)],
    })
}

fn find<'a>(call: &'a Call, uuid: &str) -> Result<&'a Location> {
    let found = call.shared.sources.own.iter().find(|location| uuid.parse() == Ok(location.uuid));
    found.ok_or_else(|| Problem::not_found(format!("There is no location {uuid:.60}.")))
}

pub(super) fn pipeline(call: &Call, uuid: &str) -> Result<Response> {
    if uuid.parse() != Ok(call.shared.pipeline) {
        return Err(Problem::not_found(format!("There is no pipeline {uuid:.60}.")));
    }
    ok(json!({ "uuid": uuid, "resource_uri": pipeline_uri(call) }))
}

pub(super) fn all(call: &Call) -> Result<Response> {
    let fits = |field, value: &str| call.field(field).is_none_or(|asked| asked == value);
    let is_asked = |location: &&Location| {
        fits("purpose", "TS")
            && fits("pipeline__uuid", &call.shared.pipeline.to_string())
            && fits("uuid", &location.uuid.to_string())
    };
    let found: Vec<Value> = call
        .shared
        .sources
        .own
        .iter()
        .filter(is_asked)
        .map(|location| described(call, location))
        .collect();
    let offset = call.text("offset").parse().unwrap_or(0).min(found.len());
    let meta = json!({
        "limit": found.len().max(20),
        "next": null,
        "previous": null,
        "offset": offset,
        "total_count": found.len()
    });
    ok(json!({ "meta": meta, "objects": found[offset..] }))
}

pub(super) fn default(call: &Call) -> Result<Response> {
    let first = call
        .shared
        .sources
        .own
        .first()
        .ok_or_else(|| Problem::not_found("There is no default source."))?;
    Ok((
        StatusCode::FOUND,
        [(header::LOCATION, uri(first)), (header::CONTENT_TYPE, "application/json".into())],
        "{}",
    )
        .into_response())
}

pub(super) fn one(call: &Call, uuid: &str) -> Result<Response> {
    ok(described(call, find(call, uuid)?))
}

pub(super) async fn browse(call: &Call, uuid: &str) -> Result<Response> {
    let path = BASE64_STANDARD
        .decode(call.text("path").replace(' ', "+"))
        .map_err(|_| Problem::bad("Parameter \"path\" cannot be decoded."))?;
    let location = find(call, uuid)?;
    let path = std::path::Path::new(OsStr::from_bytes(&path));
    let problem = |error: StepError| {
        if error.is_permanent() {
            Problem::bad(error.to_string())
        } else {
            refusal(error.to_string())
        }
    };
    let entries = location
        .spot(path)
        .map_err(problem)?
        .browse(&call.shared.sources, &call.shared.storage)
        .await
        .map_err(problem)?;
    let name = |entry: &Entry| BASE64_STANDARD.encode(entry.name.as_bytes());
    let properties: Map<_, _> = entries
        .iter()
        .filter_map(|entry| Some((name(entry), json!({ "size": entry.size? }))))
        .collect();
    let folders: Value = entries.iter().filter(|entry| entry.is_folder).map(name).collect();
    ok(json!({
        "entries": entries.iter().map(name).collect::<Value>(),
        "directories": folders,
        "properties": properties
    }))
}
