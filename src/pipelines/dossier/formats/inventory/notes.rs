//! What is written around the table, and may close a document that its row makes public.

use std::collections::{BTreeSet, HashSet};

use stepwell::kit::sheet::Note;

use super::{
    Findings, Row,
    table::{Table, listed},
    wording,
};

/// The rows that are public by their cells.
struct PublicRows<'a> {
    numbers: BTreeSet<u32>,
    ids: HashSet<&'a str>,
}

impl PublicRows<'_> {
    /// As against a legend, which has the same words and names no document.
    fn has_one_suspended_by(&self, text: &str) -> bool {
        let is_separator = |c: char| !c.is_alphanumeric() && !".-".contains(c);
        let is_id =
            |word: &str| self.ids.contains(word.trim_end_matches(".pdf").trim_matches(['.', '-']));
        let names_one = text.to_lowercase().split(is_separator).any(is_id);
        wording::mentions_suspension(text) && (names_one || wording::points_at_rows(text))
    }
}

impl Table {
    fn is_contradicted_by(&self, note: &Note, public: &PublicRows) -> bool {
        let Some((number, position)) = note.comments_on else {
            return wording::mentions_closing(&note.text);
        };
        if self.sheet.rows.binary_search_by_key(&number, |row| row.number).is_ok() {
            return public.numbers.contains(&number) && wording::has_reservation(&note.text);
        }
        // A template explains on these headings what may be filled in.
        if self.known.get(&position).is_some_and(|column| column.decides()) {
            return public.has_one_suspended_by(&note.text);
        }
        wording::mentions_closing(&note.text)
    }

    /// Names the comments and text boxes, since none is read as a value.
    ///
    /// Refuses titles, comments, text boxes and lines on other sheets that seem to close a public
    /// row.
    pub fn account_for_notes(&self, rows: &[Row], findings: &mut Findings) {
        let asides = self.sheet.notes.iter().filter(|note| !note.is_title);
        let quoted = |note: &Note| format!("{} ({:.60?})", note.name, note.text.trim());
        findings.notes.extend(listed("these are ignored", asides.map(quoted).collect()));

        let public_rows = || rows.iter().filter(|row| row.facts.why_closed().is_none());
        let public = PublicRows {
            numbers: public_rows().map(|row| row.sheet_row).collect(),
            ids: public_rows().map(|row| row.facts.id.as_str()).collect(),
        };
        if public.numbers.is_empty() {
            return;
        }
        let mut refuse = |name: &str, text: &str| {
            let advice = "if that closes a document, say so under Beoordeling or Opgeschort; then \
                delete it, or word it otherwise";
            findings.errors.push((0, format!("{name} says {:.80?}; {advice}", text.trim())));
        };
        for note in self.sheet.notes.iter().filter(|note| self.is_contradicted_by(note, &public)) {
            refuse(&note.name, &note.text);
        }
        for sheet in &self.other_sheets {
            for note in sheet.notes.iter().filter(|note| public.has_one_suspended_by(&note.text)) {
                refuse(&format!("on the sheet {:.60?}, {}", sheet.name, note.name), &note.text);
            }
            for row in &sheet.rows {
                let line = Vec::from_iter(row.cells.values()).join(" ");
                if public.has_one_suspended_by(&line) {
                    refuse(&format!("on the sheet {:.60?}, row {}", sheet.name, row.number), &line);
                }
            }
        }
    }
}
