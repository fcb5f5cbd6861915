use serde_json::json;

use super::bags::*;
use crate::support::{Desk, assert_has};

#[test]
fn a_bag_becomes_a_work_by_the_shipped_rules() {
    let desk = Desk::new();
    Export::new("w")
        .says("<dc:subject> \"Oregon: a history; part 1\"@en")
        .says("<dc:subject> <http://example.org/DurkeeCafé>")
        .says("<ons:set> <http://example.org/ns:maps>")
        .says("<ons:contents> <http://example.org/ns:page2>")
        .says("<ons:contents> <http://example.org/ns:page1>")
        .with(
            "workflowMetadata_profile.yml",
            "--- !ruby/hash:Hash\n:size: 3\ndsCreateDate: 2014-11-04 15:29:57.988000000 Z\n",
        )
        .zip(&desk);
    ["page1", "page2"].iter().for_each(|pid| Export::new(pid).write(&desk));
    desk.ok("run work bags");
    let expected = json!({
        "pid": "w",
        "model": "Image",
        "admin_set_id": "admin_set/default",
        "collection_ids": ["maps"],
        "visibility": "open", "members": ["page2", "page1"],
        "attributes": {
            "title": ["A title"],
            "subject": ["Oregon: a history; part 1", "http://example.org/DurkeeCafé"],
            "date_uploaded": "2014-11-04T15:29:57.988Z",
        },
        "files": [
            {
                "name": "w_content.txt",
                "size": 13,
                "checksums": { "sha256": sha256("the scan of w") }
            }
        ],
    });
    assert_eq!(published(&desk, "w"), expected);
    assert_eq!(desk.read("repository/w/w_content.txt"), "the scan of w");
    assert!(
        names_in(&desk, ".stepwell/cache").is_empty()
            && names_in(&desk, "repository/.staging").is_empty()
    );
}

#[test]
fn any_step_can_be_a_workers_first_and_leaves_the_same_work() {
    let desk = Desk::new();
    Export::new("w").zip(&desk);
    desk.ok("run work bags");
    let first = (published(&desk, "w"), desk.column("env", "w"));
    for state in desk.json("machines show work")["steps"].as_array().unwrap() {
        desk.sql(&format!("UPDATE stepwell.items SET state = '{}'", state.as_str().unwrap()));
        desk.ok("run work");
        assert_eq!((published(&desk, "w"), desk.column("env", "w")), first, "from {state}");
    }
    assert_eq!(names_in(&desk, "repository/w"), ["w_content.txt", "work.json"]);
}

#[test]
fn verifying_finds_damage_and_a_reset_mends_it() {
    let desk = Desk::new();
    Export::new("w").write(&desk);
    desk.ok("run work bags");
    desk.write("repository/w/w_content.txt", "the scan of x");
    desk.write(
        "repository/w/work.json",
        desk.read("repository/w/work.json").replace("A title", "Another"),
    );
    desk.ok("reset work w --to verify");
    let printed = desk.run("run work").exits(1);
    assert_has(&printed, "work.json differs in `attributes`");
    assert_has(&printed, "w_content.txt is missing from the repository, or differs");
    desk.ok("reset work w --to upload");
    desk.ok("run work");
}

#[test]
fn a_damaged_file_is_never_published_even_when_validation_is_skipped() {
    let desk = Desk::new();
    Export::new("w").write(&desk);
    desk.write("bags/w/data/w_content.txt", "rot");
    assert_has(&desk.run("run work bags").exits(1), "data/w_content.txt: its sha256 is");
    desk.sql("UPDATE stepwell.items SET state = 'persist'");
    assert_has(&desk.run("run work").exits(1), "reset the work to `model`");
    desk.sql("UPDATE stepwell.items SET state = 'model'");
    assert_has(&desk.run("run work").exits(1), "failed at upload");
    assert!(!desk.path("repository/w").exists());
}

#[test]
fn a_work_needs_content_unless_it_has_members() {
    let desk = Desk::new();
    Export::new("parent")
        .without("content.txt")
        .says("<ons:contents> <http://example.org/ns:child>")
        .write(&desk);
    Export::new("child").write(&desk);
    Export::new("hollow").without("content.txt").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), "content_file_can_be_nil");
    assert_eq!([desk.at("parent"), desk.at("hollow")], ["done|finished", "upload|failed"]);
}

#[test]
fn source_bags_are_never_replaced_by_works() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nrepository = 'bags'");
    Export::new("w").write(&desk);
    assert_has(&desk.run("run work bags/w").exits(1), "was not put there by Stepwell");
    desk.ok("bag validate bags/w");
}

#[test]
fn many_bags_survive_being_killed_again_and_again() {
    const BAGS: usize = crate::support::sized(300, 1000);
    let desk = Desk::new();
    let pids: Vec<String> = (0..BAGS).map(|n| format!("w{n:04}")).collect();
    for (n, pid) in pids.iter().enumerate() {
        if n % 2 == 0 { Export::new(pid).write(&desk) } else { Export::new(pid).zip(&desk) }
    }
    desk.ok("db migrate");
    let transitions = "FROM stepwell.history WHERE event = 'succeeded'";
    for round in 1..=12 {
        let _killed = desk.start("run work bags");
        desk.until(&format!("SELECT count(*) >= {} {transitions}", round * BAGS * 10 / 13), "t");
    }
    desk.ok("run work bags");

    assert_eq!(
        desk.sql(&format!("SELECT count(*), count(DISTINCT (item_id, from_state)) {transitions}")),
        format!("{0}|{0}", BAGS * 10)
    );
    assert_eq!(desk.sql("SELECT count(*) > 0 FROM stepwell.history WHERE event = 'crashed'"), "t");
    for pid in &pids {
        assert_eq!(published(&desk, pid)["pid"], **pid);
        assert_eq!(
            desk.read(&format!("repository/{pid}/{pid}_content.txt")),
            format!("the scan of {pid}")
        );
    }
    assert_eq!(names_in(&desk, "repository").len(), BAGS + 1);
    assert_eq!(
        [names_in(&desk, "repository/.staging"), names_in(&desk, ".stepwell/cache")],
        [[""; 0]; 2]
    );
}
