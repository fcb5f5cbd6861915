//! `stepwell dossiers inspect`: what is a failed redaction, and what is not.

use std::io::Write;

use super::{
    pdf::{Drawing, OVER_NAME, SENTENCE, drawn, picture, stream},
    *,
};

const SCAN: &str = "q 595 0 0 842 0 0 cm /Extra Do Q ";
const GROUND: &str = "1 g BT /F 9 Tf 150 700 Td (5.1.2e) Tj ET ";

/// Each case is a file's name and bytes, and its findings as `KIND TEXT`, with `|` between them.
#[track_caller]
fn check(cases: &[(&str, Vec<u8>, &str)]) {
    let desk = Desk::new();
    for (name, bytes, _) in cases {
        desk.write(name, bytes);
    }
    let names = Vec::from_iter(cases.iter().map(|(name, ..)| *name)).join(" ");
    let is_clean = cases.iter().all(|(.., expected)| expected.is_empty());
    let reports: Value = desk
        .run(&format!("dossiers inspect --json {names}"))
        .exits(i32::from(!is_clean))
        .parse()
        .unwrap();
    let line = |report: &Value| {
        let findings = columns(&report["findings"], &["kind", "text"]);
        format!(
            "{}: {}",
            report["file"].as_str().unwrap(),
            Vec::from_iter(findings.iter().map(|one| one.trim())).join("|")
        )
    };
    let expected = cases.iter().map(|(name, _, expected)| format!("{name}: {expected}"));
    assert_eq!(
        Vec::from_iter(reports.as_array().unwrap().iter().map(line)),
        Vec::from_iter(expected)
    );
    assert!(!desk.path(".stepwell").exists());
}

fn annotated(annotation: &str) -> Vec<u8> {
    Drawing {
        content: SENTENCE,
        page_entries: &format!("/Annots [<< {annotation} >>]"),
        ..Drawing::default()
    }
    .pdf()
}

fn hatching() -> String {
    let crosses =
        (125..200).step_by(3).map(|x| format!("{x} 697 m {0} 710 l {x} 710 m {0} 697 l ", x + 13));
    format!("q {OVER_NAME} W n 0.6 w {} S Q", String::from_iter(crosses))
}

#[test]
fn text_that_a_reader_does_not_see_is_found() {
    let name = "hidden_text Vosgeheim";
    let alone = |setup: &str| format!("{setup} BT /F 11 Tf 60 100 Td (Vosgeheim) Tj ET");
    let layered = Drawing {
        content: &(alone("/OC /Layer BDC") + " EMC"),
        catalogue_entries: "/OCProperties << /OCGs [6 0 R] /D << /OFF [6 0 R] >> >>",
        extra: b"<< /Type /OCG /Name (x) >>",
        ..Drawing::default()
    };
    check(&[
        ("black.pdf", pdf::badly_redacted(), name),
        (
            "digit.pdf",
            drawn("BT /F 11 Tf 60 100 Td (Kade 7) Tj ET 87 97 9 13 re f"),
            "hidden_text 7",
        ),
        ("white.pdf", drawn(&format!("{SENTENCE} 1 g {OVER_NAME} f")), name),
        ("with-ground.pdf", drawn(&format!("{SENTENCE}{OVER_NAME} f {GROUND}")), name),
        ("on-black.pdf", drawn(&format!("{OVER_NAME} f {SENTENCE}")), name),
        ("pen.pdf", drawn(&format!("{SENTENCE} 12 w 137 703 m 195 703 l S")), name),
        ("hatched.pdf", drawn(&format!("{SENTENCE}{}", hatching())), name),
        ("crossed.pdf", drawn(&(alone("") + " BT /F 11 Tf 60 100 Td (XXXXXXXX) Tj ET")), name),
        (
            "turned.pdf",
            drawn(&format!("0.8 0.6 -0.6 0.8 250 -50 cm {} 58 97 60 13 re f", alone(""))),
            name,
        ),
        ("pale.pdf", drawn(&alone("0.97 g")), name),
        ("stand-in.pdf", drawn("/Span << /ActualText (Vosgeheim) >> BDC 0 0 50 9 re f EMC"), name),
        ("inkless.pdf", drawn(&alone("3 Tr")), name),
        ("clipped.pdf", drawn(&alone("0 0 9 9 re W n")), name),
        ("layer.pdf", layered.pdf(), name),
        (
            "cropped.pdf",
            Drawing { content: &alone(""), page_entries: "/CropBox [0 200 595 842]", ..layered }
                .pdf(),
            name,
        ),
        ("mark.pdf", annotated("/Subtype /Redact /Rect [137 697 195 710]"), name),
        ("square.pdf", annotated("/Subtype /Square /IC [0 0 0] /Rect [137 697 195 710]"), name),
    ]);
}

