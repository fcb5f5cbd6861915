//! What becomes of a transfer's files, from the command line.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use super::*;
use crate::support::assert_has;

#[test]
fn the_example_needs_no_settings_and_is_taken_in_once() {
    let desk = Desk::new();
    let run = || {
        output_of(
            desk.command("run transfer --accession 2026-1")
                .arg(own_file("examples/transfers/letters")),
        )
    };
    run();
    assert_has(&run(), "1 already known");
    assert_eq!(
        files(&package(&desk, "letters"), "objects"),
        ["Letter_to_the_harbour.txt", "Marees_(mars).csv"]
    );
    assert_has(&desk.run("run transfer absent").exits(1), "no such folder or archive");
    assert_has(&desk.run("run transfer . --type tape").exits(2), "unzipped bag");
    assert_has(
        &desk.run("run transfer_ingest a --type maildir").exits(2),
        "--type is for `transfer`",
    );
    assert_has(&desk.run("run transfer .").exits(1), "holds Stepwell's own folders");
}

#[test]
fn any_name_goes_through_with_its_original_recorded() {
    let desk = desk("");
    let names: [&[u8]; 9] = [
        b"caf\xE9/na\xEFve.txt",
        b"line\nbreak \"q\".txt",
        "日本語/a.txt".as_bytes(),
        b"a b.txt",
        b"a&b.txt",
        b"a_b.txt",
        b"100%.txt",
        b".git/config",
        b"Icon/Thumbs.db",
    ];
    for (number, name) in names.into_iter().enumerate() {
        let path = desk.path("in/box").join(OsStr::from_bytes(name));
        std::fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| std::fs::write(path, number.to_string()))
            .unwrap();
    }
    desk.write("in/box/metadata/submissionDocumentation/METS.xml", "theirs");
    sh(
        &desk,
        "cd in/box; find . -type f ! -path './metadata/*' -exec md5sum {} + > \
         metadata/checksum.md5",
    );
    desk.ok("run transfer box");
    let stored = package(&desk, "box");
    let objects = [
        "100_.txt",
        "Ri_Ben_Yu_/a.txt",
        "a_b.txt",
        "a_b_1.txt",
        "a_b_2.txt",
        "caf_/na_ve.txt",
        "line_break__q_.txt",
    ];
    assert_eq!(files(&stored, "objects")[1..], objects);
    assert_eq!(
        objects.map(|name| read(&stored, &format!("data/objects/{name}"))).concat(),
        "6253401"
    );
    assert_eq!(read(&stored, "data/objects/.git/config"), "7");
    assert_eq!(
        read(&stored, "data/logs/removedFiles.log"),
        "Icon/Thumbs.db\tset aside as logs/setAside/Icon/Thumbs.db\n"
    );
    assert_eq!(read(&stored, &METS.replace(".xml", "_1.xml")), "theirs");
    let Some(found) = inspected(&stored) else { return };
    let events = [
        "ingestion: success",
        "message digest calculation: success",
        "fixity check: pass",
        "filename change: success",
    ];
    assert_eq!(
        found["objects/caf_/na_ve.txt"],
        json!({
            "use": "original",
            "original": "%transferDirectory%objects/caf\\xE9/na\\xEFve.txt",
            "puid": null,
            "events": events
        })
    );
}

#[test]
fn checksum_files_are_read_as_people_save_them_and_must_cover_every_object() {
    let desk = desk("");
    let sum = "0cc175b9c0f1b6a831c399e269772661";
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let good: [Vec<u8>; 3] = [
        format!("\u{FEFF}{} *d\\é.txt\r\n\r\n", sum.to_uppercase()).into(),
        format!("{sum}  objects/d/e\u{301}.txt").into(),
        utf16(format!("\u{FEFF}{sum}  ./d/é.txt\r\n")),
    ];
    let bad = [
        (format!("{}0  d/é.txt", &sum[1..]), "the md5 of d/é.txt is 0cc1"),
        (String::new(), "has no line for d/é.txt"),
        ("d/é.txt".into(), "line 1"),
        (format!("{sum}  ../../x"), "not in objects/"),
    ];
    for (number, text) in good
        .iter()
        .map(Vec::as_slice)
        .chain(bad.iter().map(|(text, _)| text.as_bytes()))
        .enumerate()
    {
        desk.write(&format!("in/{number}/objects/d/é.txt"), "a");
        desk.write(&format!("in/{number}/metadata/Checksum.MD5"), text);
    }
    desk.ok("run transfer 0 1 2");
    bad.iter().zip(3..).for_each(|((_, cause), number)| {
        assert_has(&desk.run(&format!("run transfer {number}")).exits(1), cause)
    });
}

