//! Reading CSV as people write it, and writing CSV that is safe to open.

use std::io::{self, Chain, Cursor, Read, Take};

use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};

pub(crate) const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
pub(crate) const HEADER_WITHIN_ROWS: usize = 50;
/// Added after the last line. If it does not come back as a record, a quote was left open.
const END: u8 = 3;

pub(crate) struct Record {
    /// The line of the file that it starts on.
    pub line: u64,
    /// As a spreadsheet numbers it, where a cell with several lines takes one row.
    pub row: u64,
    /// Trimmed.
    pub cells: ByteRecord,
    /// A quote in it is never closed, or it is too long. No record follows it.
    pub is_endless: bool,
}

/// The records of a file, without its empty lines.
pub(crate) struct Records<R> {
    reader: Reader<Take<Chain<R, Cursor<[u8; 3]>>>>,
    record_bytes_max: u64,
    breaks_in_cells: u64,
    is_over: bool,
}

impl<R: Read> Records<R> {
    /// With one `line_end`, a record's end tells its line. The CR of a CRLF is trimmed with the
    /// last cell.
    pub fn new(input: R, separator: u8, line_end: u8, record_bytes_max: u64) -> Self {
        let marked = input.chain(Cursor::new([line_end, END, line_end]));
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .terminator(Terminator::Any(line_end))
            .has_headers(false)
            .flexible(true)
            .from_reader(marked.take(0));
        Self { reader, record_bytes_max, breaks_in_cells: 0, is_over: false }
    }

    fn read(&mut self) -> io::Result<Option<Record>> {
        self.reader.get_mut().set_limit(self.record_bytes_max);
        let mut cells = ByteRecord::new();
        if self.is_over || !self.reader.read_byte_record(&mut cells)? || cells.as_slice() == [END] {
            self.is_over = true;
            return Ok(None);
        }
        let text = cells.as_slice();
        let has_taken_end = matches!(text, [.., END, b'\n' | b'\r']);
        self.is_over = has_taken_end || self.reader.get_ref().limit() == 0;

        let end = self.reader.position();
        let breaks = text.iter().filter(|byte| **byte == b'\n').count() as u64;
        let own_line_end = u64::from(!self.is_over);
        // A file with CR alone has no lines to count, only records.
        let line = end.line().saturating_sub(breaks + own_line_end).max(end.record());
        let row = line.saturating_sub(self.breaks_in_cells);
        self.breaks_in_cells += breaks;
        cells.trim();
        Ok(Some(Record { line, row, cells, is_endless: self.is_over }))
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(text: &str) -> Vec<(u64, u64, bool)> {
        let records = Records::new(text.as_bytes(), b',', b'\n', 1 << 20).flatten();
        records.map(|record| (record.line, record.row, record.is_endless)).collect()
    }

    #[test]
    fn a_record_knows_its_line_and_its_row() {
        let text = "a,b\n\n\"two\nlines\",c\nd,e";
        assert_eq!(numbered(text), [(1, 1, false), (3, 3, false), (5, 4, false)]);
    }

    #[test]
    fn a_quote_that_is_never_closed_ends_the_file() {
        assert_eq!(numbered("a,b\n\"c,d\ne,f\n"), [(1, 1, false), (2, 2, true)]);
    }
}
