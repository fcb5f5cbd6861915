//! Matching, storing and handling files.

use super::*;
use crate::support::{own_file, s3::S3};

fn report(desk: &Desk) -> Vec<String> {
    columns(&desk.json("dossiers files d"), &["name", "outcome"])
}

#[test]
fn the_example_is_taken_in_published_and_found() {
    let desk = Desk::new();
    let said = desk.ok(&format!("run dossier {}", own_file("examples/dossiers/harbour").display()));
    assert_has(&said, "5 documents and 3 pages; 2 files stored, 2 not publishable, 1 unmatched");
    assert_has(&desk.ok("dossiers search vergadering"), "Nothing was found in the published");
    desk.ok("dossiers publish harbour");
    assert_has(&desk.ok("dossiers search vergadering"), "harbour-haven-1001, page 2: ");
}

#[test]
fn every_file_is_reported_and_only_a_publishable_rows_own_is_stored() {
    let desk = Desk::new();
    let rows = [
        "12,openbaar",
        "12-3,niet openbaar",
        "2,deels openbaar",
        "3,reeds openbaar",
        "4,openbaar,ja",
        "5,?",
        "6,openbaar",
        "7,openbaar",
    ];
    desk.write("d/lijst.csv", inventory(&rows));
    for name in [
        "d/12-3.txt",
        "d/12-4.txt",
        "d/6-a.txt",
        "d/6-b.txt",
        "z/2-brief.txt",
        "z/3.txt",
        "z/__MACOSX/._7.txt",
        "s/in/4.txt",
        "s/5.txt",
        "s/12.txt",
        "s/12 klad.txt",
    ] {
        desk.write(name, name);
    }
    let pack = "ln -s ../z/3.txt d/7.txt; cd z; python3 -m zipfile -c ../d/a.zip *; cd ../s; \
        $(command -v 7zz || command -v 7z) a ../d/b.7z *";
    output_of(&mut desk.shell(pack));
    desk.ok("run dossier d");
    let expected = [
        "12-3.txt not_publishable",
        "12-4.txt unmatched",
        "6-a.txt unmatched",
        "6-b.txt unmatched",
        "7.txt unmatched",
        "a.zip/2-brief.txt stored",
        "a.zip/3.txt not_publishable",
        "b.7z/12 klad.txt unmatched",
        "b.7z/12.txt stored",
        "b.7z/5.txt not_publishable",
        "b.7z/in/4.txt not_publishable",
    ];
    assert_eq!(
        (report(&desk), stored_files(&desk)),
        (expected.map(String::from).into(), vec!["s/12.txt".into(), "z/2-brief.txt".into()])
    );
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE parent_id = 1"), "8");

    desk.write("bad.7z", "7z");
    assert_has(
        &desk.run("dossiers add-file d bad.7z d/6-a.txt").exits(1),
        "cannot be read as a 7z file",
    );
    assert_eq!(desk.ok("dossiers fetch D-M-6"), "d/6-a.txt");
}

#[test]
fn a_corrected_file_replaces_the_old_one_and_the_old_folder_cannot_bring_that_back() {
    let desk = desk_with(&[("1.txt", b"Jansen belde")]);
    desk.ok("run dossier d");
    desk.write("1.txt", "[5.1.2e] belde");
    desk.ok("dossiers add-file d 1.txt");
    desk.write("d/unrelated.txt", "");
    desk.ok("run dossier d");
    assert_has(
        &desk.run("dossiers add-file d d/1.txt --republish").exits(1),
        "this file was replaced",
    );
    assert_eq!(
        (stored_files(&desk), tables_with(&desk, "jansen")),
        (vec!["[5.1.2e] belde".into()], Vec::new())
    );
    assert_eq!(found(&desk, "belde"), "d-m-1:1");
}

#[test]
fn a_public_rows_file_is_not_stored_if_a_withheld_row_has_the_same() {
    let desk = Desk::new();
    let rows = ["1,openbaar", "2,niet openbaar", "3,deels openbaar", "4,openbaar,ja", "5,openbaar"];
    desk.write("d/lijst.csv", inventory(&rows) + "6,niet openbaar,,Stuk,dubbel,m\n");
    for (id, text) in (1..).zip(["geheim", "geheim", "later", "later", "kopie", "kopie"]) {
        desk.write(&format!("d/{id}.txt"), text);
    }
    desk.ok("run dossier d");
    assert_eq!(stored_files(&desk), ["kopie"]);
    assert_has(&desk.ok("dossiers files d"), "the same bytes as 2.txt, which is withheld");

    desk.ok("dossiers add-file d d/1.txt");
    desk.write("d/unrelated.txt", "");
    desk.ok("run dossier d");
    assert_eq!(stored_files(&desk), ["geheim", "kopie"]);
}

