//! CSV as spreadsheets and people write it. The header is the first row that names the key
//! column, which also tells the separator and passes over any title above it.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};
use serde_json::value::to_raw_value;

use super::{Fields, Input, Parser, ROW_BYTES_MAX, Row};
use crate::engine::{
    csv::{END, HEADER_WITHIN_ROWS, SEPARATORS, names_totals, swallows_rows},
    encoding::{Encoding, NotText},
};

/// With one terminator, a record's end tells its line. The CR of a CRLF is trimmed with the last
/// cell.
fn reader<R: Read>(input: R, separator: u8, line_end: u8) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(separator)
        .terminator(Terminator::Any(line_end))
        .has_headers(false)
        .flexible(true)
        .from_reader(input)
}

fn names_in(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_lowercase()).collect()
}

pub(super) fn parser(
    input: Input,
    start: &str,
    key_column: &str,
    encoding: Encoding,
) -> Result<Parser, String> {
    let key_column = key_column.trim().to_lowercase();
    let line_end =
        if start.contains('\r') && !start.trim_end().contains('\n') { '\r' } else { '\n' };
    let rows_by = |separator| {
        reader(start.as_bytes(), separator, line_end as u8)
            .into_byte_records()
            .flatten()
            .take(HEADER_WITHIN_ROWS)
    };
    let headers = SEPARATORS.into_iter().filter_map(|separator| {
        let (index, names) = rows_by(separator)
            .map(|row| names_in(&row))
            .enumerate()
            .find(|(_, names)| names.contains(&key_column))?;
        Some((separator, index, names))
    });
    let Some((separator, index, names)) =
        headers.min_by_key(|(_, index, names)| (*index, std::cmp::Reverse(names.len())))
    else {
        let widest = SEPARATORS
            .into_iter()
            .flat_map(|separator| rows_by(separator).take(5))
            .min_by_key(|row| std::cmp::Reverse(row.len()));
        let found = widest.map(|row| names_in(&row).join(", ")).unwrap_or_default();
        if found.contains('\u{FFFD}') {
            return Err(format!("it {}", NotText::Malformed(encoding)));
        }
        return Err(format!(
            "no column is named `{key_column}` (found: {found:.300}); add a header, \
             or give --key-column NAME"
        ));
    };
    if names.iter().any(|name| name.contains('\u{FFFD}')) {
        return Err(format!("its header {}", NotText::Malformed(encoding)));
    }
    let mut known = std::collections::HashSet::new();
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !known.insert(*name)) {
        return Err(format!("two columns are named `{name}`; rename one"));
    }
    // With one column there is nothing to separate, and a key may hold a comma.
    let separator = if names.len() == 1 { 0x1F } else { separator };
    let input: Box<dyn Read + Send> =
        Box::new(input.chain(io::Cursor::new(format!("{line_end}{END}{line_end}"))));
    let mut table = Table {
        reader: reader(input.take(0), separator, line_end as u8),
        names,
        separator,
        encoding,
        is_over: false,
    };
    for _ in 0..=index {
        table.record().map_err(|error| error.to_string())?;
    }
    let mut rows = std::iter::from_fn(move || table.row().transpose()).peekable();
    Ok(Box::new(std::iter::from_fn(move || match rows.next()? {
        Ok((line, Ok(fields))) if is_totals(&fields, &key_column) && rows.peek().is_none() => {
            Some(Ok((
                line,
                Err("it looks like a row of totals; delete it, or if it is an item, move it up"
                    .into()),
            )))
        }
        row => Some(row),
    })))
}

fn is_totals(fields: &Fields, key_column: &str) -> bool {
    let is_number = |text: &str| {
        text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic)
    };
    fields.get(key_column).is_some_and(|key| names_totals(key.get().trim_matches('"')))
        && fields.values().any(|value| is_number(value.get()))
}

struct Table {
    reader: Reader<io::Take<Box<dyn Read + Send>>>,
    names: Vec<String>,
    separator: u8,
    encoding: Encoding,
    is_over: bool,
}

impl Table {
    /// The record, and the line that it starts on.
    fn record(&mut self) -> io::Result<Option<(i64, ByteRecord)>> {
        self.reader.get_mut().set_limit(ROW_BYTES_MAX);
        let mut record = ByteRecord::new();
        if self.is_over || !self.reader.read_byte_record(&mut record)? {
            return Ok(None);
        }
        let end = self.reader.position();
        let text = record.as_slice();
        let breaks = text.iter().filter(|byte| **byte == b'\n').count() as u64;
        let is_unended =
            text.ends_with(&[END.as_bytes(), b"\n"].concat()) || self.reader.get_ref().limit() == 0;
        // A file with CR alone has no lines to count, only records.
        let line = (end.line() - breaks).saturating_sub(u64::from(!is_unended)).max(end.record());
        record.trim();
        Ok(Some((line as i64, record)))
    }

    fn row(&mut self) -> io::Result<Option<Row>> {
        while let Some((line, record)) = self.record()? {
            let text = record.as_slice();
            if text == END.as_bytes() {
                break;
            } else if text.ends_with(END.as_bytes()) || self.reader.get_ref().limit() == 0 {
                self.is_over = true;
                let cause = "a quote is never closed, or the row has over 2 MB; nothing from here \
                    on was read";
                return Ok(Some((line, Err(cause.into()))));
            } else if !text.is_empty() && !self.repeats_header(&record) {
                return Ok(Some((line, self.fields(&record))));
            }
        }
        Ok(None)
    }

    /// As in files that were joined, or exported page by page.
    fn repeats_header(&self, record: &ByteRecord) -> bool {
        record.len() == self.names.len()
            && record
                .iter()
                .zip(&self.names)
                .all(|(cell, name)| cell.eq_ignore_ascii_case(name.as_bytes()))
    }

    fn fields(&self, record: &ByteRecord) -> Result<Fields, String> {
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if record.len() < named {
            return Err(format!("it has {} of the header's {named} columns", record.len()));
        }
        let mut fields = Fields::new();
        for (column, cell) in record.iter().enumerate() {
            let text = self.encoding.checked(cell).map_err(|fault| format!("it {fault}"))?;
            if swallows_rows(text, self.separator, named) {
                return Err(format!(
                    "a quote is not closed, so it swallows the next {} lines",
                    text.lines().count() - 1
                ));
            }
            match self.names.get(column).filter(|name| !name.is_empty()) {
                Some(name) => {
                    drop(fields.insert(
                        name.clone(),
                        to_raw_value(text).map_err(|error| error.to_string())?,
                    ))
                }
                None if text.is_empty() => {}
                None => {
                    return Err(format!(
                        "column {} has a value but no name; a value that holds the separator needs \
                         quotes",
                        column + 1
                    ));
                }
            }
        }
        Ok(fields)
    }
}
