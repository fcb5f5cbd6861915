//! From a text to the terms by which it is found. A change here needs a numbered migration that
//! sets every `terms` to null.

use std::{collections::BTreeSet, ops::Range};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::stems::stem;

const TERM_CHARS_MAX: usize = 64;
const MARK_DIGITS_MAX: usize = 3;
/// With fewer, digits that follow belong to the word, as in `A4` or `CO2`.
const MARKED_WORD_CHARS_MIN: usize = 3;
/// No phrase reaches across it.
const BREAK: &str = "|";

/// A hyphen may join or part two words, and digits against a word may be a footnote mark. A text is
/// read in each of these ways, and is found by any of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Parted,
    /// Without footnote marks, and with words whole that a line's end has broken.
    Mended,
    /// The same, with every hyphen between letters left out, and the signs in `B.V.` and `nota's`.
    Joined,
}

pub(super) const READINGS: [Reading; 3] = [Reading::Parted, Reading::Mended, Reading::Joined];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letters,
    Digits,
    Raised,
}

#[derive(Clone)]
pub(super) struct Word {
    pub span: Range<usize>,
    /// In lower case, with no accents.
    pub plain: String,
    /// Its stem.
    pub term: String,
    class: Class,
}

pub(crate) fn is_raised(c: char) -> bool {
    matches!(c, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹')
}

fn is_hyphen(c: char) -> bool {
    matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{2043}' | '¬')
}

/// It stands in a word without parting it.
fn is_unseen(c: char) -> bool {
    matches!(c, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}') || is_combining_mark(c)
}

fn class_of(c: char) -> Option<Class> {
    match c {
        _ if is_raised(c) => Some(Class::Raised),
        _ if c.is_numeric() => Some(Class::Digits),
        _ => c.is_alphabetic().then_some(Class::Letters),
    }
}

fn folded(word: &str) -> String {
    if word.is_ascii() {
        return word[..word.len().min(TERM_CHARS_MAX)].to_ascii_lowercase();
    }
    let mut plain = String::new();
    for c in word.nfkd().filter(|c| !is_unseen(*c)).nfc().take(TERM_CHARS_MAX) {
        // Letters such as ø, ł and ß have no accent to take off.
        match deunicode::deunicode_char(c).filter(|_| c < '\u{250}') {
            Some(latin) => plain += latin,
            None => plain.push(c),
        }
    }
    plain.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

impl Word {
    fn new(span: Range<usize>, plain: String, class: Class) -> Self {
        let term = match class {
            Class::Letters => stem(&plain),
            // As in a date.
            _ if plain.len() == 2 => plain.strip_prefix('0').unwrap_or(&plain).into(),
            _ => plain.clone(),
        };
        Self { span, plain, term, class }
    }

    /// What else finds it by itself: the start of its whole form, or a number with no zeros before
    /// it.
    pub fn other_form(&self) -> Option<&str> {
        let form = match self.class {
            Class::Letters => &self.plain,
            _ => self.plain.trim_start_matches('0'),
        };
        (!form.is_empty() && form != self.term).then_some(form)
    }

    pub fn is_raised(&self) -> bool {
        self.class == Class::Raised
    }

    fn is_mark_on(&self, before: &Self, gap: &str) -> bool {
        self.class == Class::Digits
            && self.plain.len() <= MARK_DIGITS_MAX
            && before.class == Class::Letters
            && before.plain.len() >= MARKED_WORD_CHARS_MIN
            && gap.chars().all(|c| ".,;:)]['\"”’".contains(c))
    }

    fn continues(&self, before: &Self, gap: &str, reading: Reading) -> bool {
        let after_hyphen = gap.strip_prefix(is_hyphen);
        let is_line_end =
            after_hyphen.is_some_and(|space| space.contains('\n') && space.trim().is_empty());
        let is_abbreviated = gap == "." && (self.plain.len(), before.plain.len()) == (1, 1);
        let is_plural = ["'", "’"].contains(&gap) && self.plain == "s";
        let is_tied = after_hyphen == Some("") || is_abbreviated || is_plural;
        (self.class, before.class) == (Class::Letters, Class::Letters)
            && (is_line_end || (is_tied && reading == Reading::Joined))
    }
}

/// Each run of letters or of digits.
pub(super) fn words(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut open: Option<(usize, Class)> = None;
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        let class = class_of(c);
        if is_unseen(c) || class == open.map(|(_, class)| class) {
            continue;
        }
        if let Some((start, class)) = open {
            words.push(Word::new(start..at, folded(&text[start..at]), class));
        }
        open = class.map(|class| (at, class));
    }
    words.retain(|word| !word.term.is_empty());
    words
}

impl Reading {
    /// `is_dropped` is asked of each word that may be a footnote mark.
    pub(super) fn of(
        self,
        text: &str,
        words: &[Word],
        is_dropped: impl Fn(&Word) -> bool,
    ) -> Vec<Word> {
        if self == Self::Parted {
            return words.to_vec();
        }
        let mut read: Vec<Word> = Vec::with_capacity(words.len());
        for (place, word) in words.iter().enumerate() {
            let before = place.checked_sub(1).map(|place| &words[place]);
            let before = before.map(|before| (before, &text[before.span.end..word.span.start]));
            let is_mark = word.is_raised()
                || before.is_some_and(|(before, gap)| word.is_mark_on(before, gap));
            if is_mark && is_dropped(word) {
                continue;
            }
            let continues = before.is_some_and(|(before, gap)| word.continues(before, gap, self));
            let start = read.pop_if(|_| continues);
            read.push(match start {
                Some(start) => {
                    let whole = folded(&(start.plain + &word.plain));
                    Word::new(start.span.start..word.span.end, whole, Class::Letters)
                }
                None => word.clone(),
            });
        }
        read
    }
}

/// Each reading that differs, and then the words' other forms. Every term has a space on both
/// sides, and only letters or digits in it.
pub(crate) fn terms(text: &str) -> String {
    let words = words(text);
    let mut readings = READINGS.map(|reading| reading.of(text, &words, |_| true)).to_vec();
    // Each only drops or joins words of the one before.
    readings.dedup_by_key(|reading| reading.len());
    let other_forms = BTreeSet::from_iter(readings.iter().flatten().filter_map(Word::other_form));

    let mut terms = vec![""];
    for reading in &readings {
        terms.extend(reading.iter().map(|word| &*word.term));
        terms.push(BREAK);
    }
    terms.extend(other_forms.into_iter().flat_map(|form| [form, BREAK]));
    terms.join(" ") + " "
}