#[test]
fn an_empty_or_contradictory_transfer_fails_with_its_cause() {
    let desk = desk("");
    let map = "<mets xmlns='http://www.loc.gov/METS/'><structMap><div><fptr \
        CONTENTIDS='objects/b'/></div></structMap></mets>";
    let written = [
        ("empty/metadata/x.txt", ""),
        ("empty/objects/.keep", ""),
        ("clash/a", ""),
        ("clash/objects/a", ""),
        ("map/a", ""),
        ("map/metadata/mets_structmap.xml", map),
        ("cut.tgz", "not gzip"),
        ("cut.zip", "PK"),
    ];
    written.iter().for_each(|(name, text)| desk.write(&format!("in/{name}"), text));
    sh(
        &desk,
        "cd in; ln -s /etc link; tar czf link.tgz link; tar czPf out.tgz ../stepwell.toml; \
         truncate -s 200M zeros; tar czf bomb.tgz zeros",
    );
    let causes = [
        ("empty", "the transfer is empty"),
        ("clash", "would replace"),
        ("map", "it names objects/b"),
        ("cut.tgz", "damaged"),
        ("cut.zip", "zip file"),
        ("link.tgz", "it is a link"),
        ("out.tgz", "leads outside"),
        ("bomb.tgz", "archive bomb"),
    ];
    causes.iter().for_each(|(name, cause)| {
        assert_has(&desk.run(&format!("run transfer {name}")).exits(1), cause)
    });
}

#[test]
fn every_step_can_run_twice_and_an_object_that_changes_is_not_stored() {
    let desk = desk("");
    desk.write("in/box/box/d é/a b.txt", "a");
    sh(&desk, "cd in/box; tar czf ../box.tgz box");
    desk.ok("db migrate");
    desk.ok("pause transfer create_sip");
    desk.run("run transfer box.tgz").exits(3);
    for state in [
        "retrieve",
        "admit",
        "unpack",
        "check",
        "structure",
        "uuids",
        "checksums",
        "verify",
        "rename",
        "mets",
    ] {
        desk.sql(&format!("UPDATE stepwell.items SET state = '{state}'"));
        desk.run("run transfer").exits(3);
    }
    sh(&desk, "printf b | tee processing/currentlyProcessing/*/box-*/objects/d_e/a_b.txt");
    desk.ok("resume --all");
    assert_has(&desk.run("run transfer").exits(1), "read back from the store");
    assert_eq!(
        sh(
            &desk,
            "ls -A packages; printf a | tee \
             processing/currentlyProcessing/*/box-*/objects/d_e/a_b.txt"
        ),
        "a"
    );

    desk.ok("retry transfer_ingest");
    desk.ok("run transfer_ingest");
    assert_has(
        &read(&package(&desk, "box"), METS),
        "<premis:originalName>%transferDirectory%objects/d é/a b.txt<",
    );
}

#[test]
fn ten_thousand_files_with_spaces_in_their_names_are_stored_on_another_filesystem() {
    let other = if std::env::temp_dir().starts_with("/dev/shm") { "/var/tmp" } else { "/dev/shm" };
    let store = tempfile::TempDir::new_in(other).or_else(|_| tempfile::TempDir::new()).unwrap();
    let desk = desk(&format!("store = '{}'", store.path().display()));
    (0..10_000).for_each(|number| {
        desk.write(&format!("in/many/{}/file {number}.txt", number % 7), number.to_string())
    });
    desk.ok("run transfer many");
    std::os::unix::fs::symlink(store.path(), desk.path("packages")).unwrap();
    let stored = package(&desk, "many");
    assert_eq!(
        (files(&stored, "objects").len(), read(&stored, "data/objects/3/file_9999.txt").as_str()),
        (10_000, "9999")
    );
}

