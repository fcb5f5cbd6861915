//! Pieces that pages share.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use chrono::{DateTime, SecondsFormat, Utc};
use futures_util::{Stream, StreamExt};
use maud::{Markup, html};

pub use crate::engine::text::span;
use crate::engine::{
    csv::lines,
    store::{Status, times},
    text::shortened,
};

/// `path` with these query parameters, leaving out the empty ones.
pub fn link<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    let query =
        query.extend_pairs(parameters.into_iter().filter(|(_, value)| !value.is_empty())).finish();
    let joint = if path.contains('?') { '&' } else { '?' };
    if query.is_empty() { path.into() } else { format!("{path}{joint}{query}") }
}

/// A link to an item's page.
pub fn item_link(id: i64, key: &str) -> Markup {
    html! { a.key href={ "/items/" (id) } { (shortened(key, 120)) } }
}

/// A status in its colour.
pub fn badge(status: Status) -> Markup {
    html! { span class={ "badge " (status) } { (status) } }
}

/// How many of a machine's items have each status. Each links to `list`, with that `status`.
pub fn totals(list: &str, count: impl Fn(Status) -> i64) -> Markup {
    html! {
        .totals {
            @for status in Status::ALL {
                a class={ "total " @if count(status) > 0 { (status) } }
                href=(link(list, [("status", status.as_str())])) {
                    strong { (number(count(status))) } " " span { (status) }
                }
            }
        }
    }
}

/// A titled box.
pub fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { h2 { (title) } (content) } }
}

/// A table that scrolls sideways where it must. A heading that starts with `>` is for numbers.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll { table {
            thead {
                tr {
                    @for heading in headings {
                        th.number[heading.starts_with('>')] scope="col" {
                            (heading.trim_start_matches('>'))
                        }
                    }
                }
            }
            tbody { (rows) }
        } }
    }
}

/// What stands in for an empty list.
pub fn nothing(text: &str) -> Markup {
    html! { p.nothing { (text) } }
}

/// 1,234,567
pub fn number(count: impl Into<i128>) -> String {
    let digits = count.into().unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "1 item", "1,234 items".
pub fn counted(count: impl Into<i128>, noun: &str) -> String {
    crate::engine::text::counted(number(count), noun)
}

/// A moment, which the browser shows in its own zone.
pub fn moment(time: impl Into<DateTime<Utc>>) -> Markup {
    let time = time.into();
    if [DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC].contains(&time) {
        return html! { (times::text(time)) };
    }
    html! {
        time datetime=(time.to_rfc3339_opts(SecondsFormat::Secs, true)) {
            (time.format("%F %T UTC"))
        }
    }
}

/// A message as a sentence, with a capital and a full stop.
pub fn sentence(message: &str) -> String {
    let message = message.trim_end_matches('.');
    // A file's name keeps its letters, and so does a machine's before a quoted key.
    let (word, rest) = message.split_once(' ').unwrap_or((message, ""));
    let is_word = word.trim_end_matches([',', ':', ';']).chars().all(char::is_alphabetic);
    if !is_word || rest.starts_with('\'') {
        return format!("{message}.");
    }
    let mut letters = message.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// A CSV download, written as its batches of rows come. `name` must be plain ASCII.
pub fn csv(
    name: &str,
    headings: &[&str],
    rows: impl Stream<Item = anyhow::Result<Vec<Vec<String>>>> + Send + 'static,
) -> Response {
    // Without the mark, Excel takes the file for Latin-1.
    let first = lines([headings]).map(|line| ["\u{FEFF}".as_bytes(), &line].concat());
    let body = futures_util::stream::iter([first]).chain(rows.map(|rows| lines(rows?)));
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    (headers, Body::from_stream(body)).into_response()
}
