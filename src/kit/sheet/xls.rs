//! Excel's binary workbooks. calamine gives the values, but not what is hidden, so that is read
//! from the records.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use anyhow::{Context, Result};
use calamine::{Data, Reader, SheetType, SheetVisible, Xls};

use super::grid::{Book, Cell, DIGIT_POINTS, Grid, LEGIBLE_POINTS_MIN};

const FORMULA: u16 = 0x0006;
const END: u16 = 0x000A;
const PAGE_HEADER: u16 = 0x0014;
const PAGE_FOOTER: u16 = 0x0015;
const COMMENT: u16 = 0x001C;
const FONT: u16 = 0x0031;
const MORE: u16 = 0x003C;
const OBJECT: u16 = 0x005D;
const COLUMNS: u16 = 0x007D;
const SHEET: u16 = 0x0085;
const FORMAT: u16 = 0x00E0;
const OBJECT_TEXT: u16 = 0x01B6;
const ROW: u16 = 0x0208;
const BEGIN: u16 = 0x0809;
/// The records of one value, which start with its row, column and format.
const VALUES: [u16; 7] = [FORMULA, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E];

const FONT_IS_STRUCK: u32 = 0x08;
const COLUMNS_ARE_HIDDEN: u32 = 0x01;
const ROW_IS_HIDDEN: u32 = 0x20;
const ROW_TWIPS: u32 = 0x7FFF;
const TEXT_IS_WIDE: u8 = 0x01;

struct Record<'a> {
    kind: u16,
    data: &'a [u8],
}

impl Record<'_> {
    /// The 16 bits at this offset.
    fn at(&self, offset: usize) -> u32 {
        let bytes = self.data.get(offset..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |bytes| u16::from_le_bytes(*bytes).into())
    }

    /// Of a [`ROW`], whose height is in twentieths of a point.
    fn hides_row(&self) -> bool {
        let points = f64::from(self.at(6) & ROW_TWIPS) / 20.0;
        self.at(12) & ROW_IS_HIDDEN != 0 || points < LEGIBLE_POINTS_MIN
    }

    /// Of [`COLUMNS`], whose width is in 256ths of a digit.
    fn hides_columns(&self) -> bool {
        let points = f64::from(self.at(4)) / 256.0 * DIGIT_POINTS;
        self.at(8) & COLUMNS_ARE_HIDDEN != 0 || points < LEGIBLE_POINTS_MIN
    }

    /// Of [`MORE`] that holds text: its UTF-16 units, which are stored as single bytes where they
    /// all fit one.
    fn text_units(&self) -> Vec<u16> {
        match self.data.split_first() {
            Some((flags, bytes)) if flags & TEXT_IS_WIDE != 0 => {
                bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect()
            }
            Some((_, bytes)) => bytes.iter().copied().map(u16::from).collect(),
            None => Vec::new(),
        }
    }
}

/// Those of the part that begins `stream`, without the charts inside it.
fn records(mut stream: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut depth = 0;
    let next = move || {
        let (&[kind_low, kind_high, size_low, size_high], rest) = stream.split_first_chunk()?;
        let (data, rest) =
            rest.split_at_checked(u16::from_le_bytes([size_low, size_high]).into())?;
        stream = rest;
        let kind = u16::from_le_bytes([kind_low, kind_high]);
        depth += i64::from(kind == BEGIN) - i64::from(kind == END);
        (depth > 0).then_some((depth, Record { kind, data }))
    };
    std::iter::from_fn(next).filter(|(depth, _)| *depth == 1).map(|(_, record)| record)
}

/// For each cell format, whether it strikes text through.
fn struck_formats(stream: &[u8]) -> Vec<bool> {
    let of_kind = |kind| records(stream).filter(move |record| record.kind == kind);
    let fonts: Vec<bool> = of_kind(FONT).map(|font| font.at(2) & FONT_IS_STRUCK != 0).collect();
    // No font has the number 4.
    let font = |number: u32| fonts.get((number - u32::from(number > 4)) as usize) == Some(&true);
    of_kind(FORMAT).map(|format| font(format.at(0))).collect()
}

