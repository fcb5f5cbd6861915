//! Other people's tools, on the OpenAPI document.

use super::{FLAWED, api::key_for};
use crate::support::{Desk, assert_has, console::Console, needed, output_of, own_file};

/// Runs `script` with the tools at hand, and with the console in `$URL` and an admin's key in `$KEY`.
fn with_tools(desk: &Desk, console: &Console, script: &str) -> Option<String> {
    let tools = needed("STEPWELL_TEST_API_TOOLS")?;
    let mut shell = desk.shell(&format!("PATH={tools}/bin:$PATH; {script}"));
    shell.env("PYTHONPATH", format!("{tools}:{}", desk.path("").display()));
    Some(output_of(shell.env("URL", &console.url).env("KEY", key_for(desk, "admin"))))
}

#[test]
fn a_generated_client_submits_pages_retries_and_decides() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "");
    let script = format!(
        r#"set -e
        python3 -m openapi_python_client generate --url "$URL/api/v1/openapi.json" --meta none --fail-on-warning
        python3 -B {}"#,
        own_file("tests/it/web/generated_client.py").display()
    );
    if with_tools(&desk, &console, &script).is_some() {
        let ends = "SELECT state, count(*) FROM stepwell.items GROUP BY 1 ORDER BY 1";
        assert_eq!(desk.sql(ends), "done|4\nrejected|1");
    }
}

#[test]
fn schemathesis_finds_nothing() {
    let desk = Desk::with(&format!("{FLAWED}\n[[schedule]]\ncron = '@yearly'"));
    desk.run("run m x y").exits(1);
    let console = Console::start(&desk, "--no-worker");
    // A request may fit its schema and still name a machine or an item that does not exist.
    desk.write(
        "schemathesis.toml",
        "[checks.positive_data_acceptance]\nexpected-statuses = ['2xx', '400', '404']",
    );
    let script = r#"schemathesis run "$URL/api/v1/openapi.json" --header "Authorization: Bearer $KEY" \
        --checks all --seed 1 --max-examples 25 --no-color --generation-database none \
        --suppress-health-check all 2>&1"#;
    if let Some(printed) = with_tools(&desk, &console, script) {
        assert_has(&printed, "Tested: 15");
    }
}
