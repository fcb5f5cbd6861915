//! The user's search. InvenioRDM takes one that it cannot parse for plain words, and says
//! nothing, so the known ways of getting it wrong are refused here.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Deserialize;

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

    /// Each field that it names, with the whole clause, such as `title` and `title:(a OR b)`.
    pub fn clauses(&self) -> Vec<(&str, &str)> {
        let bare = masked(&self.0).0;
        let clause = |(colon, _): (usize, _)| {
            let name = bare[..colon].rsplit([' ', '\n', '\t', '(']).next()?;
            let start = colon - name.trim_start_matches(['+', '-', '!']).len();
            let mut depth = 0;
            let mut rest = bare[colon..].char_indices().skip(1).skip_while(|(_, c)| *c == ' ');
            let end = rest.find(|(_, character)| {
                depth += i32::from("([{".contains(*character));
                depth -= i32::from(")]}".contains(*character));
                depth < 0 || (depth == 0 && character.is_whitespace())
            });
            let end = end.map_or(bare.len(), |(length, _)| colon + length);
            Some((self.0.get(start..colon)?, self.0.get(start..end)?))
        };
        bare.match_indices(':').filter_map(clause).collect()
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
        let text = text.trim().replace(['“', '”', '„', '«', '»'], "\"");
        match fault_in(&text) {
            Some(fault) => Err(format!("the repository would misread this query: {fault}")),
            None => Ok(Self(text)),
        }
    }
}

/// With an `x` for each byte that is quoted or escaped, or is a colon in a range. Also whether a
/// quote or an escape is left open.
fn masked(text: &str) -> (String, bool) {
    let mut bare = String::new();
    let mut is_quoted = false;
    let mut is_escaped = false;
    let mut is_in_range = false;
    for character in text.chars() {
        let is_text = is_quoted || is_escaped || "\\\"".contains(character);
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        if !is_text && "[{]}".contains(character) {
            is_in_range = "[{".contains(character);
        }
        match is_text || (is_in_range && character == ':') {
            true => bare += &"x".repeat(character.len_utf8()),
            false => bare.push(character),
        }
    }
    (bare, is_quoted || is_escaped)
}

fn fault_in(text: &str) -> Option<&'static str> {
    let (bare, is_left_open) = masked(text);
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
    let is_misspelt_operator = |word: &&str| {
        let capitals = word.to_uppercase();
        ["&", "|"].contains(word)
            || (["AND", "OR", "NOT"].contains(&&*capitals) && capitals != *word)
    };
    let faults = [
        (is_left_open || !open.is_empty(), "a quote or bracket is never closed, or it ends in \\"),
        (
            words.windows(2).any(lacks_operand),
            "it is empty, or an operator or field has nothing beside it",
        ),
        (
            words.iter().any(is_misspelt_operator),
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
        (
            words.iter().any(|word| {
                word.split(':').next().is_some_and(|start| {
                    start.trim_start_matches(['<', '>', '=']).contains(['<', '>', '='])
                })
            }),
            "a field takes a colon, as in metadata.title:peat or created:>=2020",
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
    fn each_field_comes_with_its_whole_clause() {
        let query = Query(r#"é -a.b:"x: ü" OR (c:(1 OR d:2) AND e\:f:[1:0 TO 2}) g: h"#.into());
        let expected = [
            ("a.b", r#"a.b:"x: ü""#),
            ("c", "c:(1 OR d:2)"),
            ("d", "d:2"),
            (r"e\:f", r"e\:f:[1:0 TO 2}"),
            ("g", "g: h"),
        ];
        assert_eq!(query.clauses(), expected);
    }

    #[test]
    fn only_queries_that_would_be_misread_are_refused() {
        for good in [
            "soil",
            "keywords:(soil OR \"a/b) :c:\") AND NOT x",
            "created:[2020 TO *} doi:10.5281\\/x",
            "created:[2026-05-01T00:00:00 TO *] size:>=3 size:(>1 AND <9)",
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
            "soil And peat",
            "soil & peat",
            "title=peat",
            "created>2020",
        ] {
            assert!(fault_in(bad).is_some(), "{bad}");
        }
    }
}
