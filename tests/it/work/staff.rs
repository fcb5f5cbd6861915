//! What staff have closed in Hyrax stays closed.

use super::{bags::*, hyrax::depositing, stand_in::Hyrax};
use crate::support::{Desk, assert_has};

const STAYS_CLOSED: &str = "open it in Hyrax, or set env.closed to true";

fn close_file(hyrax: &Hyrax, title: &str) {
    let file = &hyrax.work(title).members[0];
    let mut site = hyrax.settled();
    let file = site.file_sets.get_mut(file).unwrap();
    file.visibility = "restricted".into();
    file.embargo = None;
}

fn set_work(hyrax: &Hyrax, title: &str, visibility: &str) {
    let id = hyrax.work(title).id;
    let mut site = hyrax.site();
    let work = site.works.get_mut(&id).unwrap();
    work.visibility = visibility.into();
    work.embargo = None;
}

fn close(hyrax: &Hyrax, title: &str) {
    set_work(hyrax, title, "restricted");
    close_file(hyrax, title);
}

/// Of the work, and then of each file.
fn visibilities(hyrax: &Hyrax, title: &str) -> Vec<String> {
    let work = hyrax.work(title);
    let site = hyrax.settled();
    let files = work.members.iter().map(|id| site.file_sets[id].visibility.clone());
    [work.visibility.clone()].into_iter().chain(files).collect()
}

/// A difference then fails the work, where it would be looked at again for a week.
fn impatient() -> (Desk, Hyrax) {
    depositing("[work]\nvalidation_deadline = '3s'")
}

#[test]
fn a_source_that_closes_and_opens_a_work_does_not_open_what_staff_had_closed() {
    let (desk, hyrax) = impatient();
    let pids = ["work", "file"];
    pids.iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags");
    close(&hyrax, "work");
    close_file(&hyrax, "file");

    pids.iter().for_each(|pid| Export::titled(pid).read_by("staff", "").write(&desk));
    desk.ok("run work bags");
    pids.iter().for_each(|pid| Export::titled(pid).write(&desk));
    assert_has(&desk.run("run work bags").exits(1), STAYS_CLOSED);
    for pid in pids {
        assert_eq!(visibilities(&hyrax, pid), ["restricted"; 2], "{pid}");
    }

    // Once staff have opened it, it follows its source again.
    set_work(&hyrax, "work", "open");
    Export::titled("work").read_by("staff", "").write(&desk);
    desk.ok("run work bags/work");
    assert_eq!(visibilities(&hyrax, "work"), ["restricted"; 2]);
}

#[test]
fn the_end_of_an_embargo_opens_neither_a_closed_work_nor_a_file_that_staff_added() {
    let (desk, hyrax) = impatient();
    let pids = ["closed", "added"];
    let until_2099 = embargo("2099-01-01");
    pids.iter().for_each(|pid| Export::titled(pid).read_by("public", &until_2099).write(&desk));
    Export::titled("deed").read_by("staff", "").write(&desk);
    desk.ok("run work bags");
    close(&hyrax, "closed");
    let deed = hyrax.work("deed").members[0].clone();
    let added = hyrax.work("added").id;
    hyrax.site().works.get_mut(&added).unwrap().members.push(deed);

    pids.iter().for_each(|pid| Export::titled(pid).write(&desk));
    assert_has(&desk.run("run work bags").exits(1), STAYS_CLOSED);
    assert_eq!(visibilities(&hyrax, "closed"), ["restricted"; 2]);
    assert_eq!(visibilities(&hyrax, "added"), ["restricted"; 3]);
}

#[test]
fn a_new_database_knows_the_rows_of_a_copied_sheet_and_opens_none_that_staff_have_closed() {
    let (lost, hyrax) = impatient();
    let new = Desk::new();
    new.write("stepwell.toml", lost.read("stepwell.toml"));
    let copy_to = |desk: &Desk| {
        desk.write("in/works.csv", "id,title,file,visibility\na,A,a.txt,open\nb,B,a.txt,open");
        desk.write("in/a.txt", "a scan");
    };
    copy_to(&lost);
    lost.ok("run work in/works.csv");
    close(&hyrax, "B");

    copy_to(&new);
    new.run("run work in/works.csv").exits(1);
    assert_eq!(hyrax.work_count(), 2);
    assert_eq!([new.at("a"), new.at("b")], ["done|finished", "verify|failed"]);
    assert_eq!(visibilities(&hyrax, "B"), ["restricted"; 2]);
}

#[test]
fn a_public_work_gets_no_new_version_of_a_file_that_staff_have_closed() {
    let (desk, hyrax) = depositing("");
    Export::titled("w").write(&desk);
    desk.ok("run work bags");
    close_file(&hyrax, "w");
    Export::titled("w").with("content.txt", "a better scan").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), "its new version would be public");
    assert_eq!(hyrax.members("w"), ["the scan of w"]);
}
