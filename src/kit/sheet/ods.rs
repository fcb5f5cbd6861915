//! OpenDocument spreadsheets. calamine gives no merged or hidden cells of these, and no text of a
//! cell without a type.

use std::{collections::HashSet, ops::RangeInclusive};

use anyhow::Result;

use super::{
    Doubt,
    grid::{Book, Cell, Grid, LEGIBLE_POINTS_MIN},
    xml::{Attributes, Package, Piece},
};

pub(super) const CONTENT: &str = "content.xml";
const SPACES_MAX: u32 = 100;
const UNIT_POINTS: [(&str, f64); 6] =
    [("cm", 28.35), ("mm", 2.835), ("in", 72.0), ("pt", 1.0), ("pc", 12.0), ("px", 0.75)];

/// The names of those that hide a sheet, a row or a column, and of those that strike text through.
#[derive(Default)]
struct Styles {
    open: String,
    hiding: HashSet<String>,
    striking: HashSet<String>,
}

struct Table {
    grid: Grid,
    declared_columns: u32,
    /// Those whose cells are struck through unless they have a style of their own.
    struck_columns: Vec<RangeInclusive<u32>>,
    /// Where the row that is being read stands. One element may stand for many.
    rows: RangeInclusive<u32>,
    next_row: u32,
    next_column: u32,
    cell: Option<OpenCell>,
    /// The text so far of the comment or drawing that is being read.
    note: String,
}

struct OpenCell {
    columns: RangeInclusive<u32>,
    /// That of a number, a date or a truth value, which counts before the way that it is shown.
    value: Option<String>,
    paragraphs: Vec<String>,
    is_formula: bool,
    is_error: bool,
    is_struck: bool,
    /// How many elements are open inside it.
    depth: usize,
    /// As against a comment or a drawing.
    is_in_paragraph: bool,
}

pub(super) fn read(package: &mut Package, book: &mut Book) -> Result<()> {
    let mut styles = Styles::default();
    let mut open: Option<Table> = None;
    package.walk(CONTENT, |piece| {
        match (&mut open, piece) {
            (None, Piece::Open("table", attributes)) => {
                let is_hidden = styles.hides(attributes);
                open = Some(Table::new(
                    book.blank(&attributes.text("name").unwrap_or_default(), is_hidden),
                ));
            }
            (None, Piece::Open(name, attributes)) => styles.take(name, attributes),
            (None, _) => {}
            (Some(Table { cell: None, .. }), Piece::Close("table")) => {
                open.take().map_or(Ok(()), |table| book.add(table.grid))?;
            }
            (Some(table), piece) => table.take(piece, &styles)?,
        }
        Ok(())
    })
}

impl Styles {
    fn take(&mut self, name: &str, attributes: Attributes) {
        match name {
            "style" => self.open = attributes.text("name").unwrap_or_default().into(),
            "table-properties" if attributes.parsed("display") == Some(false) => {
                self.hiding.insert(self.open.clone());
            }
            "table-row-properties" if is_tiny(attributes, "row-height") => {
                self.hiding.insert(self.open.clone());
            }
            "table-column-properties" if is_tiny(attributes, "column-width") => {
                self.hiding.insert(self.open.clone());
            }
            "text-properties"
                if attributes
                    .text("text-line-through-style")
                    .is_some_and(|line| line != "none") =>
            {
                self.striking.insert(self.open.clone());
            }
            _ => {}
        }
    }

    /// Whether a sheet, a row or a column is hidden, by its own word or by its style.
    fn hides(&self, attributes: Attributes) -> bool {
        attributes.text("visibility").is_some_and(|visibility| visibility != "visible")
            || attributes.text("style-name").is_some_and(|name| self.hiding.contains(&*name))
    }

    /// `None` if the element names no style.
    fn strikes(&self, attributes: Attributes, name: &str) -> Option<bool> {
        attributes.text(name).map(|style| self.striking.contains(&*style))
    }
}

fn count(attributes: Attributes, name: &str) -> u32 {
    attributes.parsed(name).unwrap_or(1).max(1)
}

/// The next `count` positions, which `next` then passes.
fn advance(next: &mut u32, count: u32) -> RangeInclusive<u32> {
    let first = *next;
    *next = first.saturating_add(count);
    first..=*next - 1
}

/// Whether a length such as `0.1cm` is too small to show anything.
fn is_tiny(attributes: Attributes, name: &str) -> bool {
    let length = attributes.text(name).unwrap_or_default();
    let in_points = |(unit, points): (&str, f64)| {
        Some(length.strip_suffix(unit)?.parse::<f64>().ok()? * points)
    };
    UNIT_POINTS.into_iter().find_map(in_points).is_some_and(|points| points < LEGIBLE_POINTS_MIN)
}

impl Table {
    fn new(grid: Grid) -> Self {
        Self {
            grid,
            declared_columns: 0,
            struck_columns: Vec::new(),
            rows: 0..=0,
            next_row: 0,
            next_column: 0,
            cell: None,
            note: String::new(),
        }
    }

