//! Which sheet is the inventory, which of its columns are read, and what may be left unread.

use std::{collections::BTreeMap, fs::File};

use anyhow::{Result, bail, ensure};
use stepwell::kit::{
    encoding::Encoding,
    sheet::{Heading, Sheet, column_name},
};

use super::{
    Findings,
    columns::{Column, letters},
    facts::{Judgement, is_yes},
    lookalikes, wording,
};

const DOCUMENTS_MAX: usize = 50_000;
const NAMED_MAX: usize = 30;

pub(super) struct Table {
    pub sheet: Sheet,
    /// What each known column is, by its position.
    pub known: BTreeMap<u32, Column>,
    /// The position that is read for each.
    pub positions: BTreeMap<Column, u32>,
    /// Those that show beside it.
    pub other_sheets: Vec<Sheet>,
}

/// What the headings in several rows mean together, and whether it takes that from a heading over a
/// group.
fn meaning(heading: &Heading) -> Option<(Column, bool)> {
    let (lowest, groups) = heading.parts.split_last()?;
    // `Thread` over `ID` is the thread, but `Document` over `ID` is the ID.
    let joined = groups.last().and_then(|group| Column::headed(&format!("{group} {lowest}")));
    let own = joined.filter(|column| *column != Column::Name).or(Column::headed(lowest));
    let inherited = || groups.iter().rev().find_map(|group| Column::headed(group));
    let column = own.or_else(inherited)?;
    let is_more_than_that = match column {
        Column::Suspended => false,
        _ if heading.parts.iter().any(|part| lookalikes::names_suspension(part)) => true,
        Column::Judgement => false,
        _ => own.is_none() && lookalikes::names_judgement(lowest),
    };
    (!is_more_than_that).then_some((column, own.is_none()))
}

fn label(position: u32, heading: &Heading) -> String {
    let text = if heading.parts.is_empty() {
        "no heading".into()
    } else {
        format!("{:.60?}", heading.parts.join(" "))
    };
    format!("{} ({text}{})", column_name(position), if heading.is_hidden { ", hidden" } else { "" })
}

