//! Ordinary bags, described by Dublin Core, MODS or `bag-info.txt`.

use serde_json::json;

use super::bags::*;
use crate::support::{Desk, assert_has};

fn dublin_core(fields: &str) -> String {
    format!(
        "<record xmlns:dc='http://purl.org/dc/elements/1.1/' xmlns:t='http://purl.org/dc/terms/'>\
         <dc:title>Tide tables</dc:title>{fields}</record>"
    )
}

fn write(desk: &Desk, pid: &str, payload: &[(&str, &str)]) {
    write_folder(desk, &format!("bags/{pid}"), &bagged(payload.iter().copied()));
}

const MODS: &str = "<mods xmlns='http://www.loc.gov/mods/v3'>
    <titleInfo><nonSort>The </nonSort><title>harbour</title><subTitle>a map</subTitle></titleInfo>
    <name><namePart type='given'>Ann</namePart><namePart type='family'>Bo</namePart>
        <role><roleTerm>Creator</roleTerm></role></name>
    <name><namePart>Harbour Board</namePart></name>
    <originInfo><dateCreated>1900</dateCreated></originInfo>
    <subject><topic>Tides</topic><geographic>Oregon</geographic></subject>
    <note type='admin'>Bought cheaply</note>
    <recordInfo><recordOrigin>A catalogue</recordOrigin></recordInfo></mods>";

#[test]
fn each_kind_of_description_is_read_and_all_other_payload_is_the_works_files() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nskip_unmapped = true");
    let record = dublin_core("<dc:creator>Harbour Board</dc:creator><dc:subject/>");
    let scans = [("a/1.txt", "a"), ("b/1.txt", "b"), ("alto.xml", "<alto/>"), (".DS_Store", "")];
    write(&desk, "dc", &[&scans[..], &[("record.xml", &record)]].concat());
    let files = bagged([("MODS.xml", MODS), ("DC.xml", &record), ("OBJ.txt", "map")]);
    desk.write("bags/mods.zip", zipped("mods/", &files));
    let dspace = "<dublin_core><dcvalue element='title' qualifier='none'>T</dcvalue>\
        <dcvalue element='contributor' qualifier='author'>Bo</dcvalue>\
        <dcvalue element='description' qualifier='provenance'>From bo@example.org</dcvalue>\
        </dublin_core>";
    write(&desk, "dspace", &[("dublin_core.xml", dspace), ("a.txt", "a")]);
    write(&desk, "info", &[("a.txt", "a")]);
    let info = "External-Description: Letters\n  of 1900\nContact-Name: Ann\nCreator: Bo\n";
    desk.write("bags/info/bag-info.txt", info);
    desk.ok("works preflight bags");
    desk.ok("run work bags");

    let mods = json!({
        "title": ["The harbour: a map"], "creator": ["Bo, Ann"], "contributor": ["Harbour Board"],
        "date_created": ["1900"], "subject": ["Tides"], "coverage": ["Oregon"],
    });
    for (pid, attributes) in [
        ("dc", json!({ "title": ["Tide tables"], "creator": ["Harbour Board"] })),
        ("mods", mods),
        ("dspace", json!({ "title": ["T"], "creator": ["Bo"] })),
        ("info", json!({ "title": ["Letters of 1900"], "creator": ["Bo"] })),
    ] {
        let work = published(&desk, pid);
        assert_eq!(work["attributes"], attributes);
        assert_eq!([&work["model"], &work["visibility"]], ["Generic", "restricted"]);
    }
    assert_eq!(names_in(&desk, "repository/dc"), ["a_1.txt", "alto.xml", "b_1.txt", "work.json"]);
    for part in ["data/DC.xml", "<mods:note[admin]>"] {
        assert_has(&desk.column("status_message", "mods"), part);
    }

    desk.write("bags/info/bag-info.txt", "Title: Letters\nVisibility: open\n");
    assert_has(&desk.ok("run work bags"), "1 restarted with changed input, 3 already known");
    assert_eq!(published(&desk, "info")["visibility"], "open");
}

