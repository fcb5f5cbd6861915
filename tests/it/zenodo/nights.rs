//! Night after night through the scheduler. The test only turns the clock and plays the outside
//! world.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use super::{
    bolt::{Bolt, edges_of},
    stand_in::{answer, record},
    *,
};
use crate::support::wait_until;

/// Sets the schedules' clock to 02:00 after this day of March.
fn night_after(desk: &Desk, day: i64) {
    desk.sql(&format!(
        "CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz RETURN \
         timestamptz '2026-03-{:02} 02:00Z'",
        day + 1
    ));
}

fn starting_in_march(desk: &Desk) {
    night_after(desk, 0);
    desk.sql("UPDATE stepwell.schedules SET fired_until = stepwell.schedule_clock()");
}

fn until_rest(desk: &Desk, day: i64) {
    let is_resting = format!(
        "SELECT bool_or(key = '2026-03-{day:02}') AND bool_and(status IN ('finished', 'failed'))
         FROM stepwell.items"
    );
    desk.until(&is_resting, "t");
}

#[test]
fn fourteen_nights_with_nobody_helping() {
    let Some(bolt) = Bolt::take() else { return };
    let hangs_once = Arc::new(AtomicBool::new(true));
    let hangs = hangs_once.clone();
    let zenodo = Zenodo::with_hook(move |_, request| match request {
        "/records/22/export/dublincore" | "/api/records/22" => Some(answer(500, "<html>")),
        "/records/121/export/dublincore" if hangs.swap(false, SeqCst) => {
            Some(("stall".into(), String::new()))
        }
        _ => None,
    });
    let desk = harvesting(&zenodo, &bolt.settings);
    starting_in_march(&desk);
    let mut workers = vec![desk.start("worker"), desk.start("worker")];

    for day in 1..=14 {
        let time = format!("2026-03-{day:02}T12:00:00");
        {
            let mut state = zenodo.state();
            (1..=3).for_each(|n| state.publish(record(day * 10 + n, 1000 + day * 10 + n, &time)));
            match day {
                3 | 6 | 11 => state.publish(record(500 + day, 1011, &time)),
                4 | 10 => {
                    let mut edited = record(12, 1012, &time);
                    edited["metadata"]["title"] =
                        format!("Soil {}", if day == 4 { "moisture" } else { "carbon" }).into();
                    state.publish(edited);
                }
                // A deleted latest version promotes the one before it.
                13 => {
                    state.delete(511);
                    state.publish(record(506, 1011, &time));
                }
                _ => {}
            }
            if [4, 10].contains(&day) {
                state.delete(day * 10 - 9);
            }
            state.quota = [2, 8].contains(&day).then_some(if day == 2 { 2 } else { 25 });
            state.is_blocked = (5..=7).contains(&day);
        }
        bolt.set_reachable(day != 10);
        let before = bolt.edges();
        if day == 9 {
            workers.clear();
            desk.until("SELECT count(*) FROM stepwell.live_workers", "0");
        }
        night_after(&desk, day);
        match day {
            9 => continue,
            10 => workers.extend([desk.start("worker"), desk.start("worker")]),
            12 => {
                wait_until("a request hangs", || !hangs_once.load(SeqCst));
                let holder = desk.sql(
                    "SELECT w.name FROM stepwell.items i
                    JOIN stepwell.workers w ON w.id = worker_id WHERE key LIKE '121@%'",
                );
                workers.retain(|worker| !holder.ends_with(&format!(":{}", worker.pid())));
                assert_eq!(workers.len(), 1);
            }
            _ => {}
        }
        until_rest(&desk, day);
        let could_be_harvested = ![5, 6, 7, 10].contains(&day);
        let expected = if could_be_harvested { edges_of(zenodo.state().latest()) } else { before };
        assert_eq!(bolt.edges(), expected, "after day {day}");
        assert_eq!(
            desk.column("status", &format!("2026-03-{day:02}")),
            if could_be_harvested { "finished" } else { "failed" }
        );
    }

    assert_eq!(
        desk.sql(
            "SELECT count(*) FROM stepwell.items WHERE machine = 'zenodo' AND status = 'finished'"
        ),
        "14"
    );
    assert_eq!(
        desk.sql("SELECT left(key, 3) FROM stepwell.items WHERE status <> 'finished'"),
        "22@"
    );
    assert_eq!(desk.sql("SELECT id FROM stepwell.zenodo_current WHERE dublin_core IS NULL"), "22");
    assert_eq!(
        desk.sql(
            "SELECT count(DISTINCT day), bool_and(broken = '{}') FROM stepwell.zenodo_validations"
        ),
        "14|t"
    );
    assert_eq!(desk.sql("SELECT count(*) > 0 FROM stepwell.history WHERE event = 'crashed'"), "t");
    assert!(zenodo.state().refusals > 0 && zenodo.requests("/records/22/export").len() > 20);
}

#[test]
fn nights_that_the_cursor_lost_are_harvested_too() {
    let zenodo = Zenodo::start();
    (1..=4).for_each(|day| {
        zenodo.state().publish(record(day, 10 + day, &format!("2026-03-0{day}T12:00:00")))
    });
    let desk = harvesting(&zenodo, "");
    starting_in_march(&desk);
    night_after(&desk, 1);
    desk.ok("worker --until-idle");
    // As when the schedule's time is changed while no worker runs.
    desk.sql("UPDATE stepwell.schedules SET fired_until = '2026-03-04 12:00Z'");
    night_after(&desk, 4);
    desk.ok("worker --until-idle");
    assert_eq!(stored(&desk, ""), [1, 2, 3, 4]);
}

#[test]
fn a_day_with_an_unreadable_record_is_listed_again_the_next_night() {
    let zenodo = Zenodo::start();
    let mut broken = record(1, 11, "2026-03-01T12:00:00");
    broken["created"] = serde_json::Value::Null;
    zenodo.state().publish(broken);
    let desk = harvesting(&zenodo, "");
    starting_in_march(&desk);
    for (day, statuses) in
        [(1, "failed"), (2, "failed finished"), (3, "finished finished finished")]
    {
        if day == 3 {
            zenodo.state().publish(record(1, 11, "2026-03-01T12:00:00"));
        }
        night_after(&desk, day);
        desk.ok("worker --until-idle");
        assert_eq!(
            desk.sql(
                "SELECT string_agg(status, ' ' ORDER BY key) FROM stepwell.items
                WHERE machine = 'zenodo'"
            ),
            statuses
        );
    }
    assert_eq!(stored(&desk, ""), [1]);
}
