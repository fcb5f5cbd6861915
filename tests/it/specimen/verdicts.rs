//! Verdicts against DiSSCo's tables.

use super::*;

const NOTHING: Forwarded = Forwarded { specimens: Vec::new(), media: Vec::new(), mas: Vec::new() };

#[test]
fn each_event_gets_the_same_verdict_alone_and_beside_the_others() {
    let newer = |uri| medium(uri, json!({"format": "image/png"}));
    let mut foreign = versioned("I", 0, &[]);
    foreign["digitalSpecimenWrapper"]["ods:attributes"]["ods:sourceSystemID"] = "another".into();
    let mut stamped = versioned("J", 0, &[]);
    stamped["digitalSpecimenWrapper"]["ods:attributes"]["dcterms:modified"] = "now".into();
    stamped.as_object_mut().unwrap().retain(|name, _| name == "digitalSpecimenWrapper");
    let v0 = json!({"v": 0});
    // What is stored, what comes in, whether that goes on whole, and what is touched.
    let cases = [
        (versioned("other", 0, &[]), versioned("A", 0, &["a"]), true, ""),
        (versioned("B", 0, &["b"]), versioned("B", 1, &["b"]), true, ""),
        (versioned("C", 0, &["c"]), versioned("C", 0, &["c", "c2"]), true, ""),
        (versioned("D", 0, &["d", "m1"]), versioned("D", 0, &["d"]), true, ""),
        (versioned("E", 0, &["e", "m1"]), versioned("E", 0, &[]), true, ""),
        (versioned("F", 0, &["f", "m1"]), versioned("F", 0, &["m1", "f"]), false, "F f m1"),
        (versioned("G", 0, &[]), versioned("G", 0, &[]), false, "G"),
        (
            versioned("H", 0, &["h", "h2"]),
            specimen("H", v0, [image("h"), newer("h2")]),
            false,
            "H h",
        ),
        (versioned("I", 0, &[]), foreign, true, ""),
        (versioned("J", 0, &[]), stamped, false, "J"),
        (versioned("K", 0, &[]), forced(versioned("K", 1, &[]), &["ocr"]), true, ""),
        (versioned("L&#38;M", 0, &[]), versioned("L&M", 0, &[]), true, ""),
        (
            versioned("N", 0, &["http://example.org/1"]),
            versioned("N", 0, &["https://example.org/1"]),
            true,
            "",
        ),
    ];
    let [alone, together] = [(); 2].map(|()| dissco_desk());
    for desk in [&alone, &together] {
        process(desk, &cases.each_ref().map(|case| &case.0));
        desk.sql("UPDATE digital_specimen SET deleted = now() WHERE id = 'TEST/G'");
        desk.sql("UPDATE digital_media_object SET source_system_id = NULL WHERE id = 'TEST/f'");
    }
    let rest = "SELECT md5(string_agg((to_jsonb(s) - 'last_checked')::text, '' ORDER BY id))
        FROM digital_specimen s";
    let before = together.sql(rest);
    let mut all = NOTHING;
    for (_, event, is_whole, rows) in &cases {
        let mut found = check(&alone, &[event]);
        assert_eq!(
            (found.specimens.first(), &*touched(&alone)),
            (is_whole.then_some(event), *rows),
            "{event}"
        );
        all.specimens.append(&mut found.specimens);
        all.media.append(&mut found.media);
        assert_eq!(found, NOTHING);
    }
    assert_eq!(all.media, [newer("h2")]);
    let mut found = check(&together, &cases.each_ref().map(|case| &case.1));
    found.specimens.sort_by_key(|event| {
        event["digitalSpecimenWrapper"]["ods:normalisedPhysicalSpecimenID"].to_string()
    });
    assert_eq!((found, &*touched(&together), together.sql(rest)), (all, "F G H J f h m1", before));
    let counts = json!({"source": SOURCE, "new": 2, "changed": 6, "media_only": 1, "unchanged": 3});
    assert_eq!(together.json("specimens counts")[1], counts);
}

