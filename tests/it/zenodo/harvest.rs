//! From Zenodo into Postgres, with no graph.

use serde_json::json;

use super::{
    stand_in::{answer, record},
    *,
};
use crate::support::assert_has;

const RUN: &str = "run zenodo 2026-03-01";

/// Publishes the records 1 to `count` across the first of March, seven seconds apart.
fn fill(zenodo: &Zenodo, count: i64) {
    let time = |id: i64| {
        format!("2026-03-01T{:02}:{:02}:{:02}", id * 7 / 3600, id * 7 / 60 % 60, id * 7 % 60)
    };
    zenodo.state().records.extend((1..=count).map(|id| (id, record(id, 100_000 + id, &time(id)))));
}

#[test]
fn a_day_is_stored_with_all_its_fields_and_nothing_of_other_days() {
    let zenodo = Zenodo::start();
    let times = [
        "2026-02-28T23:59:59.999999",
        "2026-03-01T00:00:00",
        "2026-03-01T23:59:59.999999",
        "2026-03-02T00:00:00",
    ];
    (1..).zip(times).for_each(|(id, time)| zenodo.state().publish(record(id, 10 + id, time)));
    let desk = harvesting(&zenodo, "contact = 'Zoë, soil@example.org'");
    desk.ok(RUN);
    assert_eq!(stored(&desk, ""), [2, 3]);
    assert_eq!(stored(&desk, "--modified 2026-03-02"), [0; 0]);

    let found = &desk.json("zenodo records --modified 2026/3/1")[1];
    let expected = json!({
        "created": "2026-03-01T23:59:58.999999+00:00",
        "modified": "2026-03-01T23:59:59.999999+00:00",
        "doi": "10.5281/zenodo.3",
        "doi_url": "https://doi.org/10.5281/zenodo.3",
        "title": "Soil 3",
        "publication_date": "2026",
        "description": "<p>On soil</p>",
        "access_right": "open",
        "keywords": ["soil", "plot 3"],
        "language": "eng",
        "license": "cc-by-4.0",
        "creators": [
            { "name": "Example, Author 3", "affiliation": null, "orcid": null, "gnd": null }
        ],
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(field, value)| assert_eq!(found[field], *value, "{field}"));
    assert_has(found["dublin_core"].as_str().unwrap(), "oai:zenodo.org:3");
    assert_has(&zenodo.requests("")[0], "soil@example.org)");
}

#[test]
fn without_its_section_there_is_no_schedule_and_mistakes_in_it_are_named() {
    let desk = Desk::new();
    desk.ok("db migrate");
    assert_eq!(desk.json("schedules"), json!([]));
    desk.write(
        "stepwell.toml",
        "[zenodo]\nbase_url = 'http://127.0.0.1:1'\ntime = '3:30'\ntimezone = 'Europe/Brussels'",
    );
    assert_eq!(desk.json("schedules")[0]["cron"], "30 3 * * *");
    for (input, cause) in [
        ("01/03/2026", "write the year first"),
        ("2026-03-02..2026-03-01", "ends before"),
        ("2999-01-01", "not begun"),
    ] {
        assert_has(&desk.run(&format!("submit zenodo {input}")).exits(1), cause);
    }
    desk.write("stepwell.toml", "[zenodo]\n\nquery = 'soil) OR (water'");
    assert_has(&desk.run("check").exits(2), "stepwell.toml:3: Zenodo would misread this query");
}

#[test]
fn every_page_is_read_at_whatever_size_zenodo_allows() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 26);
    for (settings, cap, pages) in [
        ("", None, "size=25"),
        ("token = 'dummy-token'", Some(25), "size=25"),
        ("", Some(10), "size=10"),
    ] {
        zenodo.state().size_cap = cap;
        let desk = harvesting(&zenodo, settings);
        desk.ok(RUN);
        assert_eq!(stored(&desk, "").len(), 26);
        assert_has(zenodo.requests("q=").last().unwrap(), pages);
    }
    assert_eq!(zenodo.requests("size=100").len(), 1);
    assert!(zenodo.requests("/export/").iter().all(|head| !head.contains("dummy-token")));
}

#[test]
fn a_day_past_ten_thousand_hits_is_split() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 12_000);
    let desk = harvesting(&zenodo, "token = 'dummy-token'");
    desk.ok("pause zenodo_record");
    desk.run(RUN).exits(3);
    assert_eq!(
        desk.sql("SELECT count(*) FROM stepwell.items WHERE machine = 'zenodo_record'"),
        "12000"
    );
    assert!(zenodo.requests("page=101").is_empty());
}

#[test]
fn a_record_hidden_by_shifting_pages_is_found() {
    // An edit takes a record from the first page out of the day, while a late one keeps the total.
    let zenodo = Zenodo::with_hook(|state, request| {
        if request.ends_with("page=2") && !state.unindexed.is_empty() {
            state.publish(record(3, 100_003, "2026-03-05T00:00:00"));
            state.unindexed.clear();
        }
        None
    });
    fill(&zenodo, 40);
    zenodo.state().unindexed.push(40);
    let desk = harvesting(&zenodo, "");
    desk.ok(RUN);
    assert_eq!(stored(&desk, ""), (1..=40).collect::<Vec<_>>());
}

