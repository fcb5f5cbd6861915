//! One item: why it stands where it does, its history, its env and its family.

use std::sync::LazyLock;

use axum::extract::Path;
use chrono::NaiveDateTime;
use maud::{Markup, html};
use regex::Regex;
use serde::Deserialize;

use super::{act, callback, decision::Asked, items, json, machine::machine_link, timeline};
use crate::{
    engine::store::{Filter, ItemRow, LogLayout, LogPiece, Status, TimeSpent, WaitsFor},
    web::{
        Page, Params, Problem, Result, Role, Visit,
        filter_params::FilterParams,
        parts::{badge, card, item_link, link, moment, nothing},
    },
};

const HISTORY: i64 = 100;
const HISTORY_MAX: i64 = 2000;
const LOG_CHARS: i32 = 20_000;
const CHILDREN: u16 = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Depth {
    full: bool,
}

pub(super) async fn found(visit: &Visit, id: i64) -> Result<ItemRow> {
    let unknown =
        || Problem::not_found(format!("there is no item {id}; it may have been pruned or deleted"));
    visit.store().item_by_id(id).await?.ok_or_else(unknown)
}

pub(super) async fn page(
    visit: Visit,
    Path(id): Path<i64>,
    Params(Depth { full }): Params<Depth>,
) -> Result<Page> {
    let store = visit.store();
    let item = found(&visit, id).await?;
    let why = store.why(id).await?.unwrap_or_default();
    let asked = match item.waits_for {
        Some(WaitsFor::Decision) => Some(Asked::of(&visit, &item).await?),
        _ => None,
    };
    let limit = if full { HISTORY_MAX } else { HISTORY };
    let history = store.history(id, limit).await?;
    let log = store.log_end(id, LOG_CHARS).await?;
    let spent = store.time_spent(id).await?;
    let is_bad = match item.status {
        Status::Waiting => store.is_held_by_failure(id).await?,
        Status::Finished => store.has_failed_on_its_way(id).await?,
        _ => false,
    };
    let failed_children =
        Filter { parent_id: Some(id), ..Filter::all() }.with_status(Status::Failed);
    let has_failed_child =
        is_bad && item.status == Status::Waiting && store.has_items(&failed_children).await?;
    let look = if is_bad { Status::Failed } else { item.status };
    let steps = timeline::steps(&item, &history, store.now().await?);
    let is_moving = matches!(item.status, Status::Ready | Status::Running);
    let parent = match item.parent_id {
        Some(parent) => store.item_by_id(parent).await?,
        None => None,
    };
    let children =
        store.page(&Filter { parent_id: Some(id), ..Filter::all() }, None, CHILDREN, false).await?;
    let family = |status: Option<Status>| {
        FilterParams { parent: Some(id), ..FilterParams::at("", "", status) }.link("/items")
    };
    let content = html! {
        div class={ "alert why " (look) } role="status" data-moving[is_moving] {
            (explained(&why))
            @if let Some(asked) = &asked { (asked.form(&visit, &visit.here)) }
            @if item.waits_for == Some(WaitsFor::Callback) && visit.is(Role::Operator) {
                (callback::form(&visit, &item))
            }
        }
        div { @if let Some(steps) = steps { (card("Steps", steps)) } }
        div { @if !log.is_empty() { (card("Log", log_end(&log))) } }
        .beside.reversed {
            div {
                (card("History", html! {
                    @if history.len() as i64 == limit {
                        p.hint {
                            "These are its last " (limit) " events. " @if !full {
                                a href="?full=true" { "Show more" }
                            }
                        }
                    }
                    (timeline::events(&history))
                }))
            }
            div {
                (card("Facts", facts(&item, parent.as_ref(), &spent)))
                (card("Env", if item.env.get() == "{}" { nothing("It is empty.") } else {
                    html! {
                        (json::laid_out(&item.env)) p.hint.below {
                            a href={ "/items/" (id) "/env.json" } { "As JSON" }
                        }
                    }
                }))
            }
        }
        @if !children.items.is_empty() {
            (card("Children", html! {
                (items::rows(&children.items, false))
                .row.below {
                    a href=(family(None)) { "All children" }
                    @for status in [Status::Failed, Status::Waiting] {
                        a href=(family(Some(status))) { "The " (status) " ones" }
                    }
                }
            }))
        }
    };
    let above = html! { (machine_link(&item.machine)) " · " (item.state) " " (badge(item.status)) };
    let title = items::title_of(&item).unwrap_or(&item.key);
    let page =
        visit.page(title, content).under(above).with_tools(tools(&visit, &item, has_failed_child));
    Ok(if item.status == Status::Finished { page } else { page.live() })
}

