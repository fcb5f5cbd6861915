//! The tables in an xlsx, xls, ods or CSV file, as a person sees them.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek},
    path::Path,
};

use anyhow::{Result, ensure};

use super::{
    Note, Row, delimited,
    grid::{Book, TooLarge},
    header, ods, xls, xlsx, xml,
};
use crate::{
    engine::{
        csv::HEADER_WITHIN_ROWS,
        encoding::{self, Encoding},
    },
    kit::archive::Archive,
};

const BYTES_MAX: u64 = 64 << 20;

/// What stands over a column.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Heading {
    /// Its text in each row of the header, from the top down. Empty if the column has only values.
    pub parts: Vec<String>,
    /// Whether the column is.
    pub is_hidden: bool,
}

/// A header and the rows below it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Sheet {
    /// Empty for CSV.
    pub name: String,
    /// Whether it has no tab to be seen.
    pub is_hidden: bool,
    /// For each column with a heading or a value, from 0.
    pub headings: BTreeMap<u32, Heading>,
    /// In order. If no row has a known heading, these are all of them.
    pub rows: Vec<Row>,
    /// What is written around the table: titles, comments and text boxes.
    pub notes: Vec<Note>,
    /// Why it cannot be taken as one whole table: it has too many rows, say, or a second header.
    pub faults: Vec<String>,
}

/// Whether its name ends as a spreadsheet's does.
pub fn is_named_as_one(name: &Path) -> bool {
    let endings = ["xlsx", "xlsm", "xls", "ods", "csv", "tsv"];
    name.extension()
        .is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

impl Sheet {
    /// Every sheet of the file. A header is the one of the first 50 rows with the most cells that
    /// satisfy `is_heading`, with the rows next to it that belong to it. That also tells a CSV
    /// file's separator. It blocks.
    pub fn read_all(
        mut file: File,
        encoding: Encoding,
        rows_max: usize,
        is_heading: impl Fn(&str) -> bool,
    ) -> Result<Vec<Self>> {
        let mut bytes = Vec::new();
        file.rewind()?;
        (&file).take(BYTES_MAX + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= BYTES_MAX,
            "it has more than {} MB, which is the limit",
            BYTES_MAX >> 20
        );
        let mut book = Book::new(rows_max + HEADER_WITHIN_ROWS + 1);
        if infer::archive::is_zip(&bytes) {
            Archive::of(file)?;
            guarded(|| zipped(&bytes, &mut book))?;
        } else if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
            guarded(|| xls::read(&bytes, &mut book))?;
        } else {
            let text = encoding::whole(&bytes, encoding)?;
            drop(bytes);
            delimited::read(text, &mut book, &is_heading)?;
        }
        Ok(book.grids.into_iter().map(|grid| header::table(grid, rows_max, &is_heading)).collect())
    }
}

fn zipped(bytes: &[u8], book: &mut Book) -> Result<()> {
    let mut package = xml::Package::new(bytes)?;
    if package.has(ods::CONTENT) {
        ods::read(&mut package, book)
    } else {
        xlsx::read(bytes, &mut package, book)
    }
}

/// calamine panics on some damaged workbooks.
fn guarded(read: impl FnOnce() -> Result<()>) -> Result<()> {
    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(read));
    ended.unwrap_or_else(|_| Err(anyhow::anyhow!("a part of it is malformed"))).map_err(unreadable)
}

fn unreadable(error: anyhow::Error) -> anyhow::Error {
    if error.is::<TooLarge>() {
        return error;
    }
    error.context("it cannot be read as xlsx, xls or ods; it may be damaged, or have a password")
}
