//! What someone has typed into a search.

use stepwell::Mistake;

use super::{
    spellings,
    terms::{Reading, Word, words},
};

const BYTES_MAX: usize = 500;
/// A shorter start would have most of the index read.
const START_CHARS_MIN: usize = 3;
const QUOTES: [char; 6] = ['"', '“', '”', '„', '«', '»'];

/// Terms that follow each other.
#[derive(Clone, PartialEq)]
pub(crate) struct Pattern {
    pub terms: Vec<String>,
    /// The last is only the start of a term.
    pub is_open: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Question {
    /// A text must have one pattern of each of these.
    pub wanted: Vec<Vec<Pattern>>,
    pub unwanted: Vec<Pattern>,
}

impl Pattern {
    /// As it stands in a text's terms.
    pub fn text(&self) -> String {
        format!(" {}{}", self.terms.join(" "), if self.is_open { "" } else { " " })
    }

    pub(super) fn fits(&self, words: &[Word]) -> bool {
        let fits = |(place, (term, word)): (usize, (&String, &Word))| {
            let is_open = self.is_open && place + 1 == self.terms.len();
            let is_it = |form: &str| form == term || (is_open && form.starts_with(term));
            is_it(&word.term) || (self.terms.len() == 1 && word.other_form().is_some_and(is_it))
        };
        self.terms.iter().zip(words).enumerate().all(fits)
    }
}

/// Those that stand for one word or phrase.
fn patterns(text: &str) -> Result<Vec<Pattern>, Mistake> {
    let mut patterns = Vec::new();
    for spelling in [text.to_owned()].into_iter().chain(spellings::others(text)) {
        add_patterns(&mut patterns, &spelling)?;
    }
    Ok(patterns)
}

fn add_patterns(patterns: &mut Vec<Pattern>, text: &str) -> Result<(), Mistake> {
    let words = words(text);
    let is_open = words.last().is_some_and(|last| text[last.span.end..].starts_with('*'));
    for reading in [Reading::Parted, Reading::Joined] {
        // Digits that were typed are meant.
        let words = reading.of(text, &words, Word::is_raised);
        let Some((last, first)) = words.split_last() else { continue };
        let ending_in = |end: &str, is_open| {
            let terms = first.iter().map(|word| &*word.term).chain([end]).map(Into::into);
            Pattern { terms: terms.collect(), is_open }
        };
        if is_open && first.is_empty() && last.plain.chars().count() < START_CHARS_MIN {
            return Err(Mistake::new(format!(
                "a word needs at least {START_CHARS_MIN} letters or digits before a *"
            )));
        }
        let open = is_open.then(|| ending_in(&last.plain, true));
        for pattern in [ending_in(&last.term, false)].into_iter().chain(open) {
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
    }
    Ok(())
}

impl Question {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        if text.len() > BYTES_MAX {
            return Err(Mistake::new(format!("a search has at most {BYTES_MAX} bytes")));
        }
        let mut question = Self::default();
        let mut follows_or = false;
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let is_unwanted = rest.starts_with('-');
            let start = rest.strip_prefix('-').unwrap_or(rest);
            let phrase = start.strip_prefix(QUOTES);
            let (part, after) = match phrase {
                Some(phrase) => phrase.split_once(QUOTES).unwrap_or((phrase, "")),
                None => {
                    // `7 maart 2023` is one thing, also with no quotes.
                    let date = spellings::leading_date(start).map_or(0, |(length, _)| length);
                    let end =
                        start[date..].find(|c: char| c.is_whitespace() || QUOTES.contains(&c));
                    start.split_at(end.map_or(start.len(), |end| date + end))
                }
            };
            rest = after.trim_start();

            let is_between = !question.wanted.is_empty() && !rest.is_empty();
            let is_or = part.eq_ignore_ascii_case("or") || part == "OF";
            if (is_or || ["AND", "EN"].contains(&part)) && phrase.is_none() && is_between {
                follows_or = is_or;
                continue;
            }
            let patterns = patterns(part)?;
            match question.wanted.last_mut() {
                _ if patterns.is_empty() => continue,
                _ if is_unwanted => question.unwanted.extend(patterns),
                Some(alternatives) if follows_or => alternatives.extend(patterns),
                _ => question.wanted.push(patterns),
            }
            follows_or = false;
        }
        Ok(question)
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Passage, terms},
        *,
    };

    fn finds(question: &str, text: &str) -> bool {
        let question = Question::parse(question).unwrap();
        let terms = terms(text);
        let has = |pattern: &Pattern| terms.contains(&pattern.text());
        let is_found = question.wanted.iter().all(|alternatives| alternatives.iter().any(has))
            && !question.unwanted.iter().any(has);
        if is_found && !question.wanted.is_empty() {
            assert!(Passage::of(text, &question).pieces().any(|(_, is_hit)| is_hit), "{text}");
        }
        is_found
    }

    #[test]
    fn spelling_and_setting_make_no_difference() {
        for (question, text) in [
            ("reeel cafe", "Reëel, het CAFE\u{301}"),
            ("coördinatie", "coordinatie"),
            ("lodz strasse ijs", "Łódź Straße ĳs"),
            ("mondkapje", "mondkapjes"),
            ("2021", "in 2021³ was"),
            ("\"besluit is genomen\"", "besluit¹² is genomen"),
            ("\"besluit is genomen\"", "besluit12 is genomen"),
            ("\"het besluit daarna\"", "het besluit.[4] Daarna"),
            ("co2", "CO₂"),
            ("COVID-19", "covid\u{2011}19"),
            ("covid19", "COVID–19"),
            ("email", "e-mail"),
            ("e-mail", "email"),
            ("vergadering", "de verga-\ndering"),
            ("vergadering", "de verga\u{AD}de\u{200B}ring"),
            ("\"Noord Holland vergadert\"", "Noord-Hol-\n\nland verga- \ndert"),
            ("holland", "Noord-\nHolland"),
            ("417", "Z-2024-00417"),
            ("2024-00417", "Z/2024/\n00417"),
            ("4-11-2024", "04.11.2024"),
            ("subsidies brief nota's", "subsidie, brieven, nota"),
            ("4-11-2024", "op 4 november 2024"),
            ("brief 7 maart 2023", "brief van 07-03-2023"),
            ("17-05-2023", "2023-05-17 00:00:00"),
            ("1250000 12.500", "€ 1.250.000,00 en 12500"),
            ("0612345678", "06-12345678"),
            ("bv g.g.d.", "Jansen B.V. en de GGD"),
            ("kade EN steiger OF brug", "brug, kade"),
            ("vergaderi*", "vergaderingen"),
            ("mondkapjes*", "mondkapjesplicht"),
            ("covid-maat*", "COVID-maatregelen"),
            ("Z-2024-004*", "Z-2024-00417"),
            ("„niet akkoord”", "Niet\nakkoord"),
        ] {
            assert!(finds(question, text), "{question} in {text}");
        }
    }

    #[test]
    fn what_differs_is_not_found() {
        for (question, text) in [
            ("\"niet akkoord\"", "wel akkoord, niet vandaag"),
            ("boom or maan", "de bom, de man"),
            ("7 maart 2023", "7 mei 2023 en maart"),
            ("20213", "in 2021³"),
            ("covid19", "covid"),
            ("00417", "417"),
            ("1.050", "1.50"),
            ("5.1.2e", "5.1.2i en e"),
            ("\"akkoord niet\"", "niet e-mail akkoord"),
            ("wijn -\"rode wijn\"", "rode wijn"),
            ("a or b c", "a b"),
        ] {
            assert!(!finds(question, text), "{question} in {text}");
        }
    }

    #[test]
    fn any_text_finds_itself_and_gives_only_plain_terms() {
        let signs: Vec<char> = "aeëß1 0\n-–²*\"'%_\\|:&!(\u{301}\u{AD}½ℍ한ǅﷺ".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String =
                (0..random.usize(..12)).map(|_| signs[random.usize(..signs.len())]).collect();
            assert!(terms(&text).chars().all(|c| c.is_alphanumeric() || " |".contains(c)));
            let _ = Question::parse(&text);
            assert!(finds(&format!("\"{}\"", text.replace(['"', '*'], " ")), &text), "{text:?}");
        }
    }
}
