//! Reading an inventory, and changing it.

use super::*;

const FULL: &str = "\
06 Datum,ID,Omschrijving,Beoordeling,Beoordelingsgrond,Matter,Family,File \
Type,zaakNr,Opmerking,Gerelateerd ID,Opgeschort
2019-05-06,1001,Brief één,Deels openbaar,5.1.2.e; 9.9.x,10,7,Word Processing,\"Z-2, \
Z-1\",https://example.org/a b,A-2; 10-1001; 99,
,A-2,,geheim,,10,,,,Zie boven,,JA
";

#[test]
fn every_format_and_way_of_saving_gives_the_same_rows() {
    let desk = Desk::new();
    desk.write("d/lijst.csv", FULL);
    assert_has(&desk.ok("run dossier d"), "1 row with no known judgement will not be public");
    let fields = [
        "number",
        "status",
        "date",
        "name",
        "grounds",
        "source_type",
        "cases",
        "links",
        "remark",
        "refers_to",
    ];
    let expected = [
        r#"d-10-1001 no file yet 2019-05-06 Brief één ["5.1.2e","9.9.x"] doc ["Z-1","Z-2"] ["https://example.org/a%20b"]  ["d-10-a-2","d-10-1001"]"#,
        "d-10-a-2 suspended null d-10-a-2.pdf [] unknown [] [] Zie boven []",
    ];
    assert_eq!(documents(&desk, &fields), expected);

    let semicolons = FULL
        .replace("5.1.2.e; 9.9.x", "\"5.1.2.e; 9.9.x\"")
        .replace("A-2; 10-1001; 99", "\"A-2; 10-1001; 99\"")
        .replace(',', ";");
    desk.write(
        "as.csv",
        format!(
            "\u{FEFF}Productierapport;;\r\n\r\n{}",
            semicolons.replace('\n', "\r\n;;\r\n").replace("2019-05-06", "6-5-2019")
        ),
    );
    let shouted = FULL
        .replace("Omschrijving", " DOCUMENT NR. ")
        .replace("Deels openbaar", "DEELS  OPENBAAR ")
        .replace("2019-05-06", "5/6/2019 1:34 PM UTC");
    desk.write(
        "as.tsv",
        format!("\u{FEFF}{}", shouted.replace(',', "\t").replace("\t Z", ", Z"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let mut endings = vec!["csv", "tsv"];
    if workbooks::save_as(
        &desk,
        json!({ "as.*": [{ "csv": format!("Besluit van mei\n,\n{FULL}") }] }),
    ) {
        endings.extend(["xlsx", "xls", "ods"]);
    }
    for ending in endings {
        assert_has(
            &desk.ok(&format!("dossiers edit d --inventory as.{ending}")),
            "0 new, 0 changed and 0 removed",
        );
    }
}

#[test]
fn all_errors_are_reported_at_once_by_sheet_row_and_nothing_changes() {
    let desk = desk_with(&[("1.txt", b"een")]);
    desk.ok("run dossier d");
    let rows = "Titel\n\nid;name;grond;beoordeling;publicatiecontext;datum;opgeschort;familie\n\
                2;\"twee\nregels\";;openbaar;c;;;\n\n3/4;;;;c;31-02-2023;;\n2;;;;C;;misschien;0\n1;;;;d-m;;;\n5;;;;;;;\n6;;5.1.2e;5.2;openbaar;c;;;\n";
    let causes = [
        "row 6: the ID \"3/4\"",
        "row 6: \"31-02-2023\" is no date",
        "row 7: Opgeschort",
        "row 7: the family",
        "row 7: row 4 has the document number",
        "row 8: the dossier d has",
        "row 9: it has neither",
        "row 10: it has more cells",
    ];
    let many = inventory(&["1,openbaar"; 50_001]);
    let cases: [(&[u8], &[&str]); 8] = [
        (
            b"id,name,grond,beoordeling,matter,tag015,Opgeschort (ja/nee)\n1,,,openbaar,m,,ja",
            &["row 2: cell D2 makes it public, but cell G2 says"],
        ),
        (rows.as_bytes(), &causes),
        (&rows.replace('\n', "\r\n").into_bytes(), &causes),
        (b"id,name,grond,beoordeling\n1,\"open,,\n2,,,\n", &["row 2: a quote"]),
        (b"id,name\n1,a\n", &["no column headed Beoordeling"]),
        (b"id,name\n1,caf\xE9\n", &["not UTF-8"]),
        (b"PK\x03\x04 cut short", &["zip"]),
        (many.as_bytes(), &["more than 50000 rows"]),
    ];
    for (bytes, causes) in cases {
        desk.write("other/lijst.csv", bytes);
        let said = desk.run("run dossier other").exits(1);
        causes.iter().for_each(|cause| assert_has(&said, cause));
    }
    assert_eq!(
        desk.sql(
            "SELECT count(*) FROM stepwell.dossier_documents UNION ALL SELECT count(*)
            FROM stepwell.dossiers"
        ),
        "1\n1"
    );
}

#[test]
fn a_second_inventory_shows_its_differences_and_waits() {
    let desk = desk_with(&[("1.txt", b"een"), ("2.txt", b"twee"), ("3.txt", b"drie")]);
    desk.ok("run dossier d");
    desk.write("d/lijst.csv", inventory(&["1,openbaar", "2,niet openbaar", "4,openbaar"]));
    desk.write("d/4.txt", "vier");
    assert_has(&desk.run("run dossier d").exits(3), "1 new, 1 changed and 1 removed");
    assert_eq!(
        columns(&desk.json("dossiers differences d"), &["number", "change"]),
        ["d-m-2 changed", "d-m-3 removed", "d-m-4 new"]
    );
    for command in ["add-file d d/2.txt", "publish d"] {
        assert_has(&desk.run(&format!("dossiers {command}")).exits(2), "approve or reject");
    }
    desk.ok("decide dossier d reject");
    desk.ok("run dossier d");
    assert_eq!(stored_files(&desk), ["drie", "een", "twee"]);

    desk.ok("reset dossier d --to compare");
    desk.run("run dossier d").exits(3);
    desk.ok("decide dossier d approve");
    desk.ok("run dossier d");
    assert_eq!(stored_files(&desk), ["een", "vier"]);

    desk.ok("dossiers publish d");
    desk.write("d/lijst.csv", inventory(&["1,openbaar", "2,niet openbaar"]));
    assert_has(&desk.run("run dossier d").exits(1), "it lacks d-m-4, and the dossier is published");
}

#[test]
fn an_encoding_is_named_by_the_option_or_the_setting_and_never_guessed() {
    let desk = Desk::new();
    desk.write(
        "d/inventaris.csv",
        [HEADER.as_bytes(), b"\n1,openbaar,,Caf\xE9 \x80,,m\n"].concat(),
    );
    desk.write("d/inventaris-oud.csv", inventory(&["1,openbaar"]));
    assert_has(&desk.run("run dossier d").exits(1), "both look like an inventory");
    std::fs::remove_file(desk.path("d/inventaris-oud.csv")).unwrap();
    let said = desk.run("run dossier d").exits(1);
    assert_has(
        &said,
        "line 2 is not UTF-8; save the file as UTF-8, or name its encoding, as in --encoding",
    );
    assert_has(
        &desk.run("run dossier d --encoding dutch").exits(2),
        "there is no encoding \"dutch\"",
    );
    desk.ok("run dossier d --encoding windows-1252");
    assert_eq!(documents(&desk, &["name"]), ["Café €"]);

    let edit = "dossiers edit d --inventory d/inventaris.csv";
    assert_has(&desk.ok(&format!("{edit} --encoding latin1")), "0 changed");
    desk.write("stepwell.toml", "[dossier]\nencoding = 'cp1252'");
    assert_has(&desk.ok(edit), "0 changed");
}

#[test]
fn a_suspension_that_stands_only_in_a_name_is_refused() {
    let desk = desk_with(&[("1.txt", b"geheim")]);
    desk.write("d/lijst.csv", format!("{HEADER}\n1,openbaar,,Brief (OPGESCHORT),,m\n"));
    assert_has(&desk.run("run dossier d").exits(1), "but cell D2 says");
    desk.write("d/lijst.csv", format!("{HEADER}\n1,openbaar,nee,Brief (OPGESCHORT),,m\n"));
    desk.ok("run dossier d");
}
