//! OpenDocument: its text, changes and comments. Only the colours of text and what
//! holds it are followed, so it never passes as clean.

use std::collections::HashMap;

use anyhow::Result;
use roxmltree::Node;

use super::{Kind, Package, attribute, child, named, text_of};
use crate::pipelines::dossier::formats::{
    inspection::{
        colour::{self, Colour, WHITE},
        words::is_telling,
    },
    layer,
};

const STYLE_DEPTH_MAX: usize = 20;
/// Their text is not on the page.
const UNSHOWN: [&str; 7] =
    ["annotation", "tracked-changes", "notes", "desc", "title", "binary-data", "hidden-text"];

struct Style {
    parent: Option<String>,
    is_hidden: Option<bool>,
    is_raised: Option<bool>,
    ink: Option<Colour>,
    ground: Option<Colour>,
}

#[derive(Default)]
struct Styles(HashMap<String, Style>);

impl Styles {
    fn add(&mut self, root: Node) {
        for style in named(root, "style") {
            let property = |name| attribute(child(style, "text-properties")?, name);
            let is_up =
                |position: &str| !position.starts_with(['0', '-']) && !position.contains("sub");
            let colour = |value: &str| super::colour(value.strip_prefix('#')?);
            let ground = |part| colour(attribute(part, "background-color")?);
            let own = Style {
                ink: property("color").and_then(colour),
                ground: style.children().rev().find_map(ground),
                parent: attribute(style, "parent-style-name").map(Into::into),
                is_hidden: property("display").map(|display| display == "none"),
                is_raised: property("text-position").map(is_up),
            };
            self.0.insert(attribute(style, "name").unwrap_or_default().into(), own);
        }
    }

    /// By the nearest style that says anything of it.
    fn say<T>(&self, node: Node, what: impl Fn(&Style) -> Option<T>) -> Option<T> {
        let chain = |node: Node| {
            let first = attribute(node, "style-name").and_then(|name| self.0.get(name));
            let parent = |style: &&Style| self.0.get(style.parent.as_ref()?);
            std::iter::successors(first, parent).take(STYLE_DEPTH_MAX)
        };
        node.ancestors().flat_map(chain).find_map(what)
    }

    /// With no colour of its own, text is given one that can be read.
    fn hide(&self, node: Node) -> bool {
        let is_in = |name| node.ancestors().any(|above| above.tag_name().name() == name);
        let paper = (is_in("text") && !is_in("frame") && !is_in("custom-shape")).then_some(WHITE);
        let ground = self.say(node, |style| style.ground).or(paper);
        let colours = self.say(node, |style| style.ink).zip(ground);
        self.say(node, |style| style.is_hidden) == Some(true)
            || colours.is_some_and(|(ink, ground)| !colour::is_legible(ink, ground))
    }
}

fn is_paragraph(node: &Node) -> bool {
    ["p", "h"].contains(&node.tag_name().name())
}

/// True for a spreadsheet, whose cells are left to be read.
pub(super) fn inspect(package: &mut Package) -> Result<bool> {
    package.add(Kind::NotInspected, "the styles of an OpenDocument file may hide text", "");
    let mut styles = Styles::default();
    package.with_part("styles.xml", |_, root| styles.add(root))?;
    let has_cells = package.with_part("content.xml", |package, root| {
        styles.add(root);
        part(package, root, &styles);
        named(root, "spreadsheet").next().is_some()
    })?;
    // Headers and footers are there.
    package.with_part("styles.xml", |package, root| {
        for page in named(root, "master-page").filter(|_| !has_cells) {
            part(package, page, &styles);
        }
    })?;
    Ok(has_cells)
}

fn part(package: &mut Package, root: Node, styles: &Styles) {
    for node in root.descendants().filter(Node::is_element) {
        match node.tag_name().name() {
            "changed-region" | "cell-content-change" => {
                package.add(Kind::TrackedChange, "a tracked change", &text_of(node));
            }
            "annotation" => package.add(Kind::Comment, "a comment", &text_of(node)),
            "notes" => package.asides.keep(Kind::Comment, "a speaker's note", &text_of(node)),
            "object" | "object-ole" => package.add(Kind::Attachment, "an embedded file", ""),
            "page" => package.text.push('\u{C}'),
            _ if is_paragraph(&node) => paragraph(package, node, styles),
            _ => {}
        }
    }
}

fn paragraph(package: &mut Package, paragraph: Node, styles: &Styles) {
    let mut shown = String::new();
    let mut hidden = String::new();
    // A footnote or a text box has paragraphs of its own.
    let is_own = |node: &Node| node.ancestors().find(is_paragraph) == Some(paragraph);
    let is_unshown = |node: Node| UNSHOWN.contains(&node.tag_name().name());
    for node in paragraph.descendants().filter(is_own) {
        let text = match node.tag_name().name() {
            _ if node.ancestors().any(is_unshown) => continue,
            _ if node.is_text() => node.text().unwrap_or_default(),
            "s" | "tab" => " ",
            "line-break" => "\n",
            _ => continue,
        };
        let is_folded = node.ancestors().any(|above| attribute(above, "display") == Some("none"));
        if is_folded || styles.hide(node) {
            hidden += text;
            continue;
        }
        let is_mark = node.parent().is_some_and(|mark| mark.tag_name().name() == "note-citation");
        let is_raised = is_mark || styles.say(node, |style| style.is_raised) == Some(true);
        shown += layer::raised(text).filter(|_| is_raised).as_deref().unwrap_or(text);
    }
    if is_telling(&hidden, 2) {
        package.add(Kind::HiddenText, "marked as hidden, or in the colour of its ground", &hidden);
    }
    package.asides.show(&shown);
    package.text += &(shown + "\n");
}
