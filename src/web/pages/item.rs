//! One item: why it stands where it does, its history, its env and its family.

use axum::extract::Path;
use maud::{Markup, html};
use serde::Deserialize;

use super::{act, decision::Asked, items, json, machine::machine_link};
use crate::{
    engine::store::{
        Filter, HistoryRow, ItemRow, LogLayout, LogPiece, Status, TimeSpent, WaitsFor,
    },
    web::{
        Page, Params, Problem, Result, Role, Visit,
        filter_params::FilterParams,
        parts::{badge, card, item_link, link, moment, nothing, span},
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
        div class={ "alert why " (item.status) } role="status" data-moving[is_moving] {
            (explained(&why))
            @if let Some(asked) = &asked { (asked.form(&visit)) }
        }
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
                    (timeline(&history))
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
    let page = visit.page(&item.key, content).under(above).with_tools(tools(&visit, &item));
    Ok(if item.status == Status::Finished { page } else { page.live() })
}

pub(super) async fn env(
    visit: Visit,
    Path(id): Path<i64>,
) -> Result<axum::Json<Box<serde_json::value::RawValue>>> {
    Ok(axum::Json(found(&visit, id).await?.env))
}

/// The sentence, with the command that it ends in set apart.
fn explained(why: &str) -> Markup {
    let (words, command) = why.rfind(": stepwell ").map_or((why, ""), |at| why.split_at(at + 2));
    html! { p #why { span.text { (words) } @if !command.is_empty() { code { (command) } } } }
}

fn tools(visit: &Visit, item: &ItemRow) -> Markup {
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

fn timeline(history: &[HistoryRow]) -> Markup {
    let longest = history.iter().filter_map(|row| row.seconds).fold(0.001, f64::max);
    html! {
        ol.timeline {
            @for row in history {
                @let (mood, words) = told(row);
                li class=(mood) {
                    .spread {
                        span { (words) }
                        @if let Some(seconds) = row.seconds {
                            span.took {
                                (span(seconds)) meter value=(format!("{:.3}", seconds / longest))
                                aria-hidden="true" {}
                            }
                        }
                    }
                    small {
                        (moment(row.at)) @if mood != "running" { " · " (row.actor) }
                        @if let Some(attempt)
                        = row.attempt.filter(|attempt| *attempt > 1 || row.error.is_some()) {
                            " · attempt " (attempt)
                        }
                    }
                    @if let Some(error) = &row.error { pre.error { (error) } }
                    @for (title, text) in [("Output", &row.output),
                        ("Where it arose", &row.backtrace)] {
                        @match text {
                            Some(text) if row.event == "decided" => pre { (text) },
                            Some(text) => details { summary { (title) } pre { (text) } },
                            None => {}
                        }
                    }
                }
            }
        }
    }
}

/// An event's colour, and the event in words.
fn told(row: &HistoryRow) -> (&'static str, Markup) {
    let from = row.from_state.as_deref().unwrap_or(&row.to_state);
    let to = &row.to_state;
    let outcome = html! { @if let Some(outcome) = &row.outcome { " “" (outcome) "”" } };
    let by_step = |mood, what: &str| {
        (
            mood,
            html! {
                strong { (from) } " " (what) (outcome) @if from != to { span.hint { " → " (to) } }
            },
        )
    };
    match row.event.as_str() {
        "succeeded" => by_step("finished", "succeeded"),
        "resumed" => by_step("finished", "ended its wait"),
        "errored" if row.status == Status::Waiting => {
            by_step("waiting", "failed, to be tried again")
        }
        "errored" => by_step("failed", "failed"),
        "crashed" => by_step("failed", "lost its worker"),
        "expired" => by_step("failed", "passed its deadline"),
        "interrupted" => by_step("cancelled", "was interrupted"),
        "postponed" => by_step("waiting", "was put off, at no cost to its retries"),
        "waited" => by_step("waiting", "began to wait"),
        "paused" => by_step("waiting", "paused itself for every item"),
        event => (
            "running",
            html! {
                strong { (row.actor) }
                " " (event) @if row.outcome.is_none() { " it" }
                (outcome) " at " (from) @if from != to { span.hint { " → " (to) } }
            },
        ),
    }
}
