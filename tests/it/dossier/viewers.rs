//! A viewer gets what the public would, and nothing else by any way.

use std::collections::BTreeSet;

use super::*;
use crate::support::console::{Client, Console};

/// The pages with `word`, among these and all that they link to.
fn pages_with(client: &mut Client, starts: &[String], word: &str) -> Vec<String> {
    let mut left = starts.to_vec();
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    while let Some(path) = left.pop() {
        if !seen.insert(path.clone()) {
            continue;
        }
        let body = client.get(&path).body;
        let links = body.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next());
        let is_followed =
            |link: &&str| link.starts_with("/dossiers") || link.starts_with("/items/");
        left.extend(links.filter(is_followed).map(|link| link.replace("&amp;", "&")));
        found.extend(body.to_lowercase().contains(word).then_some(path));
    }
    found
}

#[test]
fn no_page_and_no_route_tells_a_viewer_what_is_closed() {
    let desk = desk_with(&[
        ("1 naamgeheim.txt", b"open"),
        ("3.txt", b"tekstgeheim"),
        ("5.pdf", &pdf::badly_redacted()),
    ]);
    let rows = "1,openbaar,,Brief,,m,\n2,niet openbaar,,Klacht Rijgeheim,5.1.2e,m,Opmerkinggeheim \
        zoekwoord\n\
                3,openbaar,,Teruggeheim,,m,\n4,openbaar,ja,Schorsgeheim,,m,\n5,deels \
                openbaar,,Nota,,m,\n";
    desk.write("d/lijst.csv", format!("{HEADER},Toelichting\n{rows}"));
    desk.write("d/2 bestandgeheim.txt", "x");
    desk.ok("run dossier d");
    desk.ok("dossiers publish d --leave-out");
    desk.ok("dossiers withdraw d 3 --reason data_in_file --explanation uitleggeheim");
    desk.write("d/lijst.csv", format!("{HEADER},Toelichting\n{rows}6,openbaar,,Nieuwgeheim,,m,\n"));
    desk.run("run dossier d").exits(3);
    desk.write("conceptgeheim/lijst.csv", inventory(&["1,openbaar"]));
    desk.write("conceptgeheim/1.pdf", "damaged");
    desk.run("run dossier conceptgeheim").exits(1);
    desk.ok("dossiers edit conceptgeheim --title Titelgeheim");

    let console = Console::start(&desk, "");
    let mut viewer = console.user("viewer");
    let mut operator = console.user("operator");
    let lists = "/ /items /items.csv /items?search=con /failures /approvals /log /machines/dossier \
        /dossiers \
                 /dossiers/files?key=d /dossiers/search?words=zoekwoord \
                 /dossiers/search?words=d-m-2 \
                 /dossiers/search?words=melder";
    let ids = desk.sql("SELECT id FROM stepwell.items");
    let items =
        ids.lines().flat_map(|id| [format!("/items/{id}"), format!("/items/{id}/env.json")]);
    let starts = Vec::from_iter(lists.split(' ').map(String::from).chain(items));
    assert_eq!(pages_with(&mut viewer, &starts, "geheim"), [""; 0]);
    assert!(pages_with(&mut operator, &starts, "geheim").len() > 10);
    assert_eq!(viewer.get("/dossiers/dossier?key=conceptgeheim").status, 404);
    assert_eq!(viewer.get("/dossiers/document?number=conceptgeheim-m-1").status, 404);
    viewer.get("/dossiers/document?number=d-m-2").says(200, "niet openbaar").says(200, "5.1.2e");
    viewer.get("/dossiers/download?number=d-m-1").says(200, "open");

    let api_tells = |role: &str| {
        let key =
            desk.json(&format!("users api-key {role}"))["api_key"].as_str().unwrap().to_owned();
        let paths = ["/status".into(), "/items".into(), "/items?machine=dossier".into()];
        let paths = paths.into_iter().chain(ids.lines().map(|id| format!("/items/{id}")));
        paths
            .filter(|path: &String| {
                console.api(&key, path, Value::Null).1.to_string().contains("geheim")
            })
            .count()
    };
    assert_eq!(api_tells("viewer"), 0);
    assert!(api_tells("operator") > 3);
}

