//! What an inspection holds, who lets it go, and what stays on record.

use super::*;
use crate::support::{console::Console, server::Server};

/// The documents that a search of what is published finds.
pub(super) fn public(desk: &Desk, words: &str) -> Vec<String> {
    let mut hits = columns(&desk.json(&format!("dossiers search {words}")), &["document"]);
    hits.sort();
    hits
}

pub(super) fn desk_with_leaks() -> Desk {
    let desk = desk_with(&[
        ("1.pdf", &pdf::badly_redacted()),
        ("2.pdf", &pdf::with_author()),
        ("3.pdf", &pdf::with_author()),
        ("4.bin", b"\0\x01"),
        ("5.bin", b"\0\x02"),
    ]);
    desk.write(
        "d/lijst.csv",
        inventory(&[
            "1,openbaar",
            "2,openbaar",
            "3,deels openbaar",
            "4,openbaar",
            "5,deels openbaar",
        ]),
    );
    desk
}

#[test]
fn a_held_document_is_in_no_public_search_until_it_is_released_or_replaced() {
    let desk = desk_with_leaks();
    let search = Search::connect(&desk);
    let through_alias = |word: &str| {
        let query = json!({"query": {"match": {"text": word}}});
        search.as_ref().map(|search| {
            search.post(&format!("{}read/_count", search.prefix), query)["count"].clone()
        })
    };
    assert_has(&desk.ok("run dossier d"), "3 documents held");
    assert_eq!(documents(&desk, &["status"]), ["held", "complete", "held", "unread", "held"]);
    assert!(through_alias("steiger").is_none_or(|count| count == 0));
    desk.ok("dossiers publish d --leave-out");
    assert_eq!([public(&desk, "vosgeheim"), public(&desk, "steiger")], [vec![], vec!["d-m-2"]]);
    assert!(through_alias("vosgeheim").is_none_or(|count| count == 0));
    assert_eq!(found(&desk, "vosgeheim"), "d-m-1:1");
    assert_has(&desk.ok("dossiers findings d"), "Auteurgeheim");

    desk.run("dossiers release d --all").exits(2);
    assert_has(
        &desk.ok("dossiers release d --kind metadata --explanation gezien"),
        "Released d-m-3 from metadata",
    );
    assert_eq!(
        [public(&desk, "vosgeheim"), public(&desk, "steiger")],
        [vec![], vec!["d-m-2", "d-m-3"]]
    );
    assert!(through_alias("steiger").is_none_or(|count| count == 2));
    desk.ok("dossiers release d 5");
    desk.write("1.pdf", pdf(&[Page::Text("De melder woont aan de kade")]));
    desk.ok("dossiers add-file d 1.pdf");
    assert_eq!(public(&desk, "melder"), ["d-m-1"]);

    // A release is for one file, and not for those that follow it.
    desk.write("3.pdf", [pdf::with_author(), b"\n".into()].concat());
    assert_has(&desk.ok("dossiers add-file d 3.pdf"), "still stored as d-m-2");
    assert_eq!(documents(&desk, &["status"]), ["complete", "complete", "held", "unread", "unread"]);
    assert_eq!(
        columns(&desk.json("dossiers log d"), &["document", "event", "detail"])[1..4],
        [
            "d-m-3 released metadata: gezien",
            "d-m-5 released not_inspected",
            "d-m-5 released unread"
        ]
    );
}

#[test]
fn the_console_marks_the_place_and_releases_only_the_file_that_was_shown() {
    let desk = desk_with_leaks();
    desk.ok("run dossier d");
    desk.ok("dossiers publish d --leave-out");
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    let mut viewer = console.user("viewer");
    let paths = ["thumbnail", "download", "picture"]
        .map(|path| format!("/dossiers/{path}?number=d-m-1&page=1"));
    assert_eq!(paths.each_ref().map(|path| viewer.get(path).status), [404, 404, 403]);
    assert_eq!(paths.each_ref().map(|path| operator.get(path).status), [200; 3]);
    assert_eq!(public(&desk, "vosgeheim"), [""; 0]);
    operator
        .get("/dossiers/document?number=d-m-1")
        .says(200, "Vosgeheim")
        .says(200, r#"<rect x="0.22"#);

    operator
        .post("/dossiers/release", &[("number", "d-m-1"), ("content", "earlier")])
        .says(400, "has been replaced");
    let content = desk.sql("SELECT id FROM stepwell.dossier_contents WHERE document = 'd-m-1'");
    let release = [("number", "d-m-1"), ("content", &content), ("explanation", "mag")];
    assert_eq!(viewer.post("/dossiers/release", &release).status, 403);
    operator
        .post("/dossiers/release", &release)
        .says(200, "Released d-m-1")
        .says(200, "hidden_text: mag");
    assert_eq!(paths.each_ref().map(|path| viewer.get(path).status), [200, 200, 403]);
    operator
        .post("/dossiers/release", &[("key", "d"), ("kind", "metadata")])
        .says(200, "Released d-m-3");
}

#[test]
fn every_withdrawal_and_republication_stays_on_record_and_copies_are_named() {
    let desk = desk_with(&[("1.txt", b"geheim")]);
    output_of(&mut desk.shell("cp -r d e"));
    desk.ok("run dossier d e");
    let said = desk.ok("dossiers withdraw d 1 --reason data_in_file --explanation eerste");
    assert_has(&said, "the same file is still stored as e-m-1 in the dossier e");
    desk.ok("dossiers add-file d d/1.txt --republish");
    assert_eq!(
        desk.sql("SELECT action FROM stepwell.audit ORDER BY id DESC LIMIT 1"),
        "republished d-m-1"
    );
    desk.write("e/lijst.csv", inventory(&["1,niet openbaar"]));
    desk.run("run dossier e").exits(3);
    desk.ok("decide dossier e approve");
    assert_has(&desk.ok("run dossier e"), "still stored as d-m-1 in the dossier d");
    desk.ok("dossiers withdraw d 1 --reason data_in_document --explanation tweede");
    desk.ok("dossiers remove d --all");
    let log = columns(&desk.json("dossiers log d"), &["event", "detail"]);
    assert_eq!(
        Vec::from_iter(log.iter().filter(|line| !line.starts_with("purged"))),
        ["withdrawn data_in_file: eerste", "republished ", "withdrawn data_in_document: tweede"]
    );
}

#[test]
fn a_purge_erases_the_file_while_the_search_server_is_away() {
    let desk = desk_with(&[("1.txt", b"een"), ("2.txt", b"twee")]);
    desk.ok("run dossier d");
    let server = Server::start(|_, _| ("503 Service Unavailable", String::new()));
    desk.write("stepwell.toml", format!("[search]\nurl = '{}'", server.url));
    let _worker = desk.start("worker");
    let _withdrawal = desk.start("dossiers withdraw d 1 --reason data_in_file");
    desk.until("SELECT bool_or(error LIKE '%503%') FROM stepwell.history", "t");
    assert_eq!(stored_files(&desk), ["twee"]);
    desk.ok("pause dossier_sync");
    desk.sql("DELETE FROM stepwell.dossier_documents");
    desk.until("SELECT count(*), bool_and(is_erased) FROM stepwell.dossier_trash", "2|t");
    assert_eq!(stored_files(&desk), [""; 0]);
}
