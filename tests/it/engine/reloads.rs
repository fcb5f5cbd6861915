//! Machine files that change, or are broken, under a worker.

use super::{GATED, NOOPS, insert};
use crate::support::{Desk, Running, assert_has, console::Console, server::Server, wait_until};

fn until_logged(worker: &Running, text: &str, times: usize) {
    wait_until(text, || worker.log().matches(text).count() >= times);
}

fn marking(version: usize) -> String {
    format!(
        "step = [{{ name = 'a', run = ['./gate'] }}, {{ name = 'b', sql = 'SELECT {version} AS version' }}]"
    )
}

#[test]
fn a_running_step_goes_on_through_a_reload_and_its_next_step_is_the_new_one() {
    let desk = Desk::with(&marking(1));
    desk.ok("submit m x");
    let console = Console::start(&desk, "");
    let mut viewer = console.user("viewer");
    desk.until_started(1);
    desk.machine("m", &marking(2));
    desk.machine("fresh", &format!("{NOOPS}\n[[watch]]\npath = 'in'\nsettle = '10ms'"));
    desk.write("in/dropped", "x");
    until_logged(&console.process, "reloaded", 2);
    desk.write("open", "");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.column("env -> 'version'", "x"), "2");
    assert_eq!(desk.events("x"), "submitted succeeded succeeded");
    desk.until_at("dropped", "done|finished");
    viewer.get("/machines/fresh").says(200, "Steps in the last day");
}

#[test]
fn a_bad_file_leaves_its_machine_as_it_was_and_people_are_told() {
    let hook = Server::start(|_, _| (200, String::new()));
    let desk = Desk::with(GATED);
    desk.write("stepwell.toml", format!("[alerts]\nwebhook = '{}'\ngather = '1s'", hook.url));
    desk.ok("submit m x");
    let worker = desk.start("worker");
    desk.until_started(1);
    desk.write("state_machines/m.toml", "nmae = 'm'");
    until_logged(&worker, "did you mean `name`?", 1);
    wait_until("it is told", || hook.requests().iter().any(|sent| sent.body.contains("nmae")));

    // The running step still leads to `b`.
    desk.machine("m", "step = [{ name = 'a', run = ['./gate'] }]");
    until_logged(&worker, "no longer has the step `b`", 1);
    desk.write("open", "");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.events("x"), "submitted succeeded succeeded");
    until_logged(&worker, "reloaded", 1);
    desk.ok("submit m y");
    desk.until_at("y", "done|finished");
    assert_eq!(desk.events("y"), "submitted succeeded");
}

#[test]
fn routes_go_back_with_a_file_that_is_put_back() {
    let routed = |to| {
        format!(
            "finals = ['one', 'two']\nstep = [{{ name = 'a', approval = ['ok', 'no'], on = {{ {to} }} }}]"
        )
    };
    let files = [routed("ok = 'one', no = 'two'"), routed("ok = 'two', no = 'one'")];
    let desk = Desk::with(&files[0]);
    let workers = [desk.start("worker"), desk.start("worker")];
    desk.until("SELECT count(*) FROM stepwell.live_workers", "2");
    for (round, (file, to)) in [(&files[1], "two"), (&files[0], "one")].into_iter().enumerate() {
        desk.machine("m", file);
        workers.iter().for_each(|worker| until_logged(worker, "reloaded", round + 1));
        desk.until("SELECT stepwell.step_details('m', 'a') #>> '{on,ok}'", to);
    }
}

#[test]
fn no_item_is_lost_or_repeated_while_files_keep_changing() {
    let desk = Desk::with(&marking(0));
    desk.write("open", "");
    let worker = desk.start("worker");
    until_logged(&worker, "working", 1);
    desk.sql(&insert(600));
    for version in 1..=3 {
        desk.machine("m", &marking(version));
        until_logged(&worker, "reloaded", version);
    }
    desk.until(super::FINISHED, "600");
    assert_eq!(desk.read("started").lines().count(), 600);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history"), "1800");
}

#[test]
fn a_broken_file_stops_only_its_own_machine_and_keeps_its_secrets() {
    let desk = Desk::with("step = [{ name = 'a', run = ['sh', '-c', 'echo $ONE$TWO >> seen'] }]");
    let steps = "[[step]]\nname = 'a'\npass_env = ['ONE']\nhttp.url = 'http://localhost/${TWO}'\nretrys = 1";
    desk.write("state_machines/own.toml", format!("name = 'work'\n{steps}"));
    desk.ok("submit m x");
    let mut worker = desk.command("worker --until-idle");
    let ended = Running::start(worker.envs([("ONE", "dummy one"), ("TWO", "dummy two")])).finish();
    assert_has(&ended.stderr, "did you mean `retries`?");
    ended.exits(2);
    assert_eq!((desk.at("x").as_str(), desk.read("seen").as_str()), ("done|finished", "\n"));

    desk.ok("run m y");
    assert_has(&desk.ok("machines"), "state_machines/m.toml");
    let examined = desk.run("doctor").exits(1);
    assert_has(&examined, "retrys");
    assert_has(&examined, "ok       database");
    assert_has(&desk.run("submit mm x").exits(2), "no machine `mm`");
    // The shipped machine of that name does not take its place.
    for command in ["submit work x", "worker --machine work", "check"] {
        let refused = desk.run(command);
        assert_has(&refused.stderr, "retrys");
        refused.exits(2);
    }
}

#[test]
fn an_edit_that_check_would_refuse_waits_for_what_it_lacks() {
    let desk = Desk::with(NOOPS);
    desk.write("steps.py", "def old(item): pass");
    let worker = desk.start("worker");
    until_logged(&worker, "working", 1);
    desk.machine(
        "m",
        "step = [{ name = 'a', python = 'steps:new' }, { name = 'c', sql = 'SELECT FROM boxes' }]",
    );
    until_logged(&worker, "has no `new`", 1);
    until_logged(&worker, "\"boxes\" does not exist", 1);
    desk.ok("submit m x");
    desk.until_at("x", "done|finished");

    desk.write("steps.py", "def new(item): pass");
    desk.sql("CREATE TABLE boxes ()");
    until_logged(&worker, "reloaded", 1);
    until_logged(&worker, "no longer has: b", 1);
}

#[test]
fn a_step_that_could_not_load_goes_on_once_its_code_is_mended() {
    let desk = Desk::with("step = [{ name = 'a', python = 'steps:work' }]");
    desk.write("steps.py", "def work(it");
    desk.ok("submit m x");
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.pauses", "1");
    desk.write("steps.py", "def work(item): pass");
    desk.until_at("x", "done|finished");
}
