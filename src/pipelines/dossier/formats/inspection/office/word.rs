//! Word: its text, tracked changes, and text that its format hides.

use std::collections::HashMap;

use anyhow::Result;
use roxmltree::Node;

use super::{Kind, Package, attribute, child, named, text_of};
use crate::pipelines::dossier::formats::{
    inspection::{
        colour::{self, BLACK, Colour, WHITE},
        office,
        words::is_telling,
    },
    layer,
};

const TEXT_PARTS: [&str; 5] =
    ["word/document", "word/header", "word/footer", "word/footnotes", "word/endnotes"];
const STYLE_DEPTH_MAX: usize = 20;

/// What a run, a paragraph or a style says of its text. Whatever it leaves out comes from the next
/// one up.
#[derive(Clone, Copy, Default)]
struct Look {
    is_hidden: Option<bool>,
    ink: Option<Colour>,
    marker: Option<Colour>,
    shade: Option<Colour>,
}

/// By their ids, each with the one that it is based on.
type Styles = HashMap<String, (Look, Option<String>)>;

fn value<'a>(properties: Option<Node<'a, '_>>, name: &str) -> Option<&'a str> {
    Some(attribute(child(properties?, name)?, "val").unwrap_or("true"))
}

fn shade(properties: Option<Node>) -> Option<Colour> {
    let shading = child(properties?, "shd")?;
    match attribute(shading, "val") {
        Some("solid") => attribute(shading, "color").and_then(office::colour).or(Some(BLACK)),
        _ => office::colour(attribute(shading, "fill")?),
    }
}

fn marker(name: &str) -> Option<Colour> {
    match name {
        "none" => None,
        "black" => Some(BLACK),
        "white" => Some(WHITE),
        "red" => Some([255, 0, 0]),
        "blue" => Some([0, 0, 255]),
        "yellow" => Some([255, 255, 0]),
        _ => Some([128; 3]),
    }
}

impl Look {
    fn of(node: Node) -> Self {
        let run = child(node, "rPr");
        Self {
            is_hidden: value(run, "vanish").map(|value| !["0", "false", "off"].contains(&value)),
            ink: value(run, "color").and_then(office::colour),
            marker: value(run, "highlight").and_then(marker),
            shade: shade(run).or(shade(child(node, "pPr"))).or(shade(child(node, "tcPr"))),
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            is_hidden: self.is_hidden.or(other.is_hidden),
            ink: self.ink.or(other.ink),
            marker: self.marker.or(other.marker),
            shade: self.shade.or(other.shade),
        }
    }

    fn of_run(run: Node, styles: &Styles) -> Self {
        let mut look = Self::default();
        for node in
            run.ancestors().filter(|node| ["r", "p", "tc"].contains(&node.tag_name().name()))
        {
            let id = value(child(node, "rPr"), "rStyle").or(value(child(node, "pPr"), "pStyle"));
            let first = id.and_then(|id| styles.get(id));
            let chain =
                std::iter::successors(first, |(_, based_on)| styles.get(based_on.as_ref()?));
            look = chain
                .take(STYLE_DEPTH_MAX)
                .fold(look.or(Self::of(node)), |look, (style, _)| look.or(*style));
        }
        look
    }

    /// `page` is `None` where a table's style or a shape may give the ground.
    fn how_hidden(self, page: Option<Colour>) -> Option<&'static str> {
        if self.is_hidden == Some(true) {
            return Some("marked as hidden");
        }
        // Text with no colour of its own turns white on a dark shade, and stays black under a
        // marker.
        let ink = self.ink.or(self.marker.map(|_| BLACK))?;
        let ground = self.marker.or(self.shade).or(page)?;
        (!colour::is_legible(ink, ground)).then_some("in the colour of its ground")
    }
}

