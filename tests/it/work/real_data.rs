//! Third-party bags and rules, read in place from `STEPWELL_TEST_DATA`.

use serde_json::json;

use super::bags::*;
use crate::support::{Desk, Running, assert_has, test_data};

#[test]
fn every_conformance_case_gets_its_verdict() {
    let Some(suite) = test_data("hyrax/bagit-conformance") else { return };
    let reports =
        Running::start(Desk::new().command("bag validate --json").arg(suite).current_dir("/"))
            .finish()
            .stdout;
    let reports: Vec<serde_json::Value> = serde_json::from_str(&reports).unwrap();
    assert_eq!(reports.len(), 45);
    for report in reports {
        let mut path = report["path"].as_str().unwrap().rsplit('/');
        let case = path.next().unwrap();
        let verdict = path.next().unwrap();
        // These two list a file that the suite does not store.
        let is_incomplete =
            ["duplicate-file-with-different-case", "special-system-files"].contains(&case);
        let warns = verdict == "warning" && !is_incomplete;
        assert_eq!(report["valid"], verdict == "valid" || warns, "{report}");
        assert!(!warns || report["warnings"] != json!([]), "{report}");
    }
}

#[test]
fn oregons_bags_migrate_by_oregons_rules() {
    let Some(oregon) = test_data("hyrax/hyrax-migrator") else { return };
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nrules = 'rules'");
    for name in [
        "crosswalk",
        "crosswalk_overrides",
        "crosswalk_admin_sets",
        "model_crosswalk",
        "required_fields",
        "fields_map",
    ] {
        desk.write(
            &format!("rules/{name}.yml"),
            std::fs::read(oregon.join(format!("{name}.yml"))).unwrap(),
        );
    }
    let edit =
        |name: &str, from: &str, to: &str| desk.write(name, desk.read(name).replacen(from, to, 1));
    edit("rules/model_crosswalk.yml", "---", "'info:fedora/afmodel:Document': Document");
    let read = |path: &str| std::fs::read_to_string(oregon.join(path)).unwrap();
    let profile = read("fx719n867/data/fx719n867_workflowMetadata_profile.yml");
    let parent = Export::new("df72jn67c")
        .with("descMetadata.nt", &read("df72jn67c/data/df72jn67c_descMetadata.nt"));
    parent.with("workflowMetadata_profile.yml", &profile).write(&desk);

    let preflight = Running::start(desk.command("works preflight").arg(oregon.join("3t945r08v")))
        .finish()
        .exits(1);
    assert_eq!(preflight.matches("defect in 1 work").count(), 3, "{preflight}");

    let bags = [oregon.join("batch1"), oregon.join("3t945r08v")];
    let printed = Running::start(desk.command("run work bags").args(bags)).finish().exits(1);
    for defect in [
        "3 defects",
        "elements/1.1/source> is not in the crosswalk",
        "relators/own>",
        "`identifier`",
    ] {
        assert_has(&printed, defect);
    }
    let filed = |pid| {
        let work = published(&desk, pid);
        json!([
            work["model"],
            work["admin_set_id"],
            work["collection_ids"],
            work["visibility"],
            work["members"]
        ])
    };
    assert_eq!(filed("df70bm35k"), json!(["Document", "uo", ["corazon-de-dixie"], "open", []]));
    assert_eq!(
        filed("df72jn67c"),
        json!(["Image", "uo", ["uo-veterans"], "open", ["df72jn000", "df72jn018"]])
    );
    assert_eq!(
        published(&desk, "df72jn67c")["attributes"]["date_uploaded"],
        "2014-11-04T15:29:57.988Z"
    );

    let fix = "overrides:
  - { predicate: 'http://purl.org/dc/elements/1.1/source', property: identifier, multiple: true }
  - { predicate: 'http://id.loc.gov/vocabulary/relators/own', ignore: true }";
    edit("rules/crosswalk_overrides.yml", "overrides:", fix);
    desk.sql("UPDATE stepwell.items SET status = 'ready' WHERE status = 'failed'");
    assert_has(&desk.run("run work").exits(3), "work df72jn000 has not been submitted yet");
    assert_eq!(
        filed("3t945r08v"),
        json!([
            "Image",
            "osu-scarc-admin",
            ["osu-baseball", "osu-scarc", "osu-athletics"],
            "open",
            []
        ])
    );
}
