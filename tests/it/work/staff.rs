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

    for _ in 0..2 {
        pids.iter().for_each(|pid| Export::titled(pid).read_by("staff", "").write(&desk));
        desk.ok("run work bags");
        pids.iter().for_each(|pid| Export::titled(pid).write(&desk));
        assert_has(&desk.run("run work bags").exits(1), STAYS_CLOSED);
    }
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
fn the_end_of_an_embargo_opens_neither_a_closed_work_nor_a_file_that_staff_closed_or_added() {
    let (desk, hyrax) = impatient();
    let pids = ["closed", "file", "added"];
    let until_2099 = embargo("2099-01-01");
    pids.iter().for_each(|pid| Export::titled(pid).read_by("public", &until_2099).write(&desk));
    Export::titled("deed").read_by("staff", "").write(&desk);
    desk.ok("run work bags");
    close(&hyrax, "closed");
    close_file(&hyrax, "file");
    let deed = hyrax.work("deed").members[0].clone();
    let added = hyrax.work("added").id;
    hyrax.site().works.get_mut(&added).unwrap().members.push(deed);

    pids.iter().for_each(|pid| Export::titled(pid).write(&desk));
    assert_has(&desk.run("run work bags").exits(1), STAYS_CLOSED);
    assert_eq!(visibilities(&hyrax, "closed"), ["restricted"; 2]);
    assert_eq!(visibilities(&hyrax, "file"), ["restricted"; 2]);
    assert_eq!(visibilities(&hyrax, "added"), ["restricted"; 3]);
}

#[test]
fn an_embargo_that_staff_have_set_is_not_shortened_and_does_not_outlast_a_takedown() {
    let (desk, hyrax) = impatient();
    let pids = ["sooner", "deleted"];
    pids.iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags");
    for work in hyrax.site().works.values_mut() {
        work.visibility = "restricted".into();
        work.embargo = Some(("2150-01-01".into(), "open".into()));
    }
    Export::titled("sooner").read_by("public", &embargo("2099-01-01")).write(&desk);
    Export::titled("deleted").with("workflowMetadata.yml", "destroyed: true").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), STAYS_CLOSED);
    for pid in pids {
        assert_eq!(visibilities(&hyrax, pid), ["restricted"; 2], "{pid}");
        assert_eq!(hyrax.work(pid).embargo, None, "{pid}");
    }
}

fn write_sheet(desk: &Desk, rows: &str) {
    desk.write("in/works.csv", format!("id,title,file,visibility,delete\n{rows}"));
    desk.write("in/a.txt", "a scan");
}

fn in_place_of(lost: &Desk) -> Desk {
    let new = Desk::new();
    new.write("stepwell.toml", lost.read("stepwell.toml"));
    new
}

#[test]
fn a_new_database_knows_the_rows_of_a_copied_sheet_and_opens_none_that_staff_have_closed() {
    let (lost, hyrax) = impatient();
    write_sheet(&lost, "a,A,a.txt,open\nb,B,a.txt,open\nc,C,a.txt,open\nd,D,a.txt,open");
    lost.ok("run work in/works.csv");
    close(&hyrax, "B");

    let new = in_place_of(&lost);
    write_sheet(&new, "a,A,a.txt,open\nb,B,a.txt,open\nc,C,a.txt,restricted\nd,,,,true");
    new.run("run work in/works.csv").exits(1);
    assert_eq!(hyrax.work_count(), 4);
    assert_eq!([new.at("a"), new.at("b")], ["done|finished", "verify|failed"]);
    assert_eq!(["B", "C"].map(|title| visibilities(&hyrax, title)), [["restricted"; 2]; 2]);
    // A row with no file and no title cannot show that the work is its own.
    assert_has(&new.ok("show work d"), &format!("with this pid there: {}", hyrax.work("D").id));
}

#[test]
fn with_a_source_name_a_new_database_closes_a_work_that_it_has_never_seen() {
    let (lost, hyrax) = depositing("source_name = 'maps'");
    write_sheet(&lost, "a,A,a.txt,open");
    lost.ok("run work in/works.csv");
    let new = in_place_of(&lost);
    write_sheet(&new, "a,,,,true");
    new.ok("run work in/works.csv");
    assert_eq!(visibilities(&hyrax, "A"), ["restricted"; 2]);
}

#[test]
fn no_file_takes_the_place_of_one_that_staff_have_closed() {
    let (desk, hyrax) = depositing("");
    let rows = |renamed| format!("a,A,a.txt,open\nb,B,a.txt,authenticated\nc,C,{renamed},open");
    write_sheet(&desk, &rows("a.txt"));
    desk.ok("run work in/works.csv");
    let titles = ["A", "B", "C"];
    titles.iter().for_each(|title| close_file(&hyrax, title));

    write_sheet(&desk, &rows("c.txt"));
    ["in/a.txt", "in/c.txt"].iter().for_each(|file| desk.write(file, "a better scan"));
    assert_has(
        &desk.run("run work in/works.csv").exits(1),
        "the file that replaces it would not be",
    );
    assert_eq!(titles.map(|title| hyrax.members(title)), [["a scan"]; 3]);
}