#[test]
fn an_approval_is_for_the_inventory_that_was_shown_and_a_refused_file_is_no_success() {
    let desk = desk_with(&[("1.txt", b"a")]);
    desk.write("d/lijst.csv", inventory(&["1,deels openbaar", "2,niet openbaar"]));
    desk.ok("run dossier d");
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    let mut hand_in = |field: &str, text: &str| {
        operator.upload("/dossiers/upload", &[("key", b"d"), (field, text.as_bytes())])
    };
    hand_in("files/1-gelakt.txt", "gelakt").says(422, "stays public");
    hand_in("files/1.txt", "b").says(200, "1 file stored");
    hand_in("files/1.txt", "a").says(422, "this file was replaced");
    assert_eq!(
        columns(&desk.json("dossiers files d"), &["name", "outcome"]),
        ["1-gelakt.txt unmatched", "1.txt stored"]
    );

    hand_in("inventory/lijst.csv", &inventory(&["1,deels openbaar", "2,reeds openbaar"]));
    desk.until_at("d", "review|waiting");
    let shown = operator.get("/dossiers/dossier?key=d");
    let seen = crate::support::console::between(&shown.body, r#"name="seen" value=""#, "\"");
    let opening = inventory(&["1,deels openbaar", "2,openbaar"]);
    operator
        .upload("/dossiers/upload", &[("key", b"d"), ("inventory/lijst.csv", opening.as_bytes())]);
    desk.until_at("d", "review|waiting");
    assert_has(&desk.column("status_message", "d"), "makes public d-m-2");
    let decide = format!("/items/{}/decide", desk.column("id", "d"));
    operator
        .post(&decide, &[("seen", seen), ("outcome", "approve"), ("next", "/")])
        .says(400, "has changed since");
}

#[test]
fn no_figure_below_operator_counts_a_concept() {
    let desk = desk_with(&[("1.txt", b"een\x0Ctwee")]);
    desk.write("c/lijst.csv", inventory(&["1,openbaar", "2,niet openbaar"]));
    desk.write("c/1.txt", "drie");
    desk.machine("other", "step = [{ name = 'a', action = 'noop' }]");
    desk.ok("run dossier d c");
    desk.ok("dossiers publish d --leave-out");
    let console = Console::start(&desk, "");
    let mut viewer = console.user("viewer");
    let mut operator = console.user("operator");
    let scrape = |key: &str| {
        console.send(console.request(reqwest::Method::GET, "/metrics").bearer_auth(key))
    };
    let scrape_as =
        |role: &str| scrape(desk.run(&format!("users api-key {role}")).stdout.trim()).body;

    for metrics in
        [console.get("/metrics").body, console.get("/prometheus").body, scrape_as("viewer")]
    {
        for gauge in ["dossiers 1", "dossier_documents 1", "dossier_pages 2"] {
            assert_has(&metrics, &format!("\nstepwell_{gauge}\n"));
        }
        assert_eq!(metrics.lines().find(|line| line.contains("machine=\"dossier")), None);
        assert_has(&metrics, "machine=\"other\"");
    }
    assert_has(
        &scrape_as("operator"),
        r#"stepwell_items{machine="dossier",state="done",status="finished"} 2"#,
    );
    scrape("dummy-key").says(401, "wrong, revoked");

    desk.sql(
        "INSERT INTO stepwell.activity VALUES (now() - interval '5 minutes', 'dossier_page',
        'text', 777, 0, 1)",
    );
    operator.get("/").says(200, "777 steps");
    viewer.get("/").says(200, "0 steps and 0 errors");

    desk.ok("pause dossier --reason redengeheim");
    operator.get("/").says(200, "redengeheim");
    assert!(!viewer.get("/").body.contains("redengeheim"));

    desk.ok("resume --all");
    desk.ok("dossiers publish c");
    console
        .get("/metrics")
        .says(200, "\nstepwell_dossier_documents 3\n")
        .says(200, "\nstepwell_dossier_pages 3\n");
}
