//! The words in which sources say who may see a work.

use heck::ToSnakeCase;

use super::visibility::{AUTHENTICATED, OPEN, RESTRICTED};

/// In lower case, and with only their letters.
pub(super) const WORDS: [(&str, &[&str]); 3] = [
    (OPEN, &["open", "public", "openaccess"]),
    (AUTHENTICATED, &["authenticated", "registered", "institution"]),
    (RESTRICTED, &["restricted", "private", "closed", "restrictedaccess", "closedaccess"]),
];
const EMBARGO_WORDS: [&str; 3] = ["embargo", "embargoed", "embargoedaccess"];
/// How a word starts that makes a field's name sound as if it were about access.
const ACCESS_STEMS: [&str; 10] = [
    "access", "closed", "confiden", "embarg", "lease", "permiss", "priva", "release", "restrict",
    "visib",
];

pub(super) fn letters(word: &str) -> String {
    let word = word.strip_prefix("info:eu-repo/semantics/").unwrap_or(word);
    word.to_lowercase().replace([' ', '-', '_', '.'], "")
}

pub(super) fn is_embargo(word: &str) -> bool {
    EMBARGO_WORDS.contains(&letters(word).as_str())
}

/// Whether it is one of the usual words for anything but open.
pub(crate) fn is_closing(word: &str) -> bool {
    let mut closing = WORDS.iter().filter(|(visibility, _)| *visibility != OPEN);
    is_embargo(word) || closing.any(|(_, words)| words.contains(&letters(word).as_str()))
}

pub(crate) fn sounds_like_access(field: &str) -> bool {
    let is_about_access = |word: &str| {
        !word.starts_with("accession") && ACCESS_STEMS.iter().any(|stem| word.starts_with(stem))
    };
    field.to_snake_case().split('_').any(is_about_access)
}
