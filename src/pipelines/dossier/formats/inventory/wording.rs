//! What people write when a document must not go out, or not yet.
//!
//! The more surely a text is about the documents, the less it takes. A subject line may be about
//! anything, and a comment on a row is about that row.

use super::{columns::letters, facts::Judgement};

const SHORT_BYTES_MAX: usize = 40;

const SUSPENDED: &str = "opgeschort opschorten uitgesteld uitstellen geschorst ingetrokken \
    embargo suspended postponed withdrawn";
/// These also start ordinary subjects, as in `Aanhouden besluit kade`.
const HELD: &str = "aangehouden aanhouden opschorting";
const REFUSED: &str = "weigeren weigering geweigerd geheim vertrouwelijk withhold withheld refuse \
    refused confidential";
/// What may stand beside such a word in a cell that says nothing else.
const QUALIFIERS: &str = "geheel gehele integraal volledig volledige dep departementaal stg zeer";
const TO_PUBLISH: &str =
    "publiceren verstrekken vrijgeven delen online website publish release share";
const PUBLISHED: &str = "gepubliceerd verstrekt vrijgegeven published released";
const NOT: &str = "niet geen nooit not never";
const NOT_YET: &str = "nog pas later na eerst wacht wachten afwachten yet until after";
const SUSPENDING_PHRASES: [&str; 10] = [
    "nog niet openbaar",
    "uitgestelde verstrekking",
    "uitgestelde openbaarmaking",
    "voorlopige voorziening",
    "vovo",
    "wacht op",
    "wachten op",
    "nog lakken",
    "nog gelakt",
    "on hold",
];

/// In lower case.
struct Words(Vec<String>);

impl Words {
    fn of(text: &str) -> Self {
        let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        Self(words.map(str::to_lowercase).collect())
    }

    fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_among(word, list))
    }

    fn has_phrase(&self, phrases: &[&str]) -> bool {
        let spaced = format!(" {} ", self.0.join(" "));
        phrases.iter().any(|phrase| spaced.contains(&format!(" {phrase} ")))
    }

    /// `Niet verstrekt` is left out: a remark says that of a passage.
    fn put_off(&self) -> bool {
        (self.has(TO_PUBLISH) && (self.has(NOT) || self.has(NOT_YET)))
            || (self.has(PUBLISHED) && self.has(NOT_YET))
            || self.has_phrase(&SUSPENDING_PHRASES)
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a cell's text says, by itself, that a document may not be shown.
pub(super) fn closes(text: &str) -> bool {
    let words = Words::of(text);
    let is_short = text.len() <= SHORT_BYTES_MAX;
    match &words.0[..] {
        [first, ..] if text.starts_with(char::is_alphabetic) && is_among(first, SUSPENDED) => true,
        [first] if is_among(first, HELD) => true,
        [first, second, ..] if is_among(first, HELD) && is_among(second, "tot wegens ivm") => true,
        _ if !is_short => false,
        all => {
            let is_bare =
                all.iter().all(|word| is_among(word, REFUSED) || is_among(word, QUALIFIERS));
            (words.has(REFUSED) && is_bare)
                || words.put_off()
                || ["nietopenbaar", "nietopenbaarmaken", "notpublic"].contains(&&*letters(text))
        }
    }
}

/// Whether a cell's text is a judgement or a suspension.
pub(super) fn decides(text: &str) -> bool {
    closes(text) || (text.len() <= SHORT_BYTES_MAX && Judgement::named(text).is_some())
}

/// For text that may be about anything. Only the law's own word counts there.
pub(super) fn says_suspended(text: &str) -> bool {
    text.to_lowercase().contains("opgeschort")
}

/// For a document's name, as in `Brief (NIET PUBLICEREN)`.
pub(super) fn has_closing_aside(name: &str) -> bool {
    name.split(['(', '[']).skip(1).filter_map(|rest| rest.split([')', ']']).next()).any(closes)
}

/// For text that a person wrote about the documents, such as a remark.
pub(super) fn mentions_suspension(text: &str) -> bool {
    let words = Words::of(text);
    words.has(SUSPENDED) || words.has("aangehouden") || words.put_off()
}

/// For a title or a text box, which may also explain the table.
pub(super) fn mentions_closing(text: &str) -> bool {
    mentions_suspension(text) || text.lines().any(closes)
}

/// For a comment on a public row. No list has every way to say it, so any `not` or `not yet`
/// counts.
pub(super) fn has_reservation(comment: &str) -> bool {
    let words = Words::of(comment);
    mentions_closing(comment)
        || [NOT, NOT_YET, HELD, REFUSED, "lakken"].iter().any(|list| words.has(list))
}

/// Whether it points at rows without naming each, as `Rode regels` and `100 t/m 110` do.
pub(super) fn points_at_rows(text: &str) -> bool {
    let words = Words::of(text);
    words.has("regels rijen rows alle alles all") || words.has_phrase(&["t m", "tot en met"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_closes_is_told_from_what_describes() {
        let check = |judge: fn(&str) -> bool, closing: &str, describing: &str| {
            for text in closing.split('|') {
                assert!(judge(text), "{text}");
            }
            for text in describing.split('|') {
                assert!(!judge(text), "{text}");
            }
        };
        check(
            closes,
            "Aangehouden|aangehouden tot mei|Dep. VERTROUWELIJK|wacht op zienswijze|nog lakken|\
             Niet online zetten|Pas publiceren na 1 juni 2030|Geheel weigeren",
            "Aanhouden besluit kade|Vertrouwelijk verstrekte gegevens|gereed|Namen niet verstrekt",
        );
        check(
            mentions_closing,
            "CONCEPT - niet publiceren|102 pas publiceren na de bezwaartermijn|Alles is opgeschort",
            "Woo-verzoek over de opschorting van de vergunning|O = openbaar, NO = niet openbaar",
        );
        check(
            has_reservation,
            "Deze mag niet naar buiten|Do not release|Vertrouwelijk!|moet nog gelakt worden",
            "Datum gecontroleerd|Smit: gezien",
        );
        check(
            has_closing_aside,
            "Brief (NIET PUBLICEREN).pdf",
            "Verzoek om niet te publiceren (kopie)",
        );
    }
}
