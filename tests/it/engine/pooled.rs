//! PgBouncer in transaction mode. `ops/test` also runs the tests of steps, waits, limits and more
//! through it.

use super::*;
use crate::support::{Desk, assert_has};

#[test]
fn no_live_worker_is_taken_for_dead_and_a_dead_one_is_replaced() {
    let desk = Desk::new();
    desk.machine("m", GATED);
    desk.machine("busy", "step = [{ name = 'a', sql = 'SELECT pg_sleep(0.01)', next = 'a' }]");
    desk.ok("db migrate");
    desk.pool(6);
    let holder = desk.start("worker");
    desk.ok("submit m x");
    desk.until_started(1);
    let _others = [desk.start("worker"), desk.start("worker")];
    desk.sql(
        "INSERT INTO stepwell.items (machine, key) SELECT 'busy', n FROM generate_series(1, 20) n",
    );
    desk.until(
        "SELECT now() - updated_at > interval '17 s' FROM stepwell.items WHERE key = 'x'",
        "t",
    );
    assert_eq!(
        desk.sql("SELECT count(*), count(ended_at), bool_or(has_lock) FROM stepwell.workers"),
        "3|0|f"
    );
    assert_has(&desk.ok("why m x"), "It has been running a");
    assert_eq!(
        desk.sql(
            "SELECT count(*) FROM stepwell.history WHERE event NOT IN ('submitted', 'succeeded')"
        ),
        "0"
    );

    drop(holder);
    desk.until_started(2);
    desk.write("open", "");
    desk.until_at("x", "done|finished");
}

#[test]
fn migrating_works_through_it_with_a_single_server_connection() {
    let desk = Desk::with(NOOPS);
    desk.pool(1);
    desk.sql("DROP SCHEMA stepwell CASCADE");
    for running in [desk.start("run m x"), desk.start("run m y")] {
        running.finish().exits(0);
    }
    assert_eq!(desk.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0");
}

#[test]
fn commands_that_take_turns_at_its_connections_each_notice_it() {
    let desk = Desk::with(NOOPS);
    desk.ok("db migrate");
    desk.pool(2);
    for _ in 0..15 {
        for running in [(); 4].map(|()| desk.start("list m")) {
            running.finish().exits(0);
        }
    }
}
