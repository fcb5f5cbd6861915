//! Nothing of a document that may not be shown stays anywhere.

use super::*;
use crate::support::wait_until;

#[test]
fn withdrawing_suspending_and_removing_purge_the_tables_the_store_and_every_index() {
    let words = ["alfa", "bravo", "charlie", "deltaplan", "echoput"];
    let files = words.map(|word| pdf(&[Page::Text(word), Page::Text(word)]));
    let names = [1, 2, 3, 4, 5].map(|id| format!("{id}.pdf"));
    let desk = desk_with(&Vec::from_iter(
        names.iter().map(String::as_str).zip(files.iter().map(Vec::as_slice)),
    ));
    let search = Search::connect(&desk);
    desk.ok("run dossier d");
    if let Some(search) = &search {
        desk.ok(&format!("dossiers index create {}next", search.prefix));
    }
    let left = |count: usize| {
        assert_eq!(stored_files(&desk).len(), count);
        assert_eq!(
            desk.sql("SELECT count(*) FROM stepwell.dossier_thumbnails"),
            (2 * count).to_string()
        );
        for (place, word) in words.iter().enumerate() {
            let is_left = place >= words.len() - count;
            assert_eq!(
                [found(&desk, word).is_empty(), tables_with(&desk, word).is_empty()],
                [!is_left; 2],
                "{word}"
            );
            assert!(
                search.iter().all(|search| search.count(word) == 4 * u64::from(is_left)),
                "{word}"
            );
        }
    };
    left(5);
    desk.ok("dossiers withdraw D-M-1 --reason data_in_file --explanation naam");
    left(4);
    desk.write(
        "d/lijst.csv",
        inventory(&["1,openbaar", "2,openbaar,ja", "3,openbaar", "4,openbaar", "5,openbaar"]),
    );
    desk.run("run dossier d").exits(3);
    desk.ok("decide dossier d approve");
    desk.ok("run dossier d");
    left(3);
    assert_eq!(found(&desk, "stuk"), "d-m-3:null d-m-4:null d-m-5:null");
    desk.ok("dossiers remove d 3");
    left(2);

    desk.sql(
        "UPDATE stepwell.dossier_documents
        SET facts = facts || '{\"judgement\": \"not_public\"}' WHERE number = 'd-m-4'",
    );
    let worker = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.dossier_trash", "0");
    drop(worker);
    left(1);
    desk.run("dossiers remove d").exits(2);
    desk.ok("dossiers remove d --all");
    left(0);
    assert!(search.iter().all(|search| search.count("*") == 0));
    assert_eq!(desk.sql("SELECT sum(documents), sum(pages) FROM stepwell.dossier_tallies"), "0|0");
}

#[test]
fn a_page_in_flight_lands_nowhere() {
    let desk = desk_with(&[
        ("1.pdf", &pdf(&[Page::Text("geheim"), Page::Scan("Ook dit is geheim", "")])),
        ("2.txt", b"open"),
    ]);
    wrap(&desk, "tesseract", "[ $1 != stdin ] || ./gate");
    let run = with_tools(&desk, "run dossier d");
    wait_until("OCR has begun", || !desk.read("started").is_empty());
    // Frozen, so that it cannot learn of the withdrawal before its page is read.
    run.signal(nix::sys::signal::SIGSTOP);
    desk.ok("dossiers withdraw d 1 --reason data_in_document");
    desk.write("open", "");
    run.signal(nix::sys::signal::SIGCONT);
    run.finish().exits(0);
    assert_eq!(
        (tables_with(&desk, "geheim"), stored_files(&desk)),
        (Vec::new(), vec!["open".into()])
    );
}

