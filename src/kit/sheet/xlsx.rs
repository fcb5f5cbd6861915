//! Excel's workbooks. calamine gives the values, but not what is hidden, so the layout is read from
//! the XML.

use std::{collections::HashMap, io::Cursor};

use anyhow::{Context, Result};
use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};

use super::{
    grid::{Book, Cell, DIGIT_POINTS, Grid, LEGIBLE_POINTS_MIN, Layout, Position},
    xml::{Attributes, Package, Piece},
};

type Values<'a> = Xlsx<Cursor<&'a [u8]>>;

struct Workbook {
    /// By sheet name.
    parts: HashMap<String, String>,
    /// Its writer left the formulas for the next program to work out.
    is_uncalculated: bool,
}

pub(super) fn read(bytes: &[u8], package: &mut Package, book: &mut Book) -> Result<()> {
    let mut values: Values = Xlsx::new(Cursor::new(bytes))?;
    let workbook = workbook(package)?;
    let sheets = values.sheets_metadata().to_vec();
    for sheet in sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        let mut grid = book.blank(&sheet.name, sheet.visible != SheetVisible::Visible);
        fill(&mut grid, &mut values, workbook.is_uncalculated)?;
        if !grid.is_full() {
            strike(&mut grid, &mut values)?;
            let part = workbook.parts.get(&sheet.name).context("a sheet has no part")?;
            lay_out(&mut grid, package, part)?;
            annotate(&mut grid, package, part)?;
        }
        book.add(grid)?;
    }
    Ok(())
}

/// Cell by cell, since one stray cell would make a whole range huge.
fn fill(grid: &mut Grid, values: &mut Values, is_uncalculated: bool) -> Result<()> {
    let mut cells = values.worksheet_cells_reader(&grid.name)?;
    while let Some(found) = cells.next_cell_with_formula_metadata()?.filter(|_| !grid.is_full()) {
        let value = Data::from(found.value);
        let cell = Cell::of(&value);
        // Libraries that do not calculate store nothing, an empty text, or a zero.
        let is_placeholder =
            value == Data::Empty || (is_uncalculated && ["", "0"].contains(&&*cell.text));
        grid.put(
            found.pos,
            if found.formula.is_some() && is_placeholder { Cell::NO_VALUE } else { cell },
        )?;
    }
    Ok(())
}

fn strike(grid: &mut Grid, values: &mut Values) -> Result<()> {
    let mut cells = values.worksheet_cells_reader(&grid.name)?;
    let is_struck: Vec<bool> = cells
        .styles()
        .iter()
        .map(|style| style.font.as_ref().is_some_and(|font| font.has_strikethrough()))
        .collect();
    if is_struck.contains(&true) {
        while let Some((row, column, style)) = cells.next_style_id()? {
            if is_struck.get(style) == Some(&true) {
                grid.strike((row, column));
            }
        }
    }
    Ok(())
}

