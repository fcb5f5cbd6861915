//! From a real InvenioRDM into Postgres, with no graph.

use super::{invenio::TOKEN, *};
use crate::support::console::Console;

/// The stored record with this title.
fn stored_as(desk: &Desk, title: &str) -> Value {
    let records = desk.json("zenodo records --all");
    records.as_array().unwrap().iter().find(|record| record["title"] == title).unwrap().clone()
}

#[track_caller]
fn assert_fields(found: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(found[field], *value, "{field}");
    }
}

#[test]
fn a_day_is_stored_with_all_its_fields_and_nothing_of_other_days() {
    let Some(site) = Invenio::take() else { return };
    site.publish("2026-02-28T23:59:59.999999", "Soil before");
    site.publish("2026-03-01T00:00:00", "Soil at dawn");
    site.publish("2026-03-02T00:00:00", "Soil after");
    site.publish(1, "Stars");
    let mut rich = deposit("Soil ü 土");
    let metadata = &mut rich["metadata"];
    metadata["creators"] = json!([{
        "person_or_org": {
            "type": "personal", "family_name": "Example", "given_name": "A.",
            "identifiers": [
                { "scheme": "orcid", "identifier": "0000-0002-1825-0097" },
                { "scheme": "gnd", "identifier": "gnd:4079154-3" },
            ],
        },
        "affiliations": [{ "name": "Field Station" }, { "name": "Second" }],
    }]);
    metadata["rights"] = json!([{ "id": "cc0-1.0" }, { "id": "mit" }]);
    metadata["languages"] = json!([{ "id": "nld" }, { "id": "eng" }]);
    metadata["resource_type"] = json!({ "id": "publication-article" });
    metadata["publication_date"] = "1993/1995".into();
    let id = site.publish_whole("2026-03-01T23:59:59.999999", rich);

    let desk = site.harvesting("");
    assert_has(&desk.ok(RUN), "2 records listed");
    assert_eq!(titles(&desk), ["Soil at dawn", "Soil ü 土"]);
    assert_eq!(listed(&desk, "--modified 2026/3/1", "id").len(), 2);
    assert_eq!(listed(&desk, "--modified 2026-03-02", "id").len(), 0);

    let found = stored_as(&desk, "Soil ü 土");
    let live = site.latest().into_iter().find(|record| record["id"] == id).unwrap();
    let doi = live["pids"]["doi"]["identifier"].as_str().unwrap();
    let expected = json!({
        "id": id,
        "concept": live["parent"]["id"],
        "modified": "2026-03-01T23:59:59.999999+00:00",
        "doi": doi,
        "doi_url": format!("https://doi.org/{doi}"),
        "publication_date": "1993/1995",
        "description": "<p>On clay</p>",
        "access_right": "open",
        "keywords": ["cores", "plot Soil ü 土"],
        "language": "nld",
        "license": "cc0-1.0",
        "resource_type": "publication",
        "creators": [{
            "name": "Example, A.", "affiliation": "Field Station",
            "orcid": "0000-0002-1825-0097", "gnd": "4079154-3",
        }],
    });
    assert_fields(&found, expected);
    let created = |record: &Value| {
        chrono::DateTime::parse_from_rfc3339(record["created"].as_str().unwrap()).unwrap()
    };
    assert_eq!(created(&found), created(&live));
    assert_has(found["dublin_core"].as_str().unwrap(), &format!("oai:repository.example:{id}"));

    let console = Console::start(&desk, "--no-worker");
    let mut viewer = console.user("viewer");
    viewer.get("/zenodo").says(200, &id);
    let older = viewer.get(&format!("/zenodo?after={id}")).body;
    assert!(older.contains("Soil at dawn") && !older.contains(doi));
}

#[test]
fn polygons_closed_files_and_bare_records_are_stored_too() {
    let Some(site) = Invenio::take() else { return };
    let ring = json!([[5.0, 51.0], [6.0, 51.0], [6.0, 52.0], [5.0, 51.0]]);
    let mut placed = deposit("Soil in places");
    placed["metadata"]["locations"] = json!({ "features": [
        { "place": "Polder", "geometry": { "type": "Polygon", "coordinates": [ring] } },
        { "description": "Pits", "geometry": { "type": "MultiPoint", "coordinates": [ring[0]] } },
        { "geometry": { "type": "Point", "coordinates": [5.5, 52.5] } },
    ] });
    site.publish_whole(1, placed);
    for (title, embargo) in [("Soil, closed", false), ("Soil, not yet", true)] {
        let mut closed = deposit(title);
        closed["files"]["enabled"] = true.into();
        closed["access"]["files"] = "restricted".into();
        if embargo {
            closed["access"]["embargo"] = json!({ "active": true, "until": "2999-01-01" });
        }
        site.publish_whole(1, closed);
    }
    let mut bare = deposit("Soil, bare");
    bare["pids"] = json!({});
    bare["metadata"]["rights"] = json!([{ "title": { "en": "Ask us" } }]);
    for field in ["description", "languages", "subjects"] {
        bare["metadata"].as_object_mut().unwrap().remove(field);
    }
    site.publish_whole(1, bare);

    let desk = site.harvesting("");
    desk.ok(RUN);
    let locations = json!([
        { "place": "Polder", "description": null, "lat": null, "lon": null },
        { "place": null, "description": "Pits", "lat": null, "lon": null },
        { "place": null, "description": null, "lat": 52.5, "lon": 5.5 },
    ]);
    assert_eq!(stored_as(&desk, "Soil in places")["locations"], locations);
    assert_eq!(stored_as(&desk, "Soil, closed")["access_right"], "restricted");
    assert_eq!(stored_as(&desk, "Soil, not yet")["access_right"], "embargoed");
    assert_fields(
        &stored_as(&desk, "Soil, bare"),
        json!({ "doi": null, "doi_url": null, "license": null, "language": null, "keywords": [] }),
    );
    assert_eq!(desk.sql("SELECT count(dublin_core) FROM stepwell.zenodo_current"), "4");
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
    assert_has(
        &desk.run("check").exits(2),
        "stepwell.toml:3: the repository would misread this query",
    );
}

