//! The routes that tell how units stand, and those that hide them from the lists.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use stepwell::{
    store::Status,
    web::{
        Problem, Result,
        axum::{
            Json,
            http::{StatusCode, header},
            response::{IntoResponse, Response},
        },
    },
};

use super::{Call, ok};
use crate::pipelines::transfer::{
    formats::kind::Kind,
    machines::{CREATE_SIP, INGEST, MACHINE, TO_BACKLOG, TO_SIP},
    operations::{
        jobs::{self, Job, Task},
        unit::Unit,
    },
};

async fn latest_job(call: &Call, unit: &Unit) -> Result<(String, Option<String>)> {
    let job = unit.jobs(call.store()).await?.pop();
    Ok(job.map_or(("Waiting for processing to start".into(), None), |job| (job.name, job.progress)))
}

pub(super) async fn status(call: &Call, machine: &str, uuid: &str) -> Result<Response> {
    let (kind, model) =
        if machine == MACHINE { ("transfer", "unitTransfer") } else { ("SIP", "unitSIP") };
    let Some(unit) = Unit::find(call.store(), machine, uuid).await? else {
        let body = json!({
            "error": true, "message": format!("Cannot fetch {model} with UUID {uuid}"), "type": kind
        });
        return Ok((StatusCode::BAD_REQUEST, Json(body)).into_response());
    };
    let (directory, name) = unit.directory(&call.shared);
    let (job, progress) = latest_job(call, &unit).await?;
    let mut body = json!({
        "type": kind,
        "uuid": uuid,
        "path": unit.path(&call.shared),
        "directory": directory,
        "name": name,
        "status": unit.status(),
        "microservice": job,
        "message": format!("Fetched status for {uuid} successfully."),
    });
    match unit.status() {
        "COMPLETE" if machine == MACHINE => {
            body["sip_uuid"] = json!(unit.env.sip_uuid);
            if !unit.env.remarks.is_empty() {
                body["remarks"] = json!(unit.env.remarks);
            }
        }
        "FAILED" => {
            body["reason"] = json!(
                unit.row.status_message.unwrap_or(format!("a person made it {}", unit.row.status))
            )
        }
        // It is put off, as on a full disk, and will go on by itself.
        "PROCESSING" if unit.row.status != Status::Running && unit.row.status_message.is_some() => {
            body["reason"] = json!(unit.row.status_message);
        }
        "PROCESSING" if progress.is_some() => body["progress"] = json!(progress),
        _ => {}
    }
    ok(body)
}

fn task_in_full(task: &Task) -> Value {
    let time = |time: Option<DateTime<Utc>>| time.map(|time| time.format("%FT%T").to_string());
    let duration = match task
        .started
        .zip(task.ended)
        .map(|(started, ended)| (ended - started).num_seconds())
    {
        None => json!(""),
        Some(0) => json!("< 1"),
        Some(seconds) => json!(seconds),
    };
    json!({
        "uuid": task.uuid,
        "exit_code": task.exit_code,
        "file_uuid": null,
        "file_name": "",
        "time_created": time(task.started),
        "time_started": time(task.started),
        "time_ended": time(task.ended),
        "duration": duration,
    })
}

pub(super) async fn jobs(call: &Call, uuid: &str) -> Result<Response> {
    let unit = match Unit::find(call.store(), MACHINE, uuid).await? {
        None => Unit::find(call.store(), INGEST, uuid).await?,
        found => found,
    };
    let unit = unit.ok_or_else(|| Problem::bad(format!("No jobs found for unit: {uuid}")))?;
    let fits = |field, prefix: &str, value: &str| {
        call.field(field)
            .map(|asked| asked.strip_prefix(prefix).unwrap_or(asked).trim())
            .is_none_or(|asked| asked.is_empty() || asked == value)
    };
    let task = |task: &Task| match call.field("detailed") {
        Some(_) => task_in_full(task),
        None => json!({ "uuid": task.uuid, "exit_code": task.exit_code }),
    };
    let shown = |job: Job| {
        let tasks: Value = job.tasks.iter().map(task).collect();
        let mut shown = json!({
            "uuid": job.uuid,
            "name": job.name,
            "status": job.status,
            "microservice": job.group,
            "link_uuid": job.link,
            "tasks": tasks
        });
        if let Some(progress) = job.progress {
            shown["progress"] = progress.into();
        }
        shown
    };
    let is_asked = |job: &Job| {
        fits("microservice", "Microservice:", job.group)
            && fits("name", "Job:", &job.name)
            && fits("link_uuid", "", &job.link.to_string())
    };
    ok(unit.jobs(call.store()).await?.into_iter().filter(is_asked).map(shown).collect())
}

