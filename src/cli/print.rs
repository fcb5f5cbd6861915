//! Text, tables and JSON. Keys and errors are other people's text, so none of it may steer the
//! terminal.

use std::{fmt::Display, io::Write};

use anyhow::Result;
use chrono::{DateTime, Local, Utc};
use comfy_table::presets;
use serde::Serialize;

use crate::engine::{
    store::times,
    text::{harmless, plain},
};

/// Prints lines on standard output, with control characters made harmless.
pub fn say(text: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{}", harmless(&text.to_string()))?)
}

/// Like [`say`], for text that need not end with a line.
pub(super) fn say_part(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    write!(stdout, "{}", harmless(text))?;
    Ok(stdout.flush()?)
}

/// Prints a value as JSON on standard output.
pub fn say_json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Prints rows as CSV that is safe to open in a spreadsheet.
pub fn say_csv<Row: IntoIterator<Item: AsRef<str>>>(
    rows: impl IntoIterator<Item = Row>,
) -> Result<()> {
    Ok(write!(
        std::io::stdout().lock(),
        "{}",
        harmless(&String::from_utf8(crate::engine::csv::lines(rows)?)?)
    )?)
}

/// Prints a JSON array one element at a time, so that it need not fit in memory.
#[derive(Default)]
pub struct JsonList {
    has_begun: bool,
}

impl JsonList {
    /// Prints the next element.
    pub fn push(&mut self, value: &impl Serialize) -> Result<()> {
        let before = if std::mem::replace(&mut self.has_begun, true) { "," } else { "[" };
        Ok(write!(std::io::stdout().lock(), "{before}\n{}", serde_json::to_string(value)?)?)
    }

    /// Closes the array.
    pub fn end(self) -> Result<()> {
        say(if self.has_begun { "\n]" } else { "[]" })
    }
}

/// Like [`say`], on standard error.
pub(super) fn tell(text: impl Display) {
    let _ = writeln!(std::io::stderr().lock(), "{}", harmless(&text.to_string()));
}

/// Like [`say_part`], on standard error.
pub(super) fn tell_part(text: &str) {
    let _ = write!(std::io::stderr().lock(), "{}", harmless(text));
}

pub(super) fn indented(text: &str, by: usize) -> String {
    text.lines().map(|line| format!("{:by$}{line}", "")).collect::<Vec<_>>().join("\n")
}

/// Columns, lined up.
pub fn table<Row: IntoIterator<Item = String>>(
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header);
    }
    for row in rows {
        table.add_row(row.into_iter().map(|cell| plain(&cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

pub(super) fn local_time(time: DateTime<Utc>) -> String {
    if [DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC].contains(&time) {
        return times::text(time);
    }
    time.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}