pub(super) async fn env(
    visit: Visit,
    Path(id): Path<i64>,
) -> Result<axum::Json<Box<serde_json::value::RawValue>>> {
    Ok(axum::Json(found(&visit, id).await?.env))
}

/// The sentence, with its times in the browser's zone, and the command that it ends in set apart.
fn explained(why: &str) -> Markup {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC").expect("it is valid"));
    let (words, command) = why.rfind(": stepwell ").map_or((why, ""), |at| why.split_at(at + 2));
    let mut times = TIME.find_iter(words).map(|found| {
        match NaiveDateTime::parse_from_str(found.as_str(), "%F %T UTC") {
            Ok(time) => moment(time.and_utc()),
            Err(_) => html! { (found.as_str()) },
        }
    });
    html! {
        p #why {
            span.text {
                @for text in TIME.split(words) { (text) (times.next().unwrap_or_default()) }
            }
            @if !command.is_empty() { code { (command) } }
        }
    }
}

fn tools(visit: &Visit, item: &ItemRow, has_failed_child: bool) -> Markup {
    let id = item.id.to_string();
    let here = format!("/items/{}", item.id);
    let address = |action| link("/act", [("id", id.as_str()), ("action", action), ("next", &here)]);
    let has_stopped =
        matches!(item.status, Status::Failed | Status::Cancelled) && item.redacted_at.is_none();
    let seen = item.updated_at;
    html! {
        @if visit.is(Role::Operator) {
            span { @if has_stopped || item.waits_for == Some(WaitsFor::Time) {
                (visit.form(&address("retry"), html! {
                    (act::consent(1, seen)) button.primary {
                        @if has_stopped { "Retry" } @else { "Run it now" }
                    }
                }))
            } @else if has_failed_child {
                a.button.primary href=(link("/act",
                    [("parent", id.as_str()), ("action", "retry"), ("next", &here)])) {
                    "Retry what has failed…"
                }
            } }
            a.button href=(address("reset")) { "Reset…" }
            span {
                @if !matches!(item.status, Status::Finished | Status::Cancelled) {
                    a.button href=(address("cancel")) { "Cancel…" }
                }
            }
        }
        @if visit.is(Role::Admin) { a.button href=(address("redact")) { "Redact…" } }
    }
}

fn log_end(pieces: &[LogPiece]) -> Markup {
    let mut layout = LogLayout::default();
    let text: String = pieces.iter().map(|piece| layout.text_for(piece)).collect();
    html! {
        pre.log tabindex="0" { span { (text) } }
        @if text.chars().count() >= LOG_CHARS as usize {
            p.hint { "This is its end. " code { "stepwell logs" } " prints all that is kept." }
        }
    }
}

fn facts(item: &ItemRow, parent: Option<&ItemRow>, spent: &TimeSpent) -> Markup {
    html! {
        dl.facts {
            dt { "Key" } dd { (item.key) }
            dt { "Id" } dd { (item.id) }
            dt { "Submitted" } dd { (moment(item.created_at)) }
            dt { "Changed" } dd { (moment(item.updated_at)) }
            dt { "Time" } dd { (spent) }
            @if let Some(parent) = parent {
                dt { "Parent" }
                dd {
                    (parent.machine) " " (item_link(parent.id, &parent.key)) " "
                    (badge(parent.status))
                }
            }
            @if let Some(batch) = &item.batch {
                dt { "Batch" }
                dd { a href=(link("/items", [("batch", batch.as_str())])) { (batch) } }
            }
            @if let Some(group) = &item.group_key { dt { "Group" } dd { (group) } }
            @if item.priority != 0 { dt { "Priority" } dd { (item.priority) } }
        }
    }
}