#[test]
fn a_listing_that_is_blocked_short_or_misread_fails_and_stores_nothing() {
    let short = json!({ "hits": { "hits": [], "total": 3 } }).to_string();
    let cases = [
        (Some((200, short)), "", "promised 3 records"),
        (Some((200, "<html>Maintenance</html>".into())), "", "not a list of records"),
        (Some((302, String::new())), "", "check [zenodo] base_url"),
        (None, "token = 'dummy-wrong'", "check [zenodo] token"),
        (None, "query = 'soil^^2'", "took the query for plain words"),
        (None, "query = 'blocked'", "Zenodo has blocked this network"),
    ];
    for (reply, settings, cause) in cases {
        let zenodo =
            Zenodo::with_hook(move |_, _| reply.clone().map(|(status, body)| answer(status, body)));
        zenodo.state().publish(record(1, 11, "2025-01-01T00:00:00"));
        zenodo.state().is_blocked = settings.contains("blocked");
        let desk = harvesting(&zenodo, settings);
        let printed = desk.run(RUN).exits(1) + &desk.ok("show zenodo 2026-03-01 --json");
        assert_has(&printed, cause);
        assert!(!printed.contains("dummy-wrong"));
        assert_eq!((desk.at("2026-03-01"), stored(&desk, "--all")), ("list|failed".into(), vec![]));
    }
}

#[test]
fn a_spent_quota_is_waited_out_by_all_workers_and_costs_no_record() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 40);
    zenodo.state().quota = Some(10);
    let desk = harvesting(&zenodo, "");
    desk.ok("submit zenodo 2026-03-01");
    for worker in [(); 2].map(|()| desk.start("worker --until-idle")) {
        worker.finish().exits(0);
    }
    assert_eq!(desk.sql("SELECT count(dublin_core) FROM stepwell.zenodo_records"), "40");
    // Only the four requests that were on their way can be refused each time.
    assert!((1..=16).contains(&zenodo.state().refusals), "{}", zenodo.state().refusals);
}

#[test]
fn the_default_rates_space_requests_within_zenodos_limits() {
    let zenodo = Zenodo::start();
    let desk = Desk::new();
    fill(&zenodo, 3);
    zenodo.state().quota = Some(1);
    desk.write("stepwell.toml", format!("[zenodo]\nbase_url = '{}/api/'", zenodo.url()));
    desk.ok("run zenodo 2026-02-28..2026-03-01");
    assert_eq!((stored(&desk, "").len(), zenodo.state().refusals), (3, 0));
}

#[test]
fn stalls_gateway_timeouts_and_a_cut_export_pass() {
    let mut faults = vec![
        ("/export/", answer(200, "<oai_dc:dc xmlns")),
        ("/export/", ("stall".into(), String::new())),
    ];
    faults.extend([("q=", answer(504, "<html>")), ("q=", ("stall".into(), String::new()))]);
    let zenodo = Zenodo::with_hook(move |_, request| {
        faults.pop_if(|(part, _)| request.contains(*part)).map(|(_, reply)| reply)
    });
    fill(&zenodo, 1);
    let desk = harvesting(&zenodo, "timeout = '1s'");
    desk.ok(RUN);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history WHERE event = 'errored'"), "3");
    assert_has(desk.json("zenodo records")[0]["dublin_core"].as_str().unwrap(), "</oai_dc:dc>");
}

#[test]
fn one_records_trouble_holds_up_no_other() {
    let zenodo = Zenodo::with_hook(|state, request| {
        if request.starts_with("/records/3/") {
            state.delete(3);
        }
        request.starts_with("/records/2/").then(|| answer(500, "<html>"))
    });
    fill(&zenodo, 5);
    let mut bare = record(4, 100_004, "2026-03-01T12:00:00");
    bare["doi"] = json!(null);
    bare["metadata"] = json!({
        "title": "Soil\0",
        "creators": null,
        "locations": [{ "lat": [1, 2] }],
        "relations": bare["metadata"]["relations"]
    });
    zenodo.state().publish(bare);
    let desk = harvesting(&zenodo, "");
    assert_has(&desk.run(RUN).exits(1), "failed at fetch: zenodo_record 2@2026-03-01T00:00:14");
    assert_eq!(
        (desk.at("2026-03-01"), stored(&desk, "")),
        ("done|finished".into(), vec![1, 2, 4, 5])
    );
    assert_eq!(desk.json("show zenodo 2026-03-01")["env"]["figures"]["without_dublin_core"], 1);
}

