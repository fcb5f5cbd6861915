use super::*;
use crate::support::{Desk, Running, assert_has, server::Server, wait_until};

/// It fires each New Year's Day, so that no real tick falls inside a test.
fn yearly(steps: &str, keys: &str) -> Desk {
    Desk::with(&format!("{steps}\n[[schedule]]\ncron = '@yearly'\nkey = '{{year}}'\n{keys}"))
}

/// Makes `count` ticks due, and returns their keys.
fn miss(desk: &Desk, count: i32) -> Vec<String> {
    desk.sql(&format!(
        "UPDATE stepwell.schedules SET fired_until = now() - interval '{count} years'"
    ));
    let year: i32 = desk.sql("SELECT date_part('year', now())").parse().unwrap();
    (year - count + 1..=year).map(|year| year.to_string()).collect()
}

const KEYS: &str = "SELECT string_agg(key, ' ' ORDER BY id) FROM stepwell.items";

#[test]
fn a_real_tick_makes_one_item_however_many_workers_there_are() {
    let desk = Desk::with(&format!(
        "{NOOPS}\n[[schedule]]\ncron = '* * * * *'\nmissed = 'skip'\nenv = {{ from = 2027-01-31 }}"
    ));
    let _workers = [(); 3].map(|()| desk.start("worker"));
    desk.until(&format!("SELECT ({FINISHED}) > 0"), "t");
    let made = "SELECT count(*), bool_and(env ->> 'from' = '2027-01-31'
        AND created_at >= (env ->> 'scheduled_at')::timestamptz)
        FROM stepwell.items GROUP BY date_trunc('minute', created_at) LIMIT 1";
    assert_eq!(desk.sql(made), "1|t");
    assert_eq!(desk.json("schedules")[0]["last_status"], "finished");
}

#[test]
fn missed_ticks_follow_the_policy_and_run_fires_none() {
    for (policy, first) in [("all", 0), ("latest", 2), ("skip", 3)] {
        let desk = yearly(NOOPS, &format!("missed = '{policy}'"));
        let keys = miss(&desk, 3);
        desk.ok("run m mine");
        assert_has(&desk.ok("schedules"), "(overdue)");
        desk.sql("DELETE FROM stepwell.items");
        for worker in [(); 3].map(|()| desk.start("worker --until-idle")) {
            worker.finish().exits(0);
        }
        assert_eq!(
            desk.sql(&format!("{KEYS} WHERE status = 'finished'")),
            keys[first..].join(" "),
            "{policy}"
        );
        assert_eq!(desk.sql("SELECT missed FROM stepwell.schedules"), "3");
    }
}

#[test]
fn runs_overlap_only_when_asked_to() {
    let desk = yearly(GATED, "missed = 'all'");
    let keys = miss(&desk, 2);
    let _worker = desk.start("worker");
    desk.until_started(1);
    assert_has(
        &desk.ok(&format!("why m {}", keys[1])),
        &format!("{} is ahead of it, running at a", keys[0]),
    );
    desk.write(&format!("open-{}", keys[0]), "");
    desk.until_started(2);
    assert_eq!(desk.at(&keys[0]), "done|finished");

    let desk = yearly(GATED, "missed = 'all'\noverlap = true");
    miss(&desk, 2);
    let _worker = desk.start("worker");
    desk.until_started(2);
}

#[test]
fn a_failed_or_held_run_blocks_no_later_one_and_lines_up_when_it_goes_on() {
    let desk = yearly(
        "step = [{ name = 'a', run = ['./step'], on = { pass = 'c' } }, { name = 'b', \
         approval = ['ok'] }, { name = 'c', run = ['./gate'] }]",
        "missed = 'all'",
    );
    desk.machine("child", "step = [{ name = 'a', run = ['false'], retries = 0 }]");
    desk.script(
        "step",
        r#"#!/bin/sh
        echo >> turns; case $(wc -l < turns) in
        1) exit 65;;
        2) ;;
        3) echo '{"stepwell": {"children": [{"machine": "child", "key": "c"}]}}';;
        *) echo '{"outcome": "pass"}';;
        esac"#,
    );
    let keys = miss(&desk, 4);
    let _worker = desk.start("worker");
    assert_eq!(desk.until_started(1)[0].0, keys[3]);
    desk.ok(&format!("retry m {}", keys[0]));
    desk.ok(&format!("decide m {} ok", keys[1]));
    assert_eq!(desk.sql(&format!("{KEYS} WHERE waits_for = 'group'")), keys[..2].join(" "));
    desk.write("open", "");
    desk.until(FINISHED, "3");
}

#[test]
fn a_monitor_is_pinged_for_success_alone_and_again_if_it_did_not_hear() {
    let server =
        Server::start(|number, _| (if number == 0 { "503 Busy" } else { "200 OK" }, String::new()));
    let desk = yearly(
        "finals = ['done', 'bad']\nstep = [{ name = 'a', approval = ['ok', 'no'], \
         on = { no = 'bad' } }]",
        "missed = 'all'\nping = '${MONITOR}'",
    );
    let keys = miss(&desk, 2);
    let worker = Running::start(
        desk.command("worker").env("MONITOR", format!("{}/dummy-secret", server.url)),
    );
    desk.until("SELECT count(*) FROM stepwell.items WHERE waits_for = 'decision'", "2");
    desk.ok(&format!("decide m {} no", keys[0]));
    desk.until("SELECT count(*) FROM stepwell.pings", "1");
    assert!(server.requests().is_empty());

    desk.ok(&format!("decide m {} ok", keys[1]));
    wait_until("the failure is logged", || worker.log().contains("503"));
    desk.sql("UPDATE stepwell.pings SET due_at = now()");
    desk.until("SELECT count(*) FROM stepwell.pings", "0");
    assert_has(&server.requests()[1].head, "GET /dummy-secret ");
    assert!(!worker.log().contains("dummy-secret"));
}

#[test]
fn pruning_a_run_does_not_make_it_fire_again() {
    let desk = yearly(&format!("keep = '1ms'\n{NOOPS}"), "missed = 'all'");
    miss(&desk, 2);
    let first = desk.start("worker");
    desk.until(
        "SELECT last_key IS NOT NULL AND NOT EXISTS (TABLE stepwell.items) FROM stepwell.schedules",
        "t",
    );
    drop(first);
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql("SELECT last_value FROM stepwell.items_id_seq"), "2");
    assert_has(&desk.ok("schedules"), "no longer kept");
}
