use std::{collections::BTreeMap, io::Read, os::unix::fs::PermissionsExt};

use super::bags::*;
use crate::support::{Desk, assert_has};

#[test]
fn an_export_has_explicit_visibility_whole_values_and_nothing_deleted() {
    let desk = Desk::new();
    desk.write(
        "stepwell.toml",
        "[hyrax]\ndeposit = false\ntypes.Image.work_type = 'Image'\ndefaults.creator = 'Unknown'",
    );
    let parent = Export::titled("parent")
        .without("content.txt")
        .has(&["my scan", "deleted", "sealed"])
        .says("<ons:set> <x:/ns:maps>");
    parent
        .says("<dc:description> \"Oregon: a history; part 1\"")
        .says("<dc:subject> \"a\"")
        .says("<dc:subject> \"b\"")
        .write(&desk);
    Export::titled("my scan").read_by("staff", "").zip(&desk);
    Export::titled("sealed").model("Video").read_by("public", &embargo("2099-01-01")).write(&desk);
    Export::titled("deleted").with("workflowMetadata.yml", "destroyed: true").write(&desk);
    ["since", "rotten"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags");
    Export::titled("since").read_by("staff", "").write(&desk);
    desk.write("bags/rotten/data/rotten_content.txt", "the scan of rotteN");

    let printed = desk.run("works export --bulkrax").exits(1);
    for part in [
        "`description` has a value with : ; or |",
        "left out: since: the bag has changed",
        "left out: rotten: ",
        "Wrote 3 works",
    ] {
        assert_has(&printed, part);
    }
    assert_eq!(desk.path("bulkrax.zip").metadata().unwrap().permissions().mode() & 0o077, 0);
    let mut zip =
        zip::ZipArchive::new(std::fs::File::open(desk.path("bulkrax.zip")).unwrap()).unwrap();
    assert_eq!(zip.len(), 3);
    let mut text = |name| {
        let mut text = String::new();
        zip.by_name(name).unwrap().read_to_string(&mut text).unwrap();
        text
    };
    assert_eq!(text("files/my_scan_content.txt"), "the scan of my scan");
    let rows: Vec<BTreeMap<String, String>> =
        csv::Reader::from_reader(text("metadata.csv").as_bytes())
            .into_deserialize()
            .map(Result::unwrap)
            .collect();
    let column = |name: &str| rows.iter().map(|row| row[name].as_str()).collect::<Vec<_>>();
    for (name, expected) in [
        ("source_identifier", ["my scan", "parent", "sealed"]),
        ("model", ["Image", "Image", "GenericWork"]),
        ("visibility", ["restricted", "open", "embargo"]),
        ("embargo_release_date", ["", "", "2099-01-01"]),
        ("visibility_during_embargo", ["", "", "restricted"]),
        ("file", ["my_scan_content.txt", "", "sealed_content.txt"]),
        ("description", ["", "Oregon: a history; part 1", ""]),
        ("subject_2", ["", "b", ""]),
        ("children_2", ["", "sealed", ""]),
        ("parents", ["", "maps", ""]),
    ] {
        assert_eq!(column(name), expected, "{name}");
    }
    assert_has(&desk.run("works export --bulkrax").exits(1), "exists already");
}
