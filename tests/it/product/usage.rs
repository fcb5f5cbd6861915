//! A pipeline that is neither configured nor used stays out of sight.

use serde_json::json;

use crate::support::{Desk, assert_has, console::Console, own_file};

const PIPELINES: [&str; 5] = ["dossier", "specimen", "transfer", "[work]", "zenodo"];

#[test]
fn a_pipeline_shows_once_it_has_settings_a_machine_file_or_an_item() {
    let desk = Desk::new();
    desk.ok("init");
    desk.ok("run hello world");
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let said =
        ["check", "status", "doctor", "run --help", "db migrate"].map(|words| desk.ok(words));
    let pages = ["/", "/submit"].map(|path| operator.get(path).body);
    for text in said.iter().chain(&pages).chain([&desk.read("stepwell.toml")]) {
        assert!(!PIPELINES.iter().any(|name| text.contains(name)), "{text}");
    }
    assert!(!operator.get("/metrics").body.contains("machine=\"dossier"));
    assert!(!pages[0].contains("Works"));
    assert_has(&desk.ok("run transfer --help"), "--accession");
    assert!(!desk.ok("run dossier --help").contains("--accession"));

    desk.ok(&format!("submit work {}", own_file("examples/bags").display()));
    assert_has(&operator.get("/").body, "Works");
    desk.ok(&format!("submit specimen {}", own_file("examples/specimens/monday.jsonl").display()));
    assert_has(&operator.get("/").body, "Specimens");
    desk.sql("DELETE FROM stepwell.items WHERE machine = 'specimen'");
    desk.write("state_machines/specimen.toml", desk.ok("machines show specimen"));
    desk.write("stepwell.toml", "[zenodo]");
    assert_eq!(
        desk.json("check")["machines"],
        json!(["hello", "specimen", "work", "zenodo", "zenodo_graph", "zenodo_record"])
    );
}
