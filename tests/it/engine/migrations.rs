//! The functions that are edited in place, and binaries of different ages on one schema.

use std::path::PathBuf;

use sha2::{Digest, Sha256};
use stepwell::{App, store::Functions};

use super::*;
use crate::support::{Desk, assert_has, own_file};

/// Each folder's revision, and the digest of its files at that revision.
const REVISIONS: [(&str, i32, &str); 5] = [
    ("dossier", 2, "4f2ec8e16ff523fa"),
    ("engine", 6, "391a30b868b11f01"),
    ("specimen", 1, "8919f25d821b0d57"),
    ("work", 3, "dd0cd5461c9e35d9"),
    ("zenodo", 2, "19c158d52a7c42fc"),
];

const CLOCK: &str = "SELECT pg_get_functiondef('stepwell.schedule_clock'::regproc) LIKE '%2001%'";
const SET_CLOCK: &str = "CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz \
    RETURN timestamptz '2001-01-01Z'";

fn sorted_in(folder: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn functions_text(name: &str) -> String {
    let files = sorted_in(own_file(&format!("migrations/{name}/functions")));
    files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn a_change_to_the_functions_comes_with_a_new_revision() {
    let desk = Desk::with(NOOPS);
    for row in desk.sql("SELECT name, revision FROM stepwell.revisions").lines() {
        let (name, installed) = row.split_once('|').unwrap();
        let digest = hex::encode(&Sha256::digest(functions_text(name))[..8]);
        assert!(
            REVISIONS.contains(&(name, installed.parse().unwrap(), &digest)),
            "the functions of {name} have changed: raise their revision, and note it here with the \
             digest {digest}"
        );
    }
}

#[test]
fn every_function_trigger_and_view_is_in_the_editable_files() {
    let desk = Desk::with(NOOPS);
    let text = REVISIONS.map(|(name, ..)| functions_text(name)).concat();
    let objects = desk.sql(
        "SELECT 'FUNCTION stepwell.' || proname || '(' FROM pg_proc
         WHERE pronamespace = 'stepwell'::regnamespace
         UNION ALL SELECT 'VIEW stepwell.' || viewname || ' ' FROM pg_views
         WHERE schemaname = 'stepwell'
         UNION ALL SELECT 'TRIGGER ' || tgname || ' ' FROM pg_trigger WHERE NOT tgisinternal",
    );
    // One for one, so that a function whose signature has changed is not left behind.
    for object in objects.lines() {
        let installed = objects.lines().filter(|other| *other == object).count();
        assert!(
            text.matches(&format!("CREATE OR REPLACE {object}")).count() >= installed,
            "{object}"
        );
    }
}

#[test]
fn functions_are_replaced_by_a_later_revision_and_never_by_an_earlier_one() {
    let desk = Desk::with(NOOPS);
    desk.sql(&format!("{SET_CLOCK}; UPDATE stepwell.revisions SET revision = revision + 1"));
    desk.ok("db migrate");
    desk.ok("run m x");
    assert_eq!(desk.sql(CLOCK), "t");

    desk.sql("UPDATE stepwell.revisions SET revision = 0, oldest = 0");
    assert_has(&desk.run("status").exits(1), "stepwell db migrate");
    assert_has(&desk.ok("check"), "stepwell db migrate");
    desk.ok("db migrate");
    assert_eq!(desk.sql(CLOCK), "f");
}

#[test]
fn a_binary_that_is_too_old_refuses_every_command() {
    let desk = Desk::with(NOOPS);
    desk.sql(
        "UPDATE stepwell.revisions SET revision = 99, oldest = 99, release = '9.0.0'
        WHERE name = 'engine'",
    );
    for words in
        ["worker", "submit m x", "run m x", "db migrate", "check", "status", "cancel m --all"]
    {
        assert_has(
            &desk.run(words).exits(1),
            "too old for the database, which Stepwell 9.0.0 has upgraded",
        );
    }
}

#[test]
fn the_first_release_which_knows_no_revisions_can_neither_register_nor_join() {
    let desk = Desk::with(NOOPS);
    for its_statement in [
        "INSERT INTO stepwell.machines VALUES ('m', '{a}', '{done}', true, '{}', '{v}')
         ON CONFLICT DO NOTHING",
        "SELECT stepwell.worker_join('host:1', '{}', '15 s', true)",
    ] {
        assert_has(&desk.refused(its_statement), "too old for the database");
    }
}

#[test]
fn only_a_deliberate_upgrade_stops_workers_that_are_too_old_and_it_costs_their_items_nothing() {
    let desk = Desk::with(GATED);
    let worker = desk.start("worker");
    desk.ok("submit m x");
    desk.until_started(1);

    let later = Functions { revision: 99, oldest: 99, files: &[SET_CLOCK] };
    let site = desk.site(&App::new().register(move |registry| registry.functions("engine", later)));
    let refusal = desk.runtime.block_on(site.store()).unwrap_err();
    assert_has(&format!("{refusal:#}"), "would stop workers of an earlier release");
    assert_eq!(desk.sql(CLOCK), "f");

    desk.write("open", "");
    desk.sql("SELECT stepwell.submit('m', 'y')");
    desk.runtime.block_on(stepwell::Worker::new(&site).until_idle().run()).unwrap();
    assert_eq!(desk.sql(FINISHED), "2");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history WHERE event = 'crashed'"), "0");
    assert_has(&worker.finish().exits(1), "too old for the database");
}
