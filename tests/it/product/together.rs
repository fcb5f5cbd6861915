//! One `serve` with all five pipelines, two of them flooded.

use serde_json::{Value, json};

use super::*;
use crate::{
    dossier::pdf::{Page, pdf},
    specimen::events::numbered,
    support::console::Console,
    zenodo::stand_in::{Zenodo, record},
};

fn backlog(machine: &str, state: &str) -> String {
    format!(
        "SELECT sum(count) > 50 FROM stepwell.counts()
         WHERE (machine, state, status) = ('{machine}', '{state}', 'ready')"
    )
}

#[test]
fn floods_of_ocr_and_specimens_hold_up_neither_the_harvest_nor_the_heartbeat_nor_the_api() {
    let desk = checkout();
    let zenodo = Zenodo::start();
    (1..=20).for_each(|id| zenodo.state().publish(record(id, 100 + id, "2026-03-01T12:00:00")));
    desk.write(
        "stepwell.toml",
        format!("[permits]\nzenodo_records = '500/s'\n[zenodo]\nbase_url = '{}'", zenodo.url()),
    );
    desk.ok("users add robot --role operator");
    let key = desk.run("users api-key robot").stdout.trim().to_owned();
    let clock = |day| {
        format!(
            "CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz RETURN \
             timestamptz '2026-03-0{day} 02:00Z'"
        )
    };
    desk.sql(&format!(
        "{}; UPDATE stepwell.schedules SET fired_until = stepwell.schedule_clock()",
        clock(1)
    ));

    // Far more of each than this test lasts: OCR for half an hour, and events that come back when
    // they are done.
    let text = "Uit de steekproef van het ministerie bleek niets\n".repeat(2);
    desk.write("flood/1.pdf", pdf(&Vec::from_iter((0..2000).map(|_| Page::Broken(&text)))));
    desk.write("flood/inventory.csv", "id,document,beoordeling,grond,matter\n1,,openbaar,,m");
    desk.write(
        "events.jsonl",
        (0..20_000)
            .map(|number| format!("{}\n", numbered(&Value::Null, number, 0)))
            .collect::<String>(),
    );
    desk.ok("submit dossier flood");
    desk.ok("submit specimen events.jsonl");
    let machine = desk
        .ok("machines show specimen")
        .replace("unchanged = \"unchanged\"", "unchanged = \"compare\"");
    desk.write(
        "state_machines/specimen.toml",
        machine
            .replacen(
                "action = \"specimen.publish\"",
                "action = \"specimen.publish\"\nnext = \"compare\"",
                1,
            )
            .replace("\"forwarded\", \"unchanged\", ", ""),
    );
    let console = Console::start(&desk, "");
    desk.until(&backlog("dossier_page", "ocr"), "t");

    desk.sql(&clock(2));
    desk.ok("submit work examples/bags");
    desk.ok("submit transfer examples/transfers/letters");
    let others = "SELECT count(*) FILTER (WHERE status = 'finished'), count(*) FROM stepwell.items
        WHERE machine IN ('zenodo', 'work', 'transfer_ingest')";
    crate::support::wait_until("the other pipelines are done", || {
        assert_eq!(
            (
                console.get("/readyz").status,
                console.api(&key, "/items?machine=work", json!(null)).0
            ),
            (200, 200)
        );
        desk.sql(others) == "6|6"
    });
    assert_eq!(desk.sql("SELECT count(dublin_core) FROM stepwell.zenodo_records"), "20");
    assert_eq!(desk.sql(&backlog("dossier_page", "ocr")), "t");
    assert_eq!(
        desk.sql(
            "SELECT count(*) FROM stepwell.items WHERE machine = 'specimen'
        AND status IN ('ready', 'running', 'waiting')"
        ),
        "20000"
    );
    // A lease that lapsed would have made the worker join again.
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.workers"), "1");
}
