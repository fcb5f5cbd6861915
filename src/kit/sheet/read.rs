//! The table in an xlsx, xls, ods or CSV file, as people save it.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Cursor, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use calamine::{Data, Reader, Sheets};

use crate::kit::{archive::Archive, text};

const BYTES_MAX: u64 = 64 << 20;
pub(crate) const HEADER_WITHIN_ROWS: usize = 50;
pub(crate) const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Added after the last line. If it does not come back as a row, a quote was left open.
pub(crate) const END: &str = "\u{3}";

/// A row that is not blank.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Row {
    /// As a spreadsheet program numbers it.
    pub number: u32,
    /// Those that are not blank, trimmed, by column from 0. A date cell is written as ISO 8601.
    pub cells: BTreeMap<u32, String>,
    /// A CSV row with more cells than the header, so that its values may stand in the wrong columns.
    pub is_shifted: bool,
    width: usize,
}

/// A header and the rows below it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Sheet {
    /// Empty if no row has a known heading.
    pub header: Row,
    /// In order.
    pub rows: Vec<Row>,
}

/// Whether its name ends as a spreadsheet's does.
pub fn is_named_as_one(name: &Path) -> bool {
    let endings = ["xlsx", "xlsm", "xls", "ods", "csv", "tsv"];
    name.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

impl Sheet {
    /// The header is the one of the first 50 rows with the most cells that satisfy `is_heading`, which
    /// also tells a CSV file's separator. Of a workbook, it reads the first sheet. It blocks.
    pub fn read(mut file: File, rows_max: usize, is_heading: impl Fn(&str) -> bool) -> Result<Self> {
        let mut bytes = Vec::new();
        file.rewind()?;
        (&file).take(BYTES_MAX + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= BYTES_MAX, "it has more than {} MB, which is the limit", BYTES_MAX >> 20);
        let best = |rows: &[Row]| {
            let known = |row: &Row| row.cells.values().filter(|cell| is_heading(cell)).count();
            rows.iter()
                .take(HEADER_WITHIN_ROWS)
                .map(known)
                .zip(0..rows.len().min(HEADER_WITHIN_ROWS))
                .rev()
                .max_by_key(|found| found.0)
        };
        let most = rows_max + HEADER_WITHIN_ROWS + 1;
        let mut rows = if infer::archive::is_zip(&bytes) {
            Archive::of(file)?;
            workbook(&bytes, most)?
        } else if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
            workbook(&bytes, most)?
        } else {
            let mut text = String::new();
            text::decoded(&bytes[..])
                .read_to_string(&mut text)
                .context("it is not UTF-8; save it as xlsx, or as CSV in UTF-8")?;
            let score = |separator: &u8| best(&delimited(&text, *separator, HEADER_WITHIN_ROWS)).map(|found| found.0);
            let mut rows = delimited(&text, SEPARATORS.into_iter().rev().max_by_key(score).unwrap_or(b','), most + 1);
            match rows.pop() {
                Some(last) if rows.len() < most && last.cells.values().ne([END]) => {
                    bail!("row {}: a quote is opened and never closed", last.number)
                }
                _ => rows,
            }
        };
        let Some((1.., place)) = best(&rows) else { return Ok(Self::default()) };
        let header = rows.drain(..=place).next_back().unwrap_or_default();
        // A long list may repeat its header on each printed page.
        rows.retain(|row| row.cells != header.cells);
        ensure!(rows.len() <= rows_max, "it has more than {rows_max} rows, which is the limit");
        // A separator that ends every row shifts nothing.
        let usual = rows.iter().map(|row| row.width).min().unwrap_or(0).max(header.width);
        for row in rows.iter_mut().filter(|row| row.width > header.width) {
            row.is_shifted = row.width > usual || row.cells.keys().any(|column| *column as usize >= header.width);
        }
        Ok(Self { header, rows })
    }
}

fn delimited(text: &str, separator: u8, most: usize) -> Vec<Row> {
    let input = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let reader = csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input);
    let mut number = 0;
    let row = |record: csv::StringRecord| {
        // The reader passes over empty lines, which a spreadsheet counts.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let rest = text.get(start..).unwrap_or_default();
        let skipped = rest[..rest.len() - rest.trim_start_matches(['\r', '\n']).len()].matches('\n').count();
        let ends_last_line = start > 0 && rest.starts_with('\n') && text.as_bytes()[start - 1] == b'\r';
        number += 1 + skipped as u32 - u32::from(ends_last_line);
        let cells = (0..).zip(record.iter().map(str::trim)).filter(|(_, cell)| !cell.is_empty());
        Row {
            number,
            cells: cells.map(|(column, cell)| (column, cell.into())).collect(),
            is_shifted: false,
            width: record.len(),
        }
    };
    reader.into_records().flatten().map(row).filter(|row| !row.cells.is_empty()).take(most).collect()
}

fn workbook(bytes: &[u8], most: usize) -> Result<Vec<Row>> {
    let unreadable = "it cannot be read as a spreadsheet; it may be damaged, or have a password";
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).context(unreadable)?;
    let name = book.sheet_names().into_iter().next().context("it has no sheet")?;
    let mut rows: BTreeMap<u32, Row> = BTreeMap::new();
    let mut add = |(row, column): (u32, u32), cell: &Data| {
        let text = match cell {
            Data::DateTime(time) => time.as_datetime().map_or_else(|| time.to_string(), |time| time.to_string()),
            other => other.to_string().trim().into(),
        };
        if !text.is_empty() {
            rows.entry(row)
                .or_insert_with(|| Row { number: row.saturating_add(1), ..Row::default() })
                .cells
                .insert(column, text);
        }
        rows.len() <= most
    };
    if let Sheets::Xlsx(book) = &mut book {
        // Cell by cell, since one stray cell would make a whole range huge.
        let mut cells = book.worksheet_cells_reader(&name)?;
        while cells.next_cell()?.is_some_and(|cell| add(cell.get_position(), &cell.get_value().clone().into())) {}
    } else {
        let range = book.worksheet_range(&name)?;
        let (top, left) = range.start().unwrap_or_default();
        range.used_cells().all(|(row, column, cell)| add((top + row as u32, left + column as u32), cell));
    }
    Ok(rows.into_values().collect())
}
