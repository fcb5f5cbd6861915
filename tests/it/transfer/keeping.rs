//! Every file is kept, and whatever has been accepted reaches the store.

use super::*;
use crate::support::{assert_has, s3::S3};

#[test]
fn hidden_files_are_objects_and_litter_is_set_aside_with_an_event() {
    let desk = desk("");
    let objects = [".git/HEAD", ".htaccess", "Icon", "draft.txt~", "index.html"];
    let litter = [".DS_Store", ".fseventsd/0001", "photos/Thumbs.db"];
    objects.iter().chain(&litter).for_each(|name| desk.write(&format!("in/box/{name}"), name));
    sh(
        &desk,
        "cd in/box; mkdir metadata; md5sum Icon index.html .htaccess photos/* > \
         metadata/checksum.md5",
    );
    assert_has(&desk.ok("run transfer box"), "3 system files set aside in logs/setAside/");
    let stored = package(&desk, "box");
    assert_eq!(files(&stored, "objects"), objects.map(|name| name.replace('~', "_")));
    assert_eq!(litter.map(|name| read(&stored, &format!("data/logs/setAside/{name}"))), litter);
    assert_eq!(read(&stored, METS).matches("<premis:eventType>set aside<").count(), 3);
    assert!(
        inspected(&stored)
            .is_none_or(|all| all["objects/.htaccess"]["events"][2] == "fixity check: pass")
    );

    desk.write("in/box/.htaccess", "damaged");
    desk.write("in/box/photos/Thumbs.db", "damaged");
    let printed = desk.run("run transfer box").exits(1);
    assert_has(&printed, "the md5 of .htaccess is");
    assert_has(&printed, "the md5 of photos/Thumbs.db is");
}

#[test]
fn the_last_message_names_what_was_set_aside_also_in_the_backlog() {
    let desk = desk("backlog = true");
    desk.write("in/box/a", "a");
    desk.write("in/box/Thumbs.db", "litter");
    desk.write("in/box/metadata/submissionDocumentation/MÉTS.xml", "theirs");
    for configuration in ["default", "automated"] {
        let printed = desk.ok(&format!("run transfer box --processing-config {configuration}"));
        assert_has(&printed, "1 system file set aside");
    }
    assert_eq!(read(&package(&desk, "box"), &METS.replace(".xml", "_1.xml")), "theirs");
}

/// A path at the limit of depth, one that grows past any limit in ASCII, and many of over 1 KB.
fn write_long_paths(desk: &Desk, count: usize) {
    desk.write(&format!("in/box/{}deep", "d/".repeat(99)), "deep");
    desk.write(&format!("in/box/{}grows.txt", format!("{}/", "港".repeat(45)).repeat(20)), "grows");
    let long = format!("{}/", "x".repeat(250)).repeat(12);
    (0..count).for_each(|number| desk.write(&format!("in/box/{long}{number}"), "long"));
}

#[test]
fn the_longest_paths_reach_a_folder() {
    let desk = desk("");
    write_long_paths(&desk, 600);
    desk.ok("run transfer box");
    let stored = package(&desk, "box");
    assert_eq!(files(&stored, "objects").len(), 602);
    assert_has(&read(&stored, METS), &format!("{}/grows.txt<", "港".repeat(45)));
}

#[test]
fn the_longest_paths_reach_s3() {
    let desk = Desk::new();
    let Some(s3) = S3::start(&desk) else { return };
    desk.write(
        "stepwell.toml",
        format!("[transfer]\nstore = 's3://archive/aips'\nidentifier = 'none'\n{}", s3.settings),
    );
    write_long_paths(&desk, 2);
    desk.ok("run transfer in/box");
    assert_eq!(s3.keys("aips").iter().filter(|key| key.contains("/data/objects/")).count(), 4);
}

#[test]
fn a_full_disk_is_named_and_a_retry_writes_nothing_twice() {
    let desk = desk("");
    desk.write("in/box/a b", "a");
    desk.write("in/box/.DS_Store", "litter");
    let server = Server::start(&desk, "");
    desk.ok("pause transfer structure");
    let uuid = server.create("box", json!({}));
    desk.until_at(&uuid, "structure|ready");
    // Each write to this device fails as on a full disk.
    let records = format!("processing/currentlyProcessing/{uuid}/records");
    sh(
        &desk,
        &format!(
            "for r in litter objects renames renamed package stored; do ln -s /dev/full \
             {records}/$r.json.stepwell-draft; done"
        ),
    );
    desk.ok("resume --all");
    let stored = server.stored(&uuid);
    let postponed = "SELECT count(*) FROM stepwell.history WHERE event = 'postponed'
        AND error LIKE '%No space left%'";
    assert_eq!(desk.sql(postponed), "6");
    assert_eq!(stored, package(&desk, "t"));
    assert_eq!(
        [files(&stored, "objects"), files(&stored, "logs/setAside")],
        [["a_b"], [".DS_Store"]]
    );
}
