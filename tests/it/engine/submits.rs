//! Submitting keys that are known, or that someone else submits at the same moment.

use super::*;
use crate::support::Desk;

const LOCK_WAITS: &str = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";

#[test]
fn a_submit_that_loses_a_race_finds_the_winners_item() {
    let desk = Desk::with(NOOPS);
    let mut winner = desk.session();
    let id = winner.sql(r#"BEGIN; SELECT stepwell.submit('m', 'x', '{"path": "/in"}')"#);
    std::thread::scope(|scope| {
        let loser = scope.spawn(|| desk.sql("SELECT stepwell.submit('m', 'x')"));
        desk.until(LOCK_WAITS, "1");
        winner.sql("COMMIT");
        assert_eq!(loser.join().unwrap(), id);
    });
    assert_eq!(desk.column("env", "x"), r#"{"path": "/in"}"#);
    assert_eq!(desk.events("x"), "submitted");
}

#[test]
fn callers_with_the_same_keys_in_other_orders_do_not_deadlock() {
    let desk = Desk::with(NOOPS);
    let submit = |order: &str, round: usize| {
        desk.sql(&format!(
            "SELECT count(DISTINCT id) FROM stepwell.submit_many((
                 SELECT jsonb_agg(jsonb_build_object('machine', 'm', 'key', n, 'env',
                     jsonb_build_object('by', '{order}'))
                     ORDER BY n {order}) FROM generate_series({round} * 250, {round} * 250 + 499)
                         n))"
        ))
    };
    for round in 0..4 {
        std::thread::scope(|scope| {
            let callers = ["ASC", "DESC"].map(|order| scope.spawn(move || submit(order, round)));
            assert_eq!(callers.map(|caller| caller.join().unwrap()), ["500", "500"]);
        });
    }
}

#[test]
fn a_submit_that_waits_for_a_locked_row_holds_up_no_other() {
    let desk = Desk::with(NOOPS);
    desk.ok("submit m locked");
    let mut operator = desk.session();
    operator.sql("BEGIN; UPDATE stepwell.items SET priority = 1");
    let waiting = desk.start(r#"submit m locked --env {"v":2}"#);
    desk.until(LOCK_WAITS, "1");
    desk.ok("submit m other");
    assert_eq!(desk.sql(LOCK_WAITS), "1");
    operator.sql("COMMIT");
    waiting.finish().exits(0);
}

#[test]
fn new_input_restarts_a_cancelled_key_in_its_group_and_at_the_back_of_the_line() {
    let desk =
        Desk::with("step = [{ name = 'a', run = ['sh', '-c', 'echo $STEPWELL_KEY >> order'] }]");
    desk.ok("submit m x z y --group g --priority 5");
    desk.ok("cancel m x");
    desk.ok(r#"submit m x z --env {"v":2}"#);
    desk.ok("submit m w --group g");
    desk.ok("worker --until-idle");
    assert_eq!(desk.column("status, group_key, priority", "x"), "finished|g|5");
    assert_eq!(desk.read("order"), "z\ny\nx\nw\n");
}

#[test]
fn an_idempotency_key_is_new_after_an_edit_of_the_env_and_where_an_id_comes_round_again() {
    let desk = Desk::with(
        "step = [{ name = 'a', run = ['sh', '-c', 'echo $STEPWELL_IDEMPOTENCY_KEY >> keys; \
         exit 65'] }]",
    );
    desk.run("run m x").exits(1);
    desk.sql(r#"UPDATE stepwell.items SET env = '{"v": 2}', status = 'ready'"#);
    desk.run("run m").exits(1);
    // As after a restore from before the item.
    desk.sql("TRUNCATE stepwell.items RESTART IDENTITY");
    desk.run("run m y").exits(1);
    assert_eq!(desk.read("keys").lines().collect::<std::collections::BTreeSet<_>>().len(), 3);
}
