//! The inbox of items that wait for a person.

use maud::html;
use serde::Deserialize;

use super::{decision::Asked, items, json, machine::machine_link};
use crate::{
    engine::{store::Filter, text::shortened},
    web::{
        Page, Params, Result, Visit,
        filter_params::FilterParams,
        parts::{counted, item_link, link, moment, nothing},
    },
};

const ROWS: usize = 25;
const COUNTED_MAX: usize = 10_000;

#[derive(Deserialize)]
pub(super) struct Cursor {
    after: Option<i64>,
}

pub(super) async fn page(
    visit: Visit,
    Params(asked): Params<FilterParams>,
    Params(Cursor { after }): Params<Cursor>,
) -> Result<Page> {
    let store = visit.store();
    let filter = asked.filter(visit.store()).await?;
    let mut ids = store.undecided(&filter, after, COUNTED_MAX as i64 + 1).await?;
    let total = if ids.len() > COUNTED_MAX {
        format!("Over {}", counted(COUNTED_MAX as u64, "item"))
    } else {
        counted(ids.len() as u64, "item")
    };
    let has_more = ids.len() > ROWS;
    ids.truncate(ROWS);
    let items = store.items(&Filter::all().with_ids(ids)).await?;
    let content = html! {
        (items::filter_form(&visit, &asked, "/approvals"))
        @if items.is_empty() { .card { (nothing("Nothing waits for a decision.")) } }
        @for item in &items {
            section.card {
                .spread {
                    div {
                        h2 { (item_link(item.id, &item.key)) }
                        p.hint {
                            (machine_link(&item.machine)) " at " (item.state) ", since "
                            (moment(item.updated_at))
                            @if let Some(deadline) = &item.run_at {
                                ". " span.ink.waiting { "The deadline is " (moment(*deadline)) "." }
                            }
                        }
                    }
                }
                @if let Some((_, question))
                = item.status_message.as_ref().and_then(|message| message.split_once("): ")) {
                    p.text { (shortened(question, 1000)) }
                }
                @let asked = Asked::of(&visit, item).await?;
                @if !asked.names_fields() { (json::glimpse(&item.env)) }
                (asked.form(&visit))
            }
        }
        @if let Some(last) = items.last().filter(|_| has_more) {
            a.button href=(link(&asked.link("/approvals"),
                [("after", last.id.to_string().as_str())])) rel="next" { "More" }
        }
    };
    Ok(visit.page("Approvals", content).under(html! {
        (total) @if after.is_some() { " more" }
        (asked.described()) " to decide on, oldest first"
    }))
}
