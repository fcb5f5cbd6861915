//! An embargo in the folder repository lifts on its date.

use std::os::unix::fs::PermissionsExt;

use super::bags::*;
use crate::support::{Desk, assert_has};

/// These works were deposited under an embargo whose date has come since.
fn ended(desk: &Desk, exports: &[Export]) {
    exports.iter().for_each(|export| export.write(desk));
    desk.ok("run work bags");
    end_embargoes(desk, exports.iter().map(|export| export.pid.as_str()));
}

fn end_embargoes<'a>(desk: &Desk, pids: impl IntoIterator<Item = &'a str>) {
    for pid in pids {
        let record = format!("repository/{pid}/work.json");
        desk.write(&record, desk.read(&record).replace("2099-01-01", "2001-01-01"));
    }
    desk.sql(
        "UPDATE stepwell.works SET record = replace(record::text, '2099-01-01',
        '2001-01-01')::jsonb",
    );
}

fn embargoed(pid: &str) -> Export {
    Export::new(pid).read_by("public", &embargo("2099-01-01"))
}

fn standing(desk: &Desk, pid: &str) -> String {
    let mode = |name: &str| {
        desk.path(format!("repository/{pid}/{name}")).metadata().unwrap().permissions().mode()
            & 0o777
    };
    let visibility = published(desk, pid)["visibility"].as_str().unwrap().to_owned();
    format!(
        "{visibility} {:o} {:o} {:o}",
        mode(""),
        mode("work.json"),
        mode(&format!("{pid}_content.txt"))
    )
}

#[test]
fn a_worker_lifts_it_without_the_bag_unless_someone_has_closed_or_changed_the_work() {
    let desk = Desk::new();
    let exports = [
        embargoed("parent").has(&["later"]),
        embargoed("pruned"),
        embargoed("closed"),
        embargoed("changed"),
        Export::new("campus").read_by("University-of-Oregon", &embargo("2099-01-01")),
        Export::new("later").read_by("public", &embargo("2098-01-01")),
    ];
    ended(&desk, &exports);
    std::fs::remove_dir_all(desk.path("bags")).unwrap();
    desk.sql("DELETE FROM stepwell.items WHERE key = 'pruned'");
    desk.sql(r#"UPDATE stepwell.items SET env = env || '{"closed": true}' WHERE key = 'closed'"#);
    desk.write("repository/changed/changed_content.txt", "something else");
    assert_has(&desk.ok("works report"), "its embargo ended on 2001-01-01, and is not lifted yet");

    let _worker = desk.start("worker");
    desk.until(
        "SELECT count(*) FROM stepwell.items WHERE env ? 'embargo_ended'
         AND status IN ('finished', 'failed')",
        "5",
    );
    assert_eq!(["parent", "pruned"].map(|pid| standing(&desk, pid)), ["open 755 644 644"; 2]);
    assert_eq!(standing(&desk, "campus"), "uo 700 600 600");
    assert_eq!(
        ["closed", "changed", "later"].map(|pid| standing(&desk, pid)),
        ["embargo 700 600 600"; 3]
    );
    assert_eq!(published(&desk, "parent").get("embargo_release_date"), None);
    assert_eq!(published(&desk, "parent")["members"][0], "later");
    assert_eq!([desk.at("parent"), desk.at("changed")], ["done|finished", "verify|failed"]);
}

#[test]
fn so_does_run_for_the_works_that_it_is_given_or_for_all() {
    let desk = Desk::new();
    ended(&desk, &[embargoed("a"), embargoed("b")]);
    desk.ok("run work bags/a");
    assert_eq!(
        [standing(&desk, "a"), standing(&desk, "b")],
        ["open 755 644 644", "embargo 700 600 600"]
    );
    desk.ok("run work");
    assert_eq!(standing(&desk, "b"), "open 755 644 644");
    assert!(!desk.ok("works report").contains("not lifted"));
}

#[test]
fn a_parent_is_opened_while_it_waits_for_a_member() {
    let desk = Desk::new();
    embargoed("parent").has(&["absent"]).write(&desk);
    desk.run("run work bags").exits(3);
    end_embargoes(&desk, ["parent"]);
    desk.run("run work").exits(3);
    assert_eq!(
        [standing(&desk, "parent"), desk.at("parent")],
        ["open 755 644 644", "children|waiting"]
    );
}
