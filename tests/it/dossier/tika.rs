//! Other formats, through Tika. The stand-in follows the source of Tika 3.3.2 and 4.0.0, in
//! `tika-server-core`: `TikaResource` and `TikaVersion`, with the keys of `TikaCoreProperties`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;
use crate::support::server::{Request, Server};

struct Release {
    version: &'static str,
    route: &'static str,
    content: &'static str,
    exception: &'static str,
    write_limit: &'static str,
}

const THREE: Release = Release {
    version: "3.3.2",
    route: "PUT /tika/text ",
    content: "X-TIKA:content",
    exception: "X-TIKA:EXCEPTION:container_exception",
    write_limit: "X-TIKA:EXCEPTION:write_limit_reached",
};
const FOUR: Release = Release {
    version: "4.0.0",
    route: "PUT /tika/json/text ",
    content: "tk:content",
    exception: "tk:exception:container-exception",
    write_limit: "tk:exception:write-limit-reached",
};

impl Release {
    /// A document's own words say how its parser fares.
    fn answer(&self, Request { head, body }: &Request) -> (u16, String) {
        if head.starts_with("GET /version ") {
            return (200, format!("Apache Tika {}", self.version));
        }
        if !head.starts_with(self.route) {
            // In Tika 4 that route gives only plain text.
            return (if head.starts_with(THREE.route) { 406 } else { 404 }, String::new());
        }
        assert!(head.contains("accept: application/json"));
        let metadata = match body.as_str() {
            "odd" => json!({}),
            "{\\rtf1 torn" => json!({ self.content: "begin", self.exception: "TikaException" }),
            "{\\rtf1 long}" => json!({ self.content: "begin", self.write_limit: "true" }),
            text => json!({ self.content: format!("\n\nomgezet\0 {text}") }),
        };
        (200, metadata.to_string())
    }
}

fn converts_with(release: Release) {
    let desk = desk_with(&[
        ("1.rtf", b"{\\rtf1 known}"),
        ("2.bin", b"odd"),
        ("3.rtf", b"{\\rtf1 torn"),
        ("4.rtf", b"{\\rtf1 long}"),
    ]);
    desk.ok("run dossier d");
    assert_eq!(documents(&desk, &["status"]), ["unread"; 4]);

    let is_busy = AtomicBool::new(true);
    let tika = Server::start(move |_, request| match is_busy.swap(false, Relaxed) {
        true => (503, String::new()),
        false => release.answer(request),
    });
    desk.write("stepwell.toml", format!("[dossier]\ntika_url = '{}'", tika.url));
    let said = desk.run("run dossier d").exits(1);
    assert_has(&said, "may be damaged");
    assert_has(&said, "only the start of the text");
    assert_eq!(documents(&desk, &["status"]), ["complete", "unread", "failed", "failed"]);
    assert_eq!(found(&desk, "omgezet or begin"), "d-m-1:1");
    desk.ok("cancel dossier d");
    desk.ok("doctor");
}

#[test]
fn tika_3_gives_the_text_and_a_part_is_not_taken_for_the_whole() {
    converts_with(THREE);
}

#[test]
fn tika_4_does_too() {
    converts_with(FOUR);
}

#[test]
fn a_worker_that_has_tika_reads_what_was_left_unread_and_tries_each_file_once() {
    let desk = desk_with(&[("1.rtf", b"{\\rtf1 known}"), ("2.bin", b"odd")]);
    desk.ok("run dossier d");
    desk.ok("dossiers publish d --leave-out");
    let tika = Server::start(|_, request| THREE.answer(request));
    desk.write("stepwell.toml", format!("[dossier]\ntika_url = '{}'", tika.url));
    let worker = desk.start("worker");
    let readings = "SELECT count(*) FROM stepwell.history WHERE from_state = 'convert'";
    desk.until(readings, "4");
    desk.until("SELECT count(*) FROM stepwell.items WHERE status <> 'finished'", "0");
    assert_eq!(found_with(&desk, "", "omgezet"), "d-m-1:1");
    drop(worker);
    desk.ok("run dossier d");
    assert_eq!(desk.sql(readings), "4");
}

#[test]
fn doctor_names_a_server_that_is_no_tika_or_has_no_parsers() {
    let desk = Desk::new();
    desk.ok("db migrate");
    for (version, cause) in
        [("nginx", "must be Tika 3 or 4"), ("Apache Tika 4.0.0", "it needs its parsers")]
    {
        let server = Server::start(move |_, request| {
            (200, if request.head.starts_with("GET") { version } else { "{}" }.into())
        });
        desk.write("stepwell.toml", format!("[dossier]\ntika_url = '{}'", server.url));
        assert_has(&desk.run("doctor").exits(1), cause);
    }
}