#[test]
fn what_a_reader_sees_is_no_finding() {
    let watermark = "q 0.92 g BT /F 90 Tf 0.8 0.6 -0.6 0.8 20 560 Tm (CONCEPT) Tj ET Q";
    let titled = Drawing {
        content: SENTENCE,
        extra:
            b"<< /Title (Microsoft Word - de kade.docx) /Author (anonymous) /Producer (Maker) >>",
        trailer: "/Info 6 0 R",
        ..Drawing::default()
    };
    check(&[
        ("bar.pdf", drawn(&format!("0.1 0.25 0.45 rg 50 690 400 25 re f 1 g {SENTENCE}")), ""),
        ("ground.pdf", drawn(&format!("{OVER_NAME} f {GROUND}")), ""),
        (
            "hidden-ground.pdf",
            drawn(&format!("BT /F 9 Tf 150 700 Td (5.1.2e) Tj ET {OVER_NAME} f")),
            "",
        ),
        ("marker.pdf", drawn(&format!("{SENTENCE} /Marker gs 1 1 0 rg {OVER_NAME} f")), ""),
        ("struck.pdf", drawn(&format!("{SENTENCE} 0.7 w 60 703 m 400 703 l S")), ""),
        ("shadow.pdf", drawn(&format!("q 0.6 g 1 0 0 1 1 -1 cm {SENTENCE} Q {SENTENCE}")), ""),
        ("watermark.pdf", drawn(&format!("{watermark} {SENTENCE}")), ""),
        (
            "link.pdf",
            annotated(
                "/Subtype /Link /Rect [60 697 130 710] /A << /URI (https://example.org/loket) >>",
            ),
            "",
        ),
        ("titled.pdf", titled.pdf(), ""),
        ("plain.txt", b"De kade".into(), ""),
    ]);
}

#[test]
fn a_scan_is_judged_by_its_pixels() {
    let whole = picture(&drawn(SENTENCE));
    let burnt = picture(&pdf::badly_redacted());
    let scan = |extra: &[u8], before: &str, after: &str| {
        Drawing { content: &format!("{before}{SCAN}{after}"), extra, ..Drawing::default() }.pdf()
    };
    let filled = picture(&drawn(&format!(
        "{SENTENCE}{OVER_NAME} f 1 g BT /F 8 Tf 139 700 Td (art. 5.1 lid 2e) Tj ET"
    )));
    let inverted = picture(&drawn(&format!("50 690 400 25 re f 1 g {SENTENCE}")));
    let layer = format!("3 Tr {SENTENCE}");
    let junk_on_the_bar = "3 Tr BT /F 11 Tf 60 700 Td (De melder heet) Tj ET \
        BT /F 11 Tf 380 Tz 137 700 Td (EN) Tj ET";
    let black_box = format!("{OVER_NAME} f");
    check(&[
        ("layer.pdf", scan(&whole, "", &layer), ""),
        ("behind.pdf", scan(&whole, SENTENCE, ""), ""),
        ("burnt.pdf", scan(&burnt, "", "135 695 62 17 re f"), ""),
        ("new-layer.pdf", scan(&burnt, "", junk_on_the_bar), ""),
        ("old-layer.pdf", scan(&burnt, "", &layer), "hidden_text Vosgeheim"),
        ("filled-box.pdf", scan(&filled, "", &layer), "hidden_text Vosgeheim"),
        ("heading.pdf", scan(&inverted, "", &layer), ""),
        ("old-behind.pdf", scan(&burnt, SENTENCE, ""), "hidden_text Vosgeheim"),
        ("boxed.pdf", scan(&whole, "", &black_box), "covered_image"),
        ("hatched.pdf", scan(&whole, "", &hatching()), "covered_image"),
        ("cropped.pdf", scan(&whole, "0 0 595 600 re W n ", ""), "covered_image"),
    ]);
}

