//! Makes bags for the tests.

use std::{collections::BTreeMap, io::Write};

use serde_json::Value;
use sha2::{Digest, Sha256};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::support::Desk;

/// A bag's files, by path.
pub type Files = BTreeMap<String, Vec<u8>>;

pub const DECLARATION: &str = "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n";

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A valid bag with these files under `data/`.
pub fn bagged(payload: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Vec<u8>>)>) -> Files {
    let mut files: Files = payload
        .into_iter()
        .map(|(name, bytes)| (format!("data/{}", name.as_ref()), bytes.into()))
        .collect();
    let manifest: String = files
        .iter()
        .map(|(name, bytes)| format!("{}  {}\n", sha256(bytes), name.replace('%', "%25")))
        .collect();
    files.insert("manifest-sha256.txt".into(), manifest.into());
    files.insert("bagit.txt".into(), DECLARATION.into());
    files
}

pub fn write_folder(desk: &Desk, folder: &str, files: &Files) {
    files.iter().for_each(|(name, bytes)| desk.write(&format!("{folder}/{name}"), bytes));
}

pub fn zipped(prefix: &str, files: &Files) -> Vec<u8> {
    let mut zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(format!("{prefix}{name}"), SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// An exported work. It starts out as a reviewed, public image with a title.
pub struct Export {
    pub pid: String,
    streams: BTreeMap<String, String>,
}

impl Export {
    pub fn new(pid: &str) -> Self {
        let export = Self { pid: pid.into(), streams: BTreeMap::new() };
        let export = export
            .with("content.txt", &format!("the scan of {pid}"))
            .with("workflowMetadata.yml", "reviewed: true");
        export.model("Image").read_by("public", "").says("<dc:title> \"A title\"")
    }

    /// With its pid for a title.
    pub fn titled(pid: &str) -> Self {
        Self::new(pid).without("descMetadata.nt").says(&format!("<dc:title> \"{pid}\""))
    }

    pub fn has(self, children: &[impl AsRef<str>]) -> Self {
        children.iter().fold(self, |export, child| {
            export.says(&format!("<ons:contents> \"{}\"", child.as_ref()))
        })
    }

    pub fn with(mut self, stream: &str, text: &str) -> Self {
        self.streams.insert(stream.into(), text.into());
        self
    }

    pub fn without(mut self, stream: &str) -> Self {
        self.streams.remove(stream);
        self
    }

    pub fn model(self, model: &str) -> Self {
        self.with(
            "RELS-EXT.xml",
            &format!(
                r#"<RDF xmlns:r="urn:r"><hasModel r:resource="info:fedora/afmodel:{model}"/></RDF>"#
            ),
        )
    }

    pub fn read_by(self, group: &str, more: &str) -> Self {
        let access =
            format!(r#"<access type="read"><machine><group>{group}</group></machine></access>"#);
        self.with(
            "rightsMetadata.xml",
            &format!(
                "\n<?xml version=\"1.0\"?><rights xmlns=\"urn:rights\">{access}{more}</rights>"
            ),
        )
    }

    /// Adds a predicate and its object, in which `<dc:` and `<ons:` stand for their namespaces.
    pub fn says(mut self, rest: &str) -> Self {
        let rest = rest
            .replace("<dc:", "<http://purl.org/dc/terms/")
            .replace("<ons:", "<http://opaquenamespace.org/ns/");
        *self.streams.entry("descMetadata.nt".into()).or_default() +=
            &format!("<http://example.org/ns:{}> {rest} .\n", self.pid.replace(' ', "%20"));
        self
    }

    pub fn files(&self) -> Files {
        bagged(
            self.streams
                .iter()
                .map(|(stream, text)| (format!("{}_{stream}", self.pid), text.clone())),
        )
    }

    /// As `bags/<pid>`.
    pub fn write(&self, desk: &Desk) {
        write_folder(desk, &format!("bags/{}", self.pid), &self.files());
    }

    /// As `bags/<pid>.zip`.
    pub fn zip(&self, desk: &Desk) {
        desk.write(&format!("bags/{}.zip", self.pid), zipped("", &self.files()));
    }
}

#[track_caller]
pub fn published(desk: &Desk, pid: &str) -> Value {
    serde_json::from_str(&desk.read(&format!("repository/{pid}/work.json"))).unwrap()
}

pub fn names_in(desk: &Desk, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(desk.path(folder)).into_iter().flatten();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn embargo(date: &str) -> String {
    format!("<embargo><human/><machine><date>{date}</date></machine></embargo>")
}
