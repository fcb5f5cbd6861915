//! `python` steps.

use serde_json::json;

use super::*;
use crate::support::{Desk, Running, assert_has, is_alive, output_of, own_file, wait_until};

/// The step `a` calls `step` in this `steps.py`.
fn desk_with(keys: &str, code: &str) -> Desk {
    let step = "[[step]]\nname = 'a'\npython = 'steps:step'\nbackoff = '10ms'";
    let desk = Desk::with(&format!("{step}\n{keys}"));
    desk.write("steps.py", format!("import os, sys, time, stepwell\n{code}"));
    desk
}

const KEY_MATCHES_OUTPUT: &str = "
    SELECT count(*) FROM stepwell.history h JOIN stepwell.items i ON i.id = item_id
    WHERE event = 'succeeded' AND output = key AND env ->> 'seen' = key";

#[test]
fn a_function_gets_the_item_and_its_result_is_the_answer() {
    let desk = desk_with(
        "on = { big = 'done' }\npass_env = ['PGUSER']",
        "
import datetime, pathlib, subprocess
def step(item):
    print('reading', item['key'])
    subprocess.run('cat; echo from a program', shell=True)
    return {'outcome': 'big', 'twice': item['env']['n'] * 2, 'path': pathlib.Path('/in'),
            'day': datetime.date(2027, 1, 31), 'fields': sorted(item),
            'secrets': [os.environ.get(name) for name in ('PGUSER', 'PGPASSWORD')]}",
    );
    let mut run = desk.command(r#"run m café --env {"n":10000000000000000000001}"#);
    Running::start(run.env("PGUSER", "passed").env("PGPASSWORD", "dummy")).finish().exits(0);
    assert_eq!(desk.column("env ->> 'twice'", "café"), "20000000000000000000002");
    let shown = desk.json("show m café");
    assert_eq!(
        (&shown["env"]["path"], &shown["env"]["day"]),
        (&json!("/in"), &json!("2027-01-31"))
    );
    assert_eq!(shown["env"]["secrets"], json!(["passed", null]));
    assert_eq!(shown["history"][1]["output"], "reading café\nfrom a program");
    assert!(!desk.path("__pycache__").exists());

    let declared =
        "import json, stepwell; print(json.dumps(sorted(stepwell.Item.__required_keys__)))";
    let mut python = std::process::Command::new("python3");
    let declared = output_of(python.args(["-Bc", declared]).current_dir(own_file("python")));
    assert_eq!(
        shown["env"]["fields"],
        serde_json::from_str::<serde_json::Value>(&declared).unwrap()
    );
}

#[test]
fn each_exception_and_each_wrong_result_has_its_own_effect() {
    let desk = desk_with(
        "retries = 1",
        "
def step(item):
    key = item['key']
    if key == 'fail': raise stepwell.Fail('torn page')
    if key == 'later': raise stepwell.Retry('busy', after='2h')
    if key == 'bug': return item['env']['nothing']
    if key == 'exit': sys.exit(65)
    if key == 'bytes': raise OSError(os.fsdecode(b'caf\\xe9'))
    return {'text': 'ok', 'nan': {'x': float('nan')}, 'set': {'x': {1}}}.get(key)",
    );
    desk.run("run m fail later bug exit bytes text nan set fine").exits(1);
    for (key, events, message) in [
        ("fail", "errored", "torn page"),
        ("later", "errored", "busy"),
        ("bug", "errored errored", "KeyError: 'nothing'"),
        ("exit", "errored", "the function exited with 65"),
        ("bytes", "errored errored", r"OSError: caf\udce9"),
        ("text", "errored", "returned a str; return a dict or None"),
        ("nan", "errored", "cannot be written as JSON"),
        ("set", "errored", "a value of the type set"),
        ("fine", "succeeded", ""),
    ] {
        assert_eq!(desk.events(key), format!("submitted {events}"), "{key}");
        assert_has(&desk.column("status_message", key), message);
    }
    assert_eq!(desk.column("run_at > now() + '1 hour'", "later"), "t");
    let traceback = desk.json("show m bug")["history"][1]["backtrace"].to_string();
    assert_has(&traceback, r#"steps.py\", line 7, in step"#);
    assert!(!traceback.contains("__main__"), "{traceback}");

    desk.write("steps.py", "import stepwell\ndef step(item): raise stepwell.Pause('no password')");
    assert_has(&desk.run("run m new").exits(3), "(no password). Go on with: stepwell resume m a");
}

#[test]
fn an_async_function_keeps_its_loop_and_its_context_gives_orders() {
    let desk = desk_with(
        "concurrency = 1",
        "
import asyncio
async def step(item, context):
    await asyncio.sleep(0)
    loop = asyncio.get_running_loop()
    assert context.cache.setdefault('loop', loop) is loop
    if item['key'] == 'parent':
        context.add_child('m', 'child', {'n': 1}, priority=2)
    elif not item['env'].get('slept'):
        context.run_again_after(0.01)
    return {'slept': True}",
    );
    desk.ok("run m parent");
    assert_eq!(desk.events("parent"), "submitted waited resumed");
    assert_eq!(desk.events("child"), "submitted waited succeeded");
    assert_eq!(desk.column("priority, env ->> 'n'", "child"), "2|1");
}

#[test]
fn a_batch_is_a_list_and_a_bad_item_in_it_fails_alone() {
    let desk = desk_with(
        "batch = 20\nretries = 0",
        "
def step(items):
    keys = [item['key'] for item in items]
    if 'k7' in keys: raise ValueError('seven')
    if 'k33' in keys: os._exit(3)
    return [stepwell.Fail('nine') if key == 'k9' else {'of': len(keys)} for key in keys]",
    );
    desk.sql(&insert(100));
    desk.ok("worker --until-idle");
    let failed =
        "SELECT key, status_message FROM stepwell.items WHERE status = 'failed' ORDER BY id";
    assert_eq!(desk.sql(failed), "k7|ValueError: seven\nk9|nine\nk33|steps:step exited with 3");
    assert_eq!(desk.sql(FINISHED), "97");
    assert_eq!(desk.sql("SELECT max((env -> 'of')::int) FROM stepwell.items"), "20");
}

#[test]
fn among_quick_items_a_crash_costs_one_and_no_other_runs_twice() {
    let desk = desk_with(
        "retries = 0",
        "
calls = open('calls', 'a', buffering=1)
def step(item):
    calls.write(item['key'] + '\\n')
    print(item['key'])
    if item['id'] % 500 == 0: os.kill(os.getpid(), 9)
    return {'seen': item['key']}",
    );
    desk.sql(&insert(2000));
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(KEY_MATCHES_OUTPUT), "1996");
    let others = "SELECT output, error FROM stepwell.history
        WHERE event NOT IN ('submitted', 'succeeded') ORDER BY item_id";
    let killed =
        [500, 1000, 1500, 2000].map(|n| format!("k{n}|steps:step was killed by signal 9: k{n}"));
    assert_eq!(desk.sql(others), killed.join("\n"));
    assert_eq!(desk.read("calls").lines().count(), 2000);
}

#[test]
fn a_slow_item_holds_up_none_that_were_sent_behind_it_and_a_cancel_kills_its_process() {
    let desk = desk_with(
        "",
        "
calls = open('calls', 'a', buffering=1)
def step(item):
    calls.write(item['key'] + '\\n')
    if item['key'] == 'k700':
        open('started', 'w').write(f'k700 {os.getpid()}\\n')
        time.sleep(1000)",
    );
    desk.sql(&insert(1000));
    let _worker = desk.start("worker");
    let (_, stuck) = desk.until_started(1)[0];
    desk.until(FINISHED, "999");
    assert_eq!(desk.read("calls").lines().count(), 1000);
    desk.ok("cancel m k700");
    wait_until("its process is dead", || !is_alive(stuck));
}

#[test]
fn a_start_does_not_count_towards_the_timeout_and_a_timeout_keeps_the_output() {
    let desk = desk_with(
        "timeout = '2s'\nretries = 0",
        "
time.sleep(2.5)
def step(item):
    if item['key'] == 'stuck':
        print('stuck on 17')
        time.sleep(1000)",
    );
    desk.ok("submit m fine stuck");
    desk.ok("worker --until-idle --concurrency 1");
    assert_eq!(desk.at("fine"), "done|finished");
    assert_eq!(desk.column("status_message", "stuck"), "timed out after 2s");
    assert_eq!(desk.json("show m stuck")["history"][1]["output"], "stuck on 17");
}

#[test]
fn a_process_stays_until_a_module_changes_and_dies_with_the_worker() {
    let desk =
        desk_with("", "import helper\ndef step(item): return {'pid': os.getpid(), 'n': helper.N}");
    desk.write("helper.py", "N = 1");
    let worker = desk.start("worker");
    let answer_for = |key: &str| {
        desk.ok(&format!("submit m {key}"));
        desk.until_at(key, "done|finished");
        let pid: i32 = desk.column("env -> 'pid'", key).parse().unwrap();
        (pid, desk.column("env -> 'n'", key))
    };
    let first = answer_for("x");
    assert_eq!(answer_for("y"), first);
    desk.write("helper.py", "N = 2");
    let (renewed, n) = answer_for("z");
    assert_eq!(n, "2");
    wait_until("the old process has ended", || !is_alive(first.0));
    drop(worker);
    wait_until("the new one has died with the worker", || !is_alive(renewed));
}

#[test]
fn check_imports_the_function_and_a_worker_pauses_a_step_that_cannot_load() {
    let desk = desk_with("", "def stap(item): pass");
    let refusal = desk.run("check").exits(2);
    assert_has(&refusal, "state_machines/m.toml:4");
    assert_has(&refusal, "has no `step`; did you mean `stap`?");
    desk.write("steps.py", "def step(a, b, c): pass");
    assert_has(&desk.run("run m x").exits(2), "a step takes (item) or (item, context)");
    desk.write("steps.py", "import nowhere");
    assert_has(&desk.run("check").exits(2), "No module named 'nowhere'");

    desk.sql(&insert(50));
    desk.ok("worker --until-idle");
    assert_has(&desk.sql("SELECT reason FROM stepwell.pauses"), "No module named 'nowhere'");
    let untouched = "SELECT count(*) FROM stepwell.items WHERE status = 'ready' AND attempt = 0";
    assert_eq!(desk.sql(untouched), "50");

    desk.machine("m", "step = [{ name = 'a', python = 'steps.py:step' }]");
    assert_has(&desk.run("check").exits(2), r#"write "steps:score""#);
}

#[test]
fn what_an_import_starts_neither_holds_up_check_nor_outlives_it() {
    let desk = desk_with(
        "",
        "
import subprocess, threading
threading.Thread(target=time.sleep, args=[1000]).start()
with open('started', 'a') as file: print('helper', subprocess.Popen(['sleep', '1000']).pid, file=file)
def step(item): pass",
    );
    desk.ok("check");
    desk.machine("m", "step = [{ name = 'a', python = 'steps:stap' }]");
    desk.run("check").exits(2);
    for (_, helper) in desk.until_started(2) {
        wait_until("the helper is dead", || !is_alive(helper));
    }
}

#[test]
fn a_decorated_function_is_called_as_its_decorator_wants() {
    let desk = desk_with(
        "[[step]]\nname = 'b'\npython = 'steps:b'\n[[step]]\nname = 'c'\npython = 'steps:c'",
        "
import asyncio, functools
def with_two(function): return functools.wraps(function)(lambda item: function(item, 2))
def plain(function): return functools.wraps(function)(lambda item: asyncio.run(function(item)))
def logged(function): return functools.wraps(function)(lambda *given: function(*given))
@with_two
def step(item, n): return {'a': n}
@plain
async def b(item): return {'b': 3}
@logged
async def c(item, context): return {'c': len(context.cache)}",
    );
    desk.ok("run m x");
    assert_eq!(desk.json("show m x")["env"], json!({ "a": 2, "b": 3, "c": 0 }));
}

#[test]
fn the_interpreter_is_that_of_the_settings_or_of_a_venv_beside_them() {
    let desk = desk_with("", "def step(item): return {'prefix': sys.prefix}");
    output_of(&mut desk.shell("python3 -m venv --without-pip .venv; cp -a .venv other"));
    desk.ok("run m x");
    assert!(desk.column("env ->> 'prefix'", "x").ends_with("/.venv"));
    desk.write("stepwell.toml", "[python]\ninterpreter = 'other/bin/python'");
    desk.ok("run m y");
    assert!(desk.column("env ->> 'prefix'", "y").ends_with("/other"));
    desk.write("stepwell.toml", "[python]\ninterpreter = 'python0'");
    assert_has(&desk.run("check").exits(2), "`python0` cannot be run");
}

#[test]
fn a_paging_function_goes_on_past_its_children_and_waits_for_them_at_the_end() {
    let desk = Desk::new();
    desk.write(
        "steps.py",
        "def page(item, context):
    number = item['env'].get('number', 0)
    context.add_child('child', number, wait=False)
    if number < 2:
        return {'number': number + 1, 'outcome': 'more'}
    context.wait_for_children()",
    );
    desk.machine("child", "step = [{ name = 'a', approval = ['go'] }]");
    desk.machine("m", "step = [{ name = 'page', python = 'steps:page', on = { more = 'page' } }]");
    assert_has(&desk.run("run m x").exits(3), "waits at page for 3 children");
}
