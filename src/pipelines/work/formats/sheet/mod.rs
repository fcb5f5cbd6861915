//! A spreadsheet with Bulkrax's columns, as one [`Row`](super::export::Row) for each work.

mod columns;
mod line;
mod relations;

use std::{collections::HashSet, path::Path};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use stepwell::{
    kit::{
        encoding::Encoding,
        sheet::{Doubt, Sheet, names_totals},
    },
    text::counted,
};

use super::export::refuse_odd_pid;
use columns::{IDS, Role};
use line::{Kind, Line};
use relations::Relations;

const ROWS_MAX: usize = 500_000;

/// One work of a sheet.
pub(crate) struct Listed {
    pub pid: String,
    /// Of its row, as a spreadsheet program shows it.
    pub number: u32,
    /// As JSON, which takes far less memory.
    pub row: Bytes,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub works: Vec<Listed>,
    /// One for each row that cannot be told to be any work's.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

/// Blocks.
pub(crate) fn read(path: &Path, encoding: Encoding) -> Result<Listing> {
    let file = std::fs::File::open(path)?;
    let mut listing = Listing::default();
    let sheets = Sheet::read_all(file, encoding, ROWS_MAX, columns::is_heading)?;
    let mut sheet = choose(sheets, &mut listing.notes)?;
    let columns = columns::of(&sheet);
    // Formulas are often filled down beyond the last work.
    sheet.rows.retain(|row| {
        !row.cells.is_empty() || row.doubts.values().any(|doubt| *doubt != Doubt::NoValue)
    });
    let is_workbook = !sheet.name.is_empty();
    let mut relations = Relations::default();
    for row in &sheet.rows {
        relations.add(Line::read(row, &columns, is_workbook));
    }

    let mut json = Vec::new();
    let mut collections = 0;
    let mut file_sets = Vec::new();
    let mut attached = HashSet::new();
    for (place, row) in sheet.rows.into_iter().enumerate() {
        let line = Line::read(&row, &columns, is_workbook);
        let number = row.number;
        let is_sum = row.cells.values().next().is_some_and(names_totals)
            && line.row.files.is_empty()
            && line.row.access.is_empty();
        match (line.kind, line.ids.first().cloned()) {
            (Kind::Collection, _) => collections += 1,
            (Kind::FileSet, _) => file_sets.push((place, number)),
            _ if is_sum => {
                listing.notes.push(format!("row {number} is passed over as a row of totals"));
            }
            (Kind::Work, None) => listing.problems.push(format!("row {number}: it has no id")),
            (Kind::Work, Some(pid)) => match refuse_odd_pid(&pid) {
                Err(error) => listing.problems.push(format!("row {number}: {pid:.60?}: {error}")),
                Ok(()) => {
                    json.clear();
                    serde_json::to_writer(&mut json, &relations.complete(line, &mut attached))?;
                    listing.works.push(Listed { pid, number, row: Bytes::copy_from_slice(&json) });
                }
            },
        }
    }
    for (_, number) in file_sets.iter().filter(|(place, _)| !attached.contains(place)) {
        let advice = "name its work under `parents`";
        listing.problems.push(format!("row {number}: it is a file of no work here; {advice}"));
    }
    if !attached.is_empty() {
        let count = counted(attached.len(), "file set");
        listing.notes.push(format!("of {count}, only the files are taken, not the descriptions"));
    }
    if collections > 0 {
        let count = counted(collections, "collection");
        listing.notes.push(format!("it describes {count}, which the repository must have already"));
    }
    ensure!(listing.works.len() + listing.problems.len() > 0, "it lists no work");
    Ok(listing)
}

/// The one sheet, of those that show, that lists works.
fn choose(sheets: Vec<Sheet>, notes: &mut Vec<String>) -> Result<Sheet> {
    let lists_works = |sheet: &Sheet| {
        !sheet.is_hidden && columns::of(sheet).iter().any(|column| column.role == Role::Id)
    };
    let (mut lists, others): (Vec<Sheet>, Vec<Sheet>) = sheets.into_iter().partition(lists_works);
    lists.sort_by_key(|sheet| !sheet.rows.is_empty());
    let Some(chosen) = lists.pop() else {
        bail!("it has no column that names each work; head one with any of: {}", IDS.join(", "));
    };
    if let Some(other) = lists.last().filter(|other| !other.rows.is_empty()) {
        bail!(
            "the sheets {:.60?} and {:.60?} both list works; put them on one, or each in a file",
            other.name,
            chosen.name
        );
    }
    ensure!(chosen.faults.is_empty(), chosen.faults.join("; "));
    let unread = others.iter().filter(|other| !other.rows.is_empty());
    notes.extend(unread.map(|other| format!("the sheet {:.60?} is ignored", other.name)));
    Ok(chosen)
}
