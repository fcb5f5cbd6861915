//! Word, Excel, PowerPoint and OpenDocument files, which are all zips of XML.

mod open_document;
mod sheet;
mod word;

use std::{io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};
use stepwell::text::plain;
use zip::ZipArchive;

use super::{Finding, Kind, Report, words::Asides, workbook};

const PART_BYTES_MAX: u64 = 128 << 20;
/// A smaller one is taken for a logo.
const PICTURE_BYTES_MIN: u64 = 50_000;
const PROPERTIES: [&str; 10] = [
    "Company",
    "Manager",
    "category",
    "creator",
    "description",
    "initial-creator",
    "keywords",
    "lastModifiedBy",
    "subject",
    "title",
];

pub(super) fn is_one(media_type: &str) -> bool {
    let families =
        ["application/vnd.openxmlformats-officedocument.", "application/vnd.oasis.opendocument."];
    // Such a file is taken for a plain zip when its first entries are not the usual ones.
    media_type == "application/zip" || families.iter().any(|family| media_type.starts_with(family))
}

struct Package {
    zip: ZipArchive<fs_err::File>,
    names: Vec<String>,
    findings: Vec<Finding>,
    asides: Asides,
    /// What its reader sees.
    text: String,
}

pub(super) fn inspect(path: &Path) -> Result<Report> {
    let mut zip = ZipArchive::new(fs_err::File::open(path)?).context("it is damaged")?;
    let name = |index| {
        anyhow::Ok(String::from_utf8_lossy(zip.by_index_raw(index)?.name_raw()).into_owned())
    };
    let names = (0..).map(name).map_while(Result::ok).collect();
    let mut package = Package {
        zip,
        names,
        findings: Vec::new(),
        asides: Asides::default(),
        text: String::new(),
    };
    for name in package.names.clone() {
        package.common_part(&name)?;
    }
    let mut has_cells = false;
    if package.has("word/document.xml") {
        word::inspect(&mut package)?;
    } else if package.has("xl/workbook.xml") {
        sheet::inspect(&mut package)?;
        has_cells = true;
    } else if package.has("content.xml") {
        has_cells = open_document::inspect(&mut package)?;
    } else {
        package.add(Kind::NotInspected, "Stepwell cannot judge what this kind of file shows", "");
    }
    let is_read = has_cells || !package.text.is_empty();
    let unread = package.unread().filter(|_| is_read).map(Into::into);
    package.findings.extend(package.asides.findings());
    let report =
        Report { findings: package.findings, text: package.text, unread, ..Report::default() };
    if !has_cells {
        return Ok(report);
    }
    // What was found stands, whatever comes of the cells.
    let cells = workbook::read(path, Report::default());
    let cells = cells.unwrap_or_else(|error| Report {
        unread: Some(plain(&format!("{error:#}"))),
        ..Report::default()
    });
    let findings = [report.findings, cells.findings].concat();
    Ok(Report { findings, unread: cells.unread.or(report.unread), ..cells })
}

impl Package {
    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    fn add(&mut self, kind: Kind, detail: &str, text: &str) {
        self.findings.push(Finding::new(kind, detail, text));
    }

    /// What it holds that is not in its text.
    fn unread(&mut self) -> Option<&'static str> {
        let is_picture = |name: &&String| name.contains("/media/") || name.starts_with("Pictures/");
        let mut pictures = self.names.iter().filter(is_picture);
        let is_large = |name: &String| {
            self.zip.by_name(name).is_ok_and(|picture| picture.size() >= PICTURE_BYTES_MIN)
        };
        if self.findings.iter().any(|finding| finding.kind == Kind::Attachment) {
            Some("the files that are embedded in it were not read")
        } else {
            pictures.any(is_large).then_some("the pictures in it were not read")
        }
    }

    /// Lends the root of one XML part. One that is missing is empty.
    fn with_part<T>(&mut self, name: &str, read: impl FnOnce(&mut Self, Node) -> T) -> Result<T> {
        let mut text = String::new();
        if self.has(name) {
            let part = self.zip.by_name(name)?;
            part.take(PART_BYTES_MAX + 1)
                .read_to_string(&mut text)
                .context("a part of it cannot be read")?;
            ensure!(
                text.len() as u64 <= PART_BYTES_MAX,
                "a part of it has more than {} MB",
                PART_BYTES_MAX >> 20
            );
        } else {
            text = "<empty/>".into();
        }
        let document = Document::parse(&text).ok().context("a part of it is damaged")?;
        Ok(read(self, document.root_element()))
    }

    /// What all of these formats keep in the same way.
    fn common_part(&mut self, name: &str) -> Result<()> {
        let file_name = name.rsplit('/').next().unwrap_or_default();
        let is_xml = name.ends_with(".xml");
        if name.contains("/embeddings/") && !file_name.is_empty() {
            self.add(Kind::Attachment, "an embedded file", file_name);
        } else if name.contains("/pivotCache/pivotCacheRecords")
            || name.contains("/externalLinks/externalLink")
        {
            self.add(Kind::Attachment, "a copy of data from elsewhere", file_name);
        } else if ["docProps/core.xml", "docProps/app.xml", "docProps/custom.xml", "meta.xml"]
            .contains(&name)
        {
            self.with_part(name, Self::properties)?;
        } else if is_xml
            && (name.to_lowercase().contains("comment") || name.contains("/notesSlides/"))
        {
            self.with_part(name, Self::comments)?;
        } else if name.ends_with(".rels") {
            self.with_part(name, Self::links)?;
        }
        Ok(())
    }

    fn properties(&mut self, root: Node) {
        for node in root.descendants().filter(Node::is_element) {
            let name = node.tag_name().name();
            let is_label = attribute(node, "name").is_some_and(|name| name.starts_with("MSIP_"));
            if PROPERTIES.contains(&name)
                || (["property", "user-defined"].contains(&name) && !is_label)
            {
                self.asides.keep(Kind::Metadata, &format!("its property {name}"), &text_of(node));
            }
        }
    }

    fn comments(&mut self, root: Node) {
        for node in root.descendants() {
            let name = node.tag_name().name();
            if ["comment", "threadedComment", "cm"].contains(&name) {
                self.add(Kind::Comment, "a comment", &text_of(node));
            } else if name == "notes" {
                self.asides.keep(Kind::Comment, "a speaker's note", &text_of(node));
            }
        }
    }

    fn links(&mut self, root: Node) {
        let outward =
            root.children().filter(|node| attribute(*node, "TargetMode") == Some("External"));
        for target in outward.filter_map(|node| attribute(node, "Target")) {
            if !target.starts_with("http") {
                self.asides.keep(Kind::Metadata, "where a link leads", target);
            }
        }
    }
}

/// Names are matched in any namespace, since each format has several versions of each.
fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

fn child<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    node.children().find(|child| child.tag_name().name() == name)
}

fn named<'a, 'input>(root: Node<'a, 'input>, name: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    root.descendants().filter(move |node| node.tag_name().name() == name)
}

fn text_of(node: Node) -> String {
    node.descendants().filter(Node::is_text).filter_map(|text| text.text()).collect()
}

/// `RRGGBB`, perhaps after two digits of opacity.
fn colour(digits: &str) -> Option<[u8; 3]> {
    hex::decode(digits).ok()?.last_chunk().copied()
}