#[test]
fn a_deleted_version_is_marked_and_gives_way_to_the_one_before() {
    let Some(site) = Invenio::take() else { return };
    let desk = site.harvesting("");
    let [kept, lost] = ["Soil kept", "Soil lost"].map(|title| site.publish(1, title));
    desk.ok(RUN);
    let mistake = site.add_version(2, &kept, "Soil kept, by mistake");
    let lost_too = site.add_version(2, &lost, "Soil lost too");
    desk.ok("run zenodo 2026-03-02");
    assert_eq!(titles(&desk), ["Soil kept, by mistake", "Soil lost too"]);

    for id in [&mistake, &lost_too, &lost] {
        site.delete(3, id);
    }
    assert_has(&desk.ok("run zenodo 2026-03-03"), "3 withdrawn");
    assert_eq!(titles(&desk), ["Soil kept"]);
    assert_eq!(stored_as(&desk, "Soil kept, by mistake")["withdrawn_why"], "spam");
}

#[test]
fn a_record_that_is_restricted_after_it_was_listed_is_withdrawn() {
    let Some(site) = Invenio::take() else { return };
    site.publish(1, "Soil for all");
    let id = site.publish(1, "Soil for now");
    let desk = site.harvesting("");
    desk.ok("pause zenodo_record");
    desk.run(RUN).exits(3);
    site.restrict(2, &id);
    desk.ok("resume zenodo_record");
    desk.ok(RUN);
    assert_eq!(titles(&desk), ["Soil for all"]);
    assert_eq!(stored_as(&desk, "Soil for now")["withdrawn_why"], "no longer public");
}

#[test]
fn a_token_brings_in_none_of_its_owners_restricted_records() {
    let Some(site) = Invenio::take() else { return };
    let [secret, listed_again, rechecked, _] =
        ["Soil 1", "Soil 2", "Soil 3", "Soil for all"].map(|title| site.publish(1, title));
    site.restrict(1, &secret);
    let desk = site.harvesting(TOKEN);
    desk.ok(RUN);
    assert_eq!(titles(&desk), ["Soil 2", "Soil 3", "Soil for all"]);
    site.restrict(3, &listed_again);
    site.restrict(9, &rechecked);
    desk.ok("run zenodo 2026-03-03");
    assert_eq!(titles(&desk), ["Soil for all"]);
    assert!(!desk.ok("zenodo records --all").contains("secret"));
}

#[test]
fn a_day_harvested_before_it_was_over_is_harvested_again() {
    let Some(site) = Invenio::take() else { return };
    site.publish(1, "Soil of another day");
    let desk = site.harvesting("");
    assert_has(&desk.ok("run zenodo today"), "before the day was over");
    let today = desk.sql("SELECT key FROM stepwell.items");
    site.publish(format!("{today}T00:00:01"), "Soil 1");
    desk.ok(&format!("run zenodo {today}"));
    site.publish(format!("{today}T00:00:02"), "Soil 2");
    desk.sql(&format!(
        "CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz RETURN \
         timestamptz '{today} 02:00Z' + interval '1 day'"
    ));
    desk.ok("worker --until-idle");
    assert_eq!(titles(&desk), ["Soil 1", "Soil 2"]);
}

#[test]
fn validation_stores_its_figures_and_fails_when_records_have_gone_missing() {
    let Some(site) = Invenio::take() else { return };
    let [id, ..] = ["Soil 1", "Soil 2", "Soil 3"].map(|title| site.publish(1, title));
    let desk = site.harvesting("");
    desk.ok(RUN);
    desk.sql(&format!(
        "DELETE FROM stepwell.zenodo_records WHERE id = '{id}';
         UPDATE stepwell.items SET state = 'validate' WHERE machine = 'zenodo'"
    ));
    let printed = desk.run(RUN).exits(1);
    assert_has(&printed, "only 2 of the day's 3 records");
    assert_has(&printed, "have fallen from 3 to 2");
    desk.ok("reset zenodo 2026-03-01 --to list");
    desk.ok(RUN);
    let figures = "SELECT figures ->> 'stored', figures ->> 'without_dublin_core',
        cardinality(broken) FROM stepwell.zenodo_validations ORDER BY id";
    assert_eq!(desk.sql(figures), "3|0|0\n2|0|2\n3|0|0");
}
