//! How to tell the text by which a deposit is found again in Hyrax from a work's own identifiers.

pub(crate) const FIELD: &str = "identifier";
pub(crate) const PREFIX: &str = "stepwell";
pub(crate) const PID_LETTERS: usize = 20;

pub(crate) fn is_marker(text: &str) -> bool {
    let first_word = text.split_whitespace().next().and_then(|word| word.strip_prefix(PREFIX));
    first_word.is_some_and(|letters| letters.len() == PID_LETTERS)
}
