//! Limits that hold across all workers.

use super::*;
use crate::support::{Desk, assert_has};

const SPANS: &str =
    "CREATE TABLE spans (key text, group_key text, began timestamptz, ended timestamptz)";
const SPAN: &str = "sql = 'INSERT INTO spans SELECT :key, :group_key, statement_timestamp(), \
    clock_timestamp() FROM pg_sleep(0.02)'";

fn work_off(desk: &Desk) {
    for worker in [(); 3].map(|()| desk.start("worker --until-idle")) {
        worker.finish().exits(0);
    }
}

#[test]
fn a_cap_holds_across_workers_also_after_an_uncapped_step() {
    let desk = Desk::with(&format!(
        "step = [{{ name = 'a', action = 'noop' }}, {{ name = 'b', concurrency = 3, {SPAN} }}]"
    ));
    desk.sql(&format!("{SPANS}; {}", insert(90)));
    work_off(&desk);
    let most = "SELECT count(*), max((SELECT count(*) FROM spans o WHERE o.began <= s.began
        AND s.began < o.ended)) FROM spans s";
    assert_eq!(desk.sql(most), "90|3");
}

#[test]
fn rates_and_permits_space_the_starts_of_all_workers() {
    for limit in ["rate = '20/s'", "permit = 'api'"] {
        let desk = Desk::new();
        desk.write("stepwell.toml", "[permits]\napi = '20/s'");
        desk.machine("m", &format!("step = [{{ name = 'a', {limit}, {SPAN} }}]"));
        desk.ok("db migrate");
        desk.sql(&format!("{SPANS}; {}", insert(41)));
        work_off(&desk);
        let lasted = "SELECT count(*), max(began) - (SELECT min(started_at)
            FROM stepwell.workers) >= '2 s' FROM spans";
        assert_eq!(desk.sql(lasted), "41|t", "{limit}");
    }
}

#[test]
fn a_group_runs_one_at_a_time_in_order() {
    let desk = Desk::with(&format!("step = [{{ name = 'a', {SPAN} }}, {{ name = 'b', {SPAN} }}]"));
    desk.sql(SPANS);
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, group_key) SELECT 'm', n, n % 4
         FROM generate_series(10, 49) n",
    );
    work_off(&desk);
    let disorder = "SELECT count(*) FROM spans a JOIN spans b USING (group_key)
        WHERE a.key < b.key AND b.began < a.ended";
    assert_eq!((desk.sql(FINISHED), desk.sql(disorder)), ("40".into(), "0".into()));
}

#[test]
fn a_setting_says_whether_a_failed_item_holds_its_group() {
    let step = "step = [{ name = 'a', run = ['test', '{key}', '!=', 'bad'], retries = 0 }]";
    let desk = Desk::with(step);
    desk.run("run m bad next --group g").exits(1);
    assert_has(&desk.ok("why m next"), "bad is ahead of it, failed at a");
    desk.machine("m", &format!("failed_holds_group = false\n{step}"));
    desk.ok("run m next");
}

#[test]
fn higher_priority_goes_first() {
    let desk = Desk::with(GATED);
    desk.write("open", "");
    for words in ["low --priority -1", "plain", "high --priority 9"] {
        desk.ok(&format!("submit m {words}"));
    }
    desk.ok("worker --until-idle --concurrency 1");
    assert_eq!(
        desk.until_started(3).into_iter().map(|(key, _)| key).collect::<Vec<_>>(),
        ["high", "plain", "low"]
    );
}

#[test]
fn a_pause_holds_everything_a_machine_or_a_step() {
    let desk = Desk::with(NOOPS);
    let _worker = desk.start("worker");
    for (place, held_at) in [("", "a"), ("m", "a"), ("m c", "c")] {
        desk.ok(&format!("pause {place} --reason audit"));
        let key = format!("x{}", place.len());
        assert_has(&desk.run(&format!("run m {key}")).exits(3), "(audit)");
        assert_eq!(desk.at(&key), format!("{held_at}|ready"));
        desk.ok(&format!("resume {place}"));
        desk.until_at(&key, "done|finished");
    }
}

#[test]
fn a_flood_in_one_machine_does_not_starve_another() {
    let desk = Desk::new();
    desk.machine("m", "step = [{ name = 'a', action = 'noop', next = 'a' }]");
    desk.machine(
        "other",
        "step = [{ name = 'a', run = ['true'] }, { name = 'b', run = ['true'] }]",
    );
    desk.ok("db migrate");
    desk.sql(&insert(10_000));
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) > 30000 FROM stepwell.history", "t");
    desk.ok("submit other x");
    desk.until_at("x", "done|finished");
}

#[test]
fn items_that_wait_for_a_permit_hold_no_slot_and_book_no_turn() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[permits]\napi = '1/h'");
    desk.machine("m", "step = [{ name = 'a', action = 'noop', permit = 'api' }]");
    desk.machine("other", NOOPS);
    desk.ok("db migrate");
    desk.sql(&insert(40));
    let _worker = desk.start("worker");
    desk.until(FINISHED, "1");
    desk.ok("submit other x");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'ready'"), "39");
    assert_eq!(desk.sql("SELECT opens_at < now() + interval '1 hour' FROM stepwell.rates"), "t");
    assert_has(&desk.ok("why m k40"), "needs the permit api");

    desk.write("stepwell.toml", "[permits]\napi = '100/s'");
    let _quicker = desk.start("worker");
    desk.until(FINISHED, "41");
}

#[test]
fn a_looping_item_lets_others_through_a_cap() {
    let desk = Desk::with("step = [{ name = 'a', action = 'noop', next = 'a', concurrency = 1 }]");
    desk.sql(&insert(3));
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) > 30 FROM stepwell.history", "t");
    let first =
        "SELECT item_id FROM stepwell.history WHERE event = 'succeeded' ORDER BY id LIMIT 6";
    assert_eq!(desk.sql(first), "1\n2\n3\n1\n2\n3");
}
