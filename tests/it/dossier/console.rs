//! The console's pages.

use super::*;
use crate::support::console::{Client, Console};

#[test]
fn an_operator_uploads_publishes_and_withdraws_and_a_viewer_sees_no_concept() {
    let desk = Desk::new();
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    let mut viewer = console.user("viewer");
    let rows = inventory(&["1,openbaar", "2,niet openbaar"]);
    let file = pdf(&[Page::Text("Over <script> vergaderingen")]);
    let upload = [
        ("key", &b"d"[..]),
        ("inventory/lijst.csv", rows.as_bytes()),
        ("files/1.pdf", &file),
        ("files/2.txt", b"geheim"),
    ];
    assert_eq!(viewer.upload("/dossiers/upload", &upload).status, 403);
    let bad = inventory(&["a/b,openbaar", ",openbaar"]);
    operator
        .upload("/dossiers/upload", &[upload[0], ("inventory/lijst.csv", bad.as_bytes())])
        .says(400, "Row 2")
        .says(400, "Row 3");
    operator.upload("/dossiers/upload", &upload).says(200, "1 file stored, 1 not publishable");
    desk.until("SELECT bool_and(status = 'finished') FROM stepwell.items", "t");
    assert_eq!((stored_files(&desk).len(), tables_with(&desk, "geheim")), (1, Vec::new()));

    let [search, page] = ["/dossiers/search?words=vergadering", "/dossiers/document?number=d-m-1"];
    let [thumbnail, download] =
        ["/dossiers/thumbnail?number=d-m-1&page=1", "/dossiers/download?number=d-m-1"];
    let sees = |client: &mut crate::support::console::Client| {
        let [found, read] =
            [search, page].map(|path| client.get(path).body.contains("&lt;script&gt;"));
        [found, read, client.get(thumbnail).status == 200, client.get(download).status == 200]
    };
    assert_eq!([sees(&mut viewer), sees(&mut operator)], [[false; 4], [false, true, true, true]]);
    assert_eq!(viewer.get(&format!("{search}&all=true")).status, 403);
    operator
        .get(&format!("{search}&all=true"))
        .says(200, "<mark>vergaderingen</mark>")
        .says(200, "/dossiers/thumbnail");
    let page = operator.get("/dossiers/dossier?key=d");
    let edit = [("title", "<i>"), ("summary", "one\r\ntwo")];
    operator.press(&page, "Save", &edit).says(200, "&lt;i&gt;").says(200, "one\ntwo");
    operator.press(&page, "Save", &[("title", "late")]).says(200, "has edited this dossier");
    let asked = operator.press(&page, "Publish…", &[]);
    assert_eq!(desk.sql("SELECT count(published_at) FROM stepwell.dossiers"), "0");
    operator.press(&asked, "Publish", &[]).says(200, "Published d");
    assert_eq!(sees(&mut viewer), [true; 4]);

    let rows = inventory(&["1,openbaar", "2,openbaar"]);
    let asked = operator.upload(
        "/dossiers/upload",
        &[upload[0], ("inventory/lijst.csv", rows.as_bytes()), upload[3]],
    );
    asked.says(200, "upload the files again").says(200, "its file may now be published");
    operator
        .post(
            "/dossiers/withdraw",
            &[("number", "d-m-1"), ("reason", "data_in_file"), ("explanation", "naam")],
        )
        .says(200, "by operator");
    assert_eq!(sees(&mut operator), [false; 4]);
    desk.until("SELECT count(*) FROM stepwell.dossier_trash", "0");
    assert_eq!(stored_files(&desk), [""; 0]);
}

#[test]
fn a_new_dossier_takes_no_known_key_and_its_later_inventories_are_decided_on_its_page() {
    let desk = Desk::new();
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    let upload = |operator: &mut Client, key: &str, is_new: bool, rows: &[&str]| {
        let rows = inventory(rows);
        let fields = [
            ("key", key.as_bytes()),
            ("inventory/lijst.csv", rows.as_bytes()),
            ("is_new", b"true"),
        ];
        operator.upload("/dossiers/upload", &fields[..2 + usize::from(is_new)])
    };
    let page = upload(&mut operator, "d/", true, &["10,openbaar", "9,openbaar", "100,openbaar"]);
    assert_eq!(page.path, "/dossiers/dossier?key=d");
    let places = ["-9</a>", "-10</a>", "-100</a>"].map(|number| page.body.find(number).unwrap());
    assert!(places.is_sorted());
    upload(&mut operator, "d", true, &["1,openbaar"]).says(400, "There is a dossier d already");

    desk.until_at("d", "done|finished");
    for round in ["11,openbaar", "12,openbaar"] {
        upload(&mut operator, "d", false, &[round]).says(200, "It waits for approval");
        desk.until_at("d", "review|waiting");
        for path in ["/approvals", "/approvals/decide"] {
            assert!(!operator.get(path).body.contains("value=\"approve\""));
        }
        desk.ok("cancel dossier d");
    }
}