/// The id, type and part of each of a part's relationships.
fn relationships(package: &mut Package, part: &str) -> Result<Vec<[String; 3]>> {
    let (folder, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
    let mut found = Vec::new();
    let list = format!("{folder}_rels/{name}.rels");
    if !package.has(&list) {
        return Ok(found);
    }
    package.walk(&list, |piece| {
        if let Piece::Open("Relationship", attributes) = piece {
            let [id, kind, target] =
                ["Id", "Type", "Target"].map(|name| attributes.text(name).unwrap_or_default());
            found.push([id.into(), kind.into(), resolved(folder, &target)]);
        }
        Ok(())
    })?;
    Ok(found)
}

/// The part that `target` names, as seen from `folder`.
fn resolved(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut names = Vec::new();
    for name in start.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.join("/")
}

/// Adds the comments and text boxes of the sheet in `part`.
fn annotate(grid: &mut Grid, package: &mut Package, part: &str) -> Result<()> {
    for [_, kind, part] in relationships(package, part)? {
        if !["/comments", "/threadedComment", "/drawing"]
            .iter()
            .any(|ending| kind.ends_with(ending))
        {
            continue;
        }
        let mut open: Option<(Option<Position>, String)> = None;
        package.walk(&part, |piece| {
            match (piece, &mut open) {
                (Piece::Open("comment" | "threadedComment" | "txBody", attributes), _) => {
                    open = Some((
                        attributes.text("ref").and_then(|name| position(&name)),
                        String::new(),
                    ));
                }
                (Piece::Text(more), Some((_, text))) => text.push_str(more),
                (Piece::Close("p" | "br"), Some((_, text))) => text.push('\n'),
                (
                    Piece::Close("comment" | "threadedComment" | "txBody"),
                    Some((position, text)),
                ) => {
                    grid.note(*position, std::mem::take(text))?;
                    open = None;
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn workbook(package: &mut Package) -> Result<Workbook> {
    let main = relationships(package, "")?
        .into_iter()
        .find(|[_, kind, _]| kind.ends_with("/officeDocument"));
    let [.., main] = main.context("it has no workbook")?;
    let parts: HashMap<String, String> =
        relationships(package, &main)?.into_iter().map(|[id, _, part]| (id, part)).collect();
    let mut workbook = Workbook { parts: HashMap::new(), is_uncalculated: false };
    package.walk(&main, |piece| {
        match piece {
            Piece::Open("sheet", attributes) => {
                let part = attributes.text("id").and_then(|id| parts.get(&*id)).cloned();
                workbook.parts.extend(attributes.text("name").map(String::from).zip(part));
            }
            Piece::Open("calcPr", attributes) => {
                workbook.is_uncalculated = attributes.is_true("fullCalcOnLoad")
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(workbook)
}

fn lay_out(grid: &mut Grid, package: &mut Package, part: &str) -> Result<()> {
    let is_hidden = |attributes: Attributes, size, unit_points: f64| {
        let is_tiny = |size: f64| size * unit_points < LEGIBLE_POINTS_MIN;
        attributes.is_true("hidden") || attributes.parsed(size).is_some_and(is_tiny)
    };
    let index = |attributes: Attributes, name| attributes.parsed::<u32>(name)?.checked_sub(1);
    let mut layout = Layout::default();
    let mut next_row = 0;
    let mut margin: Option<String> = None;
    package.walk(part, |piece| {
        match piece {
            Piece::Open("row", attributes) => {
                let row = index(attributes, "r").unwrap_or(next_row);
                next_row = row.saturating_add(1);
                if is_hidden(attributes, "ht", 1.0) {
                    layout.hidden_rows.push(row..=row);
                }
            }
            Piece::Open("col", attributes) if is_hidden(attributes, "width", DIGIT_POINTS) => {
                let ends = index(attributes, "min").zip(index(attributes, "max"));
                layout.hidden_columns.extend(ends.map(|(first, last)| first..=last));
            }
            Piece::Open("headerFooter", _) => margin = Some(String::new()),
            Piece::Text(text) => {
                if let Some(margin) = &mut margin {
                    margin.push_str(text);
                }
            }
            Piece::Close("headerFooter") => grid.note_margin(&margin.take().unwrap_or_default())?,
            Piece::Open("mergeCell", attributes) => {
                let range = attributes.text("ref").unwrap_or_default();
                let (first, last) = range.split_once(':').unwrap_or((&range, &range));
                layout.merges.push(
                    position(first).zip(position(last)).context("a merged cell has no place")?,
                );
            }
            _ => {}
        }
        Ok(())
    })?;
    grid.layout = layout;
    Ok(())
}

/// Of a name such as `F3`.
fn position(name: &str) -> Option<Position> {
    let name = name.replace('$', "").to_ascii_uppercase();
    let (letters, digits) = name.split_at(name.find(|c: char| !c.is_ascii_uppercase())?);
    let add =
        |column: u32, letter: u8| column.checked_mul(26)?.checked_add(u32::from(letter - b'A') + 1);
    Some((
        digits.parse::<u32>().ok()?.checked_sub(1)?,
        letters.bytes().try_fold(0, add)?.checked_sub(1)?,
    ))
}
