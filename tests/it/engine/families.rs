//! Parents that start over, share children or are cancelled.

use super::{waits::fanning_out, *};
use crate::support::{Desk, assert_has};

const ASK: &str = "step = [{ name = 'ask', approval = ['ok'] }]";
/// Notes each run, and its env at the time.
const NOTING: &str =
    "step = [{ name = 'note', sql = 'INSERT INTO ran VALUES (:key, :env) RETURNING 1 AS noted' }]";
const RUNS: &str = "SELECT string_agg(key || ' ' || n, ', ' ORDER BY key)
    FROM (SELECT key, count(*) n FROM ran GROUP BY 1) r";

/// A machine whose step answers with the orders in `env.orders`, and then counts its children.
const OBEYING: &str = "step = [
    { name = 'obey', sql = \"SELECT :env -> 'orders' AS stepwell\" },
    { name = 'count', sql = 'SELECT count(*) AS children FROM stepwell.items WHERE parent_id = \
    :id' }]";

fn noting(desk: Desk) -> Desk {
    desk.sql("CREATE TABLE ran (key text, env jsonb)");
    desk
}

fn obeying(child: &str) -> Desk {
    let desk = Desk::new();
    desk.machine("child", child);
    desk.machine("m", OBEYING);
    desk.ok("db migrate");
    desk
}

fn submit_parent(desk: &Desk, key: &str, child: &str) {
    desk.sql(&format!(
        r#"SELECT stepwell.submit('m', '{key}', '{{"orders": {{"children": [{child}]}}}}')"#
    ));
}

