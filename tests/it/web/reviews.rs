//! Deciding on many items at once, and the role that only does that.

use serde_json::{Value, json};

use super::{ASKING, api::key_for};
use crate::support::{Desk, assert_has, console::Console};

const PLACES: &str =
    "SELECT string_agg(state, ' ' ORDER BY id) FROM stepwell.items WHERE machine = 'm'";

/// Items 1 to 4 wait at `first`, and the odd ones are in the batch `odd`.
fn desk() -> Desk {
    let desk = Desk::with(ASKING);
    desk.sql(
        r#"INSERT INTO stepwell.items (machine, key, batch, env)
         SELECT 'm', 'k' || n, CASE WHEN n % 2 = 1 THEN 'odd' END, '{"title": "Map", "price": "costly"}'
         FROM generate_series(1, 4) n"#,
    );
    desk.run("run m").exits(3);
    desk
}

#[test]
fn the_command_and_the_api_answer_all_that_match_at_one_step() {
    let desk = desk();
    assert_has(&desk.run("decide m --outcome yes").exits(2), "or --all");
    assert_has(&desk.run("decide m --all --outcome maybe").exits(1), "the choices are: no, yes");
    assert_has(
        &desk.ok("decide m --batch odd --outcome no --dry-run"),
        "Would decide no for 2 items",
    );
    assert_has(
        &desk.ok("decide m --batch odd --outcome yes --note seen"),
        "Decided yes for 2 items",
    );
    desk.run("run m").exits(3);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history WHERE output = 'seen'"), "2");
    assert_has(&desk.run("decide m --all --outcome yes").exits(1), "m at first, m at second");
    assert_has(&desk.run("decide m k2 k9 --outcome no").exits(1), "\"k9\" does not wait");
    assert_eq!(desk.sql(PLACES), "second refused second first");

    let console = Console::start(&desk, "--no-worker");
    let key = key_for(&desk, "operator");
    let many = |order| console.api(&key, "/decisions/many", order);
    assert_eq!(many(json!({ "machine": "m", "outcome": "yes" })).0, 400);
    assert_eq!(
        many(json!({ "machine": "m", "outcome": "yes", "state": "second" })).1["changed"],
        2
    );
    assert_eq!(desk.sql(PLACES), "done refused done first");
}

#[test]
fn the_console_answers_only_what_was_shown() {
    let desk = desk();
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let asked = operator.get("/approvals/decide?batch=odd");
    desk.run("run m later --batch odd").exits(3);
    desk.ok("decide m k1 yes");
    desk.run("run m").exits(3);
    operator.press(&asked, "no", &[]).says(200, "Decided no for 1 item. 1 had changed");
    assert_eq!(desk.sql(PLACES), "second first refused first first");
    operator
        .get("/approvals/decide")
        .says(200, "asked different things")
        .says(200, "3 items of m at first");
}

#[test]
fn a_reviewer_sees_and_answers_the_approvals_of_their_machines_and_nothing_else() {
    let desk = desk();
    desk.machine("payroll", ASKING);
    desk.run("run payroll confidential").exits(3);
    assert_has(&desk.run("users add r --role reviewer --reviews mm").exits(1), "mm");
    desk.run("users add r --role reviewer").exits(2);
    assert_has(
        &desk.run("users add r --role reviewer --reviews dossier").exits(2),
        "only operators",
    );
    let console = Console::start(&desk, "--no-worker");
    let mut reviewer = console.user("reviewer");
    let page = reviewer.get("/");
    for page in [
        page.says(200, "4 items"),
        &reviewer.get("/approvals/decide"),
        &reviewer.get("/approvals?machine=x"),
    ] {
        assert!(["payroll", "confidential", "costly"].iter().all(|word| !page.body.contains(word)));
    }
    for path in [
        "/items",
        "/items/1",
        "/items/1/env.json",
        "/items.csv",
        "/failures",
        "/log",
        "/works",
        "/dossiers",
    ] {
        reviewer.get(path).says(403, "takes the role viewer");
    }
    let other = desk.column("id", "confidential");
    let answer = [
        ("outcome", "yes"),
        ("next", "/"),
        ("seen", "2040-01-01T00:00:00Z"),
        ("count", "1"),
        ("as_of", "2040-01-01T00:00:00Z"),
    ];
    reviewer.post(&format!("/items/{other}/decide"), &answer).says(404, "no item");
    reviewer.post(&format!("/approvals/decide?id={other}"), &answer).says(200, "for 0 items");
    reviewer.post("/pause", &[("reason", "")]).says(403, "takes the role operator");
    reviewer.press(&page, "no", &[]).says(200, "Decided no for k1 at first.");

    let key = desk.ok("users api-key reviewer");
    let api = |path, body| console.api(key.trim(), path, body);
    let listed = api("/approvals", Value::Null).1;
    assert_eq!(listed["approvals"].as_array().unwrap().len(), 3);
    assert_eq!(listed["approvals"][0]["item"]["env"], json!({ "title": "Map" }));
    assert_eq!(api("/items", Value::Null).0, 403);
    let decision = |machine, key| json!({ "machine": machine, "key": key, "outcome": "no" });
    assert_eq!(api("/decisions", decision("payroll", "confidential")).0, 400);
    assert_eq!(api("/decisions", decision("m", "k2")).0, 200);
    assert_eq!(
        console
            .send(console.request(reqwest::Method::GET, "/metrics").bearer_auth(key.trim()))
            .status,
        401
    );
    assert_eq!(desk.at("confidential"), "first|waiting");
    assert_eq!(desk.sql(PLACES), "refused refused first first");
}

#[test]
fn a_reviewers_key_shows_no_more_fields_than_their_page() {
    let desk = Desk::with("step = [{ name = 'a', approval = ['yes'] }]");
    desk.run(r#"run m x --env {"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"wage":1}"#).exits(3);
    let console = Console::start(&desk, "--no-worker");
    assert!(!console.user("reviewer").get("/approvals").says(200, "<dt>f<").body.contains("wage"));
    let listed = console.api(desk.ok("users api-key reviewer").trim(), "/approvals", Value::Null).1;
    assert_eq!(listed["approvals"][0]["item"]["env"].as_object().unwrap().len(), 6);
}
