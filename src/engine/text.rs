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
