//! Which items `stepwell run` takes.

use super::{waits::fanning_out, *};
use crate::support::{Desk, assert_has};

#[test]
fn with_inputs_it_takes_no_other_items() {
    let desk = fanning_out(NOOPS);
    desk.ok(r#"submit m theirs --env {"n":1}"#);
    desk.ok("submit child stray");
    desk.ok(r#"run m mine --env {"n":2}"#);
    assert_eq!([desk.events("theirs"), desk.events("stray")], ["submitted"; 2]);
    desk.ok("run m");
    assert_eq!([desk.at("theirs"), desk.at("stray")], ["done|finished", "a|ready"]);
}

#[test]
fn it_takes_what_its_items_wait_for() {
    let desk = fanning_out(NOOPS);
    desk.ok("submit child p-1");
    desk.ok(r#"submit m first second --group g --env {"n":1}"#);
    desk.ok(r#"submit m p --group g --env {"n":1}"#);
    desk.ok("run m p");
    assert_eq!(
        desk.sql("SELECT count(*), bool_and(status = 'finished') FROM stepwell.items"),
        "6|t"
    );
}

#[test]
fn it_refuses_a_machine_that_live_workers_serve_by_another_file() {
    let desk = Desk::with(NOOPS);
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.live_workers", "1");
    desk.write("other/stepwell.toml", format!("[database]\nurl = '{}'", desk.url()));
    for (old, new) in [("'a'", "'z'"), ("'noop'", "'noop', retries = 9")] {
        let steps = NOOPS.replacen(old, new, 1);
        desk.write("other/state_machines/m.toml", format!("name = 'm'\n{steps}"));
        let refused = desk.run("run m x --config other/stepwell.toml");
        assert_has(&refused.exits(2), "by another file");
    }
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
}
