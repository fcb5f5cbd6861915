use serde_json::{Value, json};

use super::{
    bolt::{Bolt, edges_of},
    stand_in::{answer, record},
    *,
};
use crate::support::{assert_has, test_data};

#[test]
fn a_record_gets_its_twelve_fields_and_eight_kinds_of_neighbour() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    let mut rich = record(1, 10, "2026-03-01T12:00:00.123456");
    let metadata = &mut rich["metadata"];
    metadata["title"] = "The soil of a polder, 1990-2020: CO2 }) DETACH".into();
    metadata["creators"] =
        json!([{ "name": "Example, A.", "orcid": "0000" }, { "name": "Example Institute" }]);
    metadata["keywords"] = json!(["Clay, the Netherlands", "clay"]);
    metadata["locations"] =
        json!([{ "place": "Polder", "lat": 52.5, "lon": 5.5 }, { "lat": [[1, 2]] }]);
    zenodo.state().publish(rich);
    let desk = harvesting(&zenodo, &bolt.settings);
    desk.ok("run zenodo 2026-03-01");

    let expected = [
        "HAS_REPO_SOURCE Zenodo",
        "HAS_SUBJECT clay",
        "HAS_SUBJECT the netherlands",
        "HAS_TITLE The soil of a polder, 1990-2020: CO2 }) DETACH",
        "HAS_TITLE_KEYWORDS co2",
        "HAS_TITLE_KEYWORDS detach",
        "HAS_TITLE_KEYWORDS polder",
        "HAS_TITLE_KEYWORDS soil",
        "IS_CREATED_BY Example Institute",
        "IS_CREATED_BY Example, A.",
        "IS_LOCATED_AT Netherlands",
        "IS_LOCATED_AT Polder",
        "PUBLISHED_ON 2026",
        "TYPE_OF_DATASOURCE dataset",
    ];
    assert_eq!(bolt.edges(), expected.map(|edge| format!("10 {edge}")));
    assert_eq!(
        bolt.lines("MATCH (n:SpatialEntity) RETURN n.source + ' ' + n.SpatialName AS line"),
        ["keyword Netherlands", "location Polder"]
    );
    let fields = "MATCH (d:SoilwiseDataSource) WHERE d.modified = \
        datetime('2026-03-01T12:00:00.123456Z') AND d.created < d.modified
        RETURN d.doi + ' ' + d.doi_url + ' ' + d.publication_date + ' ' + d.description + ' ' + \
        d.access_right + ' ' + d.language
            + ' ' + d.license + ' ' + d.creators[1] + ' ' + d.keywords[1] + ' ' + left(d.title, \
            8) AS line";
    let values = "10.5281/zenodo.1 https://doi.org/10.5281/zenodo.1 2026 <p>On soil</p> open eng \
        cc-by-4.0 Example Institute clay The soil";
    assert_eq!(bolt.lines(fields), [values]);
    assert!(bolt.try_lines("CREATE (:SoilwiseDataSource {identifier: '10'})").is_err());
}

#[test]
fn the_newest_version_wins_in_either_order_and_a_replay_changes_nothing() {
    let Some(bolt) = Bolt::take() else { return };
    let old = record(101, 100, "2026-03-01T12:00:00");
    let mut new = record(102, 100, "2026-03-05T12:00:00");
    new["metadata"]["language"] = Value::Null;
    for order in [[&old, &new], [&new, &old]] {
        bolt.lines("MATCH (n) DETACH DELETE n");
        let zenodo = Zenodo::start();
        let desk = harvesting(&zenodo, &bolt.settings);
        for record in order {
            zenodo.state().publish(record.clone());
            desk.ok(&format!("run zenodo {:.10}", record["modified"].as_str().unwrap()));
        }
        assert_eq!(bolt.edges(), edges_of([&new]));
        assert!(
            bolt.lines(
                "MATCH (d:SoilwiseDataSource) WHERE d.language IS NOT NULL RETURN 'stale' AS line"
            )
            .is_empty()
        );
        desk.ok("reset zenodo --all --to list");
        desk.ok("run zenodo");
        assert_eq!(bolt.edges(), edges_of([&new]));
        assert_eq!(desk.sql("SELECT sum((env ->> 'written')::int) FROM stepwell.items"), "0");
    }
}

