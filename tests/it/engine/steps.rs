//! `run`, `sql`, `http` and `approval`, and routing between them.

use serde_json::{Value, json};

use super::*;
use crate::support::{Desk, Running, assert_has, is_alive, server::Server, wait_until};

fn scripted(keys: &str, script: &str) -> Desk {
    let desk =
        Desk::with(&format!("[[step]]\nname = 'a'\nrun = ['./step']\nbackoff = '10ms'\n{keys}"));
    desk.script("step", &format!("#!/bin/sh\n{script}"));
    desk
}

#[test]
fn a_program_gets_the_item_as_data_and_none_of_stepwells_secrets() {
    let desk = Desk::new();
    desk.machine(
        "m",
        "[[step]]\nname = 'a'\nrun = ['./step', '{key}', 'n={env.n}']\npass_env = ['PGUSER']",
    );
    desk.machine("h", "[[step]]\nname = 'a'\nhttp = { url = 'http://127.0.0.1:1/${HOOK_TOKEN}' }");
    desk.script(
        "step",
        "#!/bin/sh\ncat > input; env > variables; printf '%s\\n' \"$@\" > arguments",
    );
    let key = "$(touch x); 'y'";
    let mut run = desk.command(r#"run m --env {"n":10000000000000000000001}"#);
    run.arg(key).envs(
        ["HOOK_TOKEN", "PGPASSWORD", "STEPWELL_OTHER__TOKEN"].map(|name| (name, "dummy-secret")),
    );
    Running::start(run.env("PGUSER", "passed")).finish().exits(0);

    assert_eq!(desk.read("arguments"), format!("{key}\nn=10000000000000000000001\n"));
    assert_eq!(serde_json::from_str::<Value>(&desk.read("input")).unwrap()["key"], key);
    let variables = desk.read("variables");
    ["STEPWELL_ATTEMPT=1", "STEPWELL_IDEMPOTENCY_KEY=", "PGUSER=passed"]
        .iter()
        .for_each(|part| assert_has(&variables, part));
    assert!(!variables.contains("dummy-secret"));
    assert_has(
        &desk.run(r#"run m --env {"n":1} -- --force"#).exits(1),
        "would take it for an option",
    );
}

#[test]
fn retries_share_an_idempotency_key_and_a_reset_gets_a_new_one() {
    let desk = scripted(
        "retries = 2",
        "echo $STEPWELL_IDEMPOTENCY_KEY >> keys; echo first >&2; echo disk full >&2; exit 3",
    );
    assert_has(&desk.run("run m x").exits(1), "./step exited with 3: disk full");
    assert_eq!(desk.events("x"), "submitted errored errored errored");
    assert_eq!(desk.json("show m x")["history"][1]["output"], "first\ndisk full");
    desk.ok("reset m x --to a");
    desk.run("run m").exits(1);
    let mut keys: Vec<String> = desk.read("keys").lines().map(Into::into).collect();
    assert_eq!(keys.len(), 6);
    keys.dedup();
    assert_eq!(keys.len(), 2);
}

#[test]
fn a_timeout_kills_the_whole_process_group() {
    let desk = scripted("timeout = '2s'\nretries = 0", "echo stuck on 17 >&2; ./gate & wait");
    assert_has(&desk.run("run m x").exits(1), "timed out after 2s");
    assert_eq!(desk.json("show m x")["history"][1]["output"], "stuck on 17");
    let (_, grandchild) = desk.until_started(1)[0];
    wait_until("the grandchild is dead", || !is_alive(grandchild));
}

#[test]
fn a_program_that_makes_a_group_of_its_own_still_dies_with_its_item_or_its_worker() {
    let desk = scripted(
        "",
        "case $STEPWELL_KEY in x*) exec timeout 1000 ./gate;; esac
        timeout 1000 ./gate; exit",
    );
    let worker = desk.start("worker");
    desk.ok("submit m x1 y1 x2 y2");
    let mut started = desk.until_started(4);
    started.sort_by_key(|(key, _)| key.ends_with('2'));
    let until_dead = |some: &[(String, i32)]| {
        wait_until("they are dead", || some.iter().all(|(_, pid)| !is_alive(*pid)));
    };
    desk.ok("cancel m x1 y1");
    until_dead(&started[..2]);
    assert!(started[2..].iter().all(|(_, pid)| is_alive(*pid)));
    drop(worker);
    until_dead(&started[2..]);
}

#[test]
fn output_that_postgres_refuses_fails_its_own_item_and_no_other() {
    let desk = scripted(
        "retries = 0",
        r#"case $STEPWELL_KEY in
           k1) printf '%s' '{"text": "\u0000"}';;
           k2) printf 'a\000b\377' >&2; head -c 3000000 /dev/zero | tr '\0' x >&2; printf '\000\377' >&2; exit 1;;
           k3) printf '{"big": "'; head -c 2000000 /dev/zero | tr '\0' x; printf '"}';;
           k4) echo '{"stepwell": {"children": [{"machine": "nowhere", "key": "c"}]}}';;
           k5) printf '{"big": "'; head -c 80000000 /dev/zero | tr '\0' x; printf '"}';;
           esac"#,
    );
    desk.sql(&insert(40));
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(FINISHED), "35");
    let causes = [
        "database refused",
        "exited with 1",
        "limit is 1 MB",
        "no machine 'nowhere'",
        "up to 64 MB",
    ];
    for (n, cause) in (1..).zip(causes) {
        assert_has(&desk.column("status_message", &format!("k{n}")), cause);
    }
}

