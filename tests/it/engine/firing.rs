//! `stepwell schedules fire`, and what a run knows of those before it.

use serde_json::json;

use crate::support::{Desk, assert_has, console::Console, server::Server};

/// Its run of 3 March fails. The line is for one month a year, so that it seldom ticks in a test.
fn nightly(more: &str) -> Desk {
    Desk::with(&format!(
        "[[step]]\nname = 'a'\nsql = \"SELECT 1 / (:key <> 'night-2020-03-03')::int AS one\"
        [[schedule]]\ncron = '30 0 * 3 *'\ntimezone = 'Europe/Amsterdam'\nkey = 'night-{{date}}'
        missed = 'skip'\nenv = {{ set = 'maps' }}\n{more}"
    ))
}

const RUNS: &str = "SELECT right(key, 5), status, env ->> 'last_good_at' FROM stepwell.items
    WHERE key LIKE '%2020%' ORDER BY key";

#[test]
fn a_range_makes_true_ticks_in_order_and_each_knows_the_last_good_one() {
    let monitor = Server::start(|_, _| ("200 OK", String::new()));
    let desk = nightly(&format!("ping = '{}'", monitor.url));
    let range = "schedules fire m --from 2020-03-02 --to 2020-03-05";
    assert_has(&desk.ok(&format!("{range} --dry-run")), "Would submit 4 items");
    let ahead = desk.run("schedules fire m --from 2020-03-02 --to 2999-01-01 --dry-run");
    assert_has(&ahead.exits(0), "still to come were not fired");
    assert_has(&desk.ok(range), "Submitted 4 items: 4 new.");
    desk.ok("worker --until-idle");
    assert_eq!(
        desk.sql(RUNS),
        "03-02|finished|\n03-03|failed|2020-03-01T23:30:00+00:00\n\
         03-04|finished|2020-03-01T23:30:00+00:00\n03-05|finished|2020-03-03T23:30:00+00:00"
    );
    assert_eq!(
        desk.column("env - 'one' - 'scheduled_date'", "night-2020-03-02"),
        r#"{"set": "maps", "scheduled_at": "2020-03-02T00:30:00+01:00"}"#
    );
    assert_has(&desk.ok(range), "4 already known");
    assert_eq!(desk.sql("SELECT missed FROM stepwell.schedules"), "0");
    assert_eq!(monitor.requests().len(), 0);

    // A night that is filled in later hears of the one before it, also of one that was mended.
    desk.ok("reset m night-2020-03-03 --to done");
    desk.sql("DELETE FROM stepwell.items WHERE key > 'night-2020-03-03'");
    for day in ["04", "06"] {
        desk.ok(&format!("schedules fire m --from 2020-03-{day} --to 2020-03-{day}"));
        desk.ok("worker --until-idle");
    }
    assert_has(
        &desk.sql(RUNS),
        "03-04|finished|2020-03-02T23:30:00+00:00\n03-06|finished|2020-03-04T23:30:00+00:00",
    );
}

#[test]
fn it_starts_no_run_over_and_makes_no_real_tick_count_as_missed() {
    let desk = Desk::with(
        "step = [{ name = 'a', action = 'noop' }]
        schedule = [{ cron = '@yearly', key = '{year}', missed = 'latest' }]",
    );
    desk.ok("pause m");
    desk.ok("schedules fire m --from 2001-01-01 --to 2002-01-01");
    let _worker = desk.start("worker");
    for year in ["2010", "2011"] {
        desk.sql(&format!(
            "CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz LANGUAGE sql
             RETURN '{year}-01-01 00:00:01Z'::timestamptz;
             UPDATE stepwell.schedules
             SET fired_until = stepwell.schedule_clock() - interval '1 day'"
        ));
        desk.until_at(year, "a|waiting");
    }
    assert_eq!(desk.sql("SELECT missed FROM stepwell.schedules"), "0");

    let this_year = desk.sql("SELECT date_part('year', now())");
    assert_has(&desk.ok(&format!("schedules fire m --from {this_year}-01-01")), "1 new");
    assert_has(&desk.ok("schedules fire m"), "1 already known");
}

#[test]
fn without_days_it_fires_for_now_also_through_the_api() {
    let desk = nightly("overlap = true");
    desk.ok("schedules fire m --from 2020-03-01 --to 2020-03-01");
    desk.ok("run m");
    let console = Console::start(&desk, "--no-worker");
    desk.ok("users add robot --role operator");
    let key = desk.ok("users api-key robot");
    let (_, receipt) = console.api(key.trim(), "/schedules/fire", json!({ "machine": "m" }));
    let run = format!(
        "SELECT now() - (env ->> 'scheduled_at')::timestamptz < '5 min', env ->> 'last_good_at'
         FROM stepwell.items WHERE id = {}",
        receipt["ids"][0]
    );
    assert_eq!(desk.sql(&run), "t|2020-02-29T23:30:00+00:00");
    let backwards = json!({ "machine": "m", "from": "2020-03-02", "to": "2020-03-01" });
    assert_eq!(console.api(key.trim(), "/schedules/fire", backwards).0, 400);
}

#[test]
fn a_mistake_fires_nothing() {
    let desk = nightly("name = 'nightly'\n[[schedule]]\nname = 'often'\ncron = '* * * * *'");
    for (words, advice) in [
        ("", "give the name of one: nightly, often"),
        ("--name nigthly", "did you mean `nightly`?"),
        ("--name nightly --from 01-03-20", "write year, month and day"),
        ("--name nightly --from 2999-03-01", "no tick of the schedule has passed"),
        ("--name often --from 2020-01-01", "more than 10000 ticks"),
    ] {
        assert_has(&desk.run(format!("schedules fire m {words}").trim()).exits(2), advice);
    }
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
}
