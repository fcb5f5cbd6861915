//! Approvals that ask a question, and decisions that bring data.

use serde_json::{Value, json};

use crate::support::{
    Desk, assert_has,
    console::{Console, between},
};

const REVIEW: &str = "finals = ['done', 'rejected']
    [[step]]
    name = 'review'
    approval = ['publish', 'reject']
    on = { reject = 'rejected' }
    question = 'Is the title right?'
    show = ['shelf']
    edit = ['title', 'pages']";
const ENV: &str = r#"{"title":"Mpas","pages":12345678901234567890,"shelf":"B7","secret":1}"#;
const DECIDED: &str = "SELECT output FROM stepwell.history WHERE event = 'decided'";

fn waiting() -> Desk {
    let desk = Desk::with(REVIEW);
    assert_has(
        &desk.run(&format!("run m x --env {ENV}")).exits(3),
        r#"title right? Answer with: stepwell decide m x OUTCOME [--env '{"title": …, "pag"#,
    );
    desk
}

#[test]
fn a_decision_sets_only_the_named_fields_and_the_history_has_what_changed() {
    let desk = waiting();
    let refusal = desk.run(r#"decide m x publish --env {"title":"Maps","secret":2}"#).exits(1);
    assert_has(&refusal, "may not set 'secret'; it may set: title, pages");
    desk.run(r#"decide m x maybe --env {"title":"Maps"}"#).exits(1);
    desk.ok(r#"decide m x publish --env {"title":"Maps"} --dry-run"#);
    assert_eq!(desk.column("env ->> 'title'", "x"), "Mpas");

    desk.ok(r#"decide m x publish --env {"title":"Maps"} --note mistyped"#);
    assert_eq!([desk.at("x"), desk.column("env ->> 'title'", "x")], ["done|finished", "Maps"]);
    assert_has(&desk.ok("show m x"), "| mistyped\n      | title: from \"Mpas\" to \"Maps\"");
    desk.ok("redact m x");
    assert_eq!(desk.sql(DECIDED), "");
}

#[test]
fn sql_takes_the_same_and_a_step_without_edit_takes_no_field() {
    let desk = waiting();
    assert_has(&desk.refused("SELECT stepwell.decide('m', 'x', 'reject', env => '[]')"), "object");
    desk.sql(
        r#"SELECT stepwell.decide('m', 'x', 'reject', env => '{"pages": 3}', note => 'torn')"#,
    );
    assert_eq!(desk.sql(DECIDED), "torn\npages: from 12345678901234567890 to 3");

    desk.machine("m", "step = [{ name = 'review', approval = ['ok'] }]");
    desk.run("run m y").exits(3);
    assert_has(&desk.run(r#"decide m y ok --env {"title":1}"#).exits(1), "no field under `edit`");
}

#[test]
fn the_console_and_the_api_offer_the_fields_and_send_only_what_was_changed() {
    let desk = waiting();
    let console = Console::start(&desk, "--no-worker");
    let mut viewer = console.user("viewer");
    assert!(!viewer.get("/approvals").says(200, "Mpas").body.contains("textarea"));

    let mut operator = console.user("operator");
    let page = operator.get("/approvals");
    page.says(200, "Is the title right?").says(200, "B7").says(200, "\nMpas</textarea>");
    assert!(!page.body.contains("<dt>secret"));
    let seen = between(&page.body, "name=\"seen\" value=\"", "\"");
    let mut decide = |pages| {
        let typed = [("env.title", "<b>Maps\r\nof the coast"), ("env.pages", pages)];
        let fixed = [("outcome", "publish"), ("seen", seen), ("next", "/approvals"), ("note", "")];
        operator.post("/items/1/decide", &[&typed[..], &fixed].concat())
    };
    decide("twelve").says(400, "pages is not JSON");
    decide("12345678901234567890").says(200, "Decided publish for x at");
    assert_eq!(desk.sql(DECIDED), r#"title: from "Mpas" to "<b>Maps\nof the coast""#);
    operator.get("/items/1").says(200, "to &quot;&lt;b&gt;Maps");

    desk.run("run m y").exits(3);
    let key = desk.ok("users api-key operator");
    let id = desk.column("id", "y");
    let (_, shown) = console.api(key.trim(), &format!("/items/{id}"), Value::Null);
    assert_eq!([&shown["show"], &shown["edit"]], [&json!(["shelf"]), &json!(["title", "pages"])]);
    let decision =
        json!({ "machine": "m", "key": "y", "outcome": "publish", "env": { "pages": 2 } });
    assert_eq!(console.api(key.trim(), "/decisions", decision).0, 200);
    assert_eq!(desk.column("env", "y"), r#"{"pages": 2}"#);
}
