//! Nothing stands still, or spins, without saying so.

use std::{process::Stdio, sync::Arc};

use stepwell::{App, Item, Next, Worker};

use super::{
    alerts::{alerting, texts},
    *,
};
use crate::support::{Desk, assert_has, wait_until};

#[test]
fn a_worker_that_cannot_record_tells_the_doctor_readyz_and_the_alerts() {
    let (desk, server) = alerting("gather = '100ms'", NOOPS);
    desk.ok("submit m x");
    desk.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER refuse BEFORE INSERT ON stepwell.history EXECUTE FUNCTION refuse();
         CREATE TRIGGER refuse BEFORE INSERT ON stepwell.alerts EXECUTE FUNCTION refuse()",
    );
    let worker = desk.start("worker --metrics 127.0.0.1:0");
    wait_until("it is told", || {
        texts(&server).concat().contains("has been unable to record a step")
    });
    let log = worker.log();
    let address = log.split("listening on ").nth(1).unwrap().lines().next().unwrap();
    let ready = || {
        let client = stepwell::kit::http::client().no_proxy().build().unwrap();
        desk.runtime.block_on(async {
            client.get(format!("http://{address}/readyz")).send().await.unwrap().status()
        })
    };
    assert_eq!(ready(), 503);
    desk.until("SELECT count(trouble) FROM stepwell.live_workers", "1");
    assert_has(&desk.run("doctor").exits(1), "has been unable to record a step");

    desk.sql("DROP FUNCTION refuse CASCADE");
    wait_until("it is ready", || ready() == 200);
    assert_eq!((desk.at("x"), texts(&server).len()), ("done|finished".into(), 1));
}

#[test]
fn a_worker_that_an_open_transaction_holds_up_says_so() {
    let desk = Desk::with(GATED);
    desk.ok("submit m x");
    let _worker = desk.start("worker");
    desk.until_started(1);
    let mut holder = desk.session();
    holder.sql("BEGIN; UPDATE stepwell.items SET priority = 1");
    desk.write("open", "");
    desk.until("SELECT count(trouble) FROM stepwell.live_workers", "1");
    assert_has(&desk.run("doctor").exits(1), "an open transaction has locked the item 1");
    holder.sql("COMMIT");
    desk.until("SELECT count(trouble) FROM stepwell.live_workers", "0");
}

#[test]
fn a_worker_whose_loop_is_stuck_gives_up_its_items() {
    let desk = Desk::with("step = [{ name = 'a', action = 'noop' }]");
    desk.write("stepwell.toml", "[worker]\nstuck_after = '3s'");
    let gate = Arc::new(std::sync::RwLock::new(()));
    let closed = gate.write().unwrap();
    let blocker = gate.clone();
    let step = move |_, _: Item| {
        drop(blocker.read());
        async { Ok(Next::go()) }
    };
    let site = desk.site(&App::new().register(move |registry| registry.step("noop", step.clone())));
    desk.ok("submit m x");
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    runtime.spawn(Worker::new(&site).run());
    desk.until_at("x", "a|running");
    let _healthy = desk.start("worker");
    desk.until_at("x", "done|finished");
    drop(closed);
}

#[test]
fn a_log_that_nobody_reads_stops_no_work() {
    let desk = Desk::with("step = [{ name = 'a', run = ['cat', '{env.path}'] }]");
    desk.sql(&insert(3000));
    let mut worker = desk
        .command("worker --until-idle")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'failed'", "3000");
    assert!(worker.wait().unwrap().success());
}

#[test]
fn why_and_the_doctor_name_a_cycle_of_waits() {
    let desk = Desk::with(
        r#"step = [{ name = 'a', sql = """SELECT jsonb_build_object('wait_for',
            jsonb_build_array(jsonb_build_object('machine', 'm', 'key', :env.other))) AS stepwell""" }]"#,
    );
    desk.ok(r#"submit m x behind --env {"other":"y"}"#);
    desk.ok(r#"submit m y --env {"other":"x"}"#);
    desk.ok(r#"submit m holder next --group g --env {"other":"next"}"#);
    desk.ok("worker --until-idle");
    assert_has(&desk.ok("why m x"), "m x waits for m y, which waits for m x");
    assert_has(&desk.ok("why m behind"), "m y waits for m x, which waits for m y");
    assert_has(&desk.ok("why m next"), "m next waits for m holder, which waits for m next");
    assert_has(&desk.run("doctor").exits(1), "a cycle of waits");
}

#[test]
fn an_endless_quick_loop_is_slowed_and_reported() {
    let steps =
        "step = [{ name = 'a', action = 'noop' }, { name = 'b', action = 'noop', next = 'a' }]";
    let (desk, server) = alerting("gather = '100ms'", steps);
    desk.ok("submit m x");
    let worker = desk.start("worker");
    wait_until("it is told", || texts(&server).concat().contains("1 looping item"));
    for text in [desk.ok("why m x"), worker.log(), desk.run("doctor").exits(1)] {
        assert_has(&text, "slowed");
    }
    let laps_past_the_pace =
        "SELECT count(*) - 2 * date_part('epoch', max(at) - min(at)) BETWEEN 990 AND 1010
        FROM stepwell.history WHERE from_state = 'b'";
    assert_eq!(desk.sql(laps_past_the_pace), "t");
}
