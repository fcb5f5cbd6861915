//! Words that may close a document, where they stand in a place that is not read.

use super::{columns::letters, facts::Judgement};

const SUSPENSION: [&str; 17] = [
    "opschort",
    "opgeschort",
    "geschorst",
    "schorsing",
    "uitgesteld",
    "uitstel",
    "aangehouden",
    "aanhoud",
    "ingetrokken",
    "embargo",
    "voorlopigevoorziening",
    "suspen",
    "postpone",
    "defer",
    "onhold",
    "withdrawn",
    "withh",
];
const DISCLOSURE: [&str; 18] = [
    "openbaar",
    "verstrek",
    "publiceer",
    "publiceren",
    "vrijgave",
    "vrijgeven",
    "vrijgegeven",
    "geheim",
    "vertrouwelijk",
    "blokk",
    "publish",
    "disclos",
    "confidential",
    "restricted",
    "release",
    "publicatiedatum",
    "publicatiestatus",
    "publicationstatus",
];
const JUDGING: [&str; 7] =
    ["oordeel", "beoordeling", "weiger", "judgement", "judgment", "assessment", "verdict"];
/// These make a heading one about the judgement: who gave it, when and why.
const ABOUT: [&str; 8] =
    ["grond", "deelddoor", "datum", "toelichting", "motiv", "reden", "ground", "reason"];
const WHOLE_HEADINGS: [&str; 3] = ["public", "publiek", "publicatie"];
/// A cell that starts with one of these words suspends.
const SUSPENDING_WORDS: &str = "opgeschort opschorten opschorting uitgesteld uitstellen geschorst \
    ingetrokken \
    aangehouden aanhouden embargo suspended postponed withdrawn";
/// These suspend wherever they stand in a text.
const SUSPENDING_PHRASES: [&str; 9] = [
    "niet publiceren",
    "niet verstrekken",
    "niet vrijgeven",
    "nog niet openbaar",
    "uitgestelde verstrekking",
    "uitgestelde openbaarmaking",
    "voorlopige voorziening",
    "not publish",
    "on hold",
];
/// A cell that has only this refuses. In a sentence it may be said of a passage.
const REFUSALS: &str = "nietopenbaar nietopenbaarmaken notpublic weigeren weigering geweigerd \
    geheelweigeren \
    geheelgeweigerd integraalweigeren integraalgeweigerd volledigweigeren volledigeweigering \
    vollediggeweigerd geheim vertrouwelijk withhold withheld refuse refused confidential";

fn has_any(letters: &str, stems: &[&str]) -> bool {
    stems.iter().any(|stem| letters.contains(stem))
}

fn is_misspelt(letters: &str, word: &str) -> bool {
    letters.len().abs_diff(word.len()) <= 2 && strsim::damerau_levenshtein(letters, word) <= 2
}

pub(super) fn names_suspension(heading: &str) -> bool {
    let letters = letters(heading);
    has_any(&letters, &SUSPENSION) || is_misspelt(&letters, "opgeschort")
}

pub(super) fn names_judgement(heading: &str) -> bool {
    let letters = letters(heading);
    has_any(&letters, &DISCLOSURE)
        || WHOLE_HEADINGS.contains(&&*letters)
        || (has_any(&letters, &JUDGING) && !has_any(&letters, &ABOUT))
        || is_misspelt(&letters, "beoordeling")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

fn has_phrase(text: &str, phrases: &[&str]) -> bool {
    let spaced = format!(" {} ", Vec::from_iter(words(text)).join(" ").to_lowercase());
    phrases.iter().any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

/// Whether a cell's text says, by itself, that a document may not be shown.
pub(super) fn closes(text: &str) -> bool {
    let first_word = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    is_among(first_word, SUSPENDING_WORDS)
        || (text.len() < 30
            && (is_among(&letters(text), REFUSALS) || has_phrase(text, &SUSPENDING_PHRASES)))
}

/// For text that may be about anything, such as a subject line. Only the law's own word counts
/// there.
pub(super) fn says_suspended(text: &str) -> bool {
    text.to_lowercase().contains("opgeschort")
}

/// For text that a person wrote about the documents, such as a remark.
pub(super) fn mentions_suspension(text: &str) -> bool {
    words(text).any(|word| is_among(word, SUSPENDING_WORDS))
        || has_phrase(text, &SUSPENDING_PHRASES)
}

/// For a comment or a title, which may speak of a whole document.
pub(super) fn mentions_closing(text: &str) -> bool {
    mentions_suspension(text)
        || has_phrase(text, &["niet openbaar", "not public"])
        || text.lines().any(closes)
}

/// Whether a cell's text is a judgement or a suspension.
pub(super) fn decides(text: &str) -> bool {
    closes(text) || (text.len() < 30 && Judgement::named(text).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_that_decide_are_told_from_those_that_describe() {
        let is_like = |heading| names_judgement(heading) || names_suspension(heading);
        let deciding = "Definitieve beoordeling|Uitgestelde verstrekking|Eindoordeel|Openbaar \
            vanaf|Niet publiceren|\
                        Opgschort|Beoordleing|Reden opschorting|On hold|Embargo \
                        t/m|Public?|Judgement";
        let describing = "Onderwerp|Periode|Beoordelaar|Beoordeeld door|Datum \
            beoordeling|Weigeringsgrond|Afzender|\
                          Status|Aantal pagina's|Besluitnummer";
        for heading in deciding.split('|') {
            assert!(is_like(heading), "{heading}");
        }
        for heading in describing.split('|') {
            assert!(!is_like(heading), "{heading}");
        }
    }
}
