//! The examples in Python, and `stepwell.testing`.

use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Desk, Running, assert_has,
    console::{Console, between},
    needed, output_of, own_file,
    server::Server,
    wait_until,
};

fn desk_of(example: &str) -> Desk {
    let desk = Desk::new();
    let source = own_file(&format!("examples/{example}/."));
    output_of(Command::new("cp").arg("-R").arg(source).arg(desk.path("")));
    desk
}

/// `None` if there is no pytest.
fn pytest(desk: &Desk) -> Option<String> {
    let path = format!("{}:{}", own_file("python").display(), needed("STEPWELL_TEST_PYTEST")?);
    let mut shell = desk.shell("python3 -B -m pytest -q -p no:cacheprovider");
    shell.env("PYTHONPATH", path);
    // Nothing listens there, so a test that used the configured database would fail.
    shell.env("DATABASE_URL", format!("postgres:///none?host={}", desk.path("none").display()));
    Some(output_of(&mut shell))
}

#[test]
fn init_starts_a_python_project_that_runs_and_passes_its_test() {
    let desk = Desk::new();
    desk.ok("init --python");
    desk.ok("run hello world");
    assert_eq!(desk.json("show hello world")["env"]["greeting"], "Hello, world");
    let Some(printed) = pytest(&desk) else { return };
    assert_has(&printed, "1 passed");
}

#[test]
fn the_harvest_passes_its_own_tests() {
    let Some(printed) = pytest(&desk_of("harvest")) else { return };
    assert_has(&printed, "2 passed");
}

#[test]
fn the_digitisation_line_passes_its_own_tests() {
    let Some(printed) = pytest(&desk_of("digitisation")) else { return };
    assert_has(&printed, "4 passed");
}

#[test]
fn the_harvest_is_backfilled_by_a_worker() {
    let catalogue = Server::start(|number, request| {
        let record = json!({ "id": number, "title": "Map", "modified": "2024-01-01T00:00:00Z" });
        let next = request.head.contains("cursor= ").then_some("2");
        (200, json!({ "records": [record], "next": next }).to_string())
    });
    let desk = desk_of("harvest");
    desk.ok("db migrate");
    desk.sql(&desk.read("schema.sql"));
    desk.ok("check");
    desk.ok("schedules fire harvest --from 2024-03-10 --to 2024-04-08");
    output_of(desk.command("worker --until-idle").env("CATALOGUE_URL", &catalogue.url));
    let nights = "SELECT count(*), sum((env -> 'stored')::int) FROM stepwell.items
        WHERE key LIKE 'harvest-2024%' AND state = 'done'";
    assert_eq!(desk.sql(nights), "30|60");
}

#[test]
fn the_digitisation_line_runs_under_serve() {
    let repository = Server::start(|_, _| (202, String::new()));
    let desk = desk_of("digitisation");
    desk.ok("db migrate");
    let serve =
        Running::start(desk.command("serve --listen 0").env("REPOSITORY_URL", &repository.url));
    wait_until("it listens", || serve.log().contains("listening"));
    let url = format!("http://{}", between(&serve.log(), "listening on ", "\n"));
    let console = Console::at(&desk, serve, url);
    for name in ["kept.pdf", "cancelled.PDF"] {
        desk.write(&format!("inbox/{name}"), desk.read("harbour.pdf"));
    }
    let states = "SELECT string_agg(state || ' ' || status, ', ' ORDER BY key) FROM stepwell.items
        WHERE machine = 'scan'";
    desk.until(states, "review waiting, review waiting");
    desk.ok("cancel scan cancelled.PDF");
    desk.ok(r#"decide scan kept.pdf publish --env {"title":"Harbour"}"#);

    wait_until("it is deposited", || !repository.requests().is_empty());
    let deposit: Value = serde_json::from_str(&repository.requests()[0].body).unwrap();
    assert_eq!(deposit["title"], "Harbour");
    let path = deposit["notify"].as_str().unwrap().strip_prefix(&console.url).unwrap();
    console.send(console.request(Method::POST, path).json(&json!({ "handle": "1/2" })));
    desk.until(states, "withdrawn finished, published finished");
    assert!(desk.path("derivatives/kept.pdf/thumbnail.jpg").exists());
    assert!(!desk.path("derivatives/cancelled.PDF").exists());
}

const TESTS: &str = r#"
import pytest, stepwell
from stepwell.testing import Refused, Site

@pytest.fixture
def site():
    with Site() as site:
        yield site

def test_time_is_skipped_one_timer_at_a_time(site):
    calls = []
    def poll(item, context):
        calls.append(item["key"])
        context.run_again_after("10m")
    site.stub("m", "poll", poll)
    site.run("m", "it's")
    site.advance("1d")
    assert (len(calls), site.item("m", "it's").status) == (6, "failed")

def test_checkpoints_batches_and_async_functions_work_as_in_a_worker(site):
    async def poll(item, context):
        if context.checkpoint is None:
            context.save_checkpoint((1, 2))
            raise stepwell.Retry(after="1h")
        return {"saved": context.checkpoint == [1, 2]}
    site.stub("m", "poll", poll)
    site.stub("m", "post", {"id": 7})
    for key in "ab":
        assert site.run("m", key).env == {"saved": True, "size": 1, "post": {"id": 7}}

def test_mistakes_reach_the_test(site):
    site.stub("m", "poll")
    with pytest.raises(AssertionError, match="would call a server"):
        site.run("m", "a")
    site.stub("m", "poll", lambda item: pytest.fail("from the stub"))
    with pytest.raises(pytest.fail.Exception, match="from the stub"):
        site.run("m", "b")
    with pytest.raises(LookupError, match="poll, many, post"):
        site.stub("m", "pol")
    with pytest.raises(Refused, match="does not wait for a decision"):
        site.decide(site.item("m", "a"), "yes")

def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "state_machines").mkdir()
    (tmp_path / "state_machines/bad.toml").write_text("name = 'bad'\nfinal = 1")
    with pytest.raises(Refused, match="did you mean `finals`"):
        Site(tmp_path)
"#;

#[test]
fn a_test_site_skips_time_and_keeps_to_itself() {
    let server = Server::start(|_, _| (200, String::new()));
    let desk = Desk::new();
    let steps = format!(
        "step = [{{ name = 'poll', run = ['false'], deadline = '55m' }},
            {{ name = 'many', python = 'steps:many', batch = 9, rate = '1/h' }},
            {{ name = 'post', http.url = '{}' }}]",
        server.url
    );
    desk.machine("m", &steps);
    desk.write("steps.py", "def many(items):\n    return [{'size': len(items)}]");
    desk.write("test_m.py", TESTS);
    let Some(printed) = pytest(&desk) else { return };
    assert_has(&printed, "4 passed");
    assert!(server.requests().is_empty() && !desk.path(".stepwell").exists());
}