#[test]
fn a_program_can_loop_sleep_and_fail_into_another_state() {
    let desk = scripted(
        "on = { again = 'a' }\non_failure = 'tidy'\nnext = 'done'\n[[step]]\nname = 'tidy'\naction \
         = 'noop'",
        r#"echo >> turns; case $(wc -l < turns) in
           1) echo '{"outcome": "again", "n": 1}';;
           2) echo '{"stepwell": {"sleep": "50ms"}}';;
           3) echo '{"stepwell": {"retry": "busy"}}';;
           4) echo '{"stepwell": {"fail": "torn page"}}';;
           esac"#,
    );
    desk.run("run m x").exits(1);
    assert_eq!(desk.events("x"), "submitted succeeded waited errored errored succeeded");
    assert_eq!(
        desk.json("show m x")["env"],
        json!({ "n": 1, "failure": { "state": "a", "error": "torn page" } })
    );
}

#[test]
fn a_step_can_pause_itself_for_every_item() {
    let desk = scripted(
        "concurrency = 1",
        r#"test -e fixed || echo '{"stepwell": {"pause": "wrong password"}}'"#,
    );
    assert_has(
        &desk.run("run m x y").exits(3),
        "(wrong password). Go on with: stepwell resume m a",
    );
    assert_eq!(desk.events("y"), "submitted");
    desk.write("fixed", "");
    desk.ok("resume m a");
    desk.ok("run m");
}

