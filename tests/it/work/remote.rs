//! Bags from S3 and the web, and originals staged to S3.

use std::{
    io::Read,
    sync::{Arc, Mutex},
};

use axum::{Router, response::Redirect, routing::get};
use stepwell::kit::digest::{self, Algorithm};
use tokio::io::AsyncWriteExt;

use super::{bags::*, hyrax::depositing};
use crate::support::{Desk, assert_has, console::between, s3::S3};

#[test]
fn zipped_and_unzipped_bags_come_from_s3_and_their_originals_are_staged_there() {
    let desk = Desk::new();
    let Some(s3) = S3::start(&desk) else { return };
    desk.write("stepwell.toml", format!("{}[work]\nstaging = 's3://archive/staged'", s3.settings));
    let unzipped = |export: Export| {
        export
            .files()
            .into_iter()
            .map(|(name, bytes)| (format!("in/1962/renamed + é/{name}"), bytes))
    };
    s3.put(unzipped(Export::new("loose").with("content.zip", "not a bag")));
    s3.put([
        ("in/packed.ZIP".into(), zipped("wrapper/", &Export::new("packed").files())),
        ("inbox/other.zip".into(), vec![0]),
    ]);
    assert_has(&desk.ok("works preflight s3://archive/in"), "2 bags: 2 without defects");
    desk.ok("run work s3://archive/in/");
    assert_eq!(names_in(&desk, "repository"), [".staging", "loose", "packed"]);
    assert_eq!(s3.get(&s3.keys("staged/packed")[0]), b"the scan of packed");
    assert_has(&desk.ok("run work s3://archive/in s3://archive/in/packed.ZIP"), "2 already known");

    s3.put(unzipped(Export::new("loose").with("content.zip", "another")));
    s3.put([(
        "in/packed.ZIP".into(),
        zipped("", &Export::new("packed").with("workflowMetadata.yml", "destroyed: true").files()),
    )]);
    assert_has(&desk.ok("run work s3://archive/in"), "2 restarted");
    assert_eq!(
        (desk.read("repository/loose/loose_content.zip").as_str(), desk.at("packed").as_str()),
        ("another", "rejected|finished")
    );
    assert_eq!((s3.keys("staged/loose").len(), s3.keys("staged/packed").len()), (2, 0));

    let plain = bagged([("scan.txt", "a")]).into_iter();
    s3.put(plain.map(|(name, bytes)| (format!("plain/letters/{name}"), bytes)));
    for visibility in ["open", "restricted"] {
        let info = format!("Title: Letters\nVisibility: {visibility}");
        s3.put([("plain/letters/bag-info.txt".into(), info.into())]);
        desk.ok("run work s3://archive/plain");
        assert_eq!(published(&desk, "letters")["visibility"], visibility);
    }

    let printed = desk
        .run("submit work s3://archive/empty s3://absent/x s3://archive/a/../b ftp://x")
        .exits(1);
    ["holds no bag", "no such bucket", "S3 address cannot be read", "ftp:// is not supported"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    desk.write("stepwell.toml", s3.settings.replace("dummy-secret", "mistyped"));
    assert_has(&desk.run("submit work s3://archive/in").exits(1), "S3 refused access");
    desk.write("stepwell.toml", s3.settings.split("access_key_id").next().unwrap());
    assert_has(&desk.run("submit work s3://archive/in").exits(1), "S3 has no credentials");
}

#[test]
fn a_bag_comes_from_a_url_and_is_staged_to_a_folder() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nstaging = 'staged'");
    desk.write("staged/w/notes.txt", "someone else's");
    let bag = Arc::new(Mutex::new(zipped("", &Export::new("w").files())));
    let served = bag.clone();
    let routes = Router::new()
        .route("/w.zip", get(Redirect::to("/stored")))
        .route("/stored", get(async move || served.lock().unwrap().clone()));
    let listener = desk.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let host = listener.local_addr().unwrap();
    desk.runtime.spawn(async { axum::serve(listener, routes).await });

    // This server gives no version, so the bag is taken for changed each time.
    for content in ["the scan of w", "the scan of x"] {
        *bag.lock().unwrap() = zipped("", &Export::new("w").with("content.txt", content).files());
        desk.ok(&format!("run work http://{host}/w.zip"));
        let staged = format!("{}-w_content.txt", &sha256(content)[..16]);
        assert_eq!(names_in(&desk, "staged/w"), [&staged, "notes.txt"]);
        assert_eq!(
            [desk.read("repository/w/w_content.txt"), desk.read(&format!("staged/w/{staged}"))],
            [content; 2]
        );
    }
    let printed = desk
        .run(&format!("submit work http://{host}/gone.zip http://me:hunter2@{host}/w.zip"))
        .exits(1);
    assert!(
        printed.contains("there is nothing at")
            && printed.contains("with a user or password")
            && !printed.contains("hunter2"),
        "{printed}"
    );
}

/// `STEPWELL_TEST_ORIGINAL_MB` makes it larger.
#[test]
fn an_original_larger_than_the_memory_allowed_passes_from_s3_through_staging_into_hyrax() {
    let (desk, hyrax) = depositing("");
    let Some(s3) = S3::start(&desk) else { return };
    desk.write(
        "stepwell.toml",
        format!("{}{}[work]\nstaging = 's3://archive/staged'", hyrax.settings(), s3.settings),
    );
    let megabytes: u64 =
        std::env::var("STEPWELL_TEST_ORIGINAL_MB").map_or(256, |text| text.parse().unwrap());
    let md5 = |bytes: &mut dyn Read| {
        digest::copy(bytes, &mut std::io::sink(), [Algorithm::Md5], &Default::default()).unwrap()
            [&Algorithm::Md5]
            .clone()
    };
    let mut files = Export::titled("w").without("content.txt").files();
    files.remove("manifest-sha256.txt");
    let small = files
        .iter()
        .filter(|(name, _)| name.starts_with("data/"))
        .map(|(name, bytes)| format!("{}  {name}\n", md5(&mut &bytes[..])));
    let manifest: String = small
        .chain([format!(
            "{}  data/w_content.mov\n",
            md5(&mut std::io::repeat(7).take(megabytes << 20))
        )])
        .collect();
    s3.put(
        files
            .into_iter()
            .chain([("manifest-md5.txt".into(), manifest.into())])
            .map(|(name, bytes)| (format!("in/w/{name}"), bytes)),
    );
    desk.runtime.block_on(async {
        let mut writer = object_store::buffered::BufWriter::new(
            Arc::new(s3.bucket.clone()),
            "in/w/data/w_content.mov".into(),
        );
        for _ in 0..megabytes {
            writer.put(vec![7; 1 << 20].into()).await.unwrap();
        }
        writer.shutdown().await.unwrap();
    });

    desk.ok("db migrate");
    desk.ok("submit work s3://archive/in");
    let worker = desk.start("worker");
    for state in ["upload", "verify", "done"] {
        desk.until(
            &format!("SELECT count(*) > 0 FROM stepwell.history WHERE to_state = '{state}'"),
            "t",
        );
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", worker.pid())).unwrap();
    let peak_mb = between(&status, "VmHWM:", "kB").trim().parse::<u64>().unwrap() >> 10;
    println!("{megabytes} MB passed in {peak_mb} MB of memory");
    assert!(peak_mb < 200);
    assert_eq!(s3.keys("staged").len(), 1);
}
