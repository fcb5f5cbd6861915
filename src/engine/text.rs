//! Small changes to text that is shown to people. Keys and errors are other people's text.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

pub(crate) fn harmless(text: &str) -> String {
    let is_harmful = |c: char| c.is_control() && c != '\n' && c != '\t';
    text.replace("\r\n", "\n").replace(is_harmful, "\u{FFFD}")
}

/// `text` on one line.
pub fn plain(text: &str) -> String {
    harmless(&text.replace(['\n', '\r', '\t'], " "))
}

/// "1 item", "2 items".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// At most `width` characters of `text`.
pub fn shortened(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// All but the characters that mean nothing in a URL.
pub(crate) const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// How many bytes at the end of `text` are the start of `word`, and not yet all of it.
pub(crate) fn overlap(text: &[u8], word: &[u8]) -> usize {
    (1..word.len()).rev().find(|length| text.ends_with(&word[..*length])).unwrap_or(0)
}

/// A length of time in its largest fitting unit.
pub fn span(seconds: f64) -> String {
    match seconds.max(0.0) {
        time if time < 0.001 => "<1 ms".into(),
        time if time < 1.0 => format!("{:.0} ms", time * 1000.0),
        time if time < 10.0 => format!("{time:.1} s"),
        time if time < 120.0 => format!("{time:.0} s"),
        time if time < 7200.0 => format!("{:.0} min", time / 60.0),
        time if time < 172_800.0 => format!("{:.0} h", time / 3600.0),
        time => format!("{:.0} days", time / 86_400.0),
    }
}
