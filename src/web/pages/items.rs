//! The list of items, with its filter, and the same as CSV.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    engine::{
        store::{ItemRow, Status, times},
        text::shortened,
    },
    web::{
        Page, Params, Result, Role, Visit,
        filter_params::FilterParams,
        parts::{self, badge, card, counted, item_link, link, moment, nothing, number, table},
    },
};

const ROWS: u16 = 50;
const COUNTED_MAX: u32 = 10_000;
const CSV_ROWS: u16 = 2000;

#[derive(Deserialize)]
pub(super) struct Cursor {
    pub before: Option<i64>,
}

pub(super) async fn page(
    visit: Visit,
    Params(asked): Params<FilterParams>,
    Params(Cursor { before }): Params<Cursor>,
) -> Result<Page> {
    let store = visit.store();
    let filter = asked.filter(visit.store()).await?;
    let found = store.page(&filter, before, ROWS, false).await?;
    let total = match (before, found.next) {
        (None, None) => counted(found.items.len() as u64, "item"),
        _ => match store.count(&filter, COUNTED_MAX + 1).await? {
            Some(count) if count == u64::from(COUNTED_MAX) + 1 && !filter.is_tallied() => {
                format!("Over {}", counted(COUNTED_MAX, "item"))
            }
            Some(count) => counted(count, "item"),
            None => "Items".into(),
        },
    };
    let is_cut_short = found.next.is_some() && found.items.len() < ROWS.into();
    // A key is what people most often look for, and its index reaches the oldest item at once.
    let by_key = match &filter.search {
        Some(text) if is_cut_short && before.is_none() => {
            store.items_by_prefix(&filter, text, 20).await?
        }
        _ => Vec::new(),
    };
    let may_act = visit.is(Role::Operator);
    let content = html! {
        (filter_form(&visit, &asked, "/items"))
        @if !by_key.is_empty() { (card("Keys that start with it", rows(&by_key, false))) }
        form.card action="/act" {
            input type="hidden" name="next" value=(visit.here);
            @if !found.items.is_empty() {
                (rows(&found.items, may_act))
                @if may_act {
                    .row.below {
                        span.hint { "The ticked items:" }
                        (action_buttons(|action, title| html! {
                            button.small name="picked" value=(action) { (title) "…" }
                        }))
                    }
                }
            } @else if is_cut_short {
                (nothing("None of the items searched so far matches."))
            } @else { (nothing("No item matches.")) }
        }
        .row {
            @if before.is_some() { a.button href=(asked.link("/items")) { "Newest" } }
            @if let Some(next) = found.next {
                a.button href=(link(&asked.link("/items"),
                    [("before", next.to_string().as_str())])) rel="next" {
                    @if is_cut_short { "Search older items" } @else { "Older" }
                }
                @if is_cut_short { span.hint { "Searched back to item " (number(next)) "." } }
            }
        }
    };
    let tools = html! {
        @if may_act && (!found.items.is_empty() || is_cut_short) {
            span.hint { "All that match:" }
            (action_buttons(|action, title| html! {
                // Each machine has states of its own.
                @if action != "reset" || filter.machine.is_some() {
                    a.button href=(link(&asked.link("/act"),
                        [("action", action), ("next", &visit.here)])) { (title) "…" }
                }
            }))
        }
        a.button href=(asked.link("/items.csv")) download { "CSV" }
    };
    let above = html! { (total) (filter.described()) ", newest first" };
    let page = visit.page("Items", content).under(above).with_tools(tools);
    Ok(if is_cut_short { page } else { page.live() })
}

fn action_buttons(button: impl Fn(&str, &str) -> Markup) -> Markup {
    html! { (button("retry", "Retry")) (button("reset", "Reset")) (button("cancel", "Cancel")) }
}

fn choice<'a>(
    title: &str,
    name: &str,
    chosen: &'a str,
    known: impl IntoIterator<Item = &'a str>,
) -> Markup {
    let mut options: Vec<&str> = Vec::new();
    for option in known.into_iter().chain([chosen]).filter(|option| !option.is_empty()) {
        if !options.contains(&option) {
            options.push(option);
        }
    }
    html! {
        label {
            (title) select name=(name) {
                option value="" { "any" }
                @for option in options { option selected[option == chosen] { (option) } }
            }
        }
    }
}

pub(super) fn filter_form(visit: &Visit, asked: &FilterParams, path: &str) -> Markup {
    let machines = || visit.machines();
    let states = machines()
        .filter(|machine| asked.machine.is_empty() || machine.name == asked.machine)
        .flat_map(|machine| machine.states());
    html! {
        form.row.filter action=(path) role="search" {
            label.grow {
                "Search " small { "keys, titles and messages" }
                input #search type="search" name="search" value=(asked.search)
                aria-keyshortcuts="/";
            }
            (choice("Machine", "machine", &asked.machine,
                machines().map(|machine| machine.name.as_str())))
            (choice("State", "state", &asked.state, states))
            @if path == "/items" {
                (choice("Status", "status", &asked.status, Status::ALL.map(Status::as_str)))
            }
            label { "Batch" input name="batch" value=(asked.batch) size="10"; }
            @if !asked.cause.is_empty() {
                label.tick {
                    input type="checkbox" name="cause" value=(asked.cause) checked; "one cause"
                }
            }
            @if let Some(parent) = asked.parent {
                label.tick {
                    input type="checkbox" name="parent" value=(parent) checked;
                    "children of item " (parent)
                }
            }
            button.primary { "Filter" }
        }
    }
}

pub(super) fn title_of(item: &ItemRow) -> Option<&str> {
    item.title.as_deref().filter(|title| *title != item.key)
}

pub(super) fn title_after_key(item: &ItemRow) -> Markup {
    html! {
        @if let Some(title) = title_of(item) { " " span.key.title { (shortened(title, 120)) } }
    }
}

pub(super) fn rows(items: &[ItemRow], may_pick: bool) -> Markup {
    let rows = html! {
        @for item in items {
            tr {
                td.name {
                    @if may_pick {
                        input type="checkbox" name="id" value=(item.id)
                        aria-label={ "Tick " (shortened(&item.key, 120)) };
                    }
                    (item_link(item.id, &item.key)) (title_after_key(item))
                }
                td { (item.machine) }
                td { (item.state) }
                td { (badge(item.status)) }
                td { (moment(item.updated_at)) }
                td.wide.hint {
                    (shortened(item.status_message.as_deref().unwrap_or_default(), 110))
                }
            }
        }
    };
    html! { .items { (table(&["Key", "Machine", "State", "Status", "Changed", "Message"], rows)) } }
}

pub(super) async fn csv(visit: Visit, Params(asked): Params<FilterParams>) -> Result<Response> {
    let store = visit.store().clone();
    let filter = asked.filter(visit.store()).await?;
    let cells = |item: ItemRow| {
        let batch = item.batch.unwrap_or_default();
        let message = item.status_message.unwrap_or_default();
        vec![
            item.id.to_string(),
            item.machine,
            item.key,
            item.state,
            item.status.to_string(),
            batch,
            times::text(item.updated_at),
            message,
        ]
    };
    let pages = futures_util::stream::try_unfold(Some(None), move |cursor| {
        let store = store.clone();
        let filter = filter.clone();
        async move {
            let Some(before) = cursor else { return Ok(None) };
            let page = store.page(&filter, before, CSV_ROWS, false).await?;
            Ok(Some((page.items.into_iter().map(cells).collect(), page.next.map(Some))))
        }
    });
    Ok(parts::csv(
        "items",
        &["id", "machine", "key", "state", "status", "batch", "updated_at", "message"],
        pages,
    ))
}
