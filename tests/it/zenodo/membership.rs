//! Which records belong in a database: those of its site that match its query.

use super::{stand_in::record, *};

#[test]
fn a_database_takes_nothing_from_another_site() {
    let [real, sandbox, moved] = [(); 3].map(|()| Zenodo::start());
    [&real, &moved]
        .iter()
        .for_each(|site| site.state().publish(record(1, 11, "2026-03-01T12:00:00")));
    let mut namesake = record(1, 11, "2026-03-02T12:00:00");
    namesake["pids"]["doi"]["identifier"] = "10.5072/zenodo.1".into();
    sandbox.state().publish(namesake);
    // A site that gave no record binds nothing.
    let desk = harvesting(sandbox.url(), "");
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
    assert_eq!(desk.sql("SELECT doi FROM stepwell.zenodo_current"), "10.5281/zenodo.1");

    change_settings(&desk, sandbox.url(), moved.url());
    desk.ok("retry zenodo");
    desk.ok("run zenodo");
    assert_eq!(desk.sql("SELECT base_url FROM stepwell.zenodo_site"), moved.url());
}

#[test]
fn a_record_whose_edit_or_new_version_does_not_match_is_withdrawn_until_it_does() {
    let Some(site) = Invenio::take() else { return };
    let desk = site.harvesting("");
    let ids = [1, 2, 3, 4].map(|number| site.publish(1, &format!("Soil {number}")));
    desk.ok(RUN);
    site.edit(2, &ids[0], "Water 1");
    site.add_version(2, &ids[1], "Water 2");
    // These still match, on a day that has yet to be harvested.
    site.edit(9, &ids[2], "Soil later");
    site.add_version(9, &ids[3], "Soil later");
    assert_has(&desk.ok("run zenodo 2026-03-02"), "2 withdrawn");
    assert_eq!(titles(&desk), ["Soil 3", "Soil 4"]);
    assert_has(&desk.ok("zenodo records --all"), "withdrawn: no longer matches the query");

    site.edit(3, &ids[0], "Soil again");
    desk.ok("run zenodo 2026-03-03");
    assert_eq!(titles(&desk), ["Soil 3", "Soil 4", "Soil again"]);
}

#[test]
fn a_new_query_withdraws_what_it_does_not_match_unless_it_matches_nothing() {
    let Some(site) = Invenio::take() else { return };
    let desk = site.harvesting("");
    site.publish(1, "Soil");
    site.publish(1, "Soil and peat");
    desk.ok(RUN);
    change_settings(&desk, ":soil", ":paet");
    assert_has(&desk.run("run zenodo 2026-03-03").exits(1), "query matches no record of any day");
    assert_eq!(titles(&desk).len(), 2);

    change_settings(&desk, ":paet", ":peat");
    desk.ok("run zenodo 2026-03-05");
    assert_eq!(titles(&desk), ["Soil and peat"]);

    change_settings(&desk, ":peat", ":soil");
    desk.ok("reset zenodo 2026-03-01 --to list");
    desk.ok("run zenodo");
    assert_eq!(titles(&desk).len(), 2);
}

#[test]
fn a_query_on_a_field_that_the_site_lacks_is_reported_by_the_run_and_the_doctor() {
    let Some(site) = Invenio::take() else { return };
    site.publish(1, "Soil");
    let desk = site.harvesting("schedule = false");
    desk.ok("doctor");
    desk.ok(RUN);
    change_settings(&desk, "metadata.title:soil'", "title:soil OR metadata.title:water'");
    site.publish(9, "Water");
    for said in [desk.run("run zenodo 2026-03-03").exits(1), desk.run("doctor").exits(1)] {
        assert_has(&said, "names the field title, which no record has");
    }
    assert_eq!(titles(&desk), ["Soil"]);
    change_settings(&desk, "title:soil OR metadata.title:water'", "soil <'");
    assert_has(&desk.run("doctor").exits(1), "taken for plain words");
}
