//! Pages and notices say what is so.

use super::FLAWED;
use crate::support::{
    Desk, assert_has,
    console::{Client, Console, between},
};

const NIGHTLY: &str = "[[schedule]]\ncron = '@yearly'\nkey = '{year}'\nmissed = 'skip'";

/// The colour and words of each run in the strip.
fn strip(client: &mut Client) -> Vec<String> {
    let page = client.get("/schedules").body;
    let runs = between(&page, "<ol class=\"strip\"", "</ol>").split("<a class=\"").skip(1);
    runs.map(|run| format!("{} {}", between(run, "", "\""), between(run, "title=\"", "\"")))
        .collect()
}

#[test]
fn a_night_that_failed_or_waits_on_a_failed_child_looks_bad_until_it_is_mended() {
    let desk = Desk::with(&format!(
        "finals = ['done', 'gave_up']
         step = [{{ name = 'a', run = ['test', '-e', 'a'], retries = 0, on_failure = 'gave_up' }},
             {{ name = 'b', retries = 0, branch = [{{ name = 'c', run = ['test', '-e', 'c'] }}] }}]
         {NIGHTLY}"
    ));
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    let page = operator.get("/schedules/fire?machine=m");
    let asked = operator.press(
        &page,
        "Count the runs…",
        &[("first", "2020-01-01"), ("last", "2020-06-01")],
    );
    operator.press(&asked, "Start 1 run", &[]).says(200, "Started 1 run of m.");
    operator.get("/log").says(200, "fired 1 run of m");
    let night = "SELECT state, coalesce(waits_for, status) FROM stepwell.items WHERE machine = 'm'";
    desk.until(night, "gave_up|finished");
    let item = format!("/items/{}", desk.column("id", "2020"));
    assert_eq!(strip(&mut operator), ["failed 2020: failed at a, and finished as gave_up"]);
    operator.get("/failures").says(200, "Failed, and went on").says(200, "test exited with 1");
    operator.get(&item).says(200, "alert why failed");
    operator.get("/health").says(200, "the last run of m, 2020: failed at a");
    desk.until("SELECT count(*) FROM stepwell.runs WHERE is_open", "0");

    desk.write("a", "");
    desk.ok("reset m 2020 --to a");
    desk.until("SELECT status FROM stepwell.items WHERE machine = 'm.c'", "failed");
    assert_eq!(strip(&mut operator), ["failed 2020: waiting at b for an item that has failed"]);
    let held = operator.get(&item);
    held.says(200, "alert why failed");
    operator.get("/machines/m").says(200, ">1 failed<");

    desk.write("c", "");
    let asked = operator.get(&format!(
        "/act?parent={}",
        between(&held.body, "/act?parent=", "\"").replace("&amp;", "&")
    ));
    operator.confirm(&asked, &[]).says(200, "Retried 1 item.");
    desk.until("SELECT count(succeeded_at) FROM stepwell.schedules", "1");
    assert_eq!(strip(&mut operator), ["finished 2020: finished as done"]);
    operator.get(&item).says(200, "alert why finished").says(200, "Its time at b");
}

#[test]
fn a_missed_night_looks_bad_until_it_is_run() {
    let desk = Desk::with(&format!("step = [{{ name = 'a', action = 'noop' }}]\n{NIGHTLY}"));
    desk.sql("UPDATE stepwell.schedules SET fired_until = now() - interval '2 years'");
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    desk.until("SELECT count(*) FROM stepwell.misses", "2");
    let year: i32 = desk.sql("SELECT date_part('year', now())").parse().unwrap();
    assert_eq!(strip(&mut operator), [year - 1, year].map(|year| format!("failed {year}: missed")));
    operator.get("/health").says(200, &format!("m missed {year}"));
    assert_has(&desk.ok("schedules"), &format!("missed {year}-01-01"));

    let page = operator.get("/schedules");
    let page = operator.press(&page, "Run now", &[]);
    desk.until_at(&year.to_string(), "done|finished");
    assert_eq!(strip(&mut operator)[1..], [format!("finished {year}: finished as done")]);
    operator.press(&page, "Run now", &[]).says(200, "Nothing was started");
}

