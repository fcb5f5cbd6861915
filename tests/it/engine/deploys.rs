//! Changing a machine under live items.

use super::*;
use crate::support::{Desk, Running, assert_has};

/// It has a copy of the machine's file as it is now, as if on another host.
fn worker_apart(desk: &Desk) -> Running {
    let folder = format!("host-{}", fastrand::u32(..));
    desk.write(&format!("{folder}/m.toml"), desk.read("state_machines/m.toml"));
    Running::start(desk.command("worker").env("STEPWELL_MACHINES_DIR", folder))
}

#[test]
fn removing_a_state_that_items_need_is_refused_until_it_is_named_as_renamed() {
    let desk = Desk::with(
        "step = [{ name = 'ask', approval = ['ok'] }, { name = 'old', action = 'noop' }]",
    );
    desk.run("run m asked there").exits(3);
    desk.ok("decide m there ok");

    desk.machine(
        "m",
        "step = [{ name = 'ask', approval = ['ok'] }, { name = 'new', action = 'noop' }]",
    );
    for words in ["check", "worker --machine m", "worker --until-idle", "db migrate"] {
        assert_has(&desk.run(words).exits(2), "no longer has the step `old`, and 1 of its items");
    }
    desk.machine(
        "m",
        "step = [{ name = 'ask', approval = ['ok'] }, { name = 'new', action = 'noop', \
         renamed_from = 'old' }]",
    );
    desk.ok("db migrate");
    desk.ok("decide m asked ok");
    assert_eq!([desk.at("asked"), desk.at("there")], ["new|ready", "new|ready"]);
    desk.ok("run m");
}

#[test]
fn old_and_new_workers_run_side_by_side() {
    let desk = Desk::with(GATED);
    let old = worker_apart(&desk);
    desk.ok("submit m before");
    desk.until_started(1);
    desk.machine(
        "m",
        "step = [{ name = 'a2', run = ['./gate'], renamed_from = 'a' }, \
        { name = 'added', action = 'noop' }, { name = 'b', action = 'noop' }]",
    );
    let _new = worker_apart(&desk);
    desk.until("SELECT count(*) FROM stepwell.live_workers", "2");
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, state) VALUES ('m', 'old-name', 'a'),
        ('m', 'after', DEFAULT)",
    );
    desk.until_started(3);
    // What the old worker leaves behind in its own state is moved too.
    drop(old);
    desk.write("open", "");
    desk.until(FINISHED, "3");
}

#[test]
fn a_wait_ends_by_the_routes_of_the_present_file() {
    let desk =
        Desk::with("step = [{ name = 'ask', approval = ['ok', 'no'], on = { no = 'ask' } }]");
    desk.run("run m x y").exits(3);
    desk.machine(
        "m",
        "finals = ['done', 'rejected']
         step = [{ name = 'ask', approval = ['ok', 'no'], on = { no = 'rejected' } }, \
         { name = 'scan', action = 'noop' }]",
    );
    desk.ok("db migrate");
    desk.ok("decide m x no");
    desk.ok("decide m y ok");
    assert_eq!([desk.at("x"), desk.at("y")], ["rejected|finished", "scan|ready"]);

    std::fs::remove_file(desk.path("state_machines/m.toml")).unwrap();
    assert_has(&desk.run("check").exits(2), "machine `m` has no file here");
}

#[test]
fn a_cap_counts_what_runs_under_the_steps_old_name() {
    let desk = Desk::with("step = [{ name = 'old', run = ['./gate'], concurrency = 1 }]");
    let _old = worker_apart(&desk);
    desk.ok("submit m x y");
    desk.until_started(1);
    desk.machine(
        "m",
        "step = [{ name = 'new', run = ['./gate'], concurrency = 1, renamed_from = 'old' }]",
    );
    let _new = worker_apart(&desk);
    desk.until("SELECT count(*) FROM stepwell.live_workers", "2");
    assert_has(&desk.ok("why m y"), "takes 1 at a time and is full");
    desk.write("open", "");
    desk.until(FINISHED, "2");
}

fn reviewing(routes: &str) -> String {
    format!(
        "finals = ['published', 'rejected']
         step = [{{ name = 'review', approval = ['publish', 'embargo', 'reject'], on = {{ reject = \
         'rejected', {routes} }} }}]"
    )
}

const EMBARGO_ROUTE: &str =
    "SELECT details #>> '{review,on,embargo}' FROM stepwell.machines WHERE name = 'm'";

#[test]
fn a_command_from_another_checkout_leaves_the_routes_of_live_workers_alone() {
    let desk = Desk::with(&reviewing("embargo = 'rejected'"));
    let _worker = worker_apart(&desk);
    desk.ok("submit m x");
    desk.until_at("x", "review|waiting");

    desk.machine("m", &reviewing("embargo = 'published'"));
    desk.ok("submit m other");
    desk.ok("users add keeper --role admin");
    desk.machine("another", NOOPS);
    desk.ok("worker --until-idle --machine another");
    desk.ok("decide m x embargo");
    assert_eq!(desk.at("x"), "rejected|finished");
    desk.ok("db migrate");
    assert_eq!(desk.sql(EMBARGO_ROUTE), "published");
}

#[test]
fn a_worker_puts_its_routes_back_after_a_command_or_a_later_worker_has_gone() {
    let desk = Desk::with(&reviewing("embargo = 'rejected'"));
    desk.machine("m", &reviewing("embargo = 'published'"));
    let later = worker_apart(&desk);
    desk.until("SELECT count(*) FROM stepwell.live_workers", "1");
    desk.machine("m", &reviewing("embargo = 'rejected'"));
    let _rolled_back = worker_apart(&desk);
    desk.until("SELECT count(*) FROM stepwell.live_workers", "2");
    assert_eq!(desk.sql(EMBARGO_ROUTE), "published");
    drop(later);
    desk.until(EMBARGO_ROUTE, "rejected");

    // What a `submit` leaves behind that ran while the worker was out of touch.
    desk.sql(
        "UPDATE stepwell.machines SET details = '{}', versions = '{other}', is_provisional = true",
    );
    desk.until(EMBARGO_ROUTE, "rejected");
}
