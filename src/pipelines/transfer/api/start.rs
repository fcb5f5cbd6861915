//! The routes that start a transfer, or let one go on.

use std::{path::Path, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use stepwell::{
    store::{self, Status},
    web::{
        Problem, Result,
        axum::{
            Json,
            http::StatusCode,
            response::{IntoResponse, Response},
        },
    },
};
use uuid::Uuid;

use super::{Call, ok, refusal};
use crate::pipelines::transfer::{
    formats::{
        kind::Kind,
        names::{self, Raw},
        request::Env,
    },
    machines::MACHINE,
    operations::unit::Unit,
};

const KEY_BYTES_MAX: usize = 255;
const TEXT_BYTES_MAX: usize = 4096;
const PATHS_MAX: usize = 1000;
const APPROVED: &str = "Approval successful.";

fn decoded(path: &str) -> Option<String> {
    // `base64` wraps its lines, and a form turns a bare plus into a space.
    String::from_utf8(
        BASE64_STANDARD.decode(path.replace(['\r', '\n'], "").replace(' ', "+")).ok()?,
    )
    .ok()
}

/// Submits them in one transaction, unless the request's `Idempotency-Key` has done that already.
async fn submit(call: &Call, transfers: &[Env]) -> Result<Vec<String>> {
    let texts = transfers
        .iter()
        .flat_map(|env| [&env.name, &env.accession, &env.access_system_id, &env.metadata_set_id]);
    if texts.into_iter().any(|text| text.len() > TEXT_BYTES_MAX || text.contains('\0')) {
        return Err(Problem::bad(format!(
            "A name or an id has at most {TEXT_BYTES_MAX} bytes, and no NUL."
        )));
    }
    let items = transfers
        .iter()
        .map(|env| env.item(Uuid::new_v4()))
        .collect::<serde_json::Result<Vec<_>>>()?;
    let uuids: Vec<String> = items.iter().map(|item| item.key.clone()).collect();
    let mut transaction = call.store().begin().await?;
    if let Some(key) = call.headers.get("idempotency-key") {
        let unfit = || {
            Problem::bad(format!("An Idempotency-Key has 1 to {KEY_BYTES_MAX} ASCII characters."))
        };
        let key = key
            .to_str()
            .ok()
            .filter(|key| (1..=KEY_BYTES_MAX).contains(&key.len()))
            .ok_or_else(unfit)?;
        let request = hex::encode(Sha256::digest(serde_json::to_vec(transfers)?));
        let expire =
            "DELETE FROM stepwell.transfer_keys WHERE created_at < now() - interval '90 days'";
        sqlx::query(expire).execute(&mut *transaction).await?;
        // A second request with this key waits here for the first to commit.
        let claim = sqlx::query_as(
            "INSERT INTO stepwell.transfer_keys AS k VALUES ($1, $2, $3, $4::text[]::uuid[])
             ON CONFLICT (user_name, key) DO UPDATE SET request = k.request
             RETURNING request, transfers::text[]",
        );
        let claim = claim.bind(&call.user.name).bind(key).bind(&request).bind(&uuids);
        let (first_request, first): (String, Vec<String>) =
            claim.fetch_one(&mut *transaction).await?;
        if first_request != request {
            return Err(Problem::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "This Idempotency-Key was used for another request.",
            ));
        } else if first != uuids {
            return Ok(first);
        }
    }
    stepwell::submit(&mut *transaction, &items).await?;
    transaction.commit().await?;
    Ok(uuids)
}

pub(super) async fn package(call: &Call) -> Result<Response> {
    let body: Value = serde_json::from_slice(&call.body).unwrap_or_default();
    let text = |name: &str| match &body[name] {
        Value::Number(number) => number.to_string(),
        value => value.as_str().unwrap_or_default().into(),
    };
    let path = body["path"]
        .as_str()
        .and_then(decoded)
        .ok_or_else(|| Problem::bad("Parameter \"path\" cannot be decoded."))?;
    let refused = |reason: &str| {
        let body =
            json!({ "error": true, "message": "Package cannot be created", "reason": reason });
        Ok((StatusCode::INTERNAL_SERVER_ERROR, Json(body)).into_response())
    };
    let kind = match body["type"].is_null() {
        true => Ok(Kind::Standard),
        false => Kind::named(&text("type")),
    };
    let (kind, auto_approve) =
        match (kind, body.get("auto_approve").map_or(Some(true), Value::as_bool)) {
            _ if text("name").trim().is_empty() || path.is_empty() => {
                return refused("it needs a name and a path");
            }
            (Err(unknown), _) => return refused(&unknown.to_string()),
            (_, None) => return refused("auto_approve is true or false"),
            (Ok(kind), Some(auto_approve)) => (kind, auto_approve),
        };
    let processing_config = match call.shared.settings.config_named(&text("processing_config")) {
        Ok(name) => name,
        Err(unknown) => return refused(&unknown.to_string()),
    };
    let env = Env {
        kind,
        needs_approval: !auto_approve,
        accession: text("accession"),
        access_system_id: text("access_system_id"),
        metadata_set_id: text("metadata_set_id"),
        processing_config,
        user: call.user.name.clone(),
        ..Env::default()
    };
    let uuid = submit(call, &[env.with_source(path.as_ref(), &text("name"))]).await?.pop();
    Ok((StatusCode::ACCEPTED, Json(json!({ "id": uuid }))).into_response())
}

