//! What each release stored, as `ops/snapshot` saved it, must open and finish.

use super::*;
use crate::support::console::Console;

#[test]
fn each_releases_items_in_flight_are_finished() {
    let snapshots: Vec<_> = std::fs::read_dir(own_file("tests/it/product/snapshots"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!snapshots.is_empty());
    for snapshot in snapshots {
        let desk = Desk::new();
        desk.ok("db migrate");
        output_of(desk.shell("tar -xzf \"$0\"; touch mended").arg(snapshot.join("files.tar.gz")));
        let dump = std::fs::read_to_string(snapshot.join("database.sql")).unwrap();
        desk.sql(&format!(
            "DROP SCHEMA stepwell CASCADE; {}",
            dump.replace("/DESK/", &desk.path("").display().to_string())
        ));
        assert_eq!(desk.sql("SELECT count(DISTINCT status) FROM stepwell.items"), "5");

        let checked = desk.ok("check");
        if !snapshot.ends_with(env!("CARGO_PKG_VERSION")) {
            assert_has(&checked, "from an earlier release");
        }
        let console = Console::start(&desk, "");
        desk.ok("resume --all");
        desk.ok("retry sheet");
        for key in ["failed", "asking", "running"] {
            desk.until_at(key, "review|waiting");
            desk.ok(&format!("decide sheet {key} keep"));
        }
        desk.until(
            "SELECT string_agg(machine || ' ' || coalesce(status_message, state), ', ')
            FROM stepwell.items WHERE status <> 'finished'",
            "",
        );
        assert_eq!(
            console.api(desk.read("dummy-api-key").trim(), "/items", serde_json::Value::Null).0,
            200
        );
        assert_has(&desk.read("repository/harbour-map/work.json"), "harbour-map");
        output_of(&mut desk.shell("stepwell bag validate packages/letters-*"));
        assert_eq!(desk.read("forwarded/specimens.jsonl").lines().count(), 5);
        assert_has(&desk.ok("dossiers search --all vergadering"), "page 2");
        assert_has(&desk.ok("dossiers fetch harbour-haven-1002"), "baggeren");
    }
}
