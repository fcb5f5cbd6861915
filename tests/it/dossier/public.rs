//! The public side: where it is served, its limits, and whether everyone can use it.

use std::collections::BTreeMap;

use reqwest::Method;

use super::*;
use crate::support::{
    browser::Browser,
    console::{Console, between},
};

pub(super) const PUBLIC: &str = "[dossier]\npublic = true\n";

/// By path, all that these lead to. A link may lead nowhere by the time that it is followed.
pub(super) fn crawl(console: &Console, starts: &[String]) -> BTreeMap<String, (u16, String)> {
    let mut left = starts.to_vec();
    let mut pages = BTreeMap::new();
    while let Some(path) = left.pop() {
        if pages.contains_key(&path) {
            continue;
        }
        let reply = console.get(&path);
        let links = reply.body.split('"').filter(|text| text.starts_with("/public/"));
        left.extend(links.map(|link| link.split('#').next().unwrap().replace("&amp;", "&")));
        pages.insert(path, (reply.status, reply.body));
    }
    pages
}

fn published(settings: &str) -> Desk {
    let long: String = (1..=30).map(|page| format!("De kade <script>nummer{page}\u{C}")).collect();
    let desk = desk_with(&[
        ("1.txt", long.as_bytes()),
        ("2.pdf", &pdf(&[Page::Text("De steiger aan de kade")])),
        ("3.txt", b"weg"),
        ("5.html", b"<html><script>alert(1)</script>"),
    ]);
    let rows = "1,openbaar,,=Brief <b>,,m,2023-11-04,https://example.org/a,2\n\
        2,deels openbaar,,Nota,5.1.2e,m,,,\n3,openbaar,,Stuk,,m,,,\n4,niet openbaar,,Stuk,5.2,m,,,\n\
        5,openbaar,,Site,,m,,,\n";
    desk.write("d/lijst.csv", format!("{HEADER},Datum,Publieke link,Gerelateerd ID\n{rows}"));
    desk.write("stepwell.toml", settings);
    desk.ok("run dossier d");
    desk.ok("dossiers attach d --decision d/2.pdf");
    desk.ok("dossiers edit d --title Havenzaken --summary Samengevat");
    desk.ok("dossiers withdraw d 3 --reason data_in_file");
    desk.ok("dossiers release d 5");
    desk.ok("dossiers publish d");
    desk
}

#[test]
fn it_is_served_only_when_asked_for_and_alone_on_an_address_of_its_own() {
    let desk = published("[dossier]\npublic_listen = 0\n");
    let console = Console::start(&desk, "--no-worker");
    assert!(!console.process.printed().contains("public"));
    assert!(!console.get("/public/").body.contains("Havenzaken"));
    drop(console);

    desk.write("stepwell.toml", format!("{PUBLIC}public_listen = 0\n"));
    let mut console = Console::start(&desk, "--no-worker");
    assert!(!console.get("/public/").body.contains("Havenzaken"));
    console.url = between(&console.process.printed(), "public pages are at ", "/public/").into();
    assert_eq!(console.get("/").headers["location"], "/public/");
    console.get("/public/").says(200, "Havenzaken");
    for path in ["/login", "/setup", "/dossiers", "/metrics", "/health", "/api/v1/status"] {
        assert_eq!(console.get(path).status, 404, "{path}");
    }
}

