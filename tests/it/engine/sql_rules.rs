//! What plain SQL means, while workers run.

use super::*;
use crate::support::{Desk, assert_has, is_alive, wait_until};

#[test]
fn an_inserted_row_is_worked_and_setting_its_state_starts_it_again() {
    let desk = Desk::with(NOOPS);
    let _worker = desk.start("worker");
    desk.sql(
        r#"INSERT INTO stepwell.items (machine, key, env) VALUES ('m', 'x', '{"path": "/in"}')"#,
    );
    desk.until_at("x", "done|finished");
    desk.sql(
        "SET stepwell.actor = 'night shift'; UPDATE stepwell.items SET state = 'c' WHERE key = 'x'",
    );
    desk.until_at("x", "done|finished");
    assert_eq!(desk.events("x"), "submitted succeeded succeeded succeeded reset succeeded");
    assert_eq!(
        desk.sql("SELECT from_state, to_state, actor FROM stepwell.history WHERE event = 'reset'"),
        "done|c|night shift"
    );
}

#[test]
fn what_makes_no_sense_is_refused_with_advice() {
    let desk = Desk::with(NOOPS);
    desk.ok("run m x");
    let machines = desk.sql(
        "SELECT 'the machines are: ' || string_agg(name, ', ' ORDER BY name)
            FROM stepwell.machines",
    );
    for (sql, advice) in [
        ("INSERT INTO stepwell.items (machine, key) VALUES ('n', 'y')", machines.as_str()),
        (
            "INSERT INTO stepwell.items (machine, key, env) VALUES ('m', 'y', '[]')",
            "must be a JSON object",
        ),
        ("UPDATE stepwell.items SET state = 'd'", "its states are: a, b, c, done"),
        ("UPDATE stepwell.items SET status = 'ready'", "SET state = 'a'"),
        ("UPDATE stepwell.items SET status = 'running'", "ready, cancelled or failed"),
        ("UPDATE stepwell.items SET key = 'y'", "cannot change"),
        (
            "UPDATE stepwell.items SET env = jsonb_build_object('x', repeat('x', 1 << 20))",
            "the limit is 1 MB",
        ),
    ] {
        assert_has(&desk.refused(sql), advice);
    }
}

#[test]
fn an_edit_stops_the_running_step_and_its_result_is_not_recorded() {
    let desk = Desk::with(GATED);
    let _worker = desk.start("worker");
    desk.ok("submit m x");
    let edits = ["SET state = 'a'", r#"SET env = '{"n": 1}'"#, "SET status = 'cancelled'"];
    for (done, edit) in edits.into_iter().enumerate() {
        let (_, pid) = desk.until_started(done + 1)[done];
        desk.sql(&format!("UPDATE stepwell.items {edit}"));
        wait_until("the step is stopped", || !is_alive(pid));
    }
    desk.sql("UPDATE stepwell.items SET state = 'a'");
    assert_eq!(desk.at("x"), "a|cancelled");
    desk.sql("UPDATE stepwell.items SET status = 'ready'");
    let (_, pid) = desk.until_started(4)[3];
    assert_eq!(desk.events("x"), "submitted reset edited cancelled reset retried");

    desk.sql("DELETE FROM stepwell.items");
    wait_until("the step is stopped", || !is_alive(pid));
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history"), "0");
}

#[test]
fn a_new_priority_leaves_the_running_step_alone() {
    let desk = Desk::with(GATED);
    let _worker = desk.start("worker");
    desk.ok("submit m x");
    let (_, pid) = desk.until_started(1)[0];
    desk.sql("UPDATE stepwell.items SET priority = 5");
    desk.write("open", "");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.column("env ->> 'passed'", "x"), pid.to_string());
}

#[test]
fn an_open_transaction_on_one_row_holds_up_no_other() {
    let desk = Desk::with(GATED);
    let _worker = desk.start("worker --concurrency 1");
    desk.ok("submit m locked");
    desk.until_started(1);
    let mut operator = desk.session();
    operator.sql("BEGIN; SELECT FROM stepwell.items FOR UPDATE");
    desk.write("open", "");
    desk.sql(&insert(20));
    desk.until(FINISHED, "20");
    operator.sql("ROLLBACK");
    desk.until_at("locked", "done|finished");
    assert_eq!(desk.events("locked"), "submitted succeeded succeeded");
}

#[test]
fn bulk_updates_under_load_neither_deadlock_nor_break_the_history() {
    let desk = Desk::with(NOOPS);
    desk.sql(&insert(3000));
    let _workers = [desk.start("worker"), desk.start("worker")];
    for _ in 0..5 {
        desk.until("SELECT bool_or(status = 'finished') FROM stepwell.items", "t");
        desk.sql("UPDATE stepwell.items SET state = 'a'");
    }
    desk.until(FINISHED, "3000");
    let gaps = "SELECT count(*) FROM (
        SELECT from_state, lag(to_state) OVER (PARTITION BY item_id ORDER BY id) AS was
        FROM stepwell.history) h
        WHERE from_state <> was";
    assert_eq!(desk.sql(gaps), "0");
}

