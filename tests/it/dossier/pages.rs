//! PDFs, page by page.

use super::*;
use crate::support::wait_until;

const PROSE: &str = "Dit is een gewone bladzijde met genoeg woorden om\nniet voor een scan door te \
    gaan, zoals iedere brief van het ministerie.";

#[test]
fn ocr_is_decided_for_each_page_and_no_passage_is_stored_twice() {
    let pages = [
        Page::Text(PROSE),
        Page::Scan("Het recept voor linzensoep staat in de bijlage", ""),
        Page::Broken("Uit de steekproef bleek zelf niets"),
        Page::Scan("Gestempelde brief aan de burgemeester", &format!("Doc. 40417\n{PROSE}")),
        Page::Scan(PROSE, ""),
        Page::Broken("Titelblad met een proef"),
        Page::Huge,
    ];
    let desk = desk_with(&[("1.pdf", &pdf(&pages))]);
    desk.ok("run dossier d");
    assert_eq!(
        desk.sql(
            "SELECT array_agg(number ORDER BY number) FROM stepwell.dossier_pages WHERE is_ocr"
        ),
        "{2,3,4,5,7}"
    );
    assert_eq!(
        desk.sql("SELECT text FROM stepwell.dossier_pages WHERE number IN (3, 5) ORDER BY number"),
        format!("Uit de steekproef bleek zelf niets\n{PROSE}")
    );
    let jpegs = r"SELECT count(*) FROM stepwell.dossier_thumbnails WHERE encode(jpeg, 'hex') LIKE 'ffd8%ffd9'";
    assert_eq!(desk.sql(jpegs), "7");
    in_both_back_ends(&desk, || {
        let words = ["linzensoep", "steekproef", "burgemeester 40417", "titelblad"];
        assert_eq!(
            words.map(|words| found(&desk, words)),
            [2, 3, 4, 6].map(|page| format!("d-m-1:{page}"))
        );
    });
}

#[test]
fn a_document_whose_content_was_not_read_is_not_complete_and_holds_up_nothing() {
    let form = pdf::Drawing {
        content: pdf::SENTENCE,
        catalogue_entries: "/NeedsRendering true /AcroForm << /XFA [] >>",
        ..pdf::Drawing::default()
    };
    let desk = desk_with(&[
        ("1.pdf", &form.pdf()),
        ("2.txt", b"caf\xE9"),
        ("3.bin", b"\0"),
        ("4.txt", b"goed"),
    ]);
    assert_has(&desk.ok("run dossier d"), "3 documents not read");
    assert_eq!(documents(&desk, &["status"]), ["partly read", "unread", "unread", "complete"]);
    let shown = desk.ok("dossiers show d");
    ["XFA form", "not UTF-8", "tika_url"].iter().for_each(|cause| assert_has(&shown, cause));

    desk.write("stepwell.toml", "[dossier]\nencoding = 'windows-1252'");
    desk.ok("reset dossier_document --state metadata_only --to read");
    desk.ok("run dossier_document");
    assert_eq!(found(&desk, "café"), "d-m-2:1");
}

#[test]
fn a_locked_or_damaged_pdf_and_a_bad_page_each_fail_alone() {
    let three = pdf(&[Page::Text("alfa"), Page::Text("bravo"), Page::Text("charlie")]);
    let desk = desk_with(&[
        ("1.pdf", &pdf::locked()),
        ("2.pdf", b"not one"),
        ("3.pdf", &three),
        ("4.txt", b"delta"),
    ]);
    let _search = Search::connect(&desk);
    wrap(&desk, "pdftotext", "[ $2 -gt 2 ] || [ $4 -lt 2 ] || { echo bad stream >&2; exit 1; }");
    let said = with_tools(&desk, "run dossier d").finish().exits(1);
    ["locked with a password", "pdfinfo cannot read it", "d-m-3/2"]
        .iter()
        .for_each(|cause| assert_has(&said, cause));
    assert_eq!(
        desk.sql("SELECT max(attempt), count(*) FROM stepwell.items WHERE status = 'failed'"),
        "1|3"
    );
    assert_eq!(documents(&desk, &["status"]), ["failed", "failed", "failed", "complete"]);
    assert_has(&desk.ok("dossiers show d"), "page 2: pdftotext cannot read it: bad stream");
    assert_eq!(found(&desk, "alfa or bravo or charlie or delta"), "d-m-3:1 d-m-3:3 d-m-4:1");

    desk.ok("retry dossier_page");
    desk.ok("dossiers withdraw d 1 --reason unreadable_document");
    desk.write("2.pdf", &three);
    desk.ok("dossiers add-file d 2.pdf");
    desk.ok("run dossier d");
    assert_eq!(documents(&desk, &["status"]), ["withdrawn", "complete", "complete", "complete"]);
    assert_eq!(found(&desk, "bravo"), "d-m-2:2 d-m-3:2");
}

#[test]
fn a_page_whose_ocr_is_killed_or_too_slow_is_the_only_one_done_again() {
    let desk = desk_with(&[("1.pdf", &pdf(&[const { Page::Text("") }; 4]))]);
    desk.write("stepwell.toml", "[dossier]\npage_timeout = '15s'\nocr_pixels = 500");
    let script = "[ $1 != stdin ] || { ! mkdir killed || kill -9 $$; ! mkdir slow || sleep 1000; }";
    wrap(&desk, "tesseract", script);
    with_tools(&desk, "run dossier d").finish().exits(0);
    let errors = desk.sql(
        "SELECT error FROM stepwell.history WHERE error IS NOT NULL ORDER BY error LIKE '%took%'",
    );
    assert_eq!(
        errors,
        "tesseract was killed by signal 9\ntesseract: it took more than 15s; \
         see [dossier] page_timeout"
    );
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history WHERE from_state = 'ocr'"), "6");
}

#[test]
fn a_page_past_the_memory_limit_says_so() {
    let desk = desk_with(&[("1.pdf", &pdf(&[Page::Huge]))]);
    desk.write("stepwell.toml", "[dossier]\nmemory_mb = 300\nocr_pixels = 20000");
    assert_has(&desk.run("run dossier d").exits(1), "needs more than 300 MB");
    desk.write("stepwell.toml", "[dossier]\nlanguages = ['xyz']");
    assert_has(&desk.run("run dossier d").exits(2), "Tesseract lacks the language xyz");
}

#[test]
fn a_killed_workers_pages_are_named_and_taken_over() {
    let desk = desk_with(&[(
        "1.pdf",
        &pdf(&[Page::Text("klaar"), Page::Scan("Deze bladzijde komt later", "")]),
    )]);
    wrap(&desk, "tesseract", "[ $1 != stdin ] || ./gate");
    let run = with_tools(&desk, "run dossier d");
    wait_until("OCR has begun", || !desk.read("started").is_empty());
    desk.until_at("d-m-1/1", "done|finished");
    drop(run);
    assert_has(&desk.ok("list dossier_page --state ocr"), "d-m-1/2");
    assert_eq!(documents(&desk, &["status"]), ["processing"]);
    desk.ok("run dossier d");
    assert_eq!(found(&desk, "later"), "d-m-1:2");
}
