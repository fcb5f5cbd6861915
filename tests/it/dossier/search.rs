//! The two back ends, and the indexes.

use super::*;

#[test]
fn both_back_ends_read_a_search_alike() {
    let desk = desk_with(&[
        (
            "1.txt",
            "De vergaderingen over <b>covid</b>/griep in het café.\u{C}Rode wijn, zie 5.1.2e"
                .as_bytes(),
        ),
        ("2.txt", b"Wijn is rode drank. Zie verslag.docx"),
    ]);
    desk.ok("run dossier d");
    in_both_back_ends(&desk, || {
        let cases = [
            ("Vergadering", "d-m-1:1"),
            ("griep cafe", "d-m-1:1"),
            ("wijn", "d-m-1:2 d-m-2:1"),
            ("\"rode wijn\"", "d-m-1:2"),
            ("wijn -drank", "d-m-1:2"),
            ("covid OR drank", "d-m-1:1 d-m-2:1"),
            ("5.1.2e", "d-m-1:2"),
            ("verslag", "d-m-2:1"),
            ("griep wijn", ""),
            ("*:* '); {\"\\", ""),
        ];
        cases
            .iter()
            .for_each(|(words, places)| assert_eq!(found(&desk, words), *places, "{words}"));
        assert_has(
            desk.json("dossiers search vergadering --all")[0]["passage"].as_str().unwrap(),
            "**vergaderingen** over <b>covid</b>/griep",
        );
        assert_has(
            desk.json("dossiers search wijn drank docx --all")[0]["passage"].as_str().unwrap(),
            "**Wijn** is rode **drank**. Zie verslag.**docx**",
        );
        assert_eq!(desk.json("dossiers search wijn"), json!([]));
    });
    desk.ok("dossiers publish d");
    assert_eq!(desk.json("dossiers search wijn").as_array().unwrap().len(), 2);
}

#[test]
fn how_a_word_is_set_makes_no_difference_in_text_or_in_a_scan() {
    let lines =
        "De raming is in de ver-\ngadering van Noord-\nHolland besproken, zie Z-2024-\n00417.";
    let footnote = "In 2021) Tj /Sound 9 Tf 6 Ts (3) Tj /Sound 16 Tf 0 Ts ( was er geld";
    let desk = desk_with(&[
        (
            "1.pdf",
            &pdf(&[
                Page::Text(lines),
                Page::Scan(lines, ""),
                Page::Text(&format!("{footnote}) Tj (")),
            ]),
        ),
        ("2.txt", "Niet akkoord met de coördinatie² van COVID\u{2011}19 op 04-11-2024".as_bytes()),
        ("3.txt", b"Wel akkoord met de mondkapjesplicht, maar niet nu"),
    ]);
    desk.ok("run dossier d");
    in_both_back_ends(&desk, || {
        for (words, places) in [
            ("vergadering", "d-m-1:1 d-m-1:2"),
            ("\"vergadering van Noord–Holland\"", "d-m-1:1 d-m-1:2"),
            ("holland 00417", "d-m-1:1 d-m-1:2"),
            ("Z-2024-004*", "d-m-1:1 d-m-1:2"),
            ("\"2021 was\"", "d-m-1:3"),
            ("20213", ""),
            ("\"coordinatie van covid 19\"", "d-m-2:1"),
            ("4/11/2024", "d-m-2:1"),
            ("\"niet akkoord\"", "d-m-2:1"),
            ("akkoord -\"niet akkoord\"", "d-m-3:1"),
            ("akkoord -mondkap*", "d-m-2:1"),
            ("mondkapjes*", "d-m-3:1"),
            ("mondkapjes", ""),
            ("-akkoord", ""),
        ] {
            assert_eq!(found(&desk, words), places, "{words}");
        }
    });
    assert_has(&desk.run("dossiers search a*").exits(2), "at least 3");
}

#[test]
fn titles_and_rows_are_searched_and_every_filter_narrows() {
    let mail = b"Subject: kade\n\nkade";
    let desk = desk_with(&[("1.txt", b"kade"), ("2.eml", mail), ("3.txt", b"kade kade kade")]);
    let rows = "1,openbaar,,Brief,,m,2023-01-31,Z-77 ,pdf\n\
        2,deels openbaar,,Mail,5.1.2e;Buiten verzoek,m,2023-02-01,,\n\
        3,openbaar,,Nota,5.1.2i,m,2024-06-01,,\n";
    desk.write("d/lijst.csv", format!("{HEADER},Datum,Zaaknummer,File type\n{rows}"));
    desk.write("e/lijst.csv", inventory(&["1,openbaar"]));
    desk.write("e/1.txt", "kade");
    desk.ok("run dossier d e");
    desk.ok("dossiers edit d --title Havenbesluiten --summary Steigers");
    let ranked = desk.json("dossiers search --all kade");
    assert_eq!(ranked[0]["document"], "d-m-3");
    in_both_back_ends(&desk, || {
        assert_eq!(desk.json("dossiers search --all kade"), ranked);
        assert_eq!(found(&desk, "havenbesluit steiger"), "d:null");
        assert_eq!(found_with(&desk, "", "havenbesluit"), "");
        assert_eq!(found(&desk, "z-77"), "d-m-1:null");
        for (filter, places) in [
            ("--dossier e", "e-m-1:1"),
            ("--to 2023-01", "d-m-1:1"),
            ("--from 1-2-2023 --to 2023", "d-m-2:1"),
            ("--from 2024", "d-m-3:1"),
            ("--type PDF", "d-m-1:1"),
            ("--type email", "d-m-2:1"),
            ("--judgement deels_openbaar", "d-m-2:1"),
            ("--ground 5.1.2.E", "d-m-2:1"),
            ("--ground 5.1.2i --dossier e", ""),
        ] {
            assert_eq!(found_with(&desk, &format!("--all {filter}"), "kade"), places, "{filter}");
        }
    });
    for filter in ["--from gisteren", "--type brief", "--judgement geheim"] {
        desk.run(&format!("dossiers search kade {filter}")).exits(2);
    }

    desk.sql("UPDATE stepwell.dossiers SET title = 'Sluizen' WHERE key = 'd'");
    assert_eq!(found(&desk, "havenbesluit"), "");
    let _worker = desk.start("worker");
    crate::support::wait_until("it is found", || found(&desk, "sluis or sluizen") == "d:null");
}

