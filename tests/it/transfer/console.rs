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

    for accession in ["2027-14", "2027-14", "2027-15"] {
        let fields = [
            ("name", "box"),
            ("kind", "standard"),
            ("accession", accession),
            ("needs_approval", "true"),
        ];
        assert_eq!(viewer.post("/transfers/new", &fields).status, 403);
        operator.press(&folder, "Start the transfer", &fields).says(200, "Started box");
    }
    desk.until("SELECT string_agg(status, ' ') FROM stepwell.items", "waiting waiting");
    for path in ["/transfers?search=2027-15", "/items?search=2027-15"] {
        assert!(!viewer.get(path).says(200, "box").body.contains("2027-14"));
    }
    viewer.get("/items/1").says(200, "<h1>box, 2027-14</h1>");
    for outcome in ["approve", "reject"] {
        let page = operator.get("/transfers");
        operator.press(&page, outcome, &[]).says(200, "Decided");
    }
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'finished'", "3");
    viewer.get("/transfers").says(200, ">stored<").says(200, ">rejected<");
    assert_eq!(files(&package(&desk, "box"), "objects"), ["a.txt"]);
}
