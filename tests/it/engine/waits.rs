//! Children, and items named by key.

use super::*;
use crate::support::{Desk, assert_has};

/// The machine `m` fans out into `env.n` items of `child`.
pub fn fanning_out(child: &str) -> Desk {
    let desk = Desk::new();
    desk.machine("child", child);
    desk.machine(
        "m",
        r#"[[step]]
        name = 'split'
        sql = """SELECT jsonb_build_object('children', jsonb_agg(jsonb_build_object('machine', 'child', 'key', :key || '-' || n)))
            AS stepwell FROM generate_series(1, :env.n::int) n"""
        [[step]]
        name = 'join'
        sql = "SELECT count(*) AS finished FROM stepwell.items WHERE parent_id = :id AND status = 'finished'"
        "#,
    );
    desk.ok("db migrate");
    desk
}

#[test]
fn a_parent_goes_on_after_all_its_children_and_can_keep_them_when_it_runs_again() {
    let desk = fanning_out(NOOPS);
    desk.ok(r#"run m none --env {"n":0}"#);
    desk.ok(r#"run m big --env {"n":5000}"#);
    assert_eq!(desk.column("env ->> 'finished'", "big"), "5000");
    desk.ok("reset m big --to split --keep-children");
    desk.ok("run m");
    assert_eq!(desk.sql(FINISHED), "5002");
    assert_eq!(desk.events("big-1"), "submitted succeeded succeeded succeeded");
}

#[test]
fn no_wake_up_is_lost_when_siblings_end_at_once_on_several_workers() {
    let desk = fanning_out("step = [{ name = 'a', sql = 'SELECT 1' }]");
    let _workers = [(); 3].map(|()| desk.start("worker"));
    desk.sql(
        r#"INSERT INTO stepwell.items (machine, key, env) SELECT 'm', n, '{"n": 3}' FROM generate_series(1, 300) n"#,
    );
    desk.until(
        "SELECT count(*) FROM stepwell.items WHERE status = 'finished'
        AND env ->> 'finished' = '3'",
        "300",
    );
}

#[test]
fn a_person_can_end_the_last_child_in_any_way() {
    let desk = fanning_out("step = [{ name = 'a', approval = ['ok'] }]");
    desk.run(r#"run m p q r s --env {"n":2}"#).exits(3);
    let _worker = desk.start("worker");
    let mut first = desk.session();
    let mut second = desk.session();
    first.sql("BEGIN; UPDATE stepwell.items SET state = 'done' WHERE key = 'p-1'");
    second.sql("BEGIN; UPDATE stepwell.items SET state = 'done' WHERE key = 'p-2'; COMMIT");
    first.sql("COMMIT");
    desk.sql("UPDATE stepwell.items SET status = 'cancelled' WHERE key LIKE 'q-%'");
    desk.sql("DELETE FROM stepwell.items WHERE key LIKE 'r-%'");
    desk.sql("SELECT stepwell.decide('child', key, 'ok') FROM stepwell.items WHERE key LIKE 's-%'");
    desk.until(&format!("{FINISHED} AND machine = 'm'"), "4");
}

#[test]
fn a_failed_child_holds_its_parent_until_it_is_retried() {
    let desk = fanning_out(
        "step = [{ name = 'a', run = ['sh', '-c', 'test $STEPWELL_KEY != p-2 -o -e fixed'], \
         retries = 0 }]",
    );
    desk.run(r#"run m p --env {"n":3}"#).exits(1);
    assert_has(
        &desk.ok("why m p"),
        "child p-2 failed at a. It goes on after: stepwell retry child p-2",
    );
    desk.write("fixed", "");
    desk.ok("retry child p-2");
    desk.ok("run m p");
}

#[test]
fn cancelling_reaches_children_and_a_retry_brings_them_back() {
    let desk = fanning_out(GATED);
    let _worker = desk.start("worker");
    desk.ok(r#"submit m p --env {"n":2}"#);
    desk.until_started(2);
    desk.ok("cancel m p");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'cancelled'"), "3");
    desk.write("open", "");
    desk.ok("retry m p");
    desk.until("SELECT env ->> 'finished' FROM stepwell.items WHERE key = 'p'", "2");
}

#[test]
fn an_item_waits_for_others_that_do_not_exist_yet() {
    let desk = Desk::new();
    desk.machine("other", NOOPS);
    let wait = r#"{"stepwell": {"wait_for": [{"machine": "other", "key": "early"}, {"machine": "other", "key": "late"}]}}"#;
    desk.machine("m", &format!("step = [{{ name = 'a', run = ['echo', '{wait}'] }}]"));
    desk.ok("run other early");
    assert_has(&desk.run("run m x").exits(3), "other late has not been submitted yet");
    desk.ok("submit other late");
    desk.ok("worker --until-idle");
    assert_eq!(desk.events("x"), "submitted waited resumed");
}

#[test]
fn a_child_that_two_parents_share_outlives_one_of_them() {
    let desk = Desk::new();
    desk.machine("child", "step = [{ name = 'a', approval = ['ok'] }]");
    desk.machine(
        "m",
        r#"step = [{ name = 'a', run = ['echo', '{"stepwell": {"children": [{"machine": "child", "key": "c"}]}}'] }]"#,
    );
    desk.run("run m first").exits(3);
    desk.run("run m second").exits(3);
    desk.ok("cancel m first");
    desk.run("run m second").exits(3);
    desk.ok("decide child c ok");
    desk.ok("run m second");
}

#[test]
fn a_parent_goes_on_when_a_child_that_it_found_is_deleted() {
    let desk = fanning_out("step = [{ name = 'a', approval = ['ok'] }]");
    desk.ok("submit child p-1");
    desk.run(r#"run m p --env {"n":1}"#).exits(3);
    desk.sql("DELETE FROM stepwell.items WHERE key = 'p-1'");
    desk.ok("run m");
}

#[test]
fn a_deadline_does_not_beat_children_that_have_ended() {
    let desk = fanning_out("step = [{ name = 'a', approval = ['ok'] }]");
    desk.run(r#"run m p --env {"n":1}"#).exits(3);
    desk.sql("INSERT INTO stepwell.nudges (machine) SELECT 'm' FROM generate_series(1, 5000)");
    desk.ok("decide child p-1 ok");
    desk.sql("UPDATE stepwell.items SET run_at = now() WHERE key = 'p'");
    desk.ok("run m");
}

#[test]
fn one_wake_does_a_bounded_part_of_a_great_backlog() {
    let desk = Desk::with(NOOPS);
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, group_key) SELECT 'm', n, n
        FROM generate_series(1, 20000) n",
    );
    assert_eq!(desk.sql("SELECT woken BETWEEN 1 AND 6000, again_in FROM stepwell.wake()"), "t|0");
}

/// The parent has the children `KEY-good` and `KEY-bad`, whose names say how they end.
fn undoing(orders: &str) -> Desk {
    let desk = Desk::new();
    desk.machine(
        "child",
        "step = [{ name = 'slow', approval = ['go'] },
            { name = 'a', sql = \"SELECT 1 / (:key NOT LIKE '%bad')::int AS one\" }]",
    );
    desk.machine(
        "m",
        &format!(
            r#"finals = ['done', 'undone']
            [[step]]
            name = 'split'
            sql = """SELECT jsonb_build_object({orders}, jsonb_agg(
                jsonb_build_object('machine', 'child', 'key', kind))) AS stepwell
                FROM unnest(string_to_array(:key, '+')) kind"""
            on_child_failure = 'undo'
            next = 'done'
            [[step]]
            name = 'undo'
            sql = "SELECT :env.failure.error AS cause"
            next = 'undone'"#
        ),
    );
    desk
}

#[test]
fn a_failed_child_sends_its_parents_to_the_undo_once_its_siblings_have_ended() {
    for orders in ["'children'", "'wait_for'"] {
        let desk = undoing(orders);
        if orders == "'wait_for'" {
            desk.run("run child bad good fine").exits(3);
        }
        // The second shares the first one's failing child.
        desk.run("run m bad+good bad fine").exits(3);
        desk.ok("decide child bad go");
        desk.ok("decide child fine go");
        desk.ok("worker --until-idle");
        assert_eq!(
            desk.sql("SELECT key, state FROM stepwell.items WHERE machine = 'm' ORDER BY 1"),
            "bad|undone\nbad+good|split\nfine|done"
        );
        desk.ok("decide child good go");
        assert_has(&desk.run("run m").exits(1), "child bad failed at a");
        assert_eq!(desk.at("bad+good"), "undone|finished");
        assert_eq!(desk.column("env ->> 'cause'", "bad+good"), "child bad failed at a");
    }
}

#[test]
fn an_undo_starts_past_a_held_group_and_waits_only_for_its_own_children() {
    let desk = Desk::new();
    desk.machine("child", "[[step]]\nname = 'a'\nsql = \"SELECT 1 / (:key <> 'bad')::int AS one\"");
    desk.machine(
        "m",
        r#"[[step]]
        name = 'split'
        sql = """SELECT '{"children": [{"machine": "child", "key": "bad", "group_key": "g"},
            {"machine": "child", "key": "behind", "group_key": "g"}]}'::jsonb AS stepwell"""
        on_child_failure = 'undo'
        next = 'done'
        [[step]]
        name = 'undo'
        sql = """SELECT '{"children": [{"machine": "child", "key": "sweep"}]}'::jsonb AS stepwell"""
        "#,
    );
    desk.run("run m x").exits(1);
    assert_eq!(["x", "sweep"].map(|key| desk.at(key)), ["done|finished"; 2]);
    assert_eq!(desk.at("behind"), "a|waiting");
}

#[test]
fn a_paging_loop_ends_by_waiting_for_the_children_of_all_its_pages() {
    let desk = Desk::new();
    desk.machine("child", "step = [{ name = 'a', approval = ['go'] }]");
    desk.machine(
        "m",
        r#"[[step]]
        name = 'page'
        sql = """SELECT n + 1 AS n, CASE WHEN n < 2 THEN 'more' END AS outcome,
            CASE WHEN n < 2 THEN jsonb_build_object('wait', false, 'children',
                jsonb_build_array(jsonb_build_object('machine', 'child', 'key', n)))
            ELSE '{"wait_for": "children"}' END AS stepwell FROM (SELECT :env.n::int AS n) page"""
        on = { more = 'page' }"#,
    );
    assert_has(&desk.run(r#"run m x --env {"n":0}"#).exits(3), "waits at page for 2 children");
    assert_eq!(
        desk.sql(
            "SELECT parent_machine, key FROM stepwell.children WHERE parent_key = 'x' ORDER BY id"
        ),
        "m|0\nm|1"
    );
    ["0", "1"].iter().for_each(|key| drop(desk.ok(&format!("decide child {key} go"))));
    desk.ok("run m");
    assert_eq!(desk.at("x"), "done|finished");
}
