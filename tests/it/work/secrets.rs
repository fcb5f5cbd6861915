//! A secret in a bag's URL is shown to nobody.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{StatusCode, Uri, header},
    response::IntoResponse,
};
use serde_json::Value;

use super::bags::*;
use crate::support::{Desk, assert_has, console::Console, own_file};

/// Serves the bag `PID.zip` below any path, to a request whose URL holds the word that is valid.
pub struct Shelf {
    pub url: String,
    valid: Arc<Mutex<&'static str>>,
}

impl Shelf {
    pub fn start(desk: &Desk, word: &'static str) -> Self {
        let valid = Arc::new(Mutex::new(word));
        let wanted = valid.clone();
        let answer = async move |uri: Uri| {
            let pid = uri.path().rsplit('/').next().unwrap().split('.').next().unwrap();
            match pid {
                _ if !uri.to_string().contains(*wanted.lock().unwrap()) => {
                    StatusCode::FORBIDDEN.into_response()
                }
                "gone" => StatusCode::NOT_FOUND.into_response(),
                "torn" => "no zip file".into_response(),
                _ => ([(header::ETAG, "\"1\"")], zipped("", &Export::new(pid).files()))
                    .into_response(),
            }
        };
        let listener = desk.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        desk.runtime.spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
        Self { url, valid }
    }
}

/// Every row of every table that the operators' role may read.
pub fn all_that_operators_see(desk: &Desk) -> String {
    desk.sql(&std::fs::read_to_string(own_file("ops/operator.sql")).unwrap());
    desk.sql(
        "SELECT query_to_xml(format('SELECT t::text FROM stepwell.%I t', relname), false, false,
         '') FROM pg_class
         WHERE relnamespace = 'stepwell'::regnamespace AND relkind = 'r'
             AND has_table_privilege('stepwell_operator', oid, 'SELECT')",
    )
}

#[test]
fn it_is_in_no_row_message_log_or_page_wherever_in_the_url_it_stands() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[log]\nlevel = 'debug'");
    let shelf = Shelf::start(&desk, "hunter2");
    let url = &shelf.url;
    let good = format!(
        "{url}/query.zip?sig=hunter2 {url}/s/hunter2/path.zip {url}/session.zip;id=hunter2"
    );
    let bad = format!(
        "{url}/gone.zip?hunter2 {url}/torn.zip?hunter2 {url}/denied.zip?hunter1 {url}/get/hunter2"
    );
    let mut shown = desk.run(&format!("works preflight {good} {bad}")).exits(1);
    shown += &desk.run(&format!("run work {good} {bad}")).exits(1);
    desk.sql(&format!(
        r#"SELECT stepwell.submit('work', 'sql', '{{"path": "{url}/sql.zip?sig=hunter2"}}')"#
    ));
    shown += &desk.run("run work").exits(1);
    assert_eq!(names_in(&desk, "repository"), [".staging", "path", "query", "session", "sql"]);
    assert_eq!(desk.column("env ->> 'path'", "path"), format!("{url}/[secret]/path.zip"));
    assert_has(&desk.ok(&format!("run work {good}")), "3 already known");
    assert_has(&desk.run("works export --bulkrax").exits(1), "Wrote 4 works");

    *shelf.valid.lock().unwrap() = "hunter3";
    desk.ok("reset work query --to validate");
    shown += &desk.run("run work").exits(1);
    assert_has(
        &desk.column("status_message", "query"),
        "/query.zip?[secret]: the server answered 403",
    );
    let console = Console::start(&desk, "--no-worker");
    let mut admin = console.user("admin");
    let key = desk.run("users api-key admin").stdout;
    for id in desk.sql("SELECT id FROM stepwell.items").lines() {
        shown += &admin.get(&format!("/items/{id}")).says(200, "[secret]").body;
    }
    shown += &console.api(key.trim(), "/items", Value::Null).1.to_string();
    shown += &all_that_operators_see(&desk);
    assert!(!shown.contains("hunter"), "{:?}", shown.lines().find(|line| line.contains("hunter")));
}

#[test]
fn a_renewed_link_takes_over_and_a_link_goes_with_its_item() {
    let desk = Desk::new();
    let shelf = Shelf::start(&desk, "first");
    let run =
        |word: &str| desk.ok(&format!("run work {0}/a.zip?{word} {0}/b.zip?{word}", shelf.url));
    run("first");
    *shelf.valid.lock().unwrap() = "second";
    desk.ok("reset work a --to validate");
    desk.run("run work").exits(1);
    assert_has(&run("second"), "1 restarted with changed input, 1 already known");
    desk.ok("reset work b --to validate");
    desk.ok("run work");

    desk.ok("redact work a");
    desk.sql("DELETE FROM stepwell.items WHERE key = 'b'");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.work_urls"), "0");
}
