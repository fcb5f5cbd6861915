//! A dossier's inventory: one row for each document. This module does no I/O but read the file.

mod columns;
mod dates;
mod facts;

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use stepwell::{cli::counted, kit::sheet::Sheet};

use columns::Column;
use dates::Dates;
use facts::Reading;
pub(super) use facts::{Facts, Judgement};

const DOCUMENTS_MAX: usize = 50_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Inventory {
    pub prefix: String,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub sheet_row: u32,
    pub number: String,
    pub facts: Facts,
}

/// An inventory may be used only if there are no `errors`.
#[derive(Default)]
pub(super) struct Findings {
    pub errors: Vec<(u32, String)>,
    pub notes: Vec<String>,
}

fn sheet(file: File) -> Result<(Sheet, BTreeMap<Column, u32>)> {
    let sheet = Sheet::read(file, DOCUMENTS_MAX, |heading| Column::headed(heading).is_some())?;
    // From the right, so that the leftmost wins.
    let columns =
        sheet.header.cells.iter().rev().filter_map(|(place, heading)| Some((Column::headed(heading)?, *place)));
    let mut places = BTreeMap::new();
    places.extend(columns);
    Ok((sheet, places))
}

/// Whether a spreadsheet is an inventory, and not one of the documents.
pub(super) fn is_one(file: File) -> bool {
    sheet(file)
        .is_ok_and(|(_, places)| Column::REQUIRED.iter().filter(|(column, _)| places.contains_key(column)).count() > 2)
}

impl Inventory {
    pub fn read(file: File, prefix: String) -> Result<(Self, Findings)> {
        let (sheet, places) = sheet(file)?;
        let missing: Vec<&str> =
            Column::REQUIRED.iter().filter(|(column, _)| !places.contains_key(column)).map(|(_, name)| *name).collect();
        ensure!(missing.is_empty(), "its first sheet has no column headed {}", missing.join(", and none headed "));
        ensure!(!sheet.rows.is_empty(), "it has no rows below its header");
        let dates =
            Dates::of_column(sheet.rows.iter().filter_map(|row| Some(&**row.cells.get(places.get(&Column::Date)?)?)));
        let headed =
            Vec::from_iter(sheet.header.cells.iter().filter_map(|(place, text)| Some((*place, Column::headed(text)?))));

        let (mut rows, mut findings, mut seen, mut unjudged) =
            (Vec::new(), Findings::default(), HashMap::new(), Vec::new());
        for row in &sheet.rows {
            let cells = places.iter().filter_map(|(column, place)| Some((*column, &**row.cells.get(place)?))).collect();
            let mut reading = Reading { cells, errors: Vec::new() };
            let (number, facts) = reading.facts(&prefix, &dates);
            for (place, column) in &headed {
                row.cells.get(place).into_iter().for_each(|text| reading.refuse_dissent(&facts, *column, text));
            }
            if row.is_shifted {
                reading.errors = vec![
                    "it has more cells than the header; put quotes around a value that holds the separator".into(),
                ];
            } else if let Some(first) = seen.insert(number.to_lowercase(), row.number).filter(|_| !facts.id.is_empty())
            {
                reading.errors.push(format!("row {first} has the document number {number:.80} too"));
            }
            if Judgement::named(reading.text(Column::Judgement)).is_none() {
                unjudged.push((row.number, reading.text(Column::Judgement)));
            }
            findings.errors.extend(reading.errors.into_iter().map(|error| (row.number, error)));
            rows.push(Row { sheet_row: row.number, number, facts });
        }
        findings.notes.extend(unjudged.first().map(|(row, text)| {
            format!(
                "{} with no known judgement will not be public, such as row {row}: {text:.40?}",
                counted(unjudged.len(), "row")
            )
        }));
        resolve_references(&mut rows);
        Ok((Self { prefix, rows }, findings))
    }
}

fn resolve_references(rows: &mut [Row]) {
    let short = |matter: &str, id: &str| format!("{matter}-{id}").to_lowercase();
    let numbers: HashMap<_, _> =
        rows.iter().map(|row| (short(&row.facts.matter, &row.facts.id), row.number.clone())).collect();
    for Row { facts, .. } in rows {
        let target =
            |name: &String| numbers.get(&short(&facts.matter, name)).or(numbers.get(&name.to_lowercase())).cloned();
        facts.refers_to = facts.refers_to.iter().filter_map(target).collect();
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const HEADER: &str = "id,beoordeling,opgeschort,matter,document,grond,datum,familie,zaak,opmerking,gerelateerd id";
    const CELL: &str = "|openbaar|ja|[0-9a.-]{1,4}|[0-9]{1,4}[-/T. ][0-9a-zé]{1,4}[-/ ][0-9]{1,5}( 1:00 PM)?|5.1.2.?.|http.{0,9}|.{0,6}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn fuzz_inventories(rows in prop::collection::vec(prop::collection::vec(CELL, 11), 1..4)) {
            let mut writer = csv::Writer::from_writer(tempfile::tempfile().unwrap());
            writer.write_record(HEADER.split(',')).unwrap();
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let Ok((inventory, _)) = Inventory::read(writer.into_inner().unwrap(), "p".into()) else { return Ok(()) };
            for row in inventory.rows.iter().filter(|row| row.facts.why_closed().is_none()) {
                let cells = &rows[row.sheet_row as usize - 2];
                prop_assert!(cells[1] == "openbaar" && cells[2] != "ja");
            }
        }
    }
}
