//! Copying from a source: its bounds, its failures and its resumption.

use super::*;
use crate::support::{Running, assert_has, s3::S3};

const EARLIER: &str = "SELECT substring(output from '(\\d+) bytes were there')::bigint
    FROM stepwell.history WHERE output LIKE 'Copied%'";

#[test]
fn nothing_outside_a_source_is_read() {
    let desk = desk("");
    desk.write("secret/key.txt", "secret");
    desk.write("in/box/a.txt", "a");
    sh(
        &desk,
        "ln -s ../secret in/link; ln -s ../../secret in/box/folder; ln -s ../../secret/key.txt \
         in/box/file; mkfifo in/box/pipe",
    );
    let server = Server::start(&desk, "");
    let secret = desk.path("secret").display().to_string();
    let paths = [
        ("../secret", "`..`"),
        ("link", "leads out of its source"),
        (&secret, "there is no"),
        ("box/a.txt", "a single file"),
        ("00000000-0000-4000-8000-000000000000:box", "there is no source"),
    ];
    paths.iter().for_each(|(path, cause)| {
        assert_has(&server.failed(&server.create(path, json!({}))), cause)
    });
    let stored = server.stored(&server.create("box", json!({})));
    assert_eq!(
        (
            files(&stored, "objects"),
            read(&stored, "data/logs/removedFiles.log").matches("a link or device").count()
        ),
        (vec!["a.txt".into()], 3)
    );

    let location =
        server.get("v2/location")["objects"][0]["resource_uri"].as_str().unwrap()[5..].to_owned();
    let browse = |path: &str| {
        server
            .send(server.request(Method::GET, &format!("{location}browse/?path={}", encoded(path))))
    };
    assert_eq!([browse("..").0, browse("link").0], [400, 400]);
    assert_eq!(browse("").1["entries"], json!([encoded("box")]));
    assert_eq!(
        server
            .console
            .api(&server.key, "/items", json!({ "machine": "transfer", "inputs": [secret] }))
            .0,
        400
    );
    assert_eq!(sh(&desk, "grep -rlx secret packages processing || true"), "");
}

#[test]
fn a_full_disk_fails_the_copy_and_a_retry_goes_on_from_there() {
    let desk = desk("");
    let large: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(3 << 20).collect();
    [("1", &b"one"[..]), ("2", &large), ("3", b"three")]
        .iter()
        .for_each(|(name, bytes)| desk.write(&format!("in/box/{name}"), bytes));
    let server = Server::start(&desk, "--no-worker");
    let uuid = server.create("box", json!({ "auto_approve": false }));
    // A limit on file size fails a write as a full disk does.
    let cramped =
        Running::start(&mut desk.shell("trap '' XFSZ; ulimit -f 2048; exec stepwell worker"));
    assert_has(&server.failed(&uuid), "cannot copy 2: File too large");
    assert!(server.unapproved().is_empty());
    drop(cramped);

    desk.ok("retry transfer");
    desk.run("run transfer").exits(3);
    assert!(desk.sql(EARLIER).parse::<u64>().unwrap() >= 1 << 20);
    desk.ok(&format!("decide transfer {uuid} approve"));
    desk.ok("run transfer");
    assert!(std::fs::read(server.stored(&uuid).join("data/objects/2")).unwrap() == large);
}

#[test]
fn a_source_that_stalls_fails_the_transfer() {
    let desk = Desk::new();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let s3 = format!(
        "[s3]\nendpoint = 'http://{}'\naccess_key_id = 'dummy'\nsecret_access_key = 'dummy'",
        silent.local_addr().unwrap()
    );
    desk.write(
        "stepwell.toml",
        format!("[transfer]\nsources = ['s3://archive']\nstall = '2s'\n{s3}"),
    );
    let server = Server::start(&desk, "");
    assert_has(
        &server.failed(&server.create("box", json!({}))),
        "the copy stalled: nothing came for 2s",
    );
}

