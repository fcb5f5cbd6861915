//! Changed bags, changed rules and a changed target.

use serde_json::json;

use super::{bags::*, hyrax::depositing, stand_in::Hyrax};
use crate::support::{Desk, assert_has};

#[test]
fn a_changed_bag_or_a_reset_updates_the_same_work_and_attaches_nothing_twice() {
    let (desk, hyrax) = depositing("");
    let first = || Export::titled("w").says("<dc:subject> \"old\"").says("<ons:set> <x:/ns:old>");
    first().write(&desk);
    desk.ok("run work bags");
    let id = hyrax.work("w").id;
    hyrax.site().works.get_mut(&id).unwrap().collections.push("by-staff".into());

    Export::new("w").says("<ons:set> <x:/ns:new>").write(&desk);
    desk.ok("run work bags");
    for state in ["upload", "persist", "recreate"] {
        desk.ok(&format!("reset work w --to {state}"));
        desk.ok("run work");
        let work = hyrax.work("A title");
        assert_eq!(
            (&work.id, &work.fields["subject"], json!(work.collections)),
            (&id, &json!([]), json!(["by-staff", "new"]))
        );
        assert_eq!(hyrax.members("A title"), ["the scan of w"]);
    }
    for content in ["a better scan", "the scan of w"] {
        first().with("content.txt", content).write(&desk);
        desk.ok("run work bags");
        assert_eq!(hyrax.members("w"), [content]);
    }
    assert_eq!(hyrax.work_count(), 1);
}

#[test]
fn a_work_that_is_closed_or_deleted_at_the_source_is_closed_with_its_files() {
    let (desk, hyrax) = depositing("");
    let pids = ["closed", "deleted", "invalid"];
    pids.iter().for_each(|pid| Export::titled(pid).write(&desk));
    Export::titled("embargoed").read_by("public", &embargo("2099-01-01")).write(&desk);
    Export::titled("never").with("workflowMetadata.yml", "destroyed: true").write(&desk);
    desk.ok("run work bags");
    assert_eq!(
        (hyrax.work_count(), hyrax.work("embargoed").visibility.as_str()),
        (4, "restricted")
    );

    Export::titled("closed").read_by("staff", "").write(&desk);
    ["deleted", "invalid", "embargoed"].iter().for_each(|pid| {
        Export::titled(pid).with("workflowMetadata.yml", "destroyed: true").write(&desk)
    });
    desk.write("bags/invalid/data/stray", "");
    desk.run("run work bags").exits(1);
    assert!(
        hyrax
            .site()
            .works
            .values()
            .all(|work| work.visibility == "restricted" && work.embargo.is_none())
    );
    assert!(hyrax.settled().file_sets.values().all(|set| set.visibility == "restricted"));
    assert_eq!([desk.at("closed"), desk.at("deleted")], ["done|finished", "rejected|finished"]);

    Export::titled("deleted").write(&desk);
    desk.ok("run work bags/deleted");
    assert_eq!(
        (hyrax.work("deleted").visibility.as_str(), hyrax.members("deleted").len()),
        ("open", 1)
    );
}

#[test]
fn an_update_neither_reopens_nor_deletes_what_staff_have_changed() {
    let (desk, hyrax) = depositing("");
    Export::titled("w").write(&desk);
    desk.ok("run work bags");
    hyrax.site().file_sets.values_mut().for_each(|set| set.visibility = "restricted".into());
    Export::titled("w").says("<dc:subject> \"new\"").write(&desk);
    desk.ok("run work bags");
    assert!(hyrax.site().file_sets.values().all(|set| set.visibility == "restricted"));

    hyrax.site().file_sets.values().for_each(|set| {
        std::fs::write(&**set.content.as_ref().unwrap(), "retouched by staff").unwrap()
    });
    Export::titled("w").with("content.txt", "a better scan").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), "holds something that Stepwell did not send");
    assert_eq!(hyrax.members("w"), ["retouched by staff"]);
}

#[test]
fn remap_shows_the_differences_and_updates_only_the_works_that_change() {
    let (desk, hyrax) = depositing("[work]\nrules = 'rules'");
    desk.write("rules/crosswalk_overrides.yml", "overrides: []");
    Export::titled("same").write(&desk);
    ["changes", "halfway"]
        .iter()
        .for_each(|pid| Export::titled(pid).says("<dc:subject> \"maps\"").write(&desk));
    desk.ok("run work bags/same bags/changes");
    desk.ok("pause work persist");
    desk.run("run work bags/halfway").exits(3);
    let rules = || desk.sql("SELECT DISTINCT rules FROM stepwell.works WHERE record IS NOT NULL");
    let before = rules();
    let requests = hyrax.count("");
    assert_has(&desk.ok("works remap --dry-run"), "0 works would change, and 2 stay the same");

    desk.write(
        "rules/crosswalk_overrides.yml",
        "overrides: [{ predicate: 'http://purl.org/dc/terms/subject', property: keyword, \
         multiple: true }]",
    );
    let shown = desk.ok("works remap --dry-run");
    assert_has(
        &shown,
        "changes\n    keyword: nothing → [\"maps\"]\n    subject: [\"maps\"] → nothing\n1 work \
         would change, and 1 stay the same",
    );
    assert_eq!(
        (rules(), hyrax.count(""), desk.at("changes").as_str()),
        (before.clone(), requests, "done|finished")
    );

    desk.ok("resume --all");
    assert_eq!(desk.json("works remap")["under_way"], 1);
    for work in [hyrax.work("changes"), hyrax.work("halfway")] {
        assert_eq!(
            (&work.fields["keyword"], &work.fields["subject"]),
            (&json!(["maps"]), &json!([]))
        );
    }
    assert_eq!(
        (hyrax.count("PATCH"), hyrax.count("POST /uploads"), desk.events("same").contains("reset")),
        (1, 3, false)
    );
    assert!(rules() != before && !rules().contains('\n'));

    desk.write("rules/required_fields.yml", "required: [{ property: keyword }]");
    assert_has(
        &desk.run("works remap").exits(1),
        "same is left as it is: the required field `keyword` has no value",
    );
}

