//! The inbox of items that wait for a person.

use axum::{Form, extract::Path, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use super::{item, items, json, machine::machine_link};
use crate::{
    engine::{
        store::{Filter, ItemRow},
        text::shortened,
    },
    web::{
        Page, Params, Result, Role, Visit,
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

#[derive(Deserialize)]
pub(super) struct Answer {
    outcome: String,
    seen: String,
    next: String,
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
                    (buttons(&visit, item, &store.choices(item.id).await?))
                }
                @if let Some((_, question))
                = item.status_message.as_ref().and_then(|message| message.split_once("): ")) {
                    p.text { (shortened(question, 1000)) }
                }
                (json::glimpse(&item.env))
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

pub(super) fn buttons(visit: &Visit, item: &ItemRow, choices: &[String]) -> Markup {
    let fields = html! {
        input type="hidden" name="seen" value=(item.updated_at.to_rfc3339());
        input type="hidden" name="next" value=(visit.here);
        .tools role="group" aria-label={ "Decide on " (shortened(&item.key, 120)) } {
            @for choice in choices { button name="outcome" value=(choice) { (choice) } }
        }
    };
    html! {
        @if !choices.is_empty() && visit.is(Role::Operator) {
            (visit.form(&format!("/items/{}/decide", item.id), fields))
        }
    }
}

pub(super) async fn decide(
    visit: Visit,
    Path(id): Path<i64>,
    Form(Answer { outcome, seen, next }): Form<Answer>,
) -> Result<Redirect> {
    let item = item::found(&visit, id).await?;
    visit.store().decide_at(&item.machine, &item.key, Some(&seen), &outcome, false).await?;
    visit.done(&format!("Decided {outcome} for {}.", item.key), &next).await
}
