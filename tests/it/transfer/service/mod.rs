//! A Storage Service as the source.

mod stand_in;

use super::*;
use crate::support::{assert_has, test_data};
use stand_in::{PIPELINE, SOURCE, StandIn};

/// With a service that copies at once.
fn desk_after(script: &str) -> Desk {
    let desk = Desk::new();
    StandIn::start(&desk, 1, "").gate.add_permits(100);
    sh(&desk, &format!("mkdir deposits; cd deposits; {script}"));
    desk
}

#[test]
fn the_stand_in_gives_the_recorded_replies() {
    let Some(folder) = test_data("archivematica/storage-service") else { return };
    let desk = Desk::new();
    desk.write("deposits/letters/Letter to the harbour.txt", [b'a'; 62]);
    desk.write("deposits/letters/Marées (mars).csv", [b'a'; 31]);
    desk.write("deposits/letters/metadata/metadata.csv", "");
    sh(
        &desk,
        r#"mkdir outside; cd deposits; mkdir links rawname; touch single.txt letters.zip
           echo a > links/a.txt; ln -s a.txt links/b.txt; ln -s ../outside outlink
           touch "rawname/$(printf '\351')""#,
    );
    let [one, many] = [1, 23].map(|sources| StandIn::start(&desk, sources, ""));
    one.gate.add_permits(100);
    let client = stepwell::kit::http::Client::default();
    let client = desk.runtime.block_on(client.get()).unwrap();
    let mut compared = 0;
    for file in folder.read_dir().unwrap().flatten() {
        let name = file.file_name().into_string().unwrap();
        if name.starts_with("setup-") {
            continue;
        }
        let recorded: Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
        let [request, response] = [&recorded["request"], &recorded["response"]];
        let service = if name.contains("-of-2") { &many } else { &one };
        let url = format!("{}{}", service.url, request["target"].as_str().unwrap());
        let mut call = client.get(&url);
        if let Some(destination) = request["body"]["files"][0]["destination"].as_str() {
            let parent = Path::new(destination).parent().unwrap().strip_prefix("/srv/storage");
            let mode = if name.contains("permission") { 755 } else { 775 };
            sh(&desk, &format!("mkdir -p -m {mode} {}", parent.unwrap().display()));
            call = client.post(&url).json(&request["body"]);
        }
        let key = request["headers"]["Authorization"].as_str().unwrap();
        let reply = desk.runtime.block_on(call.header("authorization", key).send()).unwrap();
        assert_eq!(reply.status().as_u16(), response["status"], "{name}");
        let target = reply.headers().get("location").map(|target| target.to_str().unwrap());
        assert_eq!(target, response["headers"]["Location"].as_str(), "{name}");
        let text = desk.runtime.block_on(reply.text()).unwrap();
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        assert_eq!(body, response["body"], "{name}");
        compared += 1;
    }
    assert_eq!(compared, 22);
}

#[test]
fn a_slow_copy_is_a_visible_job_under_its_own_cap() {
    let desk = Desk::new();
    let service = StandIn::start(&desk, 23, "");
    desk.write("deposits/box/a.txt", "a");
    desk.write("deposits/deep/crate/a.txt", "a");
    sh(&desk, "cd deposits; python3 -m zipfile -c box.zip box");
    let server = Server::start(&desk, "");
    let in_full = format!("{SOURCE}:/srv/storage/deposits/box/");
    let in_last_source = "dddddddd-0031-4000-8000-000000000000:crate";
    let paths = ["box", &in_full, "box.zip", "box", in_last_source];
    let uuids = paths.map(|path| server.create(path, json!({})));
    wait_until("it copies", || {
        server.get(&format!("transfer/status/{}", uuids[0]))["progress"]
            == "the Storage Service is copying"
    });
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'running'", "4");
    for uuid in &uuids {
        assert_eq!(server.jobs(uuid), ["Retrieve transfer source: PROCESSING"]);
    }

    service.gate.add_permits(100);
    for uuid in &uuids {
        assert_eq!(files(&server.stored(uuid), "objects"), ["a.txt"]);
    }
}

#[test]
fn a_mistyped_path_and_a_link_out_of_the_source_fail_at_once_with_their_cause() {
    let desk = desk_after(
        "mkdir hollow.zip ../outside; touch single.txt ../outside/a.txt; ln -s ../outside outlink",
    );
    let server = Server::start(&desk, "");
    for (path, cause) in [
        ("absent", "there is no \"absent\" in the source Deposits"),
        ("absent.zip", "there is no \"absent.zip\""),
        ("single.txt", "single.txt is a single file"),
        ("hollow.zip", "hollow.zip is a folder"),
        ("outlink", "outlink leads out of its source, by a link"),
    ] {
        let uuid = server.create(path, json!({}));
        assert_has(&server.failed(&uuid), cause);
        assert_eq!(server.jobs(&uuid), ["Retrieve transfer source: FAILED"]);
    }
    assert_eq!(desk.sql("SELECT max(attempt) FROM stepwell.items"), "1");
}

#[test]
fn links_that_it_skips_are_recorded_and_a_folder_that_it_cannot_list_is_copied() {
    let desk = desk_after(
        r#"mkdir -p box/in odd; echo a > box/a.txt; ln -s ../a.txt box/in/b.txt; ln -s in box/twin
           echo a > odd/a.txt; ln -s nowhere odd/broken"#,
    );
    let server = Server::start(&desk, "");
    let [linked, odd] = ["box", "odd"].map(|path| server.stored(&server.create(path, json!({}))));
    let log = read(&linked, "data/logs/removedFiles.log");
    assert_has(&log, "in/b.txt");
    assert_has(&log, "twin");
    assert_eq!(log.lines().count(), 2, "{log}");
    assert_eq!(files(&odd, "objects"), ["a.txt"]);
}

#[test]
fn a_copy_that_outlasts_its_timeout_fails() {
    let desk = Desk::new();
    StandIn::start(&desk, 1, "copy_timeout = '3s'");
    desk.write("deposits/box/a.txt", "a");
    assert_has(&desk.run("run transfer box").exits(1), "did not finish its copy within 3s");
}

#[test]
fn doctor_tries_the_key_the_pipeline_and_the_processing_folder() {
    let desk = desk_after("mkdir -p ../processing/tmp ../elsewhere/watchedDirectories");
    desk.ok("db migrate");
    let settings = desk.read("stepwell.toml");
    assert!(!desk.run("doctor").stdout.contains("Storage Service"));
    for (right, wrong, cause) in [
        ("dummy-key", "dummy-wrong", "api_key of [transfer.storage_service] are refused"),
        (PIPELINE, SOURCE, "knows no pipeline"),
        ("[transfer]\n", "[transfer]\nprocessing = 'elsewhere'\n", "is not [transfer] processing"),
    ] {
        desk.write("stepwell.toml", settings.replace(right, wrong));
        assert_has(&desk.run("doctor").exits(1), cause);
    }
}