pub(super) fn inspect(package: &mut Package) -> Result<()> {
    let styles: Styles = package.with_part("word/styles.xml", |_, root| {
        let entry = |style| {
            let based_on = value(Some(style), "basedOn").map(Into::into);
            Some((attribute(style, "styleId")?.to_owned(), (Look::of(style), based_on)))
        };
        named(root, "style").filter_map(entry).collect()
    })?;
    let names = package.names.clone();
    for start in TEXT_PARTS {
        for name in names.iter().filter(|name| name.starts_with(start) && name.ends_with(".xml")) {
            package.with_part(name, |package, root| part(package, root, &styles))?;
        }
    }
    Ok(())
}

fn part(package: &mut Package, root: Node, styles: &Styles) {
    let page = child(root, "background")
        .and_then(|node| office::colour(attribute(node, "color")?))
        .unwrap_or(WHITE);
    for node in root.descendants() {
        match node.tag_name().name() {
            "del" | "moveFrom" => {
                package.add(Kind::TrackedChange, "a tracked deletion", &text_of(node))
            }
            "ins" | "moveTo" => {
                package.add(Kind::TrackedChange, "a tracked insertion", &text_of(node))
            }
            "anchor" | "pict" => {
                package.add(Kind::NotInspected, "a floating shape may lie over its text", "")
            }
            "altChunk" => package.add(Kind::Attachment, "an embedded file", ""),
            "srcRect" if node.attributes().any(|side| side.value() != "0") => {
                package.add(Kind::NotInspected, "a cropped picture keeps what was cut off", "");
            }
            "instrText" if text_of(node).contains("mailto:") => {
                package.asides.keep(
                    Kind::Metadata,
                    "where a link leads",
                    &text_of(node).replace("HYPERLINK", ""),
                );
            }
            "p" => paragraph(package, node, styles, page),
            _ => {}
        }
    }
}

fn paragraph(package: &mut Package, paragraph: Node, styles: &Styles, page: Colour) {
    let has_own_ground = |node: Node| {
        let table_style = value(child(node, "tblPr"), "tblStyle");
        node.tag_name().name() == "txbxContent"
            || table_style.is_some_and(|style| !style.contains("Grid"))
    };
    let page = (!paragraph.ancestors().any(has_own_ground)).then_some(page);
    let piece = |node: Node| {
        let text = written(node)?;
        Some((Look::of_run(node, styles).how_hidden(page), text))
    };
    // A text box has paragraphs of its own.
    let is_own = |node: &Node| {
        node.ancestors().find(|above| above.tag_name().name() == "p") == Some(paragraph)
    };
    // Word cuts a word into runs wherever it likes.
    let pieces: Vec<_> = paragraph.descendants().filter(is_own).filter_map(piece).collect();
    // A shape is there a second time for old programs.
    let is_repeat = paragraph.ancestors().any(|above| above.tag_name().name() == "Fallback");
    for alike in pieces.chunk_by(|one, next| one.0 == next.0) {
        let text: String = alike.iter().map(|(_, text)| &**text).collect();
        match alike[0].0 {
            Some(how) if is_telling(&text, 2) => package.add(Kind::HiddenText, how, &text),
            Some(_) => {}
            None => {
                package.asides.show(&text);
                package.text += if is_repeat { "" } else { &text };
            }
        }
    }
    package.text.push('\n');
}

/// What one part of a run puts on the page.
fn written(node: Node) -> Option<String> {
    let run = node.parent().filter(|run| run.tag_name().name() == "r")?;
    if run.ancestors().any(|above| ["del", "moveFrom"].contains(&above.tag_name().name())) {
        return None;
    }
    let sign = match node.tag_name().name() {
        "t" => {
            let text = text_of(node);
            let is_raised = value(child(run, "rPr"), "vertAlign") == Some("superscript");
            return Some(layer::raised(&text).filter(|_| is_raised).unwrap_or(text));
        }
        "br" if attribute(node, "type") == Some("page") => "\u{C}",
        "br" | "cr" => "\n",
        "tab" | "ptab" | "sym" => " ",
        "noBreakHyphen" => "-",
        _ => return None,
    };
    Some(sign.into())
}
