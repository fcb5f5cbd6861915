//! An item goes only where its machine says that its outcome leads.

use serde_json::json;

use crate::support::{Desk, assert_has, server::Server};

/// The step answers with the content of the file that its key names.
fn judging(on: &str, answers: &[(&str, &str)]) -> Desk {
    let desk = Desk::with(&format!(
        "finals = ['published', 'rejected']
         step = [{{ name = 'judge', run = ['cat', '{{key}}'], on = {{ {on} }} }}]"
    ));
    answers.iter().for_each(|(key, answer)| desk.write(key, answer));
    desk
}

#[test]
fn an_outcome_that_is_not_named_fails_the_item_and_no_outcome_goes_on() {
    let answers = [
        ("no", r#"{"outcome": "reject"}"#),
        ("typo", r#"{"outcome": "Reject"}"#),
        ("silent", "{}"),
    ];
    let desk = judging("reject = 'rejected'", &answers);
    assert_has(&desk.run("run m no typo silent").exits(1), r#"no route for the outcome "Reject""#);
    assert_eq!(
        answers.map(|(key, _)| desk.at(key)),
        ["rejected|finished", "judge|failed", "published|finished"]
    );
    assert_has(&desk.column("status_message", "typo"), r#""*" = "published""#);
}

#[test]
fn a_star_takes_every_other_outcome() {
    let answers = [("ok", r#"{"outcome": "ok"}"#), ("odd", r#"{"outcome": 7}"#), ("silent", "")];
    let desk = judging("ok = 'published', '*' = 'rejected'", &answers);
    desk.ok("run m ok odd silent");
    assert_eq!(
        answers.map(|(key, _)| desk.column("state", key)),
        ["published", "rejected", "published"]
    );
}

#[test]
fn what_is_nearly_an_answer_is_not_taken_for_a_log() {
    let answers = [
        ("shell", "{outcome: reject}"),
        ("bare", "reject\n"),
        ("case", r#"{"Outcome": "reject"}"#),
    ];
    let desk = judging("reject = 'rejected'", &answers);
    desk.run("run m shell bare case").exits(1);
    assert_eq!(answers.map(|(key, _)| desk.at(key)), ["judge|failed"; 3]);
}

#[test]
fn a_log_of_any_length_keeps_its_end_and_hides_no_answer() {
    let desk = Desk::with("step = [{ name = 'a', run = ['./step'] }]");
    desk.script(
        "step",
        r#"#!/bin/sh
        test $STEPWELL_KEY = chatty || echo '{"outcome": "reject"}'
        yes 'copying a file' | head -n 6000000; echo 'all copied'; echo '{"ok": 1}'"#,
    );
    desk.run("run m chatty early").exits(1);
    let chatty = desk.json("show m chatty");
    assert_eq!(chatty["env"], json!({ "ok": 1 }));
    assert!(
        chatty["history"][1]["output"].as_str().unwrap().ends_with("copying a file\nall copied")
    );
    assert_has(&desk.column("status_message", "early"), "looks like an answer");
}

#[test]
fn only_one_choice_may_go_without_a_route() {
    let desk = Desk::new();
    desk.machine("m", "step = [{ name = 'a', approval = ['publish', 'reject'] }]");
    assert_has(&desk.run("check").exits(2), "publish, reject would all lead to `done`");

    let asking = |on: &str| {
        let ask = r#"run = ['echo', '{"stepwell": {"ask": ["yes", "no"]}}']"#;
        desk.machine("m", &format!("step = [{{ name = 'a', {ask}, on = {{ {on} }} }}]"));
    };
    asking("");
    assert_has(&desk.run("run m x").exits(1), "yes, no would all lead to `done`");
    asking("no = 'a'");
    desk.run("run m y").exits(3);
    asking("");
    desk.ok("db migrate");
    assert_has(&desk.run("decide m y no").exits(1), "no route for 'no'");
}

#[test]
fn a_wait_whose_outcome_has_lost_its_route_fails_when_it_ends() {
    let desk = Desk::new();
    let wait =
        r#"{"outcome": "hold", "stepwell": {"wait_for": [{"machine": "other", "key": "o"}]}}"#;
    let waiting =
        |on: &str| format!("step = [{{ name = 'a', run = ['echo', '{wait}'], on = {{ {on} }} }}]");
    desk.machine("other", super::NOOPS);
    desk.machine("m", &waiting("hold = 'done'"));
    desk.run("run m x").exits(3);
    desk.machine("m", &waiting(""));
    desk.ok("submit other o");
    desk.ok("worker --until-idle");
    assert_eq!(desk.at("x"), "a|failed");
    assert_has(&desk.column("status_message", "x"), "no route for the outcome 'hold'");
}

#[test]
fn an_http_reply_is_kept_under_the_steps_name_unless_it_is_the_answer() {
    let reply =
        json!({ "path": "/boxes/9", "outcome": "gone", "stepwell": { "message": "ordered" } });
    let body = reply.to_string();
    let server = Server::start(move |_, request| match request.head.split(['/', ' ']).nth(2) {
        Some("empty") => ("204 No Content", String::new()),
        Some("page") => ("200 OK", "<p>thanks</p>".into()),
        Some("long") => ("200 OK", json!(["x".repeat(2 << 20)]).to_string()),
        _ => ("200 OK", body.clone()),
    });
    let call = format!("[[step]]\nname = 'announce'\nhttp.url = '{}/{{key}}'\n", server.url);
    let desk = Desk::with(&call);
    desk.ok(r#"run m x empty page long --env {"path":"/in/17"}"#);
    assert_eq!(desk.json("show m x")["env"], json!({ "path": "/in/17", "announce": reply }));
    assert_eq!(desk.column("status_message", "x"), "");
    assert_eq!(desk.column("env -> 'announce'", "empty"), "null");
    assert_eq!(desk.column("env ->> 'announce'", "page"), "<p>thanks</p>");
    assert!(desk.column("env ->> 'announce'", "long").ends_with("xxx […]"));

    desk.machine(
        "m",
        &format!("finals = ['done', 'gone']\n{call}on = {{ gone = 'gone' }}\nanswer = true"),
    );
    desk.ok("run m y");
    assert_eq!(
        desk.column("state, env, status_message", "y"),
        r#"gone|{"path": "/boxes/9"}|ordered"#
    );
}

#[test]
fn a_sql_step_fails_on_a_missing_key_unless_it_asks_for_null() {
    let desk = Desk::with(
        "step = [{ name = 'a', sql = 'SELECT :env.title AS t, :env.note?::text AS n, \
         :batch AS b' }]",
    );
    assert_has(&desk.run(r#"run m typo --env {"titel":"Maps"}"#).exits(1), "write :env.title?");
    desk.ok(r#"run m x --env {"title":null}"#);
    assert_eq!(
        desk.json("show m x")["env"],
        json!({ "title": null, "t": null, "n": null, "b": null })
    );
}

#[test]
fn a_json_reply_that_is_not_utf8_fails_its_item() {
    use std::io::{BufRead, BufReader, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let desk = Desk::with(&format!(
        "step = [{{ name = 'a', http.url = 'http://{}/' }}]",
        listener.local_addr().unwrap()
    ));
    let run = desk.start("run m x");
    let (mut stream, _) = listener.accept().unwrap();
    BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
    stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n[\"caf\xE9\"]").unwrap();
    assert_has(&run.finish().exits(1), "not UTF-8");
}

/// A worker goes by its own file and SQL by the registered one, so each has these two rules.
#[test]
fn sql_and_the_worker_agree_on_routes_and_on_what_a_pause_covers() {
    let desk = Desk::with(
        "step = [
            { name = 'a', action = 'noop', on = { x = 'c' } },
            { name = 'b', action = 'noop', on = { x = 'done', '*' = 'a' } },
            { name = 'c', action = 'noop' },
        ]",
    );
    desk.ok("db migrate");
    let site = desk.site(&stepwell::App::new());
    for step in &site.machine("m").unwrap().steps {
        for outcome in [None, Some("x"), Some("y")] {
            let given = outcome.map_or("NULL".into(), |outcome| format!("'{outcome}'"));
            let in_sql = desk.sql(&format!(
                "SELECT coalesce(stepwell.route(details -> '{}', {given}), 'none')
                 FROM stepwell.machines WHERE name = 'm'",
                step.name
            ));
            assert_eq!(
                in_sql,
                step.state_after(outcome).unwrap_or("none"),
                "{} {given}",
                step.name
            );
        }
    }
    for scope in ["", "m", "m a"] {
        desk.ok(&format!("pause {scope}"));
        let pauses = desk.runtime.block_on(async { site.store().await.unwrap().pauses().await });
        let pause = &pauses.unwrap()[0];
        for (machine, state) in [("m", "a"), ("m", "b"), ("other", "a")] {
            let in_sql = desk.sql(&format!("SELECT stepwell.is_paused('{machine}', '{state}')"));
            assert_eq!(in_sql == "t", pause.covers(machine, state), "{scope}: {machine} {state}");
        }
        desk.ok("resume --all");
    }
}
