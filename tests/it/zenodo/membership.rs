//! Which records belong in a database: those of its site that match its query.

use serde_json::Value;

use super::{stand_in::record, *};
use crate::support::assert_has;

fn titled(id: i64, concept: i64, day: u8, title: &str) -> Value {
    let mut record = record(id, concept, &format!("2026-03-{day:02}T12:00:0{id}.123456"));
    record["metadata"]["title"] = title.into();
    record
}

fn change_settings(desk: &Desk, old: &str, new: &str) {
    desk.write("stepwell.toml", desk.read("stepwell.toml").replace(old, new));
}

#[test]
fn a_database_takes_nothing_from_another_site() {
    let [real, sandbox, moved] = [(); 3].map(|()| Zenodo::start());
    [&real, &moved].iter().for_each(|site| site.state().publish(titled(1, 11, 1, "Soil")));
    let mut namesake = titled(1, 11, 2, "Soil test");
    namesake["doi"] = "10.5072/zenodo.1".into();
    sandbox.state().publish(namesake);
    // A site that gave no record binds nothing.
    let desk = harvesting(&sandbox, "");
    desk.ok("run zenodo 2026-02-01");
    change_settings(&desk, sandbox.url(), real.url());
    desk.ok("run zenodo 2026-03-01");

    change_settings(&desk, real.url(), sandbox.url());
    let said = desk.run("run zenodo 2026-03-02").exits(1);
    assert_has(&said, &format!("this database holds the records of {}", real.url()));
    // As in a database from before the site was stored.
    desk.sql("DELETE FROM stepwell.zenodo_site");
    desk.ok("retry zenodo");
    assert_has(
        &desk.run("run zenodo").exits(1),
        "does not have the records that this database holds",
    );
    assert_eq!(desk.sql("SELECT title FROM stepwell.zenodo_current"), "Soil");

    change_settings(&desk, sandbox.url(), moved.url());
    desk.ok("retry zenodo");
    desk.ok("run zenodo");
    assert_eq!(desk.sql("SELECT base_url FROM stepwell.zenodo_site"), moved.url());
}

#[test]
fn a_record_whose_edit_or_new_version_does_not_match_is_withdrawn_until_it_does() {
    let zenodo = Zenodo::start();
    let desk = harvesting(&zenodo, "");
    (1..=5).for_each(|id| zenodo.state().publish(titled(id, 10 + id, 1, "Soil")));
    desk.ok("run zenodo 2026-03-01");
    // Of these, 3 and 7 still match but are of a day that has yet to be harvested, and 4 is not
    // indexed yet.
    for (id, concept, day, title) in [
        (1, 11, 2, "Water"),
        (6, 12, 2, "Water"),
        (3, 13, 9, "Soil"),
        (4, 14, 2, "Water"),
        (7, 15, 9, "Soil"),
    ] {
        zenodo.state().publish(titled(id, concept, day, title));
    }
    zenodo.state().unindexed.push(4);
    assert_has(&desk.ok("run zenodo 2026-03-02"), "2 withdrawn");
    assert_eq!(stored(&desk, ""), [3, 4, 5]);
    assert_has(&desk.ok("zenodo records --all"), "withdrawn: no longer matches the query");

    zenodo.state().unindexed.clear();
    zenodo.state().publish(titled(1, 11, 3, "Soil again"));
    desk.ok("run zenodo 2026-03-03");
    assert_eq!(stored(&desk, ""), [1, 3, 5]);
}

#[test]
fn a_new_query_withdraws_what_it_does_not_match_unless_it_matches_nothing() {
    let zenodo = Zenodo::start();
    let desk = harvesting(&zenodo, "query = 'soil'");
    zenodo.state().publish(titled(1, 11, 1, "Soil"));
    zenodo.state().publish(titled(2, 12, 1, "Soil and peat"));
    desk.ok("run zenodo 2026-03-01");
    change_settings(&desk, "'soil'", "'paet'");
    assert_has(&desk.run("run zenodo 2026-03-03").exits(1), "query matches no record at all");
    assert_eq!(stored(&desk, ""), [1, 2]);

    change_settings(&desk, "'paet'", "'peat'");
    desk.ok("run zenodo 2026-03-05");
    assert_eq!(stored(&desk, ""), [2]);
    let searches = zenodo.requests("q=").len();
    desk.ok("run zenodo 2026-03-07");
    assert_eq!(
        zenodo.requests("q=").len(),
        searches + 1,
        "a record that is known to match is not searched for again"
    );

    change_settings(&desk, "'peat'", "'soil'");
    desk.ok("reset zenodo 2026-03-01 --to list");
    desk.ok("run zenodo");
    assert_eq!(stored(&desk, ""), [1, 2]);
}
