//! Work that runs side by side, and gathering what children have made.

use crate::support::{Desk, assert_has, server, sized};

const PARENT: &str = "SELECT state, status FROM stepwell.items WHERE machine = 'm'";

fn of_parent(desk: &Desk, columns: &str) -> String {
    desk.sql(&format!("SELECT {columns} FROM stepwell.items WHERE machine = 'm'"))
}

fn branch(name: &str, rest: &str) -> String {
    format!("[[step.branch]]\nname = '{name}'\n{rest}\n")
}

/// Its branches `good` and `bad` each count their runs, and `bad` fails until `mended` exists.
fn half_bad(keys: &str, rest: &str) -> Desk {
    let good = branch("good", "run = ['./count', 'good']");
    let bad = branch("bad", "run = ['./count', 'bad']");
    let desk = Desk::with(&format!("[[step]]\nname = 'a'\nretries = 0\n{keys}\n{good}{bad}{rest}"));
    let count = r#"#!/bin/sh
echo >> "$1"
[ "$1" = good ] || [ -e mended ] || exit 1
echo "{\"runs\": $(wc -l < "$1")}""#;
    desk.script("count", count);
    desk
}

#[test]
fn branches_run_at_once_and_each_answer_goes_under_its_name() {
    let branches = [
        branch("one", "run = ['./gate']"),
        branch("two", "run = ['./gate']"),
        branch("three", "sql = \"SELECT :env.n::int + 1 AS n, 'odd' AS outcome\""),
        branch("four", "python = 'steps:poll'"),
    ];
    let desk = Desk::with(&format!("[[step]]\nname = 'a'\n{}", branches.concat()));
    let poll = "def poll(item, context):
    if 'job' in item['env']:
        return {'key': item['key']}
    context.run_again_after(0.01)
    return {'job': 1}";
    desk.write("steps.py", poll);
    let run = desk.start(r#"run m x --env {"n":2}"#);
    desk.until_started(2);
    assert_has(&desk.ok("why m x"), " branches. m.");
    desk.write("open", "");
    run.finish().exits(0);
    assert_eq!(
        of_parent(&desk, "env - 'one' - 'two', env -> 'one' ? 'passed'"),
        r#"{"n": 2, "four": {"key": "x"}, "three": {"n": 3, "outcome": "odd"}}|t"#
    );
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.children"), "0");
}

#[test]
fn a_failed_branch_is_retried_alone_and_a_reset_runs_them_all() {
    let desk = half_bad("", "");
    desk.run("run m x").exits(1);
    assert_has(&desk.ok("why m x"), "stepwell retry m.bad x");
    desk.write("mended", "");
    desk.ok("retry m x");
    desk.ok("worker --until-idle --machine m");
    assert_eq!(of_parent(&desk, "env"), r#"{"bad": {"runs": 2}, "good": {"runs": 1}}"#);
    desk.ok("reset m x --to a");
    desk.ok("run m");
    assert_eq!(of_parent(&desk, "env"), r#"{"bad": {"runs": 3}, "good": {"runs": 2}}"#);
}

#[test]
fn on_failure_has_the_answers_so_far_and_a_lap_runs_them_all_again() {
    let again = "[[step]]\nname = 'b'\napproval = ['again']\nnext = 'a'";
    let desk = half_bad("on_failure = 'b'\nnext = 'done'", again);
    desk.run("run m x").exits(1);
    let answers = "state, env -> 'good', env -> 'bad'";
    assert_eq!(of_parent(&desk, answers), r#"b|{"runs": 1}|null"#);
    // With the env that they had, the branches have no new input to go by.
    desk.sql("UPDATE stepwell.items SET env = '{}' WHERE machine = 'm'");
    desk.write("mended", "");
    desk.ok("decide m x again");
    desk.ok("worker --until-idle");
    assert_eq!(of_parent(&desk, answers), r#"done|{"runs": 2}|{"runs": 2}"#);
}

#[test]
fn a_pause_or_cancel_of_the_machine_reaches_its_branches() {
    let desk = half_bad("", "");
    desk.run("run m x").exits(1);
    desk.ok("pause m");
    desk.ok("retry m");
    assert_has(&desk.ok("why m.bad x"), "paused the machine");
    desk.ok("worker --until-idle");
    assert_eq!(desk.read("bad"), "\n");
    desk.ok("cancel m x");
    assert_eq!(desk.sql("SELECT status FROM stepwell.items WHERE machine = 'm.bad'"), "cancelled");
}

#[test]
fn answers_that_do_not_fit_together_fail_only_their_item() {
    let large = "sql = \"SELECT repeat('x', 600000) AS text\"";
    let desk =
        Desk::with(&format!("[[step]]\nname = 'a'\n{}{}", branch("b", large), branch("c", large)));
    assert_has(&desk.run("run m x").exits(1), "the answers of its branches do not fit");
    assert_eq!(desk.sql(PARENT), "a|failed");
}

#[test]
fn a_step_is_handed_more_results_than_an_env_could_hold() {
    const COUNT: usize = sized(3000, 100_000);
    let server = server::Server::start(|_, request| {
        let item: serde_json::Value = serde_json::from_str(&request.body).unwrap();
        (200, item["children"].as_array().unwrap().len().to_string())
    });
    let desk = Desk::new();
    desk.machine("page", "step = [{ name = 'a', action = 'noop' }]");
    desk.machine(
        "m",
        &format!(
            "step = [{{ name = 'none', run = ['python3', 'steps.py'], input = ['children'] }},
                {{ name = 'split', python = 'steps:split' }},
                {{ name = 'function', python = 'steps:add', input = ['children'] }},
                {{ name = 'program', run = ['python3', 'steps.py'], input = ['children'] }},
                {{ name = 'post', http.url = '{}', input = ['children'] }}]",
            server.url
        ),
    );
    let steps = format!(
        "import json, sys
def split(item, context):
    for n in range({COUNT}):
        context.add_child('page', n, {{'n': n, 'text': 'line\\n' * 100}})
def add(item):
    numbers = [child['env']['n'] for child in item['children'] if child['status'] == 'finished']
    assert numbers == list(range(len(item['children'])))
    return {{item['state']: len(numbers)}}
if __name__ == '__main__':
    print(json.dumps(add(json.load(sys.stdin))))"
    );
    desk.write("steps.py", steps);
    desk.ok("run m x");
    assert_eq!(
        of_parent(&desk, "env"),
        format!(r#"{{"none": 0, "post": {COUNT}, "program": {COUNT}, "function": {COUNT}}}"#)
    );
}

#[test]
fn a_failed_branch_shows_under_its_machine_and_gets_its_items_new_env() {
    let half = branch("half", "sql = 'SELECT 6 / :env.n::int AS n'");
    let desk = Desk::with(&format!("[[step]]\nname = 'a'\n{half}"));
    desk.run(r#"run m x --env {"n":0}"#).exits(1);
    for command in ["status m", "list m --status failed"] {
        assert_has(&desk.ok(command), "division by zero");
    }
    assert_has(&desk.run("logs m x").stderr, "stepwell logs m.half x");
    assert_has(&desk.run("submit m.half y").exits(2), "is a branch");
    desk.sql(r#"UPDATE stepwell.items SET env = '{"n": 3}' WHERE machine = 'm'"#);
    desk.ok("retry m x");
    desk.ok("run m");
    assert_eq!(of_parent(&desk, "env -> 'half'"), r#"{"n": 2}"#);
}

#[test]
fn a_branch_whose_item_has_gone_on_is_not_retried() {
    for (keys, way_on) in [("on_failure = 'done'", "status"), ("", "reset m x --to done")] {
        let desk = half_bad(keys, "");
        desk.run("run m x").exits(1);
        desk.ok(way_on);
        assert_has(&desk.ok("retry m"), "Retried 0");
        assert_has(&desk.ok("why m.bad x"), "its item went on without it");
    }
}

#[test]
fn a_reset_that_keeps_children_runs_only_the_branches_that_gave_no_answer() {
    let desk = half_bad("", "");
    desk.run("run m x").exits(1);
    desk.write("mended", "");
    desk.ok("reset m x --to done");
    desk.ok("reset m x --to a --keep-children");
    desk.ok("run m");
    assert_eq!(of_parent(&desk, "env"), r#"{"bad": {"runs": 2}, "good": {"runs": 1}}"#);
}

#[test]
fn a_branch_cannot_ask() {
    let ask = branch("b", r#"run = ['echo', '{"stepwell": {"ask": ["yes"]}}']"#);
    let desk = Desk::with(&format!("[[step]]\nname = 'a'\n{ask}"));
    assert_has(&desk.run("run m x").exits(1), "a branch cannot ask");
}

#[test]
fn a_child_of_another_parent_is_waited_for_later_and_handed_over_too() {
    let desk = Desk::with(
        "step = [{ name = 'name', python = 'steps:name' }, { name = 'wait', python = 'steps:wait' },
            { name = 'add', python = 'steps:add', input = ['children'] }]",
    );
    desk.machine("page", "keep = '1s'\nstep = [{ name = 'a', approval = ['yes'] }]");
    let steps = "def name(item, context):
    for key in item['env']['pages']:
        context.add_child('page', key, wait=False)
def wait(item, context):
    context.wait_for_children()
def add(item):
    return {'found': [child['status'] for child in item['children']]}";
    desk.write("steps.py", steps);
    desk.run(r#"run m first --env {"pages":["shared"]}"#).exits(3);
    desk.run(r#"run m second --env {"pages":["shared"]}"#).exits(3);
    assert_eq!(desk.at("second"), "wait|waiting");
    desk.ok("decide page shared yes");
    desk.ok("run m");
    assert_eq!(desk.column("env -> 'found'", "second"), r#"["finished"]"#);

    // It stays for as long as either may read it.
    desk.ok("reset m second --to add");
    desk.sql("SELECT stepwell.prune('page', '0s', '')");
    assert_eq!(desk.at("shared"), "done|finished");
    desk.ok(r#"run m second --env {"pages":[]}"#);
    assert_eq!(desk.column("env -> 'found'", "second"), "[]");
}