#[test]
fn every_link_leads_somewhere_and_the_export_has_the_same_files() {
    let desk = published(PUBLIC);
    let folder = "..\\ Wöö 100%.json";
    desk.write(&format!("{folder}/lijst.csv"), inventory(&["1,niet openbaar"]));
    output_of(desk.command("run dossier").arg(folder));
    output_of(desk.command("dossiers publish").arg(folder));
    let console = Console::start(&desk, "--no-worker");
    let pages = crawl(&console, &["/public/".into(), "/public/search?q=kade".into()]);
    for (path, (status, body)) in &pages {
        assert_eq!(*status, 200, "{path}");
        let is_page = body.starts_with("<!DOCTYPE");
        assert!(!is_page || !(body.contains("<script") || body.contains("<b>")), "{path}");
    }
    assert_has(&pages["/public/en/dossiers/d.html"].1, "4 November 2023");
    assert_has(&pages["/public/dossiers/d.html"].1, "ingetrokken");
    assert_has(&pages["/public/dossiers/d.csv"].1, "\"'=Brief <b>\"");
    let hit = console.get("/public/search.json?q=nummer27").body.parse::<Value>().unwrap();
    assert_eq!(hit["hits"][0]["url"], "/public/documents/d-m-1/2.json#page-27");
    assert_has(&pages["/public/documents/d-m-1/2.html"].1, r#"id="page-27""#);
    let as_json = console.request(Method::GET, "/public/documents/D-M-2");
    console.send(as_json.header("accept", "application/json")).says(200, r#""grounds":["5.1.2e"]"#);
    let file = console.get("/public/files/d-m-5.bin");
    assert_eq!(file.headers["content-type"], "application/octet-stream");
    assert!(file.headers.get("set-cookie").is_none());
    for path in ["documents/d-m-1/3.html", "documents/%00", "dossiers/~00", "list/0", "x/y/z"] {
        console.get(&format!("/public/{path}")).says(404, "Niet gevonden");
    }

    desk.ok("dossiers export site");
    for (path, (_, body)) in
        pages.iter().filter(|(path, _)| !path.contains("search") && *path != "/public/")
    {
        let name = path.strip_prefix("/public/").unwrap();
        let written = std::fs::read(desk.path("site").join(name)).expect(name);
        let root = "../".repeat(name.matches('/').count());
        if !name.ends_with(".html") {
            assert_eq!(
                String::from_utf8_lossy(&written).trim_start_matches('\u{FEFF}'),
                body.replace("/public/", &root).trim_start_matches('\u{FEFF}')
            );
        }
    }
    assert_has(&desk.read("site/en/documents/d-m-1/2.html"), r#"href="../../../files/d-m-1.txt""#);
    assert_has(&desk.run("dossiers export d").exits(2), "holds other files");
    desk.ok("dossiers export site");
    desk.write("site/en/robots.txt", "mine");
    assert_has(&desk.run("dossiers export site").exits(2), "such as en/robots.txt");
}

#[test]
fn each_sender_has_so_many_searches_and_a_bad_one_is_explained() {
    let desk = published(&format!("{PUBLIC}searches_per_minute = 3"));
    let console = Console::start(&desk, "--no-worker");
    let search = |sender: &str, query: &str| {
        let request = console.request(Method::GET, &format!("/public/search{query}"));
        console.send(request.header("x-forwarded-for", sender))
    };
    search("2001:db8::1", "?q=a*").says(400, "minstens drie");
    search("2001:db8::2", ".json?q=kade&ground=%00").says(400, r#"{"error":"#);
    search("2001:db8::3", "?q=steiger&type=decision&judgement=&from=").says(200, "Besluit");
    let refusal = search("192.0.2.1, 2001:db8::4", "?q=kade");
    assert_eq!((refusal.status, refusal.headers["retry-after"].as_bytes()), (429, &b"60"[..]));
    search("192.0.2.1", "?q=kade%00").says(200, "<mark>kade");
    console.get("/public/dossiers/d").says(200, "Havenzaken");
}

#[test]
fn every_kind_of_page_passes_axe_at_level_aa_and_fits_a_phone() {
    let Some(axe) = needed("STEPWELL_TEST_AXE") else { return };
    let axe = std::fs::read_to_string(axe).unwrap();
    let desk = published(PUBLIC);
    let console = Console::start(&desk, "--no-worker");
    let browser = Browser::start(&console);
    let faults = || {
        let check = "; const done = arguments[0];
            const runOnly = ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa', 'wcag22aa', 'best-practice'];
            axe.run({ runOnly }).then(result => done(result.violations.map(one => one.id)))";
        browser.does(browser.client.execute_async(&(axe.clone() + check), Vec::new()))
    };
    let paths = "index.html dossiers/d documents/d-m-1/2 documents/d-m-2 documents/d-m-3 \
        search?q=kade search?q=a* nowhere";
    for (language, scheme, width) in [("", "light", 1280), ("en/", "dark", 320)] {
        browser.emulates(scheme, width);
        for path in paths.split(' ') {
            browser.open(&format!("/public/{language}{path}"));
            assert_eq!(faults(), json!([]), "{language}{path}");
            let overflow = browser.evaluate("document.documentElement.scrollWidth > innerWidth");
            assert_eq!(overflow, false, "{language}{path}");
        }
    }
    browser.evaluate("document.querySelector('main').append(document.createElement('input'))");
    assert_eq!(faults(), json!(["label"]), "the check can fail");
}
