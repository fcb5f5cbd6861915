//! The depositor's own `structMap`s, with their pointers led to the files of this METS.

use std::path::Path;

use roxmltree::Node;
use stepwell::StepResult;

use super::{NAMESPACE, markup::escaped};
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
const SHAPES: &str = "RECT CIRCLE POLY";
const EXTENTS: &str = "BYTE SMIL MIDI SMPTE-25 SMPTE-24 SMPTE-DF30 SMPTE-NDF30 SMPTE-DF29.97 \
                       SMPTE-NDF29.97 TIME TCF";

/// The attributes of an element that are kept. The others name things in the depositor's document.
fn kept(element: &str) -> &'static [&'static str] {
    match element {
        "structMap" => &["TYPE", "LABEL"],
        "div" => &["TYPE", "LABEL", "ORDER", "ORDERLABEL"],
        "area" => &["BETYPE", "BEGIN", "END", "EXTENT", "EXTTYPE", "SHAPE", "COORDS"],
        _ => &[],
    }
}

/// By the METS schema.
fn may_hold(element: &str, parts: &[&str]) -> bool {
    let only = |allowed: [&str; 2]| parts.iter().all(|part| allowed.contains(part));
    match element {
        "structMap" => parts == ["div"],
        "div" => only(["fptr", "div"]),
        "fptr" => matches!(parts, [] | ["area" | "seq" | "par"]),
        "seq" => only(["area", "par"]),
        "par" => only(["area", "seq"]),
        _ => parts.is_empty(),
    }
}

/// By the METS schema.
fn may_be(attribute: &str, value: &str) -> bool {
    let is_among = |words: &str| words.split(' ').any(|word| word == value);
    match attribute {
        "ORDER" => value.trim().parse::<i64>().is_ok(),
        "SHAPE" => is_among(SHAPES),
        "EXTTYPE" => is_among(EXTENTS),
        "BETYPE" => is_among(EXTENTS) || is_among("IDREF XPTR"),
        _ => true,
    }
}

struct Translation<'a> {
    paths: &'a Paths,
    objects: &'a [Object],
    xml: String,
    faults: Vec<String>,
}

impl Translation<'_> {
    fn fault(&mut self, node: Node, what: &str) {
        // Finding a line reads the text from its start.
        if self.faults.len() < 100 {
            let line = node.document().text_pos_at(node.range().start).row;
            self.faults.push(format!("line {line}: {what}"));
        }
    }

    /// A pointer gets the id of the file that it names.
    fn point(&mut self, node: Node, is_leaf: bool) {
        let is_pointer = ["fptr", "area"].contains(&node.tag_name().name());
        let path = node.attribute("CONTENTIDS");
        let path = path.or(node.attribute("FILEID").filter(|_| is_leaf));
        match path.map(|path| self.paths.find(path)) {
            Some(Ok(Subject::File(place))) if is_pointer => {
                self.xml += &format!(" FILEID=\"file-{}\"", self.objects[place].uuid);
            }
            Some(Err(fault)) => self.fault(node, &fault),
            _ if is_pointer && is_leaf => self.fault(node, "it names no file in CONTENTIDS"),
            _ => {}
        }
    }

    fn add(&mut self, node: Node, id: &str) {
        let name = node.tag_name().name();
        let mut parts = Vec::from_iter(node.children());
        parts.retain(|part| PARTS.contains(&part.tag_name().name()));
        // The schema wants a division's pointers before its divisions.
        parts.sort_by_key(|part| part.tag_name().name() == "div");
        if !may_hold(name, &Vec::from_iter(parts.iter().map(|part| part.tag_name().name()))) {
            self.fault(node, &format!("METS does not allow what this {name} holds"));
        }

        self.xml += &format!("<mets:{name}{id}");
        self.point(node, parts.is_empty());
        for attribute in kept(name) {
            let Some(value) = node.attribute(*attribute) else { continue };
            if !may_be(attribute, value) {
                self.fault(node, &format!("METS does not allow {attribute}={value:.40?}"));
            }
            self.xml += &format!(" {attribute}=\"{}\"", escaped(value));
        }
        self.xml += ">";
        for part in parts {
            self.add(part, "");
        }
        self.xml += &format!("</mets:{name}>\n");
    }
}

/// Those of `metadata/mets_structmap.xml`.
pub(crate) fn depositors(content: &Path, paths: &Paths, objects: &[Object]) -> StepResult<String> {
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
