//! Redacting or pruning an item opens no work, and keeps none from being closed.

use serde_json::json;

use super::{bags::*, hyrax::depositing};
use crate::support::{Desk, assert_has, console::Console};

fn deposited(pids: &[&str]) -> Desk {
    let desk = Desk::new();
    pids.iter().for_each(|pid| Export::new(pid).write(&desk));
    desk.ok("run work bags");
    desk
}

fn prune(desk: &Desk) {
    desk.sql("SELECT stepwell.prune('work', '0 s', '')");
}

#[test]
fn a_redacted_or_pruned_work_is_taken_down_without_sql() {
    let desk = deposited(&["api", "cli", "console", "pruned"]);
    desk.sql("DELETE FROM stepwell.items WHERE key = 'pruned'");
    desk.ok("redact work api cli console");
    assert_has(&desk.run("reset work cli --to validate").exits(1), "was redacted");

    desk.ok("reset work cli --to rejected");
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let asked = operator.get(&format!("/act?action=reset&id={}", desk.column("id", "console")));
    operator.confirm(&asked, &[("to", "rejected")]).says(200, "Reset 1 item.");
    let key = desk.run("users api-key operator").stdout;
    let order = json!({ "action": "reset", "to": "rejected", "machine": "work", "keys": ["api"] });
    assert_eq!(console.api(key.trim(), "/changes", order).0, 200);
    desk.ok("run work");
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn", "pruned"]);

    assert_has(&desk.run("works reject pruned mistyped").exits(1), "there is no work \"mistyped\"");
    assert_has(&desk.ok("works reject pruned cli"), "it was rejected by");
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn"]);
}

#[test]
fn what_people_have_said_of_a_work_outlasts_its_item_and_its_env() {
    let desk = deposited(&["closed", "pruned", "redacted", "replaced"]);
    Export::new("parent").has(&["absent", "pruned"]).write(&desk);
    desk.run("run work bags").exits(3);
    desk.ok("reset work pruned redacted replaced --to rejected");
    desk.sql(r#"UPDATE stepwell.items SET env = env || '{"closed": true}', state = 'persist' WHERE key = 'closed'"#);
    desk.ok("run work bags/closed bags/pruned bags/redacted bags/replaced");
    desk.ok("works leave-out parent absent");
    let assert_closed = || {
        assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn", "closed", "parent"]);
        assert_eq!(published(&desk, "closed")["visibility"], "restricted");
    };

    desk.ok("redact work redacted");
    for pid in ["closed", "redacted", "replaced"] {
        desk.sql(&format!(
            "SELECT stepwell.submit('work', '{pid}', '{}')",
            json!({ "path": format!("bags/{pid}") })
        ));
    }
    desk.ok("run work");
    assert_closed();

    prune(&desk);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
    desk.ok("run work bags/parent");
    assert_has(&desk.ok("run work bags"), "to take that back: stepwell works readmit pruned");
    assert_closed();

    desk.ok("works readmit pruned");
    prune(&desk);
    desk.ok("run work bags");
    assert_eq!(published(&desk, "pruned")["visibility"], "open");
}

#[test]
fn nothing_stops_a_rejected_work_short_of_being_closed() {
    let pids = ["cancelled", "deleted", "done", "redacted", "reset"];
    let desk = deposited(&pids);
    desk.ok("reset work --all --to rejected");
    desk.ok("reset work reset --to validate");
    assert_has(&desk.ok("cancel work cancelled reset"), "A rejected work is still closed");
    desk.ok("reset work done --to done");
    desk.ok("redact work redacted");
    desk.sql("DELETE FROM stepwell.items WHERE key = 'deleted'");
    prune(&desk);

    desk.ok("run work");
    assert_eq!(pids.map(|pid| desk.at(pid)), ["rejected|finished"; 5]);
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn"]);
    assert_eq!(desk.column("env ? 'attributes'", "redacted"), "f");
    assert_eq!(
        desk.sql("SELECT state, sum(count) FROM stepwell.counts() WHERE count <> 0 GROUP BY 1"),
        "rejected|5"
    );
}

#[test]
fn a_redacted_work_is_not_called_rejected_while_another_repository_has_it() {
    let (desk, hyrax) = depositing("");
    Export::titled("w").write(&desk);
    desk.ok("run work bags");
    desk.ok("redact work w");
    desk.write("stepwell.toml", "");
    desk.sql("UPDATE stepwell.items SET state = 'rejected'");
    assert_has(&desk.run("run work").exits(1), "it is still in Hyrax");

    desk.write("stepwell.toml", hyrax.settings());
    desk.ok("retry work");
    desk.ok("run work");
    assert_eq!(hyrax.work("w").visibility, "restricted");
}

#[test]
fn a_redacted_work_follows_a_bag_that_has_changed() {
    let desk = deposited(&["narrowed", "same"]);
    desk.ok("redact work narrowed same");
    Export::new("narrowed").read_by("staff", "").write(&desk);
    desk.ok("run work bags");
    assert_eq!(published(&desk, "narrowed")["visibility"], "restricted");
    assert_eq!(desk.column("env", "same"), "{}");
}
