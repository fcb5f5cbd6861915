//! Ways in which queues on Postgres are known to go wrong.

use std::{future::poll_fn, pin::pin, process::Command, task::Poll};

use nix::sys::signal::{SIGCONT, SIGSTOP};
use stepwell::{App, NewItem};

use super::*;
use crate::support::{Desk, Running, assert_has};

/// How many rows of `items` the backends that have ended have read.
fn rows_read(desk: &Desk) -> u64 {
    desk.until(
        "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'stepwell%'",
        "0",
    );
    desk.sql("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'items'")
        .parse()
        .unwrap()
}

#[test]
fn work_goes_on_behind_an_old_snapshot_and_the_doctor_names_its_holder() {
    let desk = Desk::with(NOOPS);
    let mut holder = desk.session();
    let pid = holder.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_backend_pid()");
    desk.sql(&insert(20_000));
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(FINISHED), "20000");
    assert_has(
        &desk.run("doctor --long-transaction 1ms").exits(1),
        &format!("pg_terminate_backend({pid})"),
    );
}

#[test]
fn many_producers_share_few_notifications_and_all_their_work_is_done() {
    let desk = Desk::with(NOOPS);
    let mut listener =
        desk.runtime.block_on(sqlx::postgres::PgListener::connect(desk.url())).unwrap();
    desk.runtime.block_on(listener.listen("stepwell")).unwrap();
    let _worker = desk.start("worker");
    std::thread::scope(|scope| {
        for producer in 0..64 {
            let desk = &desk;
            scope.spawn(move || {
                let each = format!(
                    "INSERT INTO stepwell.items (machine, key)
                        VALUES ('m', '{producer}-' || n); COMMIT;"
                );
                desk.sql(&format!("DO $$ BEGIN FOR n IN 1..50 LOOP {each} END LOOP; END $$"))
            });
        }
    });
    desk.until(FINISHED, "3200");
    desk.sql("NOTIFY stepwell, 'end'");
    let heard = std::iter::from_fn(|| Some(desk.runtime.block_on(listener.recv()).unwrap()))
        .take_while(|heard| heard.payload() != "end");
    let heard = heard.count();
    // One for each 5 ms, and now and then two that look at the same moment.
    let allowed = "SELECT ceil(date_part('epoch', max(at) - min(at)) / 0.005 * 1.5) + 64
        FROM stepwell.history";
    assert!((1..=desk.sql(allowed).parse().unwrap()).contains(&heard), "{heard}");
    desk.runtime.block_on(async { drop(listener) });
}

#[test]
fn a_worker_that_was_frozen_during_a_reset_writes_nothing() {
    let desk = Desk::with(GATED);
    let worker = desk.start("worker");
    desk.ok("submit m x");
    let (_, step) = desk.until_started(1)[0];
    worker.signal(SIGSTOP);
    desk.write("open", "");
    crate::support::wait_until("the step has ended", || !crate::support::is_alive(step));
    desk.ok("reset m x --to b");
    worker.signal(SIGCONT);
    desk.until_at("x", "done|finished");
    assert_eq!(
        (desk.events("x"), desk.column("env", "x")),
        ("submitted reset succeeded".into(), "{}".into())
    );
}

#[test]
fn every_sequence_may_pass_two_to_the_31st() {
    let desk =
        Desk::with("step = [{ name = 'a', run = ['echo', '{\"stepwell\": {\"wait_for\": []}}'] }]");
    desk.sql(
        "SELECT setval(format('stepwell.%I', sequencename), 5000000000) FROM pg_sequences
        WHERE schemaname = 'stepwell'",
    );
    desk.ok("run m x");
    assert_eq!(desk.json("show m x")["id"], 5_000_000_001i64);
}

