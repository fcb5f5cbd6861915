//! With no broker and no DiSSCo.

use super::*;
use crate::support::{Running, console::Console, own_file};

#[test]
fn the_examples_second_harvest_forwards_only_what_changed() {
    let desk = Desk::new();
    let counts = |name| {
        desk.ok(&format!(
            "run specimen {}",
            own_file(&format!("examples/specimens/{name}.jsonl")).display()
        ));
        let Forwarded { specimens, media, mas } = forwarded(&desk);
        [specimens.len(), media.len(), mas.len()]
    };
    assert_eq!(["monday", "monday", "tuesday"].map(counts), [[4, 0, 0], [0, 0, 0], [1, 1, 1]]);

    desk.write("stepwell.toml", "[specimen]");
    let console = Console::start(&desk, "");
    let series = r#"stepwell_specimen_events_total{source="https://hdl.handle.net/TEST/herbarium",verdict="new"} 4"#;
    assert!(!console.get("/metrics").says(200, "stepwell_items").body.contains("source="));
    desk.ok("users add monitor --role viewer");
    let scrape = console.request(reqwest::Method::GET, "/metrics");
    console.send(scrape.bearer_auth(desk.ok("users api-key monitor").trim())).says(200, series);
    console.user("viewer").get("/specimens").says(200, "TEST/herbarium");

    // The baseline outlasts the items.
    desk.sql(
        "UPDATE stepwell.items SET fence = fence + 1, updated_at = now() - interval '11 minutes'",
    );
    drop(console);
    let _worker = desk.start("worker");
    desk.until(
        "SELECT (SELECT count(*) FROM stepwell.items) + (SELECT count(*)
        FROM stepwell.attachments)",
        "0",
    );
    assert_eq!(counts("tuesday"), [0, 0, 1]);
}

#[test]
fn everything_is_forwarded_once_on_request() {
    let desk = Desk::new();
    let event = versioned("A", 0, &["m1"]);
    check(&desk, &[&event]);
    assert_has(&desk.ok("specimens forward-all --source another"), "No event has come from it");
    assert_eq!(check(&desk, &[&event]), whole(&[]));
    desk.ok("specimens forward-all");
    assert_eq!([(); 2].map(|()| check(&desk, &[&event])), [whole(&[&event]), whole(&[])]);
}