pub(super) fn listed(what: &str, mut names: Vec<String>) -> Option<String> {
    if names.len() > NAMED_MAX {
        let more = names.split_off(NAMED_MAX).len();
        names.push(format!("and {more} more"));
    }
    (!names.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
}

impl Table {
    pub fn all(file: File, encoding: Encoding) -> Result<Vec<Self>> {
        let sheets = Sheet::read_all(file, encoding, DOCUMENTS_MAX, |heading| {
            Column::headed(heading).is_some()
        })?;
        Ok(sheets.into_iter().map(Self::of).collect())
    }

    /// Of several columns for one thing, one that shows counts first, then one with its own
    /// heading, then the leftmost.
    fn of(sheet: Sheet) -> Self {
        let mut known = BTreeMap::new();
        let mut ranked = Vec::new();
        for (position, heading) in &sheet.headings {
            let Some((column, is_inherited)) = meaning(heading) else { continue };
            known.insert(*position, column);
            // Remarks are shown to the public, which their author did not expect of hidden ones.
            if !(heading.is_hidden && column == Column::Remark) {
                ranked.push((heading.is_hidden, is_inherited, *position, column));
            }
        }
        ranked.sort();
        let mut positions = BTreeMap::new();
        for (.., position, column) in ranked {
            positions.entry(column).or_insert(position);
        }
        Self { sheet, known, positions, other_sheets: Vec::new() }
    }

    pub fn missing(&self) -> Vec<&'static str> {
        Column::REQUIRED
            .iter()
            .filter(|(column, _)| !self.positions.contains_key(column))
            .map(|(_, name)| *name)
            .collect()
    }

    /// Whether, beside the inventory, it might close some of its documents. A list of choices for a
    /// column does not.
    fn may_decide(&self) -> bool {
        let is_deciding = |position: &u32| match self.known.get(position) {
            Some(column) => column.decides(),
            None => self.lookalike(*position).is_some(),
        };
        // A legend describes its words under `Omschrijving` too.
        let is_of_names = |position: &u32| {
            let parts = self.sheet.headings.get(position).into_iter().flat_map(|one| &one.parts);
            !parts.map(|part| letters(part)).any(|part| part == "omschrijving")
        };
        let names_documents = self.positions.contains_key(&Column::Id)
            || self.positions.get(&Column::Name).is_some_and(is_of_names);
        let is_named_so =
            lookalikes::names_suspension(&self.sheet.name) || wording::closes(&self.sheet.name);
        !self.sheet.rows.is_empty()
            && (is_named_so || (names_documents && self.sheet.headings.keys().any(is_deciding)))
    }

    /// The one sheet, of those that show, that lists the documents.
    pub fn choose(tables: Vec<Self>, findings: &mut Findings) -> Result<Self> {
        let (hidden, mut shown): (Vec<Self>, Vec<Self>) =
            tables.into_iter().partition(|table| table.sheet.is_hidden);
        let rank = |table: &Self| (table.missing().len(), table.sheet.rows.is_empty());
        let best = (0..shown.len()).min_by_key(|position| rank(&shown[*position]));
        let chosen =
            best.map_or_else(|| Self::of(Sheet::default()), |position| shown.remove(position));
        let missing = chosen.missing();
        if let Some(other) =
            hidden.iter().find(|other| !missing.is_empty() && other.missing().is_empty())
        {
            bail!(
                "only the hidden sheet {:.60?} has the columns of an inventory; show it",
                other.sheet.name
            );
        }
        ensure!(
            missing.is_empty(),
            "it has no column headed {}",
            missing.join(", and none headed ")
        );
        ensure!(chosen.sheet.faults.is_empty(), chosen.sheet.faults.join("; "));
        // As after a sort that took the header along.
        let over_judgement = chosen
            .positions
            .get(&Column::Judgement)
            .and_then(|position| chosen.sheet.headings.get(position));
        if over_judgement.is_some_and(|heading| {
            heading.parts.iter().any(|part| Judgement::named(part).is_some())
        }) {
            bail!("it has a document above its header; move the header to the top");
        }
        if let Some(other) = shown.iter().find(|other| other.may_decide()) {
            bail!(
                "the sheets {:.60?} and {:.60?} both seem to say which documents are public; \
                 put all of that on one sheet",
                chosen.sheet.name,
                other.sheet.name
            );
        }
        let unread = shown.iter().chain(&hidden).filter(|other| !other.sheet.rows.is_empty());
        let name = |other: &Self| {
            format!(
                "{:.60?}{}",
                other.sheet.name,
                if other.sheet.is_hidden { " (hidden)" } else { "" }
            )
        };
        findings.notes.extend(listed("these sheets are ignored", unread.map(name).collect()));
        Ok(Self { other_sheets: shown.into_iter().map(|other| other.sheet).collect(), ..chosen })
    }

    /// Why a column that is not read seems to decide what is public.
    fn lookalike(&self, position: u32) -> Option<String> {
        let parts = &self.sheet.headings.get(&position)?.parts;
        let mut filled =
            self.sheet.rows.iter().filter(|row| {
                row.cells.contains_key(&position) || row.doubts.contains_key(&position)
            });
        let is_named_so =
            |part: &String| lookalikes::names_judgement(part) || lookalikes::names_suspension(part);
        if !self.known.contains_key(&position)
            && (parts.iter().any(is_named_so) || is_named_so(&parts.join(" ")))
        {
            return filled
                .next()
                .map(|row| format!("it has a value in cell {}", row.cell_name(position)));
        }
        // Marks under no heading may belong to one that stands too far above to be found.
        let is_mark = |text: &str| {
            parts.is_empty() && text != "1" && (is_yes(text) || text.eq_ignore_ascii_case("x"))
        };
        filled.find_map(|row| {
            let text =
                row.cells.get(&position).filter(|text| wording::decides(text) || is_mark(text))?;
            Some(format!("cell {} says {text:.40?}", row.cell_name(position)))
        })
    }

    /// Names the columns that are ignored or hidden, and refuses those that should not be ignored.
    pub fn account_for_columns(&self, findings: &mut Findings) {
        let mut ignored = Vec::new();
        let mut hidden = Vec::new();
        for (position, heading) in &self.sheet.headings {
            let label = label(*position, heading);
            // A second judgement or suspension is compared with the first, row by row.
            let is_read =
                |column: &Column| column.decides() || self.positions.get(column) == Some(position);
            if self.known.get(position).is_some_and(is_read) {
                if heading.is_hidden {
                    hidden.push(label);
                }
            } else if let Some(sign) = self.lookalike(*position) {
                let advice = "put what it says under Beoordeling or Opgeschort, and delete it";
                let error = format!(
                    "column {label} looks like a judgement or a suspension, and {sign}; {advice}"
                );
                findings.errors.push((0, error));
            } else {
                ignored.push(label);
            }
        }
        findings.notes.extend(listed("these columns are ignored", ignored));
        findings.notes.extend(listed("these columns are read though they are hidden", hidden));
    }
}
