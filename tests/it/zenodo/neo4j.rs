//! What only Neo4j itself shows: its locks, and a graph that others have used before.

use super::{
    bolt::{Bolt, edges_of},
    stand_in::record,
    *,
};
use crate::support::wait_until;

const NOON: &str = "2026-03-01T12:00:00";
const STATUSES: &str = "SHOW TRANSACTIONS YIELD status, currentQuery
    WHERE NOT currentQuery STARTS WITH 'SHOW' RETURN status AS line";

#[test]
fn an_abandoned_write_leaves_no_lock_behind() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    zenodo.state().publish(record(1, 10, NOON));
    let desk = harvesting(zenodo.url(), &format!("schedule = false\n{}", bolt.settings));
    desk.ok("zenodo load");
    desk.ok("submit zenodo 2026-03-01");
    let mut worker = None;
    bolt.holding("CREATE (:Source {SourceName: '127.0.0.1'})", || {
        worker = Some(desk.start("worker"));
        wait_until("the write waits for the lock", || {
            bolt.lines(STATUSES).iter().any(|status| status.starts_with("Blocked"))
        });
        desk.ok("cancel zenodo --all");
    });
    wait_until("its transaction has ended", || bolt.lines(STATUSES).is_empty());
    assert!(!worker.unwrap().has_exited());
}

#[test]
fn workers_whose_records_share_nodes_meet_in_no_deadlock() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    for id in 1..=90 {
        let noon = format!("2026-03-0{}T12:00:00", 1 + id % 3);
        zenodo.state().publish(record(id, 1000 + id, &noon));
    }
    let desk = harvesting(zenodo.url(), &format!("schedule = false\n{}", bolt.settings));
    desk.ok("submit zenodo 2026-03-01..2026-03-03");
    for worker in [(); 3].map(|()| desk.start("worker --until-idle")) {
        worker.finish().exits(0);
    }
    assert_eq!(bolt.edges(), edges_of(zenodo.state().latest()));
    let errors = "SELECT DISTINCT error FROM stepwell.history WHERE error LIKE '%graph%'";
    assert_eq!(desk.sql(errors), "");
}

#[test]
fn a_graph_with_an_index_or_duplicates_in_the_way_pauses_the_loading_and_names_the_cure() {
    let Some(bolt) = Bolt::take() else { return };
    for label in ["Creator", "Subject"] {
        bolt.lines(&format!("DROP CONSTRAINT unique_{label} IF EXISTS"));
    }
    bolt.lines("CREATE INDEX theirs FOR (n:Creator) ON (n.CreatorName)");
    bolt.lines("CREATE (:Subject {SubjectName: 'clay'}), (:Subject {SubjectName: 'clay'})");
    let zenodo = Zenodo::start();
    zenodo.state().publish(record(1, 10, NOON));
    let desk = harvesting(zenodo.url(), &bolt.settings);
    for said in [desk.run("doctor").exits(1), desk.run("run zenodo 2026-03-01").exits(3)] {
        assert_has(&said, "DROP INDEX `theirs`");
        assert_has(&said, "Subject nodes that have the same SubjectName, such as \"clay\"");
    }

    bolt.lines("DROP INDEX theirs");
    bolt.lines("MATCH (n:Subject) DELETE n");
    desk.ok("resume --all");
    desk.ok("run zenodo 2026-03-01");
    assert_eq!(bolt.edges(), edges_of(zenodo.state().latest()));
}

#[test]
fn a_record_that_the_graph_refuses_holds_up_no_other() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    (1..=6).for_each(|id| zenodo.state().publish(record(id, 10 + id, NOON)));
    let desk = harvesting(zenodo.url(), "");
    desk.ok("run zenodo 2026-03-01");
    desk.write("stepwell.toml", desk.read("stepwell.toml") + "\n" + &bolt.settings);
    let machine = desk.ok("machines show zenodo_graph").replace("retries = 14", "retries = 0");
    desk.write("state_machines/zenodo_graph.toml", machine);
    // Left in place, it would trouble the next test.
    let loaded = {
        bolt.lines("CREATE CONSTRAINT doi FOR (d:SoilwiseDataSource) REQUIRE d.doi IS UNIQUE");
        bolt.lines("CREATE (:SoilwiseDataSource {identifier: 'x', doi: '10.5281/zenodo.4'})");
        let loaded = desk.run("zenodo load");
        bolt.lines("DROP CONSTRAINT doi");
        loaded
    };
    assert_has(&loaded.exits(1), "1 record could not be loaded, such as concept 14");
    let concepts = bolt.lines("MATCH (d:SoilwiseDataSource) RETURN d.identifier AS line");
    assert_eq!(concepts, ["11", "12", "13", "15", "16", "x"]);
}

#[test]
fn doctor_names_a_database_that_is_not_there() {
    let Some(bolt) = Bolt::take() else { return };
    let desk = harvesting(Zenodo::start().url(), &format!("{}database = 'absent'", bolt.settings));
    assert_has(&desk.run("doctor").exits(1), "correct [neo4j] database");
}