#[test]
fn extreme_values_in_one_row_stop_nothing() {
    let desk = Desk::with(NOOPS);
    desk.sql(
        "ALTER TABLE stepwell.items ALTER id RESTART 5000000000; ALTER TABLE stepwell.history \
        ALTER id RESTART 5000000000",
    );
    desk.sql(&insert(10));
    desk.sql(
        "UPDATE stepwell.items SET attempt = 2147483647, priority = 2147483647 WHERE key = 'k1';
         UPDATE stepwell.items SET attempt = -2147483648, priority = -2147483648 WHERE key = 'k2';
         UPDATE stepwell.items SET fence = 9223372036854775807 WHERE key = 'k3';
         UPDATE stepwell.items SET run_at = '-infinity' WHERE key = 'k4';
         UPDATE stepwell.items SET run_at = 'infinity' WHERE key = 'k5';
         UPDATE stepwell.items SET env = ('{\"a\":' || repeat('[', 500) || repeat(']',
             500) || '}')::jsonb WHERE key = 'k6'",
    );
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(FINISHED), "9");
    assert_has(&desk.ok("show m k5"), "infinity");
    assert_has(&desk.ok("list --json"), "k6");
}

#[test]
fn a_row_left_running_under_a_live_worker_is_taken_up_again() {
    let desk = Desk::with(GATED);
    let _worker = desk.start("worker");
    desk.ok("submit m x");
    desk.until_started(1);
    // As after a settle whose reply was lost: the row is the worker's, under a fence it does not
    // know.
    desk.sql("UPDATE stepwell.items SET fence = fence + 1");
    desk.until_started(2);
    desk.write("open", "");
    desk.until_at("x", "done|finished");
}

#[test]
fn plans_made_on_an_empty_table_do_not_scan_it_once_it_is_full() {
    let desk = Desk::with(NOOPS);
    desk.sql("ALTER TABLE stepwell.items SET (autovacuum_enabled = false); ANALYZE");
    let worker = desk.start("worker");
    for n in 1..=12 {
        desk.sql(&format!("SELECT stepwell.submit('m', 'warm' || {n})"));
        desk.until_at(&format!("warm{n}"), "done|finished");
    }
    desk.sql(&insert(10_000));
    desk.until_at("k10000", "done|finished");
    worker.signal(nix::sys::signal::SIGTERM);
    worker.finish().exits(0);
    // A backend reports its counts as it ends.
    desk.until(
        "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'stepwell worker%'",
        "0",
    );
    let counts = "FROM pg_stat_user_tables WHERE relname = 'items'";
    desk.until(&format!("SELECT n_tup_upd >= 39000 {counts}"), "t");
    let read: u64 =
        desk.sql(&format!("SELECT seq_tup_read + idx_tup_fetch {counts}")).parse().unwrap();
    assert!(read < 300_000, "{read} rows were read for 30,000 transitions");
}

#[test]
fn a_final_state_finishes_an_item_even_if_it_is_marked_failed() {
    let desk = Desk::with(NOOPS);
    desk.sql(&format!(
        "{}; UPDATE stepwell.items SET state = 'done', status = 'failed'",
        insert(1)
    ));
    assert_eq!(desk.at("k1"), "done|finished");
}

#[test]
fn a_running_item_keeps_the_time_at_which_it_started_through_an_edit() {
    let desk = Desk::with(GATED);
    let _worker = desk.start("worker");
    desk.ok("submit m x");
    desk.until_started(1);
    let since = desk.column("updated_at", "x");
    desk.sql("UPDATE stepwell.items SET priority = 3");
    assert_eq!(desk.column("updated_at", "x"), since);
}

#[test]
fn the_cancel_command_stops_new_starts_before_it_has_reached_each_row() {
    let desk = Desk::with(NOOPS);
    desk.sql(&format!(
        "{}; CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
         CREATE TRIGGER hold BEFORE UPDATE ON stepwell.items FOR EACH ROW WHEN (NEW.status = \
         'cancelled') EXECUTE FUNCTION hold()",
        insert(100)
    ));
    let mut holder = desk.session();
    holder.sql("SELECT pg_advisory_lock(1)");
    let cancel = desk.start("cancel m --all");
    desk.until("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'", "1");
    assert_eq!(
        desk.sql("SELECT count(*) FROM (SELECT FROM stepwell.items FOR UPDATE SKIP LOCKED) free"),
        "0"
    );
    drop(holder);
    cancel.finish().exits(0);
}

#[test]
fn a_cancel_of_a_great_many_stops_new_starts_before_it_has_locked_them() {
    let desk = Desk::with(NOOPS);
    desk.machine("other", NOOPS);
    desk.ok("db migrate");
    desk.sql(&insert(3000));
    let mut holder = desk.session();
    holder.sql("BEGIN; SELECT FROM stepwell.items WHERE key = 'k1' FOR UPDATE");
    let cancel = desk.start("cancel m --all");
    desk.until("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'", "1");
    let _worker = desk.start("worker");
    desk.ok("submit other x");
    desk.until_at("x", "done|finished");
    drop(holder);
    cancel.finish().exits(0);
    assert_eq!(
        desk.sql(
            "SELECT count(*) FROM stepwell.history WHERE event = 'succeeded' AND item_id <= 3000"
        ),
        "0"
    );
}

#[test]
fn each_inserted_row_starts_at_the_present_first_step_of_its_own_machine() {
    let desk = Desk::with(NOOPS);
    desk.machine("other", "step = [{ name = 'z', action = 'noop' }]");
    desk.ok("db migrate");
    desk.sql(
        "INSERT INTO stepwell.items (machine, key) VALUES ('m', '1'), ('other', '2'), ('m', '3');
         UPDATE stepwell.machines SET steps = '{b,c}' WHERE name = 'm';
         INSERT INTO stepwell.items (machine, key) VALUES ('m', '4')",
    );
    assert_eq!(desk.sql("SELECT string_agg(state, '' ORDER BY id) FROM stepwell.items"), "azab");
    let nameless = "INSERT INTO stepwell.items (machine, key) VALUES ('m', '5');
        INSERT INTO stepwell.items (machine, key) VALUES ('', '6')";
    assert_has(&desk.refused(nameless), "there is no machine ''");
}