#[test]
fn after_a_trial_into_the_folder_a_run_into_hyrax_deposits_them_all() {
    let desk = Desk::new();
    Export::titled("parent").has(&["child"]).write(&desk);
    ["child", "named", "unnamed"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags --batch trial");
    let hyrax = Hyrax::start(&desk);
    desk.write("stepwell.toml", hyrax.settings());
    let report = desk.ok("works report --batch trial");
    assert!(
        !report.contains("finished")
            && report
                .contains("it went to the folder repository, and is not yet in Hyrax at 127.0.0.1"),
        "{report}"
    );

    desk.ok("run work bags/parent bags/named");
    assert_eq!(hyrax.work_count(), 3);
    assert_has(&desk.ok("run work"), "1 work went to another repository");
    assert_eq!((hyrax.work_count(), hyrax.members("parent").contains(&"child".into())), (4, true));
    let row = format!("\"unnamed\",\"done\",\"finished\",\"\",\"{}\"", hyrax.work("unnamed").id);
    assert_has(&desk.ok("works report --batch trial --csv"), &row);
    assert_has(&desk.ok("run work bags"), "4 already known");
    assert_has(&desk.run("works report --batch trail").exits(1), "no work was submitted with");

    let console = crate::support::console::Console::start(&desk, "--no-worker");
    let mut viewer = console.user("viewer");
    viewer.get("/works?batch=trial").says(200, &hyrax.work("parent").id);
    viewer.get("/works.csv?batch=trial").says(200, &row);
    assert_eq!(console.get("/works.csv").status, 303);
}

#[test]
fn an_embargo_does_not_outlast_a_bag_that_ends_it_and_fails() {
    let (desk, hyrax) = depositing("");
    Export::titled("w").read_by("public", &embargo("2099-01-01")).write(&desk);
    desk.ok("run work bags");
    Export::titled("w").read_by("staff", "").write(&desk);
    desk.write("bags/w/data/stray", "");
    desk.run("run work bags").exits(1);
    assert_eq!(
        (hyrax.work("w").visibility.as_str(), hyrax.work("w").embargo),
        ("restricted", None)
    );
}

#[test]
fn a_deleted_work_is_not_finished_while_a_file_is_public_even_under_another_address() {
    let (desk, hyrax) = depositing("");
    ["w", "moved"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags");
    let delete =
        |pid| Export::titled(pid).with("workflowMetadata.yml", "destroyed: true").write(&desk);
    delete("w");
    desk.ok("pause work close");
    desk.run("run work bags").exits(3);
    // As when it is attached after the work was closed.
    let file_set = hyrax.work("w").members[0].clone();
    hyrax.site().file_sets.get_mut(&file_set).unwrap().visibility = "open".into();
    desk.ok("resume --all");
    desk.ok("run work");
    assert_eq!(
        (desk.at("w").as_str(), hyrax.site().file_sets[&file_set].visibility.as_str()),
        ("rejected|finished", "restricted")
    );

    desk.write("stepwell.toml", hyrax.settings().replace("127.0.0.1", "localhost"));
    delete("moved");
    desk.ok("run work bags/moved");
    assert_eq!(hyrax.work("moved").visibility, "restricted");
}

#[test]
fn a_file_outlasts_a_lost_successor_and_a_work_that_staff_closed_stays_closed() {
    let (desk, hyrax) = depositing("[work]\nvalidation_deadline = '3s'");
    Export::titled("w").write(&desk);
    desk.ok("run work bags");
    hyrax.site().works.values_mut().for_each(|work| work.visibility = "restricted".into());
    assert_has(&desk.run("works recheck").exits(1), "set env.closed to true");
    hyrax.site().loses_files = true;
    Export::titled("w").with("content.txt", "a better scan").write(&desk);
    desk.run("run work bags").exits(1);
    assert_eq!(hyrax.work("w").visibility, "restricted");
    assert_eq!(hyrax.members("w"), ["the scan of w", "nothing"]);
}

#[test]
fn remap_closes_a_work_that_it_cannot_update_and_a_parent_drops_a_deleted_child() {
    let (desk, hyrax) = depositing("");
    Export::titled("parent").has(&["child"]).write(&desk);
    Export::titled("child").write(&desk);
    desk.ok("run work bags");
    Export::titled("child").with("workflowMetadata.yml", "destroyed: true").write(&desk);
    desk.ok("run work bags");
    assert_has(&desk.ok("works recheck parent"), "it lacks members that were rejected: child");

    let rules = "[work.site]\ngroups = [{ name = 'public', visibility = 'authenticated' \
        }]\nrequired = ['description']";
    desk.write("stepwell.toml", hyrax.settings() + rules);
    desk.run("works remap").exits(1);
    assert_eq!(hyrax.work("parent").visibility, "restricted");
}
