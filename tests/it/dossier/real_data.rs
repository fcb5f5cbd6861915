//! The Woo platform's own inventories and files, and PDFs from other projects' test suites.

use std::path::Path;

use super::*;
use crate::support::test_data;

fn link(desk: &Desk, from: &Path, to: &str) {
    desk.write(to, std::fs::read(from).unwrap());
}

#[test]
fn each_inventory_gives_its_result() {
    let Some(data) = test_data("woo/inventory") else { return };
    let desk = Desk::new();
    let run = |file: &str| {
        let _ = std::fs::remove_dir_all(desk.path("d"));
        let name = if file.contains('_') { file.into() } else { format!("inventory-{file}") };
        link(&desk, &data.join(&name), &format!("d/{name}"));
        desk.run("run dossier d")
    };
    let accepted: [(&str, &[&str], &str); 13] = [
        (
            "valid.xlsx",
            &["number", "judgement", "grounds", "date"],
            r#"d-123-5033 partial_public ["5.1.2e"] 2022-10-09|d-123-5034 partial_public ["5.1.2e"] 2023-10-09"#,
        ),
        ("1645.xlsx", &["date"], "2023-11-04|2023-05-06"),
        ("empty-date.xlsx", &["date"], "2023-11-04|null"),
        ("single-character-matter.xlsx", &["matter"], "1|a"),
        (
            "link-remark-1.xlsx",
            &["links", "remark"],
            r#"["https://www.example.org"] |["https://www.example.org"] "#,
        ),
        (
            "link-remark-2.xlsx",
            &["links", "remark"],
            r#"["https://www.example.org"] |["https://www.example.org"] "#,
        ),
        ("link-remark-3.xlsx", &["links", "remark"], "[] foo bar|[] foo bar"),
        (
            "link-remark-5.xlsx",
            &["links", "remark"],
            r#"["https://example.org"] foo bar|["https://example.org"] foo bar"#,
        ),
        ("publicationcontext.csv", &["number"], "PUBLICATIECONTEXT-1-1001"),
        ("publicationcontext-with-empty-matter.csv", &["number"], "PUBLICATIECONTEXT-3-1003"),
        ("with-empty-row.xlsx", &["id"], "5033|5034"),
        ("with-empty-row.csv", &["id"], "5033|5034"),
        (
            "productierapport_template.xlsx",
            &["date"],
            "2020-03-25|2020-04-16|2020-03-26|2020-03-29",
        ),
    ];
    for (file, fields, expected) in accepted {
        run(file).exits(0);
        assert_eq!(documents(&desk, fields).join("|"), expected, "{file}");
        desk.ok("dossiers remove d --all");
    }
    let refused: [(&str, &[&str]); 12] = [
        ("empty-matter.xlsx", &["row 2: it has neither", "row 3: it has neither"]),
        ("missing-matter.xlsx", &["row 2: it has neither", "row 3: it has neither"]),
        ("missing-columns.xlsx", &["headed ID, and none headed Document"]),
        ("missing-document-id.xlsx", &["row 2: the ID is empty"]),
        ("invalid-document-id.xlsx", &["row 3: the ID"]),
        (
            "uppercase-document-id.xlsx",
            &["row 2: the matter", "row 3: the matter", "row 3: row 2 has"],
        ),
        ("negative-family-id.xlsx", &["row 3: the family"]),
        ("remark-too-long.xlsx", &["row 3: the remark"]),
        ("invalid-link.xlsx", &["row 2: the link"]),
        ("invalid-link-in-remark.xlsx", &["row 2: the link"]),
        ("publicationcontext-with-matter.csv", &["row 2: it has both"]),
        ("production_report_50001.xlsx", &["more than 50000 rows"]),
    ];
    for (file, causes) in refused {
        let said = run(file).exits(1);
        assert_eq!(said.matches("d/").count(), causes.len(), "{said}");
        causes.iter().for_each(|cause| assert_has(&said, cause));
    }
}

