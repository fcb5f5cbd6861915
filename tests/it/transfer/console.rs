//! The console's pages.

use super::*;
use crate::support::console::between;

#[test]
fn an_operator_browses_starts_and_decides_and_a_viewer_only_looks() {
    let desk = desk("");
    sh(&desk, r#"mkdir "in/$(printf '<b>\351')"; cd in/*; echo a > a.txt"#);
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    let mut viewer = console.user("viewer");
    let follow = |page: &str| {
        format!(
            "/transfers/new?source={}",
            between(page.rsplit_once("<tbody>").unwrap().1, "?source=", "\"")
        )
    };
    let sources = operator.get("/transfers/new");
    let top = operator.get(&follow(&sources.body));
    let folder = operator.get(&follow(&top.says(200, "&lt;b&gt;\\xE9/").body));
    assert!(!viewer.get(&folder.says(200, "a.txt").path).body.contains("Start the transfer"));

    let source = between(&folder.body, "name=\"source\" value=\"", "\"")
        .replace("&lt;", "<")
        .replace("&gt;", ">");
    let uuids = [
        between(&folder.body, "name=\"uuid\" value=\"", "\""),
        "12345678-0000-4000-8000-000000000000",
    ];
    for uuid in [uuids[0], uuids[0], uuids[1]] {
        let fields = [
            ("source", &*source),
            ("uuid", uuid),
            ("name", "box"),
            ("kind", "standard"),
            ("needs_approval", "true"),
        ];
        assert_eq!(viewer.post("/transfers/new", &fields).status, 403);
        operator.post("/transfers/new", &fields).says(200, "Started box");
    }
    desk.until("SELECT string_agg(status, ' ') FROM stepwell.items", "waiting waiting");
    operator.get("/transfers").says(200, "value=\"reject\"");
    for (uuid, outcome) in uuids.into_iter().zip(["approve", "reject"]) {
        operator
            .post("/transfers/decide", &[("uuid", uuid), ("outcome", outcome)])
            .says(200, "Decided");
    }
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'finished'", "3");
    viewer.get("/transfers").says(200, ">stored<").says(200, ">rejected<");
    assert_eq!(files(&package(&desk, "box"), "objects"), ["a.txt"]);
}