#[test]
fn an_old_layer_is_found_where_the_scan_was_pixelated_or_written_over() {
    let shade = |place: u32| {
        format!(
            "0.{} g {} {} 5 5 re f ",
            5 + place * 7 % 4,
            137 + place / 2 * 5,
            698 + place % 2 * 5
        )
    };
    let pixelated = String::from_iter((0..24).map(shade));
    let written = |ground: &str, text: &str| {
        format!("{ground} g {OVER_NAME} f 0 g BT /F 11 Tf 138 700 Td ({text}) Tj ET")
    };
    let scan = |turn: &str, over: &str| {
        let extra = picture(&drawn(&format!("{turn}{SENTENCE}{over}")));
        Drawing {
            content: &format!("{SCAN}{turn}3 Tr {SENTENCE}"),
            extra: &extra,
            ..Drawing::default()
        }
        .pdf()
    };
    let sideways = "0 1 -1 0 900 100 cm ";
    let name = "hidden_text Vosgeheim";
    check(&[
        ("pixelated.pdf", scan("", &format!("1 g {OVER_NAME} f {pixelated}")), name),
        ("white.pdf", scan("", &written("1", "art. 5.1.2e")), name),
        ("grey.pdf", scan("", &written("0.7", "particulier")), name),
        ("sideways.pdf", scan(sideways, &written("1", "particulier")), name),
        ("sideways-whole.pdf", scan(sideways, ""), ""),
        ("highlighted.pdf", scan("", &format!("/Marker gs {OVER_NAME} f")), ""),
    ]);
}

#[test]
fn a_scan_with_a_layer_is_not_passed_without_tesseract() {
    let desk = Desk::new();
    let extra = picture(&drawn(SENTENCE));
    desk.write(
        "scan.pdf",
        Drawing { content: &format!("{SCAN}3 Tr {SENTENCE}"), extra: &extra, ..Drawing::default() }
            .pdf(),
    );
    let script = "mkdir few; ln -s $(command -v nice) $(command -v stepwell) few
        PATH=$PWD/few stepwell dossiers inspect scan.pdf || true";
    let said = output_of(&mut desk.shell(script));
    assert_has(&said, "not_inspected");
    assert_has(&said, "tesseract is not installed");
}

#[test]
fn a_signature_under_a_box_is_found() {
    let loops = (0..8).map(|turn| {
        format!("{} 130 {} 90 {} 110 c ", 125 + turn * 9, 95 + turn * 9, 109 + turn * 9)
    });
    let signature = format!("100 110 m {}", String::from_iter(loops));
    let over = "90 88 110 45 re f ";
    let graph = format!(
        "0 110 m {} S",
        String::from_iter((1..90).map(|x| format!("{} {} l ", x * 6, 105 + x % 2 * 9)))
    );
    check(&[
        ("bare.pdf", drawn(&format!("{signature} S")), ""),
        ("boxed.pdf", drawn(&format!("{signature} S {over}")), "covered_image"),
        (
            "with-ground.pdf",
            drawn(&format!("{signature} S 1 g {over} 0 g BT /F 11 Tf 99 105 Td (5.1.2e) Tj ET")),
            "covered_image",
        ),
        ("label-on-a-graph.pdf", drawn(&format!("{graph} 1 g {over}")), ""),
    ]);
}

