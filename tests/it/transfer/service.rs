//! A Storage Service as the source. It cannot run here, so a stand-in insists on each detail of its
//! calls.

use std::sync::Arc;

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use tokio::sync::Semaphore;

use super::*;
use crate::support::assert_has;

const PIPELINE: &str = "aaaaaaaa-0000-4000-8000-000000000000";
const SOURCE: &str = "bbbbbbbb-0000-4000-8000-000000000000";
const PROCESSING: &str = "cccccccc-0000-4000-8000-000000000000";

fn copy(root: &Path, body: &Value) -> Response {
    assert_eq!(
        [&body["origin_location"], &body["pipeline"]],
        [
            &json!(format!("/api/v2/location/{SOURCE}/")),
            &json!(format!("/api/v2/pipeline/{PIPELINE}/"))
        ]
    );
    let [source, destination] =
        ["source", "destination"].map(|field| body["files"][0][field].as_str().unwrap());
    let destination =
        root.join("processing").join(destination.strip_prefix("/var/shared/").unwrap());
    assert!(!source.starts_with('/') && source.ends_with("/.") != source.ends_with(".zip"));
    if source.ends_with("/.") || source == "hollow.zip" {
        std::fs::create_dir_all(destination.components().collect::<PathBuf>()).unwrap();
    }
    if source != "hollow.zip"
        && !Command::new("cp")
            .arg("-a")
            .arg(root.join("in").join(source))
            .arg(destination)
            .output()
            .unwrap()
            .status
            .success()
    {
        return (StatusCode::INTERNAL_SERVER_ERROR, "Rsync failed").into_response();
    }
    Json(json!({ "error": null, "message": "Files moved successfully" })).into_response()
}

/// Each copy waits for a permit.
fn stand_in(desk: &Desk, settings: &str) -> Arc<Semaphore> {
    let gate = Arc::new(Semaphore::new(0));
    let root = desk.path("");
    let permits = gate.clone();
    let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
        assert_eq!(headers["authorization"], "ApiKey dummy-user:dummy-key");
        let location = |uuid: &str, path| {
            json!({
                "uuid": uuid,
                "path": path,
                "resource_uri": format!("/api/v2/location/{uuid}/"),
                "description": null
            })
        };
        let page = |next: Value, location| {
            Json(json!({ "meta": { "next": next, "limit": 1 }, "objects": [location] }))
                .into_response()
        };
        let asked = uri.to_string().replace(PIPELINE, "P").replace(PROCESSING, "CP");
        match asked.strip_prefix("/api/v2/").unwrap() {
            "pipeline/P/" => Json(json!({
                "uuid": PIPELINE, "resource_uri": format!("/api/v2/pipeline/{PIPELINE}/")
            }))
            .into_response(),
            "location/?pipeline__uuid=P&purpose=TS&offset=0" => {
                page(json!("more"), location("dddddddd-0000-4000-8000-000000000000", "/other"))
            }
            "location/?pipeline__uuid=P&purpose=TS&offset=1" => {
                page(Value::Null, location(SOURCE, "/home"))
            }
            "location/?pipeline__uuid=P&purpose=CP&offset=0" => {
                page(Value::Null, location(PROCESSING, "/var/shared"))
            }
            "location/default/TS" => {
                Redirect::temporary(&format!("/api/v2/location/{SOURCE}/")).into_response()
            }
            "location/CP/" => {
                permits.acquire().await.unwrap().forget();
                copy(&root, &serde_json::from_str(&body).unwrap())
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    };
    let listener = desk.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let access = format!(
        "url = 'http://{}'\nuser = 'dummy-user'\napi_key = 'dummy-key'",
        listener.local_addr().unwrap()
    );
    desk.write(
        "stepwell.toml",
        format!(
            "[transfer]\npipeline = '{PIPELINE}'\n[transfer.storage_service]\n{access}\n{settings}"
        ),
    );
    desk.runtime.spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
    gate
}

#[test]
fn a_slow_copy_is_a_visible_job_under_its_own_cap_and_is_checked_when_it_ends() {
    let desk = Desk::new();
    let gate = stand_in(&desk, "");
    desk.write("in/box/a.txt", "a");
    sh(&desk, "cd in; python3 -m zipfile -c box.zip box");
    let server = Server::start(&desk, "");
    let paths =
        ["box", &format!("{SOURCE}:/home/box/"), "box.zip", "box", "box", "hollow.zip", "absent"];
    let uuids = paths.map(|path| server.create(path, json!({})));
    wait_until("it copies", || {
        server.get(&format!("transfer/status/{}", uuids[0]))["progress"]
            == "the Storage Service is copying"
    });
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'running'", "4");
    uuids
        .iter()
        .for_each(|uuid| assert_eq!(server.jobs(uuid), ["Retrieve transfer source: PROCESSING"]));

    gate.add_permits(100);
    uuids[..5]
        .iter()
        .for_each(|uuid| assert_eq!(files(&server.stored(uuid), "objects"), ["a.txt"]));
    assert_has(&server.failed(&uuids[5]), "hollow.zip is a folder");
    assert_has(
        &server.failed(&uuids[6]),
        "cannot copy absent/.: the Storage Service said \"Rsync failed\"",
    );
    assert_eq!(server.jobs(&uuids[5]), ["Retrieve transfer source: FAILED"]);
}

#[test]
fn a_copy_that_outlasts_its_timeout_fails() {
    let desk = Desk::new();
    let _gate = stand_in(&desk, "copy_timeout = '1s'");
    assert_has(&desk.run("run transfer box").exits(1), "did not finish its copy within 1s");
}
