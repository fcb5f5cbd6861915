use super::FLAWED;
use crate::support::{
    Desk,
    console::{Console, between},
    output_of, own_file, wait_until,
};

#[track_caller]
fn value(console: &Console, series: &str) -> f64 {
    between(&console.get("/metrics").body, &format!("\nstepwell_{series} "), "\n").parse().unwrap()
}

#[test]
fn a_worker_reports_counts_steps_and_a_success_that_outlasts_pruning() {
    let desk = Desk::with(FLAWED);
    desk.machine(
        "n",
        "keep = '1s'\nstep = [{ name = 'a', action = 'noop' }]\n[[schedule]]\ncron = \
         '@yearly'\nkey = '{year}'",
    );
    desk.ok("submit m one two");
    let worker = desk.start("worker --metrics 0");
    wait_until("it works", || worker.log().contains("working"));
    let url = format!("http://{}", between(&worker.log(), "listening on ", "\n"));
    let console = Console::at(&desk, worker, url);
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'failed'", "2");
    desk.sql(
        "INSERT INTO stepwell.pauses VALUES ('m', 'review');
        INSERT INTO stepwell.items (machine, key, state, priority) SELECT 'm', n, 'review', 1
        FROM generate_series(1, 1500) n;
        INSERT INTO stepwell.items (machine, key, state, updated_at)
        VALUES ('m', 'starved', 'review', now() - interval '2 hours')",
    );

    assert_eq!(value(&console, r#"items{machine="m",state="a",status="failed"}"#), 2.0);
    assert_eq!(value(&console, r#"items{machine="m",state="review",status="ready"}"#), 1501.0);
    assert_eq!(value(&console, r#"steps_total{event="errored",machine="m",step="a"}"#), 2.0);
    assert_eq!(
        value(&console, r#"step_duration_seconds_bucket{machine="m",step="a",le="+Inf"}"#),
        2.0
    );
    assert_eq!(value(&console, r#"paused{machine="m",state="review"}"#), 1.0);
    assert!(
        (7200.0..8000.0)
            .contains(&value(&console, r#"oldest_ready_seconds{machine="m",state="review"}"#))
    );

    let success =
        r#"schedule_last_success_timestamp_seconds{cron="@yearly",machine="n",schedule=""}"#;
    assert_eq!(value(&console, success), 0.0);
    let before = chrono::Utc::now().timestamp() as f64;
    desk.sql("UPDATE stepwell.schedules SET fired_until = now() - interval '1 year'");
    desk.until(
        "SELECT last_key IS NOT NULL AND NOT EXISTS (SELECT FROM stepwell.items
        WHERE machine = 'n') FROM stepwell.schedules",
        "t",
    );
    assert!(value(&console, success) >= before);

    let scraped = console.get("/prometheus").body;
    desk.write("scraped", &scraped);
    output_of(&mut desk.shell("promtool check metrics < scraped"));
    let rules = std::fs::read_to_string(own_file("ops/alerts.yml")).unwrap();
    for name in rules
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("stepwell_"))
    {
        assert!(scraped.contains(&format!("# TYPE {name} ")), "a rule names {name}");
    }
    assert_eq!((console.get("/readyz").status, console.get("/sign-in").status), (200, 404));
}

#[test]
fn without_its_database_it_lives_is_not_ready_and_recovers() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "");
    let mut viewer = console.user("viewer");
    wait_until("it is ready", || console.get("/readyz").status == 200);
    let name = desk.sql("SELECT current_database()");
    let other = desk.url().replacen("/postgres?", "/template1?", 1);
    let as_admin =
        |sql: String| output_of(std::process::Command::new("psql").args(["-Xc", &sql, &other]));
    as_admin(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"));
    as_admin(format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    ));
    wait_until("it is not ready", || console.get("/readyz").status == 503);
    console.get("/healthz").says(200, "ok");
    assert_eq!(value(&console, "database_up"), 0.0);
    viewer.get("/").says(503, "The database did not answer");

    as_admin(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"));
    wait_until("it is ready again", || console.get("/readyz").status == 200);
    viewer.get("/").says(200, "Throughput");
    console.process.signal(nix::sys::signal::SIGTERM);
    console.process.finish().exits(0);
}
