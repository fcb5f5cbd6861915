//! Steps that wait for a POST from outside.

use reqwest::Method;

use crate::support::{Desk, assert_has, console::Console, wait_until};

/// It notes its URL, stays at the gate if the key says so, and fails once if the key says so.
const SEND: &str = r#"#!/bin/sh
echo "$STEPWELL_CALLBACK_URL" >> "urls-$STEPWELL_KEY"
case $STEPWELL_KEY$STEPWELL_ATTEMPT in
    early*) ./gate ;;
    flaky1) exit 1 ;;
    known*) echo '{"outcome": "known"}' ;;
esac
"#;
const MACHINE: &str = "finals = ['done', 'late']
    [[step]]
    name = 'send'
    run = ['./send']
    callback = 'reply'
    backoff = '1ms'
    deadline = '1h'
    on = { known = 'done' }
    on_deadline = 'late'";
const FORM: &str = "application/x-www-form-urlencoded";

fn desk() -> Desk {
    let desk = Desk::with(MACHINE);
    desk.script("send", SEND);
    desk
}

/// Submits the item, and returns the path of the URL that its step gets.
fn sent(console: &Console, key: &str) -> String {
    console.desk.ok(&format!("submit m {key}"));
    nth_path(console, key, 0)
}

fn nth_path(console: &Console, key: &str, number: usize) -> String {
    let url = || console.desk.read(&format!("urls-{key}")).lines().nth(number).map(String::from);
    wait_until("the step has its URL", || url().is_some());
    url().unwrap().strip_prefix(&console.url).unwrap().into()
}

fn post(console: &Console, path: &str, kind: &str, body: impl Into<reqwest::Body>) -> u16 {
    console.send(console.request(Method::POST, path).header("content-type", kind).body(body)).status
}

#[test]
fn a_post_goes_into_the_env_once_in_whatever_form_it_comes() {
    let desk = desk();
    let console = Console::start(&desk, "");
    let cases = [
        ("json", FORM, r#"{"n": 12345678901234567890.10}"#, r#"{"n": 12345678901234567890.10}"#),
        ("form", FORM, "a=1+2&b=x&b=y", r#"{"a": "1 2", "b": ["x", "y"]}"#),
        ("text", "application/xml", "<ok/>", r#""<ok/>""#),
        ("empty", "application/json", "", "null"),
    ];
    for (key, kind, body, kept) in cases {
        let path = sent(&console, key);
        desk.until_at(key, "send|waiting");
        assert_has(&desk.ok(&format!("why m {key}")), "stepwell callback m");
        assert_eq!(post(&console, &path, kind, body), 200);
        assert_eq!(post(&console, &path, kind, "{}"), 200);
        assert_eq!(desk.column("state, env -> 'reply'", key), format!("done|{kept}"));
        assert_eq!(desk.events(key), "submitted waited answered");
    }
    sent(&console, "known");
    desk.until_at("known", "done|finished");
}

#[test]
fn an_early_post_is_kept_and_a_retry_has_the_same_url() {
    let desk = desk();
    let console = Console::start(&desk, "");
    let path = sent(&console, "early");
    assert_eq!(post(&console, &path, FORM, "7"), 200);
    assert_eq!(desk.at("early"), "send|running");
    desk.write("open", "");
    desk.until_at("early", "done|finished");
    assert_eq!(desk.column("env -> 'reply'", "early"), "7");

    assert_eq!(sent(&console, "flaky"), nth_path(&console, "flaky", 1));
}

#[test]
fn a_url_is_good_for_one_visit() {
    let desk = desk();
    let console = Console::start(&desk, "");
    let waiting = |key: &str| {
        let path = sent(&console, key);
        desk.until_at(key, "send|waiting");
        path
    };
    let path = waiting("slow");
    desk.sql("UPDATE stepwell.items SET run_at = now() WHERE key = 'slow'");
    desk.until_at("slow", "late|finished");
    assert_eq!(post(&console, &path, FORM, "1"), 410);

    for (key, commands) in [("a", "reset m a --to send"), ("b", "cancel m b;retry m b")] {
        let path = waiting(key);
        commands.split(';').for_each(|command| drop(desk.ok(command)));
        assert_eq!(post(&console, &path, FORM, "1"), 410);
        assert_eq!(post(&console, &nth_path(&console, key, 1), FORM, "2"), 200);
        desk.until(&format!("SELECT env -> 'reply' FROM stepwell.items WHERE key = '{key}'"), "2");
    }

    // The reply to an earlier visit must not pass for this one's.
    desk.ok("reset m a --to send");
    desk.until_at("a", "send|waiting");
    assert_eq!(desk.column("env -> 'reply'", "a"), "null");

    let path = waiting("edited");
    desk.sql(r#"UPDATE stepwell.items SET env = '{"note": 1}' WHERE key = 'edited'"#);
    assert_eq!(post(&console, &path, FORM, "3"), 200);
    assert_eq!(desk.column("env", "edited"), r#"{"note": 1, "reply": 3}"#);

    let path = waiting("erased");
    desk.ok("redact m erased");
    assert_eq!(post(&console, &path, FORM, "1"), 404);
}

#[test]
fn bad_posts_are_refused_and_the_item_waits_on() {
    let desk = desk();
    let console = Console::start(&desk, "");
    let path = sent(&console, "x");
    desk.until_at("x", "send|waiting");
    assert_eq!(console.get(&path).status, 405);
    assert_eq!(post(&console, &path, "text/plain", "x".repeat(513 << 10)), 413);
    assert_eq!(post(&console, &path, "application/json", "{'a': 1}"), 400);
    assert_eq!(post(&console, &path, "application/json", r#""\u0000""#), 400);
    assert_eq!(post(&console, &path, "text/plain", b"\xff".to_vec()), 400);
    assert_eq!(post(&console, &path, FORM, "title=caf%E9"), 400);
    assert_eq!(desk.at("x"), "send|waiting");

    // One sender's repeats hold up no other item.
    let other = sent(&console, "y");
    wait_until("repeats are limited", || post(&console, &other, FORM, "1") == 429);
    assert_eq!(post(&console, &format!("{path}/"), FORM, "1"), 200);
    wait_until("guesses are limited", || post(&console, "/callbacks/guess", FORM, "1") == 429);
}

#[test]
fn python_and_sql_steps_get_the_public_url_and_a_person_can_answer() {
    let desk = Desk::with(
        "step = [{ name = 'a', python = 'steps:send', callback = 'first' },
            { name = 'b', sql = 'SELECT :callback_url AS b', callback = 'second' }]",
    );
    desk.write("stepwell.toml", "[web]\nurl = 'https://stepwell.example.org'");
    desk.write("steps.py", "def send(item):\n    return {'a': item['callback_url']}");
    desk.run("run m x").exits(3);
    desk.ok(r#"callback m x --body {"ok":true}"#);
    assert_has(&desk.run("callback m x").stderr, "does not wait for a callback");
    desk.run("run m").exits(3);
    desk.sql("SELECT stepwell.call_back('m', 'x', '2')");
    let is_url = "~ '^https://stepwell.example.org/callbacks/[0-9a-f]{32}$'";
    let facts = format!(
        "state, env -> 'first', env -> 'second', env ->> 'a' {is_url} AND env ->> 'b' {is_url}
         AND env -> 'a' <> env -> 'b'"
    );
    assert_eq!(desk.column(&facts, "x"), r#"done|{"ok": true}|2|t"#);
}