#[test]
fn text_is_decoded_and_other_formats_stay_metadata() {
    let long = "woord ".repeat(9000) + "slotzin";
    let files: [(&str, &[u8]); 6] = [
        ("1.txt", b"\xFF\xFEh\0i\0"),
        ("2.txt", b"nul\0"),
        ("3.txt", long.as_bytes()),
        ("4.rtf", b"{\\rtf1 known}"),
        ("5.bin", b"odd"),
        ("6.mp3", b"ID3\x03"),
    ];
    let desk = desk_with(&files);
    desk.ok("run dossier d");
    let read = documents(&desk, &["status", "pages"]);
    assert_eq!(
        read,
        ["complete 1", "complete 1", "complete 3", "unread 0", "unread 0", "unread 0"]
    );
    assert_eq!(found(&desk, "hi or nul or slotzin"), "d-m-1:1 d-m-2:1 d-m-3:3");
}

#[test]
fn a_run_step_adds_a_format() {
    let desk = desk_with(&[("1.html", b"<html><p>Eigen <b>formaat</b>")]);
    let machine = desk
        .ok("machines show dossier_document")
        .replace("other = \"convert\"", "other = \"html\"");
    let step = "[[step]]\nname = 'html'\nrun = ['./html', '{env.file}']\nnext = 'convert'\n";
    desk.write(
        "state_machines/dossier_document.toml",
        machine.replacen(
            "[[step]]\nname = \"convert\"",
            &format!("{step}[[step]]\nname = \"convert\""),
            1,
        ),
    );
    desk.script(
        "html",
        "#!/bin/sh\nprintf '{\"text\": \"%s\"}' \"$(sed 's/<[^>]*>//g' \"$1\")\"; echo Eigen >&2",
    );
    desk.ok("run dossier d");
    assert_eq!(found(&desk, "\"eigen formaat\""), "d-m-1:1");
    assert!(tables_with(&desk, "eigen").contains(&"history".into()));
    desk.ok("dossiers remove d 1");
    assert_eq!(tables_with(&desk, "eigen"), [""; 0]);
}

#[test]
fn a_file_in_s3_is_fetched_once_for_all_its_pages_and_purged_there() {
    let desk = desk_with(&[("1.pdf", &pdf(&[const { Page::Text("Een bladzijde") }; 100]))]);
    let Some(s3) = S3::start(&desk) else { return };
    desk.write("stepwell.toml", format!("[dossier]\nstore = 's3://archive/woo'\n{}", s3.settings));
    for program in ["pdfinfo", "pdftotext", "pdftoppm"] {
        wrap(&desk, program, "printf '%s\\n' \"$@\" | grep /file$ >> read");
    }
    with_tools(&desk, "run dossier d").finish().exits(0);
    // Each download goes to a new folder.
    assert_eq!(desk.read("read").lines().collect::<std::collections::HashSet<_>>().len(), 1);
    assert_eq!((s3.keys("woo").len(), found(&desk, "bladzijde").split(' ').count()), (1, 100));
    desk.ok("dossiers withdraw d 1 --reason data_in_file");
    assert_eq!(s3.keys("woo"), [""; 0]);
}

#[test]
fn a_name_in_an_unknown_code_page_does_not_slip_past_a_closed_row() {
    let desk = Desk::new();
    let rows =
        "1,Openbaar,,Brief,,m\n2,Niet openbaar,,1 São Tomé.txt,5.1.2e,m\n3,Openbaar,,Nota,,m\n";
    desk.write("d/inventaris.csv", format!("{HEADER}\n{rows}"));
    desk.write("z/1 S_o Tom_.txt", "closed");
    desk.write("z/3.txt", "open");
    let pack = r"cd z; python3 -m zipfile -c ../a.zip *; LC_ALL=C sed 's/S_o Tom_/S\xC6o Tom\x82/g' ../a.zip > ../d/a.zip";
    output_of(&mut desk.shell(pack));
    desk.ok("run dossier d");
    assert_eq!(stored_files(&desk), ["open"]);
    assert_has(&desk.ok("dossiers files d"), "[dossier] archive_encoding");

    desk.write("stepwell.toml", "[dossier]\narchive_encoding = 'cp850'");
    assert_has(&desk.run("dossiers add-file d d/a.zip").exits(1), "1 São Tomé.txt");
    assert_eq!(stored_files(&desk), ["open"]);
}
