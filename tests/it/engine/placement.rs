//! Steps that need something which only some workers have.

use crate::support::{Desk, assert_has};

const STEPS: &str = "step = [
    { name = 'a', action = 'noop' },
    { name = 'b', action = 'noop', needs = ['gpu', 'models'] },
    { name = 'c', action = 'noop' }]";

#[test]
fn nothing_else_runs_the_step_and_why_says_what_is_lacking() {
    let desk = Desk::with(STEPS);
    let advice = "no worker that has what this step needs is running. \
        Start one with: stepwell worker --has gpu,models";
    assert_has(&desk.run("run m x").exits(3), advice);
    desk.ok("worker --until-idle --has gpu");
    assert_eq!(desk.at("x"), "b|ready");
    assert_has(&desk.run("doctor").exits(1), "start one with: stepwell worker --has gpu,models");
    assert_has(&desk.run("run m --has gpus,models").exits(3), "did you mean `gpu`?");

    desk.write("stepwell.toml", "[worker]\nhas = ['models']");
    desk.ok("run m --has GPU");
    assert_eq!(desk.at("x"), "done|finished");
}

#[test]
fn run_waits_for_a_worker_that_has_it() {
    let desk = Desk::with(STEPS);
    let worker = desk.start("worker --has gpu --has models");
    desk.until("SELECT count(*) FROM stepwell.live_workers", "1");
    desk.ok("run m x y z");
    let runners = desk.sql("SELECT DISTINCT actor FROM stepwell.history WHERE from_state = 'b'");
    assert!(
        runners.ends_with(&format!(":{}", worker.pid())) && !runners.contains('\n'),
        "{runners}"
    );
}

#[test]
fn a_host_need_not_have_the_program_of_a_step_that_it_does_not_run() {
    let desk = Desk::with("step = [{ name = 'a', run = ['./train'], needs = ['gpu'] }]");
    desk.ok("check");
    assert_has(&desk.run("run m x --has gpu").exits(2), "./train");
}