#[test]
fn twenty_thousand_pages_are_written_in_bulk_within_the_servers_limit_and_rolled_over() {
    let long: String = (1..=20_000).map(|page| format!("bladzijde nummer{page}\u{C}")).collect();
    let dense = (0..14_000).map(|word| format!("woord{word} ")).collect::<String>();
    let desk = desk_with(&[("1.txt", long.as_bytes()), ("2.txt", b"kort")]);
    let Some(search) = Search::connect(&desk) else { return };
    desk.ok("run dossier d");
    assert_eq!((search.count("bladzijde"), &*found(&desk, "nummer20000")), (20_000, "d-m-1:20000"));

    desk.ok("dossiers remove d 1");
    desk.sql(&format!("UPDATE stepwell.dossier_pages SET text = '{dense}'"));
    desk.ok("dossiers index rollover");
    assert_eq!(found(&desk, "woord7"), "d-m-2:1");
    assert_has(&desk.ok("dossiers show d"), "the text of 1 page was cut");
    let indexes = desk.json("dossiers index list");
    assert_eq!(columns(&indexes, &["entries", "is_read"]), ["2 false", "2 true"]);
    let names = columns(&indexes, &["name"]);
    assert_has(&desk.run(&format!("dossiers index delete {}", names[1])).exits(1), "--force");
    desk.ok(&format!("dossiers index alias {}", names[0]));
    desk.ok(&format!("dossiers index delete {}", names[1]));
    assert_eq!(
        columns(&desk.json("dossiers index list"), &["name", "is_read"]),
        [format!("{} true", names[0])]
    );

    // Another database with the same prefix takes nothing over.
    let other = desk_with(&[("1.txt", b"ander")]);
    other.write("stepwell.toml", desk.read("stepwell.toml"));
    assert_has(&other.run("run dossier d").exits(1), "an index of another database");
    assert_eq!(found(&desk, "woord7"), "d-m-2:1");
}

#[test]
fn doctor_finds_an_index_that_takes_no_writes_and_a_server_that_only_looks_healthy() {
    let desk = desk_with(&[("1.txt", b"kort")]);
    let Some(search) = Search::connect(&desk) else { return };
    desk.ok("run dossier d");
    desk.ok("doctor");
    assert_eq!(search.count("*"), search.count("document:*"), "it left an entry");
    let block = format!("{}/{}*/_block/write", search.url, search.prefix);
    let http = stepwell::kit::http::client().no_proxy().build().unwrap();
    desk.runtime.block_on(http.put(block).send()).unwrap();
    assert_has(&desk.run("doctor").exits(1), "has index.blocks.write");

    let healthy = json!({ "status": "green" }).to_string();
    let server = crate::support::server::Server::start(move |_, _| ("200 OK", healthy.clone()));
    desk.write("stepwell.toml", desk.read("stepwell.toml").replace(&search.url, &server.url));
    assert_has(&desk.run("doctor").exits(1), "that is no search server");
}

#[test]
fn a_server_under_a_private_authority_is_trusted_once_that_is_named() {
    let desk = Desk::new();
    desk.ok("db migrate");
    output_of(&mut desk.shell(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
         $new -subj /CN=authority -keyout ca.key -out ca.crt
         $new -subj /CN=server -CA ca.crt -CAkey ca.key -keyout server.key -out server.crt \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false",
    ));
    desk.write(
        "server.py",
        "import http.server, ssl
class Refuse(http.server.BaseHTTPRequestHandler):
    def do_GET(self): self.send_error(401)
server = http.server.HTTPServer(('127.0.0.1', 0), Refuse)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('server.crt', 'server.key')
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()",
    );
    let server = crate::support::Running::start(&mut desk.shell("exec python3 server.py"));
    crate::support::wait_until("it listens", || server.printed().ends_with('\n'));
    let url = format!("[search]\nurl = 'https://127.0.0.1:{}'\n", server.printed().trim());
    for (more, said) in [
        ("", "UnknownIssuer"),
        ("ca_file = 'ca.crt'", "answered 401"),
        ("ca_file = 'ca.key'", "holds no certificate"),
    ] {
        desk.write("stepwell.toml", url.clone() + more);
        assert_has(&desk.run("doctor").exits(1), said);
        desk.ok("status");
    }
}