pub(super) async fn task(call: &Call, given: &str) -> Result<Response> {
    let missing = || Problem::bad(format!("Task with UUID {given} does not exist"));
    let uuid = given.parse().map_err(|_| missing())?;
    let row = call
        .store()
        .item_by_id(jobs::item_of(uuid))
        .await?
        .filter(|row| [MACHINE, INGEST].contains(&&*row.machine));
    let jobs = Unit::of(row.ok_or_else(missing)?).jobs(call.store()).await?;
    ok(jobs
        .iter()
        .flat_map(|job| &job.tasks)
        .find(|task| task.uuid == uuid)
        .map(task_in_full)
        .ok_or_else(missing)?)
}

pub(super) async fn unapproved(call: &Call) -> Result<Response> {
    let units = Unit::unapproved(call.store()).await?;
    // As upstream. `ingest/waiting` has these too.
    let listed = units
        .iter()
        .filter(|unit| ![Kind::Maildir, Kind::Trim, Kind::Dataverse].contains(&unit.env.kind));
    let results: Value = listed
        .map(|unit| json!({
            "type": unit.env.kind, "directory": unit.directory(&call.shared).0, "uuid": unit.row.key
        }))
        .collect();
    ok(json!({ "message": "Fetched unapproved transfers successfully.", "results": results }))
}

pub(super) async fn waiting(call: &Call) -> Result<Response> {
    let mut results = Vec::new();
    for machine in [MACHINE, INGEST] {
        for unit in Unit::all(call.store(), machine, Status::Waiting, |unit| {
            (unit.status() == "USER_INPUT").then_some(unit)
        })
        .await?
        {
            let (directory, name) = unit.directory(&call.shared);
            let (job, _) = latest_job(call, &unit).await?;
            results.push(json!({
                "sip_directory": directory,
                "sip_uuid": unit.row.key,
                "sip_name": name,
                "microservice": job
            }));
        }
    }
    ok(json!({ "message": "Fetched units successfully.", "results": results }))
}

pub(super) async fn completed(call: &Call, machine: &str) -> Result<Response> {
    let results = Unit::all(call.store(), machine, Status::Finished, |unit| {
        (unit.status() == "COMPLETE").then_some(unit.row.key)
    })
    .await?;
    let units = if machine == MACHINE { "transfers" } else { "ingests" };
    ok(json!({ "message": format!("Fetched completed {units} successfully."), "results": results }))
}

pub(super) async fn hide(call: &Call, machine: &str, uuid: &str) -> Result<Response> {
    let is_over =
        |unit: &Unit| !unit.env.hidden && !["PROCESSING", "USER_INPUT"].contains(&unit.status());
    let Some(unit) = Unit::find(call.store(), machine, uuid).await?.filter(is_over) else {
        return Ok((StatusCode::CONFLICT, Json(json!({ "removed": false }))).into_response());
    };
    call.store().merge_env(unit.row.id, &json!({ "hidden": true })).await?;
    ok(json!({ "removed": true }))
}

pub(super) async fn hide_all(call: &Call, machine: &str) -> Result<Response> {
    let mut removed = Vec::new();
    for status in [Status::Finished, Status::Failed, Status::Cancelled] {
        let pick =
            |unit: Unit| (unit.status() != "REJECTED").then_some((unit.row.id, unit.row.key));
        for (id, uuid) in Unit::all(call.store(), machine, status, pick).await? {
            call.store().merge_env(id, &json!({ "hidden": true })).await?;
            removed.push(uuid);
        }
    }
    ok(json!({ "removed": removed }))
}

pub(super) fn config(call: &Call, name: &str) -> Response {
    let Ok(configuration) = call.shared.settings.configuration(name) else {
        let body = json!({
            "success": false, "error": format!("Processing configuration \"{name}\" not found")
        });
        return (StatusCode::NOT_FOUND, Json(body)).into_response();
    };
    let answer = if configuration.backlog { TO_BACKLOG } else { TO_SIP };
    let choice = format!(
        "<preconfiguredChoice><appliesTo>{CREATE_SIP}</appliesTo><goToChain>{answer}</goToChain>\
         </preconfiguredChoice>"
    );
    (
        [(header::CONTENT_TYPE, "text/xml")],
        format!(
            "<processingMCP><preconfiguredChoices>{choice}</preconfiguredChoices></processingMCP>\n"
        ),
    )
        .into_response()
}
