//! Excel's workbooks. calamine gives the values, but not what is hidden, so the layout is read from the XML.

use std::{collections::HashMap, io::Cursor};

use anyhow::{Context, Result};
use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};

use super::{
    grid::{Book, Cell, Grid, Layout, Place},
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
            grid.layout = layout(package, workbook.parts.get(&sheet.name).context("a sheet has no part")?)?;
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
        let is_placeholder = value == Data::Empty || (is_uncalculated && ["", "0"].contains(&&*cell.text));
        grid.put(found.pos, if found.formula.is_some() && is_placeholder { Cell::NO_VALUE } else { cell })?;
    }
    Ok(())
}

fn strike(grid: &mut Grid, values: &mut Values) -> Result<()> {
    let mut cells = values.worksheet_cells_reader(&grid.name)?;
    let is_struck: Vec<bool> =
        cells.styles().iter().map(|style| style.font.as_ref().is_some_and(|font| font.has_strikethrough())).collect();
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
    package.walk(&format!("{folder}_rels/{name}.rels"), |piece| {
        if let Piece::Open("Relationship", attributes) = piece {
            let [id, kind, target] = ["Id", "Type", "Target"].map(|name| attributes.text(name).unwrap_or_default());
            let part = target.strip_prefix('/').map_or_else(|| format!("{folder}{target}"), Into::into);
            found.push([id.into(), kind.into(), part]);
        }
        Ok(())
    })?;
    Ok(found)
}

fn workbook(package: &mut Package) -> Result<Workbook> {
    let main = relationships(package, "")?.into_iter().find(|[_, kind, _]| kind.ends_with("/officeDocument"));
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
            Piece::Open("calcPr", attributes) => workbook.is_uncalculated = attributes.is_true("fullCalcOnLoad"),
            _ => {}
        }
        Ok(())
    })?;
    Ok(workbook)
}

fn layout(package: &mut Package, part: &str) -> Result<Layout> {
    let is_hidden = |attributes: Attributes, size| attributes.is_true("hidden") || attributes.parsed(size) == Some(0.0);
    let index = |attributes: Attributes, name| attributes.parsed::<u32>(name)?.checked_sub(1);
    let mut layout = Layout::default();
    let mut next_row = 0;
    package.walk(part, |piece| {
        match piece {
            Piece::Open("row", attributes) => {
                let row = index(attributes, "r").unwrap_or(next_row);
                next_row = row.saturating_add(1);
                layout.hidden_rows.extend(is_hidden(attributes, "ht").then_some(row..=row));
            }
            Piece::Open("col", attributes) if is_hidden(attributes, "width") => {
                let ends = index(attributes, "min").zip(index(attributes, "max"));
                layout.hidden_columns.extend(ends.map(|(first, last)| first..=last));
            }
            Piece::Open("mergeCell", attributes) => {
                let range = attributes.text("ref").unwrap_or_default();
                let (first, last) = range.split_once(':').unwrap_or((&range, &range));
                layout.merges.push(place(first).zip(place(last)).context("a merged cell has no place")?);
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(layout)
}

/// Of a name such as `F3`.
fn place(name: &str) -> Option<Place> {
    let name = name.replace('$', "").to_ascii_uppercase();
    let (letters, digits) = name.split_at(name.find(|c: char| !c.is_ascii_uppercase())?);
    let add = |column: u32, letter: u8| column.checked_mul(26)?.checked_add(u32::from(letter - b'A') + 1);
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, letters.bytes().try_fold(0, add)?.checked_sub(1)?))
}
