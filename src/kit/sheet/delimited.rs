//! CSV, with whichever separator shows the most known headings.

use std::io::Read;

use anyhow::{Result, bail};

use super::{
    Doubt, Row,
    grid::{Book, Cell},
    header,
};
use crate::engine::csv::{END, HEADER_WITHIN_ROWS, SEPARATORS, separators_in, swallows_rows};

pub(super) fn read(text: &str, book: &mut Book, is_heading: &dyn Fn(&str) -> bool) -> Result<()> {
    let score = |separator: &u8| {
        let first: Vec<Row> = rows(text, *separator).take(HEADER_WITHIN_ROWS).collect();
        header::best(&first, is_heading).map(|(score, _)| score)
    };
    let separator = SEPARATORS.into_iter().rev().max_by_key(score).unwrap_or(b',');
    let mut grid = book.blank("", false);
    let mut rows = rows(text, separator).peekable();
    while let Some(row) = rows.next().filter(|_| !grid.is_full()) {
        if rows.peek().is_none() {
            if row.cells.values().ne([END]) {
                bail!("row {}: a quote is opened and never closed", row.number);
            }
            break;
        }
        let index = row.number.saturating_sub(1);
        for (column, text) in row.cells {
            let is_rows = swallows_rows(&text, separator, row.width)
                || is_rest_of_rows(&text, separator, column, row.width);
            grid.put(
                (index, column),
                Cell { text, doubt: is_rows.then_some(Doubt::SwallowsRows) },
            )?;
        }
        grid.rows.entry(index).and_modify(|placed| placed.width = row.width);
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

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let input = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(input);
    let mut number = 0;
    let row = move |record: csv::StringRecord| {
        // The reader passes over empty lines, which a spreadsheet counts.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let rest = text.get(start..).unwrap_or_default();
        let skipped =
            rest[..rest.len() - rest.trim_start_matches(['\r', '\n']).len()].matches('\n').count();
        let ends_last_line =
            start > 0 && rest.starts_with('\n') && text.as_bytes()[start - 1] == b'\r';
        number += 1 + skipped as u32 - u32::from(ends_last_line);
        let cells = (0..).zip(record.iter().map(str::trim)).filter(|(_, cell)| !cell.is_empty());
        let cells = cells.map(|(column, cell)| (column, cell.into())).collect();
        Row { number, cells, width: record.len(), ..Row::default() }
    };
    reader.into_records().flatten().map(row).filter(|row| !row.cells.is_empty())
}