#[test]
fn a_call_that_is_dropped_at_any_await_leaves_no_transaction_open() {
    let desk = Desk::with(NOOPS);
    let site = desk.site(&App::new());
    let mut dropped = 0;
    while desk.runtime.block_on(async {
        let items = [NewItem::new("m", dropped.to_string())];
        let mut call = pin!(site.store().await.unwrap().submit(&items));
        let mut polls = 0;
        poll_fn(|waker| match call.as_mut().poll(waker) {
            Poll::Ready(result) => Poll::Ready(result.unwrap().is_empty()),
            Poll::Pending if polls == dropped => Poll::Ready(true),
            Poll::Pending => {
                polls += 1;
                Poll::Pending
            }
        })
        .await
    }) {
        dropped += 1;
        desk.until(
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'stepwell'
             AND state <> 'idle'",
            "0",
        );
    }
    assert!(dropped >= 2);
}

#[test]
fn more_steps_than_connections_starve_neither_the_heartbeat_nor_each_other() {
    let desk =
        Desk::with("step = [{ name = 'a', sql = 'SELECT pg_advisory_xact_lock_shared(7)' }]");
    let mut holder = desk.session();
    holder.sql(&format!("SELECT pg_advisory_lock(7); {}", insert(60)));
    let _worker = desk.start("worker --concurrency 60");
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'running'", "60");
    let lease = desk.sql("SELECT lease_until FROM stepwell.workers");
    desk.until(
        &format!(
            "SELECT lease_until > '{lease}'::timestamptz + interval '3 s' FROM stepwell.workers"
        ),
        "t",
    );
    holder.sql("SELECT pg_advisory_unlock(7)");
    desk.until(FINISHED, "60");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history"), "120");
}

#[test]
fn a_year_of_nights_runs_once_a_date_in_every_zone() {
    let desk = Desk::new();
    for (name, zone, hour) in [
        ("a", "Europe/Amsterdam", 2),
        ("n", "America/New_York", 1),
        ("s", "America/Santiago", 0),
        ("l", "Australia/Lord_Howe", 2),
    ] {
        desk.machine(
            name,
            &format!(
                "{NOOPS}\nschedule = [{{ cron = '15 {hour} * * *', \
            timezone = '{zone}', missed = 'all', overlap = true }}]"
            ),
        );
    }
    desk.ok("db migrate");
    desk.sql(
        "UPDATE stepwell.schedules SET fired_until = '2024-12-30Z';
         CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz RETURN
             timestamptz '2026-01-02Z'",
    );
    for worker in [(); 2].map(|()| desk.start("worker --until-idle")) {
        worker.finish().exits(0);
    }
    let nights = "SELECT DISTINCT count(*), count(DISTINCT left(key, 10)) FROM stepwell.items
        WHERE key LIKE '2025%' GROUP BY machine";
    assert_eq!(desk.sql(nights), "365|365");
}

#[test]
fn a_worker_whose_clock_is_wrong_changes_nothing() {
    let desk = Desk::with(&format!("{GATED}\nschedule = [{{ cron = '@yearly' }}]"));
    desk.machine("other", NOOPS);
    let _honest = desk.start("worker --machine m");
    desk.ok("submit m held");
    desk.until_started(1);
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, run_at)
        VALUES ('m', 'later', now() + interval '30 minutes')",
    );
    for shift in ["+1h", "+400d", "-1h"] {
        desk.ok(&format!("submit other -- {shift}"));
        let mut skewed = Command::new("faketime");
        skewed
            .args(["-f", shift, env!("CARGO_BIN_EXE_stepwell"), "worker"])
            .current_dir(desk.path(""));
        let skewed = Running::start(
            skewed.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env_remove("DATABASE_URL"),
        );
        desk.until(&format!("SELECT status FROM stepwell.items WHERE key = '{shift}'"), "finished");
        let pid = desk
            .sql("SELECT split_part(name, ':', 2) FROM stepwell.workers ORDER BY id DESC LIMIT 1");
        nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(pid.parse().unwrap()),
            nix::sys::signal::SIGTERM,
        )
        .unwrap();
        let logged_at: chrono::DateTime<chrono::Utc> =
            skewed.finish().exits(0).split(' ').next().unwrap().parse().unwrap();
        assert!((logged_at - chrono::Utc::now()).num_minutes().abs() > 50);
    }
    assert_eq!(
        desk.sql("SELECT key, status, attempt FROM stepwell.items WHERE machine = 'm' ORDER BY id"),
        "held|running|1\nlater|waiting|0"
    );
    assert_eq!(
        desk.sql(
            "SELECT count(*) FROM stepwell.history WHERE abs(date_part('epoch', at - now())) > 600"
        ),
        "0"
    );
}

