//! Which text gives something away: that which is no ground for redaction, and is not shown anyway.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{Finding, Kind};

const WORD_LETTERS_MIN: usize = 3;
/// Some programs type an accent as a sign of its own.
pub const LOOSE_ACCENTS: &str = "`¨´¸ˆˇ˜";

/// What programs fill in where a person has filled in nothing.
const FILLERS: &str = "admin administrator anonymous blad default dia doc document docx excel \
    gebruiker generated \
    mailto microsoft naamloos none odt onbekend openpyxl page pagina pdf powerpoint pptx python \
    scan sheet slide \
    unknown unspecified untitled user word xlsx";

/// Articles of the Woo and the Wob, as in `5.1.2e` or `(10)(2e)`, and the words that go with them.
static GROUNDS: LazyLock<Regex> = LazyLock::new(|| {
    let article = r"\b(5|10|11)[.,)]\s?\(?(lid )?[1-5]([.,]\s?[1-5])?\)?[.,]?\s?\(?[a-i]?\b";
    let words = r"\b(art|artikel|buiten|dubbel|gelakt|geredigeerd|lid|redacted|reikwijdte|sub|verzoek|wob|woo)\b";
    Regex::new(&format!("(?i){article}|{words}")).expect("the pattern is fixed")
});

/// False for grounds, for `xxxxx`, and for what has fewer than `letters_min` letters and digits.
pub fn is_telling(text: &str, letters_min: usize) -> bool {
    let rest = GROUNDS.replace_all(text, "");
    let letters: Vec<char> = rest.chars().filter(|c| is_letter(*c)).collect();
    letters.len() >= letters_min && !letters.iter().all(|c| c.eq_ignore_ascii_case(&'x'))
}

pub fn has_ground(text: &str) -> bool {
    GROUNDS.is_match(text)
}

/// A sign that its font does not name may well be one.
pub fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == char::REPLACEMENT_CHARACTER
}

/// In lower case and without accents.
fn words(text: &str) -> Vec<String> {
    let is_accent = |c: char| is_combining_mark(c) || LOOSE_ACCENTS.contains(c);
    let bare = match text.is_ascii() {
        true => text.replace('`', ""),
        false => {
            text.chars().filter(|c| !is_accent(*c)).nfkd().filter(|c| !is_accent(*c)).collect()
        }
    };
    let bare = bare.to_lowercase();
    let all = bare.split(|c: char| !c.is_alphabetic());
    all.filter(|word| word.chars().count() >= WORD_LETTERS_MIN).map(Into::into).collect()
}

/// Gathers what a file shows, and what it keeps aside. The latter is a finding if it says anything
/// more.
#[derive(Default)]
pub struct Asides {
    shown: HashSet<String>,
    kept: Vec<(Finding, Vec<String>)>,
}

impl Asides {
    pub fn show(&mut self, text: &str) {
        self.shown.extend(words(text));
    }

    pub fn keep(&mut self, kind: Kind, detail: &str, text: &str) {
        self.keep_as(Finding::new(kind, detail, text), text);
    }

    /// For a finding that is judged by `text`.
    pub fn keep_as(&mut self, finding: Finding, text: &str) {
        self.kept.push((finding, words(&GROUNDS.replace_all(text, " "))));
    }

    pub fn findings(mut self) -> Vec<Finding> {
        self.show(FILLERS);
        let says_more = |words: &[String]| words.iter().any(|word| !self.shown.contains(word));
        self.kept
            .into_iter()
            .filter(|(_, words)| says_more(words))
            .map(|(finding, _)| finding)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grounds_and_stand_ins_tell_nothing() {
        for text in [
            "5.1.2e",
            "5.1.2.e",
            "(10)(2e)",
            "Art. 5.1, lid 2",
            "5.1.2e 5.2",
            "XXXXX",
            "[REDACTED]",
            "J.",
        ] {
            assert!(!is_telling(text, 2), "{text}");
        }
        for text in ["Li", "5.1.2e Vos", "51", "10.250", "0612345678", "5.2 miljoen"] {
            assert!(is_telling(text, 2), "{text}");
        }
    }

    #[test]
    fn an_aside_is_a_finding_if_it_has_a_word_that_is_not_shown() {
        let mut asides = Asides::default();
        asides.show("Nota over de R¨aume, van januari");
        for text in ["Microsoft Word - NOTA.docx", "Räume 2024", "5.1.2e", "Nota van Jan"] {
            asides.keep(Kind::Metadata, "the title", text);
        }
        assert_eq!(asides.findings(), [Finding::new(Kind::Metadata, "the title", "Nota van Jan")]);
    }
}
