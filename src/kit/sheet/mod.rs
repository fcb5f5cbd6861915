//! Reading spreadsheets, and writing CSV that is safe to open in one.

mod read;

pub(crate) use read::{END, HEADER_WITHIN_ROWS, SEPARATORS};
pub use read::{Row, Sheet, is_named_as_one};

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
