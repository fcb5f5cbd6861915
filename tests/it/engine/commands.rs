use serde_json::json;

use super::*;
use crate::support::{Desk, Running, assert_has};

const PICKY: &str = r#"step = [{ name = 'a', run = ['sh', '-c', 'case $STEPWELL_KEY in bad*) test -e fixed ||
    { echo "no scan for $STEPWELL_KEY" >&2; exit 65; };; esac'] }, { name = 'b', action = 'noop' }]"#;

fn picky() -> Desk {
    Desk::with(&PICKY.replace('\n', ""))
}

#[test]
fn init_writes_a_machine_that_runs_and_overwrites_nothing() {
    let desk = Desk::new();
    desk.ok("init");
    desk.ok("check");
    desk.ok("run hello world");
    assert_eq!(
        desk.json("show hello world")["env"],
        json!({ "greeting": "Hello, world", "letters": 5 })
    );
    desk.write("stepwell.toml", "# mine");
    assert_has(&desk.ok("init"), "kept");
    assert_eq!(desk.read("stepwell.toml"), "# mine");
}

#[test]
fn failures_are_grouped_by_cause_and_a_retry_takes_them_to_the_end() {
    let desk = picky();
    assert_has(
        &desk.run("run m good bad-one bad-two").exits(1),
        "2 items failed at a, such as m bad-one",
    );
    assert_eq!(desk.json("status")["failures"][0]["count"], 2);
    assert_has(
        &desk.ok("why m bad-two"),
        "no scan for bad-two. Mend the cause, then: stepwell retry m bad-two",
    );
    assert_eq!(desk.json("list m --error SCAN").as_array().unwrap().len(), 2);

    desk.write("fixed", "");
    assert_has(&desk.ok("retry m --dry-run"), "Would retry 2 items: bad-one, bad-two");
    assert_eq!(desk.at("bad-one"), "a|failed");
    desk.ok("retry m");
    desk.ok("run m");
    assert_eq!(desk.events("bad-one"), "submitted errored retried succeeded succeeded");
}

#[test]
fn the_same_input_changes_nothing_and_changed_input_restarts() {
    let desk = Desk::with(NOOPS);
    desk.ok(r#"run m x --env {"n":1}"#);
    assert_eq!(desk.json(r#"submit m x --env {"n":1}"#)["unchanged"], 1);
    assert_eq!(desk.json("submit m x")["unchanged"], 1);
    assert_eq!(desk.json(r#"submit m x --env {"n":2}"#)["restarted"], 1);
    assert_eq!(desk.column("state, status, env", "x"), r#"a|ready|{"n": 2}"#);
}

#[test]
fn acting_on_everything_must_be_asked_for_and_skipped_keys_are_named() {
    let desk = picky();
    desk.run("run m good bad --batch first").exits(1);
    desk.ok("submit m other");
    assert_has(&desk.run("cancel m").exits(2), "--all");
    assert_has(&desk.run("reset m good --to z").exits(1), "its states are: a, b, done");
    assert_has(&desk.run("list m --state z").exits(1), "its states are");
    let printed = desk.run("retry m good nobody bad").exits(1);
    ["Retried 1 item", "\"good\" is finished", "no item \"nobody\""]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    assert_eq!(desk.json("reset m --batch first --to b")["changed"], 2);
    assert_eq!(desk.json("cancel m --state a")["changed"], 1);
    assert_eq!((desk.at("bad"), desk.at("other")), ("b|ready".into(), "a|cancelled".into()));
}

#[test]
fn a_mistake_stops_everything_before_a_database_is_made() {
    let desk = Desk::without_copied_database();
    desk.machine("m", "[[step]]\nname = 'a'\naction = 'nop'");
    for words in ["check", "run m x", "worker --machine m"] {
        let printed = desk.run(words).exits(2);
        assert_has(&printed, "state_machines/m.toml:4");
        assert_has(&printed, "did you mean `noop`?");
    }
    desk.machine("m", "[[step]]\nname = 'a'\nrun = ['gate']");
    assert_has(&desk.run("run m x").exits(2), "write \"./gate\"");
    assert!(!desk.path(".stepwell").exists());
}

#[test]
fn a_key_cannot_steer_the_terminal_and_a_refused_one_stops_no_other() {
    let desk = Desk::with(NOOPS);
    let printed =
        Running::start(desk.command("run m fine").args(["\u{1b}[2Jx", ""])).finish().exits(1);
    assert_has(&printed, "\"\" was refused");
    assert_eq!(desk.sql(FINISHED), "2");
    assert!(!desk.ok("list").contains('\u{1b}'));
}

#[test]
fn logs_can_be_json() {
    let desk = picky();
    desk.ok("submit m bad");
    let log =
        Running::start(desk.command("worker --until-idle").env("STEPWELL_LOG__FORMAT", "json"))
            .finish()
            .exits(0);
    let lines: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["level"] == "ERROR" && line["key"] == "bad"), "{log}");
}

#[test]
fn a_machine_can_be_printed_and_drawn() {
    let desk = Desk::new();
    desk.machine(
        "m",
        "step = [{ name = 'a', approval = ['yes', 'no; never'], on = { 'no; never' = 'a' } }]",
    );
    assert_eq!(desk.ok("machines show m").trim(), desk.read("state_machines/m.toml"));
    assert_has(
        &desk.ok("machines show m --mermaid"),
        "s0 --> s1: yes\n    s0 --> s0: no#59; never",
    );
    assert_has(&desk.ok("completions bash"), "--until-idle");
}