#[test]
fn a_claim_takes_no_more_than_it_asked_for_on_stale_statistics() {
    let desk = Desk::with(GATED);
    desk.sql(&format!(
        "ALTER TABLE stepwell.items SET (autovacuum_enabled = false); {}; ANALYZE; \
         DELETE FROM stepwell.items; {}",
        insert(1),
        insert(5000)
    ));
    let _worker = desk.start("worker --concurrency 3");
    desk.until_started(3);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE fence > 0"), "3");
}

#[test]
fn looking_does_not_read_the_finished_or_the_ready_items() {
    let desk = Desk::with(NOOPS);
    desk.sql(&format!(
        "INSERT INTO stepwell.items (machine, key, state) SELECT 'm', n, 'done'
         FROM generate_series(1, 50000) n;
         INSERT INTO stepwell.items (machine, key, state, batch) VALUES ('m', 'last', 'c', 'x'); {};
         UPDATE stepwell.items SET status = 'failed' WHERE key = 'k1'; ANALYZE",
        insert(1000)
    ));
    desk.until("SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'items'", "1");
    let before = rows_read(&desk);
    let counts: Vec<_> = desk.json("status")["counts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["count"].clone())
        .collect();
    assert_eq!(counts, [1, 999, 1, 50_000]);
    for words in
        ["list", "list m --status failed", "list m --state c", "list m --batch x", "why m last"]
    {
        desk.ok(words);
    }
    let read = rows_read(&desk) - before;
    assert!(read < 5000, "{read} rows were read");
}

#[test]
fn no_statement_of_a_run_compares_each_child_with_each_other() {
    let desk = super::waits::fanning_out(NOOPS);
    // The statistics now say that no item has a parent.
    desk.sql(
        "ALTER TABLE stepwell.items SET (autovacuum_enabled = false);
         INSERT INTO stepwell.items (machine, key, state) SELECT 'child', n, 'done'
         FROM generate_series(1, 20000) n;
         ANALYZE;
         ALTER ROLE CURRENT_USER SET session_preload_libraries = auto_explain;
         ALTER ROLE CURRENT_USER SET auto_explain.log_min_duration = 0;
         ALTER ROLE CURRENT_USER SET auto_explain.log_analyze = on",
    );
    desk.ok(r#"run m p --env {"n":1000}"#);
    let log = desk.read(".stepwell/postgres.log");
    assert_has(&log, "Recursive Union");
    let discarded =
        |line: &str| line.split_once("Rows Removed by Join Filter: ")?.1.parse::<u64>().ok();
    let most = log.lines().filter_map(discarded).max();
    assert!(most < Some(10_000), "a join discarded {most:?} rows");
}

#[test]
fn giving_many_groups_their_turn_does_not_read_the_line_once_for_each() {
    let desk = Desk::with(NOOPS);
    let mut session = desk.session();
    // The plan is made for one item, and then meets 5,000.
    for range in ["0, 0", "1, 5000"] {
        session.sql(&format!(
            "INSERT INTO stepwell.items (machine, key, group_key) SELECT 'm', n, n
             FROM generate_series({range}) n"
        ));
        session.sql("SELECT stepwell.wake()");
    }
    let blocks =
        "SELECT idx_blks_hit FROM pg_statio_user_indexes WHERE indexrelname = 'items_in_line'";
    drop(session);
    desk.until("SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'items'", "5001");
    let blocks: u64 = desk.sql(blocks).parse().unwrap();
    assert!(blocks < 40_000, "{blocks} blocks were read");
}

#[test]
fn a_run_with_nothing_left_to_do_is_no_dead_worker() {
    let desk = Desk::with(NOOPS);
    (0..10).for_each(|_| drop(desk.ok("run m x")));
    assert_eq!(
        desk.sql("SELECT count(*) FROM stepwell.workers WHERE ended_at IS NULL OR fate = 'died'"),
        "0"
    );
}
