//! A dossier's inventory: one row for each document. This module does no I/O but read the file.

mod columns;
mod dates;
mod doubts;
mod facts;
mod lookalikes;
mod notes;
mod table;
mod wording;

use std::{collections::HashMap, fs::File};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use stepwell::{
    kit::{encoding::Encoding, sheet::names_totals},
    text::counted,
};

use columns::Column;
pub(crate) use dates::Dates;
use facts::Reading;
pub(crate) use facts::{Facts, Judgement, ground};
use table::Table;

#[derive(Serialize, Deserialize)]
pub(crate) struct Inventory {
    pub prefix: String,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    pub sheet_row: u32,
    pub number: String,
    pub facts: Facts,
}

/// An inventory may be used only if there are no `errors`.
#[derive(Default)]
pub(crate) struct Findings {
    pub errors: Vec<(u32, String)>,
    pub notes: Vec<String>,
}

/// Whether a spreadsheet is an inventory, and not one of the documents.
pub(crate) fn is_one(file: File, encoding: Encoding) -> Result<bool> {
    Ok(Table::all(file, encoding)?.iter().any(|table| table.missing().len() < 2))
}

/// One note for all the rows of a kind, with the first as an example.
fn note(rows: &[String], what: &str) -> Option<String> {
    rows.first().map(|first| format!("{} {what}, such as {first}", counted(rows.len(), "row")))
}

impl Inventory {
    pub fn read(file: File, encoding: Encoding, prefix: String) -> Result<(Self, Findings)> {
        let mut findings = Findings::default();
        let table = Table::choose(Table::all(file, encoding)?, &mut findings)?;
        table.account_for_columns(&mut findings);
        let Table { sheet, positions, .. } = &table;
        let dates = Dates::of_column(
            sheet.rows.iter().filter_map(|row| row.cells.get(positions.get(&Column::Date)?)),
        );

        // As a data frame writes a column of whole numbers that has a gap.
        let id_position = positions.get(&Column::Id);
        let mut ids = sheet.rows.iter().filter_map(|row| row.cells.get(id_position?));
        let are_ids_floats = ids.all(|id| whole_part(id).is_some());

        let mut rows = Vec::new();
        let mut seen = HashMap::new();
        let mut unjudged = Vec::new();
        let mut hidden = Vec::new();
        for row in sheet.rows.iter().filter(|row| !table.is_blank(row)) {
            let cells = positions
                .iter()
                .filter_map(|(column, position)| Some((*column, row.cells.get(position)?)))
                .collect();
            let mut reading = Reading { cells, errors: Vec::new() };
            if are_ids_floats && let Some(id) = whole_part(reading.text(Column::Id)) {
                reading.cells.insert(Column::Id, id);
            }
            let judgement = reading.text(Column::Judgement);
            if judgement.is_empty() && names_totals(reading.text(Column::Id)) {
                findings
                    .notes
                    .push(format!("row {} is passed over as a row of totals", row.number));
                continue;
            }
            let (number, facts) = reading.facts(&prefix, &dates);
            if reading.errors.is_empty() && facts.why_closed().is_none() {
                reading.errors.extend(table.doubt_about_public(row, &facts));
            }
            if let Some(unknown) = table.unknown_value(row) {
                reading.errors = vec![unknown];
            } else if let Some(first) =
                seen.insert(number.to_lowercase(), row.number).filter(|_| !facts.id.is_empty())
            {
                reading
                    .errors
                    .push(format!("row {first} has the document number {number:.80} too"));
            }
            if Judgement::named(judgement).is_none() {
                unjudged.push(format!("row {}: {judgement:.40?}", row.number));
            }
            if row.is_hidden {
                hidden.push(format!("row {}", row.number));
            }
            findings.errors.extend(reading.errors.into_iter().map(|error| (row.number, error)));
            rows.push(Row { sheet_row: row.number, number, facts });
        }
        ensure!(!rows.is_empty(), "it has no rows below its header");
        findings.notes.extend(dates.doubt.clone());
        table.account_for_notes(&rows, &mut findings);
        findings.notes.extend(note(&unjudged, "with no known judgement will not be public"));
        findings.notes.extend(note(&hidden, "that the sheet hides will be listed, with no file"));
        resolve_references(&mut rows);
        Ok((Self { prefix, rows }, findings))
    }
}

/// `1001` of `1001.0`.
fn whole_part(text: &str) -> Option<&str> {
    text.strip_suffix(".0").filter(|whole| whole.bytes().all(|byte| byte.is_ascii_digit()))
}

fn resolve_references(rows: &mut [Row]) {
    let short = |matter: &str, id: &str| format!("{matter}-{id}").to_lowercase();
    let numbers: HashMap<_, _> = rows
        .iter()
        .map(|row| (short(&row.facts.matter, &row.facts.id), row.number.clone()))
        .collect();
    for Row { facts, .. } in rows {
        let target = |name: &String| {
            numbers.get(&short(&facts.matter, name)).or(numbers.get(&name.to_lowercase())).cloned()
        };
        facts.refers_to = facts.refers_to.iter().filter_map(target).collect();
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const HEADER: &str = "id,beoordeling,opgeschort,matter,document,grond,datum,familie,zaak,opmerking,gerelateerd id";
    const CELL: &str = "|openbaar|ja|[0-9a.-]{1,4}|[0-9]{1,4}[-/T. ][0-9a-zé]{1,4}[-/ ][0-9]{1,5}( \
        1:00 PM)?|5.1.2.?.|http.{0,9}|.{0,6}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None,
            ..Default::default() })]
        #[test]
        fn fuzz_inventories(rows in prop::collection::vec(prop::collection::vec(CELL, 11), 1..4)) {
            let mut writer = csv::Writer::from_writer(tempfile::tempfile().unwrap());
            writer.write_record(HEADER.split(',')).unwrap();
            for row in rows.iter() { writer.write_record(row).unwrap(); }
            let Ok((inventory, _)) = Inventory::read(writer.into_inner().unwrap(),
                Encoding::default(), "p".into()) else { return Ok(()) };
            for row in inventory.rows.iter().filter(|row| row.facts.why_closed().is_none()) {
                let cells = &rows[row.sheet_row as usize - 2];
                prop_assert!(cells[1] == "openbaar" && cells[2] != "ja");
            }
        }
    }
}
