//! CSV, with whichever separator shows the most known headings.

use std::{
    collections::VecDeque,
    io::{self, Cursor, Read},
};

use anyhow::{Result, ensure};

use super::{
    Cells, Doubt, Row,
    grid::{Book, Cell},
    header,
};
use crate::engine::csv::{
    HEADER_WITHIN_ROWS, Record, Records, SEPARATORS, separators_in, swallows_rows,
};

const PIECE_BYTES: usize = 1 << 16;

/// Text that is freed as it is read, so that it and its cells are never both whole in memory.
struct Dwindling(VecDeque<Cursor<Vec<u8>>>);

impl Dwindling {
    fn new(text: String) -> Self {
        Self(text.as_bytes().chunks(PIECE_BYTES).map(|piece| Cursor::new(piece.into())).collect())
    }
}

impl Read for Dwindling {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.pop_front_if(|piece| piece.position() == piece.get_ref().len() as u64);
        self.0.front_mut().map_or(Ok(0), |piece| piece.read(buffer))
    }
}

pub(super) fn read(
    mut text: String,
    book: &mut Book,
    is_heading: &dyn Fn(&str) -> bool,
) -> Result<()> {
    for line_end in ["\r\n", "\r"] {
        text = text.replace(line_end, "\n");
    }
    let records = |separator| Records::new(text.as_bytes(), separator, b'\n', u64::MAX).flatten();
    let score = |separator: &u8| {
        let filled =
            records(*separator).map(|record| row(&record)).filter(|row| !row.cells.is_empty());
        header::best(&Vec::from_iter(filled.take(HEADER_WITHIN_ROWS)), is_heading)
            .map(|(score, _)| score)
    };
    let separator = SEPARATORS.into_iter().rev().max_by_key(score).unwrap_or(b',');
    let mut grid = book.blank("", false);
    for record in Records::new(Dwindling::new(text), separator, b'\n', u64::MAX).flatten() {
        if grid.is_full() {
            break;
        }
        ensure!(!record.is_endless, "row {}: a quote is opened and never closed", record.row);
        let row = row(&record);
        let index = row.number.saturating_sub(1);
        for (&column, text) in row.cells.iter() {
            let is_rows = swallows_rows(text, separator, row.width)
                || is_rest_of_rows(text, separator, column, row.width);
            let doubt = is_rows.then_some(Doubt::SwallowsRows);
            grid.put((index, column), Cell { text: text.into(), doubt })?;
        }
        if let Some(placed) = grid.row(index) {
            placed.width = row.width;
        }
    }
    Ok(book.add(grid)?)
}

/// Two stray quotes in one column, such as ditto marks, make valid CSV. The first row then ends as
/// the last one does.
fn is_rest_of_rows(cell: &str, separator: u8, column: u32, width: usize) -> bool {
    let Some((first, rest)) = cell.split_once('\n') else { return false };
    let last = rest.rsplit('\n').next().unwrap_or(rest);
    let after = width.saturating_sub(column as usize + 1);
    after > 0
        && separators_in(first, separator) == after
        && separators_in(last, separator) == column as usize
}

fn row(record: &Record) -> Row {
    let mut cells = Cells::default();
    for (column, cell) in (0..).zip(&record.cells) {
        cells.set(column, String::from_utf8_lossy(cell).trim());
    }
    Row {
        number: u32::try_from(record.row).unwrap_or(u32::MAX),
        cells,
        width: record.cells.len(),
        ..Row::default()
    }
}