#[test]
fn a_setting_opens_only_the_bags_that_say_nothing_about_access() {
    let desk = Desk::new();
    let settings = "[work.site]\ndefault_visibility = 'open'
        groups = [{ name = 'On site', visibility = 'restricted' }]";
    desk.write("stepwell.toml", settings);
    let embargoed = "<dc:rights>info:eu-repo/semantics/embargoedAccess</dc:rights>\
        <dc:date>info:eu-repo/date/embargoEnd/2099-01-31</dc:date>";
    let condition = "<mods><accessCondition>Staff only</accessCondition></mods>";
    let closed = dublin_core("<t:accessRights>closed</t:accessRights>");
    let nested = format!("<mets><dmdSec>{closed}</dmdSec></mets>");
    let garbled = closed.replace("Tide", "Ebb & tide");
    let users = "<mods><accessCondition type='user restriction'>Staff</accessCondition></mods>";
    let local = "<dublin_core schema='local'>\
        <dcvalue element='embargo' qualifier='terms'>2099-01-01</dcvalue></dublin_core>";
    let cases = [
        ("righted", "<dc:rights>Closed access</dc:rights>", ("a.txt", ""), Ok("restricted")),
        ("site", "<dc:rights>On site</dc:rights>", ("a.txt", ""), Ok("restricted")),
        ("nested", "", ("mets.xml", &*nested), Ok("restricted")),
        ("garbled", "", ("about.xml", &garbled), Err("data/about.xml: ")),
        ("users", "", ("mods.xml", users), Err("\"Staff\", which is not understood")),
        ("local", "", ("metadata_local.xml", local), Err("`local.embargo.terms` may say who")),
        ("silent", "", ("a.txt", ""), Ok("open")),
        ("closed", "<t:accessRights>Restricted</t:accessRights>", ("a.txt", ""), Ok("restricted")),
        ("sealed", embargoed, ("a.txt", ""), Ok("embargo")),
        ("later", "<t:available>2099-01-31</t:available>", ("a.txt", ""), Ok("embargo")),
        ("old", "<t:available>Spring 1998</t:available>", ("a.txt", ""), Ok("open")),
        ("vague", "<t:available>2099</t:available>", ("a.txt", ""), Err("not a date as YYYY")),
        ("tagged", "", ("a.txt", ""), Err("`embargo_until` may say who can see it")),
        ("worded", "", ("mods.xml", condition), Err("\"Staff only\", which is not understood")),
        ("broken", "", ("mods.xml", "<mods>"), Err("data/mods.xml: ")),
        ("policed", "", ("POLICY.xml", "<Policy/>"), Err("POLICY.xml may say who can see it")),
        ("twice", "", ("other.xml", "<dc/>"), Err("give each work a bag of its own")),
        (
            "fedora",
            "",
            ("fedora_rightsMetadata.xml", "<r/>"),
            Err("descMetadata.nt: the bag has no"),
        ),
        ("clash", "", ("work.json", "{}"), Err("has the name of the work's record")),
    ];
    for (pid, fields, other, _) in cases {
        write(&desk, pid, &[("dc.xml", &dublin_core(fields)), ("scan.txt", "a"), other]);
    }
    desk.write("bags/tagged/bag-info.txt", "Embargo-Until: 2099-01-31");
    let preflight = desk.run("works preflight bags").exits(1);
    desk.run("run work bags").exits(1);
    for (pid, .., expected) in cases {
        match expected {
            Ok(visibility) => assert_eq!(published(&desk, pid)["visibility"], visibility, "{pid}"),
            Err(cause) => {
                assert_has(&preflight, cause);
                assert!(!desk.path(format!("repository/{pid}")).exists(), "{pid}");
            }
        }
    }
}

#[test]
fn wrapped_split_and_nested_records_lose_no_value_and_show_no_private_one() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[work]\nskip_unmapped = true\nsite.default_visibility = 'open'");
    let wrapped = format!("<record><header/><metadata>{}</metadata></record>", dublin_core(""));
    let rdf = "<RDF xmlns:t='http://purl.org/dc/terms/'>
        <Description><t:title>T</t:title><t:subject><Bag><li>a</li><li>b</li></Bag></t:subject>
        </Description><Description><t:accessRights>closed</t:accessRights></Description></RDF>";
    let mods = "<mods><titleInfo><title>T</title></titleInfo>
        <originInfo><dateCreated point='start'>1900</dateCreated>
        <dateCreated point='end'>1910</dateCreated></originInfo>
        <name><namePart>Bo</namePart><affiliation>Harbour Board</affiliation></name>
        <relatedItem><note type='admin'>Secret</note></relatedItem></mods>";
    for (pid, record) in [("wrapped", &*wrapped), ("rdf", rdf), ("mods", mods)] {
        write(&desk, pid, &[("record.xml", record), ("a.txt", "a")]);
    }
    let dspace = "<dublin_core><dcvalue element='title'>T</dcvalue></dublin_core>";
    for (pid, rights) in [("dspace", ""), ("kept", "\tpermissions:-r 'Staff'")] {
        let contents = format!("a.txt\tbundle:ORIGINAL{rights}\nlicense.txt\tbundle:LICENSE");
        let list = [("dublin_core.xml", dspace), ("contents", &contents)];
        write(&desk, pid, &[list, [("a.txt", "a"), ("license.txt", "Signed by Bo")]].concat());
    }
    assert_has(&desk.run("run work bags").exits(1), "data/contents keeps a.txt to a group");

    assert_eq!(published(&desk, "wrapped")["attributes"], json!({ "title": ["Tide tables"] }));
    let rdf = published(&desk, "rdf");
    assert_eq!(
        [&rdf["attributes"]["subject"], &rdf["visibility"]],
        [&json!(["a", "b"]), &json!("restricted")]
    );
    assert_eq!(
        published(&desk, "mods")["attributes"],
        json!({ "title": ["T"], "contributor": ["Bo"], "date_created": ["1900/1910"] })
    );
    assert_has(&desk.column("status_message", "mods"), "<mods:name/affiliation>");
    assert_eq!(names_in(&desk, "repository/dspace"), ["a.txt", "work.json"]);
}

#[test]
fn a_folder_of_other_files_in_a_works_place_is_not_replaced() {
    let desk = Desk::new();
    write(&desk, "w", &[("dc.xml", &dublin_core("")), ("scan.txt", "a")]);
    desk.write("repository/w/w_master.txt", "the only copy");
    assert_has(&desk.run("run work bags").exits(1), "w_master.txt was not put there by Stepwell");
}
