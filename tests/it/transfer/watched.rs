//! Drops in the watched directories.

use super::*;
use crate::support::assert_has;

const STANDARD: &str = "processing/watchedDirectories/activeTransfers/standardTransfer";

#[test]
fn a_slow_drop_is_a_row_at_once_and_is_offered_only_when_whole() {
    let desk = desk("settle = '1h'");
    let server = Server::start(&desk, "");
    let own = "12345678-0000-4000-8000-000000000000";
    // Ends the pause, and waits for the look that follows.
    let look = |files: &str| {
        desk.ok(&format!("retry transfer {own}"));
        desk.until(
            &format!(
                "SELECT status_message LIKE '%it has {files}' FROM stepwell.items
                WHERE status = 'waiting'"
            ),
            "t",
        );
    };
    desk.write(&format!("{STANDARD}/slow drop-{own}/1.txt"), "1");
    desk.until_at(own, "settle|waiting");
    desk.write(&format!("{STANDARD}/slow drop-{own}/2.txt"), "2");
    look("2 files");
    assert_eq!(
        (server.jobs(own), server.unapproved()),
        (vec!["Wait for the drop to stop changing: PROCESSING".into()], vec![])
    );

    desk.ok(&format!("retry transfer {own}"));
    assert_eq!(server.rested(own)["status"], "USER_INPUT");
    desk.write(&format!("{STANDARD}/slow drop-{own}/3.txt"), "3");
    assert_eq!(
        server.form("transfer/approve", &[("directory", &format!("slow drop-{own}"))]).0,
        200
    );
    desk.until_at(own, "admit|waiting");
    desk.ok(&format!("retry transfer {own}"));
    let stored = server.stored(own);
    assert_eq!(files(&stored, "objects"), ["1.txt", "2.txt", "3.txt"]);
    assert_has(&read(&stored, METS), "<premis:agentName>robot<");
}

#[test]
fn each_drop_becomes_one_transfer_of_its_directorys_type() {
    let desk = desk("settle = '100ms'");
    let (server, _second) = (Server::start(&desk, ""), desk.start("worker"));
    let offered = |count| {
        wait_until("they are offered", || server.unapproved().len() == count);
        server.unapproved()
    };
    for content in ["first", "second"] {
        desk.write("a.txt", content);
        sh(
            &desk,
            &format!(
                "mkdir -p {STANDARD} {STANDARD}/../zippedDirectory; tar czf a.tgz a.txt; \
                 mv a.tgz {STANDARD}/../zippedDirectory"
            ),
        );
        let uuid = offered(1)[0]["uuid"].as_str().unwrap().to_owned();
        assert_eq!(
            server.form("transfer/approve", &[("directory", "a.tgz"), ("type", "zipfile")]).0,
            200
        );
        assert_eq!(read(&server.stored(&uuid), "data/objects/a.txt"), content);
    }
    sh(
        &desk,
        &format!(
            "mkdir gone .hidden; mv gone .hidden {STANDARD}; ln -s ../../../../in {STANDARD}/link"
        ),
    );
    let link = offered(2).into_iter().find(|unit| unit["directory"] == "link").unwrap()["uuid"]
        .as_str()
        .unwrap()
        .to_owned();
    sh(&desk, &format!("rmdir {STANDARD}/gone"));
    offered(1);
    desk.ok(&format!("decide transfer {link} approve"));
    server.failed(&link);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE machine = 'transfer'"), "4");
}
