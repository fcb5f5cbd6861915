use serde_json::{Value, json};

use super::FLAWED;
use crate::support::{Desk, assert_has, console::Console};

pub(super) fn key_for(desk: &Desk, role: &str) -> String {
    desk.ok(&format!("users add {role} --role {role}"));
    let printed = desk.ok(&format!("users api-key {role}"));
    assert_eq!(printed.split_whitespace().count(), 1);
    printed.trim().into()
}

#[test]
fn a_program_submits_looks_acts_and_decides() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "");
    let key = key_for(&desk, "operator");
    let ok = |path: &str, body: Value| {
        let (status, answer) = console.api(&key, path, body);
        assert_eq!(status, 200, "{answer}");
        answer
    };
    let submission = json!({
        "machine": "m",
        "inputs": ["a/b?c"],
        "items": [{ "key": "two", "env": { "n": 2 } }, { "key": "" }],
        "batch": "b"
    });
    let receipt = ok("/items", submission.clone());
    assert_eq!((&receipt["new"], receipt["problems"].as_array().unwrap().len()), (&json!(2), 1));
    let again = ok("/items", submission);
    assert_eq!((&again["unchanged"], &again["ids"]), (&json!(2), &receipt["ids"]));
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'failed'", "2");

    let summary = ok("/status", Value::Null);
    assert_eq!(
        (&summary["counts"][0]["count"], &summary["failures"][0]["count"]),
        (&json!(2), &json!(2))
    );
    let first = ok("/items?batch=b&limit=1", Value::Null);
    assert_eq!(first["items"][0]["env"], json!({ "n": 2 }));
    let second = ok(&format!("/items?batch=b&limit=1&before={}", first["next"]), Value::Null);
    assert_eq!((&second["items"][0]["key"], &second["next"]), (&json!("a/b?c"), &Value::Null));
    assert_eq!(ok("/items?machine=m&key=a%2Fb%3Fc", Value::Null), second);

    desk.write("mended", "");
    assert_eq!(
        ok("/pause", json!({ "machine": "m", "reason": "why not" }))[0]["actor"],
        "operator"
    );
    assert_eq!(
        ok(
            "/changes",
            json!({
                "action": "retry",
                "machine": "m",
                "cause": summary["failures"][0]["cause"],
                "dry_run": true
            })
        )["changed"],
        2
    );
    let changed =
        ok("/changes", json!({ "action": "retry", "machine": "m", "keys": ["two", "none"] }));
    assert_eq!(
        (&changed["changed"], &changed["skipped"]),
        (&json!(1), &json!(["m has no item \"none\""]))
    );
    assert_eq!(ok("/resume", json!({}))[0]["machine"], "m");
    assert_eq!(ok("/resume", json!({ "machine": "m" })), json!([]));
    desk.until_at("two", "review|waiting");
    let two = format!("/items/{}", receipt["ids"][1]);
    assert_eq!(ok(&two, Value::Null)["choices"], json!(["publish", "reject"]));
    ok("/decisions", json!({ "machine": "m", "key": "two", "outcome": "publish" }));
    let shown = ok(&two, Value::Null);
    assert_eq!(shown["why"], "It finished as done.");
    let by_key =
        shown["history"].as_array().unwrap().iter().filter(|row| row["actor"] == "operator");
    assert_eq!(
        by_key.map(|row| row["event"].as_str().unwrap()).collect::<Vec<_>>(),
        ["submitted", "retried", "decided"]
    );
    assert_eq!(desk.at("a/b?c"), "a|failed");
}

#[test]
fn a_mistake_is_named_and_never_widens_a_change() {
    let desk = Desk::with(FLAWED);
    desk.ok("submit m k");
    let console = Console::start(&desk, "--no-worker");
    let key = key_for(&desk, "operator");
    let deep: Value = (0..100).fold(json!(1), |inner, _| json!([inner]));
    for (path, body, status, cause) in [
        ("/changes", json!({ "action": "cancel", "machine": "m" }), 400, "every item"),
        ("/changes", json!({ "action": "cancel", "machine": "m", "error": "" }), 400, "every item"),
        (
            "/changes",
            json!({ "action": "cancel", "machine": "m", "keys": [], "all": true }),
            400,
            "from 1 to 1000",
        ),
        (
            "/changes",
            json!({ "action": "cancel", "machine": "m", "key": "x", "all": true }),
            422,
            "unknown field `key`",
        ),
        (
            "/changes",
            json!({ "action": "reset", "machine": "m", "all": true, "to": "b" }),
            400,
            "its states are: a, review",
        ),
        (
            "/changes",
            json!({ "action": "redact", "machine": "m", "all": true }),
            403,
            "takes the role admin",
        ),
        (
            "/decisions",
            json!({ "machine": "m", "key": "k", "outcome": "publish" }),
            400,
            "does not wait for a decision",
        ),
        ("/pause", json!({ "state": "a" }), 400, "needs a `machine`"),
        ("/items", json!({ "machine": "n", "inputs": ["x"] }), 400, "there is no machine `n`"),
        (
            "/items",
            json!({ "machine": "m", "inputs": ["x"], "env": deep }),
            400,
            "must be a JSON object",
        ),
        (
            "/items",
            json!({ "machine": "m", "inputs": ["x"], "env": { "a": "b".repeat(1 << 20) } }),
            400,
            "the limit is 1 MB",
        ),
        (
            "/items",
            json!({ "machine": "m", "inputs": ["x"], "items": [{ "key": "x", "env": {} }] }),
            400,
            "given twice",
        ),
        ("/pause", json!({ "machine": "m", "state": "done" }), 400, "final state"),
        ("/items?stats=failed", Value::Null, 400, "unknown field `stats`"),
        ("/items?limit=201", Value::Null, 400, "from 1 to 200"),
        ("/items/77", Value::Null, 404, "no item 77"),
        ("/nothing", Value::Null, 404, "openapi.json"),
    ] {
        let (answered, answer) = console.api(&key, path, body);
        assert_eq!(answered, status, "{path}: {answer}");
        assert_has(answer["error"].as_str().unwrap(), cause);
    }
    assert_eq!(
        (desk.events("k").as_str(), desk.sql("SELECT count(*) FROM stepwell.items").as_str()),
        ("submitted", "1")
    );
}

