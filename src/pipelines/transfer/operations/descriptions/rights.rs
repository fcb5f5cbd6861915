//! `rights.csv`

use std::{collections::BTreeMap, path::Path};

use stepwell::{StepResult, suggestion};

use super::{Cells, Descriptions, dates::Dates, table};

const COLUMNS: [&str; 17] = [
    "basis",
    "status",
    "determination_date",
    "jurisdiction",
    "start_date",
    "end_date",
    "terms",
    "citation",
    "note",
    "grant_act",
    "grant_restriction",
    "grant_start_date",
    "grant_end_date",
    "grant_note",
    "doc_id_type",
    "doc_id_value",
    "doc_id_role",
];
const RESTRICTIONS: [&str; 3] = ["Allow", "Disallow", "Conditional"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Basis {
    Copyright,
    License,
    Statute,
    /// `Donor`, `Policy` or `Other`.
    Other(&'static str),
}

/// One row. On a folder, it holds for each file below.
pub(crate) struct Rights {
    pub basis: Basis,
    cells: Cells,
}

fn basis(text: &str) -> Result<Basis, String> {
    Ok(match &*text.to_lowercase() {
        "copyright" => Basis::Copyright,
        "license" | "licence" => Basis::License,
        "statute" => Basis::Statute,
        "donor" => Basis::Other("Donor"),
        "policy" => Basis::Other("Policy"),
        "other" => Basis::Other("Other"),
        _ => {
            return Err(format!(
                "the basis is {text:.40?}; write copyright, license, statute, donor, policy or other"
            ));
        }
    })
}

fn restriction(text: &str) -> Result<&'static str, String> {
    let known = RESTRICTIONS.into_iter().find(|known| known.eq_ignore_ascii_case(text));
    known.ok_or_else(|| {
        format!("the restriction is {text:.40?}; write allow, disallow or conditional")
    })
}

fn is_date(column: &str) -> bool {
    column.ends_with("_date")
}

impl Rights {
    fn of(given: &[(&str, &str)]) -> Result<Self, String> {
        let mut cells = BTreeMap::new();
        for (heading, text) in given {
            let key = table::key(heading);
            let column = COLUMNS.into_iter().find(|column| *column == key);
            let column = column.ok_or_else(|| {
                format!("there is no column {heading:.40?}; {}", suggestion(&key, COLUMNS))
            })?;
            let value = if column == "grant_restriction" { restriction(text)? } else { text };
            if cells.insert(column, value).is_some() {
                return Err(format!("it has two values for {column}"));
            }
        }
        let mut rights =
            Self { basis: basis(cells.get("basis").unwrap_or(&""))?, cells: Cells::default() };
        rights.cells.extend(cells);
        Ok(rights)
    }

    fn with_iso_dates(self, dates: &Dates) -> Result<Self, String> {
        let mut cells = Cells::default();
        for (column, text) in self.cells.iter() {
            cells.extend([(column, if is_date(column) { dates.iso(text)? } else { text.into() })]);
        }
        Ok(Self { cells, ..self })
    }

    /// Empty if it has none.
    pub fn cell(&self, column: &str) -> &str {
        self.cells.get(column).unwrap_or_default()
    }
}

pub(super) fn read(all: &mut Descriptions, file: &Path) -> StepResult<()> {
    let is_heading = |text: &str| COLUMNS.contains(&&*table::key(text));
    let mut rows = Vec::new();
    table::each_line(all, file, is_heading, |all, line| {
        rows.push((all.subject(&line.place, line.path), Rights::of(&line.cells), line.place));
    })?;
    let cells =
        rows.iter().flat_map(|(_, rights, _)| rights).flat_map(|rights| rights.cells.iter());
    let dates = Dates::like(cells.filter(|(column, _)| is_date(column)).map(|(_, text)| text));
    for (subject, rights, place) in rows {
        match (subject, rights.and_then(|rights| rights.with_iso_dates(&dates))) {
            (Some(subject), Ok(rights)) => {
                let known = &mut all.of.entry(subject).or_default().rights;
                // Most files have one, and `push` alone would make room for four.
                known.reserve_exact(usize::from(known.is_empty()));
                known.push(rights);
            }
            (_, Err(fault)) => all.faults.push(format!("{place}: {fault}")),
            (None, Ok(_)) => {}
        }
    }
    Ok(())
}
