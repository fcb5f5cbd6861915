//! A machine's `on_cancel`.

use crate::support::{Desk, assert_has, is_alive};

const COUNTS_AGREE: &str = "SELECT count(*) FROM stepwell.counts() FULL JOIN (
        SELECT machine, state, status, count(*) AS n FROM stepwell.items GROUP BY 1, 2, 3) found
    USING (machine, state, status) WHERE count IS DISTINCT FROM n";
const ASK: &str = "approval = ['yes']";
const NOTE: &str = "sql = \"SELECT :env.cancelled.state AS undone\"";
const SPLIT: &str =
    r#"sql = """SELECT '{"children": [{"machine": "m", "key": "child"}]}'::jsonb AS stepwell""""#;

fn machine(work: &str, undo: &str) -> String {
    format!(
        "on_cancel = 'undo'\nfinals = ['done', 'withdrawn']
         [[step]]\nname = 'a'\n{work}\nnext = 'done'
         [[step]]\nname = 'undo'\n{undo}\nnext = 'withdrawn'"
    )
}

#[test]
fn a_cancel_stops_the_step_and_then_undoes_its_work() {
    let desk = Desk::with(&machine("run = ['./gate']", NOTE));
    desk.ok("submit m x");
    let _worker = desk.start("worker");
    let (_, pid) = desk.until_started(1)[0];
    assert_has(&desk.ok("cancel m x"), "goes on at `undo`");
    desk.until_at("x", "withdrawn|finished");
    assert!(!is_alive(pid));
    assert_eq!(desk.column("env ->> 'undone'", "x"), "a");
    assert_eq!(desk.events("x"), "submitted cancelled undoing succeeded");
    assert_has(&desk.ok("why m x"), "It was cancelled at a and went on by on_cancel");
    assert_eq!(desk.sql(COUNTS_AGREE), "0");
}

#[test]
fn some_cancels_undo_nothing() {
    let desk = Desk::with(&machine(ASK, NOTE));
    desk.run("run m twice erased skipped").exits(3);
    desk.ok("submit m unbegun");
    desk.ok("cancel m twice unbegun");
    desk.ok("cancel m twice");
    desk.ok("redact m erased");
    desk.sql(
        "SET stepwell.skip_undo = on;
         UPDATE stepwell.items SET status = 'cancelled' WHERE key = 'skipped'",
    );
    assert_eq!(desk.at("twice"), "undo|cancelled");
    assert_eq!(["unbegun", "erased", "skipped"].map(|key| desk.at(key)), ["a|cancelled"; 3]);

    // After a reset it can be undone again.
    desk.ok("reset m twice --to a");
    desk.ok("retry m twice");
    desk.ok("cancel m twice");
    assert_eq!(desk.at("twice"), "undo|ready");
}

#[test]
fn many_are_undone_at_once_and_each_keeps_its_groups_turn() {
    let desk = Desk::with(&machine(ASK, NOTE));
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, group_key)
         SELECT 'm', 'k' || n, n % 30 FROM generate_series(0, 59) n",
    );
    desk.ok("worker --until-idle");
    desk.ok(&format!("cancel m {}", Vec::from_iter((0..30).map(|n| format!("k{n}"))).join(" ")));
    desk.ok("pause m undo");
    desk.ok("worker --until-idle");
    let places = "SELECT state, coalesce(waits_for, status), count(*) FROM stepwell.items
        GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(desk.sql(places), "a|group|30\nundo|ready|30");
    desk.ok("resume m undo");
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(places), "a|decision|30\nwithdrawn|finished|30");
    assert_eq!(desk.sql(COUNTS_AGREE), "0");
}

#[test]
fn children_are_undone_with_their_parent_and_run_again_if_it_goes_on() {
    for has_undo in [false, true] {
        let desk = Desk::new();
        desk.machine("m", &machine(ASK, NOTE));
        let plain = format!("[[step]]\nname = 'a'\n{SPLIT}");
        desk.machine("box", &if has_undo { machine(SPLIT, NOTE) } else { plain });
        desk.run("run box parent").exits(3);
        desk.sql("UPDATE stepwell.items SET status = 'cancelled'");
        desk.ok("worker --until-idle");
        assert_eq!(desk.at("child"), "withdrawn|finished");
        assert_eq!(desk.at("parent"), if has_undo { "withdrawn|finished" } else { "a|cancelled" });

        desk.ok(if has_undo { "reset box parent --to a" } else { "retry box parent" });
        desk.run("run box").exits(3);
        assert_eq!(desk.at("child"), "a|waiting");
        desk.ok("cancel box parent");
        assert_eq!(desk.at("child"), "undo|ready");
        assert_eq!(desk.sql(COUNTS_AGREE), "0");
    }
}

#[test]
fn a_parent_is_undone_after_its_children() {
    let desk = Desk::new();
    desk.machine("m", &machine(ASK, ASK));
    desk.machine("box", &machine(SPLIT, NOTE));
    desk.run("run box parent").exits(3);
    desk.ok("cancel box parent");
    let _worker = desk.start("worker");
    desk.until("SELECT state, waits_for FROM stepwell.items WHERE key = 'parent'", "undo|children");
    desk.ok("decide m child yes");
    desk.until_at("parent", "withdrawn|finished");
    assert_eq!(desk.column("env ->> 'undone'", "parent"), "a");
    assert_eq!(desk.sql(COUNTS_AGREE), "0");
}