#[test]
fn failures_group_when_names_differ_and_stay_apart_when_codes_do() {
    let desk = Desk::with(FLAWED);
    let cause = |error: &str| desk.sql(&format!("SELECT stepwell.cause('k', $e${error}$e$)"));
    for (one, other, are_alike) in [
        ("cat: /data/maps/north.tif: No such file", "cat: /mnt/b/letter: No such file", true),
        ("cannot open /in/My Box/a b.tif: denied", "cannot open in/c.pdf: denied", true),
        (r"cannot open C:\scans\a.tif", r"cannot open D:\b\c.tif", true),
        ("north.tif is empty", "south_west.jpeg is empty", true),
        ("no author 'de Vries'", "no author 'van Dam'", true),
        ("[Errno 2] No such file: 'a/b'", "[Errno 2] No such file: 'c d.txt'", true),
        ("GET https://h/a/one answered 404", "GET https://h/b?c=d answered 404", true),
        ("row 12345 of box-17 is bad", "row 67890 of box-4 is bad", true),
        ("Key (name)=(smith) already exists", "Key (name)=(de Vries) already exists", true),
        ("Failing row contains (smith, 5)", "Failing row contains (jones, 7)", true),
        ("line 1 column 41 (char 40)", "line 2 column 7 (char 9)", true),
        ("decode byte 0xe9 in position 45", "decode byte 0xfc in position 3", true),
        ("object at 0x7f3a2c1b4d90>", "object at 0x7fee2c1babc0>", true),
        ("int() with base 10: 'abc'", "int() with base 10: 'twelve'", true),
        (r#"{"error": "invalid token"}"#, r#"{"error": "quota exceeded"}"#, false),
        ("KeyError: 'dc.title'", "KeyError: 'dc.date'", false),
        ("Msg 2627, Level 14", "Msg 4060, Level 14", false),
        ("code: -32601", "code: -32602", false),
        ("answered 404: no", "answered 500: no", false),
        (
            "no 3f2b8c1d-aa10-4e2f-9c1b-0d5e6f7a8b9c here",
            "no ab12cd34-0000-4e2f-8c1b-ffee6f7a8bdc here",
            true,
        ),
        ("HTTP404", "HTTP503", false),
        ("MySQL error 1045", "MySQL error 1062", false),
        ("ORA-00001: refused", "ORA-01017: refused", false),
        ("failed with 0x80070005", "failed with 0x80070057", false),
        ("SQLSTATE 23505", "SQLSTATE 23503", false),
        ("GET /a/one answered 404", "GET /a/one answered 500", false),
        ("KeyError: 'title'", "KeyError: 'date'", false),
        ("/a/b.tif: No such file", "/a/b.tif: Permission denied", false),
        ("it can't read, and won't", "it can't write, and won't", false),
    ] {
        let causes = [one, other].map(cause);
        assert_eq!(causes[0] == causes[1], are_alike, "{causes:?}");
    }
}

#[test]
fn notices_lists_and_the_log_have_counts_and_names() {
    let desk = Desk::with(FLAWED);
    desk.sql(
        "INSERT INTO stepwell.items (machine, key) VALUES ('m', 'box');
         INSERT INTO stepwell.items (machine, key, batch, parent_id, env)
         SELECT 'm', n, 'maps', 1, jsonb_build_object('title', '', 'name', ARRAY['Sheet ' || n]) FROM generate_series(1, 60) n",
    );
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    for filter in ["batch=maps", "parent=1", "search=sheet"] {
        operator.get(&format!("/items?{filter}")).says(200, ">60 items").says(200, ">Sheet 60<");
    }
    assert!(!operator.get("/items").body.contains("action=reset"));

    let asked = operator.get("/act?action=cancel&id=1");
    operator.confirm(&asked, &[]).says(200, "Cancelled 1 item and 60 descendants.");
    let asked = operator.get("/act?action=reset&id=1");
    operator.confirm(&asked, &[("to", "a")]).says(200, "Cancelled items stay cancelled");
    desk.ok("retry m --batch maps --status cancelled");
    operator.post("/pause?machine=m", &[("reason", "new disk")]);
    let log = operator.get("/log");
    for line in [
        "cancelled the item 1 and 60 descendants",
        "retried 60 items of m with the status cancelled in the batch &quot;maps&quot;",
        "paused m: new disk",
    ] {
        log.says(200, line);
    }
}

#[test]
fn a_callback_is_answered_by_hand_in_the_console_and_the_api() {
    let desk = Desk::with("step = [{ name = 'a', action = 'noop', callback = 'reply' }]");
    desk.run("run m x y").exits(3);
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let page = operator.get(&format!("/items/{}", desk.column("id", "x")));
    operator.press(&page, "Answer", &[("body", "[1]")]).says(200, "Answered");
    let reply = serde_json::json!({ "machine": "m", "key": "y", "body": 2 });
    console.api(desk.ok("users api-key operator").trim(), "/callbacks", reply);
    assert_eq!(["x", "y"].map(|key| desk.column("env -> 'reply'", key)), ["[1]", "2"]);
}
