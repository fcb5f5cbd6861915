//! An env, laid out for reading. Values stay as text, so that no long number is rounded.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::value::RawValue;

use crate::{engine::text::shortened, web::GLIMPSE_FIELDS};

/// Past these it is shown as JSON.
const DEPTH_MAX: u8 = 3;
const ENTRIES_MAX: usize = 200;
const CHARS_MAX: usize = 1000;
/// Of a longer env, only the top level is laid out.
const BYTES_MAX: usize = 20_000;

pub(super) fn laid_out(value: &RawValue) -> Markup {
    nested(value.get(), if value.get().len() > BYTES_MAX { DEPTH_MAX - 1 } else { 0 })
}

fn nested(text: &str, depth: u8) -> Markup {
    let fits = |entries: usize| depth < DEPTH_MAX && (1..=ENTRIES_MAX).contains(&entries);
    if let Some(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text)
        .ok()
        .filter(|fields| fits(fields.len()))
    {
        html! {
            dl.facts {
                @for (name, value) in fields {
                    dt { (name) } dd { (nested(value.get(), depth + 1)) }
                }
            }
        }
    } else if let Some(list) =
        serde_json::from_str::<Vec<&RawValue>>(text).ok().filter(|list| fits(list.len()))
    {
        html! { ul.values { @for value in list { li { (nested(value.get(), depth + 1)) } } } }
    } else if let Ok(text) = serde_json::from_str::<String>(text) {
        html! { span.text { (shortened(&text, CHARS_MAX)) } }
    } else {
        html! { code { (shortened(text, CHARS_MAX)) } }
    }
}

/// The first few fields, each on one short line.
pub(super) fn glimpse(value: &RawValue) -> Markup {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(value.get()).unwrap_or_default();
    let text = |value: &RawValue| {
        serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
    };
    html! {
        dl.facts {
            @for (name, value) in fields.iter().take(GLIMPSE_FIELDS) {
                dt { (shortened(name, 40)) } dd { (shortened(&text(value), 140)) }
            }
        }
        @if fields.len() > GLIMPSE_FIELDS {
            p.hint {
                "Its env has " (fields.len() - GLIMPSE_FIELDS) " more. The step's "
                code { "show" } " picks those to see."
            }
        }
    }
}