#[test]
fn a_part_of_a_photograph_under_any_plain_shape_is_found() {
    let shade = |index: u32| {
        (128.0
            + 60.0 * (f64::from(index % 200) / 9.0).sin()
            + 60.0 * (f64::from(index / 200) / 7.0).sin()) as u8
    };
    let kind = "/Subtype /Image /Width 200 /Height 200 /ColorSpace /DeviceGray /BitsPerComponent 8";
    let extra = stream(kind, &Vec::from_iter((0..40_000).map(shade)));
    let photo = |over: &str| {
        let content = &format!("q 300 0 0 300 100 300 cm /Extra Do Q {over}");
        Drawing { content, extra: &extra, ..Drawing::default() }.pdf()
    };
    let oval = "200 460 m 200 513 260 513 260 460 c 260 407 200 407 200 460 c f";
    check(&[
        ("bar.pdf", photo("200 420 30 8 re f"), "covered_image"),
        ("oval.pdf", photo(oval), "covered_image"),
        ("blue.pdf", photo("0.3 0.4 0.8 rg 200 420 60 80 re f"), "covered_image"),
        ("band.pdf", photo("0.3 0.4 0.8 rg 100 300 300 60 re f"), ""),
    ]);
}

#[test]
fn outlined_letters_under_a_box_are_found() {
    // Figures with 7 to 12 corners each, along one line.
    let figure = |place: u32| {
        let left = 140 + 9 * place;
        let teeth = (0..5 + place).map(|tooth| {
            format!("{} {} l ", f64::from(left) + f64::from(tooth) * 0.7, 704 + 3 * (tooth % 2))
        });
        format!("{left} 700 m {} {} 700 l h f ", String::from_iter(teeth), left + 7)
    };
    let word = String::from_iter((0..6).map(figure));
    check(&[
        ("bare.pdf", drawn(&word), ""),
        ("on-a-bar.pdf", drawn(&format!("{OVER_NAME} f 1 g {word}")), ""),
        ("boxed.pdf", drawn(&format!("{word} {OVER_NAME} f")), "covered_image"),
    ]);
}

/// Saved over, with new content for its page.
fn saved_over(mut file: Vec<u8>, content: &str) -> Vec<u8> {
    let text = String::from_utf8(file.clone()).unwrap();
    let earlier = text.rsplit("startxref").next().unwrap().split_whitespace().next().unwrap();
    let table = format!("xref\n5 1\n{:010} 00000 n \n", file.len());
    file.extend([b"5 0 obj\n", &stream("", content.as_bytes())[..], b"\nendobj\n"].concat());
    let end = format!(
        "trailer\n<< /Size 7 /Root 1 0 R /Prev {earlier} >>\nstartxref\n{}\n%%EOF\n",
        file.len()
    );
    file.extend((table + &end).bytes());
    file
}

#[test]
fn what_a_pdf_keeps_beside_its_pages_is_found() {
    let with = |catalogue_entries, extra| {
        Drawing { content: SENTENCE, catalogue_entries, extra, ..Drawing::default() }.pdf()
    };
    let attached =
        "/Names << /EmbeddedFiles << /Names [(a) << /F (los.txt) /EF << /F 6 0 R >> >>] >> >>";
    let thumbnailed = Drawing {
        page_entries: "/Thumb 6 0 R",
        extra: &stream("/Width 800", b""),
        ..Drawing::default()
    };
    let old_page = stream("", b"BT (Oudgeheim) Tj ET");
    check(&[
        ("author.pdf", pdf::with_author(), "metadata Auteurgeheim"),
        (
            "bookmark.pdf",
            with("/Outlines << /First 6 0 R >>", b"<< /Parent 1 0 R /Title (Bladgeheim) >>"),
            "metadata Bladgeheim",
        ),
        (
            "link.pdf",
            annotated("/Subtype /Link /Rect [0 0 9 9] /A << /URI (mailto:vos@example.org) >>"),
            "metadata mailto:vos@example.org",
        ),
        (
            "note.pdf",
            annotated("/Subtype /Text /Rect [0 0 9 9] /Contents (Bel haar)"),
            "comment Bel haar",
        ),
        (
            "attached.pdf",
            with(attached, &stream("/Type /EmbeddedFile", b"x")),
            "attachment los.txt",
        ),
        ("saved-over.pdf", saved_over(drawn(SENTENCE), "0 0 9 9 re f"), "earlier_version"),
        ("left-over.pdf", with("", &old_page), "earlier_version"),
        (
            "undrawn.pdf",
            Drawing { content: "% /Extra Do", extra: &old_page, ..Drawing::default() }.pdf(),
            "earlier_version",
        ),
        ("thumbnail.pdf", thumbnailed.pdf(), "earlier_version"),
        ("locked.pdf", pdf::locked(), "not_inspected"),
        ("damaged.pdf", b"not one".into(), "not_inspected"),
        ("picture.png", b"\x89PNG\r\n\x1a\n".into(), "not_inspected"),
    ]);
}

