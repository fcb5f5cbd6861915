//! CSV as spreadsheets and people write it. The header is the first row that names the key
//! column, which also tells the separator and passes over any title above it.

use std::io;

use csv::ByteRecord;
use serde_json::value::to_raw_value;

use super::{Fields, Input, Parser, ROW_BYTES_MAX, Row};
use crate::engine::{
    csv::{HEADER_WITHIN_ROWS, Records, SEPARATORS, names_totals, swallows_rows},
    encoding::{Encoding, NotText},
};

const ENDLESS: &str =
    "a quote is never closed, or the row has over 2 MB; nothing from here on was read";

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
        if start.contains('\r') && !start.trim_end().contains('\n') { b'\r' } else { b'\n' };
    let rows_by = |separator| {
        Records::new(start.as_bytes(), separator, line_end, ROW_BYTES_MAX)
            .flatten()
            .map(|record| record.cells)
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
    let mut records = Records::new(input, separator, line_end, ROW_BYTES_MAX);
    for title_or_header in records.by_ref().take(index + 1) {
        if title_or_header.map_err(|error| error.to_string())?.is_endless {
            return Err(format!("in its header, {ENDLESS}"));
        }
    }
    let mut table = Table { records, names, separator, encoding };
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
    records: Records<Input>,
    names: Vec<String>,
    separator: u8,
    encoding: Encoding,
}

impl Table {
    fn row(&mut self) -> io::Result<Option<Row>> {
        while let Some(record) = self.records.next().transpose()? {
            let line = record.line as i64;
            if record.is_endless {
                return Ok(Some((line, Err(ENDLESS.into()))));
            }
            if !record.cells.as_slice().is_empty() && !self.repeats_header(&record.cells) {
                return Ok(Some((line, self.fields(&record.cells))));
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
                    let value = to_raw_value(text).map_err(|error| error.to_string())?;
                    fields.insert(name.clone(), value);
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
