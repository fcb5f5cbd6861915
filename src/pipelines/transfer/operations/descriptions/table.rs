//! A depositor's tables, as spreadsheets save them.

use std::path::Path;

use stepwell::{
    StepError, StepResult,
    kit::{encoding, sheet::Sheet},
};

use super::{Descriptions, Subject};
use crate::pipelines::transfer::formats::{names::readable, tree};

const ROWS_MAX: usize = 2_000_000;
/// A path may have a separator in it, up to so many times.
const PATH_PARTS_MAX: usize = 8;
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// A column that names the files may have any of these.
const PATH_HEADINGS: [&str; 4] = ["filename", "file", "parts", "file_name"];

/// A heading in lower case, with `_` between its words.
pub(super) fn key(heading: &str) -> String {
    heading.trim().to_lowercase().replace([' ', '-'], "_")
}

pub(super) fn names_files(heading: &str) -> bool {
    PATH_HEADINGS.contains(&&*key(heading))
}

pub(super) struct Line<'a> {
    /// Such as `line 3`.
    pub place: String,
    pub path: &'a str,
    /// The other cells that have a value, each with its heading.
    pub cells: Vec<(&'a str, &'a str)>,
}

fn unreadable(file: &Path, cause: impl std::fmt::Display) -> StepError {
    // A transfer has a setting where other inputs have that option.
    let cause = format!("{cause:#}").replace("--encoding", "the setting [transfer] encoding:");
    StepError::permanent(format!("{} cannot be read: {cause}", readable(file)))
}

/// As a row does: with a file's path, and then one of `separators`.
fn starts_with_a_file(all: &Descriptions, text: &str, separators: &[char]) -> bool {
    let starts = text.match_indices(separators).take(PATH_PARTS_MAX).map(|(at, _)| &text[..at]);
    let mut found = starts.map(|start| all.paths.find(start.trim_matches('"')));
    found.any(|found| matches!(found, Ok(Subject::File(_))))
}

/// For a table with a header. `is_heading` tells that from a title above it.
pub(super) fn each_line(
    all: &mut Descriptions,
    file: &Path,
    is_heading: impl Fn(&str) -> bool,
    mut take: impl FnMut(&mut Descriptions, Line),
) -> StepResult<()> {
    let open = fs_err::File::open(all.content.join(file))?.into_parts().0;
    let is_known = |text: &str| names_files(text) || is_heading(text);
    let sheets = Sheet::read_all(open, all.encoding, ROWS_MAX, is_known);
    let sheets = sheets.map_err(|error| unreadable(file, error))?;
    for sheet in &sheets {
        let headings = sheet.headings.values().flat_map(|heading| &heading.parts);
        for text in sheet.notes.iter().map(|note| &note.text).chain(headings) {
            if starts_with_a_file(all, &format!("{text} "), &[' ']) && !names_files(text) {
                all.faults.push(format!("{text:.200} stands outside the table"));
            }
        }
    }
    for mut sheet in sheets.into_iter().filter(|sheet| !sheet.rows.is_empty()) {
        all.faults.append(&mut sheet.faults);
        let heading = |column: &u32| sheet.headings.get(column)?.parts.last().map(String::as_str);
        let of_paths =
            sheet.headings.keys().find(|column| heading(column).is_some_and(names_files));
        let of_paths = of_paths
            .ok_or_else(|| unreadable(file, "it has no column headed `filename` or `file`"))?;
        for row in sheet.rows.into_iter().filter(|row| !row.cells.is_empty()) {
            let place = format!("line {}", row.number);
            if row
                .cells
                .values()
                .flat_map(|text| text.lines().skip(1))
                .any(|line| starts_with_a_file(all, line, &SEPARATORS.map(char::from)))
            {
                all.faults
                    .push(format!("{place}: a value runs on into the next rows; close its quote"));
                continue;
            }
            let others = row.cells.iter().filter(|(column, _)| *column != of_paths);
            let cells: Option<Vec<_>> =
                others.map(|(column, text)| Some((heading(column)?, text))).collect();
            match (row.cells.get(of_paths), cells.filter(|_| !row.is_shifted)) {
                (Some(path), Some(cells)) => take(all, Line { place, path, cells }),
                (None, _) => all.faults.push(format!("{place}: it names no file")),
                (_, None) => all.faults.push(format!(
                    "{place}: it has a value with no heading; \
                     put quotes around a value that has the separator in it"
                )),
            }
        }
    }
    Ok(())
}

/// For a table that needs no header, and has a path in its first column. Each row is given with its
/// place. The separator is the one that makes the most of those paths name something.
pub(super) fn bare_rows(all: &Descriptions, file: &Path) -> StepResult<Vec<(String, Vec<String>)>> {
    let bytes = tree::document(&all.content.join(file))?;
    let text = encoding::whole(&bytes, all.encoding).map_err(|error| unreadable(file, error))?;
    let rows_by = |separator| {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).delimiter(separator).trim(csv::Trim::All);
        let rows = reader.from_reader(text.as_bytes()).into_records().flatten();
        Vec::from_iter(rows.filter(|row| row.iter().any(|cell| !cell.is_empty())))
    };
    let named = |rows: &Vec<csv::StringRecord>| {
        rows.iter().filter(|row| all.paths.find(&row[0]).is_ok()).count()
    };
    let rows = SEPARATORS.into_iter().rev().map(rows_by).max_by_key(named).unwrap_or_default();
    let is_header = |row: &csv::StringRecord| {
        names_files(&row[0]) || row[0].starts_with('#') || key(&row[0]) == "original"
    };
    let after_header = rows
        .iter()
        .position(|row| is_header(row) && all.paths.find(&row[0]).is_err())
        .filter(|at| *at < 3)
        .map_or(0, |at| at + 1);
    let placed = |row: &csv::StringRecord| {
        let line = row.position().map_or(0, csv::Position::line);
        (format!("line {line}"), row.iter().map(Into::into).collect())
    };
    Ok(rows[after_header..].iter().map(placed).collect())
}
