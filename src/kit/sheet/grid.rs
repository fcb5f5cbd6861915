//! Cells where a spreadsheet program shows them, whatever the format, and what is not as it seems
//! about them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::RangeInclusive,
};

use calamine::{Data, ExcelDateTime};
use chrono::Datelike;

use super::Cells;

const SHEETS_MAX: usize = 200;
/// As many as Excel has columns.
const CELLS_IN_A_ROW_MAX: usize = 1 << 14;
/// A few bytes of a file can repeat or merge a long text over millions of cells.
const MEMORY_BYTES_MAX: usize = 512 << 20;
const CELL_BYTES: usize = 64;
/// A row that is lower, or a column that is narrower, shows nothing that can be read.
pub(super) const LEGIBLE_POINTS_MIN: f64 = 3.0;
/// Excel gives a column's width in digits.
pub(super) const DIGIT_POINTS: f64 = 5.25;

/// Row and column, from 0.
pub(super) type Position = (u32, u32);

/// Why a cell's text may not be what its author meant. Its message follows the cell's name.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Doubt {
    /// A formula whose result is not in the file.
    NoValue,
    /// It shows an error, such as `#N/A`.
    Error,
    /// A merged cell covers a value of its own, which is this.
    Covers(String),
    /// Its text is that of a merged cell which starts in this other column.
    MergedWith(u32),
    /// A stray quote in a CSV file has taken in the rows after it.
    SwallowsRows,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoValue => f.write_str(
                "has a formula with no stored value; type the value, or recalculate the file and \
                 save it as xlsx",
            ),
            Self::Error => f.write_str("shows an error; mend its formula, or type the value"),
            Self::Covers(text) => write!(
                f,
                "holds {text:.40?} under a merged cell that says \
                otherwise; unmerge it"
            ),
            Self::MergedWith(column) => {
                write!(f, "is merged with column {}; unmerge it", column_name(*column))
            }
            Self::SwallowsRows => f.write_str(
                "starts with a quote that takes in the next row; close or remove the \
                    quote",
            ),
        }
    }
}

/// A row that is not blank.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Row {
    /// As a spreadsheet program numbers it.
    pub number: u32,
    /// Those that are not blank, trimmed, by column from 0. A date cell is written as ISO 8601.
    /// A merged cell's text is in every cell that it covers.
    pub cells: Cells,
    /// By column.
    pub doubts: BTreeMap<u32, Doubt>,
    /// The columns whose text is struck through.
    pub struck: BTreeSet<u32>,
    /// By hand, by a filter or in a collapsed group.
    pub is_hidden: bool,
    /// A CSV row with more cells than the header, so that its values may stand in the wrong
    /// columns.
    pub is_shifted: bool,
    /// The columns in which a merged cell reaches down into this row.
    pub(super) continued: BTreeSet<u32>,
    /// Of a CSV row, blank cells included.
    pub(super) width: usize,
}

impl Row {
    /// Such as `F3`.
    pub fn cell_name(&self, column: u32) -> String {
        format!("{}{}", column_name(column), self.number)
    }

    fn set(&mut self, column: u32, text: &str) -> Result<(), TooLarge> {
        self.cells.set(column, text);
        if self.cells.len() > CELLS_IN_A_ROW_MAX { Err(TooLarge) } else { Ok(()) }
    }
}

/// Text that a person sees beside the values.
#[derive(Debug)]
#[non_exhaustive]
pub struct Note {
    /// For a message, such as `the comment on cell F3`.
    pub name: String,
    /// The row's number and the column from 0, if it is a comment on a cell.
    pub comments_on: Option<(u32, u32)>,
    /// Whether it is a row above the header, or is printed on each page.
    pub is_title: bool,
    /// All of it, which may start with its author's name.
    pub text: String,
}

