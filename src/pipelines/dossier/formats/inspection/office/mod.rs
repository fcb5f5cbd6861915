//! Word, Excel, PowerPoint and OpenDocument files, which are all zips of XML.

mod open_document;
mod sheet;
mod word;

use std::io::Read;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};
use zip::ZipArchive;

use super::{Finding, Kind, Report, words::Asides};

const PART_BYTES_MAX: u64 = 128 << 20;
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
}

pub(super) fn inspect(file: fs_err::File) -> Result<Report> {
    let mut zip = ZipArchive::new(file).context("it is damaged")?;
    let name = |index| {
        anyhow::Ok(String::from_utf8_lossy(zip.by_index_raw(index)?.name_raw()).into_owned())
    };
    let names = (0..).map(name).map_while(Result::ok).collect();
    let mut package = Package { zip, names, findings: Vec::new(), asides: Asides::default() };
    for name in package.names.clone() {
        package.common_part(&name)?;
    }
    if package.has("word/document.xml") {
        word::inspect(&mut package)?;
    } else if package.has("xl/workbook.xml") {
        sheet::inspect(&mut package)?;
    } else if package.has("content.xml") {
        open_document::inspect(&mut package)?;
    } else {
        package.add(Kind::NotInspected, "Stepwell cannot judge what this kind of file shows", "");
    }
    package.findings.extend(package.asides.findings());
    Ok(Report { findings: package.findings, ..Report::default() })
}

impl Package {
    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    fn add(&mut self, kind: Kind, detail: &str, text: &str) {
        self.findings.push(Finding::new(kind, detail, text));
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
