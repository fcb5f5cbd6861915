//! A full disk is named as the cause, spends no retry and leaves nothing half made.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use super::bags::*;
use crate::support::{Desk, Running, assert_has};

#[test]
fn a_download_that_cannot_fit_is_put_off() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 1u64 << 60);
        }
    });
    let desk = Desk::new();
    desk.ok("db migrate");
    desk.ok(&format!("submit work http://{host}/w.zip"));
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) > 0 FROM stepwell.history WHERE error IS NOT NULL", "t");
    let first = desk.sql(
        "SELECT event, error FROM stepwell.history WHERE error IS NOT NULL ORDER BY id LIMIT 1",
    );
    assert_has(&first, "postponed|No space left on device");
}

#[test]
fn an_export_that_cannot_be_written_stops_and_leaves_no_zip() {
    let desk = Desk::new();
    Export::new("a").write(&desk);
    Export::new("b").with("content.txt", &"x".repeat(4 << 20)).write(&desk);
    Export::new("c").write(&desk);
    desk.ok("run work bags");
    let mut cramped = desk
        .shell("trap '' XFSZ; ulimit -f 2048; exec stepwell works export --bulkrax out/all.zip");
    std::fs::create_dir(desk.path("out")).unwrap();
    assert_has(
        &Running::start(&mut cramped).finish().exits(1),
        "out/all.zip was not written: File too large",
    );
    assert_eq!(names_in(&desk, "out"), [""; 0]);
}
