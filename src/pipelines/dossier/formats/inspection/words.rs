//! Which text gives something away: that which is no ground for redaction, and is not shown anyway.

use std::{borrow::Cow, collections::HashSet, sync::LazyLock};

use regex::{Captures, Regex};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{Finding, Kind};

const WORD_LETTERS_MIN: usize = 3;
/// More than a year has.
const NUMBER_DIGITS_MIN: usize = 5;
/// Some programs type an accent as a sign of its own.
pub const LOOSE_ACCENTS: &str = "`¨´¸ˆˇ˜";

/// What programs fill in where a person has filled in nothing.
const FILLERS: &str = "admin administrator anonymous blad default dia doc document docx excel \
    gebruiker generated \
    mailto microsoft naamloos none odt onbekend openpyxl page pagina pdf powerpoint pptx python \
    scan sheet slide \
    unknown unspecified untitled user word xlsx";
/// They start a title with a capital, as a short name does.
const SMALL_WORDS: &str = "an at by de dr en fw in mr no nr of om on op re te to";

/// Articles of the Woo and the Wob, as in `5.1.2e` or `(10)(2e)`, and the words that go with them.
static GROUNDS: LazyLock<Regex> = LazyLock::new(|| {
    let article = r"\b(5|10|11)[.,)]\s?\(?(lid )?[1-5]([.,]\s?[1-5])?\)?[.,]?\s?\(?[a-i]?\b";
    let words = r"\b(art|artikel|buiten|dubbel|gelakt|geredigeerd|lid|redacted|reikwijdte|sub|verzoek|wob|woo)\b";
    Regex::new(&format!("(?i){article}|{words}")).expect("the pattern is fixed")
});

/// Such as `11,5`, which OCR may have made of a ground, and is an amount where it was typed.
static DECIMAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\d+,\d\W*$").expect("the pattern is fixed"));
/// With the signs that part the digits of one number, as in `06-12 34 56 78`.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]+([ .,/-][0-9]+)*").expect("the pattern is fixed"));
/// The digits of a date, or of two years. They catch the year.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let year = "((?:19|20)[0-9]{2})";
    Regex::new(&format!("^(?:{year}[0-9]{{4}}|[0-9]{{2,4}}{year})$")).expect("the pattern is fixed")
});

fn without_grounds(text: &str) -> Cow<'_, str> {
    GROUNDS.replace_all(text, |found: &Captures| {
        let found = found.get_match();
        let is_share = text[found.end()..].trim_start().starts_with('%');
        match is_share || DECIMAL.is_match(found.as_str()) {
            true => found.as_str().to_owned(),
            false => " ".into(),
        }
    })
}

/// A cell that holds a bare number is no ground, and tells however short it is.
pub fn is_telling_cell(text: &str) -> bool {
    text.parse::<f64>().is_ok() || is_telling(text, 2)
}

/// False for grounds, for `xxxxx`, and for what has fewer than `letters_min` letters and digits.
pub fn is_telling(text: &str, letters_min: usize) -> bool {
    let rest = without_grounds(text);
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

fn without_accents(text: &str) -> String {
    let is_accent = |c: char| is_combining_mark(c) || LOOSE_ACCENTS.contains(c);
    match text.is_ascii() {
        true => text.replace('`', ""),
        false => {
            text.chars().filter(|c| !is_accent(*c)).nfkd().filter(|c| !is_accent(*c)).collect()
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic())
}

/// A short word counts only if it is written as a name is.
fn may_tell(word: &&str) -> bool {
    let mut letters = word.chars();
    let is_name = letters.next().is_some_and(char::is_uppercase)
        && letters.next().is_some_and(char::is_lowercase);
    is_name || word.chars().count() >= WORD_LETTERS_MIN
}

/// By their digits alone.
fn numbers(text: &str) -> impl Iterator<Item = String> {
    NUMBER.find_iter(text).map(|found| found.as_str().replace(|c: char| !c.is_ascii_digit(), ""))
}

/// A page may spell a date in any way, so only its year is looked for.
fn year_of(digits: &str) -> Option<String> {
    Some(DATE.captures(digits)?.extract::<1>().1[0].into())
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
        let text = without_accents(text);
        self.shown.extend(words(&text).map(str::to_lowercase));
        // A space may stand inside a number, or between two.
        for digits in numbers(&text).chain(text.split(' ').flat_map(numbers)) {
            self.shown.extend(year_of(&digits));
            self.shown.insert(digits);
        }
    }

    pub fn keep(&mut self, kind: Kind, detail: &str, text: &str) {
        self.keep_as(Finding::new(kind, detail, text), text);
    }

    /// For a finding that is judged by `text`.
    pub fn keep_as(&mut self, finding: Finding, text: &str) {
        let text = without_accents(&without_grounds(text));
        let words = words(&text).filter(may_tell).map(str::to_lowercase);
        let numbers = numbers(&text).filter(|digits| digits.len() >= NUMBER_DIGITS_MIN);
        let numbers = numbers.map(|digits| year_of(&digits).unwrap_or(digits));
        self.kept.push((finding, words.chain(numbers).collect()));
    }

    pub fn findings(mut self) -> Vec<Finding> {
        self.show(FILLERS);
        self.show(SMALL_WORDS);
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
            "5,1,2e",
            "Art. 5.1, lid 2",
            "5.1.2e 5.2",
            "XXXXX",
            "[REDACTED]",
            "J.",
        ] {
            assert!(!is_telling(text, 2), "{text}");
        }
        for text in [
            "Li",
            "5.1.2e Vos",
            "51",
            "10.250",
            "0612345678",
            "5.2 miljoen",
            "11,5%",
            "5,2",
            "11.5 %",
        ] {
            assert!(is_telling(text, 2), "{text}");
        }
    }

    #[test]
    fn a_number_in_a_cell_tells() {
        assert!(["7", "11.5", "Vos"].into_iter().all(is_telling_cell));
        assert!(!is_telling_cell("5.1.2e"));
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

    #[test]
    fn so_is_one_with_a_long_number_or_a_short_name_that_is_not_shown() {
        let says_more = |text| {
            let mut asides = Asides::default();
            asides.show("De nota 2024-00817 van 070 123 4567, en 555666777 12 keer, 4 mei 2027");
            asides.keep(Kind::Metadata, "the title", text);
            !asides.findings().is_empty()
        };
        for text in ["123456782", "Nota 06-12 34 56 78", "Li Wu", "950,00", "Nota 4-5-1961"] {
            assert!(says_more(text), "{text}");
        }
        for text in [
            "De nota v2",
            "Nota 2024/00817",
            "0701234567",
            "555666777",
            "nl-NL",
            "Op de nota",
            "Nota 2027-05-04",
            "04052027",
        ] {
            assert!(!says_more(text), "{text}");
        }
    }
}