/// `A` for 0, and `AA` for 26.
pub fn column_name(column: u32) -> String {
    let before = if column < 26 { String::new() } else { column_name(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

#[derive(Debug, thiserror::Error)]
#[error("it has more cells or sheets than can be read; copy the table into a new file")]
pub(super) struct TooLarge;

/// The sheets of one file, within limits that they share.
pub(super) struct Book {
    pub grids: Vec<Grid>,
    rows_max: usize,
    bytes_left: usize,
}

#[derive(Default)]
pub(super) struct Grid {
    pub name: String,
    pub is_hidden: bool,
    /// In the order in which they came. A map of the rows themselves would take twice the memory.
    pub rows: Vec<Row>,
    /// Where each is in `rows`, by its index in the sheet.
    places: BTreeMap<u32, usize>,
    pub notes: Vec<Note>,
    pub layout: Layout,
    rows_max: usize,
    bytes_left: usize,
}

#[derive(Default)]
pub(super) struct Layout {
    /// The first and the last cell of each.
    pub merges: Vec<(Position, Position)>,
    pub hidden_rows: Vec<RangeInclusive<u32>>,
    pub hidden_columns: Vec<RangeInclusive<u32>>,
}

#[derive(Default, Clone)]
pub(super) struct Cell {
    pub text: String,
    pub doubt: Option<Doubt>,
}

/// A workbook counts days, for a date and for a length or a time of day alike.
fn text_of_time(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || (0.0..1.0).contains(&days) {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    // Excel has no earlier dates, and those who write them leave out its leap day of 1900.
    let shift = |date: chrono::NaiveDateTime| match date.year() < 1900 {
        true => date.checked_sub_days(chrono::Days::new(1)),
        false => Some(date),
    };
    time.as_datetime().and_then(shift).map_or_else(|| time.to_string(), |date| date.to_string())
}

impl Cell {
    pub const NO_VALUE: Self = Self { text: String::new(), doubt: Some(Doubt::NoValue) };

    pub fn of(value: &Data) -> Self {
        let text = match value {
            Data::DateTime(time) => text_of_time(time),
            other => other.to_string().trim().into(),
        };
        Self { text, doubt: matches!(value, Data::Error(_)).then_some(Doubt::Error) }
    }

    pub fn is_blank(&self) -> bool {
        self.text.is_empty() && self.doubt.is_none()
    }
}

impl Book {
    pub fn new(rows_max: usize) -> Self {
        Self { grids: Vec::new(), rows_max, bytes_left: MEMORY_BYTES_MAX }
    }

    /// The next sheet, to be filled and then given to [`Self::add`].
    pub fn blank(&self, name: &str, is_hidden: bool) -> Grid {
        Grid {
            name: name.into(),
            is_hidden,
            rows_max: self.rows_max,
            bytes_left: self.bytes_left,
            ..Grid::default()
        }
    }

    pub fn add(&mut self, mut grid: Grid) -> Result<(), TooLarge> {
        for (first, last) in std::mem::take(&mut grid.layout.merges) {
            grid.merge(first, last)?;
        }
        for rows in
            std::mem::take(&mut grid.layout.hidden_rows).into_iter().filter(|rows| !rows.is_empty())
        {
            for (_, place) in grid.places.range(rows) {
                spend(&mut grid.bytes_left, "")?;
                grid.rows[*place].is_hidden = true;
            }
        }
        self.bytes_left = grid.bytes_left;
        self.grids.push(grid);
        if self.grids.len() > SHEETS_MAX { Err(TooLarge) } else { Ok(()) }
    }
}

fn spend(bytes_left: &mut usize, text: &str) -> Result<(), TooLarge> {
    *bytes_left = bytes_left.checked_sub(CELL_BYTES + text.len()).ok_or(TooLarge)?;
    Ok(())
}

impl Grid {
    /// It has more rows than are wanted, so the rest need not be read.
    pub fn is_full(&self) -> bool {
        self.rows.len() > self.rows_max
    }

    pub fn row(&mut self, index: u32) -> Option<&mut Row> {
        self.rows.get_mut(*self.places.get(&index)?)
    }

    pub fn put(&mut self, (row, column): Position, cell: Cell) -> Result<(), TooLarge> {
        if cell.is_blank() || self.is_full() {
            return Ok(());
        }
        spend(&mut self.bytes_left, &cell.text)?;
        let place = *self.places.entry(row).or_insert_with(|| {
            // Once a new row starts, the one before is unlikely to grow.
            if let Some(last) = self.rows.last_mut() {
                last.cells.shrink_to_fit();
            }
            self.rows.push(Row { number: row.saturating_add(1), ..Row::default() });
            self.rows.len() - 1
        });
        let row = &mut self.rows[place];
        row.doubts.extend(cell.doubt.map(|doubt| (column, doubt)));
        if !cell.text.is_empty() {
            row.set(column, &cell.text)?;
        }
        Ok(())
    }

    /// A comment on the cell at `position`, or a text box if there is none.
    pub fn note(&mut self, position: Option<Position>, text: String) -> Result<(), TooLarge> {
        spend(&mut self.bytes_left, &text)?;
        let comments_on = position.map(|(row, column)| (row.saturating_add(1), column));
        let name = match comments_on {
            Some((number, column)) => {
                format!("the comment on cell {}{number}", column_name(column))
            }
            None => "a text box".into(),
        };
        self.notes.push(Note { name, comments_on, is_title: false, text });
        Ok(())
    }

    /// What is printed above or below each page, with Excel's codes such as `&C` still in it.
    pub fn note_margin(&mut self, coded: &str) -> Result<(), TooLarge> {
        spend(&mut self.bytes_left, coded)?;
        let mut pieces = coded.split('&');
        let first = pieces.next();
        let rest = pieces.map(|piece| piece.strip_prefix(char::is_uppercase).unwrap_or(piece));
        let text = Vec::from_iter(first.into_iter().chain(rest)).join(" ");
        let name = "the header or footer for printing".into();
        self.notes.push(Note { name, comments_on: None, is_title: true, text });
        Ok(())
    }

    /// After the cell has been put.
    pub fn strike(&mut self, (row, column): Position) {
        if let Some(row) = self.row(row).filter(|row| row.cells.contains_key(&column)) {
            row.struck.insert(column);
        }
    }

    /// A row with nothing of its own stays blank: it only makes the one above it taller.
    fn merge(&mut self, (top, left): Position, (bottom, right): Position) -> Result<(), TooLarge> {
        let first = self.row(top).map(|row| &*row);
        let text = first.and_then(|row| row.cells.get(&left)).unwrap_or_default().to_owned();
        let doubt = first.and_then(|row| row.doubts.get(&left)).cloned();
        let is_struck = first.is_some_and(|row| row.struck.contains(&left));
        for (index, place) in self.places.range(top..=bottom.max(top)) {
            let row = &mut self.rows[*place];
            for column in left..=right.max(left) {
                spend(&mut self.bytes_left, &text)?;
                let covered = row.cells.get(&column).filter(|own| *own != text);
                let is_beside = column > left && !text.is_empty();
                let doubt = covered
                    .map(|own| Doubt::Covers(own.into()))
                    .or(doubt.clone())
                    .or(is_beside.then_some(Doubt::MergedWith(left)));
                row.doubts.extend(doubt.map(|doubt| (column, doubt)));
                row.set(column, &text)?;
                if is_struck {
                    row.struck.insert(column);
                }
                if *index > top {
                    row.continued.insert(column);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use calamine::ExcelDateTimeType::{DateTime, TimeDelta};

    use super::*;

    #[test]
    fn an_early_date_a_time_of_day_and_a_length_are_as_they_show() {
        let text = |days, kind| text_of_time(&ExcelDateTime::new(days, kind, false));
        assert_eq!(text(-5476.0, DateTime), "1885-01-01 00:00:00");
        assert_eq!(text(3723.0 / 86_400.0, DateTime), "01:02:03");
        assert_eq!(text(25.0 / 24.0, TimeDelta), "25:00:00");
    }
}
