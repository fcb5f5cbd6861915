//! The console and the API reach only the configured sources.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{bags::*, secrets::Shelf};
use crate::support::{Desk, assert_has, console::Console, server::Server};

#[test]
fn without_sources_they_reach_nothing() {
    let desk = Desk::new();
    Export::new("w").write(&desk);
    desk.ok("db migrate");
    let console = Console::start(&desk, "--no-worker");
    let path = desk.path("bags").display().to_string();
    let reply = console
        .user("operator")
        .upload("/submit", &[("machine", b"work"), ("inputs", path.as_bytes())]);
    reply.says(400, "must lie in one of [work] sources, and there are none");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
}

#[test]
fn no_path_link_or_url_leads_out_of_them() {
    let desk = Desk::new();
    let shelf = Shelf::start(&desk, "/open");
    let other = Server::start(|_, _| ("200 OK", String::new()));
    desk.write("stepwell.toml", format!("[work]\nsources = ['bags', '{}/open']", shelf.url));
    ["relative", "absolute"].iter().for_each(|pid| Export::new(pid).write(&desk));
    write_folder(&desk, "bags-private/w", &Export::new("w").files());
    desk.write("bags/batch/notes.txt", "");
    symlink(desk.path("bags-private"), desk.path("bags/batch/link")).unwrap();
    desk.ok("users add robot --role operator");
    let key = desk.run("users api-key robot").stdout;
    let console = Console::start(&desk, "--no-worker");
    let submit = |input: &str| {
        console.api(key.trim(), "/items", json!({ "machine": "work", "inputs": [input] }))
    };
    let here = |path: &str| desk.path(path).display().to_string();

    let outside = "does not lie in one of [work] sources";
    for (input, refusal) in [
        (here("bags-private"), outside),
        (here("nowhere"), outside),
        (here("bags/../bags-private"), outside),
        ("../bags-private".into(), "cannot be a name in"),
        ("batch".into(), "by a link"),
        ("batch/link/w".into(), "by a link"),
        ("batch/link/nowhere".into(), "by a link"),
        (format!("{}/open/w.zip", other.url), outside),
        (format!("{}/opened/w.zip", shelf.url), outside),
        (format!("{}/open/../w.zip", shelf.url), outside),
        (format!("{}/open/..%2Fw.zip", shelf.url), outside),
        ("s3://archive/in".into(), outside),
    ] {
        let (status, reply) = submit(&input);
        assert_eq!(status, 400, "{input}");
        assert_has(reply["error"].as_str().unwrap(), refusal);
    }
    assert!(other.requests().is_empty());
    for input in ["relative".into(), here("bags/absolute"), format!("{}/open/web.zip", shelf.url)] {
        assert_eq!(submit(&input).1["new"], 1, "{input}");
    }
    desk.write("bags/works.csv", "id,title\nrow,A title");
    assert_eq!(submit("works.csv").1["new"], 1);
    desk.ok("run work bags-private");
}