#[test]
fn a_forced_object_gets_one_request_for_each_service_though_two_specimens_share_it() {
    let desk = dissco_desk();
    desk.write("stepwell.toml", format!("[specimen]\nagent_id = '{AGENT}'"));
    let shared = |id| specimen(id, json!({"v": 0}), [forced(image("m1"), &["crop"])]);
    process(&desk, &[&shared("A"), &shared("B")]);
    let found = check(&desk, &[&shared("A"), &shared("B")]);
    assert_eq!(found, Forwarded { mas: vec![request("crop", "m1", "MEDIA_OBJECT")], ..NOTHING });
    assert_eq!(touched(&desk), "A B m1");

    let found = check(&desk, &[&forced(versioned("A", 0, &["m1"]), &["geo", "taxa", "geo"])]);
    assert_eq!(found.mas, ["geo", "taxa"].map(|service| request(service, "A", "DIGITAL_SPECIMEN")));

    let changed = |id| specimen(id, json!({"v": 0}), [forced(medium("m1", json!({})), &["crop"])]);
    let found = check(&desk, &[&changed("A"), &changed("B")]);
    assert_eq!(
        found,
        Forwarded { media: vec![changed("A")["digitalMediaEvents"][0].clone()], ..NOTHING }
    );
}

#[test]
fn the_order_of_keys_and_the_spelling_of_numbers_are_no_change() {
    let desk = dissco_desk();
    let event = specimen("A", "ORIGINAL".into(), []).to_string();
    let with = |original| event.replace("\"ORIGINAL\"", original);
    desk.sql(&format!("SELECT process('{}')", with(r#"{"a":1,"bb":2,"n":1.0E7}"#)));
    desk.write("events.jsonl", with(r#"{"n":1.0E7,"bb":2,"a":1}"#));
    desk.ok("run specimen events.jsonl");
    assert_eq!((forwarded(&desk), &*touched(&desk)), (NOTHING, "A"));
}

#[test]
fn one_specimens_events_keep_their_order_and_a_revert_is_not_dropped() {
    let desk = dissco_desk();
    let [old, new, newest] = [0, 1, 2].map(|version| versioned("A", version, &[]));
    process(&desk, &[&old]);
    assert_eq!(check(&desk, &[&new, &new, &newest, &old]), whole(&[&new, &newest, &old]));
    assert_eq!(check(&desk, &[&old]), NOTHING);
    // The processor may have failed, so what it lacks is sent again.
    assert_eq!([(); 2].map(|()| check(&desk, &[&new])), [whole(&[&new]), whole(&[&new])]);
}

#[test]
fn a_media_original_that_the_processor_found_equal_is_not_sent_for_ever() {
    let desk = dissco_desk();
    process(&desk, &[&versioned("A", 0, &["m1"])]);
    let event = specimen("A", json!({"v": 0}), [medium("m1", json!({"unmapped": 1}))]);
    // Neither the answer to another specimen with this image counts, nor Stepwell's own touch for
    // it.
    let other = versioned("B", 0, &["m1"]);
    process(&desk, &[&other]);
    let beside_the_other = |()| {
        let sent = check(&desk, &[&event, &other]).media.len();
        desk.sql(
            "UPDATE digital_media_object SET last_checked = date_trunc('milliseconds', now())",
        );
        sent
    };
    assert_eq!([(); 4].map(beside_the_other), [2; 4]);
    let after_a_touch = |()| {
        desk.sql(
            "UPDATE digital_media_object SET last_checked = date_trunc('milliseconds',
            now()) + '7 us'",
        );
        check(&desk, &[&event]).media.len()
    };
    assert_eq!([(); 4].map(after_a_touch), [1; 4]);
    let after_an_answer = |()| {
        desk.sql(
            "UPDATE digital_media_object SET last_checked = date_trunc('milliseconds', now())",
        );
        check(&desk, &[&event]).media.len()
    };
    assert_eq!([(); 3].map(after_an_answer), [1, 1, 0]);
    assert_eq!(check(&desk, &[&event]), NOTHING);
}

#[test]
fn odd_rows_fail_only_their_own_event_and_a_late_retry_undoes_nothing() {
    let desk = dissco_desk();
    let [a, b, newer] = [versioned("A", 1, &[]), versioned("B", 0, &[]), versioned("A", 0, &[])];
    process(&desk, &[&versioned("A", 0, &[]), &b]);
    desk.sql(&format!("INSERT INTO digital_specimen VALUES ('twin', 'A', '{SOURCE}')"));
    desk.sql("UPDATE digital_specimen SET data = NULL, original_data = NULL WHERE id = 'TEST/B'");
    desk.write("events.jsonl", lines(&[&a, &b]));
    assert_has(&desk.run("run specimen events.jsonl").exits(1), "more than one row");
    assert_eq!(forwarded(&desk), whole(&[&b]));

    desk.sql("DELETE FROM digital_specimen WHERE id = 'twin'");
    assert_eq!(check(&desk, &[&newer]), NOTHING);
    desk.ok("retry specimen");
    assert_has(&desk.ok("run specimen"), "superseded");
    assert_eq!(forwarded(&desk), NOTHING);
}

#[test]
fn another_database_needs_few_rights_and_doctor_names_what_it_lacks() {
    let desk = Desk::new();
    let other = dissco_desk();
    let event = versioned("A", 0, &["m1"]);
    process(&other, &[&event]);
    other.sql(
        "DROP INDEX by_key; CREATE ROLE checker; GRANT SELECT ON ALL TABLES IN SCHEMA public \
        TO checker",
    );
    desk.write(
        "stepwell.toml",
        format!("[specimen]\ndatabase_url = '{}&options=-c%20role%3Dchecker'", other.url()),
    );
    desk.ok("db migrate");
    let advice = |table| format!("GRANT SELECT, UPDATE (last_checked) ON {table} TO checker");
    for table in ["digital_specimen", "digital_media_object"] {
        assert_has(&desk.run("doctor").exits(1), &advice(table));
        other.sql(&advice(table));
    }
    assert_has(
        &desk.run("doctor").exits(1),
        "CREATE INDEX CONCURRENTLY ON digital_specimen (physical_specimen_id)",
    );
    assert_eq!((check(&desk, &[&event]), &*touched(&other)), (NOTHING, "A m1"));

    other.sql("REVOKE ALL ON digital_specimen FROM checker");
    desk.run("run specimen events.jsonl").exits(3);
    assert_has(&desk.run("doctor").exits(1), "a step paused itself");
}

/// A specimen with this version of the image `m1`.
fn sharing(id: &str, version: u8) -> Value {
    specimen(id, json!({"v": 0}), [medium("m1", json!({"v": version}))])
}

fn image_versions(found: Forwarded) -> Vec<u64> {
    found
        .media
        .iter()
        .map(|event| event["digitalMedia"]["ods:originalAttributes"]["v"].as_u64().unwrap())
        .collect()
}

/// With each baseline, and the specimens A and B known with version 0 of their image.
fn desks_with_a_shared_image() -> [Desk; 2] {
    let known = [&sharing("A", 0), &sharing("B", 0)];
    let own = Desk::new();
    check(&own, &known);
    let dissco = dissco_desk();
    process(&dissco, &known);
    [own, dissco]
}

#[test]
fn a_change_to_a_shared_image_is_undone_by_the_other_specimen() {
    for desk in desks_with_a_shared_image() {
        let sent = |events: &[&Value]| image_versions(check(&desk, events));
        assert_eq!(sent(&[&sharing("A", 1)]), [1]);
        assert_eq!([(); 2].map(|()| sent(&[&sharing("B", 0)])), [vec![0], vec![]]);
        assert_eq!(sent(&[&sharing("A", 2), &sharing("B", 0)]), [2, 0]);

        let whole_change = specimen("A", json!({"v": 1}), [medium("m1", json!({"v": 3}))]);
        assert_eq!(check(&desk, &[&whole_change]), whole(&[&whole_change]));
        assert_eq!(sent(&[&sharing("B", 0)]), [0]);
    }
}

#[test]
fn a_change_to_a_shared_image_that_was_overtaken_does_not_have_the_last_word() {
    for desk in desks_with_a_shared_image() {
        // The change waits for its specimen's first event, so B's is judged before it.
        let found = check(&desk, &[&sharing("A", 0), &sharing("A", 1), &sharing("B", 0)]);
        assert_ne!(image_versions(found).last(), Some(&1));
        assert_eq!(image_versions(check(&desk, &[&sharing("A", 1)])), [1]);
    }
}
