//! The user's search. InvenioRDM takes one that it cannot parse for plain words, and says
//! nothing, so the known ways of getting it wrong are refused here.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Deserialize;

/// An unknown field is taken for one that nothing has, and only Zenodo knows the short names.
pub(crate) const MATCHES_NOTHING: &str = "[zenodo] query matches no record of any day; check its \
    words, and write its fields in full, as in metadata.title or metadata.subjects.subject";

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Query(String);

impl Default for Query {
    fn default() -> Self {
        Self("soil".into())
    }
}

impl Query {
    pub fn everything() -> Self {
        Self("*".into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The default operator is OR, and `modified` is indexed only as `updated`.
    pub fn within(&self, from: DateTime<Utc>, to: DateTime<Utc>) -> String {
        let [from, to] = [from, to].map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
        format!("({}) AND updated:[\"{from}\" TO \"{to}\"}}", self.0)
    }
}

impl TryFrom<String> for Query {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A word processor's quotes are not quotes to the search.
        let text = text.trim().replace(['“', '”', '„'], "\"");
        match fault_in(&text) {
            Some(fault) => Err(format!("the repository would misread this query: {fault}")),
            None => Ok(Self(text)),
        }
    }
}

fn fault_in(text: &str) -> Option<&'static str> {
    let mut bare = String::new();
    let mut is_quoted = false;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.next().is_none() => return Some("it ends in a backslash"),
            '"' => is_quoted = !is_quoted,
            _ => {}
        }
        bare.push(if is_quoted || "\\\"".contains(character) { 'x' } else { character });
    }
    let mut open = Vec::new();
    for (place, character) in bare.char_indices() {
        match (character, open.last()) {
            ('(' | '[' | '{', _) => open.push((character, place)),
            (')', Some(&('(', start))) if !bare[start + 1..place].trim().is_empty() => {
                open.pop();
            }
            (']' | '}', Some(&('[' | '{', start))) if bare[start..place].contains(" TO ") => {
                open.pop();
            }
            (']' | '}', Some(('[' | '{', _))) => {
                return Some("a range is written [a TO b], with TO in capitals");
            }
            (')' | ']' | '}', _) => {
                return Some("a bracket closes that was not opened, or holds nothing");
            }
            _ => {}
        }
    }
    let spaced = format!("( {} )", bare.replace('(', " ( ").replace(')', " ) "));
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let lacks_operand = |pair: &[&str]| {
        (["(", "AND", "OR", "NOT", "&&", "||", "-", "+", "!"].contains(&pair[0])
            || pair[0].ends_with([':', '^']))
            && [")", "AND", "OR"].contains(&pair[1])
    };
    let faults = [
        (is_quoted || !open.is_empty(), "a quote or bracket is never closed"),
        (
            words.windows(2).any(lacks_operand),
            "it is empty, or an operator or field has nothing beside it",
        ),
        (
            words.iter().any(|word| ["and", "or", "not"].contains(word)),
            "write AND, OR and NOT in capitals, or a phrase in double quotes",
        ),
        (
            words.iter().any(|word| word.starts_with(['\'', '‘']) || word.contains(":'")),
            "a phrase takes double quotes",
        ),
        (
            words.iter().any(|word| word.starts_with("modified:")),
            "`modified` cannot be searched; its name there is `updated`",
        ),
        (bare.contains('/'), "put text with a / in double quotes"),
        (
            words.iter().any(|word| word.matches(':').count() > 1),
            "put text with a colon in double quotes",
        ),
    ];
    faults.into_iter().find(|(is_there, _)| *is_there).map(|(_, fault)| fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_queries_that_would_be_misread_are_refused() {
        for good in [
            "soil",
            "keywords:(soil OR \"a/b) :c:\") AND NOT x",
            "created:[2020 TO *} doi:10.5281\\/x",
        ] {
            assert_eq!(fault_in(good), None, "{good}");
        }
        for bad in [
            "",
            "a) OR (b",
            "\"soil",
            "(soil",
            "soil AND",
            "a:[1 to 2]",
            "soil/water",
            "a:b:c",
            "()",
            "x\\",
            "soil and water",
            "'a b'",
            "modified:2020",
            "title:",
            "a &&",
        ] {
            assert!(fault_in(bad).is_some(), "{bad}");
        }
    }
}
