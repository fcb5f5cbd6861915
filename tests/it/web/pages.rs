use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::FLAWED;
use crate::support::{
    Desk, assert_has,
    console::{Console, Reply, between},
};

#[test]
fn a_cause_is_retried_by_its_count_and_reaches_nothing_that_failed_later() {
    let desk = Desk::with(FLAWED);
    desk.run("run m box-1001 box-1002 box-1003").exits(1);
    desk.sql("UPDATE stepwell.items SET status_message = 'no paper' WHERE key = 'box-1003'");
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    operator
        .get("/")
        .says(200, ">3 failed<")
        .says(200, "oldest ")
        .says(200, "No worker is running")
        .says(200, "3 steps and 3 errors");
    let failures = operator.get("/failures");
    failures.says(200, ">2 items<").says(200, "no disk for box-1001").says(200, "no paper");

    let asked = operator.get(&format!(
        "/act?machine{}",
        between(&failures.body, "href=\"/act?machine", "\"").replace("&amp;", "&")
    ));
    asked.says(200, "Retry 2 items?");
    desk.run("run m box-1004").exits(1);
    desk.ok("cancel m box-1002");
    operator.confirm(&asked, &[]).says(200, "Retried 1 item. 1 had moved on");
    assert!(!operator.get("/failures").body.contains("Retried"));
    assert_eq!(
        desk.sql("SELECT string_agg(status, ' ' ORDER BY id) FROM stepwell.items"),
        "ready cancelled failed failed"
    );
    assert_eq!(desk.sql("SELECT actor FROM stepwell.history WHERE event = 'retried'"), "operator");

    operator.get("/act?picked=cancel").says(400, "No item was ticked");
    operator.get("/act?action=reset").says(400, "one machine");
    let ticked = operator.get("/act?picked=reset&id=3&id=4");
    operator.confirm(&ticked, &[("to", "nowhere")]).says(400, "has no state");
    operator.confirm(&ticked, &[("to", "rejected")]).says(200, "Reset 2 items.");
    let all = operator.get("/act?action=cancel&machine=m");
    desk.ok("submit m later");
    desk.ok("reset m box-1004 --to a");
    operator.confirm(all.says(200, "Cancel 1 item?"), &[]).says(200, "Cancelled 1 item.");
    assert_eq!([desk.at("later"), desk.at("box-1004")], ["a|ready"; 2]);
    operator.get("/log").says(200, "reset 2 items to rejected");
}

#[test]
fn items_are_submitted_paused_and_approved_under_the_users_name() {
    let desk = Desk::with(FLAWED);
    desk.write("mended", "");
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    operator
        .post("/pause?machine=m&state=a", &[("reason", "new disk")])
        .says(200, "m at a, by operator: new disk");
    operator
        .upload("/submit", &[("machine", b"m"), ("inputs", b"one"), ("env", b"[]")])
        .says(400, "write a JSON object")
        .says(400, ">one</textarea>");
    operator
        .upload(
            "/submit",
            &[("machine", b"m"), ("inputs", b" one \r\n\r\ntwo"), ("batch", b"b"), ("file/", b"")],
        )
        .says(200, "Submitted 2 items: 2 new.");
    let rows = b"Boxes\n\nKEY;Shelf\nthree;7\n;8\n";
    operator
        .upload("/submit", &[("machine", b"m"), ("file/boxes.csv", rows)])
        .says(400, "1 new")
        .says(400, "boxes.csv:5: it has no `key`");
    operator
        .get("/items/1")
        .says(200, "operator paused that step (new disk)")
        .says(200, "<strong>operator</strong> submitted");
    desk.ok("pause");
    operator.post("/resume?id=2", &[]).says(200, "Resumed everything.").says(200, "new disk");
    operator.post("/resume?id=1", &[]).says(200, "Resumed m at a.");
    desk.until("SELECT count(*) FROM stepwell.items WHERE waits_for = 'decision'", "3");

    operator
        .get("/approvals")
        .says(200, ">three<")
        .says(200, "<dt>shelf</dt><dd>7</dd>")
        .says(200, "value=\"reject\"");
    let seen = |page: Reply| between(&page.body, "name=\"seen\" value=\"", "\"").to_owned();
    let stale = seen(operator.get("/items/1"));
    desk.ok("submit m one --env {\"sealed\":true}");
    desk.until_at("one", "review|waiting");
    let fresh = seen(operator.get("/approvals?search=ONE"));
    let mut decide = |outcome, seen| {
        operator.post(
            "/items/1/decide",
            &[("outcome", outcome), ("seen", seen), ("next", "/approvals")],
        )
    };
    decide("publish", &stale).says(400, "has changed since you saw it");
    assert!(
        !decide("reject", &fresh)
            .says(200, "Decided reject for one at review.")
            .body
            .contains(">one<")
    );
    decide("publish", &fresh).says(400, "operator decided reject at review");
    assert_eq!(
        desk.sql("SELECT to_state, actor FROM stepwell.history WHERE event = 'decided'"),
        "rejected|operator"
    );

    desk.sql("UPDATE stepwell.items SET parent_id = 1 WHERE id = 2");
    operator.get("/items/1").says(200, "href=\"/items/2\">two");
    operator.get("/items/2").says(200, "href=\"/items/1\">one");
    operator.get("/act?action=cancel&id=2").says(200, "Cancel 1 item?");
    desk.sql("UPDATE stepwell.items SET parent_id = 2 WHERE id = 3");
    operator.get("/act?action=cancel&id=2").says(200, "Cancel 1 item and 1 descendant?");
    operator.get("/act?action=cancel&machine=m").says(200, "Cancel 2 items?");
    operator.get("/items/99").says(404, "There is no item 99");
    operator.get("/health").says(200, "running: ");
}

