//! What 0.1.0 stored and indexed is closed by the upgrade.

use super::{
    holds::{desk_with_leaks, public},
    *,
};
use crate::support::server::Server;

/// Takes the dossiers' tables back to that release's.
fn undo_the_upgrade(desk: &Desk) {
    desk.sql(
        "DROP FUNCTION stepwell.dossier_terms_dropping CASCADE;
         ALTER TABLE stepwell.dossiers DROP publish_at, DROP terms;
         ALTER TABLE stepwell.dossier_documents DROP role CASCADE, DROP terms, ADD description text;
         ALTER TABLE stepwell.dossier_pages DROP terms, ADD words tsvector;
         CREATE FUNCTION stepwell.dossier_words(text) RETURNS text RETURN $1;
         CREATE VIEW stepwell.dossier_entries AS SELECT 1;
         DROP VIEW stepwell.dossier_holds CASCADE; DROP TABLE stepwell.dossier_events;
         DROP INDEX stepwell.dossier_contents_by_digest; ALTER TABLE stepwell.dossier_trash DROP
             is_erased;
         ALTER TABLE stepwell.dossier_contents DROP findings CASCADE, DROP kinds, DROP released,
             DROP unread, DROP was_shown, DROP is_cleared, DROP tried_with;
         DELETE FROM stepwell.items WHERE (machine, key) = ('dossier_sync', 'upgrade');
         DELETE FROM stepwell.migrations_dossier WHERE version >= 3; DELETE FROM stepwell.revisions
         WHERE name = 'dossier'",
    );
}

impl Search<'_> {
    /// That release held nothing, indexed the name of a withheld document, and gave the alias no
    /// filter.
    fn as_released(&self) {
        let alias = format!("{}read", self.prefix);
        self.post(
            "_aliases",
            json!({"actions": [{"add": {"index": format!("{}2*", self.prefix), "alias": alias}}]}),
        );
        let script = "ctx._source.remove('terms'); \
                      if (ctx._source.status == 'held') { ctx._source.status = 'published' } \
                      if (ctx._source.judgement == 'not_public') { ctx._source.text = 'naamgeheim' \
                      }";
        self.post(&format!("{alias}/_update_by_query?refresh=true"), json!({ "script": script }));
    }

    fn shown(&self, query: &str) -> u64 {
        let query = json!({"query": {"query_string": {"query": query}}});
        self.post(&format!("{}read/_count", self.prefix), query)["count"].as_u64().unwrap()
    }
}

#[test]
fn documents_that_an_earlier_release_stored_are_inspected_by_the_upgrade() {
    let desk = desk_with_leaks();
    let search = Search::connect(&desk);
    desk.ok("run dossier d");
    desk.ok("dossiers publish d --leave-out");
    search.iter().for_each(Search::as_released);
    undo_the_upgrade(&desk);

    desk.ok("db migrate");
    assert_eq!(public(&desk, "steiger"), ["d-m-2"]);
    desk.ok("worker --until-idle");
    assert_eq!(documents(&desk, &["status"]), ["held", "complete", "held", "unread", "held"]);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history WHERE from_state = 'text'"), "3");
    assert_eq!(public(&desk, "vosgeheim"), [""; 0]);
    assert!(search.is_none_or(|search| search.shown("vosgeheim") == 0));
}

#[test]
fn the_upgrade_closes_the_read_alias_with_no_worker_or_says_that_it_could_not() {
    let desk = desk_with(&[
        ("1.txt", b"leesbaar"),
        ("2.pdf", &pdf::badly_redacted()),
        ("4.txt", b"weggeheim"),
    ]);
    desk.write(
        "d/lijst.csv",
        inventory(&["1,openbaar", "2,deels openbaar", "3,niet openbaar", "4,openbaar"]),
    );
    desk.write("c/lijst.csv", inventory(&["1,openbaar"]));
    desk.write("c/1.txt", "conceptgeheim");
    let Some(search) = Search::connect(&desk) else { return };
    let settings = desk.read("stepwell.toml");
    desk.ok("run dossier d c");
    desk.ok("dossiers publish d --leave-out");
    desk.sql("DELETE FROM stepwell.dossier_documents WHERE number = 'd-m-4'");
    let shown = || {
        ["leesbaar", "conceptgeheim", "vosgeheim", "naamgeheim", "weggeheim"]
            .map(|word| search.shown(word))
    };
    search.as_released();
    undo_the_upgrade(&desk);
    assert_eq!(shown(), [1; 5]);

    let away = Server::start(|_, _| ("503 Service Unavailable", String::new()));
    for unreached in [settings.replace(&search.url, &away.url), String::new()] {
        desk.write("stepwell.toml", unreached);
        let refusal = desk.run("db migrate").exits(1);
        assert_has(&refusal, "may still show concepts");
        assert_has(&refusal, "stepwell db migrate");
    }
    desk.write("stepwell.toml", &settings);
    desk.ok("db migrate");
    assert_eq!(shown(), [1, 0, 0, 0, 0]);
    assert_eq!(found(&desk, "leesba*"), "d-m-1:1");

    // Any command that migrates does the same.
    search.as_released();
    undo_the_upgrade(&desk);
    desk.ok("submit dossier_sync later");
    assert_eq!(shown(), [1, 0, 0, 0, 0]);

    desk.ok("worker --until-idle");
    desk.write("stepwell.toml", settings.replace(&search.url, &away.url));
    assert_has(&desk.ok("db migrate"), "Up to date");
}