#[test]
fn sql_binds_values_answers_with_its_row_and_is_undone_when_it_fails() {
    let desk = Desk::with(
        r#"finals = ['done', 'small']
        [[step]]
        name = 'a'
        on = { small = 'small' }
        sql = """
            INSERT INTO t VALUES (:key, :env);
            SELECT 10 / :env.n::numeric AS share, ARRAY[:attempt] AS tries, DATE '2027-01-31' AS day, pg_sleep(0),
                CASE WHEN :env.n::int < 5 THEN 'small' END AS outcome,
                CASE WHEN :env.n = '9' THEN '{"fail": "nine"}'::jsonb END AS stepwell"""
        "#,
    );
    desk.sql("CREATE TABLE t (key text, env jsonb)");
    desk.ok(r#"run m ');drop--  --env {"n":4}"#);
    assert_has(&desk.run(r#"run m zero --env {"n":0}"#).exits(1), "division by zero");
    assert_has(&desk.run(r#"run m nine --env {"n":9}"#).exits(1), "nine");
    assert_eq!(desk.sql("TABLE t"), r#"');drop--|{"n": 4}"#);
    let item = desk.json("show m ');drop--");
    assert_eq!(
        (&item["state"], &item["env"]),
        (&json!("small"), &json!({ "n": 4, "share": 2.5, "tries": [1], "day": "2027-01-31" }))
    );
}

#[test]
fn a_cancelled_sql_step_is_stopped_in_the_server() {
    let desk = Desk::with("[[step]]\nname = 'a'\nsql = 'SELECT pg_sleep(600)'");
    let _worker = desk.start("worker");
    desk.ok("submit m x");
    let sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    desk.until(sleepers, "1");
    desk.ok("cancel m x");
    desk.until(sleepers, "0");
}

#[test]
fn http_sends_the_item_honours_retry_after_and_keeps_its_secret() {
    let server = Server::start(|number, request| match number {
        0 => ("429 Too Many Requests\r\nRetry-After: 7200", "slow down".into()),
        _ => ("200 OK", json!({ "echo": request.head }).to_string()),
    });
    let call = format!(
        "url = '{}/items/{{key}}', headers = {{ Authorization = 'Bearer ${{TOKEN}}' }}",
        server.url
    );
    let desk = Desk::with(&format!("[[step]]\nname = 'a'\nhttp = {{ {call} }}"));
    let run = || Running::start(desk.command("run m a/b?c").env("TOKEN", "dummy-secret")).finish();
    assert_has(&desk.run("run m x").exits(2), "TOKEN is not set");
    run().exits(3);
    assert_eq!(desk.column("run_at - updated_at", "a/b?c"), "02:00:00");
    desk.ok("retry m a/b?c");
    run().exits(0);

    let request = &server.requests()[1];
    ["POST /items/a%2Fb%3Fc ", "Bearer dummy-secret", "idempotency-key: "]
        .iter()
        .for_each(|part| assert_has(&request.head, part));
    assert_eq!(serde_json::from_str::<Value>(&request.body).unwrap()["key"], "a/b?c");
    let shown = desk.ok("show m a/b?c --json");
    assert!(
        shown.contains("slow down")
            && shown.contains("Bearer [secret]")
            && !shown.contains("dummy-secret"),
        "{shown}"
    );
}

#[test]
fn an_http_body_takes_the_items_fields_as_data_and_a_long_reply_that_is_no_json_is_kept() {
    let page = format!("<records>{}</records>", "<record/>".repeat(2000));
    let reply = page.clone();
    let server = Server::start(move |_, _| ("200 OK", reply.clone()));
    let desk = Desk::with(&format!(
        "[[step]]\nname = 'a'\nhttp.url = '{0}'
        http.body = {{ title = 'Box {{env.title}}', pages = ['{{env.pages}}', 2], ok = true }}
        [[step]]\nname = 'b'\nhttp.url = '{0}'\nanswer = true
        http.headers.Content-Type = 'application/x-www-form-urlencoded'
        http.body = {{ title = '{{env.title}}', tag = '{{env.tags}}' }}",
        server.url
    ));
    desk.ok(
        r#"run m x --env {"title":"\",&a={key}","pages":12345678901234567890.5,"tags":["a",1]}"#,
    );
    assert_eq!(
        Vec::from_iter(server.requests().into_iter().map(|request| request.body)),
        [
            r#"{"ok":true,"pages":[12345678901234567890.5,2],"title":"Box \",&a={key}"}"#,
            "tag=a&tag=1&title=%22%2C%26a%3D%7Bkey%7D"
        ]
    );
    assert_eq!(desk.column("env ->> 'a', env ->> 'b'", "x"), format!("{page}|{page}"));
    assert_has(&desk.run("run m y").exits(1), "the item has no env.pages");

    for (keys, advice) in [
        ("body = { id = '{title}' }", "a key of env is written {env.title}"),
        ("body = '<id>{key}</id>'", "write a table"),
        ("body = { id = 1 }, method = 'GET'", "a GET has no body"),
    ] {
        desk.machine(
            "m",
            &format!("[[step]]\nname = 'a'\nhttp = {{ url = '{}', {keys} }}", server.url),
        );
        assert_has(&desk.run("check").exits(2), advice);
    }
}

#[test]
fn with_answer_a_list_is_kept_and_a_reply_that_is_no_text_is_named() {
    let server = Server::start(|_, request| match request.head.contains("/list") {
        true => ("200 OK", "[\n{\"a\": 1},\n{\"a\": 2}\n]".into()),
        false => ("200 OK", "\0".repeat(400_000)),
    });
    let url = &server.url;
    let desk =
        Desk::with(&format!("[[step]]\nname = 'a'\nanswer = true\nhttp.url = '{url}/{{key}}'"));
    assert_has(&desk.ok("run m list binary"), "so only its start was kept");
    assert_eq!(desk.column("env #>> '{a,1,a}'", "list"), "2");
}

#[test]
fn http_retries_only_what_may_pass() {
    let server = Server::start(|_, request| match request.head.split(['/', ' ']).nth(2) {
        Some("gone") => ("404 Not Found", String::new()),
        Some("moved") => ("302 Found\r\nLocation: /ok", String::new()),
        Some("down") => ("503 Service Unavailable", String::new()),
        _ => ("200 OK", "<p>thanks</p>".into()),
    });
    let desk = Desk::with(&format!(
        "[[step]]\nname = 'a'\nretries = 1\nbackoff = '1ms'\nhttp.url = '{}/{{key}}'",
        server.url
    ));
    desk.run("run m gone moved down ok ..").exits(1);
    let attempts = desk.sql("SELECT key, status, attempt FROM stepwell.items ORDER BY id");
    assert_eq!(
        attempts,
        "gone|failed|1\nmoved|failed|1\ndown|failed|2\nok|finished|1\n..|failed|1"
    );
    assert_eq!(server.requests().len(), 5);

    desk.machine("m", "[[step]]\nname = 'a'\nhttp.url = 'http://{env.host}/x'");
    assert_has(&desk.run("check").exits(2), "cannot choose the host");
}

#[test]
fn an_approval_waits_for_a_decision_or_its_deadline() {
    let desk = Desk::with(
        "finals = ['done', 'rejected', 'late']\n[[step]]\nname = 'a'\napproval = ['publish', \
         'reject']
         on = { reject = 'rejected' }\ndeadline = '7d'\non_deadline = 'late'",
    );
    assert_has(&desk.run("run m x y z").exits(3), "Answer with: stepwell decide m x OUTCOME");
    assert_has(&desk.run("decide m x maybe").exits(1), "the choices are: ");
    desk.ok("decide m x publish");
    desk.sql(
        "SELECT stepwell.decide('m', 'y', 'reject'); UPDATE stepwell.items SET run_at = now()
        WHERE key = 'z'",
    );
    desk.ok("run m");
    assert_eq!(
        desk.sql("SELECT string_agg(state, ' ' ORDER BY key) FROM stepwell.items"),
        "done rejected late"
    );
    assert_has(&desk.run("decide m x reject").exits(1), "does not wait for a decision");
}

#[test]
fn a_sql_step_leaves_nothing_in_its_session_and_cannot_edit_its_own_item() {
    let desk = Desk::with(
        r#"[[step]]
        name = 'a'
        sql = """INSERT INTO t VALUES (1); CREATE TEMP TABLE scratch (); SET search_path = nowhere;
            UPDATE stepwell.items SET env = '{"n": 1}' WHERE id = :id AND key = 'own'"""
        "#,
    );
    desk.sql("CREATE TABLE t (n int)");
    assert_has(
        &desk.run("run m a b own c d e f g --concurrency 1").exits(1),
        "edited or deleted its own item",
    );
    assert_eq!(desk.sql(FINISHED), "7");
}

#[test]
fn sql_steps_that_fail_keep_their_connection() {
    let desk =
        Desk::with("step = [{ name = 'a', sql = \"SELECT ('pid ' || pg_backend_pid())::int\" }]");
    desk.run("run m a b c d e f --concurrency 1").exits(1);
    assert_eq!(desk.sql("SELECT count(DISTINCT status_message) < 6 FROM stepwell.items"), "t");
}
