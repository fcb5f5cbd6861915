//! What every reader of CSV must know of the files that people write, and writing CSV that is safe
//! to open.

pub(crate) const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Added after the last line. If it does not come back as a row, a quote was left open.
pub(crate) const END: &str = "\u{3}";

pub(crate) fn separators_in(text: &str, separator: u8) -> usize {
    text.bytes().filter(|byte| *byte == separator).count()
}

/// Whether a cell is what is left where a stray quote ran on to the next row that has quotes of its
/// own.
pub(crate) fn swallows_rows(cell: &str, separator: u8, width: usize) -> bool {
    cell.contains(['\n', '\r'])
        && cell.matches('"').count() % 2 == 1
        && separators_in(cell, separator) + 1 >= width
}

pub(crate) const HEADER_WITHIN_ROWS: usize = 50;

/// Whether a cell's text is what people put before a row of sums.
pub fn names_totals(text: &str) -> bool {
    let words = ["total", "totals", "grand total", "subtotal", "totaal", "eindtotaal", "subtotaal"];
    words.iter().any(|word| word.eq_ignore_ascii_case(text.trim_end_matches(':')))
}

/// Rows as lines of CSV. A cell that a spreadsheet would run as a formula gets a `'` before it.
pub fn lines<Row>(rows: impl IntoIterator<Item = Row>) -> anyhow::Result<Vec<u8>>
where
    Row: IntoIterator<Item: AsRef<str>>,
{
    // Always quoted: where the separator is `;`, a bare one in a cell would start another.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| inert(cell.as_ref())))?;
    }
    Ok(writer.into_inner()?)
}

fn inert(cell: &str) -> String {
    let is_formula =
        cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}") } else { cell.into() }
}
