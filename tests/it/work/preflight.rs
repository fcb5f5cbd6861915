use super::{bags::*, hyrax::depositing};
use crate::support::{Desk, assert_has};

#[test]
fn every_defect_of_a_batch_is_grouped_by_cause_and_nothing_is_changed() {
    let desk = Desk::new();
    let site = "required = ['title', 'identifier']\nallowed.rights_statement = ['http://example.org/known']\ncollection_ids = { maps = 'c1' }";
    desk.write("stepwell.toml", format!("[work]\nrules = 'rules'\n[work.site]\n{site}"));
    desk.write(
        "rules/crosswalk_overrides.yml",
        "overrides: [{ predicate: 'x:owner', property: owner, function: attributes_data }]",
    );
    let sound = |pid| Export::new(pid).says("<dc:identifier> \"1\"");
    (1..=5).for_each(|n| {
        Export::new(&format!("w{n}")).says("<x:new> \"1\"").says(&format!("<x:owner> \"=Office {n}\"")).write(&desk)
    });
    sound("camera").says("<dc:description> \"DCIM\\102GOPRO\"").zip(&desk);
    sound("odd")
        .model("Sculpture")
        .says("<dc:rights> <http://example.org/unknown>")
        .says("<ons:set> <x:/ns:lost>")
        .write(&desk);
    sound("parent").has(&["elsewhere", "w1"]).says("<dc:subject> <http://example.org/DurkeeCafé>").write(&desk);
    sound("ring").has(&["ring"]).write(&desk);
    sound("profiled").with("profile.yml", "description: \"DCIM\\102GOPRO\"").write(&desk);
    sound("rotten").write(&desk);
    desk.write("bags/rotten/data/rotten_content.txt", "the scan of rotteN");

    let printed = desk.run("works preflight bags nowhere").exits(1);
    for part in [
        "defect in 5 works: the predicate <x:new> is not in the crosswalk\n    w1\n    w2\n    w3\n    …",
        "defect in 5 works: <x:owner> (owner) has text where a URI belongs\n    w1  \"=Office 1\"",
        "defect in 5 works: the required field `identifier` has no value",
        "descMetadata.nt has a line that cannot be read\n    camera  line 3: ",
        "its model info:fedora/afmodel:Sculpture is not in",
        "`rights_statement` has \"http://example.org/unknown\", which is not among its allowed values",
        "the set `lost` is not in",
        "it is its own member\n    ring  ring → ring",
        "the bag is invalid\n    rotten  data/rotten_content.txt: its sha256",
        "warning in 1 work: a member is not in this batch, and the work would wait for it\n    parent  elsewhere",
        "letters outside ASCII, which Hyrax may not resolve\n    parent  http://example.org/DurkeeCafé",
        "nowhere: No such file",
        "11 bags: 2 without defects, 9 with.",
    ] {
        assert_has(&printed, part);
    }
    let csv = desk.run("works preflight bags --csv --quick").stdout;
    assert_eq!(
        csv.lines()
            .filter(|line| line.starts_with("\"defect\",\"the predicate <x:new> is not in the crosswalk\",\"5\","))
            .count(),
        5
    );
    assert!(!csv.contains("rotten"));
    desk.ok("works preflight bags/parent bags/profiled");
    assert_eq!(names_in(&desk, ""), ["bags", "gate", "rules", "stepwell.toml"]);
}

#[test]
fn it_knows_what_the_hyrax_settings_would_refuse_without_calling_hyrax() {
    let (desk, hyrax) = depositing("required = ['title', 'keyword']");
    Export::new("w").read_by("University-of-Oregon", "").write(&desk);
    let printed = desk.run("works preflight bags").exits(1);
    ["Hyrax requires `keyword`", "stock Hyrax has no visibility `uo`"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    assert_eq!(hyrax.count(""), 0);
}
