//! Excel: hidden sheets, rows and columns, and cells that their format hides.

use std::{collections::HashMap, ops::RangeInclusive};

use anyhow::Result;
use roxmltree::Node;

use super::{Kind, Package, attribute, child, named, text_of};
use crate::pipelines::dossier::formats::inspection::{
    colour::{self, BLACK, Colour, WHITE},
    office,
    words::is_telling_cell,
};

/// What all sheets share.
struct Book {
    strings: Vec<String>,
    /// Whether a cell shows each of the strings.
    are_used: Vec<bool>,
    /// Whether each cell format hides its cell.
    formats: Vec<bool>,
}

fn number(node: Node, name: &str) -> Option<usize> {
    attribute(node, name)?.parse().ok()
}

fn is_folded(node: Node) -> bool {
    let has_no_size = ["ht", "width"].iter().any(|size| attribute(node, size) == Some("0"));
    matches!(attribute(node, "hidden"), Some("1" | "true")) || has_no_size
}

/// Of a theme and of the old palette, only black and white are the same in every workbook.
fn colour_of(node: Node) -> Option<Colour> {
    match (attribute(node, "rgb"), number(node, "theme"), number(node, "indexed")) {
        (Some(digits), ..) => office::colour(digits),
        _ if attribute(node, "tint").is_some() => None,
        (_, Some(0), _) | (.., Some(1 | 9)) => Some(WHITE),
        (_, Some(1), _) | (.., Some(0 | 8)) => Some(BLACK),
        _ => None,
    }
}

fn hiding_formats(styles: Node) -> Vec<bool> {
    let list = |name| {
        Vec::from_iter(child(styles, name).iter().flat_map(Node::children).filter(Node::is_element))
    };
    let fonts = list("fonts");
    let fills = list("fills");
    let is_blank = |format: &Node| {
        attribute(*format, "formatCode").is_some_and(|code| code.trim_matches(';').is_empty())
    };
    let blank_formats: Vec<_> =
        list("numFmts").into_iter().filter(is_blank).map(|one| number(one, "numFmtId")).collect();
    let is_lost_in_ground = |format: Node| {
        let font = fonts.get(number(format, "fontId")?)?;
        let ink = child(*font, "color").map_or(Some(BLACK), colour_of)?;
        let fill = child(*fills.get(number(format, "fillId")?)?, "patternFill")?;
        let is_solid = attribute(fill, "patternType") == Some("solid");
        let ground =
            if is_solid { child(fill, "fgColor").map_or(Some(BLACK), colour_of)? } else { WHITE };
        Some(!colour::is_legible(ink, ground))
    };
    let hides = |format| {
        blank_formats.contains(&number(format, "numFmtId"))
            || is_lost_in_ground(format) == Some(true)
    };
    list("cellXfs").into_iter().map(hides).collect()
}

pub(super) fn inspect(package: &mut Package) -> Result<()> {
    let strings = package.with_part("xl/sharedStrings.xml", |_, root| {
        Vec::from_iter(named(root, "si").map(text_of))
    })?;
    let formats = package.with_part("xl/styles.xml", |_, root| hiding_formats(root))?;
    let mut book = Book { are_used: vec![false; strings.len()], strings, formats };
    let targets: HashMap<String, String> =
        package.with_part("xl/_rels/workbook.xml.rels", |_, root| {
            let entry =
                |node| Some((attribute(node, "Id")?.into(), attribute(node, "Target")?.into()));
            root.children().filter_map(entry).collect()
        })?;
    let sheets: Vec<(String, bool)> = package.with_part("xl/workbook.xml", |_, root| {
        let entry = |sheet| {
            let target = targets.get(attribute(sheet, "id")?)?;
            let part = target.strip_prefix('/').map_or(format!("xl/{target}"), Into::into);
            Some((part, attribute(sheet, "state").is_some_and(|state| state != "visible")))
        };
        named(root, "sheet").filter_map(entry).collect()
    })?;
    for (part, is_hidden) in sheets {
        package.with_part(&part, |package, root| sheet(package, root, &mut book, is_hidden))?;
    }
    for (text, _) in book.strings.iter().zip(book.are_used).filter(|(_, is_used)| !is_used) {
        package.asides.keep(Kind::EarlierVersion, "text that no cell has any more", text);
    }
    Ok(())
}

fn column_of(cell: Node) -> Option<usize> {
    let letters = attribute(cell, "r")?.bytes().take_while(u8::is_ascii_uppercase).take(3);
    Some(letters.fold(0, |column, letter| column * 26 + usize::from(letter - b'A' + 1)))
}

fn sheet(package: &mut Package, root: Node, book: &mut Book, is_hidden: bool) {
    if child(root, "drawing").is_some() || child(root, "conditionalFormatting").is_some() {
        package.add(
            Kind::NotInspected,
            "a shape or a conditional format may hide some of its cells",
            "",
        );
    }
    let range = |column| Some(number(column, "min")?..=number(column, "max")?);
    let folded: Vec<RangeInclusive<usize>> =
        named(root, "col").filter(|col| is_folded(*col)).filter_map(range).collect();
    for cell in named(root, "c") {
        let mut text = child(cell, "v").or(child(cell, "is")).map(text_of).unwrap_or_default();
        let shared = text.parse::<usize>().ok().filter(|_| attribute(cell, "t") == Some("s"));
        if let Some(index) = shared.filter(|index| *index < book.strings.len()) {
            book.are_used[index] = true;
            text.clone_from(&book.strings[index]);
        }
        let how = if is_hidden {
            "in a hidden sheet"
        } else if cell.parent().is_some_and(is_folded) {
            "in a hidden row"
        } else if column_of(cell)
            .is_some_and(|column| folded.iter().any(|range| range.contains(&column)))
        {
            "in a hidden column"
        } else if book.formats.get(number(cell, "s").unwrap_or(0)) == Some(&true) {
            "hidden by its format"
        } else {
            package.asides.show(&text);
            continue;
        };
        if is_telling_cell(&text) {
            let place = attribute(cell, "r").unwrap_or_default();
            package.add(Kind::HiddenText, how, &format!("{place}: {text}"));
        }
    }
}