#[test]
fn users_text_stays_text_in_pages_logs_and_csv() {
    let desk = Desk::with(FLAWED);
    let text = "=1+1;<x-evil a=\"'&>\r\nINFO forged \u{1b}[31m";
    let quoted = format!("$t${text}$t$");
    desk.sql(&format!(
        "INSERT INTO stepwell.items (machine, key, batch, group_key, env)
         VALUES ('m', {quoted}, {quoted}, {quoted}, jsonb_build_object({quoted},
             jsonb_build_array({quoted}), 'n', 12345678901234567890.10));
         INSERT INTO stepwell.items (machine, key, state, parent_id, env)
         SELECT 'm', key || 2, 'review', id, env FROM stepwell.items;
         SET stepwell.actor = {quoted};
         UPDATE stepwell.items SET priority = 1"
    ));
    let console = Console::start(&desk, "");
    desk.until("SELECT string_agg(status, ' ' ORDER BY id) FROM stepwell.items", "failed waiting");
    let mut operator = console.user("operator");
    operator.post("/pause?machine=m", &[("reason", text)]);
    let escaped: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let asked = [
        "/items?search=",
        "/items?batch=",
        "/items?state=",
        "/items?machine=",
        "/act?action=cancel&search=",
        "/submit?env=",
    ];
    let paths = [
        "/",
        "/items",
        "/items/1",
        "/items/2",
        "/failures",
        "/approvals",
        "/machines/m",
        "/health",
    ]
    .map(String::from);
    for path in paths.into_iter().chain(asked.map(|path| format!("{path}{escaped}"))) {
        let page = operator.get(&path);
        assert!(
            page.body.contains("&lt;x-evil") && !page.body.contains("<x-evil"),
            "{path}\n{}",
            page.body
        );
        assert_has(page.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    }
    operator.get("/items/1").says(200, "12345678901234567890.10");
    operator.get("/items?search=%00").says(400, "0x00");

    let export = operator.get("/items.csv?status=failed").body;
    let rows: Vec<csv::StringRecord> =
        csv::Reader::from_reader(export.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(
        matches!(&rows[..], [row] if row[2] == format!("'{text}") && row[5] == row[2]),
        "{export}"
    );
    console.stranger().sign_in(text, text).says(401, "wrong");
    let log = console.process.log();
    assert!(
        log.contains("x-evil") && !log.contains("\nINFO forged") && !log.contains('\u{1b}'),
        "{log}"
    );
}

#[test]
fn a_request_past_a_limit_is_refused_before_it_is_read() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "--no-worker");
    let status = |head: &str, body: &[u8]| {
        let mut stream = TcpStream::connect(console.url.trim_start_matches("http://")).unwrap();
        let _ = stream.write_all(&[format!("{head}\r\nHost: x\r\n\r\n").as_bytes(), body].concat());
        let mut line = [0; 12];
        stream.read_exact(&mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    assert_eq!(status("POST /sign-in HTTP/1.1\r\nContent-Length: 4194305", b""), "413");
    assert_eq!(
        status(
            "POST /api/v1/items HTTP/1.1\r\nContent-Type: multipart/form-data\r\nContent-Length: \
             4194305",
            b""
        ),
        "413"
    );
    assert_eq!(
        status(
            "POST /submit HTTP/1.1\r\nContent-Type: multipart/form-data\r\nContent-Length: \
             67108865",
            b""
        ),
        "413"
    );
    assert_eq!(
        status(
            "POST /submit HTTP/1.1\r\nContent-Type: multipart/form-data\r\nContent-Length: \
             67108864",
            b""
        ),
        "403"
    );
    let undeclared = [&b"400001\r\n"[..], &vec![b'a'; 0x400001]].concat();
    assert_eq!(status("POST /sign-in HTTP/1.1\r\nTransfer-Encoding: chunked", &undeclared), "413");
    assert_eq!(status(&format!("GET /?{} HTTP/1.1", "a".repeat(8200)), b""), "414");
    assert_eq!(status(&format!("GET / HTTP/1.1\r\nX: {}", "a".repeat(66_000)), b""), "431");
    console.get("/healthz").says(200, "ok");
}
