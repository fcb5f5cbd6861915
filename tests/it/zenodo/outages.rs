//! Limits, outages and odd replies, on the stand-in.

use super::{
    stand_in::{answer, record, stall},
    *,
};

/// Publishes the records 1 to `count` across the first of March, seven seconds apart.
fn fill(zenodo: &Zenodo, count: i64) {
    let time = |id: i64| {
        format!("2026-03-01T{:02}:{:02}:{:02}", id * 7 / 3600, id * 7 / 60 % 60, id * 7 % 60)
    };
    zenodo.state().records.extend((1..=count).map(|id| (id, record(id, 100_000 + id, &time(id)))));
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
        let desk = harvesting(zenodo.url(), settings);
        desk.ok(RUN);
        assert_eq!(stored(&desk, "").len(), 26);
        assert_has(zenodo.requests("q=").last().unwrap(), pages);
    }
    assert_eq!(zenodo.requests("size=100").len(), 1);
}

#[test]
fn a_day_past_ten_thousand_hits_is_split() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 10_200);
    let desk = harvesting(zenodo.url(), "token = 'dummy-token'");
    desk.ok("pause zenodo_record");
    desk.run(RUN).exits(3);
    assert_eq!(
        desk.sql("SELECT count(*) FROM stepwell.items WHERE machine = 'zenodo_record'"),
        "10200"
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
    let desk = harvesting(zenodo.url(), "");
    desk.ok(RUN);
    assert_eq!(stored(&desk, ""), (1..=40).collect::<Vec<_>>());
}

#[test]
fn a_listing_that_is_blocked_short_or_misread_fails_and_stores_nothing() {
    let short = json!({ "hits": { "hits": [], "total": 3 } }).to_string();
    let denied = json!({ "status": 403, "message": "Permission denied." }).to_string();
    let cases = [
        (Some((200, short)), "", "promised 3 records"),
        (Some((200, "<html>Maintenance</html>".into())), "", "not a list of records"),
        (Some((302, String::new())), "", "check [zenodo] base_url"),
        (Some((403, denied)), "token = 'dummy-wrong'", "check [zenodo] token"),
        (None, "query = 'soil^^2'", "took the query for plain words"),
        (None, "query = 'blocked'", "has blocked this network"),
    ];
    for (reply, settings, cause) in cases {
        let zenodo =
            Zenodo::with_hook(move |_, _| reply.clone().map(|(status, body)| answer(status, body)));
        zenodo.state().publish(record(1, 11, "2025-01-01T00:00:00"));
        zenodo.state().is_blocked = settings.contains("blocked");
        let desk = harvesting(zenodo.url(), settings);
        let printed = desk.run(RUN).exits(1) + &desk.ok("show zenodo 2026-03-01 --json");
        assert_has(&printed, cause);
        assert!(!printed.contains("dummy-wrong"));
        assert_eq!((desk.at("2026-03-01"), stored(&desk, "--all")), ("list|failed".into(), vec![]));
    }
}

#[test]
fn the_page_shows_a_day_that_failed_whether_or_not_it_once_passed() {
    let zenodo = Zenodo::with_hook(|_, _| None);
    fill(&zenodo, 1);
    let desk = harvesting(zenodo.url(), "");
    desk.ok(RUN);
    let console = crate::support::console::Console::start(&desk, "--no-worker");
    let mut viewer = console.user("viewer");
    viewer.get("/zenodo").says(200, ">passed<");
    zenodo.state().is_blocked = true;
    desk.ok("reset zenodo 2026-03-01 --to list");
    desk.run("run zenodo 2026-03-01 2026-03-02").exits(1);
    let page = viewer.get("/zenodo").body;
    assert_eq!((page.matches(">failed<").count(), page.contains(">passed<")), (2, false));
}

#[test]
fn a_spent_quota_is_waited_out_by_all_workers_and_costs_no_record() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 40);
    zenodo.state().quota = Some(10);
    let desk = harvesting(zenodo.url(), "");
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
    desk.write(
        "stepwell.toml",
        format!("[zenodo]\nbase_url = '{}/api/'\ncontact = 'Zoë, soil@example.org'", zenodo.url()),
    );
    desk.ok("run zenodo 2026-02-28..2026-03-01");
    assert_eq!((stored(&desk, "").len(), zenodo.state().refusals), (3, 0));
    assert_has(&zenodo.agent(), "soil@example.org)");
}

