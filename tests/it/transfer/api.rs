//! The routes, their refusals, and approvals.

use super::*;
use crate::support::assert_has;

#[test]
fn a_transfer_is_visible_at_once_and_its_details_reach_the_mets() {
    let desk = desk("");
    desk.write("in/box/a.txt", "a");
    let server = Server::start(&desk, "");
    desk.ok("pause transfer");
    let details = json!({
        "name": "Montréal <&>",
        "accession": "2026/\"1\"",
        "access_system_id": "atom-7",
        "metadata_set_id": "set-3",
        "processing_config": "automated"
    });
    let uuid = server.create("box", details);
    let first = server.get(&format!("transfer/status/{uuid}"));
    assert_eq!(
        [&first["status"], &first["microservice"], &first["name"]],
        ["PROCESSING", "Retrieve transfer source", "Montreal____"]
    );
    assert_eq!(server.jobs(&uuid), ["Retrieve transfer source: PROCESSING"]);
    assert_eq!(
        server.send(server.request(Method::DELETE, &format!("transfer/{uuid}/delete/"))).0,
        409
    );

    desk.ok("resume --all");
    let stored = server.stored(&uuid);
    let jobs = server.jobs(&uuid);
    for kept in [
        "LABEL=\"Montréal &lt;&amp;&gt;\"",
        "ID\">2026/&quot;1&quot;<",
        ">atom-7<",
        ">set-3<",
        ">automated<",
        "<premis:agentName>robot<",
        &uuid,
    ] {
        assert_has(&read(&stored, METS), kept);
    }
    assert_eq!(
        (jobs.len(), jobs.iter().filter(|job| job.ends_with("COMPLETE")).count()),
        (8, 8),
        "{jobs:?}"
    );
    assert!(!jobs.concat().contains("Identify") && !jobs.concat().contains("Extract"));
    assert_eq!(
        (
            desk.read("in/box/a.txt").as_str(),
            sh(&desk, "ls processing/currentlyProcessing; stat -c %h in/box/a.txt").trim()
        ),
        ("a", "1")
    );

    let found = server.get(&format!("v2beta/jobs/{uuid}/?link_uuid=307edcde-ad10-401c-92c4-652917c993ed&name=Job: Generate METS.xml document&detailed"));
    let task = &found[0]["tasks"][0];
    assert_eq!(
        (task, &task["exit_code"], task["time_ended"].as_str().unwrap().len()),
        (&server.get(&format!("v2beta/task/{}", task["uuid"].as_str().unwrap())), &json!(0), 19)
    );
    assert_eq!(server.get(&format!("v2beta/jobs/{uuid}?microservice=none")), json!([]));
    assert_eq!(server.get("transfer/completed/")["results"], json!([uuid]));
    assert_eq!(
        server.send(server.request(Method::DELETE, "transfer/delete")).1,
        json!({ "removed": [uuid] })
    );
    assert_eq!(server.get("transfer/completed")["results"], json!([]));
    assert!(
        inspected(&stored)
            .is_none_or(|files| files["objects/a.txt"]["events"][1] == "registration: success")
    );
}