#[test]
fn a_withdrawal_outlasts_new_inventories_until_a_file_is_republished() {
    let desk = desk_with(&[("1.txt", b"geheim")]);
    desk.ok("run dossier d");
    desk.ok("dossiers withdraw d 1 --reason data_in_file");
    desk.run("run dossier d --prefix other").exits(3);
    desk.ok("decide dossier d approve");
    desk.ok("run dossier");
    desk.write("1.txt", "gelakt");
    assert_has(&desk.run("dossiers add-file d 1.txt").exits(1), "--republish");
    assert_eq!(
        (documents(&desk, &["number", "status"]), stored_files(&desk)),
        (vec!["other-m-1 withdrawn".into()], Vec::new())
    );
    desk.ok("dossiers add-file d 1.txt --republish");
    desk.ok("run dossier d");
    assert_eq!(stored_files(&desk), ["gelakt"]);
}

#[test]
fn a_late_write_cannot_undo_a_purge_and_a_purge_waits_for_its_server() {
    let desk = desk_with(&[("1.txt", b"geheim")]);
    let Some(search) = Search::connect(&desk) else { return };
    desk.ok("run dossier d");
    let entry = search.post(
        &format!("{}2*/_search", search.prefix),
        json!({"version": true, "query": {"term": {"page": 1}}}),
    );
    let entry = &entry["hits"]["hits"][0];

    let settings = desk.read("stepwell.toml");
    desk.write("stepwell.toml", "");
    let withdrawal = desk.start("dossiers withdraw d 1 --reason data_in_file");
    desk.until("SELECT bool_or(error LIKE '%set [search] url%') FROM stepwell.history", "t");
    drop(withdrawal);
    desk.write("stepwell.toml", settings);
    assert_eq!(
        (&*found(&desk, "geheim"), search.count("geheim"), stored_files(&desk).len()),
        ("", 1, 0)
    );
    desk.ok("run dossier_sync");

    let id = entry["_id"].as_str().unwrap().replace('/', "%2F");
    let path = format!(
        "{}read/_doc/{id}?refresh&version_type=external_gte&version={}",
        search.prefix, entry["_version"]
    );
    assert_eq!(
        (&search.post(&path, entry["_source"].clone())["status"], search.count("*")),
        (&json!(409), 0)
    );
}

#[track_caller]
fn approve(desk: &Desk, inventory: String) {
    desk.write("d/lijst.csv", inventory);
    desk.run("run dossier d").exits(3);
    desk.ok("decide dossier d approve");
    desk.ok("run dossier d");
}

#[test]
fn only_a_lifted_suspension_or_a_corrected_number_lets_the_same_file_return() {
    let texts = ["closed", "removed", "suspended", "suspended, then closed", "narrowed"];
    let names = [1, 2, 3, 4, 5].map(|id| format!("{id}.txt"));
    let desk =
        desk_with(&Vec::from_iter(names.iter().map(String::as_str).zip(texts.map(str::as_bytes))));
    desk.ok("run dossier d");
    approve(
        &desk,
        inventory(&["1,niet openbaar", "3,openbaar,ja", "4,openbaar,ja", "5,deels openbaar"]),
    );
    approve(
        &desk,
        inventory(&["1,niet openbaar", "3,openbaar,ja", "4,niet openbaar", "5,deels openbaar"]),
    );
    let open = inventory(&[
        "1,deels openbaar",
        "2,openbaar",
        "3,openbaar",
        "4,openbaar",
        "5,deels openbaar",
    ]);
    approve(&desk, open.clone());
    assert_eq!(stored_files(&desk), ["suspended"]);
    desk.ok("dossiers add-file d d/1.txt --republish");
    approve(&desk, open.replace(",m\n", ",corrected\n"));
    assert_eq!(stored_files(&desk), ["closed", "suspended"]);

    desk.write("d/1-gelakt.txt", "redacted");
    assert_has(&desk.run("run dossier d").exits(1), "1-gelakt.txt");
}

#[test]
fn a_closed_rows_folder_gives_no_other_row_a_file() {
    let desk = Desk::new();
    desk.write("d/lijst.csv", inventory(&["1,openbaar", "2,niet openbaar"]));
    desk.write("d/2/1.txt", "geheim");
    desk.ok("run dossier d");
    desk.run("dossiers add-file d d/2").exits(1);
    assert_eq!(stored_files(&desk), [""; 0]);
}
