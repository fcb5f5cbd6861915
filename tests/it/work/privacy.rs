//! What is private at the source stays private.

use std::os::unix::fs::PermissionsExt;

use super::bags::*;
use crate::support::{Desk, assert_has};

fn is_readable_by_others(desk: &Desk, pid: &str) -> [bool; 3] {
    let is_open = |name: &str| {
        desk.path(format!("repository/{pid}/{name}")).metadata().unwrap().permissions().mode()
            & 0o077
            != 0
    };
    ["", "work.json", &format!("{pid}_content.txt")].map(is_open)
}

#[test]
fn only_read_access_review_and_embargo_decide_even_after_a_broad_reset() {
    let desk = Desk::new();
    let others = r#"<access type="discover"><group>public</group></access><access type="edit"><group>public</group></access>"#;
    let cases = [
        ("open", Export::new("w0")),
        ("open", Export::new("w1").read_by("public", &embargo("2001-01-01"))),
        ("embargo", Export::new("w2").read_by("public", &embargo("2099-01-01"))),
        ("uo", Export::new("w3").read_by("University-of-Oregon", "")),
        ("restricted", Export::new("w4").read_by("staff", others)),
        ("restricted", Export::new("w5").with("workflowMetadata.yml", "reviewed: false")),
        ("restricted", Export::new("w6").with("workflowMetadata.yml", "has_thumbnail: true")),
    ];
    cases.iter().for_each(|(_, export)| export.write(&desk));
    desk.ok("run work bags");
    for _ in 0..2 {
        for (n, (visibility, _)) in cases.iter().enumerate() {
            assert_eq!(published(&desk, &format!("w{n}"))["visibility"], *visibility, "w{n}");
            assert_eq!(
                is_readable_by_others(&desk, &format!("w{n}")),
                [*visibility == "open"; 3],
                "w{n}"
            );
        }
        desk.sql(
            r#"UPDATE stepwell.items SET state = 'persist', env = env || '{"visibility": "open", "embargo": null}'"#,
        );
        desk.ok("run work");
    }
    assert_eq!(published(&desk, "w2")["embargo_release_date"], "2099-01-01");
}

#[test]
fn a_deleted_work_never_comes_out_whatever_state_it_is_reset_to() {
    let desk = Desk::new();
    Export::new("ruby")
        .with("workflowMetadata.yml", "---\n:reviewed: true\n:destroyed: 'True'\n")
        .zip(&desk);
    Export::new("plain")
        .with("workflowMetadata.yml", "reviewed: true\ndestroyed: true")
        .write(&desk);
    desk.ok("run work bags");
    for state in ["model", "upload", "persist", "verify"] {
        desk.sql(&format!("UPDATE stepwell.items SET state = '{state}'"));
        desk.ok("run work");
        assert_eq!([desk.at("ruby"), desk.at("plain")], ["rejected|finished"; 2]);
    }
    assert!(!desk.path("repository").exists());
}

#[test]
fn a_published_work_is_taken_down_when_its_new_bag_is_deleted_or_closed() {
    let desk = Desk::new();
    ["deleted", "closed"].iter().for_each(|pid| Export::new(pid).write(&desk));
    desk.ok("run work bags");
    Export::new("deleted").with("workflowMetadata.yml", "destroyed: true").write(&desk);
    Export::new("closed").read_by("staff", "").says("<x:unmapped> \"so it fails\"").write(&desk);
    desk.run("run work bags").exits(1);
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn"]);
    assert_eq!(
        desk.path("repository/.withdrawn").metadata().unwrap().permissions().mode() & 0o077,
        0
    );
}

#[test]
fn rights_that_cannot_be_read_with_certainty_fail_the_work() {
    let desk = Desk::new();
    let cases = [
        ("not a date", Export::new("w0").read_by("public", &embargo("01/02/2099"))),
        (
            "not a date",
            Export::new("w1")
                .read_by("public", "<embargo><human>until the donor agrees</human></embargo>"),
        ),
        ("no group", Export::new("w2").with("rightsMetadata.xml", "<rights/>")),
        ("no such file", Export::new("w3").without("rightsMetadata.xml")),
        (
            "neither true nor false",
            Export::new("w4").with("workflowMetadata.yml", "destroyed: perhaps"),
        ),
        (
            "nest more than",
            Export::new("w5").read_by("public", &"<a b='/>'><!-- </a> -->".repeat(30_000)),
        ),
        (
            "workflowMetadata.yml",
            Export::new("w6").with("workflowMetadata.yml", "destroyed: true\ndestroyed: false"),
        ),
    ];
    cases.iter().for_each(|(_, export)| export.write(&desk));
    desk.run("run work bags").exits(1);
    for (n, (cause, _)) in cases.iter().enumerate() {
        assert_has(&desk.column("status_message", &format!("w{n}")), cause);
    }
    assert!(!desk.path("repository").exists());
}

