//! A page's text: cleaning it, judging whether it needs OCR, and joining it with what OCR read.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;

/// A scan often has a stamp or some grounds for redaction as real text.
const SPARSE_WORDS: usize = 16;
/// Around each hit in a passage. Unicode keeps them for such use; a search server would trim control characters.
pub(super) const MARKS: [char; 2] = ['\u{FDD0}', '\u{FDD1}'];

#[derive(Debug, PartialEq)]
pub(super) enum Layer {
    Sound,
    /// It needs OCR if the page has a picture.
    Sparse,
    /// Empty too.
    Broken,
}

fn is_unmapped(c: char) -> bool {
    matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{F0000}'.. | '\u{FFFD}')
}

/// An unmapped sign by itself is a bullet or a bracket. Beside letters, it stands for others.
fn is_damaged(word: &str) -> bool {
    word.contains(is_unmapped) && word.contains(char::is_alphabetic)
}

pub(super) fn judge(text: &str) -> Layer {
    let count = |is: fn(char) -> bool| text.chars().filter(|c| is(*c)).count();
    let signs = count(|c| !c.is_alphanumeric() && !c.is_whitespace() && !".-_".contains(c));
    let has_word = text.split(|c: char| !c.is_alphabetic()).any(|letters| letters.chars().nth(1).is_some());
    if !has_word || signs > count(char::is_alphanumeric) || text.split_whitespace().any(is_damaged) {
        Layer::Broken
    } else if text.split_whitespace().collect::<HashSet<_>>().len() < SPARSE_WORDS {
        Layer::Sparse
    } else {
        Layer::Sound
    }
}

/// With ligatures spelled out, and no control characters: Postgres refuses NUL, and search uses others.
pub(super) fn clean(text: &str) -> String {
    let kept = text.nfkc().filter(|c| !"\0\r\u{AD}\u{FEFF}".contains(*c) && !MARKS.contains(c));
    kept.map(|c| if c.is_control() && c != '\n' { ' ' } else { c }).collect::<String>().trim().into()
}

/// The better of the two, and then the words that only the other has. So no passage is there twice.
pub(super) fn joined(layer: &str, ocr: &str) -> String {
    let letters = |word: &str| word.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_ocr_better = judge(layer) == Layer::Broken || letters(ocr).len() > letters(layer).len();
    let (best, other) = if is_ocr_better { (ocr, layer) } else { (layer, ocr) };
    let mut seen: HashSet<String> = best.split_whitespace().map(letters).chain([String::new()]).collect();
    let rest: Vec<&str> =
        other.split_whitespace().filter(|word| !is_damaged(word) && seen.insert(letters(word))).collect();
    format!("{best}\n\n{}", rest.join(" ")).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_that_needs_it_is_recognised() {
        let prose = "een twee drie vier vijf zes zeven acht negen tien elf twaalf dertien veertien vijftien zestien";
        assert_eq!(judge(&format!("\u{F0B7} {prose} {}", ". ".repeat(200))), Layer::Sound);
        assert_eq!(judge(&format!("Document 17 {}", "5.1.2e ".repeat(50))), Layer::Sparse);
        for text in ["", "12", "\"7+%-", &format!("{prose} steekproe\u{E01E}")] {
            assert_eq!(judge(text), Layer::Broken, "{text}");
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
