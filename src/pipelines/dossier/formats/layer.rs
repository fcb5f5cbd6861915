//! A page's text: cleaning it, judging whether it needs OCR, and joining it with what OCR read.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;

use super::search::is_raised;

/// One may be a tick or an arrow that is typed against a word. More stand for letters.
const DAMAGED_WORDS_MIN: usize = 2;

fn is_unmapped(c: char) -> bool {
    matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{F0000}'.. | '\u{FFFD}')
}

/// An unmapped sign by itself is a bullet or a bracket. Beside letters, it stands for others.
fn is_damaged(word: &str) -> bool {
    // Where Word puts the bullets of Symbol and Wingdings.
    let word = word.trim_start_matches(|c| matches!(c, '\u{F000}'..='\u{F0FF}'));
    word.contains(is_unmapped) && word.contains(char::is_alphabetic)
}

/// False for a text that is empty, garbled, or lacks some of its letters.
pub(crate) fn is_sound(text: &str) -> bool {
    let count = |is: fn(char) -> bool| text.chars().filter(|c| is(*c)).count();
    let signs = count(|c| !c.is_alphanumeric() && !c.is_whitespace() && !".-_".contains(c));
    let has_word =
        text.split(|c: char| !c.is_alphabetic()).any(|letters| letters.chars().nth(1).is_some());
    let damaged_words = text.split_whitespace().filter(|word| is_damaged(word)).count();
    has_word && signs <= count(char::is_alphanumeric) && damaged_words < DAMAGED_WORDS_MIN
}

/// With ligatures spelled out, and no control characters: Postgres refuses NUL.
pub(crate) fn clean(text: &str) -> String {
    let text = text.replace(['\0', '\r', '\u{FEFF}'], "").replace("\u{AD}\n", "-\n");
    let mut clean = String::with_capacity(text.len());
    // A raised digit stays raised, or it would become part of the number before it.
    for piece in text.split_inclusive(is_raised) {
        let level = piece.trim_end_matches(is_raised);
        let kept = level.nfkc().filter(|c| *c != '\u{AD}');
        clean.extend(kept.map(|c| if c.is_control() && c != '\n' { ' ' } else { c }));
        clean += &piece[level.len()..];
    }
    clean.trim().into()
}

/// A footnote's number, as it is set. Any other text is `None`.
pub(crate) fn raised(text: &str) -> Option<String> {
    const DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |c: char| match c {
        ',' | ')' => Some(c),
        _ => Some(DIGITS[c.to_digit(10)? as usize]),
    };
    text.chars().map(raise).collect()
}

/// The better of the two, and then the words that only the other has. So no passage is there twice.
pub(crate) fn joined(layer: &str, ocr: &str) -> String {
    let letters = |word: &str| word.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_flawed = !is_sound(layer) || layer.split_whitespace().any(is_damaged);
    let is_ocr_better = is_flawed || letters(ocr).len() > letters(layer).len();
    let (best, other) = if is_ocr_better { (ocr, layer) } else { (layer, ocr) };
    let mut seen: HashSet<String> =
        best.split_whitespace().map(letters).chain([String::new()]).collect();
    let rest: Vec<&str> = other
        .split_whitespace()
        .filter(|word| !is_damaged(word) && seen.insert(letters(word)))
        .collect();
    format!("{best}\n\n{}", rest.join(" ")).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_that_needs_it_is_recognised() {
        assert!(is_sound(&format!(
            "\u{F0B7} een \u{F0B7}twee \u{F0B7}drie vier\u{E01E} {}",
            ". ".repeat(200)
        )));
        for text in ["", "12", "\"7+%-", "de steekproe\u{E01E} hee\u{E01E}t tien delen"] {
            assert!(!is_sound(text), "{text}");
        }
    }

    #[test]
    fn each_word_of_both_readings_is_kept_once() {
        assert_eq!(
            joined("De steekproe\u{E01E} van Zwĳsen", "de steekproef van Zwysen."),
            "de steekproef van Zwysen.\n\nZwĳsen"
        );
    }
}
