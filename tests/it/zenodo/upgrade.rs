//! A harvest that 0.1.0 stored, with numbers for ids and Zenodo's own spelling of licences.

use super::{bolt::Bolt, stand_in::record, *};
use crate::support::own_file;

const STORED: &str = "
    INSERT INTO stepwell.zenodo_records (id, concept, is_last, created, modified, doi, title,
        creators, keywords, license, locations, dublin_core, seen_on)
    SELECT id, 100 + id, true, '2026-03-01 11:59:59Z', '2026-03-01 12:00Z',
        '10.5281/zenodo.' || id, 'Soil ' || id, '[]', '{}', license, '[]', xml, '2026-03-01'
    FROM (VALUES (2, 'cc-zero', '<kept/>'), (3, 'cc-by-4.0', '<kept/>'), (10, 'mit-license', NULL))
        given (id, license, xml);
    INSERT INTO stepwell.zenodo_listings SELECT '2026-03-01', id FROM stepwell.zenodo_records;
    INSERT INTO stepwell.items (machine, key, env)
    VALUES ('zenodo_record', '10@2026-03-01T12:00:00.000000Z', '{\"id\": 10}')";

fn of_the_first_release(url: &str, settings: &str, more: &str) -> Desk {
    let desk = harvesting(url, &format!("schedule = false\nsource = 'Zenodo'\n{settings}"));
    let dump = own_file("tests/it/product/snapshots/0.1.0/database.sql");
    let dump = std::fs::read_to_string(dump).unwrap();
    desk.sql(&format!("DROP SCHEMA stepwell CASCADE; {dump}"));
    desk.sql(&format!("{STORED}; {more}"));
    desk
}

#[test]
fn its_records_items_and_nodes_get_text_ids_and_one_spelling_of_each_licence() {
    let Some(bolt) = Bolt::take() else { return };
    let zenodo = Zenodo::start();
    for id in [2, 3, 10] {
        zenodo.state().publish(record(id, 100 + id, "2026-03-01T12:00:00"));
    }
    let desk = of_the_first_release(zenodo.url(), &bolt.settings, "");
    bolt.lines(
        "CREATE (:SoilwiseDataSource {identifier: '102', record_id: 2, license: 'cc-zero',
             revision: '2@2026-03-01T12:00:00.000000Z', note: 'theirs'})",
    );
    desk.ok("db migrate");
    desk.ok("run zenodo_record");
    assert_has(&desk.ok(RUN), "3 records listed");
    assert_eq!(stored(&desk, ""), [2, 3, 10]);
    assert_eq!(listed(&desk, "", "license"), ["cc0-1.0", "cc-by-4.0", "mit"]);
    assert_eq!(zenodo.requests("as xml"), ["/api/records/10 as xml"]);
    let nodes = "MATCH (d:SoilwiseDataSource {record_id: '2'})-->(:Source {SourceName: 'Zenodo'})
        RETURN d.license + ' ' + d.note AS line";
    assert_eq!(bolt.lines(nodes), ["cc0-1.0 theirs"]);
}

#[test]
fn peoples_views_and_grants_stay_and_what_cannot_stay_is_named() {
    let theirs = r#"
        CREATE ROLE reader;
        GRANT USAGE ON SCHEMA stepwell TO reader;
        GRANT SELECT ON stepwell.zenodo_current TO reader;
        CREATE VIEW "Open ones" WITH (security_barrier) AS
            SELECT id, license FROM stepwell.zenodo_current WHERE title <> 'a; b';
        COMMENT ON VIEW "Open ones" IS 'Ours';
        CREATE VIEW counted AS SELECT count(*) FROM "Open ones", stepwell.zenodo_listings
            WHERE record_id = id;
        GRANT SELECT ON counted TO PUBLIC;
        COMMENT ON COLUMN counted.count IS 'Listed';
        CREATE VIEW hidden AS SELECT id, title FROM stepwell.zenodo_records ORDER BY modified;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;

        CREATE VIEW highest AS SELECT max(id) FROM stepwell.zenodo_records;
        CREATE VIEW newest AS SELECT title FROM stepwell.zenodo_current ORDER BY id DESC LIMIT 2;
        CREATE MATERIALIZED VIEW frozen AS TABLE stepwell.zenodo_current;
        CREATE TABLE notes (id bigint REFERENCES stepwell.zenodo_records);
        CREATE VIEW fifth AS SELECT title FROM stepwell.zenodo_records WHERE id = 5"#;
    let desk = of_the_first_release("http://127.0.0.1:1", "", theirs);
    let said = desk.run("db migrate").exits(1);
    for part in ["highest", "newest", "frozen", "notes_id_fkey", "make it again for text ids"] {
        assert_has(&said, part);
    }
    desk.sql("DROP VIEW highest, newest; DROP MATERIALIZED VIEW frozen; DROP TABLE notes");
    assert_has(&desk.run("db migrate").exits(1), "fifth");
    desk.sql("DROP VIEW fifth");
    desk.ok("db migrate");
    let read = "SET ROLE reader; SELECT (TABLE counted), count(*) FROM stepwell.zenodo_current";
    assert_eq!(desk.sql(read), "3|3");
    assert_eq!(desk.sql("SELECT has_table_privilege('reader', 'hidden', 'SELECT')"), "f");
    assert_eq!(desk.sql("SELECT col_description('counted'::regclass, 1)"), "Listed");
    let kept = "SELECT reloptions, obj_description(oid) FROM pg_class WHERE relname = 'Open ones'";
    assert_eq!(desk.sql(kept), "{security_barrier=true}|Ours");
}
