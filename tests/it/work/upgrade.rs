//! What 0.1.0 left open is closed by the upgrade.

use super::{
    bags::*,
    secrets::{Shelf, all_that_operators_see},
};
use crate::support::{Desk, assert_has, output_of, own_file};

/// With that release's database, and so with its rules for edits.
fn as_released() -> Desk {
    let desk = Desk::new();
    let snapshot = own_file("tests/it/product/snapshots/0.1.0");
    desk.ok("db migrate");
    output_of(desk.shell("tar -xzf \"$0\"").arg(snapshot.join("files.tar.gz")));
    let dump = std::fs::read_to_string(snapshot.join("database.sql")).unwrap();
    let dump = dump.replace("/DESK/", &desk.path("").display().to_string());
    desk.sql(&format!("DROP SCHEMA stepwell CASCADE; {dump}"));
    desk.sql("DELETE FROM stepwell.pauses");
    desk
}

#[test]
fn stored_urls_lose_their_secrets_and_rejected_works_are_closed() {
    let desk = as_released();
    let shelf = Shelf::start(&desk, "hunter2");
    let url = format!("{}/s/hunter2/w.zip?a=1&sig=hunter2", shelf.url);
    let earlier = format!("{}/w.zip?sig=hunter1", shelf.url);
    desk.write("repository/harbour-map/work.json", r#"{"visibility": "open"}"#);
    desk.sql(&format!(
        r#"SELECT stepwell.submit('work', 'w', '{{"path": "{url}"}}');
           UPDATE stepwell.items SET status = 'failed', status_message = '{url}: refused' WHERE key = 'w';
           UPDATE stepwell.history SET error = CASE event WHEN 'failed' THEN '{url}: refused' ELSE '{earlier}: expired' END
           WHERE item_id = (SELECT id FROM stepwell.items WHERE key = 'w');
           UPDATE stepwell.items SET state = 'rejected' WHERE key = 'harbour-map'"#
    ));
    assert_eq!(desk.at("harbour-map"), "rejected|finished");

    desk.ok("db migrate");
    let rows = all_that_operators_see(&desk);
    assert!(!rows.contains("hunter"), "{:?}", rows.lines().find(|line| line.contains("hunter")));
    assert_has(&rows, "w.zip: expired");
    assert_eq!(desk.at("deleted-draft"), "rejected|finished");
    desk.ok("retry work");
    assert_has(&desk.ok("run work"), "rejected");
    assert_eq!(
        names_in(&desk, "repository"),
        [".staging", ".withdrawn", "sealed-letter", "tide-table", "w"]
    );
    assert_has(&desk.column("status_message", "harbour-map"), "it was rejected by");

    desk.sql("DELETE FROM stepwell.items WHERE key = 'harbour-map'");
    desk.sql("SELECT stepwell.submit('work', 'harbour-map')");
    assert_eq!(desk.column("env ->> 'rejected_by' IS NOT NULL", "harbour-map"), "t");
}
