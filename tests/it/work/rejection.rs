//! Rejecting a work takes it down, and a cancel says that it does not.

use serde_json::json;

use super::{bags::*, hyrax::depositing, stand_in::Hyrax};
use crate::support::{Desk, assert_has, console::Console};

const NOTE: &str = "A cancel takes nothing down";

#[test]
fn a_work_that_is_set_to_rejected_by_any_way_is_closed_without_its_bag() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nstaging = 'staged'");
    let pids = ["api", "cancelled", "cli", "console", "pruned", "redacted", "sql"];
    pids.iter().chain(&["kept"]).for_each(|pid| Export::new(pid).write(&desk));
    desk.ok("run work bags");
    std::fs::remove_dir_all(desk.path("bags")).unwrap();
    desk.ok("reset work cancelled --to verify");
    desk.ok("cancel work cancelled");
    desk.ok("redact work redacted");

    desk.sql(
        "UPDATE stepwell.items SET state = 'rejected' WHERE key IN ('sql', 'cancelled',
        'redacted')",
    );
    desk.sql("DELETE FROM stepwell.items WHERE key = 'pruned'");
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, state) VALUES ('work', 'pruned', 'rejected')",
    );
    desk.ok("reset work cli --to rejected");
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let asked = operator.get(&format!("/act?action=reset&id={}", desk.column("id", "console")));
    operator.confirm(&asked, &[("to", "rejected")]).says(200, "Reset 1 item.");
    let key = desk.run("users api-key operator").stdout;
    let order = json!({ "action": "reset", "to": "rejected", "machine": "work", "keys": ["api"] });
    assert_eq!(console.api(key.trim(), "/changes", order).0, 200);
    assert_eq!(pids.map(|pid| desk.at(pid)), ["close|ready"; 7]);

    desk.ok("run work");
    assert_eq!(pids.map(|pid| desk.at(pid)), ["rejected|finished"; 7]);
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn", "kept"]);
    assert_eq!(names_in(&desk, "staged/sql"), [""; 0]);
    assert_has(&desk.ok("why work console"), "it was rejected by operator");
    assert_eq!(
        desk.sql(
            "SELECT state, sum(count) FROM stepwell.counts() WHERE count <> 0 GROUP BY 1 ORDER BY 1"
        ),
        "done|1\nrejected|7"
    );
}

#[test]
fn a_rejection_outlasts_resets_and_new_bags_until_it_is_taken_back() {
    let desk = Desk::new();
    Export::new("deposited").write(&desk);
    Export::new("failed").says("<x:unmapped> \"1\"").write(&desk);
    desk.run("run work bags").exits(1);
    desk.sql("UPDATE stepwell.items SET state = 'rejected'");
    assert_eq!(desk.at("failed"), "rejected|finished");
    for state in ["verify", "validate", "persist"] {
        desk.ok(&format!("reset work --all --to {state}"));
        desk.ok("run work");
        assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn"], "from {state}");
    }
    ["deposited", "failed"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    assert_has(&desk.ok("run work bags"), "to take that back: stepwell works readmit deposited");
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn"]);

    desk.ok("works readmit deposited failed");
    assert_eq!(
        ["deposited", "failed"].map(|pid| published(&desk, pid)["visibility"].clone()),
        ["open"; 2]
    );
    assert_has(&desk.run("works readmit failed").exits(1), "nobody has set failed to rejected");
}

#[test]
fn in_hyrax_it_is_closed_with_its_files_its_embargo_and_its_trial_copy() {
    let desk = Desk::new();
    Export::titled("open").write(&desk);
    Export::titled("embargoed").read_by("public", &embargo("2099-01-01")).write(&desk);
    desk.ok("run work bags");
    let hyrax = Hyrax::start(&desk);
    desk.write("stepwell.toml", hyrax.settings());
    desk.ok("run work");
    desk.ok("reset work open --to rejected");
    desk.ok("run work");
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn", "embargoed"]);

    desk.write("stepwell.toml", "");
    desk.ok("reset work embargoed --to rejected");
    assert_has(&desk.run("run work").exits(1), "it is still in Hyrax at 127.0.0.1");
    desk.write("stepwell.toml", hyrax.settings());
    desk.ok("retry work");
    desk.ok("run work");
    assert!(
        hyrax
            .site()
            .works
            .values()
            .all(|work| work.visibility == "restricted" && work.embargo.is_none())
    );
    assert!(hyrax.site().file_sets.values().all(|set| set.visibility == "restricted"));
}

#[test]
fn a_step_of_your_own_that_rejects_a_work_closes_it_and_judges_the_next_version_anew() {
    let (desk, hyrax) = depositing("");
    let review = "[[step]]\nname = 'review'\napproval = ['keep', 'reject']\non = { reject = \
        'rejected' }\nnext = 'done'";
    let machine = desk.ok("machines show work").replace("next = \"done\"", "next = \"review\"");
    desk.write("state_machines/work.toml", format!("{machine}\n{review}"));
    Export::titled("w").write(&desk);
    desk.run("run work bags").exits(3);
    desk.ok("decide work w reject");
    assert_has(&desk.ok("run work"), "a step rejected it");
    assert_eq!(hyrax.work("w").visibility, "restricted");

    Export::titled("w").says("<dc:subject> \"mended\"").write(&desk);
    desk.run("run work bags").exits(3);
    assert_eq!(desk.at("w"), "review|waiting");
}

#[test]
fn a_cancel_says_that_it_takes_nothing_down() {
    let desk = Desk::new();
    let parents = ["api", "cli", "console", "sql"];
    parents.iter().for_each(|pid| Export::new(pid).has(&["absent"]).write(&desk));
    Export::new("finished").write(&desk);
    desk.run("run work bags").exits(3);

    assert_has(&desk.ok("cancel work cli"), NOTE);
    assert_has(&desk.run("cancel work finished").exits(1), NOTE);
    desk.sql("UPDATE stepwell.items SET status = 'cancelled' WHERE key = 'sql'");
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let asked = operator.get(&format!("/act?action=cancel&id={}", desk.column("id", "console")));
    operator.confirm(asked.says(200, NOTE), &[]).says(200, NOTE);
    let key = desk.run("users api-key operator").stdout;
    let (_, reply) = console.api(
        key.trim(),
        "/changes",
        json!({ "action": "cancel", "machine": "work", "keys": ["api"] }),
    );
    assert_has(reply["note"].as_str().unwrap(), NOTE);
    for pid in parents {
        assert_has(
            &desk.ok(&format!("why work {pid}")),
            "what it has in the folder repository stays there",
        );
        assert_eq!(published(&desk, pid)["visibility"], "open");
    }
}

#[test]
fn the_page_counts_works_by_status_and_lists_their_batches() {
    let desk = Desk::new();
    ["one", "two"].iter().for_each(|pid| Export::new(pid).write(&desk));
    desk.ok("run work bags --batch maps");
    desk.sql("INSERT INTO stepwell.items (machine, key, batch, status) VALUES ('work', 'three', 'films', 'cancelled')");
    let console = Console::start(&desk, "--no-worker");
    let mut viewer = console.user("viewer");
    let page = viewer.get("/works?status=cancelled");
    page.says(200, ">three<")
        .says(200, "<strong>2</strong> <span>finished")
        .says(200, ">films</a>");
    assert!(!page.says(200, ">maps</a>").body.contains(">one<"));
    viewer.get("/works?batch=films&status=").says(200, "<strong>0</strong> <span>finished");
}
