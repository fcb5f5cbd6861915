//! A spreadsheet with Bulkrax's columns, as one [`Row`](super::export::Row) for each work.

mod columns;
mod line;
mod relations;

use std::{collections::HashSet, fs::File, path::Path, sync::Arc};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use stepwell::{
    kit::{
        encoding::Encoding,
        sheet::{self, Doubt, Sheet, names_totals},
    },
    text::counted,
};

use super::export::Row;
use super::export::refuse_odd_pid;
use columns::{Column, IDS, Role};
use line::{Kind, Line};
use relations::Relations;

const ROWS_MAX: usize = 500_000;

struct Table {
    rows: Vec<sheet::Row>,
    columns: Vec<Column>,
    is_workbook: bool,
    relations: Relations,
}

/// One work of a sheet. Its row is made when it is wanted, so the sheet is in memory only once.
#[derive(Clone)]
pub(crate) struct Listed {
    table: Arc<Table>,
    place: usize,
    /// The places of other rows with the same pid.
    rivals: Vec<usize>,
}

impl Listed {
    /// Of its row, as a spreadsheet program shows it.
    pub fn number(&self) -> u32 {
        self.table.rows[self.place].number
    }

    /// As JSON.
    pub fn row(&self) -> Bytes {
        let mut row = self.table.completed(self.place);
        for place in &self.rivals {
            contest(&mut row, self.table.completed(*place), self.table.rows[*place].number);
        }
        serde_json::to_vec(&row).unwrap_or_default().into()
    }

    /// Makes it a row with an error, which takes down a deposited work that any row would close.
    pub fn contested_by<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Self {
        Self { rivals: others.map(|other| other.place).collect(), ..self.clone() }
    }
}

/// The row takes on all that its rival says, since a site's rules may close a work by any field.
fn contest(row: &mut Row, rival: Row, number: u32) {
    let cause = "another row has the same pid; remove one";
    let agrees_on_access = row.access == rival.access
        && row.release == rival.release
        && row.is_deleted == rival.is_deleted;
    if agrees_on_access {
        row.faults.push((cause.into(), format!("row {number}")));
    } else {
        row.access_faults.push(format!("{cause}: row {number}"));
        row.is_deleted = false;
    }
    row.fields.extend(rival.fields);
    row.file_rights.extend(rival.file_rights);
    row.access_faults.extend(rival.access_faults);
}

pub(crate) struct Remarks {
    /// One for each row that cannot be told to be any work's.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Table {
    fn of(sheet: Sheet) -> Self {
        let columns = columns::of(&sheet);
        let is_workbook = !sheet.name.is_empty();
        let mut rows = sheet.rows;
        // Formulas are often filled down beyond the last work.
        rows.retain(|row| {
            !row.cells.is_empty() || row.doubts.values().any(|doubt| *doubt != Doubt::NoValue)
        });
        let lines = rows.iter().map(|row| Line::read(row, &columns, is_workbook));
        Self { relations: Relations::of(lines), rows, columns, is_workbook }
    }

    fn line(&self, place: usize) -> Line {
        Line::read(&self.rows[place], &self.columns, self.is_workbook)
    }

    fn completed(&self, place: usize) -> Row {
        self.relations.complete(self.line(place), &mut HashSet::new())
    }
}

/// Gives each work to `take`, after its pid. Blocks.
pub(crate) fn read(
    path: &Path,
    encoding: Encoding,
    mut take: impl FnMut(String, Listed),
) -> Result<Remarks> {
    let sheets = Sheet::read_all(File::open(path)?, encoding, ROWS_MAX, columns::is_heading)?;
    let mut problems = Vec::new();
    let mut notes = Vec::new();
    let table = Arc::new(Table::of(choose(sheets, &mut notes)?));
    ensure!(!table.rows.is_empty(), "it has a header, and lists no work");
    let mut collections = 0;
    let mut file_sets = Vec::new();
    let mut attached = HashSet::new();
    for (place, row) in table.rows.iter().enumerate() {
        let listed = Listed { table: table.clone(), place, rivals: Vec::new() };
        let line = table.line(place);
        let number = row.number;
        let is_sum = row.cells.values().next().is_some_and(names_totals)
            && line.row.files.is_empty()
            && line.row.access.is_empty()
            && line.children.is_empty()
            && line.parents.is_empty();
        match (line.kind, line.ids.first().cloned()) {
            (Kind::Collection, _) => collections += 1,
            (Kind::FileSet, _) => file_sets.push((place, number)),
            _ if is_sum => notes.push(format!("row {number} is passed over as a row of totals")),
            (Kind::Work, None) => problems.push(format!("row {number}: it has no id")),
            (Kind::Work, Some(pid)) => {
                table.relations.complete(line, &mut attached);
                match refuse_odd_pid(&pid) {
                    Ok(()) => take(pid, listed),
                    Err(error) => problems.push(format!("row {number}: {pid:.60?}: {error}")),
                }
            }
        }
    }
    for (_, number) in file_sets.iter().filter(|(place, _)| !attached.contains(place)) {
        let advice = "name its work under `parents`";
        problems.push(format!("row {number}: it is a file of no work here; {advice}"));
    }
    if !attached.is_empty() {
        let count = counted(attached.len(), "file set");
        notes.push(format!("of {count}, only the files are taken, not the descriptions"));
    }
    if collections > 0 {
        let count = counted(collections, "collection");
        notes.push(format!("it describes {count}, which the repository must have already"));
    }
    Ok(Remarks { problems, notes })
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