#[test]
fn text_that_postgres_refuses_goes_through_unchanged() {
    let event = |id: &str, text| {
        specimen("ID", json!({"r": "TEXT"}), [])
            .to_string()
            .replace("\"ID\"", id)
            .replace("TEXT", text)
            + "\n"
    };
    let events = [
        ("\"A\"", r"x\u0000y"),
        ("\"B\"", r"\ud800"),
        (r#""C\u0000""#, ""),
        ("\"D\"", r"x\\u0000y"),
    ];
    let events = events.map(|(id, text)| event(id, text));
    for desk in [Desk::new(), dissco_desk()] {
        desk.write("events.jsonl", events.concat());
        desk.ok("run specimen events.jsonl");
        let written = desk.read("forwarded/specimens.jsonl");
        assert!(
            written.lines().count() == 4 && events.iter().all(|event| written.contains(event)),
            "{written}"
        );
    }
}

#[test]
fn a_malformed_event_fails_alone_and_keeps_its_bytes() {
    let desk = Desk::new();
    let event = versioned("A", 0, &[]);
    let mut no_uri = versioned("A", 1, &["m1"]);
    no_uri["digitalMediaEvents"][0]["digitalMedia"]["ods:attributes"] = json!({});
    let deep = specimen("B", (0..40).fold(json!(0), |inner, _| json!([inner])), []);
    desk.write("events.jsonl", format!("{no_uri}\n{{\"cut\nnull\n{{}}\n{deep}\n{event}\n"));
    desk.run("run specimen events.jsonl").exits(1);
    assert_eq!(forwarded(&desk), whole(&[&event]));
    let failed =
        desk.sql("SELECT status_message FROM stepwell.items WHERE status = 'failed' ORDER BY id");
    let causes = [
        "media event 1: missing field `ac:accessURI`",
        "EOF",
        "null",
        "digitalSpecimenWrapper",
        "32 deep",
    ];
    assert_eq!(failed.lines().count(), causes.len(), "{failed}");
    failed.lines().zip(causes).for_each(|(message, cause)| assert_has(message, cause));
    let key = desk.sql("SELECT key FROM stepwell.items WHERE key LIKE '%events.jsonl:2'");
    assert_eq!(desk.ok(&format!("specimens event {key}")), "{\"cut");
    desk.ok(&format!("redact specimen {key}"));
    assert_has(&desk.run(&format!("specimens event {key}")).exits(1), "erased");
}

#[test]
fn a_file_is_read_however_it_was_saved_and_half_a_line_of_output_is_mended() {
    let desk = Desk::new();
    let event = versioned("Å", 0, &[]);
    desk.write("forwarded/specimens.jsonl", "{\"half");
    assert_eq!(check(&desk, &[&event]), whole(&[&event]));
    let saved = format!("\u{FEFF}\r\n{event}\r\n\r\n");
    desk.write("a.jsonl", &saved);
    desk.write("b.jsonl", saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    desk.write("c.jsonl.gz", rabbit::zipped(&event));
    desk.ok("run specimen a.jsonl b.jsonl c.jsonl.gz");
    assert_eq!(
        (forwarded(&desk), &desk.json("specimens counts")[0]["unchanged"]),
        (whole(&[]), &json!(3))
    );
    desk.write("long.jsonl", format!("{}\n{}", "x".repeat(17 << 20), versioned("B", 0, &[])));
    assert_has(&desk.run("run specimen long.jsonl").exits(1), "line 1 has more than 16 MB");
    assert_eq!(forwarded(&desk).specimens.len(), 1);
    desk.write("array.json", json!([event]).to_string());
    assert_has(&desk.run("run specimen array.json").exits(1), "jq -c");
}

#[test]
fn a_file_in_another_encoding_is_read_once_that_is_named() {
    let desk = Desk::new();
    let event = versioned("Å", 0, &[]);
    desk.write("events.jsonl", event.to_string().chars().map(|c| c as u8).collect::<Vec<_>>());
    assert_has(
        &desk.run("run specimen events.jsonl").exits(1),
        "line 1 is not UTF-8; save the file as UTF-8, or name",
    );
    desk.ok("run specimen events.jsonl --encoding windows-1252");
    assert_eq!(forwarded(&desk), whole(&[&event]));
}

#[test]
fn a_write_that_finds_no_room_leaves_no_line_to_be_doubled() {
    let desk = Desk::new();
    desk.ok("db migrate");
    let machine = desk.ok("machines show specimen");
    desk.write("state_machines/specimen.toml", machine.replace("retries = 30", "retries = 0"));
    let events: Vec<Value> =
        (0..100).map(|number| versioned(&format!("S{number}"), 0, &[])).collect();
    desk.write("events.jsonl", lines(&Vec::from_iter(&events)));
    // A limit on the size of files cuts a write short just as a full disk does.
    let mut limited = desk.shell("trap '' XFSZ; ulimit -f 20; stepwell run specimen events.jsonl");
    assert_has(&Running::start(&mut limited).finish().exits(1), "specimens.jsonl`: File too large");
    desk.ok("retry specimen");
    desk.ok("run specimen");
    assert_eq!(forwarded(&desk).specimens.len(), 100);
}

#[test]
fn lines_that_a_full_database_could_not_record_are_not_doubled() {
    let desk = Desk::new();
    let [a, b, c] = ["A", "B", "C"].map(|id| versioned(id, 0, &[]));
    desk.write("events.jsonl", lines(&[&a]));
    desk.ok("run specimen events.jsonl");
    desk.sql(
        "CREATE SEQUENCE tries;
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('tries') <= 2 THEN RAISE disk_full USING MESSAGE = 'No space left on \
             device'; END IF;
             RETURN NULL;
         END $$;
         CREATE TRIGGER fill BEFORE INSERT ON stepwell.specimen_messages EXECUTE FUNCTION fill()",
    );
    let mut written = check(&desk, &[&b, &c]).specimens;
    written.sort_by_key(Value::to_string);
    assert_eq!(written, [a, b, c]);
    assert_eq!(desk.sql("SELECT bool_or(error LIKE '%No space left%') FROM stepwell.history"), "t");
}