#[test]
fn a_record_indexed_late_is_found_the_next_day_and_known_ones_are_not_fetched_again() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 2);
    zenodo.state().unindexed.push(2);
    let desk = harvesting(&zenodo, "");
    desk.ok(RUN);
    zenodo.state().unindexed.clear();
    desk.ok("run zenodo 2026-03-02");
    assert_eq!((stored(&desk, ""), zenodo.requests("/export/").len()), (vec![1, 2], 2));
}

#[test]
fn a_deleted_version_gives_way_to_the_one_before_and_only_zenodo_can_say_so() {
    let zenodo = Zenodo::with_hook(|_, request| {
        (request == "/api/records/5").then(|| answer(404, "<html>A proxy</html>"))
    });
    let desk = harvesting(&zenodo, "");
    for (day, ids) in [(1, [1, 3]), (2, [2, 4])] {
        (10..).zip(ids).for_each(|(concept, id)| {
            zenodo.state().publish(record(id, concept, &format!("2026-03-0{day}T12:00:00")))
        });
        desk.ok(&format!("run zenodo 2026-03-0{day}"));
    }
    [2, 3, 4].into_iter().for_each(|id| zenodo.state().delete(id));
    zenodo.state().publish(record(5, 12, "2026-03-03T12:00:00"));
    desk.ok("run zenodo 2026-03-03");
    assert_eq!(stored(&desk, ""), [1, 5]);
    assert_has(&desk.ok("zenodo records --all"), "withdrawn: spam");
    zenodo.state().delete(1);
    assert_has(
        &desk.ok("run zenodo 2026-03-04"),
        "1 withdrawn; Zenodo did not say whether 1 of the stored ones still exist, such as 5",
    );
    assert_eq!(stored(&desk, ""), [5]);
}

#[test]
fn a_day_harvested_before_it_was_over_is_harvested_again() {
    let zenodo = Zenodo::start();
    let desk = harvesting(&zenodo, "");
    assert_has(&desk.ok("run zenodo today"), "before the day was over");
    let today = desk.sql("SELECT key FROM stepwell.items");
    zenodo.state().publish(record(1, 11, &format!("{today}T23:00:00")));
    desk.ok(&format!("run zenodo {today}"));
    zenodo.state().publish(record(2, 12, &format!("{today}T23:30:00")));
    desk.sql(&format!(
        "CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz RETURN \
         timestamptz '{today} 02:00Z' + interval '1 day'"
    ));
    desk.ok("worker --until-idle");
    assert_eq!(stored(&desk, ""), [1, 2]);
}

#[test]
fn validation_stores_its_figures_and_fails_when_records_have_gone_missing() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 3);
    let desk = harvesting(&zenodo, "");
    desk.ok(RUN);
    desk.sql(
        "DELETE FROM stepwell.zenodo_records WHERE id = 1; UPDATE stepwell.items
        SET state = 'validate' WHERE machine = 'zenodo'",
    );
    let printed = desk.run(RUN).exits(1);
    ["only 2 of the day's 3 records", "have fallen from 3 to 2"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    desk.ok("reset zenodo 2026-03-01 --to list");
    desk.ok(RUN);
    let figures = "SELECT figures ->> 'stored', figures ->> 'without_dublin_core',
        cardinality(broken) FROM stepwell.zenodo_validations ORDER BY id";
    assert_eq!(desk.sql(figures), "3|0|0\n2|0|2\n3|0|0");
}

#[test]
fn a_site_that_knows_no_record_withdraws_nothing_and_a_record_that_is_listed_again_comes_back() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 3);
    let desk = harvesting(&zenodo, "");
    desk.ok(RUN);
    let records = std::mem::take(&mut zenodo.state().records);
    assert_has(
        &desk.run("run zenodo 2026-03-03").exits(1),
        "no other stored record answers either",
    );
    assert_eq!((desk.at("2026-03-03"), stored(&desk, "")), ("done|finished".into(), vec![1, 2, 3]));

    zenodo.state().records = records;
    let hidden = zenodo.state().records.remove(&2).unwrap();
    desk.ok("run zenodo 2026-03-05");
    assert_eq!(stored(&desk, ""), [1, 3]);
    zenodo.state().publish(hidden);
    desk.ok("reset zenodo 2026-03-01 --to list");
    desk.ok(RUN);
    assert_eq!(desk.sql("SELECT count(dublin_core) FROM stepwell.zenodo_current"), "3");
}

#[test]
fn an_announced_quota_is_not_overrun_and_a_block_is_not_hammered() {
    let zenodo = Zenodo::with_hook(|_, request| {
        (!request.contains("q=")).then(|| answer(403, "<html>Blocked</html>"))
    });
    fill(&zenodo, 60);
    zenodo.state().quota = Some(2);
    zenodo.state().announces_quota = true;
    assert_has(&harvesting(&zenodo, "").run(RUN).exits(1), "60 items failed at fetch");
    assert_eq!(zenodo.state().refusals, 0);
    assert!(zenodo.requests("/records/").len() < 20);
}
