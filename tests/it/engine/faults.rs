//! Killed, frozen and stopped workers, and a database that goes away.

use nix::{
    sys::signal::{SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, kill},
    unistd::Pid,
};

use super::*;
use crate::support::{Desk, assert_has, is_alive, wait_until};

#[test]
fn a_killed_workers_step_restarts_elsewhere_without_waiting_for_the_lease() {
    let desk = Desk::with("[[step]]\nname = 'a'\nrun = ['sh', '-c', './gate; true']\nretries = 0");
    let first = desk.start("worker");
    desk.ok("submit m x");
    let (_, grandchild) = desk.until_started(1)[0];
    let _second = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.live_workers", "2");
    first.signal(SIGKILL);
    wait_until("the grandchild has died with its worker", || !is_alive(grandchild));
    desk.until_started(2);
    desk.write("open", "");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.events("x"), "submitted crashed succeeded");
    assert_eq!(
        desk.sql(
            "SELECT fate, ended_at < lease_until FROM stepwell.workers WHERE fate IS NOT NULL"
        ),
        "died|t"
    );
}

#[test]
fn a_frozen_worker_is_replaced_and_writes_nothing_when_it_thaws() {
    let desk = Desk::with(GATED);
    let frozen = desk.start("worker");
    desk.ok("submit m x");
    desk.until_started(1);
    frozen.signal(SIGSTOP);
    let _second = desk.start("worker");
    let (_, successor) = desk.until_started(2)[1];
    desk.write("open", "");
    desk.until_at("x", "done|finished");

    frozen.signal(SIGCONT);
    desk.until("SELECT count(*) FROM stepwell.live_workers", "2");
    assert_eq!(desk.events("x"), "submitted crashed succeeded succeeded");
    assert_eq!(desk.column("env ->> 'passed'", "x"), successor.to_string());
    assert_eq!(desk.sql("SELECT fate FROM stepwell.workers WHERE fate IS NOT NULL"), "froze");
}

#[test]
fn a_frozen_workers_open_transaction_does_not_block_its_successor() {
    let desk = Desk::with(
        "[[step]]\nname = 'a'\nsql = 'INSERT INTO t VALUES (:key); \
         SELECT pg_advisory_xact_lock_shared(7)'",
    );
    let mut holder = desk.session();
    holder.sql("CREATE TABLE t (key text PRIMARY KEY); SELECT pg_advisory_lock(7)");
    let frozen = desk.start("worker");
    desk.ok("submit m x");
    desk.until("SELECT count(*) FROM pg_locks WHERE NOT granted", "1");
    frozen.signal(SIGSTOP);
    holder.sql("SELECT pg_advisory_unlock(7); UPDATE stepwell.workers SET lease_until = now()");
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql("SELECT key, status FROM t JOIN stepwell.items USING (key)"), "x|finished");
}

#[test]
fn a_step_that_outlasts_the_lease_runs_once() {
    let desk = Desk::with(GATED);
    let _workers = [desk.start("worker"), desk.start("worker")];
    desk.ok("submit m x");
    desk.until_started(1);
    desk.until("SELECT now() - updated_at > interval '17 s' FROM stepwell.items", "t");
    desk.write("open", "");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.events("x"), "submitted succeeded succeeded");
}

#[test]
fn an_item_that_kills_its_worker_fails_alone() {
    let desk = Desk::with("[[step]]\nname = 'a'\nrun = ['./step']\nretries = 0");
    desk.script("step", "#!/bin/sh\n[ $STEPWELL_KEY = k3 ] && kill -9 $PPID\nsleep 0.05");
    desk.sql(&insert(12));
    let deaths = (0..20).take_while(|_| desk.run("worker --until-idle").code.is_none()).count();
    assert_eq!(deaths, 5);
    assert_eq!(desk.sql(FINISHED), "11");
    assert_has(&desk.ok("why m k3"), "crashed three times while it ran this step alone");
}

#[test]
fn a_stopping_worker_finishes_what_it_can_and_costs_the_rest_nothing() {
    let desk = Desk::with(GATED);
    let worker = desk.start("worker --concurrency 2");
    desk.sql(
        "SELECT stepwell.submit_many('[{\"machine\":\"m\",\"key\":\"quick\"},{\"machine\":\"m\",\"key\":\"slow\"}]')",
    );
    desk.until_started(2);
    desk.ok("submit m later");
    desk.write("open-later", "");
    worker.signal(SIGTERM);
    wait_until("it is stopping", || worker.log().contains("stopping"));
    desk.write("open-quick", "");
    desk.until_at("quick", "b|ready");
    worker.signal(SIGINT);
    worker.finish().exits(0);
    assert_eq!(desk.column("state, status, attempt, crashes", "slow"), "a|ready|0|0");
    assert_eq!(
        (desk.events("slow"), desk.events("later")),
        ("submitted interrupted".into(), "submitted".into())
    );
}

#[test]
fn a_database_restart_or_crash_is_no_items_crash() {
    let desk = Desk::with(GATED);
    let _workers = [desk.start("worker"), desk.start("worker")];
    desk.ok("submit m x");
    for (done, signal) in [SIGINT, SIGQUIT].into_iter().enumerate() {
        desk.until_started(done + 1);
        kill(Pid::from_raw(desk.postmaster().unwrap()), signal).unwrap();
    }
    desk.until_started(3);
    desk.write("open", "");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.events("x"), "submitted interrupted interrupted succeeded succeeded");
}

#[test]
fn each_transition_and_its_writes_commit_once_through_kills_and_lost_connections() {
    let desk = Desk::with(
        "step = [{ name = 'a', action = 'noop' }, { name = 'b', sql = 'INSERT INTO t VALUES \
         (:key)', retries = 99, backoff = '1ms' },
                 { name = 'c', action = 'noop' }]",
    );
    desk.sql(&format!("CREATE TABLE t (key text); {}", insert(1500)));
    for round in 1..=6 {
        let _killed = [desk.start("worker"), desk.start("worker")];
        desk.until(&format!("SELECT count(*) >= {} FROM t", round * 200 - 100), "t");
        desk.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE application_name LIKE 'stepwell worker%' AND pid % 2 = 0",
        );
        desk.until(&format!("SELECT count(*) >= {} FROM t", round * 200), "t");
    }
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(FINISHED), "1500");
    assert_eq!(desk.sql("SELECT count(*), count(DISTINCT key) FROM t"), "1500|1500");
    let transitions = "SELECT count(*), count(DISTINCT (item_id, from_state))
        FROM stepwell.history WHERE event = 'succeeded'";
    assert_eq!(desk.sql(transitions), "4500|4500");
}