/// It answers once the copies are whole. They go on if the client gives up.
pub(super) async fn start(call: &Call) -> Result<Response> {
    let all = |name: &'static str| {
        call.fields.iter().filter(move |(given, _)| given == name).map(|(_, value)| value)
    };
    let name = call.text("name");
    let mut sets = all("row_ids[]");
    if name.is_empty() {
        return Err(refusal("No transfer name provided."));
    }
    let mut transfers = Vec::new();
    for (number, path) in all("paths[]").filter(|path| !path.is_empty()).enumerate() {
        let path = decoded(path)
            .ok_or_else(|| Problem::bad("Parameter \"paths[]\" cannot be decoded."))?;
        let env = Env {
            kind: Kind::named(call.text("type")).unwrap_or_default(),
            needs_approval: true,
            accession: call.text("accession").into(),
            access_system_id: call.text("access_system_id").into(),
            metadata_set_id: sets.next().cloned().unwrap_or_default(),
            user: call.user.name.clone(),
            ..Env::default()
        };
        transfers.push(env.with_source(
            path.as_ref(),
            &if number == 0 { name.into() } else { format!("{name}_{}", number + 1) },
        ));
    }
    if transfers.len() > PATHS_MAX {
        return Err(Problem::bad(format!("One request has at most {PATHS_MAX} paths.")));
    }
    let uuids = submit(call, &transfers).await?;
    let mut last = None;
    for uuid in &uuids {
        let others = |problem: Problem| match uuids.len() {
            1 => problem,
            _ => Problem::new(
                problem.status(),
                format!("{} (the request's other paths are still taken in)", problem.message()),
            ),
        };
        last = Some(retrieved(call, uuid).await.map_err(others)?);
    }
    let last = last.ok_or_else(|| refusal("No path provided."))?;
    // Where it arrived, so that a replay gets the same answer after it has moved on.
    let arrived = call.shared.received(last.row.key.parse()?, &last.env);
    let path = names::readable(arrived) + if last.env.is_archive() { "" } else { "/" };
    ok(json!({ "message": "Copy successful.", "path": path }))
}

async fn retrieved(call: &Call, uuid: &str) -> Result<Unit> {
    let mut pause = Duration::from_millis(20);
    loop {
        let unit = Unit::find(call.store(), MACHINE, uuid)
            .await?
            .ok_or_else(|| refusal("The transfer was deleted."))?;
        if unit.status() == "FAILED" {
            return Err(refusal(format!(
                "Error copying source directory: {}",
                unit.row.status_message.as_deref().unwrap_or("cancelled")
            )));
        }
        // An approval must find it waiting.
        if unit.row.state != "retrieve"
            && (unit.row.state != "approve" || unit.row.status == Status::Waiting)
        {
            return Ok(unit);
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}

pub(super) async fn approve(call: &Call) -> Result<Response> {
    let directory = call.text("directory").trim_end_matches('/');
    let kind = call.field("type").unwrap_or("standard");
    if directory.is_empty() {
        return Err(refusal("Please specify a transfer directory."));
    } else if kind.is_empty() {
        return Err(refusal("Please specify a transfer type."));
    }
    let kind = Kind::named(kind).map_err(|_| refusal("Invalid transfer type."))?;
    let unable = || refusal("Unable to start the transfer.");
    let mut waiting = Unit::unapproved(call.store()).await?;
    waiting.retain(|unit| unit.env.kind == kind);
    let (exact, mut others): (Vec<_>, Vec<_>) =
        waiting.into_iter().partition(|unit| unit.directory(&call.shared).0 == directory);
    // A name alone will do, as long as only one transfer has it.
    others.retain(|unit| unit.env.name == directory);
    let [unit] = if exact.is_empty() { &others } else { &exact }.as_slice() else {
        return Err(unable());
    };
    match call.store().decide(MACHINE, &unit.row.key, "approve").await {
        Err(store::Error::Refused(_)) => Err(unable()),
        decided => ok(decided.map(|()| json!({ "message": APPROVED, "uuid": unit.row.key }))?),
    }
}

pub(super) async fn reingest(call: &Call) -> Result<Response> {
    let name = call.text("name").trim_end_matches('/');
    let of = call.text("uuid");
    if name.is_empty() || of.is_empty() {
        return Err(Problem::bad("\"name\" and \"uuid\" are required."));
    }
    let drop = Path::new("tmp").join(name);
    let is_one_part = Path::new(name).file_name() == Some(name.as_ref());
    let path = call.shared.processing.join(&drop);
    // A bare UUID names a copy that is under way.
    if !is_one_part
        || Uuid::try_parse(name).is_ok()
        || !tokio::fs::symlink_metadata(&path).await.is_ok_and(|found| found.is_dir())
    {
        return Err(refusal(format!(
            "Unable to move {name:.200?} for reingest: it is no directory in the processing \
             folder's tmp/."
        )));
    }
    let env = Env {
        name: names::trailing_uuid(name).map_or(name, |(stem, _)| stem).into(),
        kind: if tokio::fs::try_exists(path.join("bagit.txt")).await? {
            Kind::UnzippedBag
        } else {
            Kind::Standard
        },
        drop: Some(Raw(drop)),
        reingest_of: of.into(),
        user: call.user.name.clone(),
        ..Env::default()
    };
    let uuid = Uuid::new_v4();
    let mut transaction = call.store().begin().await?;
    env.submit_at(&mut transaction, uuid, "admit").await?;
    transaction.commit().await?;
    ok(json!({ "message": APPROVED, "reingest_uuid": uuid }))
}
