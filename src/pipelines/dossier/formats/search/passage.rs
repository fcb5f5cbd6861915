//! The part of a text that shows why it was found.

use std::ops::Range;

use serde::{Serialize, Serializer};

use super::{
    Question,
    terms::{READINGS, words},
};

const BYTES: usize = 200;
const BYTES_BEFORE: usize = 60;
/// So many places are weighed for it, which bounds the time for a page of one word.
const STARTS_MAX: usize = 100;

/// In pieces, of which every second is a hit.
#[derive(Default)]
pub(crate) struct Passage(Vec<String>);

/// Each hit, in order, with the place of the wanted word that it answers.
fn hits(text: &str, question: &Question) -> Vec<(Range<usize>, usize)> {
    let words = words(text);
    let mut hits = Vec::new();
    for reading in READINGS.map(|reading| reading.of(text, &words, |_| true)) {
        for (place, alternatives) in question.wanted.iter().enumerate() {
            for pattern in alternatives {
                let runs = reading.windows(pattern.terms.len()).filter(|run| pattern.fits(run));
                hits.extend(
                    runs.map(|run| (run[0].span.start..run[run.len() - 1].span.end, place)),
                );
            }
        }
    }
    hits.sort_by_key(|(span, place)| (span.start, span.end, *place));
    hits.dedup();
    hits
}

/// The start of the first stretch that has the most of the wanted words.
fn best_start(hits: &[(Range<usize>, usize)]) -> Option<usize> {
    let variety = |first: &usize| {
        let end = hits[*first].0.start + BYTES - BYTES_BEFORE;
        let near = hits[*first..].iter().take_while(|(span, _)| span.start < end);
        near.fold(0_u64, |seen, (_, place)| seen | 1 << (place % 64)).count_ones()
    };
    let best = (0..hits.len().min(STARTS_MAX)).rev().max_by_key(variety)?;
    Some(hits[best].0.start)
}

/// About `BYTES` of the text, with whole words at its ends.
fn around(text: &str, first_hit: usize) -> Range<usize> {
    let earliest = text.floor_char_boundary(first_hit.saturating_sub(BYTES_BEFORE));
    let to_space = text[earliest..first_hit].find(char::is_whitespace).filter(|_| earliest > 0);
    let start = earliest + to_space.unwrap_or(0);
    let latest = text.floor_char_boundary(start + BYTES);
    let last_space = text[first_hit..latest].rfind(char::is_whitespace);
    start..last_space.filter(|_| latest < text.len()).map_or(latest, |at| first_hit + at)
}

fn on_one_line(text: &str) -> String {
    let mut signs: Vec<char> = text.replace(char::is_whitespace, " ").chars().collect();
    signs.dedup_by(|one, other| (*one, *other) == (' ', ' '));
    signs.into_iter().collect()
}

impl Passage {
    pub fn of(text: &str, question: &Question) -> Self {
        let hits = hits(text, question);
        let shown = around(text, best_start(&hits).unwrap_or(0));
        let mut borders = vec![shown.start];
        for (span, _) in hits.iter().filter(|(span, _)| shown.contains(&span.start)) {
            match &mut borders[..] {
                [_, .., end] if span.start < *end => *end = span.end.max(*end),
                _ => borders.extend([span.start, span.end]),
            }
        }
        borders.push(shown.end.max(borders[borders.len() - 1]));
        let mut pieces: Vec<String> =
            borders.windows(2).map(|pair| on_one_line(&text[pair[0]..pair[1]])).collect();
        pieces[0] = pieces[0].trim_start().into();
        Self(pieces)
    }

    /// Each with whether it is a hit.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.iter().map(String::as_str).zip([false, true].into_iter().cycle())
    }

    pub fn starred(&self) -> String {
        self.0.join("**")
    }
}

impl Serialize for Passage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.starred())
    }
}