#[test]
fn mistakes_get_archivematicas_answers() {
    let desk = desk("");
    let server = Server::start(&desk, "--no-worker");
    let said =
        |(status, body): (u16, Value)| format!("{status} {}", body["message"].as_str().unwrap());
    let (plain, none) = (
        |method, path: &str| server.console.request(method, &format!("/api/{path}")),
        "00000000-0000-4000-8000-000000000000",
    );
    let get = |path: &str| server.send(server.request(Method::GET, path));
    desk.ok("users add reader --role viewer");
    let reader = desk.run("users api-key reader").stdout;
    let answers = [
        (server.send(plain(Method::GET, "transfer/approve")), "405 "),
        (server.send(plain(Method::GET, "transfer/unapproved")), "403 API key not valid."),
        (
            server.send(plain(
                Method::GET,
                &format!("transfer/unapproved?username=reader&api_key={}", server.key),
            )),
            "403 API key",
        ),
        (
            server.send(plain(
                Method::GET,
                &format!("transfer/unapproved?username=reader&api_key={}", reader.trim()),
            )),
            "200 ",
        ),
        (
            server.send(
                plain(Method::POST, "transfer/approve")
                    .form(&[("username", "reader"), ("api_key", reader.trim())]),
            ),
            "403 This takes the role",
        ),
        (
            server.send(server.request(Method::POST, "v2beta/package/").body("{")),
            "400 Parameter \"path\" cannot be decoded.",
        ),
        (server.send(server.creation("", json!({}))), "500 Package cannot be created"),
        (
            server.send(server.creation("a", json!({ "type": "tape" }))),
            "500 Package cannot be created",
        ),
        (
            server.send(server.creation("a", json!({ "auto_approve": "no" }))),
            "500 Package cannot be created",
        ),
        (server.send(server.creation("a", json!({ "name": "\0" }))), "400 A name"),
        (get("v2beta/package"), "501 Stepwell does not support GET /api/v2beta/package"),
        (server.form("ingest/reingest/approve", &[]), "501 Stepwell does not support"),
        (get(&format!("ingest/status/{none}")), "400 Cannot fetch unitSIP with UUID 0"),
        (get(&format!("v2beta/jobs/{none}")), "400 No jobs found for unit: 0"),
        (get(&format!("v2beta/task/{none}")), "400 Task with UUID 0"),
        (server.form("transfer/start_transfer/", &[]), "500 No transfer name provided."),
        (server.form("transfer/start_transfer/", &[("name", "a")]), "500 No path provided."),
        (server.form("transfer/approve", &[]), "500 Please specify a transfer directory."),
        (
            server.form("transfer/approve", &[("directory", "a"), ("type", "tape")]),
            "500 Invalid transfer type.",
        ),
        (
            server.form("transfer/approve", &[("directory", "a")]),
            "500 Unable to start the transfer.",
        ),
        (
            server.form("transfer/reingest", &[("name", "a")]),
            "400 \"name\" and \"uuid\" are required.",
        ),
        (
            server.form("transfer/reingest", &[("name", "../../in"), ("uuid", none)]),
            "500 Unable to move",
        ),
    ];
    answers.into_iter().for_each(|(answer, expected)| assert_has(&said(answer), expected));
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
    assert_eq!(
        server.console.send(server.request(Method::GET, "ingest/waiting")).headers["x-archivematica-version"],
        "1.19.0"
    );
    assert_eq!(get("processing-configuration/none").0, 404);
}

