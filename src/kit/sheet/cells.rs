//! The texts of one row. They share one string, since a sheet may have millions.

use std::ops::Range;

/// Texts by column from 0, in that order.
#[derive(Debug, Default, Clone)]
pub struct Cells {
    text: String,
    /// The limit on a file's text keeps these within `u32`.
    spans: Vec<(u32, Range<u32>)>,
}

impl Cells {
    /// The text in this column.
    pub fn get(&self, column: &u32) -> Option<&str> {
        Some(self.text_of(&self.spans[self.place_of(*column).ok()?].1))
    }

    /// Whether this column has any.
    pub fn contains_key(&self, column: &u32) -> bool {
        self.place_of(*column).is_ok()
    }

    /// Each column with its text.
    pub fn iter(&self) -> impl Iterator<Item = (&u32, &str)> {
        self.spans.iter().map(|(column, span)| (column, self.text_of(span)))
    }

    /// The columns.
    pub fn keys(&self) -> impl Iterator<Item = &u32> {
        self.iter().map(|(column, _)| column)
    }

    /// The texts.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(_, text)| text)
    }

    /// The texts, each as a string of its own.
    pub fn into_values(self) -> impl Iterator<Item = String> {
        Vec::from_iter(self.values().map(String::from)).into_iter()
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// In place of what the column had. An empty text leaves it with none.
    pub(super) fn set(&mut self, column: u32, text: &str) {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        let span = (column, start..self.text.len() as u32);
        match (self.place_of(column), text.is_empty()) {
            (Ok(place), false) => self.spans[place] = span,
            (Ok(place), true) => drop(self.spans.remove(place)),
            (Err(place), false) => self.spans.insert(place, span),
            (Err(_), true) => {}
        }
    }

    /// By a copy, since shrinking in place leaves gaps that are too small for any later use.
    pub(super) fn shrink_to_fit(&mut self) {
        *self = self.clone();
    }

    fn place_of(&self, column: u32) -> Result<usize, usize> {
        self.spans.binary_search_by_key(&column, |(column, _)| *column)
    }

    fn text_of(&self, span: &Range<u32>) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }
}
