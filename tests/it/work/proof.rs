//! Validation: a work is finished only once the repository shows it as it was sent.

use serde_json::json;

use super::{bags::*, hyrax::depositing, stand_in::Work};
use crate::support::{Desk, assert_has};

const AT_ONCE: &str = "lag = '0s'\n[work]\nvalidation_deadline = '3s'";

type Change = fn(&mut Work);

fn differences(desk: &Desk, pid: &str) -> String {
    desk.sql(&format!("SELECT unnest(differences) FROM stepwell.works WHERE pid = '{pid}'"))
}

#[test]
fn a_file_that_never_arrives_is_not_validated_and_a_reset_sends_it_again() {
    let (desk, hyrax) = depositing(AT_ONCE);
    hyrax.site().loses_files = true;
    Export::titled("w").write(&desk);
    assert_has(
        &desk.run("run work bags").exits(1),
        "w_content.txt is attached, but cannot be downloaded",
    );
    assert_eq!(desk.at("w"), "verify|failed");
    hyrax.site().loses_files = false;
    desk.ok("reset work w --to upload");
    desk.ok("run work");
    assert_eq!(hyrax.members("w"), ["the scan of w"]);
}

#[test]
fn a_dropped_field_and_a_dropped_member_are_differences() {
    let (desk, hyrax) = depositing(AT_ONCE);
    hyrax.site().drops_a_member = true;
    ["a", "b", "c"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    Export::titled("parent").without("content.txt").has(&["a", "b", "c"]).write(&desk);
    Export::titled("wide").says("<dc:extent> \"3 m\"").write(&desk);
    desk.run("run work bags").exits(1);
    assert_eq!(differences(&desk, "parent"), "its members lack \"b\"");
    assert_has(&differences(&desk, "wide"), "Hyrax dropped `extent`");

    hyrax.site().drops_a_member = false;
    desk.ok("reset work parent --to upload");
    desk.ok("run work bags/parent");
    assert_eq!(hyrax.members("parent"), ["a", "b", "c"]);
}

#[test]
fn a_recheck_finds_each_kind_of_change_without_the_bags() {
    for grants_solr in [false, true] {
        let (desk, hyrax) = depositing("");
        hyrax.site().grants_solr = grants_solr;
        desk.write("stepwell.toml", hyrax.settings());
        let changes: [(Export, Change, &str); 7] = [
            (
                Export::titled("field"),
                |work| work.fields["creator"] = json!(["Else"]),
                "`creator` lacks \"Unknown\"\n`creator` also has \"Else\"",
            ),
            (
                Export::titled("opened").read_by("staff", ""),
                |work| work.visibility = "open".into(),
                "the public can see it, and should not",
            ),
            (
                Export::titled("widened").read_by("staff", ""),
                |work| {
                    let is_oregons = work.path == "generics";
                    work.visibility = if is_oregons { "uo" } else { "authenticated" }.into();
                },
                ", not restricted",
            ),
            (
                Export::titled("sooner").read_by("public", &embargo("2099-01-01")),
                |work| work.embargo = Some(("2098-01-01".into(), "open".into())),
                "its embargo makes it open on 2098-01-01",
            ),
            (
                Export::titled("unfiled").says("<ons:set> <x:/ns:maps>"),
                |work| work.collections.clear(),
                "collections lacks \"maps\"",
            ),
            (
                Export::titled("shuffled").has(&["sound", "field"]),
                |work| work.members.reverse(),
                "another order",
            ),
            (
                Export::titled("shuffled2").has(&["field"]),
                |_| (),
                "its member field is not validated",
            ),
        ];
        changes.iter().for_each(|(export, ..)| export.write(&desk));
        ["sound", "rotten"].iter().for_each(|pid| Export::titled(pid).write(&desk));
        Export::titled("leaky").read_by("staff", "").write(&desk);
        desk.ok("run work bags");
        std::fs::remove_dir_all(desk.path("bags")).unwrap();

        for (export, change, _) in &changes {
            let id = hyrax.work(&export.pid).id;
            change(hyrax.site().works.get_mut(&id).unwrap());
        }
        let [rotten, leaky] = ["rotten", "leaky"].map(|title| hyrax.work(title).members[0].clone());
        std::fs::write(
            &**hyrax.site().file_sets[&rotten].content.as_ref().unwrap(),
            "the scan of rotteN",
        )
        .unwrap();
        hyrax.site().file_sets.get_mut(&leaky).unwrap().visibility = "open".into();
        desk.write("stepwell.toml", hyrax.settings() + "[work]\nvalidation_deadline = '0s'");
        desk.run("works recheck").exits(1);
        for (export, _, expected) in &changes {
            assert_has(&differences(&desk, &export.pid), expected);
        }
        assert_has(&differences(&desk, "rotten"), "has another checksum");
        assert_has(&differences(&desk, "leaky"), "the public can download");
        assert_eq!(
            desk.sql("SELECT pid FROM stepwell.works WHERE validated_at IS NOT NULL"),
            "sound"
        );
    }
}

#[test]
fn the_daily_schedule_checks_what_is_not_validated_and_the_deadline_fails_it() {
    let (desk, hyrax) = depositing("");
    hyrax.site().reviews_deposits = true;
    ["approved", "forgotten"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("db migrate");
    desk.ok("submit work bags");
    let _worker = desk.start("worker");
    desk.until(
        "SELECT count(*) FROM stepwell.works WHERE differences = '{\"the public cannot see \
        it; it may await review in Hyrax\"}'",
        "2",
    );
    let asleep = "SELECT count(*) FROM stepwell.items WHERE state = 'verify'
        AND run_at > now() + interval '1 day'";
    // A check that is under way must not write the old time back.
    let age = |days| {
        desk.sql(&format!(
            "UPDATE stepwell.works SET unvalidated_since = now() - interval '{days} days',
             revision = revision + 1"
        ))
    };
    age(1);
    desk.until(asleep, "2");
    assert_has(&desk.ok("why work approved"), "it may await review");

    let approve = |title| {
        let id = hyrax.work(title).id;
        hyrax.site().works.get_mut(&id).unwrap().awaits_review = false;
    };
    let next_night = || {
        desk.sql(
            "DELETE FROM stepwell.items WHERE machine = 'work_validation';
            UPDATE stepwell.schedules SET fired_until = now() - interval '1 day'",
        )
    };
    approve("approved");
    age(8);
    next_night();
    desk.until_at("approved", "done|finished");
    desk.until_at("forgotten", "verify|failed");
    approve("forgotten");
    next_night();
    desk.until_at("forgotten", "done|finished");
}