#[test]
fn stalls_gateway_timeouts_and_a_cut_export_pass() {
    let mut faults = vec![("as xml", answer(200, "<oai_dc:dc xmlns")), ("as xml", stall())];
    faults.extend([("q=", answer(504, "<html>")), ("q=", stall())]);
    let zenodo = Zenodo::with_hook(move |_, request| {
        faults.pop_if(|(part, _)| request.contains(*part)).map(|(_, reply)| reply)
    });
    fill(&zenodo, 1);
    let desk = harvesting(zenodo.url(), "timeout = '1s'");
    desk.ok(RUN);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history WHERE event = 'errored'"), "3");
    assert_has(desk.json("zenodo records")[0]["dublin_core"].as_str().unwrap(), "</oai_dc:dc>");
}

#[test]
fn one_records_trouble_holds_up_no_other() {
    let zenodo = Zenodo::with_hook(|state, request| {
        if request == "/api/records/3 as xml" {
            state.delete(3);
        }
        (request == "/api/records/2 as xml").then(|| answer(500, "<html>"))
    });
    fill(&zenodo, 5);
    let mut bare = record(4, 100_004, "2026-03-01T12:00:00");
    bare["pids"] = json!(null);
    bare["metadata"] = json!({
        "title": "Soil\0",
        "creators": null,
        "locations": { "features": [{ "geometry": 1 }] },
    });
    zenodo.state().publish(bare);
    let desk = harvesting(zenodo.url(), "");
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
    let desk = harvesting(zenodo.url(), "");
    desk.ok(RUN);
    zenodo.state().unindexed.clear();
    desk.ok("run zenodo 2026-03-02");
    assert_eq!((stored(&desk, ""), zenodo.requests("as xml").len()), (vec![1, 2], 2));
}

#[test]
fn a_site_that_knows_no_record_withdraws_nothing_and_a_record_that_is_listed_again_comes_back() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 3);
    let desk = harvesting(zenodo.url(), "");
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
    assert_has(&harvesting(zenodo.url(), "").run(RUN).exits(1), "60 items failed at fetch");
    assert_eq!(zenodo.state().refusals, 0);
    assert!(zenodo.requests("/records/").len() < 20);
}

#[test]
fn only_the_repository_can_say_that_a_record_is_gone() {
    let zenodo = Zenodo::with_hook(|_, request| {
        (request == "/api/records/2").then(|| answer(404, "<html>A proxy</html>"))
    });
    fill(&zenodo, 2);
    let desk = harvesting(zenodo.url(), "");
    desk.ok(RUN);
    zenodo.state().delete(1);
    assert_has(
        &desk.ok("run zenodo 2026-03-04"),
        "1 withdrawn; the repository did not say whether 1 of the stored ones still exist, such as 2",
    );
    assert_eq!(stored(&desk, ""), [2]);
}

#[test]
fn an_edit_that_is_not_indexed_yet_withdraws_nothing() {
    let zenodo = Zenodo::start();
    fill(&zenodo, 2);
    let desk = harvesting(zenodo.url(), "");
    desk.ok(RUN);
    let mut edited = record(1, 100_001, "2026-03-02T12:00:00");
    edited["metadata"]["title"] = "Water".into();
    zenodo.state().publish(edited);
    zenodo.state().unindexed.push(1);
    desk.ok("run zenodo 2026-03-03");
    assert_eq!(stored(&desk, ""), [1, 2]);
    zenodo.state().unindexed.clear();
    desk.ok("run zenodo 2026-03-05");
    assert_eq!(stored(&desk, ""), [2]);

    let searches = zenodo.requests("q=").len();
    desk.ok("run zenodo 2026-03-07");
    assert_eq!(zenodo.requests("q=").len(), searches + 1, "a known match was searched for");
}
