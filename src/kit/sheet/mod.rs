//! Reading spreadsheets, and writing CSV that is safe to open in one.

mod delimited;
mod grid;
mod header;
mod ods;
mod read;
mod xls;
mod xlsx;
mod xml;

pub(crate) use delimited::{END, SEPARATORS, swallows_rows};
pub use grid::{Doubt, Note, Row, column_name};
pub(crate) use header::HEADER_WITHIN_ROWS;
pub use read::{Heading, Sheet, is_named_as_one, names_totals};

/// Rows as lines of CSV. A cell that a spreadsheet would run as a formula gets a `'` before it.
pub fn lines<Row>(rows: impl IntoIterator<Item = Row>) -> anyhow::Result<Vec<u8>>
where
    Row: IntoIterator<Item: AsRef<str>>,
{
    // Always quoted: where the separator is `;`, a bare one in a cell would start another.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| inert(cell.as_ref())))?;
    }
    Ok(writer.into_inner()?)
}

fn inert(cell: &str) -> String {
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}") } else { cell.into() }
}