#[test]
fn formats_come_from_siegfried_or_fido_and_their_failure_fails_nothing() {
    let Some(tools) = needed("STEPWELL_TEST_PYTHON_TOOLS") else { return };
    let desk = Desk::new();
    desk.write("box/dot.gif", b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;");
    desk.write("box/odd", [0, 159, 146, 150]);
    let python = format!("#!/bin/sh\nPYTHONPATH={tools} exec python3");
    desk.script(
        "sf",
        &format!(
            "{python} {} siegfried \"$@\"",
            own_file("tests/it/transfer/outside.py").display()
        ),
    );
    desk.script("fido", &format!("{python} {tools}/bin/fido \"$@\""));
    desk.script("broken", "#!/bin/sh\nexit 9");
    for (tool, puid) in [("sf", json!("fmt/4")), ("fido", json!("fmt/4")), ("broken", Value::Null)]
    {
        desk.write("stepwell.toml", format!("[transfer]\nidentifier = './{tool}'"));
        desk.ok(&format!("run transfer box --name {tool}"));
        let found = inspected(&package(&desk, tool)).unwrap();
        assert_eq!(
            [&found["objects/dot.gif"]["puid"], &found["objects/odd"]["events"][2]],
            [&puid, &json!("format identification: Not identified")]
        );
    }
}

#[test]
fn the_manuals_own_step_sees_the_objects_and_is_a_job() {
    let desk = desk("");
    let manual = std::fs::read_to_string(own_file("docs/transfers.md")).unwrap();
    let step = format!(
        "[[step]]{}",
        crate::support::console::between(&manual, "```toml\n[[step]]", "```")
    );
    let uuids = "[[step]]\nname = \"uuids\"";
    let shipped = desk.ok("machines show transfer");
    desk.write("state_machines/transfer.toml", shipped.replace(uuids, &format!("{step}\n{uuids}")));
    desk.script("normalise", "#!/bin/sh\n! grep -r BROKEN \"$1\" >&2");
    desk.write("in/clean/a.txt", "a");
    desk.write("in/sick/a.txt", "BROKEN");
    let server = Server::start(&desk, "");
    let [clean, sick] = ["clean", "sick"].map(|path| server.create(path, json!({})));
    server.stored(&clean);
    server.failed(&sick);
    assert_eq!(
        [&server.jobs(&clean)[3], &server.jobs(&sick)[3]],
        ["normalise: COMPLETE", "normalise: FAILED"]
    );
}

#[test]
fn an_object_that_is_mended_in_place_is_stored_with_its_new_checksum() {
    for algorithm in ["md5", "sha256"] {
        let desk = desk("");
        // The two accented names differ only in their Unicode form.
        desk.write("in/x/objects/caf\u{E9}", "one");
        desk.write("in/x/objects/cafe\u{301}", "other");
        sh(
            &desk,
            &format!(
                "cd in/x/objects; mkdir ../metadata; echo good > a; {algorithm}sum * > \
                 ../metadata/checksum.{algorithm}; echo bad > a"
            ),
        );
        assert_has(&desk.run("run transfer in/x").exits(1), "of a is");
        sh(&desk, "cd processing/currentlyProcessing/*/x-*; echo good > objects/a");
        desk.ok("retry transfer");
        desk.ok("run transfer in/x");
        assert!(
            read(&package(&desk, "x"), METS).contains(&sh(&desk, "echo good | sha256sum")[..64])
        );
    }
}

#[test]
fn a_zips_resource_forks_are_set_aside_and_a_wrapping_folder_hides_no_checksums() {
    let desk = desk("");
    ["a.txt", "__MACOSX/._a.txt", "__MACOSX/thesis.doc"]
        .iter()
        .for_each(|name| desk.write(&format!("mac/{name}"), "x"));
    desk.write("box/a.txt", "rotten");
    desk.write("box/metadata/checksum.md5", format!("{}  a.txt\n", "0".repeat(32)));
    sh(
        &desk,
        "python3 -m zipfile -c in/renamed.zip box; cd mac; python3 -m zipfile -c ../in/mac.zip *",
    );
    assert_has(
        &desk.run("run transfer in/mac.zip in/renamed.zip --type zipfile").exits(1),
        "checksums do not match",
    );
    let stored = package(&desk, "mac");
    assert_eq!(files(&stored, "objects"), ["__MACOSX/thesis.doc", "a.txt"]);
    assert_eq!(files(&stored, "logs/setAside"), ["__MACOSX/._a.txt"]);
}

#[test]
fn a_mail_folder_named_logs_is_mail() {
    let desk = desk("");
    ["INBOX", "logs"]
        .iter()
        .for_each(|name| desk.write(&format!("in/m/{name}/cur/1"), "Subject: x\n\nx"));
    desk.ok("run transfer in/m --type maildir");
    assert_eq!(files(&package(&desk, "m"), "objects/Maildir"), ["INBOX/cur/1", "logs/cur/1"]);
}