#[test]
fn many_transfers_of_one_name_all_finish_although_the_server_is_killed_in_mid_copy() {
    const WAVE: usize = crate::support::sized(30, 100);
    const LARGE: usize = WAVE + WAVE / 2;
    let desk = desk("");
    (0..3 * WAVE).for_each(|number| desk.write(&format!("in/{number}/a.txt"), number.to_string()));
    sh(&desk, "cd in; for n in $(seq 0 19); do tar czf $n/a.tgz -C $n a.txt; done");
    sh(&desk, &format!("truncate -s 300M in/{LARGE}/large"));
    let submit = |server: &Server, first: usize| -> Vec<String> {
        let send = |number: usize| {
            let path = if number < 20 { format!("{number}/a.tgz") } else { number.to_string() };
            let request = server.creation(&path, json!({})).header("idempotency-key", number);
            async {
                request.send().await.unwrap().json::<Value>().await.unwrap()["id"]
                    .as_str()
                    .unwrap()
                    .into()
            }
        };
        desk.runtime.block_on(futures_util::future::join_all((first..first + WAVE).map(send)))
    };
    let server = Server::start(&desk, "");
    let mut uuids = submit(&server, 0);
    desk.ok("pause transfer retrieve");
    uuids.extend(submit(&server, WAVE));
    desk.ok("resume --all");
    let partial =
        desk.path(format!("processing/currentlyProcessing/{}/arriving/large", uuids[LARGE]));
    wait_until("the large copy is under way", || {
        partial.metadata().is_ok_and(|file| file.len() > 0)
    });
    let server = server.kill_and_restart("");

    assert_eq!(submit(&server, WAVE), uuids[WAVE..]);
    assert_eq!(
        server.send(server.creation("other", json!({})).header("idempotency-key", WAVE)).0,
        422
    );
    uuids.extend(submit(&server, 2 * WAVE));
    for (number, uuid) in uuids.iter().enumerate() {
        assert_eq!(read(&server.stored(uuid), "data/objects/a.txt"), number.to_string());
    }
    assert_eq!(
        sh(&desk, "ls -A packages | wc -l; ls processing/currentlyProcessing").trim(),
        (3 * WAVE).to_string()
    );
    assert_has(&desk.events(&uuids[LARGE]), "submitted crashed succeeded");
    assert_eq!(desk.sql(&format!("SELECT max(kept) > 0 FROM ({EARLIER}) copies (kept)")), "t");
}

#[test]
fn transfers_come_from_s3_and_are_stored_there() {
    let desk = Desk::new();
    let Some(s3) = S3::start(&desk) else { return };
    desk.write(
        "stepwell.toml",
        format!(
            "[transfer]\nsources = ['s3://archive/in']\nstore = 's3://archive/aips'\n{}",
            s3.settings
        ),
    );
    desk.write("a.txt", "zipped");
    sh(&desk, "python3 -m zipfile -c x.zip a.txt");
    let objects = [
        ("in/box/é 1.txt", b"one".to_vec()),
        ("in/box/deep/large", vec![7; 20 << 20]),
        ("in/box/empty", Vec::new()),
        ("in/x.zip", std::fs::read(desk.path("x.zip")).unwrap()),
    ];
    s3.put(objects.map(|(key, bytes)| (key.into(), bytes)));
    desk.ok("db migrate");
    Running::start(&mut desk.shell("trap '' XFSZ; ulimit -f 2048; exec stepwell run transfer box"))
        .finish()
        .exits(1);
    desk.ok("retry transfer");
    desk.ok("run transfer s3://archive/in/box x.zip");
    assert_eq!(
        desk.sql(&format!("SELECT count(*), max(kept) >= 1 << 20 FROM ({EARLIER}) copies (kept)")),
        "2|t"
    );

    s3.keys("aips")
        .iter()
        .for_each(|key| desk.write(&key.replace("aips", "packages"), s3.get(key)));
    assert_eq!(files(&package(&desk, "box"), "objects"), ["deep/large", "e_1.txt", "empty"]);
    assert_eq!(read(&package(&desk, "x"), "data/objects/a.txt"), "zipped");
    assert!(inspected(&package(&desk, "box")).is_none_or(
        |files| files["objects/e_1.txt"]["original"] == "%transferDirectory%objects/é 1.txt"
    ));
    let server = Server::start(&desk, "--no-worker");
    let location =
        server.get("v2/location")["objects"][0]["resource_uri"].as_str().unwrap()[5..].to_owned();
    assert_eq!(
        server.get(&format!("{location}browse"))["entries"],
        json!([encoded("box"), encoded("x.zip")])
    );
}
