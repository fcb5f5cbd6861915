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