#[test]
fn approvals_outlast_a_restart_and_are_given_once() {
    let desk = desk("");
    ["a", "b", "c"].iter().for_each(|name| desk.write(&format!("in/{name}/f.txt"), name));
    sh(&desk, "cd in/c; python3 -m zipfile -c ../c.zip f.txt");
    let server = Server::start(&desk, "--concurrency 1");
    let location =
        server.get("v2/location/?purpose=TS")["objects"][0]["uuid"].as_str().unwrap().to_owned();
    let start = |kind, paths: &[&str]| {
        let paths: Vec<_> =
            paths.iter().map(|path| encoded(format!("{location}:{path}"))).collect();
        let fields: Vec<_> = [("name", "same"), ("type", kind)]
            .into_iter()
            .chain(paths.iter().map(|path| ("paths[]", path.as_str())))
            .collect();
        server.form("transfer/start_transfer/", &fields)
    };
    let (status, missing) = start("standard", &["no-such-dir"]);
    assert_has(
        &format!("{status} {missing}"),
        "500 {\"error\":true,\"message\":\"Error copying source directory: there is no \
         \\\"no-such-dir",
    );
    let path = start("standard", &["a", desk.path("in/b").to_str().unwrap()]).1["path"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(path.ends_with('/') && path.contains("/same_2-"));
    // As a hook of automation-tools does.
    std::fs::write(path + "hooked.txt", "hooked").unwrap();
    let zip = start("zipfile", &["c.zip"]).1["path"].as_str().unwrap().to_owned();
    let refused = server.create("a", json!({ "auto_approve": false }));
    assert_eq!(server.rested(&refused)["microservice"], "Approve standard transfer");

    let server = server.kill_and_restart("--concurrency 1");
    assert_eq!(server.get("ingest/waiting")["results"].as_array().unwrap().len(), 4);
    desk.ok(&format!("decide transfer {refused} reject"));
    let waiting = server.unapproved();
    assert!(zip.ends_with(waiting[2]["directory"].as_str().unwrap()));
    let approve = |unit: &Value| {
        server.form(
            "transfer/approve/",
            &["type", "directory"].map(|field| (field, unit[field].as_str().unwrap())),
        )
    };
    for (unit, objects) in
        waiting.iter().zip([&["f.txt"][..], &["f.txt", "hooked.txt"], &["f.txt"]])
    {
        assert_eq!((&approve(unit).1["uuid"], approve(unit).0), (&unit["uuid"], 500));
        assert_eq!(files(&server.stored(unit["uuid"].as_str().unwrap()), "objects"), objects);
    }
    assert_eq!(
        (
            &server.rested(&refused)["status"],
            desk.read(&format!("processing/rejected/t-{refused}/f.txt")).as_str()
        ),
        (&json!("REJECTED"), "a")
    );
}

#[test]
fn the_backlog_is_a_setting_and_a_stored_package_can_be_reingested() {
    let desk = desk("backlog = true");
    desk.write("in/box/a b.txt", "a");
    let server = Server::start(&desk, "");
    let (status, refusal) =
        server.send(server.creation("box", json!({ "processing_config": "unheard of" })));
    assert_has(&format!("{refusal}"), "no processing configuration");
    assert!(status >= 400);
    let uuid = server.create("box", json!({}));
    let backlogged = server.stored(&uuid);
    assert_eq!(
        (&backlogged, &server.rested(&uuid)["sip_uuid"]),
        (&desk.path(format!("packages/originals/t-{uuid}")), &json!("BACKLOG"))
    );
    assert_has(&read(&backlogged, "bag-info.txt"), &format!("External-Identifier: {uuid}"));
    assert_has(&read(&backlogged, METS), "placement in backlog");
    assert_eq!(
        server.rested(&server.create("box", json!({ "processing_config": "automated" })))["type"],
        "SIP"
    );

    sh(&desk, "mkdir -p processing/tmp; cp -r packages/originals/t-* processing/tmp/");
    let (_, reply) =
        server.form("transfer/reingest", &[("name", &format!("t-{uuid}")), ("uuid", &uuid)]);
    let again = server.stored(reply["reingest_uuid"].as_str().unwrap());
    assert_eq!(
        (files(&again, "objects"), read(&again, &METS.replace(".xml", "_1.xml"))),
        (vec!["a_b.txt".into()], read(&backlogged, METS))
    );
    assert_has(&read(&again, METS), &format!("\"Reingest of\">{uuid}"));
}

#[test]
fn amclient_browses_approves_and_hides() {
    let desk = desk("");
    desk.write("in/日本語/é.txt", "a");
    let server = Server::start(&desk, "");
    let Some(locations) = server.amclient("list_storage_locations", json!({})) else { return };
    let (call, source) = (
        |method, fields| server.amclient(method, fields).unwrap(),
        &locations["objects"][0]["uuid"],
    );
    assert_eq!(
        call(
            "transferables",
            json!({
                "transfer_source": source, "transfer_path": ""
            })
        )["directories"],
        json!(["日本語"])
    );
    assert_eq!(
        call(
            "transferables",
            json!({
                "transfer_source": source, "transfer_path": "日本語"
            })
        )["entries"],
        json!(["é.txt"])
    );
    assert_has(
        call("get_processing_config", json!({ "processing_config": "default" })).as_str().unwrap(),
        "61cfa825",
    );

    let uuid = server.create("日本語", json!({ "auto_approve": false }));
    server.rested(&uuid);
    let directory = &call("unapproved_transfers", json!({}))["results"][0]["directory"];
    assert_eq!(
        call(
            "approve_transfer",
            json!({ "transfer_type": "standard", "transfer_directory": directory })
        )["uuid"],
        uuid
    );
    server.stored(&uuid);
    assert_eq!(
        call("get_jobs", json!({ "unit_uuid": uuid }))[0]["link_uuid"],
        "b3843201-3c52-4124-a7ee-16faaccf24b9"
    );
    assert_eq!(
        call("close_completed_ingests", json!({}))["close_succeeded"].as_array().unwrap().len(),
        1
    );
}