#[test]
fn a_graph_is_filled_and_rebuilt_from_postgres_alone_and_others_data_stays() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    (1..=230).for_each(|id| zenodo.state().publish(record(id, 1000 + id, "2026-03-01T12:00:00")));
    let desk = harvesting(&zenodo, "");
    desk.ok("run zenodo 2026-03-01");
    assert_has(&desk.run("zenodo load").exits(2), "add [neo4j]");
    let requests = zenodo.requests("").len();
    let expected = edges_of(zenodo.state().latest());
    desk.write("stepwell.toml", desk.read("stepwell.toml") + "\n" + &bolt.settings);
    assert_has(&desk.ok("zenodo load"), "230 written");
    assert_eq!(bolt.edges(), expected);

    bolt.lines("MATCH (:SoilwiseDataSource {identifier: '1007'})-[r:HAS_REPO_SOURCE]->() DELETE r");
    bolt.lines(
        "MATCH (d:SoilwiseDataSource {identifier: '1008'}) CREATE (d)-[:CURATED_AS]->(:Note \
         {identifier: 'theirs'})",
    );
    desk.ok("reset zenodo --all --to validate");
    assert_has(
        &desk.run("run zenodo").exits(1),
        "only 229 of the day's 230 records are found in the graph",
    );
    desk.ok("zenodo load --rebuild");
    desk.ok("retry zenodo");
    desk.ok("run zenodo");
    let (theirs, ours): (Vec<_>, Vec<_>) =
        bolt.edges().into_iter().partition(|edge| edge.contains("CURATED_AS"));
    assert_eq!((theirs.len(), ours, zenodo.requests("").len()), (1, expected, requests));
}

#[test]
fn a_wrong_password_pauses_the_loading_and_the_doctor_names_it() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    zenodo.state().publish(record(1, 10, "2026-03-01T12:00:00"));
    let desk =
        harvesting(&zenodo, &bolt.settings.replace("password = '", "password = 'dummy-wrong"));
    let printed = desk.run("run zenodo 2026-03-01").exits(3) + &desk.run("doctor").exits(1);
    ["stepwell resume zenodo_record load", "Neo4j: the graph at"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    assert!(!printed.contains("dummy-wrong") && stored(&desk, "") == [1]);
}

#[test]
fn the_manuals_cypher_finds_what_changed_yesterday() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    let day = |back| (chrono::Utc::now() - chrono::TimeDelta::days(back)).date_naive();
    (0..3).for_each(|back| {
        zenodo.state().publish(record(back + 1, 10 + back, &format!("{}T12:00:00", day(back))))
    });
    harvesting(&zenodo, &bolt.settings).ok(&format!("run zenodo {}..{}", day(2), day(0)));
    let manual = include_str!("../../../docs/zenodo.md");
    let cypher = manual.split("```cypher\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(bolt.lines(&cypher.replace("AS title", "AS line")), ["Soil 2"]);
}

#[test]
fn real_records_load_whole() {
    let (Some(folder), Some(bolt)) = (test_data("zenodo"), Bolt::take()) else { return };
    let read = |path: &std::path::Path| std::fs::read_to_string(path).unwrap();
    let real_export = read(&folder.join("oai/list-records-short.xml"));
    let start = real_export.find("<oai_dc:dc").unwrap();
    let end = real_export.find("</oai_dc:dc>").unwrap() + 12;
    let errors = [
        ("/api/records/3871094", 410, "410-retracted.json"),
        ("/api/records/4927605", 404, "404-pid.json"),
        ("/api/records/5244404", 500, "500-record.json"),
    ];
    let errors = errors.map(|(path, status, file)| {
        (path, answer(status, read(&folder.join("errors").join(file))))
    });
    let blocked = answer(403, read(&folder.join("errors/403-blocked.html")));
    let zenodo = Zenodo::with_hook(move |_, request| match request {
        _ if request.contains("/export/") => Some(answer(200, &real_export[start..end])),
        _ if request.contains("2026-03-04") => Some(blocked.clone()),
        _ => errors.iter().find(|(path, _)| *path == request).map(|(_, reply)| reply.clone()),
    });
    for file in
        ["records", "search"].iter().flat_map(|name| std::fs::read_dir(folder.join(name)).unwrap())
    {
        let reply: Value = serde_json::from_str(&read(&file.unwrap().path())).unwrap();
        for mut record in reply["hits"]["hits"].as_array().cloned().unwrap_or(vec![reply]) {
            record["modified"] = "2026-03-01T12:00:00+00:00".into();
            record["updated"] = "2026-03-01T12:00:00+00:00".into();
            zenodo.state().publish(record);
        }
    }
    let desk = harvesting(&zenodo, &format!("query = '*'\n{}", bolt.settings));
    desk.ok("run zenodo 2026-03-01");
    let present = "SELECT count(dublin_core), count(doi), count(description), count(language),
        count(license),
        count(*) FILTER (WHERE keywords <> '{}'), count(*) FILTER (WHERE id = 13909127)
        FROM stepwell.zenodo_current";
    assert_eq!(desk.sql(present), "97|97|85|40|96|30|1");
    let creators: usize = zenodo
        .state()
        .latest()
        .map(|record| record["metadata"]["creators"].as_array().unwrap().len())
        .sum();
    assert_eq!(
        bolt.edges().iter().filter(|edge| edge.contains(" IS_CREATED_BY ")).count(),
        creators
    );
    assert_eq!(
        bolt.lines("MATCH (n:SpatialEntity {source: 'location'}) RETURN n.SpatialName AS line")
            .len(),
        8
    );

    desk.ok("run zenodo 2026-03-02");
    assert_eq!(bolt.lines("MATCH (d:SoilwiseDataSource) RETURN d.identifier AS line").len(), 95);
    assert_has(&desk.run("run zenodo 2026-03-03").exits(1), "has blocked this network");
}
