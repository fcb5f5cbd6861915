use super::bags::*;
use crate::support::{Desk, assert_has};

#[test]
fn folders_zips_and_folders_of_them_are_taken_once_each() {
    let desk = Desk::new();
    Export::new("folder").write(&desk);
    Export::new("folder").zip(&desk);
    let mut from_a_mac: Files = Export::new("mac")
        .files()
        .into_iter()
        .map(|(name, bytes)| (format!("mac/{name}"), bytes))
        .collect();
    from_a_mac.insert("__MACOSX/mac/._bagit.txt".into(), vec![0]);
    desk.write("bags/deeper/mac (1).ZIP", zipped("", &from_a_mac));
    let from_windows = Export::new("windows")
        .files()
        .into_iter()
        .map(|(name, bytes)| (name.replace('/', "\\"), bytes));
    desk.write("elsewhere.zip", zipped("", &from_windows.collect()));
    desk.write("bags/notes.txt", "");

    assert_has(&desk.ok("run work bags bags/folder elsewhere.zip"), "skipped 1 file");
    assert_eq!(names_in(&desk, "repository"), [".staging", "folder", "mac", "windows"]);
    assert_eq!(desk.json("run work . bags/folder.zip")["submitted"]["unchanged"], 3);
}

#[test]
fn two_different_bags_with_one_pid_are_reported() {
    let desk = Desk::new();
    Export::new("w").write(&desk);
    Export::new("w").says("<dc:title> \"Another\"").zip(&desk);
    Export::new("fine").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), "two different bags have the pid w");
    assert_eq!(names_in(&desk, "repository"), [".staging", "fine"]);

    desk.ok("run work bags/w");
    assert_has(&desk.run("run work bags/w.zip").exits(1), "submitted earlier");
    assert_eq!(published(&desk, "w")["attributes"]["title"].as_array().unwrap().len(), 1);
}

#[test]
fn a_changed_bag_replaces_its_work() {
    let desk = Desk::new();
    Export::new("w").zip(&desk);
    desk.ok("run work bags");
    Export::new("w").without("content.txt").with("content.pdf", "new").zip(&desk);
    desk.ok("reset work w --to persist");
    assert_has(&desk.run("run work").exits(1), "has changed since it was validated");
    assert_has(&desk.ok("run work bags"), "1 restarted");
    assert_eq!(names_in(&desk, "repository/w"), ["w_content.pdf", "work.json"]);
}

#[test]
fn what_is_no_bag_is_named_and_stops_no_other() {
    let desk = Desk::new();
    Export::new("fine").write(&desk);
    desk.write("bags/torn.zip", &zipped("", &Export::new("torn").files())[..300]);
    desk.write("empty/notes.txt", "");
    let printed = desk.run("run work bags empty nowhere").exits(1);
    for part in ["empty holds no bag", "nowhere: No such file", "cannot be read as a zip file"] {
        assert_has(&printed, part);
    }
    assert_eq!([desk.at("fine"), desk.at("torn")], ["done|finished", "validate|failed"]);
}

#[test]
fn a_good_copy_replaces_a_damaged_one_and_a_moved_bag_is_followed() {
    let desk = Desk::new();
    Export::new("w").write(&desk);
    desk.write("bags/w/data/w_content.txt", "rot");
    assert_has(&desk.run("run work bags").exits(1), "bags/w: the bag is invalid");
    write_folder(&desk, "backup/w", &Export::new("w").files());
    desk.ok("run work backup");

    std::fs::rename(desk.path("backup"), desk.path("moved")).unwrap();
    assert_has(&desk.ok("run work moved"), "1 already known");
    desk.ok("reset work w --to model");
    desk.ok("run work");
    desk.sql("UPDATE stepwell.items SET env = '{}'");
    assert_has(&desk.ok("run work moved"), "1 restarted");
}

#[test]
fn files_that_stay_behind_are_named_in_the_summary() {
    let desk = Desk::new();
    Export::new("w").with("page2.tif", "more").write(&desk);
    assert_has(
        &desk.ok("run work bags"),
        "keep its bag: 1 file of no known kind stayed behind, such as data/w_page2.tif",
    );
}