#[test]
fn each_dossier_stores_the_files_that_it_should() {
    let Some(data) = test_data("woo/dossier") else { return };
    let cases = [
        ("mix", "10+1", "4 files stored, 6 not publishable, 1 unmatched"),
        (
            "10 openbaar",
            "10-1",
            "9 files stored, 0 not publishable, 0 unmatched; no file yet for 1",
        ),
        ("10 openbaar 1 opgeschort", "10", "9 files stored, 1 not publishable"),
        ("8 openbaar 2 niet openbaar", "8", "8 files stored, 0 not publishable, 0 unmatched"),
        (
            "2 openbaar met publicatiecontext",
            "10",
            "2 files stored, 0 not publishable, 8 unmatched",
        ),
        ("10 openbaar", "10", "10 files stored"),
    ];
    let desk = Desk::new();
    let put = |rows| {
        link(
            &desk,
            &data.join(format!("productierapport - {rows}.xlsx")),
            "d/productierapport.xlsx",
        )
    };
    for (rows, files, summary) in cases {
        desk.run("dossiers remove d --all");
        put(rows);
        link(&desk, &data.join(format!("documenten - {files}.zip")), "d/documenten.zip");
        assert_has(&desk.ok("run dossier d"), summary);
    }
    put("10 openbaar waarvan 1 verwisseld");
    assert_has(&desk.run("run dossier d").exits(3), "1 new, 0 changed and 1 removed");
    desk.ok("decide dossier d reject");
    desk.ok("dossiers publish d");
    put("9 openbaar");
    assert_has(&desk.run("run dossier d").exits(1), "it lacks d-10-1001");

    desk.write("e/lijst.csv", inventory(&["16113,openbaar", "16114,openbaar"]));
    ["text.7z", "Archive.7z"]
        .iter()
        .for_each(|name| link(&desk, &data.join(name), &format!("e/{name}")));
    assert_has(&desk.ok("run dossier e"), "2 files stored, 0 not publishable, 3 unmatched");
}

#[test]
fn words_in_text_scans_and_a_broken_layer_are_found_on_their_pages() {
    let Some(data) = test_data("woo") else { return };
    let rows = ["mixed", "report", "turned", "layered", "unmapped", "empty", "locked", "book"]
        .map(|id| format!("{id},openbaar"));
    let desk = Desk::new();
    desk.write("d/lijst.csv", inventory(&rows.each_ref().map(String::as_str)));
    // OCR takes seconds a page, so of the longer files only the pages that matter are used.
    let script = "pdfunite $D/../dossier/3453455.pdf $D/2400dpi.pdf d/mixed.pdf
        pdfseparate -f 4 -l 4 $D/2025-*.pdf d/report.pdf; pdfseparate -f 3 -l 3 $D/cardinal.pdf \
        d/turned.pdf
        cp $D/graph_ocred.pdf d/layered.pdf; cp $D/truetype_font_nomapping.pdf d/unmapped.pdf; \
        cp $D/no_contents.pdf d/empty.pdf
        cp $D/libreoffice-writer-password.pdf d/locked.pdf; cp $D/GeoTopo-komprimiert.pdf \
        d/book.pdf";
    output_of(desk.shell(script).env("D", data.join("pdf")));
    assert_has(&desk.run("run dossier d").exits(1), "locked with a password");
    let read = documents(&desk, &["id", "status", "pages", "ocr_pages"]);
    assert_eq!(
        read[1..].join("|"),
        "empty complete 1 1|layered complete 1 1|locked failed 0 0|mixed complete 2 1|report \
         complete 1 1|turned complete 1 1|unmapped complete 1 1"
    );
    assert_has(&read[0], "book complete 117");
    in_both_back_ends(&desk, || {
        let words = ["halieborabotttejetoe", "Linzensoep", "steekproef", "LinnSequencer"];
        assert_eq!(
            words.map(|word| found(&desk, word)),
            ["d-m-mixed:1", "d-m-mixed:2", "d-m-report:1", "d-m-turned:1"]
        );
        assert_has(&found(&desk, "Stichwortverzeichnis"), "d-m-book:117");
    });
}

#[test]
fn no_real_pdf_is_taken_to_hide_text_or_a_picture() {
    let Some(data) = test_data("woo") else { return };
    let desk = Desk::new();
    let script = "stepwell dossiers inspect --json $D/pdf/*.pdf $D/dossier/*.pdf || true";
    let reports: Value = output_of(desk.shell(script).env("D", data)).parse().unwrap();
    let kinds = reports
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|report| columns(&report["findings"], &["kind"]));
    let kinds: Vec<String> = kinds.filter(|kind| kind != "metadata").collect();
    assert_eq!((reports.as_array().unwrap().len(), kinds), (13, vec!["not_inspected".to_owned()]));
}
