use serde_json::json;

use super::bags::*;
use crate::support::{Desk, assert_has};

const CROSSWALK: &str = "crosswalk:
  - { property: title, predicate: 'http://purl.org/dc/terms/title', multiple: true, function: }
  - { property: second_listing, predicate: 'http://purl.org/dc/terms/title' }
  - { property: owner_attributes, predicate: 'x:owner', multiple: true, function: attributes_data }
  - { property: digitized, predicate: 'x:digitized', multiple: false, function: datetime_data }
  - { property: overridden, predicate: 'x:rights' }
  - { property: size, predicate: 'x:size' }
  - { property: set, predicate: 'http://opaquenamespace.org/ns/set', multiple: true, \
  function: full_size_hack }
  - { property: primary_set, predicate: 'http://opaquenamespace.org/ns/primarySet' }
  - { property: note, predicate: 'x:note', function: log_info }
  - { property: nothing, predicate: 'x:nil', function: return_nil }
  - { property: ignored, predicate: 'x:ignored', ignore: true }
";

fn with_rules(settings: &str) -> Desk {
    let desk = Desk::new();
    desk.write("stepwell.toml", format!("[work]\nrules = 'rules'\n{settings}"));
    desk.write("rules/crosswalk.yml", CROSSWALK);
    desk
}

#[test]
fn every_function_and_layer_of_the_rules_works() {
    let desk = with_rules("");
    desk.write(
        "rules/crosswalk_overrides.yml",
        "\u{FEFF}overrides:\r\n  - predicate: x:rights\r\n    property: rights\r\n",
    );
    desk.write(
        "rules/Crosswalk_Video.yaml",
        "crosswalk: [{ property: duration, predicate: 'x:size' }]",
    );
    desk.write(
        "rules/crosswalk_admin_sets.yml",
        "primary_set_crosswalk:
           - { primary_set: maps, admin_set_id: cartography, full_size_download: 1 }
           - { primary_set: donors, admin_set_id: special, full_size_download: false \
           }\ninstitution_crosswalk:
           - { institution_uri: 'http://example.org/u', admin_set_id: university }",
    );
    let said = [
        "<x:owner> <http://example.org/o>",
        "<x:digitized> \"10/28/2014\"",
        "<x:rights> \"free\"",
        "<x:size> \"3\"",
        "<ons:set> <x:/ns:donors>",
        "<ons:set> <x:/ns:maps>",
        "<ons:primarySet> <x:/ns:maps>",
        "<x:note> \"seen\"",
        "<x:nil> \"1\"",
        "<x:ignored> \"1\"",
    ];
    said.into_iter().fold(Export::new("image"), Export::says).write(&desk);
    Export::new("video")
        .model("Video")
        .says("<x:size> \"3\"")
        .says("<ons:primarySet> <x:/ns:donors>")
        .write(&desk);
    Export::new("lost").says("<ons:primarySet> <x:/ns:other>").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), "the primary set `other` is not in");

    let image = published(&desk, "image");
    let attributes = json!({
        "title": ["A title"],
        "owner_attributes": [{ "id": "http://example.org/o", "_destroy": 0 }],
        "rights": "free",
        "digitized": "2014-10-28T00:00:00+00:00", "size": "3", "full_size_download_allowed": 0,
    });
    assert_eq!(image["attributes"], attributes);
    assert_eq!(
        (&image["admin_set_id"], &image["collection_ids"]),
        (&json!("cartography"), &json!(["donors", "maps"]))
    );
    assert_eq!(desk.json("show work image")["env"]["info"][0]["value"], "seen");
    assert_eq!(
        published(&desk, "video")["attributes"],
        json!({ "title": ["A title"], "duration": "3" })
    );
}

fn defective() -> Export {
    Export::new("w").says("<x:new> \"1\"").says("<x:owner> \"The sports office\"")
}

#[test]
fn all_defects_are_listed_and_a_running_worker_picks_up_the_fix() {
    let desk = with_rules("");
    desk.write("rules/required_fields.yml", "required:\n  - property: identifier");
    defective().write(&desk);
    desk.ok("db migrate");
    let _worker = desk.start("worker");
    desk.ok("submit work bags");
    desk.until_at("w", "crosswalk|failed");
    let why = desk.ok("why work w");
    for defect in [
        "3 defects",
        "<x:new> is not in the crosswalk",
        "text where a URI belongs",
        "`identifier` has no value",
    ] {
        assert_has(&why, defect);
    }
    let fix = "overrides: [{ predicate: 'x:new', property: identifier }, { predicate: 'x:owner', \
        property: owner }]";
    desk.write("rules/crosswalk_overrides.yml", fix);
    desk.sql("UPDATE stepwell.items SET status = 'ready' WHERE status = 'failed'");
    desk.until_at("w", "done|finished");
}

#[test]
fn skip_unmapped_records_and_drops() {
    let desk = with_rules("skip_unmapped = true");
    defective().write(&desk);
    desk.ok("run work bags");
    assert_eq!(published(&desk, "w")["attributes"], json!({ "title": ["A title"] }));
    assert_eq!(
        desk.column("jsonb_path_query_array(env, '$.skipped.value')", "w"),
        r#"["1", "The sports office"]"#
    );
}

#[test]
fn a_mistake_in_the_rules_is_named_before_anything_runs() {
    let desk = with_rules("");
    desk.write("rules/crosswalk.yml", CROSSWALK.replace("log_info", "log_inof"));
    let printed = desk.run("run work bags").exits(2);
    ["crosswalk.yml", "line 10", "log_inof"].iter().for_each(|part| assert_has(&printed, part));
}