pub fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in parts {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn office_files_and_mail_are_inspected() {
    let word = |runs: &str, more: &[(&str, &str)]| {
        let body = format!("<document><body><p><r><t>De kade</t></r>{runs}</p></body></document>");
        zipped(&[&[("word/document.xml", &*body)], more].concat())
    };
    let looking = |look: &str| {
        word(
            &format!("<r><rPr>{look}</rPr><t>Vos</t></r><r><rPr>{look}</rPr><t>geheim</t></r>"),
            &[],
        )
    };
    let excel = |state: &str, columns: &str, style: u8| {
        let fills = "<fill><patternFill/></fill><fill><patternFill patternType='solid'><fgColor \
            rgb='FF000000'/></patternFill></fill>";
        let formats = "<xf fontId='0' fillId='0'/><xf fontId='0' fillId='1'/>";
        let cell = format!("<c r='B2' s='{style}'><is><t>Vosgeheim</t></is></c>");
        zipped(&[
            ("xl/workbook.xml", &format!("<workbook><sheet id='a' state='{state}'/></workbook>")),
            ("xl/_rels/workbook.xml.rels", "<all><Relationship Id='a' Target='one.xml'/></all>"),
            (
                "xl/styles.xml",
                &format!(
                    "<all><fonts><font/></fonts><fills>{fills}</fills><cellXfs>{formats}</cellXfs>\
                     </all>"
                ),
            ),
            ("xl/one.xml", &format!("<worksheet>{columns}<row>{cell}</row></worksheet>")),
        ])
    };
    let mail = |headers: &str| {
        format!("From: a@example.org\n{headers}Subject: Kade\n\nDe kade\n").into_bytes()
    };
    let in_cell = "hidden_text B2: Vosgeheim";
    check(&[
        ("clean.docx", looking("<color val='FFFFFF'/><shd fill='154273'/>"), ""),
        (
            "deleted.docx",
            word("<del><r><delText>Vosgeheim</delText></r></del>", &[]),
            "tracked_change Vosgeheim",
        ),
        ("marked.docx", looking("<highlight val='black'/>"), "hidden_text Vosgeheim"),
        ("renamed.txt", looking("<vanish/>"), "hidden_text Vosgeheim"),
        (
            "comment.docx",
            word("", &[("word/comments.xml", "<all><comment>Bel haar</comment></all>")]),
            "comment Bel haar",
        ),
        (
            "author.docx",
            word("", &[("docProps/core.xml", "<all><creator>Vos</creator></all>")]),
            "metadata Vos",
        ),
        ("shape.docx", word("<r><anchor/></r>", &[]), "not_inspected"),
        ("clean.xlsx", excel("visible", "", 0), ""),
        ("sheet.xlsx", excel("hidden", "", 0), in_cell),
        ("column.xlsx", excel("visible", "<col min='2' max='3' hidden='1'/>", 0), in_cell),
        ("black.xlsx", excel("visible", "", 1), in_cell),
        ("clean.eml", mail(""), ""),
        ("blind.eml", mail("Bcc: vos@example.org\n"), "metadata vos@example.org"),
    ]);
}

#[test]
fn a_file_that_needs_too_much_memory_is_reported_and_the_next_is_inspected() {
    let desk = Desk::new();
    desk.write("stepwell.toml", "[dossier]\nmemory_mb = 1000");
    desk.write("leak.pdf", pdf::badly_redacted());
    output_of(&mut desk.shell("cp leak.pdf huge.pdf; truncate -s 1000M huge.pdf"));
    let reports: Value =
        desk.run("dossiers inspect --json huge.pdf leak.pdf").exits(1).parse().unwrap();
    assert_eq!(
        [0, 1].map(|file| &reports[file]["findings"][0]["kind"]),
        ["not_inspected", "hidden_text"]
    );
    assert_eq!(reports[1]["findings"][0]["page"], 1);
}
