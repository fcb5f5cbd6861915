//! The inbox of items that wait for a person.

use maud::{Markup, html};
use serde::Deserialize;

use super::{
    decision::{Asked, own_page},
    items, json,
    machine::machine_link,
};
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
const DECIDE: &str = "/approvals/decide";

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
        div { @if visit.may_decide() { (many_form(&visit, &asked, &items)) } }
        div {
            @if items.is_empty() { .card { (nothing("Nothing waits for a decision.")) } }
            @for (place, item) in items.iter().enumerate() {
                // The first is shown after the last, which has no later neighbour.
                @let following = items.get(place + 1).or(items.first()).unwrap_or(item);
                (card(&visit, item, &format!("{}#item-{}", visit.here, following.id)).await?)
            }
        }
        .row {
            @if after.is_some() { a.button href=(asked.link("/approvals")) { "Oldest" } }
            @if let Some(last) = items.last().filter(|_| has_more) {
                a.button href=(link(&asked.link("/approvals"),
                    [("after", last.id.to_string().as_str())])) rel="next" { "More" }
            }
        }
    };
    let above = html! {
        (total) @if after.is_some() { " more" } (filter.described()) " to decide on, oldest first"
    };
    Ok(visit.page("Approvals", content).under(above).live())
}

fn many_form(visit: &Visit, asked: &FilterParams, items: &[ItemRow]) -> Markup {
    let Some(latest) = items.iter().map(|item| item.updated_at).max() else { return html! {} };
    html! {
        form #ticked .spread.filter action=(DECIDE) {
            input type="hidden" name="next" value=(visit.here);
            input type="hidden" name="ticked_at" value=(latest.to_rfc3339());
            .tools {
                button { "Decide on the ticked…" }
                a.button href=(link(&asked.link(DECIDE), [("next", visit.here.as_str())])) {
                    "Decide on all that match…"
                }
            }
            p.hint.keys {
                kbd { "j" } " next, " kbd { "k" } " previous, " kbd { "x" } " tick, "
                kbd { "e" } " edit, " kbd { "1" } " to " kbd { "9" } " choose"
            }
        }
    }
}

async fn card(visit: &Visit, item: &ItemRow, next: &str) -> Result<Markup> {
    let asked = Asked::of(visit, item).await?;
    let question = item.status_message.as_ref().and_then(|message| message.split_once("): "));
    let sees_more = visit.is(Role::Viewer);
    Ok(html! {
        section.card.approval id={ "item-" (item.id) } tabindex="-1" {
            h2 {
                @if visit.may_decide() && own_page(visit, item).is_none() {
                    input type="checkbox" form="ticked" name="id" value=(item.id)
                    aria-label={ "Tick " (shortened(&item.key, 120)) };
                }
                @if sees_more { (item_link(item.id, &item.key)) } @else {
                    span.key { (shortened(&item.key, 120)) }
                }
                (items::title_after_key(item))
            }
            p.hint {
                @if sees_more { (machine_link(&item.machine)) } @else { (item.machine) }
                " at " (item.state) ", since " (moment(item.updated_at))
                @if let Some(deadline) = item.run_at {
                    ". " span.ink.waiting { "The deadline is " (moment(deadline)) "." }
                }
            }
            @if let Some((_, question)) = question { p.text { (shortened(question, 1000)) } }
            @if !asked.names_fields() { (json::glimpse(&item.env)) }
            (asked.form(visit, next))
        }
    })
}