#[test]
fn every_route_in_the_openapi_document_exists_and_wants_a_key() {
    let desk = Desk::with(FLAWED);
    desk.ok("submit m k");
    let console = Console::start(&desk, "--no-worker");
    let key = key_for(&desk, "viewer");
    let text = console.get("/api/v1/openapi.json").body;
    let document: Value = serde_json::from_str(&text).unwrap();
    let mut routes = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.trim_start_matches("/api/v1").replace("{id}", "1");
        for method in methods.as_object().unwrap().keys() {
            let (body, expected) =
                if method == "get" { (Value::Null, 200) } else { (json!({}), 403) };
            assert_eq!(
                (console.api("wrong", &path, body.clone()).0, console.api(&key, &path, body).0),
                (401, expected),
                "{path}"
            );
            routes += 1;
        }
    }
    assert_eq!(routes, 15);
    for reference in text.split("\"$ref\":\"#").skip(1) {
        assert!(
            document.pointer(reference.split('"').next().unwrap()).is_some(),
            "{reference:.60}"
        );
    }
    console.user("admin").get("/api/v1/status").says(401, "Bearer KEY");
}

#[test]
fn the_openapi_document_has_the_fields_that_the_replies_have() {
    let desk = Desk::with(&format!("{FLAWED}\n[[schedule]]\ncron = '0 0 29 2 *'"));
    let console = Console::start(&desk, "");
    let key = key_for(&desk, "operator");
    let reply = |path: &str, body: Value| console.api(&key, path, body).1;
    let mut receipt = reply("/items", json!({ "machine": "m", "inputs": ["k"] }));
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'failed'", "1");
    let ids = receipt.as_object_mut().unwrap().remove("ids").unwrap();
    receipt.as_object_mut().unwrap().remove("items").unwrap();
    desk.ok("pause m");
    let summary = reply("/status", Value::Null);
    let page = reply("/items", Value::Null);
    let shown = reply(&format!("/items/{}", ids[0]), Value::Null);
    let schedules = reply("/schedules", Value::Null);

    let document: Value = console.get("/api/v1/openapi.json").body.parse().unwrap();
    let schemas = &document["components"]["schemas"];
    let names = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
    for (schema, example) in [
        ("Receipt", &receipt),
        ("WorkerRow", &summary["workers"][0]),
        ("Pause", &summary["pauses"][0]),
        ("Count", &summary["counts"][0]),
        ("Cause", &summary["failures"][0]),
        ("ItemPage", &page),
        ("ItemRow", &page["items"][0]),
        ("HistoryRow", &shown["history"][0]),
        ("Standing", &schedules[0]),
    ] {
        assert_eq!(names(&schemas[schema]["properties"]), names(example), "{schema}");
    }
    assert_eq!(schemas["Status"]["enum"], json!(stepwell::store::Status::ALL));
}

#[test]
fn each_id_has_its_key_and_each_refusal_its_true_cause() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "--no-worker");
    let key = key_for(&desk, "operator");
    let (_, receipt) =
        console.api(&key, "/items", json!({ "machine": "m", "inputs": ["d", "d", "q"] }));
    let item =
        |key: &str| json!({ "key": key, "id": desk.column("id", key).parse::<i64>().unwrap() });
    assert_eq!(receipt["items"], json!([item("d"), item("q")]));
    console.get("/api/v1").says(404, "openapi.json");
    desk.ok("users revoke-key operator key-1");
    assert_has(console.api(&key, "/status", Value::Null).1["error"].as_str().unwrap(), "revoked");
}