    fn take(&mut self, piece: Piece, styles: &Styles) -> Result<()> {
        if !self.cell.as_ref().is_some_and(|cell| cell.is_in_paragraph) {
            self.take_note(&piece)?;
        }
        match (&mut self.cell, piece) {
            (Some(OpenCell { depth: 0, .. }), Piece::Close(_)) => self.close_cell()?,
            (Some(cell), piece) => cell.take(piece, styles),
            (None, Piece::Open("table-column", attributes)) => {
                let columns = advance(
                    &mut self.declared_columns,
                    count(attributes, "number-columns-repeated"),
                );
                let is_struck = styles.strikes(attributes, "default-cell-style-name") == Some(true);
                if is_struck {
                    self.struck_columns.push(columns.clone());
                }
                if styles.hides(attributes) {
                    self.grid.layout.hidden_columns.push(columns);
                }
            }
            (None, Piece::Open("table-row", attributes)) => {
                self.rows = advance(&mut self.next_row, count(attributes, "number-rows-repeated"));
                self.next_column = 0;
                if styles.hides(attributes) {
                    self.grid.layout.hidden_rows.push(self.rows.clone());
                }
            }
            (None, Piece::Open("table-cell" | "covered-table-cell", attributes)) => {
                self.open_cell(attributes, styles)
            }
            (None, _) => {}
        }
        Ok(())
    }

    /// Any text that is no cell's own belongs to a comment or a drawing.
    fn take_note(&mut self, piece: &Piece) -> Result<()> {
        match piece {
            Piece::Text(text) => self.note.push_str(text),
            Piece::Close("p" | "s" | "tab" | "line-break" | "creator" | "date") => {
                self.note.push(' ')
            }
            Piece::Close(
                name @ ("annotation" | "shapes" | "table-cell" | "covered-table-cell"),
            ) => {
                let text = std::mem::take(&mut self.note);
                let commented = self.cell.as_ref().filter(|_| *name == "annotation");
                let position = commented.map(|cell| (*self.rows.start(), *cell.columns.start()));
                if !text.trim().is_empty() {
                    self.grid.note(position, text)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn open_cell(&mut self, attributes: Attributes, styles: &Styles) {
        let first = (*self.rows.start(), self.next_column);
        let beyond = |name| count(attributes, name) - 1;
        let last_row = first.0.saturating_add(beyond("number-rows-spanned"));
        let last = (last_row, first.1.saturating_add(beyond("number-columns-spanned")));
        if first != last {
            self.grid.layout.merges.push((first, last));
        }

        let number = attributes.parsed::<f64>("value").map(|number| number.to_string());
        let others = ["date-value", "time-value", "boolean-value", "string-value"];
        let is_column_struck =
            || self.struck_columns.iter().any(|columns| columns.contains(&first.1));
        self.cell = Some(OpenCell {
            value: number.or_else(|| {
                others.into_iter().find_map(|name| attributes.text(name)).map(Into::into)
            }),
            paragraphs: Vec::new(),
            is_formula: attributes.text("formula").is_some(),
            is_error: attributes.all("value-type").any(|kind| kind == "error"),
            is_struck: styles.strikes(attributes, "style-name").unwrap_or_else(is_column_struck),
            depth: 0,
            is_in_paragraph: false,
            columns: advance(&mut self.next_column, count(attributes, "number-columns-repeated")),
        });
    }

    fn close_cell(&mut self) -> Result<()> {
        let Some(open) = self.cell.take() else { return Ok(()) };
        let cell = open.finished();
        if cell.is_blank() {
            return Ok(());
        }
        for row in self.rows.clone() {
            for column in open.columns.clone() {
                if self.grid.is_full() {
                    return Ok(());
                }
                self.grid.put((row, column), cell.clone())?;
                if open.is_struck {
                    self.grid.strike((row, column));
                }
            }
        }
        Ok(())
    }
}

impl OpenCell {
    fn take(&mut self, piece: Piece, styles: &Styles) {
        match piece {
            Piece::Open(name, attributes) => {
                self.depth += 1;
                match name {
                    "p" if self.depth == 1 => {
                        self.is_in_paragraph = true;
                        self.paragraphs.push(String::new());
                    }
                    "s" => self.write(&" ".repeat(count(attributes, "c").min(SPACES_MAX) as usize)),
                    "tab" => self.write("\t"),
                    "line-break" => self.write("\n"),
                    "span" if self.is_in_paragraph => {
                        self.is_struck |= styles.strikes(attributes, "style-name") == Some(true)
                    }
                    _ => {}
                }
            }
            Piece::Close(_) => {
                self.depth -= 1;
                self.is_in_paragraph &= self.depth > 0;
            }
            Piece::Text(text) => self.write(text),
        }
    }

    fn write(&mut self, text: &str) {
        if let Some(paragraph) = self.paragraphs.last_mut().filter(|_| self.is_in_paragraph) {
            paragraph.push_str(text);
        }
    }

    fn finished(&self) -> Cell {
        if self.is_formula && self.value.is_none() && self.paragraphs.is_empty() {
            return Cell::NO_VALUE;
        }
        let text = self
            .value
            .clone()
            .filter(|value| !value.is_empty())
            .unwrap_or_else(|| self.paragraphs.join("\n"));
        Cell { text: text.trim().into(), doubt: self.is_error.then_some(Doubt::Error) }
    }
}