#[test]
fn a_work_that_an_operator_closed_stays_closed_until_they_open_it() {
    let desk = Desk::new();
    ["flag", "edit"].iter().for_each(|pid| Export::new(pid).write(&desk));
    desk.ok("run work bags");
    let run_and_expect = |visibility: &str| {
        desk.ok("run work bags");
        assert_eq!(
            ["flag", "edit"].map(|pid| published(&desk, pid)["visibility"].clone()),
            [visibility; 2]
        );
    };
    desk.sql(
        r#"UPDATE stepwell.items SET state = 'persist',
           env = env || CASE key WHEN 'flag' THEN '{"closed": true}' ELSE '{"visibility": "restricted"}' END::jsonb"#,
    );
    run_and_expect("restricted");
    desk.sql("UPDATE stepwell.items SET state = 'crosswalk'");
    run_and_expect("restricted");
    ["flag", "edit"]
        .iter()
        .for_each(|pid| Export::new(pid).says("<dc:subject> \"new\"").write(&desk));
    run_and_expect("restricted");
    desk.sql(r#"UPDATE stepwell.items SET state = 'visibility', env = env || '{"closed": false}'"#);
    run_and_expect("open");
}

const RESTRICTION: &str = "<http://data.archiveshub.ac.uk/def/accessRestrictions> \"campus only\"";

#[test]
fn a_work_is_taken_down_even_if_its_new_bag_gets_no_further_but_not_for_mere_damage() {
    let desk = Desk::new();
    ["invalid", "reset", "restricted", "rotten"]
        .iter()
        .for_each(|pid| Export::new(pid).write(&desk));
    desk.ok("run work bags");
    ["invalid", "reset"].iter().for_each(|pid| {
        Export::new(pid).with("workflowMetadata.yml", "destroyed: true").write(&desk)
    });
    desk.write("bags/invalid/data/.DS_Store", "");
    Export::new("restricted").says(RESTRICTION).write(&desk);
    desk.write("bags/rotten/data/rotten_rightsMetadata.xml", "rot");
    desk.ok("reset work reset --to persist");
    desk.ok("reset work rotten --to validate");
    desk.run("run work bags/invalid bags/restricted").exits(1);
    desk.run("run work").exits(1);
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn", "rotten"]);
}

#[test]
fn neither_a_skipped_restriction_nor_a_misnamed_workflow_file_lets_a_work_out() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nskip_unmapped = true");
    Export::new("skipped").says(RESTRICTION).write(&desk);
    Export::new("misnamed")
        .without("workflowMetadata.yml")
        .with("workflowMetadata.yaml", "destroyed: true")
        .write(&desk);
    let printed = desk.run("run work bags").exits(1);
    ["has access restrictions", "correct that name"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    assert!(!desk.path("repository").exists());
}

#[test]
fn no_reset_skips_the_required_fields_and_a_work_that_lacks_one_can_still_be_closed() {
    let desk = Desk::new();
    Export::new("public").write(&desk);
    desk.ok("run work bags");
    desk.write("stepwell.toml", "[work.site]\nrequired = ['creator']\nallowed.subject = ['maps']");
    Export::new("w").says("<dc:subject> \"tides\"").write(&desk);
    desk.run("run work bags/w").exits(1);
    for state in ["membership", "upload", "persist", "recreate"] {
        desk.ok(&format!("reset work w --to {state}"));
        let printed = desk.run("run work").exits(1);
        assert_has(&printed, "the required field `creator` has no value");
        assert_has(&desk.column("status_message", "w"), "not among its allowed values");
    }
    desk.sql(r#"UPDATE stepwell.items SET env = env || '{"closed": true}', state = 'persist' WHERE key = 'public'"#);
    desk.run("run work").exits(1);
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn"]);
}