#[test]
fn new_input_runs_the_children_again_and_lets_go_of_those_no_longer_named() {
    let desk = noting(fanning_out(NOTING));
    desk.ok(r#"run m doc --env {"n":3}"#);
    desk.ok(r#"run m doc --env {"n":2}"#);
    assert_eq!(desk.sql(RUNS), "doc-1 2, doc-2 2, doc-3 1");
    assert_eq!(desk.sql("SELECT DISTINCT env FROM ran"), "{}");
    assert_eq!(desk.column("env ->> 'finished'", "doc"), "2");
    assert_eq!(desk.column("parent_id", "doc-3"), "");
}

#[test]
fn a_reset_runs_again_only_the_children_of_the_steps_that_it_repeats() {
    let desk = noting(fanning_out(NOTING));
    desk.ok(r#"run m doc --env {"n":1}"#);
    for (reset, runs) in
        [("join", 1), ("split", 2), ("join", 2), ("split --keep-children", 2), ("split", 3)]
    {
        desk.ok(&format!("reset m doc --to {reset}"));
        desk.ok("run m");
        assert_eq!(desk.sql(RUNS), format!("doc-1 {runs}"), "{reset}");
        assert_eq!(desk.column("env ->> 'finished'", "doc"), "1", "{reset}");
    }
}

#[test]
fn a_retry_reuses_the_children_that_have_ended() {
    let desk = fanning_out(ASK);
    desk.run(r#"run m p --env {"n":3}"#).exits(3);
    desk.ok("decide child p-1 ok");
    desk.ok("cancel child p-2");
    desk.sql("UPDATE stepwell.items SET status = 'failed' WHERE key = 'p'");
    desk.ok("retry m p");
    desk.ok("worker --until-idle");
    assert_eq!(
        ["p-1", "p-2", "p-3"].map(|key| desk.column("status", key)),
        ["finished", "cancelled", "waiting"]
    );
    assert_eq!(desk.events("p-3"), "submitted waited");
}

#[test]
fn a_reset_reaches_grandchildren_once_and_ends_where_items_name_each_other() {
    let desk = noting(Desk::with(
        r#"[[step]]
        name = 'visit'
        sql = """INSERT INTO ran VALUES (:key, :env);
            SELECT jsonb_build_object('wait', false, 'children', jsonb_agg(jsonb_build_object('machine', 'm', 'key', b))) AS stepwell
            FROM (VALUES ('top', 'left'), ('top', 'right'), ('left', 'low'), ('right', 'low'), ('low', 'top')) links (a, b)
            WHERE a = :key"""
        "#,
    ));
    desk.ok("submit m top");
    desk.ok("worker --until-idle");
    desk.ok("reset m top --to visit");
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(RUNS), "left 2, low 2, right 2, top 2");
}

#[test]
fn no_parent_goes_on_before_a_new_child_that_it_shares() {
    let desk = obeying(ASK);
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, env)
         SELECT 'm', n, format('{\"orders\": {\"children\": [{\"machine\": \"child\", \
         \"key\": %s}]}}', n / 2)::jsonb
         FROM generate_series(0, 399) n",
    );
    desk.ok("worker --until-idle");
    assert_eq!(
        desk.sql("SELECT status, count(*) FROM stepwell.items WHERE machine = 'm' GROUP BY 1"),
        "waiting|400"
    );
}

#[test]
fn a_restarted_child_is_its_new_parents_and_the_old_one_still_waits_for_it() {
    let desk = obeying(ASK);
    for (parent, version) in [("mon", 1), ("tue", 2)] {
        submit_parent(
            &desk,
            parent,
            &format!(r#"{{"machine": "child", "key": "c", "env": {{"v": {version}}}}}"#),
        );
        desk.ok("worker --until-idle");
    }
    assert_eq!([desk.at("mon"), desk.at("tue")], ["obey|waiting"; 2]);
    desk.ok("decide child c ok");
    desk.ok("worker --until-idle");
    assert_eq!(["mon", "tue"].map(|key| desk.column("env ->> 'children'", key)), ["0", "1"]);
    desk.ok("redact m tue");
    assert_eq!(desk.column("env", "c"), "{}");
}

#[test]
fn a_parent_that_names_a_cancelled_key_starts_it_again() {
    let desk = obeying(NOOPS);
    desk.ok("submit child c");
    desk.ok("cancel child c");
    submit_parent(&desk, "p", r#"{"machine": "child", "key": "c"}"#);
    desk.ok("run m");
    assert_eq!(desk.at("c"), "done|finished");
}

#[test]
fn a_cancel_and_its_undoing_reach_any_depth() {
    let desk = Desk::with(NOOPS);
    desk.sql(&format!(
        "{}; UPDATE stepwell.items SET parent_id = id - 1 WHERE id > 1",
        insert(3000)
    ));
    let statuses = "SELECT status, count(*) FROM stepwell.items GROUP BY 1";
    desk.ok("cancel m k1");
    assert_eq!(desk.sql(statuses), "cancelled|3000");
    // No rule reads the message.
    desk.sql("UPDATE stepwell.items SET status_message = 'on hold' WHERE key = 'k2'");
    desk.ok("retry m k1");
    assert_eq!(desk.sql(statuses), "ready|3000");
}

#[test]
fn cancel_and_redact_reach_a_child_that_was_let_go() {
    let desk = fanning_out(ASK);
    desk.run(r#"run m p --env {"n":2}"#).exits(3);
    desk.run(r#"run m p --env {"n":1}"#).exits(3);
    desk.ok("cancel m p");
    assert_eq!(desk.column("status", "p-2"), "cancelled");
    assert_has(&desk.ok("redact m p"), "Redacted 3 items");
}

#[test]
fn a_redacted_item_runs_again_only_with_new_input() {
    let desk = noting(fanning_out(NOTING));
    desk.ok(r#"run m p --env {"n":2}"#);
    desk.ok("redact child p-2");
    assert_has(
        &desk.refused("UPDATE stepwell.items SET state = 'note' WHERE key = 'p-2'"),
        "was redacted",
    );
    assert_has(&desk.run("reset child p-2 --to note").exits(1), "was redacted");
    desk.ok("reset m p --to split");
    desk.ok("run m");
    assert_eq!(desk.sql(RUNS), "p-1 2, p-2 1");

    desk.ok("redact m p");
    for same in [r#"{"n":2}"#, "{}"] {
        assert_eq!(desk.json(&format!("submit m p --env {same}"))["unchanged"], 1);
    }
    desk.ok(r#"run m p --env {"n":1}"#);
    assert_eq!(desk.sql(RUNS), "p-1 3, p-2 1");
    assert_eq!(desk.column("redacted_at", "p"), "");
}

#[test]
fn a_parent_that_was_deleted_and_comes_back_runs_its_children_again() {
    let desk = noting(fanning_out(NOTING));
    desk.ok(r#"run m doc --env {"n":3}"#);
    desk.sql("DELETE FROM stepwell.items WHERE key = 'doc'");
    desk.ok(r#"run m doc --env {"n":2}"#);
    assert_eq!(desk.sql(RUNS), "doc-1 2, doc-2 2, doc-3 1");
    assert_eq!(desk.column("env ->> 'finished'", "doc"), "2");
    desk.sql("DELETE FROM stepwell.items WHERE key = 'doc'; DELETE FROM stepwell.items");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.departed"), "0");
}

const WITH_INPUT: &str = r#"{"machine": "child", "key": "c", "env": {"name": "Vos"}}"#;

#[test]
fn no_parent_finishes_on_a_child_that_was_redacted_before_it_ran() {
    let desk = obeying(ASK);
    submit_parent(&desk, "first", WITH_INPUT);
    desk.run("run m").exits(3);
    desk.ok("redact m first");
    submit_parent(&desk, "second", WITH_INPUT);
    assert_has(&desk.run("run m").exits(1), "was redacted before it finished");
}

#[test]
fn a_redaction_reaches_input_that_a_child_took_along_to_another_parent() {
    let desk = obeying(NOOPS);
    submit_parent(&desk, "giver", WITH_INPUT);
    desk.ok("run m");
    submit_parent(&desk, "taker", r#"{"machine": "child", "key": "c"}"#);
    desk.ok("reset m taker --to obey");
    desk.ok("run m");
    assert_eq!(desk.column("parent_id", "c"), desk.column("id", "taker"));
    desk.ok("redact m giver");
    assert_eq!(desk.column("env", "c"), "{}");
}

#[test]
fn a_shared_child_is_cancelled_with_the_last_of_its_parents() {
    for order in [["owner", "other"], ["other", "owner"]] {
        let desk = obeying(ASK);
        for parent in ["owner", "other"] {
            submit_parent(&desk, parent, WITH_INPUT);
            desk.run("run m").exits(3);
        }
        let cancel = |parent| {
            desk.ok(&format!("cancel m {parent}"));
            desk.column("status", "c")
        };
        assert_eq!(order.map(cancel), ["waiting", "cancelled"]);
    }
}
