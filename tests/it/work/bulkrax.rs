use std::{collections::BTreeMap, io::Read, os::unix::fs::PermissionsExt};

use super::bags::*;
use crate::support::{Desk, assert_has};

fn rows_of(csv: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).into_deserialize().map(Result::unwrap).collect()
}

/// Unpacks the export into the folder `back`.
fn unpack(desk: &Desk, zip: &str) -> Vec<BTreeMap<String, String>> {
    let mut zip = zip::ZipArchive::new(std::fs::File::open(desk.path(zip)).unwrap()).unwrap();
    zip.extract(desk.path("back")).unwrap();
    rows_of(&desk.read("back/metadata.csv"))
}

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
    let rows = rows_of(&text("metadata.csv"));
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

#[test]
fn an_export_has_the_headings_under_which_bulkrax_takes_values_as_they_are() {
    let desk = Desk::new();
    let said = ["title", "subject", "language", "type"].map(|term| format!("<dc:{term}> \"NL\""));
    said.iter().fold(Export::new("w"), |export, rest| export.says(rest)).write(&desk);
    desk.ok("run work bags");
    desk.ok("works export --bulkrax");

    let row = &unpack(&desk, "bulkrax.zip")[0];
    assert_eq!([&row["title"], &row["title_2"]], ["A title", "NL"]);
    for field in ["subject", "language", "resource_type"] {
        assert_eq!(row[&format!("{field}_1")], "NL");
        assert!(!row.contains_key(field), "{field}");
    }
}

#[test]
fn an_export_warns_of_admin_sets_and_can_hold_just_one() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work.types.Video]\nadmin_set = 'films'");
    Export::new("map").write(&desk);
    Export::new("film").model("Video").write(&desk);
    desk.ok("run work bags");

    assert_has(&desk.ok("works export --bulkrax"), "not under `films`; export that set alone");
    desk.ok("works export --bulkrax films.zip --admin-set films");
    let rows = unpack(&desk, "films.zip");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["source_identifier"])), ["film"]);
}

#[test]
fn an_export_comes_back_in_as_the_same_works() {
    let settings = "[hyrax]\ndeposit = false\ntypes.Image.work_type = 'Picture'\n\
        [work.site]\ncollection_ids.maps = 'c17'\n[work.types.Image]\nadmin_set = 'pictures'";
    let desk = Desk::new();
    desk.write("stepwell.toml", settings);
    let atlas = Export::titled("atlas").without("content.txt").has(&["sealed", "closed"]);
    let said = [
        "<ons:set> <x:/ns:maps>",
        "<dc:title> \"Land | Sea\"",
        "<dc:description> \"=1+1; a | b\\n\\\"c\\\", d\"",
        "<dc:identifier> \"007\"",
        "<dc:extent> \"2 sheets\"",
    ];
    let profile = "dsCreateDate: 2014-10-28T00:00:00Z";
    let atlas = atlas.with("workflowMetadata_profile.yml", profile);
    said.into_iter().fold(atlas, Export::says).write(&desk);
    let sealed = Export::titled("sealed").model("Generic").with("content.csv", "1,2");
    sealed.read_by("public", &embargo("2099-01-01")).write(&desk);
    Export::titled("closed").read_by("staff", "").write(&desk);
    for pid in ["one", "other"] {
        let record = format!("<dc><title>{pid}</title></dc>");
        let files = bagged([("dc.xml", record.as_str()), ("scan.txt", pid)]);
        write_folder(&desk, &format!("bags/{pid}"), &files);
    }
    desk.ok("run work bags");
    desk.ok("works export --bulkrax");
    let refusal = desk.run("submit work bulkrax.zip").exits(1);
    assert_has(&refusal, "unpack it, and give the spreadsheet");
    unpack(&desk, "bulkrax.zip");

    let again = Desk::new();
    again.write("stepwell.toml", settings);
    again.ok(&format!("run work {}", desk.path("back/metadata.csv").display()));
    for pid in ["atlas", "sealed", "closed", "one", "other"] {
        assert_eq!(published(&again, pid), published(&desk, pid));
    }
}
