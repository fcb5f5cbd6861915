//! Two sources with one pid are two works, and one source's work is found again.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{bags::*, hyrax::depositing, stand_in::Hyrax};
use crate::support::{Desk, assert_has};

fn another_database(hyrax: &Hyrax) -> Desk {
    let desk = Desk::new();
    desk.write("stepwell.toml", hyrax.settings());
    desk
}

/// As 0.1.0 made it.
fn early_marker(pid: &str) -> String {
    let digest = Sha256::digest(format!("\0{pid}"));
    "stepwell".chars().chain(digest[..20].iter().map(|byte| char::from(b'a' + byte % 26))).collect()
}

#[test]
fn another_sources_work_with_the_same_pid_and_title_is_neither_updated_nor_closed() {
    let (first, hyrax) = depositing("");
    Export::new("w").read_by("staff", "").write(&first);
    first.ok("run work bags");
    let theirs = hyrax.work("A title");

    let second = another_database(&hyrax);
    Export::new("w").with("content.txt", "another scan").write(&second);
    assert_has(
        &second.ok("run work bags"),
        &format!("another source has a work with this pid there: {}", theirs.id),
    );
    let ours = second.sql("SELECT repository_id FROM stepwell.works");
    let works = hyrax.site().works.clone();
    assert_eq!([&works[&theirs.id].visibility, &works[&ours].visibility], ["restricted", "open"]);
    assert_ne!(works[&theirs.id].fields["identifier"], works[&ours].fields["identifier"]);

    first.sql("UPDATE stepwell.works SET repository_id = NULL");
    first.ok("reset work w --to rejected");
    first.ok("run work");
    assert_eq!(hyrax.site().works[&ours].visibility, "open");
}

#[test]
fn a_new_database_finds_the_works_of_one_that_was_lost() {
    let (lost, hyrax) = depositing("");
    Export::titled("w").write(&lost);
    lost.ok("run work bags");
    let updated = Export::titled("w").says("<dc:subject> \"new\"");
    updated.write(&lost);
    lost.ok("run work bags");

    let new = another_database(&hyrax);
    updated.zip(&new);
    new.ok("run work bags");
    assert_eq!(hyrax.members("w"), ["the scan of w"]);
}

#[test]
fn early_markers_are_recognised_and_a_person_is_asked_where_the_content_differs() {
    let (first, hyrax) = depositing("");
    let pids = ["known", "same", "unclear"];
    pids.iter().for_each(|pid| Export::titled(pid).write(&first));
    first.ok("run work bags");
    for pid in pids {
        let id = hyrax.work(pid).id;
        hyrax.site().works.get_mut(&id).unwrap().fields["identifier"] = json!([early_marker(pid)]);
    }
    first.sql("UPDATE stepwell.works SET notes = notes - 'marker', origin = NULL");
    first.ok("works recheck");
    Export::titled("known").with("content.txt", "a better scan").write(&first);
    first.ok("run work bags");
    assert_eq!(hyrax.members("known"), ["a better scan"]);
    assert_eq!(hyrax.work("known").fields["identifier"], json!([early_marker("known")]));

    let second = another_database(&hyrax);
    Export::titled("same").says("<dc:subject> \"new\"").write(&second);
    Export::titled("unclear").with("content.txt", "another scan").write(&second);
    assert_has(&second.run("run work bags").exits(3), "with its pid and title but other content");
    assert_eq!(hyrax.work("same").fields["subject"], json!(["new"]));
    assert_eq!(hyrax.members("unclear"), ["the scan of unclear"]);
    second.ok("decide work unclear create");
    second.ok("run work");
    assert_eq!(hyrax.work_count(), 4);
}

#[test]
fn in_one_database_a_second_source_does_not_replace_the_firsts_work() {
    let (desk, hyrax) = depositing("source_name = 'maps'");
    ["named", "described"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags");
    let description =
        "<http://other.example.org/ns:described> <http://purl.org/dc/terms/title> \"Another\" .";
    Export::new("described").with("descMetadata.nt", description).read_by("staff", "").write(&desk);
    assert_has(
        &desk.run("run work bags").exits(1),
        "the work with this pid came from example.org/ns:described",
    );
    assert_eq!(hyrax.work("described").visibility, "open");

    desk.write("stepwell.toml", hyrax.settings() + "source_name = 'letters'");
    Export::titled("named").with("content.txt", "another scan").write(&desk);
    assert_has(&desk.run("run work bags/named").exits(1), "under another [hyrax] source_name");
    assert_eq!(
        [hyrax.members("named"), hyrax.members("described")],
        [["the scan of named"], ["the scan of described"]]
    );
}
