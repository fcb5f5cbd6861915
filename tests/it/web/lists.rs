//! Lists and counts of many items: that they are right, and how few rows they read.

use serde_json::Value;

use super::FLAWED;
use crate::support::{Desk, console::Console};

/// Past the triggers. The oldest few are at every kind of place, and 120,000 newer ones hide them.
const ITEMS: &str = "
    ALTER TABLE stepwell.items DISABLE TRIGGER USER;
    INSERT INTO stepwell.items (machine, key, state, queue, status, crashes, status_message, run_at)
    SELECT 'm', 'k' || n, state, stepwell.queue_of(state, crashes), status, crashes,
        'note ' || n % 100, now()
    FROM generate_series(1, 120600) n, LATERAL (
        SELECT CASE WHEN n > 600 THEN (ARRAY['finished', 'failed', 'ready'])[n / 40201 + 1]
            ELSE (ARRAY['ready', 'running', 'waiting', 'failed', 'cancelled', 'finished'])[n % 6 +
                1] END AS status) kind,
        LATERAL (SELECT CASE WHEN status = 'finished' THEN CASE WHEN n > 600 THEN 'done'
        ELSE 'rejected' END
            WHEN n > 600 THEN 'a' ELSE 'review' END AS state, CASE WHEN n % 5 = 0
            AND status <> 'finished' THEN 2 ELSE 0 END AS crashes) place;
    ALTER TABLE stepwell.items ENABLE TRIGGER USER;
    INSERT INTO stepwell.tallies SELECT machine, state, replace(status, 'running', 'ready'),
        count(*) FROM stepwell.items GROUP BY 1, 2, 3;
    ANALYZE stepwell.items";

#[test]
fn pages_of_a_large_table_are_complete_and_read_few_rows() {
    let desk = Desk::with(FLAWED);
    desk.sql(ITEMS);
    desk.ok("users add reader --role viewer");
    let key = desk.ok("users api-key reader");
    // A connection reports what it has read when it ends.
    let rows_read = || -> i64 {
        desk.until(
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'stepwell'",
            "0",
        );
        desk.sql(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'items'",
        )
        .parse()
        .unwrap()
    };
    let before = rows_read();
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    for path in [
        "/",
        "/metrics",
        "/items?state=rejected",
        "/items?status=finished",
        "/items?state=review",
        "/approvals",
        "/act?action=retry",
    ] {
        assert_eq!(operator.get(path).status, 200);
    }
    drop(console);
    let read = rows_read() - before;
    assert!((1000..30_000).contains(&read), "{read} rows were read");

    let console = Console::start(&desk, "--no-worker");
    for (query, condition) in [
        ("state=review", "state = 'review'"),
        ("state=rejected", "state = 'rejected'"),
        ("status=running", "status = 'running'"),
        ("state=review&status=ready", "state = 'review' AND status = 'ready'"),
        ("status=failed&error=NOTE+77", "status = 'failed' AND status_message = 'note 77'"),
        ("search=K77", "key LIKE 'k77%'"),
    ] {
        let mut ids = Vec::new();
        let mut before = Value::from(i64::MAX);
        while !before.is_null() {
            let (_, page) = console.api(
                key.trim(),
                &format!("/items?{query}&limit=170&before={before}"),
                Value::Null,
            );
            ids.extend(page["items"].as_array().unwrap().iter().map(|item| item["id"].to_string()));
            before = page["next"].clone();
        }
        assert_eq!(
            ids.join("\n"),
            desk.sql(&format!("SELECT id FROM stepwell.items WHERE {condition} ORDER BY id DESC")),
            "{query}"
        );
    }
    let mut viewer = console.user("viewer");
    viewer.get("/failures").says(200, "of 40,301 failed items");
    assert_eq!(viewer.get("/items.csv?state=done").body.lines().count(), 1 + 39_600);
}
