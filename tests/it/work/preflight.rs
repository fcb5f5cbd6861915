use super::{bags::*, hyrax::depositing};
use crate::support::{Desk, assert_has};

#[test]
fn every_defect_of_a_batch_is_grouped_by_cause_and_nothing_is_changed() {
    let desk = Desk::new();
    let site = "required = ['title', 'identifier']\nallowed.rights_statement = \
        ['http://example.org/known']\ncollection_ids = { maps = 'c1' }";
    desk.write("stepwell.toml", format!("[work]\nrules = 'rules'\n[work.site]\n{site}"));
    desk.write(
        "rules/crosswalk_overrides.yml",
        "overrides: [{ predicate: 'x:owner', property: owner, function: attributes_data }]",
    );
    let sound = |pid| Export::new(pid).says("<dc:identifier> \"1\"");
    (1..=5).for_each(|n| {
        Export::new(&format!("w{n}"))
            .says("<x:new> \"1\"")
            .says(&format!("<x:owner> \"=Office {n}\""))
            .write(&desk)
    });
    sound("camera").says("<dc:description> \"DCIM\\102GOPRO\"").zip(&desk);
    sound("odd")
        .model("Sculpture")
        .says("<dc:rights> <http://example.org/unknown>")
        .says("<ons:set> <x:/ns:lost>")
        .write(&desk);
    sound("parent")
        .has(&["elsewhere", "w1"])
        .says("<dc:subject> <http://example.org/DurkeeCafé>")
        .write(&desk);
    sound("ring").has(&["ring"]).write(&desk);
    sound("profiled").with("profile.yml", "description: \"DCIM\\102GOPRO\"").write(&desk);
    sound("rotten").write(&desk);
    desk.write("bags/rotten/data/rotten_content.txt", "the scan of rotteN");

    let printed = desk.run("works preflight bags nowhere").exits(1);
    for part in [
        "defect in 5 works: the predicate <x:new> is not in the \
         crosswalk\n    w1\n    w2\n    w3\n    …",
        "defect in 5 works: <x:owner> (owner) has text where a URI belongs\n    w1  \"=Office 1\"",
        "defect in 5 works: the required field `identifier` has no value",
        "descMetadata.nt has a line that cannot be read\n    camera  line 3: ",
        "its model info:fedora/afmodel:Sculpture is not in",
        "`rights_statement` has \"http://example.org/unknown\", which is not among its allowed \
         values",
        "the set `lost` is not in",
        "it is its own member\n    ring  ring → ring",
        "the bag is invalid\n    rotten  data/rotten_content.txt: its sha256",
        "warning in 1 work: a member is not in this batch, and the work would wait for \
         it\n    parent  elsewhere",
        "letters outside ASCII, which Hyrax may not \
         resolve\n    parent  http://example.org/DurkeeCafé",
        "nowhere: No such file",
        "11 bags: 2 without defects, 9 with.",
    ] {
        assert_has(&printed, part);
    }
    let csv = desk.run("works preflight bags --csv --quick").stdout;
    assert_eq!(
        csv.lines()
            .filter(|line| line
                .starts_with("\"defect\",\"the predicate <x:new> is not in the crosswalk\",\"5\","))
            .count(),
        5
    );
    assert!(!csv.contains("rotten"));
    desk.ok("works preflight bags/parent bags/profiled");
    assert_eq!(names_in(&desk, ""), ["bags", "gate", "rules", "stepwell.toml"]);
}

#[test]
fn it_knows_what_the_hyrax_settings_would_refuse_and_needs_no_answer_from_hyrax() {
    let (desk, hyrax) = depositing("required = ['title', 'keyword']");
    Export::new("w").read_by("University-of-Oregon", "").write(&desk);
    let printed = desk.run("works preflight bags").exits(1);
    ["Hyrax requires `keyword`", "stock Hyrax has no visibility `uo`"]
        .iter()
        .for_each(|part| assert_has(&printed, part));

    Export::new("w").write(&desk);
    desk.write("stepwell.toml", hyrax.settings());
    hyrax.site().is_read_only = true;
    assert_has(&desk.ok("works preflight bags"), "admin sets and collections were not checked");
}

#[test]
fn what_preflight_passes_run_takes_and_what_run_refuses_preflight_names() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nstaging = 'staged'\nskip_unmapped = true");
    desk.write("repository/taken/notes.txt", "someone else's");
    let text = |predicate: &str, bytes: usize| format!("<{predicate}> \"{}\"", "x".repeat(bytes));
    let subjects = (0..75_000)
        .map(|n| format!("<x:/ns:many> <http://purl.org/dc/terms/subject> \"{n:011}\" .\n"));
    let many = subjects.collect::<String>()
        + "<x:/ns:many> <http://purl.org/dc/terms/title> \"A title\" .";
    let cases = [
        (Export::new("fits").says(&text("dc:description", 1_030_000)), None),
        (Export::new("named").with(&"x".repeat(300), "it stays behind"), None),
        (
            Export::new("large").says(&text("dc:description", 1_200_000)),
            Some("too large for an item's 1 MB"),
        ),
        (
            Export::new("skips").says(&text("x:unmapped", 1_200_000)),
            Some("too large for an item's 1 MB"),
        ),
        (Export::new("many").with("descMetadata.nt", &many), Some("too large for an item's 1 MB")),
        (Export::new("nul").says("<dc:subject> <x:a\\u0000b>"), Some("a line that cannot be read")),
        (
            Export::new("parent").has(&["x".repeat(3000)]),
            Some("one of its members cannot be a work"),
        ),
        (
            Export::new("long").with(&format!("content.{}", "x".repeat(230)), ""),
            Some("too long for [work] staging"),
        ),
        (Export::new("twice").with("rightsmetadata.xml", "<rights/>"), Some("the bag has both")),
        (Export::new("taken"), Some("was not put there by Stepwell")),
    ];
    for (export, defect) in cases {
        export.zip(&desk);
        for command in ["works preflight", "run work"] {
            let printed = desk
                .run(&format!("{command} bags/{}.zip", export.pid))
                .exits(defect.is_some().into());
            assert_has(&printed, defect.unwrap_or_default());
        }
    }
}
