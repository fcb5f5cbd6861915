//! The `structMap`s: the transfer's folders, and the depositor's own arrangement.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{self, Write},
    path::Path,
};

use roxmltree::Node;
use stepwell::StepResult;

use super::{Document, NAMESPACE, markup::escaped};
use crate::pipelines::transfer::{
    formats::{
        names::readable,
        tree,
        xml::{self, elements},
    },
    operations::{
        descriptions::{self, Paths, Subject},
        inventory::Object,
    },
};

const PARTS: [&str; 5] = ["div", "fptr", "area", "seq", "par"];
/// The others name things in the depositor's document, which are not in this one.
const KEPT: [&str; 11] = [
    "TYPE",
    "LABEL",
    "ORDER",
    "ORDERLABEL",
    "BETYPE",
    "BEGIN",
    "END",
    "EXTENT",
    "EXTTYPE",
    "SHAPE",
    "COORDS",
];

/// `described` has the ids of each subject's `dmdSec`s.
pub(super) fn physical(
    document: &Document,
    described: &BTreeMap<&Subject, String>,
    out: &mut impl Write,
) -> io::Result<()> {
    let links = |subject| {
        described.get(&subject).map(|ids| format!(" DMDID=\"{ids}\"")).unwrap_or_default()
    };
    let objects = document.objects.values.iter().zip((0..).map(Some));
    let files = objects.chain(document.documentation.iter().map(|(object, _)| (object, None)));
    let mut entries: Vec<(&Path, _)> = files.map(|file| (&*file.0.path, Some(file))).collect();
    entries.extend(document.folders.iter().map(|folder| (&**folder, None)));
    entries.sort_unstable_by_key(|(path, _)| *path);

    let top = escaped(document.work.content().file_name().unwrap_or_default());
    writeln!(
        out,
        r#"<mets:structMap ID="structMap_1" TYPE="physical" LABEL="Archivematica default">"#
    )?;
    writeln!(
        out,
        r#"<mets:div TYPE="Directory" LABEL="{top}"{}>"#,
        links(Subject::Folder("".into()))
    )?;
    let mut open: Vec<&OsStr> = Vec::new();
    for (path, file) in entries {
        let mut folders: Vec<&OsStr> = path.iter().collect();
        let name = folders.pop_if(|_| file.is_some());
        let kept = open.iter().zip(&folders).take_while(|(open, folder)| open == folder).count();
        write!(out, "{}", "</mets:div>\n".repeat(open.len() - kept))?;
        for (depth, folder) in folders.iter().enumerate().skip(kept) {
            let links = links(Subject::Folder(folders[..=depth].iter().collect()));
            writeln!(out, r#"<mets:div TYPE="Directory" LABEL="{}"{links}>"#, escaped(folder))?;
        }
        if let Some((Object { uuid, .. }, place)) = file {
            let label =
                place.and_then(|place| document.descriptions.of_file(place)?.label.as_deref());
            let label = escaped(label.map(OsStr::new).or(name).unwrap_or_default());
            let links = place.map(|place| links(Subject::File(place))).unwrap_or_default();
            let pointer = format_args!(r#"<mets:fptr FILEID="file-{uuid}"/>"#);
            writeln!(out, r#"<mets:div TYPE="Item" LABEL="{label}"{links}>{pointer}</mets:div>"#)?;
        }
        open = folders;
    }
    writeln!(out, "{}</mets:structMap>", "</mets:div>".repeat(open.len() + 1))
}

struct Translation<'a> {
    paths: &'a Paths,
    objects: &'a [Object],
    xml: String,
    faults: Vec<String>,
}

impl Translation<'_> {
    /// A pointer gets the id of the file that it names.
    fn add(&mut self, node: Node, id: &str) {
        let name = node.tag_name().name();
        let named = node.attribute("CONTENTIDS").map(|path| self.paths.find(path));
        self.xml += &format!("<mets:{name}{id}");
        match named {
            Some(Ok(Subject::File(place))) if ["fptr", "area"].contains(&name) => {
                self.xml += &format!(" FILEID=\"file-{}\"", self.objects[place].uuid);
            }
            Some(Err(fault)) => self.faults.push(fault),
            _ if name == "area" => {
                self.faults.push("an area names no file in its CONTENTIDS".into())
            }
            _ => {}
        }
        for attribute in node.attributes().filter(|one| KEPT.contains(&one.name())) {
            self.xml += &format!(" {}=\"{}\"", attribute.name(), escaped(attribute.value()));
        }
        self.xml += ">";
        for child in node.children().filter(|child| PARTS.contains(&child.tag_name().name())) {
            self.add(child, "");
        }
        self.xml += &format!("</mets:{name}>\n");
    }
}

/// Those of `metadata/mets_structmap.xml`.
pub(super) fn depositors(content: &Path, paths: &Paths, objects: &[Object]) -> StepResult<String> {
    let Some(file) = descriptions::file_named(content, "mets_structmap.xml")? else {
        return Ok(String::new());
    };
    let mut translation = Translation { paths, objects, xml: String::new(), faults: Vec::new() };
    xml::read(content, &file, |mets| {
        let maps = elements(mets, "structMap").filter(|map| elements(*map, "div").next().is_some());
        for (map, number) in maps.zip(2..) {
            translation.add(map, &format!(" ID=\"structMap_{number}\""));
        }
        if !mets.has_tag_name((NAMESPACE, "mets")) || translation.xml.is_empty() {
            translation.faults.push(
                "it needs a mets element in the METS namespace, with a structMap and a div".into(),
            );
        }
        Ok(())
    })?;
    tree::refuse(&format!("{} is invalid", readable(file)), &translation.faults)?;
    Ok(translation.xml)
}
