//! `stepwell try`, and what `check` finds in SQL.

use serde_json::json;

use crate::support::{Desk, Running, assert_has, wait_until};

const EVERYTHING: &str = "SELECT (SELECT json_agg(i) FROM stepwell.items i)::text,
    (SELECT count(*) FROM stepwell.history), (SELECT json_agg(m) FROM stepwell.machines m)::text,
    (SELECT count(*) FROM stepwell.checkpoints), (SELECT count(*) FROM stepwell.callbacks)";
const STEPS: &str = "
import os, time
def slow(item, context):
    print('begun')
    context.save_checkpoint(1)
    while not os.path.exists('open'):
        time.sleep(0.02)
    return {'twice': item['env']['n'] * 2, 'outcome': 'odd'}
def bad(item):
    return 1 / 0
def add(item):
    return {'children': len(item['children']), 'url': item['callback_url']}
";

#[test]
fn a_step_is_tried_with_no_database_and_its_output_comes_at_once() {
    let desk = Desk::new();
    desk.write("steps.py", STEPS);
    desk.write("state_machines/other.toml", "broken");
    desk.machine(
        "m",
        "step = [{ name = 'a', python = 'steps:slow', on = { odd = 'c' } },
            { name = 'b', branch = [{ name = 'bad', python = 'steps:bad' }, { name = 'good', run = ['echo', 'fine'] }] },
            { name = 'c', python = 'steps:add', input = ['children'], callback = 'reply' }]",
    );
    let trial = desk.start(r#"try m x --env {"n":2}"#);
    wait_until("its output shows", || trial.log().contains("begun"));
    desk.write("open", "");
    let printed = trial.finish().exits(0);
    for part in ["\"twice\": 4", "Outcome: odd", "It would go on to c."] {
        assert_has(&printed, part);
    }

    let printed = desk.run("try m x --step b").exits(1);
    for part in ["steps.py\", line 10", "It would try bad again", "it would go on to c"] {
        assert_has(&printed, part);
    }
    assert_has(&desk.run("try m x --step good").stderr, "fine");
    assert_has(&desk.ok("try m x --step c"), "waiting for its callback");
    assert_has(&desk.run("try m x --step god").stderr, "did you mean `good`?");
    assert!(!desk.path(".stepwell").exists());
}

#[test]
fn a_known_item_is_tried_by_the_local_file_and_nothing_is_recorded() {
    let desk =
        Desk::with("step = [{ name = 'a', action = 'noop' }, { name = 'b', sql = 'SELECT 1/0' }]");
    desk.sql("CREATE TABLE boxes (n int UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO boxes VALUES (5)");
    desk.run(r#"run m x --env {"n":1,"m":2}"#).exits(1);
    let before = desk.sql(EVERYTHING);
    desk.machine(
        "m",
        "step = [{ name = 'a', action = 'noop' }, { name = 'b', callback = 'reply', \
            sql = 'INSERT INTO boxes VALUES (:env.n::int + :env.m::int) RETURNING n AS sum' }]",
    );
    assert_eq!(desk.json(r#"try m x --env {"m":7}"#)["answer"], json!({ "sum": 8 }));
    assert_has(&desk.run(r#"try m x --env {"m":4}"#).exits(1), "duplicate key");
    assert_eq!(desk.sql("TABLE boxes"), "5");
    assert_eq!(desk.sql(EVERYTHING), before);
}

#[test]
fn a_trial_has_the_checkpoint_shows_no_secret_and_fails_where_a_worker_would() {
    let desk = Desk::with(
        "step = [{ name = 'a', python = 'steps:step', pass_env = ['TOKEN'], retries = 0 }]",
    );
    let steps = "import os
def step(item, context):
    if not context.checkpoint:
        context.save_checkpoint(7)
        raise OSError
    if 'child' in item['env']:
        context.add_child(item['env']['child'], 'y')
    return {'page': context.checkpoint, 'token': os.getenv('TOKEN'), 'text': chr(item['env'].get('code', 65))}";
    desk.write("steps.py", steps);
    desk.run("run m x").exits(1);
    let mut command = desk.command("try m x");
    let printed = Running::start(command.env("TOKEN", "dummy-token")).finish().exits(0);
    assert_has(&printed, "\"page\": 7");
    assert!(!printed.contains("dummy-token"), "{printed}");
    assert_has(&desk.run(r#"try m x --env {"child":"mm"}"#).exits(1), "no machine `mm`");
    assert_has(&desk.run(r#"try m x --env {"code":0}"#).exits(1), "It would fail at a");
}

#[test]
fn check_prepares_sql_and_runs_none() {
    let desk = Desk::with(super::NOOPS);
    desk.sql("CREATE TABLE boxes (label text)");
    let check = |statements: &[&str]| {
        let step = |(n, sql)| format!("[[step]]\nname = 's{n}'\nsql = '{sql}'\n");
        desk.machine("m", &statements.iter().enumerate().map(step).collect::<String>());
        desk.run("check")
    };
    let mistakes = check(&[
        "INSERT INTO boxes (lable) VALUES (:key)",
        "SELECT * FROM boxs",
        "SELEC 1",
        "SELECT 1 +",
    ]);
    for part in ["m.toml:4", "\"lable\"", "\"boxs\" does not exist", "m.toml:10", "m.toml:13"] {
        assert_has(&mistakes.stderr, part);
    }
    mistakes.exits(2);

    let sound = [
        "INSERT INTO boxes VALUES (:key)",
        "CREATE TEMP TABLE own AS SELECT 1; TABLE own",
        "CREATE TABLE IF NOT EXISTS later (n int)",
        "SELECT n FROM public.later",
    ];
    check(&sound).exits(0);
    assert_eq!(desk.sql("SELECT count(*), to_regclass('later') FROM boxes"), "0|");
}
