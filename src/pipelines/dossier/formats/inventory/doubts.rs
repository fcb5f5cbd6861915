//! What keeps a row from being taken at its word.

use stepwell::kit::sheet::{Doubt, Row};

use super::{
    columns::Column,
    facts::{Facts, Judgement, is_no, is_yes},
    table::Table,
    wording,
};

impl Table {
    /// The first cell that counts, and whose value is not known.
    pub fn unknown_value(&self, row: &Row) -> Option<String> {
        if row.is_shifted {
            return Some(
                "it has more cells than the header; put quotes around a value that holds the \
                 separator"
                    .into(),
            );
        }
        let counts = |(position, doubt): &(&u32, &Doubt)| match (self.known.get(position), doubt) {
            (_, Doubt::SwallowsRows) => true,
            (None, _) => false,
            // Its heading is merged in the same way.
            (Some(column), Doubt::MergedWith(first)) if self.known.get(first) == Some(column) => {
                false
            }
            (Some(column), _) => column.decides() || self.positions.get(column) == Some(position),
        };
        row.doubts
            .iter()
            .find(counts)
            .map(|(position, doubt)| format!("cell {} {doubt}", row.cell_name(*position)))
    }

    /// Formulas are often filled down beyond the last document.
    pub fn is_blank(&self, row: &Row) -> bool {
        let is_id = |position| self.known.get(position) == Some(&Column::Id);
        !row.doubts.keys().any(is_id)
            && row.cells.keys().all(|position| row.doubts.get(position) == Some(&Doubt::NoValue))
    }

    /// Why a person might not take a row for public, though its `facts` say that it is.
    pub fn doubt_about_public(&self, row: &Row, facts: &Facts) -> Option<String> {
        let judgement = *self.positions.get(&Column::Judgement)?;
        let makes_public = format!("cell {} makes it public", row.cell_name(judgement));
        if row.is_hidden {
            return Some(format!(
                "{makes_public}, but the row is hidden; show it, as by clearing the filter, \
                 or delete it"
            ));
        }
        if self.sheet.headings.get(&judgement).is_some_and(|heading| heading.is_hidden) {
            return Some(format!("{makes_public}, but its column is hidden; show it"));
        }
        let is_essential =
            |column: &Column| column.decides() || [Column::Id, Column::Name].contains(column);
        if let Some(position) =
            row.struck.iter().find(|position| self.known.get(position).is_some_and(is_essential))
        {
            return Some(format!(
                "cell {} is struck through; write what is meant in plain text",
                row.cell_name(*position)
            ));
        }
        if let Some((position, _)) = row.cells.iter().find(|(_, text)| holds_another_row(text)) {
            return Some(format!("cell {} {}", row.cell_name(*position), Doubt::SwallowsRows));
        }
        let has_answer =
            row.cells.keys().any(|position| self.known.get(position) == Some(&Column::Suspended));
        let dissents = |(position, text): &(&u32, &str)| match self.known.get(position) {
            Some(Column::Remark | Column::Grounds)
                if !has_answer && wording::mentions_suspension(text) =>
            {
                true
            }
            // An old suspension may linger in a name. The column for it has the last word.
            Some(Column::Name) | None if wording::says_suspended(text) => !has_answer,
            Some(Column::Name) => wording::has_closing_aside(text),
            Some(Column::Suspended) => !is_no(text),
            Some(Column::Judgement) => {
                Judgement::named(text) != Some(facts.judgement) && !is_yes(text)
            }
            Some(Column::Remark | Column::Grounds) => wording::closes(text),
            _ => false,
        };
        let (position, text) = row.cells.iter().find(dissents)?;
        Some(format!(
            "{makes_public}, but cell {} says {text:.40?}; make them agree",
            row.cell_name(*position)
        ))
    }
}

/// Two stray quotes anywhere in a CSV file make one valid cell of the rows between them.
fn holds_another_row(text: &str) -> bool {
    let mut fields =
        text.lines().skip(1).flat_map(|line| line.split([',', ';', '\t', '|']).skip(1));
    fields.any(|field| Judgement::named(field).is_some())
}
