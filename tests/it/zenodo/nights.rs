//! Night after night through the scheduler. The test only turns the clock and plays the outside
//! world.

use std::sync::{Arc, Mutex};

use super::{
    bolt::{Bolt, edges_of},
    stand_in::{Answer, answer, block_page, record, stall, too_many_requests},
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

/// What goes wrong on the way to the repository.
#[derive(Default)]
struct Weather {
    is_blocked: bool,
    refusals_left: u32,
    /// The record that always answers 500.
    broken: String,
    asked_for_broken: u32,
    /// The record whose export hangs, once.
    hanging: Option<String>,
}

impl Weather {
    fn meet(&mut self, request: &str) -> Option<Answer> {
        let about = request.strip_prefix("/api/records/").and_then(|rest| rest.split(' ').next());
        if self.is_blocked {
            Some(block_page())
        } else if self.refusals_left > 0 {
            self.refusals_left -= 1;
            Some(too_many_requests())
        } else if about == Some(&self.broken) {
            self.asked_for_broken += 1;
            Some(answer(500, "<html>"))
        } else {
            self.hanging.take_if(|id| about == Some(id)).map(|_| stall())
        }
    }
}

#[test]
fn fourteen_nights_with_nobody_helping() {
    let (Some(site), Some(bolt)) = (Invenio::take(), Bolt::take()) else { return };
    let shared = Arc::<Mutex<Weather>>::default();
    let weather = || shared.lock().unwrap();
    let met = shared.clone();
    let way = site.behind(move |request| met.lock().unwrap().meet(request));
    let desk = site.harvesting_at(&way.url, &bolt.settings);
    starting_in_march(&desk);
    let mut workers = vec![desk.start("worker"), desk.start("worker")];
    let mut ids: Vec<[String; 2]> = Vec::new();
    let mut version = String::new();

    for day in 1..=14 {
        ids.push([1, 2].map(|number| site.publish(day, &format!("Soil {day}{number}"))));
        match day {
            2 => weather().broken.clone_from(&ids[1][1]),
            3 | 6 | 11 => version = site.add_version(day, &ids[0][0], &format!("Soil 50{day}")),
            4 | 10 => {
                site.edit(day, &ids[0][1], if day == 4 { "Soil moisture" } else { "Soil carbon" });
                site.delete(day, &ids[ids.len() - 2][0]);
            }
            12 => weather().hanging = Some(ids[11][0].clone()),
            13 => drop(site.delete(day, &version)),
            _ => {}
        }
        weather().refusals_left = if [2, 8].contains(&day) { 3 } else { 0 };
        weather().is_blocked = (5..=7).contains(&day);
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
                wait_until("a request hangs", || weather().hanging.is_none());
                let holder = desk.sql(&format!(
                    "SELECT w.name FROM stepwell.items i
                     JOIN stepwell.workers w ON w.id = worker_id WHERE key LIKE '{}@%'",
                    ids[11][0]
                ));
                workers.retain(|worker| !holder.ends_with(&format!(":{}", worker.pid())));
                assert_eq!(workers.len(), 1);
            }
            _ => {}
        }
        until_rest(&desk, day);
        let could_be_harvested = ![5, 6, 7, 10].contains(&day);
        let expected = if could_be_harvested { edges_of(&site.latest()) } else { before };
        assert_eq!(bolt.edges(), expected, "after day {day}");
        assert_eq!(
            desk.column("status", &format!("2026-03-{day:02}")),
            if could_be_harvested { "finished" } else { "failed" }
        );
        assert_eq!(weather().refusals_left, 0);
    }

    let broken = &ids[1][1];
    let unfinished = "SELECT env ->> 'id' FROM stepwell.items WHERE status <> 'finished'";
    assert_eq!(desk.sql(unfinished), *broken);
    let unfetched = "SELECT id FROM stepwell.zenodo_current WHERE dublin_core IS NULL";
    assert_eq!(desk.sql(unfetched), *broken);
    assert!(weather().asked_for_broken > 20);
    let validated =
        "SELECT count(DISTINCT day), bool_and(broken = '{}') FROM stepwell.zenodo_validations";
    assert_eq!(desk.sql(validated), "14|t");
    assert_eq!(desk.sql("SELECT count(withdrawn_at) FROM stepwell.zenodo_records"), "2");
    assert_eq!(desk.sql("SELECT count(*) > 0 FROM stepwell.history WHERE event = 'crashed'"), "t");
}

#[test]
fn nights_that_the_cursor_lost_are_harvested_too() {
    let Some(site) = Invenio::take() else { return };
    let expected = [1, 2, 3, 4].map(|day| format!("Soil {day}"));
    for (day, title) in (1..).zip(&expected) {
        site.publish(day, title);
    }
    let desk = site.harvesting("");
    starting_in_march(&desk);
    night_after(&desk, 1);
    desk.ok("worker --until-idle");
    // As when the schedule's time is changed while no worker runs.
    desk.sql("UPDATE stepwell.schedules SET fired_until = '2026-03-04 12:00Z'");
    night_after(&desk, 4);
    desk.ok("worker --until-idle");
    assert_eq!(titles(&desk), expected);
}

#[test]
fn a_day_with_an_unreadable_record_is_listed_again_the_next_night() {
    let zenodo = Zenodo::start();
    let mut broken = record(1, 11, "2026-03-01T12:00:00");
    broken["created"] = Value::Null;
    zenodo.state().publish(broken);
    let desk = harvesting(zenodo.url(), "");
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
