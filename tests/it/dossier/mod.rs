//! The `dossier` pipeline, with real poppler, Tesseract, OpenSearch and MinIO. Tika is a stand-in.

mod console;
mod files;
mod holds;
mod inspect;
mod inventories;
mod life;
mod markers;
mod pages;
pub mod pdf;
mod public;
mod purges;
mod reading;
mod real_data;
mod search;
mod tika;
mod upgrade;
mod viewers;
mod workbooks;

use serde_json::{Value, json};

use crate::support::{Desk, assert_has, needed, output_of};
use pdf::{Page, pdf};

const HEADER: &str = "ID,Beoordeling,Opgeschort,Document,Beoordelingsgrond,Matter";

/// Each row is `ID,JUDGEMENT[,SUSPENDED]`, and its number `d-m-ID`.
fn inventory(rows: &[&str]) -> String {
    let line = |row: &&str| {
        format!("{row}{},Stuk,,m\n", if row.matches(',').count() < 2 { "," } else { "" })
    };
    format!("{HEADER}\n{}", rows.iter().map(line).collect::<String>())
}

/// With the folder `d`, which has a public row for each of these files.
fn desk_with(files: &[(&str, &[u8])]) -> Desk {
    let desk = Desk::new();
    let rows: Vec<String> = files
        .iter()
        .map(|(name, _)| format!("{},openbaar", name.split('.').next().unwrap()))
        .collect();
    desk.write("d/lijst.csv", inventory(&Vec::from_iter(rows.iter().map(String::as_str))));
    files.iter().for_each(|(name, bytes)| desk.write(&format!("d/{name}"), bytes));
    desk
}

/// As `NUMBER:PAGE`, in order, concepts included.
#[track_caller]
fn found(desk: &Desk, words: &str) -> String {
    found_with(desk, "--all", words)
}

#[track_caller]
fn found_with(desk: &Desk, options: &str, words: &str) -> String {
    let mut search = desk.command(&format!("dossiers search {options} --json --limit 9999 --"));
    let hits: Value = output_of(search.arg(words)).parse().unwrap();
    let place = |hit: &Value| {
        format!("{}:{}", hit["document"].as_str().or(hit["dossier"].as_str()).unwrap(), hit["page"])
    };
    let mut places: Vec<String> = hits.as_array().unwrap().iter().map(place).collect();
    places.sort();
    places.join(" ")
}

/// These fields of each of `rows`.
fn columns(rows: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| Vec::from_iter(fields.iter().map(|field| text(&row[field]))).join(" "))
        .collect()
}

fn documents(desk: &Desk, fields: &[&str]) -> Vec<String> {
    columns(&desk.json("dossiers show d")["documents"], fields)
}

fn stored_files(desk: &Desk) -> Vec<String> {
    let files = walkdir::WalkDir::new(desk.path("dossier-files"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let mut texts: Vec<String> = files
        .map(|file| String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into())
        .collect();
    texts.sort();
    texts
}

/// The tables that hold this word anywhere.
fn tables_with(desk: &Desk, word: &str) -> Vec<String> {
    let tables = desk.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'stepwell'");
    let mut session = desk.session();
    let holds = |table: &&str| {
        session.sql(&format!(
            "SELECT EXISTS (SELECT FROM stepwell.{table} t WHERE t::text ILIKE '%{word}%')"
        )) == "t"
    };
    tables.lines().filter(holds).map(Into::into).collect()
}

/// The tests' OpenSearch, with a prefix for one desk.
struct Search<'a> {
    desk: &'a Desk,
    url: String,
    prefix: String,
}

impl<'a> Search<'a> {
    fn connect(desk: &'a Desk) -> Option<Self> {
        let url = needed("STEPWELL_TEST_SEARCH_URL")?;
        let prefix = format!("t{:x}-", fastrand::u64(..));
        desk.write(
            "stepwell.toml",
            format!(
                "{}\n[search]\nurl = '{url}'\nprefix = '{prefix}'\n",
                desk.read("stepwell.toml")
            ),
        );
        Some(Self { desk, url, prefix })
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let request = stepwell::kit::http::client()
            .no_proxy()
            .build()
            .unwrap()
            .post(format!("{}/{path}", self.url));
        self.desk
            .runtime
            .block_on(async { request.json(&body).send().await.unwrap().json().await.unwrap() })
    }

    /// Of the entries that match, in all of the desk's indexes.
    fn count(&self, query: &str) -> u64 {
        self.post(
            &format!("{}*/_count", self.prefix),
            json!({"query": {"query_string": {"query": query}}}),
        )["count"]
            .as_u64()
            .unwrap()
    }
}

/// Checks with Postgres, and again after a move to OpenSearch.
fn in_both_back_ends(desk: &Desk, check: impl Fn()) {
    check();
    if Search::connect(desk).is_some() {
        desk.ok("dossiers index rollover");
        check();
    }
}

/// Puts a script before a real program. It gets the program as `$real`, and is for the commands of
/// [`with_tools`].
fn wrap(desk: &Desk, program: &str, script: &str) {
    let real = stepwell::kit::process::find(program, "".as_ref()).unwrap();
    desk.write("bin/.keep", "");
    desk.script(
        &format!("bin/{program}"),
        &format!("#!/bin/sh\nreal={}\n{script}\nexec $real \"$@\"\n", real.display()),
    );
}

fn with_tools(desk: &Desk, words: &str) -> crate::support::Running {
    let path = format!("{}:{}", desk.path("bin").display(), std::env::var("PATH").unwrap());
    crate::support::Running::start(desk.command(words).env("PATH", path))
}
