//! What was done to a transfer, and what was not, is in its METS.

use super::*;
use crate::support::assert_has;

#[test]
fn clamav_scans_every_file_and_a_virus_fails_the_transfer() {
    let Some(clamscan) = needed("STEPWELL_TEST_CLAMSCAN") else { return };
    let desk = desk("scanner = './scan'\n[transfer.configurations.quick]\nscan = false");
    desk.script(
        "scan",
        &format!("#!/bin/sh\nexec {clamscan} -d {} \"$@\"", desk.path("signatures").display()),
    );
    desk.write("in/clean/a.txt", "a");
    desk.write("in/sick/a: b.txt", "before stepwell-test-virus after");
    desk.write("in/trusted/a.txt", "stepwell-test-virus");
    sh(&desk, "mkdir signatures");
    assert_has(&desk.run("run transfer clean").stdout, "ClamAV has no signatures");

    desk.write(
        "signatures/own.ndb",
        format!("Own.Test:0:*:{}\n", hex::encode("stepwell-test-virus")),
    );
    desk.ok("resume --all");
    assert_has(&desk.run("run transfer clean sick").exits(1), "objects/a__b.txt has Own.Test");
    let stored = package(&desk, "clean");
    assert_has(&read(&stored, METS), r#"TYPE="Virus scan">ClamAV"#);
    assert!(
        inspected(&stored)
            .is_none_or(|all| all["objects/a.txt"]["events"][2] == "virus check: Pass")
    );

    assert_has(&desk.run("run transfer trusted --processing-config quik").exits(2), "quick");
    desk.ok("run transfer trusted --processing-config quick");
    let mets = read(&package(&desk, "trusted"), METS);
    assert_has(&mets, r#"TYPE="Virus scan">not done"#);
    assert_has(&mets, r#"TYPE="Processing configuration">quick"#);
    assert!(!mets.contains("virus check"));
}

#[test]
fn doctor_and_the_package_say_which_tools_were_missing() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[transfer]");
    desk.write("box/a.txt", "a");
    desk.ok("db migrate");
    let bare = |words| {
        String::from_utf8(desk.command(words).env("PATH", "").output().unwrap().stdout).unwrap()
    };
    bare("run transfer box");
    let mets = read(&package(&desk, "box"), METS);
    assert_has(&mets, r#"TYPE="Virus scan">not done"#);
    assert_has(&mets, r#"TYPE="Format identification">not done"#);
    let said = bare("doctor");
    assert_has(&said, "ClamAV is not installed");
    assert_has(&said, "neither sf nor fido");
}

#[test]
fn a_step_of_ones_own_adds_events_and_a_derived_file() {
    let desk = desk("");
    let own =
        "name = \"shout\"\nrun = [\"./shout\", \"{env.path}\", \"{env.events}\"]\n\n[[step]]\n";
    let machine = desk
        .ok("machines show transfer")
        .replace("name = \"uuids\"", &format!("{own}name = \"uuids\""));
    desk.write("state_machines/transfer.toml", machine);
    desk.script(
        "shout",
        r#"#!/bin/sh
        tr a-z A-Z < "$1/objects/a é.txt" > "$1/objects/loud.txt"
        line='{"file": "objects/a é.txt", "type": "normalization", "detail": "tr", "made": "objects/loud.txt"}'
        printf '%s\n%s\n' "$line" "$line" >> "$2""#,
    );
    desk.write("in/box/a é.txt", "a");
    desk.ok("run transfer box");
    let stored = package(&desk, "box");
    assert_eq!(read(&stored, METS).matches("<premis:eventType>normalization<").count(), 1);
    let Some(all) = described(&stored) else { return };
    assert_eq!(
        [&all["objects/loud.txt"]["use"], &all["objects/loud.txt"]["source"]],
        ["preservation", "objects/a_e.txt"]
    );
}
