//! Headings that may close a document, over a column that is not read.

use super::columns::letters;

const SUSPENSION: [&str; 19] = [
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
    "art44lid5",
    "publicatievanaf",
    "voorlopigevoorziening",
    "suspen",
    "postpone",
    "defer",
    "onhold",
    "withdrawn",
    "withh",
];
const DISCLOSURE: [&str; 19] = [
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
    "rubricering",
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
const WHOLE_HEADINGS: [&str; 7] =
    ["public", "publiek", "publicatie", "online", "website", "naarwebsite", "opwebsite"];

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_that_decide_are_told_from_those_that_describe() {
        let is_like = |heading| names_judgement(heading) || names_suspension(heading);
        let deciding = "Definitieve beoordeling|Uitgestelde verstrekking|Eindoordeel|Openbaar \
            vanaf|Niet publiceren|\
                        Opgschort|Beoordleing|Reden opschorting|On hold|Embargo \
                        t/m|Public?|Judgement|Online|Rubricering|Publicatie vanaf";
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
