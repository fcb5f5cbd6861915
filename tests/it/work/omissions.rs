//! Whatever does not reach the repository is in the work's message.

use super::{bags::*, hyrax::depositing};
use crate::support::{Desk, assert_has};

const OVERRIDES: &str = "overrides:
  - { predicate: 'x:single', property: description }
  - { predicate: 'x:noted', property: note, function: log_info }
  - { predicate: 'x:private', ignore: true }
  - { predicate: 'x:nil', property: note, function: return_nil }
  - { predicate: 'x:unplaced' }
  - { predicate: 'x:owner', property: owner, function: attributes_data }
  - { predicate: 'x:swallowed', property: note, function: swallow }";

#[test]
fn every_value_and_file_that_stays_behind_is_named_by_preflight_the_work_and_an_export() {
    let (desk, _hyrax) = depositing(
        "fields.extent = ''\n[work]\nrules = 'rules'\nskip_unmapped = true\nfunctions.swallow = \
         ['sh', '-c', 'cat >/dev/null; echo null']",
    );
    desk.write("rules/crosswalk_overrides.yml", OVERRIDES);
    let said = [
        "<x:single> \"first value\"",
        "<x:single> \"last value\"",
        "<x:noted> \"noted value\"",
        "<x:private> \"a donor's address\"",
        "<x:nil> \"1\"",
        "<x:unplaced> \"1\"",
        "<x:owner> \"unfit value\"",
        "<x:swallowed> \"swallowed value\"",
        "<x:new> \"unmapped value\"",
        "<dc:extent> \"fieldless value\"",
        "<ons:primarySet> <x:/ns:maps>",
        "<ons:primarySet> <x:/ns:second-set>",
    ];
    let export = said.into_iter().fold(Export::new("w"), Export::says);
    let export = export.with("content_2.csv", "1").with("MODS.xml", "<mods/>");
    export.with("DC.xml", "<dc><creator>Someone</creator></dc>").write(&desk);
    Export::titled("whole")
        .with("DC.xml", "<dc><identifier>ns:whole</identifier></dc>")
        .write(&desk);

    let preflight = desk.ok("works preflight bags");
    desk.ok("run work bags");
    let message = desk.column("status_message", "w");
    for part in [
        "`description` takes one value",
        "first value",
        "noted value",
        "the rules ignore <x:private>",
        "the rules ignore <x:nil>",
        "the rules ignore <x:unplaced>",
        "unfit value",
        "swallowed value",
        "unmapped value",
        "fieldless value",
        "second-set",
        "data/w_content_2.csv",
        "data/w_MODS.xml",
        "data/w_DC.xml",
    ] {
        assert_has(&preflight, part);
        assert_has(&message, part);
    }
    assert!(!message.contains("last value") && !message.contains("donor"), "{message}");
    assert_eq!(desk.column("status_message", "whole"), "");

    let exported = desk.ok("works export --bulkrax");
    for part in ["`description` takes one value", "drops `extent`", "a file of no known kind"] {
        assert_has(&exported, part);
    }
}

#[test]
fn a_setting_publishes_the_other_files_of_a_fedora_export() {
    let desk = Desk::new();
    Export::new("w").with("content_2.csv", "1").with("more/appendix.txt", "2").write(&desk);
    assert_has(&desk.ok("run work bags"), "2 files of no known kind stayed behind");

    desk.write("stepwell.toml", "[work]\npublish_other_files = true");
    desk.ok("works remap");
    let names = ["appendix.txt", "w_content.txt", "w_content_2.csv", "work.json"];
    assert_eq!(names_in(&desk, "repository/w"), names);
    assert_eq!(desk.column("status_message", "w"), "");
}
