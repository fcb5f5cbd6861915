//! From a real InvenioRDM into the graph.

use super::{
    bolt::{Bolt, edges_of},
    stand_in::record,
    *,
};

const SOURCES: &str = "MATCH (n:Source) RETURN n.SourceName AS line";

#[test]
fn a_record_gets_its_twelve_fields_and_eight_kinds_of_neighbour() {
    let (Some(site), Some(bolt)) = (Invenio::take(), Bolt::take()) else { return };
    let mut rich = deposit("The soil of a polder, 1990-2020: CO2 }) DETACH");
    let metadata = &mut rich["metadata"];
    metadata["creators"] = json!([
        { "person_or_org": { "type": "personal", "family_name": "Example", "given_name": "A." } },
        { "person_or_org": { "type": "organizational", "name": "Example Institute" } },
    ]);
    metadata["subjects"] = json!([{ "subject": "Clay, the Netherlands" }, { "subject": "clay" }]);
    let point = json!({ "type": "Point", "coordinates": [5.5, 52.5] });
    metadata["locations"] = json!({ "features": [{ "place": "Polder", "geometry": point }] });
    let id = site.publish_whole("2026-03-01T12:00:01.123456", rich);
    let desk = site.harvesting(&format!("source = \"Field Station's data\"\n{}", bolt.settings));
    desk.ok(RUN);

    let expected = [
        "HAS_REPO_SOURCE Field Station's data",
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
    let [concept, doi] = ["concept", "doi"].map(|field| listed(&desk, "", field).concat());
    assert_eq!(bolt.edges(), expected.map(|edge| format!("{concept} {edge}")));
    assert_eq!(
        bolt.lines("MATCH (n:SpatialEntity) RETURN n.source + ' ' + n.SpatialName AS line"),
        ["keyword Netherlands", "location Polder"]
    );
    let fields = "MATCH (d:SoilwiseDataSource)
        WHERE d.modified = datetime('2026-03-01T12:00:01.123456Z') AND d.created < d.modified
        RETURN reduce(all = d.record_id, one IN [d.doi, d.doi_url, d.publication_date,
            d.description, d.access_right, d.language, d.license, d.creators[1], d.keywords[1],
            left(d.title, 8)] | all + ' ' + one) AS line";
    let rest = "2026 <p>On clay</p> open eng cc-by-4.0 Example Institute clay The soil";
    assert_eq!(bolt.lines(fields), [format!("{id} {doi} https://doi.org/{doi} {rest}")]);
    let twin = format!("CREATE (:SoilwiseDataSource {{identifier: '{concept}'}})");
    assert!(bolt.try_lines(&twin).is_err());
}

#[test]
fn the_newest_version_wins_and_a_replay_changes_nothing() {
    let (Some(site), Some(bolt)) = (Invenio::take(), Bolt::take()) else { return };
    let desk = site.harvesting(&bolt.settings);
    let first = site.publish(1, "Soil draft");
    desk.ok(RUN);
    site.add_version(5, &first, "Soil final");
    desk.ok("run zenodo 2026-03-05");
    assert_eq!(bolt.edges(), edges_of(&site.latest()));
    desk.ok("reset zenodo --all --to list");
    desk.ok("run zenodo");
    assert_eq!(bolt.edges(), edges_of(&site.latest()));
    assert_eq!(desk.sql("SELECT sum((env ->> 'written')::int) FROM stepwell.items"), "0");
}

#[test]
fn a_version_that_a_lagging_index_lists_late_does_not_replace_the_newest() {
    let Some(bolt) = Bolt::take() else { return };
    let old = record(101, 100, "2026-03-01T12:00:00");
    let mut new = record(102, 100, "2026-03-05T12:00:00");
    new["metadata"]["languages"] = Value::Null;
    for order in [[&old, &new], [&new, &old]] {
        bolt.lines("MATCH (n) DETACH DELETE n");
        let zenodo = Zenodo::start();
        let desk = harvesting(zenodo.url(), &bolt.settings);
        for record in order {
            zenodo.state().publish(record.clone());
            desk.ok(&format!("run zenodo {:.10}", record["updated"].as_str().unwrap()));
        }
        assert_eq!(bolt.edges(), edges_of([&new]));
        let stale = "MATCH (d:SoilwiseDataSource) WHERE d.language IS NOT NULL RETURN '' AS line";
        assert!(bolt.lines(stale).is_empty());
    }
}

#[test]
fn a_repository_takes_no_node_from_another_and_keeps_its_own_under_a_new_name() {
    let Some(bolt) = Bolt::take() else { return };
    let [first, second] = [("First", 12), ("Second", 13)].map(|(name, hour)| {
        let zenodo = Zenodo::start();
        zenodo.state().publish(record(1, 10, &format!("2026-03-01T{hour}:00:01")));
        harvesting(zenodo.url(), &format!("source = '{name}'\n{}", bolt.settings))
    });
    first.ok(RUN);
    assert_has(&second.run(RUN).exits(1), "the graph has that identifier from First");
    second.run("zenodo load --rebuild").exits(1);
    second.sql("UPDATE stepwell.zenodo_records SET withdrawn_at = now()");
    second.ok("zenodo load --rebuild");
    assert_eq!(bolt.lines(SOURCES), ["First"]);

    change_settings(&first, "'First'", "'Renamed'");
    first.ok("zenodo load");
    assert_eq!(bolt.lines(SOURCES), ["Renamed"]);
}

#[test]
fn a_graph_is_filled_and_rebuilt_from_postgres_alone_and_others_data_stays() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    (1..=230).for_each(|id| zenodo.state().publish(record(id, 1000 + id, "2026-03-01T12:00:00")));
    let desk = harvesting(zenodo.url(), "");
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
        harvesting(zenodo.url(), &bolt.settings.replace("password = '", "password = 'dummy-wrong"));
    let printed = desk.run("run zenodo 2026-03-01").exits(3) + &desk.run("doctor").exits(1);
    ["stepwell resume zenodo_record load", "Neo4j: the graph at"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    assert!(!printed.contains("dummy-wrong") && stored(&desk, "") == [1]);
}

#[test]
fn the_manuals_cypher_finds_what_changed_yesterday() {
    let (Some(site), Some(bolt)) = (Invenio::take(), Bolt::take()) else { return };
    let day = |back| (chrono::Utc::now() - chrono::TimeDelta::days(back)).date_naive();
    for back in 0..3 {
        site.publish(format!("{}T00:00:09", day(back)), &format!("Soil {back}"));
    }
    site.harvesting(&bolt.settings).ok(&format!("run zenodo {}..{}", day(2), day(0)));
    let manual = include_str!("../../../docs/zenodo.md");
    let cypher = manual.split("```cypher\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(bolt.lines(&cypher.replace("AS title", "AS line")), ["Soil 1"]);
}
