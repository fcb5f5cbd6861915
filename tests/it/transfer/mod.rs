//! The `transfer` pipeline, through Archivematica's API and the command line.

mod api;
mod archives;
mod checksums;
mod console;
mod contents;
mod descriptions;
mod evidence;
mod keeping;
mod packages;
mod retrieval;
mod samples;
mod service;
mod types;
mod watched;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::{Desk, Output, console::Console, needed, output_of, own_file, wait_until};

const METS: &str = "data/metadata/submissionDocumentation/METS.xml";

fn encoded(path: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(path)
}

/// With the source `in`, and these further keys of `[transfer]`.
fn desk(more: &str) -> Desk {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("in")).unwrap();
    desk.write(
        "stepwell.toml",
        format!("[transfer]\nsources = ['in']\nidentifier = 'none'\n{more}"),
    );
    desk
}

fn sh(desk: &Desk, script: &str) -> String {
    output_of(&mut desk.shell(script))
}

/// Takes in each entry of the source, in one run.
fn run_all(desk: &Desk) -> Output {
    desk.run(&format!("run transfer {}", sh(desk, "ls in").replace('\n', " ").trim()))
}

/// The status of the transfer of this name, and its message if it has one.
fn ending(desk: &Desk, name: &str) -> String {
    let columns = "concat_ws(': ', status, status_message)";
    desk.sql(&format!(
        "SELECT {columns} FROM stepwell.items WHERE machine = 'transfer'
        AND env->>'name' = '{name}'"
    ))
}

/// The one stored package whose name starts so.
#[track_caller]
fn package(desk: &Desk, name: &str) -> PathBuf {
    let all = std::fs::read_dir(desk.path("packages")).unwrap().map(|entry| entry.unwrap().path());
    let found: Vec<_> = all
        .filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(&format!("{name}-")))
        .collect();
    assert_eq!(found.len(), 1, "packages named {name}");
    found[0].clone()
}

fn read(package: &Path, name: &str) -> String {
    std::fs::read_to_string(package.join(name)).unwrap()
}

/// The paths in its manifest that lie in this folder of the payload.
fn files(package: &Path, folder: &str) -> Vec<String> {
    let manifest = read(package, "manifest-sha256.txt");
    manifest
        .lines()
        .filter_map(|line| line[66..].strip_prefix(&format!("data/{folder}/")))
        .map(Into::into)
        .collect()
}

fn outside(arguments: &[&str]) -> Option<Value> {
    let mut python = Command::new("python3");
    python
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap())
        .env("PYTHONPATH", needed("STEPWELL_TEST_PYTHON_TOOLS")?);
    Some(
        serde_json::from_str(&output_of(
            python.arg(own_file("tests/it/transfer/outside.py")).args(arguments),
        ))
        .unwrap(),
    )
}

/// What metsrw reads, once PyPI's bagit has accepted the package, and so have the schemas where
/// they are at hand.
fn inspected(package: &Path) -> Option<Value> {
    let schemas = std::env::var("STEPWELL_TEST_DATA")
        .map_or(String::new(), |data| data + "/archivematica/schemas");
    outside(&["inspect", package.to_str().unwrap(), &schemas])
}

/// What metsrw reads of each file's and folder's description, once the schemas have accepted it.
fn described(package: &Path) -> Option<Value> {
    inspected(package)?;
    outside(&["describe", package.to_str().unwrap()])
}

/// `serve`, and the key of the operator `robot`.
struct Server<'a> {
    console: Console<'a>,
    key: String,
}

impl<'a> Server<'a> {
    fn start(desk: &'a Desk, options: &str) -> Self {
        desk.ok("users add robot --role operator");
        Self {
            key: desk.run("users api-key robot").stdout.trim().into(),
            console: Console::start(desk, options),
        }
    }

    fn kill_and_restart(self, options: &str) -> Self {
        self.console.process.signal(nix::sys::signal::SIGKILL);
        let desk = self.console.desk;
        let key = self.key.clone();
        drop(self);
        Self { key, console: Console::start(desk, options) }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.console
            .request(method, &format!("/api/{path}"))
            .header("authorization", format!("ApiKey robot:{}", self.key))
    }

    #[track_caller]
    fn send(&self, request: RequestBuilder) -> (u16, Value) {
        let reply = self.console.send(request);
        (
            reply.status,
            serde_json::from_str(&reply.body)
                .unwrap_or_else(|_| panic!("not JSON: {}", reply.body)),
        )
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        let (status, body) = self.send(self.request(Method::GET, path));
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    fn form(&self, path: &str, fields: &[(&str, &str)]) -> (u16, Value) {
        self.send(self.request(Method::POST, path).form(fields))
    }

    fn creation(&self, path: &str, mut fields: Value) -> RequestBuilder {
        fields["path"] = encoded(path).into();
        fields.as_object_mut().unwrap().entry("name").or_insert(json!("t"));
        self.request(Method::POST, "v2beta/package").body(fields.to_string())
    }

    #[track_caller]
    fn create(&self, path: &str, fields: Value) -> String {
        let (status, body) = self.send(self.creation(path, fields));
        assert_eq!(status, 202, "{body}");
        body["id"].as_str().unwrap().into()
    }

    /// The status of the transfer, or of its ingest, once it is no longer PROCESSING.
    #[track_caller]
    fn rested(&self, uuid: &str) -> Value {
        let mut unit = Value::Null;
        wait_until("the transfer rests", || {
            unit = self.get(&format!("transfer/status/{uuid}/"));
            if unit["status"] == "COMPLETE" && unit["sip_uuid"] != "BACKLOG" {
                unit = self.get(&format!("ingest/status/{}", unit["sip_uuid"].as_str().unwrap()));
            }
            unit["status"] != "PROCESSING"
        });
        unit
    }

    #[track_caller]
    fn stored(&self, uuid: &str) -> PathBuf {
        let unit = self.rested(uuid);
        assert_eq!(unit["status"], "COMPLETE", "{unit}");
        unit["path"].as_str().unwrap().into()
    }

    #[track_caller]
    fn failed(&self, uuid: &str) -> String {
        let unit = self.rested(uuid);
        assert_eq!(unit["status"], "FAILED", "{unit}");
        unit["reason"].as_str().unwrap().into()
    }

    /// Each as "name: status".
    fn jobs(&self, uuid: &str) -> Vec<String> {
        let shown = |job: &Value| {
            format!("{}: {}", job["name"].as_str().unwrap(), job["status"].as_str().unwrap())
        };
        self.get(&format!("v2beta/jobs/{uuid}")).as_array().unwrap().iter().map(shown).collect()
    }

    fn unapproved(&self) -> Vec<Value> {
        self.get("transfer/unapproved")["results"].as_array().unwrap().clone()
    }

    fn amclient(&self, method: &str, fields: Value) -> Option<Value> {
        outside(&["call", &self.console.url, &self.key, method, &fields.to_string()])
    }
}