pub(super) fn read(bytes: &[u8], book: &mut Book) -> Result<()> {
    let mut values = Xls::new(Cursor::new(bytes))?;
    let mut container = cfb::CompoundFile::open(Cursor::new(bytes))?;
    let mut stream = Vec::new();
    container
        .open_stream("Workbook")
        .or_else(|_| container.open_stream("Book"))?
        .read_to_end(&mut stream)?;
    let struck = struck_formats(&stream);
    let starts = records(&stream)
        .filter(|record| record.kind == SHEET)
        .map(|sheet| sheet.at(0) | (sheet.at(2) << 16));
    let sheets = values.sheets_metadata().to_vec();
    for (sheet, start) in
        sheets.iter().zip(starts).filter(|(sheet, _)| sheet.typ == SheetType::WorkSheet)
    {
        let part = stream.get(start as usize..).context("a sheet is missing")?;
        let mut grid = book.blank(&sheet.name, sheet.visible != SheetVisible::Visible);
        fill(&mut grid, &values.worksheet_range(&sheet.name)?, part)?;
        lay_out(&mut grid, part, &struck);
        annotate(&mut grid, part)?;
        let merges = values.merge_cells_by_sheet_name(&sheet.name)?;
        grid.layout.merges = merges.into_iter().map(|merge| (merge.start, merge.end)).collect();
        book.add(grid)?;
    }
    Ok(())
}

fn fill(grid: &mut Grid, range: &calamine::Range<Data>, part: &[u8]) -> Result<()> {
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        grid.put((top + row as u32, left + column as u32), Cell::of(value))?;
    }
    // The format has no way to leave a result out. So libraries that do not calculate store an
    // empty text or a zero.
    for position in records(part)
        .filter(|record| record.kind == FORMULA)
        .map(|formula| (formula.at(0), formula.at(2)))
    {
        if range.get_value(position).is_none_or(|value| ["", "0"].contains(&&*value.to_string())) {
            grid.put(position, Cell::NO_VALUE)?;
        }
    }
    Ok(())
}

fn lay_out(grid: &mut Grid, part: &[u8], struck: &[bool]) {
    for record in records(part) {
        match record.kind {
            ROW if record.hides_row() => grid.layout.hidden_rows.push(record.at(0)..=record.at(0)),
            COLUMNS if record.hides_columns() => {
                grid.layout.hidden_columns.push(record.at(0)..=record.at(2));
            }
            kind if VALUES.contains(&kind) && struck.get(record.at(4) as usize) == Some(&true) => {
                grid.strike((record.at(0), record.at(2)));
            }
            _ => {}
        }
    }
}

/// Comments and text boxes are both objects with a text. A comment also has a record that names its
/// cell.
fn annotate(grid: &mut Grid, part: &[u8]) -> Result<()> {
    let comments = records(part).filter(|record| record.kind == COMMENT);
    let cells: HashMap<_, _> =
        comments.map(|comment| (comment.at(6), (comment.at(0), comment.at(2)))).collect();
    let mut object_id = 0;
    let mut rest = records(part).peekable();
    while let Some(record) = rest.next() {
        if record.kind == OBJECT {
            object_id = record.at(6);
        } else if [PAGE_HEADER, PAGE_FOOTER].contains(&record.kind) {
            // Its length comes first.
            let text = Record { kind: MORE, data: record.data.get(2..).unwrap_or_default() };
            grid.note_margin(&String::from_utf16_lossy(&text.text_units()))?;
        } else if record.kind == OBJECT_TEXT {
            let mut units = Vec::new();
            while units.len() < record.at(10) as usize
                && let Some(more) = rest.next_if(|next| next.kind == MORE)
            {
                units.extend(more.text_units());
            }
            grid.note(cells.get(&object_id).copied(), String::from_utf16_lossy(&units))?;
        }
    }
    Ok(())
}
