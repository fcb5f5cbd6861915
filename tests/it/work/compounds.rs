use serde_json::json;

use super::bags::*;
use crate::support::{Desk, assert_has};

#[test]
fn parents_wait_for_a_child_from_another_batch_and_name_it() {
    let desk = Desk::new();
    Export::new("atlas").has(&["shared", "first"]).write(&desk);
    Export::new("album").has(&["shared"]).write(&desk);
    Export::new("first").write(&desk);
    assert_has(
        &desk.run("run work bags --batch a").exits(3),
        "work shared has not been submitted yet",
    );
    let _worker = desk.start("worker");
    write_folder(&desk, "later/shared", &Export::new("shared").files());
    desk.ok("submit work later --batch b");
    desk.until("SELECT count(*) FROM stepwell.items WHERE state = 'done'", "4");
    assert_eq!(
        [&published(&desk, "atlas")["members"], &published(&desk, "album")["members"]],
        [&json!(["shared", "first"]), &json!(["shared"])]
    );
    desk.ok("works recheck");
}

#[test]
fn a_rejected_child_and_a_cycle_are_reported_and_not_waited_for() {
    let desk = Desk::new();
    Export::new("parent").has(&["deleted", "kept"]).write(&desk);
    Export::new("deleted").with("workflowMetadata.yml", "destroyed: true").write(&desk);
    Export::new("kept").write(&desk);
    [("a", "b"), ("b", "c"), ("c", "a"), ("own", "own")]
        .iter()
        .for_each(|(pid, child)| Export::new(pid).has(&[child]).write(&desk));
    desk.run("run work bags/a").exits(3);
    desk.run("run work bags").exits(1);
    assert_eq!(
        (desk.column("status_message", "parent").as_str(), &published(&desk, "parent")["members"]),
        ("it lacks members that were rejected: deleted", &json!(["kept"]))
    );
    assert_eq!(
        desk.sql(
            "SELECT string_agg(key, ' ' ORDER BY key) FROM stepwell.items WHERE status = 'failed'"
        ),
        "a b c own"
    );
    assert_has(&desk.ok("why work a"), "it is its own member (a → b → c → a)");

    assert_has(&desk.run("works leave-out c x").exits(2), "there is no member of c named `x`");
    desk.ok("works leave-out c a");
    desk.ok("retry work a b");
    desk.ok("run work bags/a bags/b");
    Export::new("c").has(&["a"]).says("<dc:subject> \"new\"").write(&desk);
    assert_has(&desk.ok("run work bags/c"), "it lacks members that were left out: a");
}

#[test]
fn a_failed_child_holds_its_parent_and_a_cancelled_one_is_reported() {
    let desk = Desk::new();
    Export::new("parent").has(&["child"]).write(&desk);
    Export::new("child").says("<x:unmapped> \"1\"").write(&desk);
    desk.run("run work bags").exits(1);
    assert_has(&desk.ok("why work parent"), "work child failed at crosswalk");
    desk.ok("cancel work child");
    assert_has(&desk.run("run work").exits(1), "these members were cancelled: child");
}
