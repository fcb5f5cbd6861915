//! What a site can change: its rules as settings, its own functions, and its own steps.

use serde_json::json;

use super::bags::*;
use crate::support::{Desk, assert_has, own_file};

/// The block of the manual that has this text.
fn documented(text: &str) -> String {
    let manual = std::fs::read_to_string(own_file("docs/work-rules.md")).unwrap();
    manual
        .split("```")
        .skip(1)
        .step_by(2)
        .find(|block| block.contains(text))
        .unwrap()
        .split_once('\n')
        .unwrap()
        .1
        .into()
}

#[test]
fn membership_models_and_visibility_follow_the_settings_and_each_work_types_own() {
    let desk = Desk::new();
    desk.write("stepwell.toml", documented("[work.site]"));
    let filed = |export: Export| {
        export
            .says("<dc:isPartOf> <x:/ns:maps>")
            .says("<dc:rights> <http://rightsstatements.org/vocab/InC/1.0/>")
    };
    filed(Export::new("image"))
        .read_by("registered", "")
        .says("<dc:hasPart> <x:/ns:thesis>")
        .write(&desk);
    filed(Export::new("thesis")).model("ETD").write(&desk);
    filed(Export::new("other")).model("Sculpture").write(&desk);
    Export::new("unlisted").says("<dc:rights> \"All mine\"").write(&desk);
    assert_has(
        &desk.run("run work bags").exits(1),
        "`rights_statement` has \"All mine\", which is not among its allowed values",
    );
    let shown = |pid| {
        ["model", "visibility", "admin_set_id", "collection_ids", "members"]
            .map(|field| published(&desk, pid)[field].clone())
    };
    assert_eq!(
        json!(shown("image")),
        json!(["Image", "authenticated", "admin_set/default", ["8k71nh08w"], ["thesis"]])
    );
    assert_eq!(
        json!(shown("thesis")),
        json!(["Thesis", "authenticated", "theses", ["8k71nh08w"], []])
    );
    assert_eq!(json!(shown("other")[..2]), json!(["Generic", "open"]));

    desk.write("stepwell.toml", documented("[work.site]").replace("types.Thesis", "types.Thesus"));
    assert_has(&desk.run("run work bags").exits(2), "did you mean `Thesis`?");
}

#[test]
fn the_manuals_crosswalk_function_and_replaced_step_work() {
    let desk = Desk::new();
    desk.write(
        "stepwell.toml",
        format!("[work]\nrules = 'rules'\n{}", documented("[work.functions]")),
    );
    desk.write("rules/crosswalk_overrides.yml", documented("function: split"));
    desk.script("split.py", &std::fs::read_to_string(own_file("examples/split.py")).unwrap());
    assert_eq!(documented("def main"), desk.read("split.py"));
    let machine = desk.ok("machines show work");
    desk.write(
        "state_machines/work.toml",
        machine.replace(
            "[[step]]\nname = \"model\"\naction = \"work.model\"\n",
            &documented("name = \"model\""),
        ),
    );
    Export::new("map-1").says("<dc:subject> \"harbours; tides\"").write(&desk);
    Export::new("blank").says("<dc:subject> \";\"").write(&desk);
    assert_has(
        &desk.run("run work bags").exits(1),
        "was refused by `split` (it holds no word): \";\"",
    );
    let work = published(&desk, "map-1");
    assert_eq!(
        (&work["model"], &work["attributes"]["keyword"]),
        (&json!("Map"), &json!(["harbours", "tides"]))
    );
}
