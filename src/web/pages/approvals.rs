//! The inbox of items that wait for a person.

use axum::{Form, extract::Path, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use super::{item, json, machine::machine_link};
use crate::{
    cli::shortened,
    store::{Filter, ItemRow},
    web::{
        Page, Params, Result, Role, Visit,
        parts::{item_link, moment_of, nothing},
    },
};

const ROWS: usize = 25;

#[derive(Deserialize)]
pub(super) struct Cursor {
    after: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    outcome: String,
    state: String,
    next: String,
}

pub(super) async fn page(visit: Visit, Params(Cursor { after }): Params<Cursor>) -> Result<Page> {
    let store = visit.store();
    let mut ids = store.undecided(after.unwrap_or(i64::MIN), ROWS as i64 + 1).await?;
    let has_more = ids.len() > ROWS;
    ids.truncate(ROWS);
    let items = if ids.is_empty() {
        Vec::new()
    } else {
        store.items(&Filter { ids, ..Filter::default() }, i64::MIN, ROWS as i64).await?
    };
    let content = html! {
        @if items.is_empty() { .card { (nothing("Nothing waits for a decision.")) } }
        @for item in &items {
            section.card {
                .spread {
                    div {
                        h2 { (item_link(item.id, &item.key)) }
                        p.hint {
                            (machine_link(&item.machine)) " at " (item.state) ", since " (moment_of(&item.updated_at))
                            @if let Some(deadline) = &item.run_at { ". " span.ink.waiting { "The deadline is " (moment_of(deadline)) "." } }
                        }
                    }
                    (buttons(&visit, item, &store.choices(item.id).await?))
                }
                @if let Some((_, question)) = item.status_message.as_ref().and_then(|message| message.split_once("): ")) { p.text { (shortened(question, 1000)) } }
                (json::glimpse(&item.env))
            }
        }
        @if let Some(last) = items.last().filter(|_| has_more) { a.button href={ "/approvals?after=" (last.id) } rel="next" { "More" } }
    };
    Ok(visit.page("Approvals", content).under(html! { "Items that wait for a person, oldest first" }))
}

pub(super) fn buttons(visit: &Visit, item: &ItemRow, choices: &[String]) -> Markup {
    let fields = html! {
        input type="hidden" name="state" value=(item.state);
        input type="hidden" name="next" value=(visit.here);
        .tools role="group" aria-label={ "Decide on " (shortened(&item.key, 120)) } { @for choice in choices { button name="outcome" value=(choice) { (choice) } } }
    };
    html! { @if !choices.is_empty() && visit.is(Role::Operator) { (visit.form(&format!("/items/{}/decide", item.id), fields)) } }
}

pub(super) async fn decide(
    visit: Visit,
    Path(id): Path<i64>,
    Form(Answer { outcome, state, next }): Form<Answer>,
) -> Result<Redirect> {
    let item = item::found(&visit, id).await?;
    visit.store().decide_at(&item.machine, &item.key, Some(&state), &outcome, false).await?;
    visit.done(&format!("Decided {outcome} for {}.", item.key), &next).await
}
