//! Retrying, resetting, cancelling and redacting, confirmed with the count.

use axum::{Form, response::Redirect};
use chrono::{DateTime, SecondsFormat, Utc};
use maud::html;
use serde::Deserialize;

use super::items;
use crate::{
    engine::store::{Change, Filter, REACH_MAX, Status},
    web::{
        Page, Params, Problem, Result, Role, Visit,
        filter_params::FilterParams,
        parts::{counted, nothing, number},
        visit::local,
    },
};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Retry,
    Reset,
    Cancel,
    Redact,
}

#[derive(Deserialize)]
pub(super) struct Order {
    action: Option<Verb>,
    /// In place of `action`, from the list's tick boxes, where none ticked must not mean all.
    picked: Option<Verb>,
    #[serde(default)]
    next: String,
    /// For a reset: the state that is chosen at first.
    #[serde(default)]
    to: String,
}

/// What the user saw when they agreed.
#[derive(Deserialize)]
pub(super) struct Consent {
    count: u64,
    as_of: DateTime<Utc>,
    #[serde(default)]
    to: String,
    #[serde(default)]
    keep_children: bool,
}

async fn understood(
    visit: &Visit,
    asked: &FilterParams,
    order: &Order,
    reset: Change,
) -> Result<(Change, Filter)> {
    let verb =
        order.action.or(order.picked).ok_or_else(|| Problem::bad("the address names no action"))?;
    visit.require(if verb == Verb::Redact { Role::Admin } else { Role::Operator })?;
    if order.picked.is_some() && asked.id.is_empty() {
        return Err(Problem::bad("no item was ticked"));
    }
    let change = match verb {
        Verb::Retry => Change::Retry,
        Verb::Reset => reset,
        Verb::Cancel => Change::Cancel,
        Verb::Redact => Change::Redact,
    };
    let filter = change.narrowed(asked.filter(visit.store()).await?);
    Ok((change, filter))
}

/// What the pipelines say of this change, for each machine that it may reach.
async fn notes(visit: &Visit, filter: &Filter, change: &Change) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for machine in visit.site().machines() {
        let is_meant = filter.machine.as_ref().is_none_or(|meant| *meant == machine.name);
        let of_machine = Filter { machine: Some(machine.name.clone()), ..filter.clone() };
        if let Some(note) = visit.site().note_on(&machine.name, change).filter(|_| is_meant)
            && visit.store().has_items(&of_machine).await?
        {
            notes.push(note);
        }
    }
    Ok(notes)
}

fn reached(count: u64, descendants: u64) -> String {
    let items = counted(count, "item");
    match descendants {
        0 => items,
        REACH_MAX => format!("{items} and at least {}", counted(REACH_MAX, "descendant")),
        more => format!("{items} and {}", counted(more, "descendant")),
    }
}

pub(super) fn consent(count: u64, as_of: DateTime<Utc>) -> maud::Markup {
    html! {
        input type="hidden" name="count" value=(count);
        input type="hidden" name="as_of" value=(as_of.to_rfc3339_opts(SecondsFormat::Micros, true));
    }
}

pub(super) async fn confirm(
    visit: Visit,
    Params(asked): Params<FilterParams>,
    Params(order): Params<Order>,
) -> Result<Page> {
    let (change, filter) = understood(&visit, &asked, &order, Change::Reset(String::new())).await?;
    let store = visit.store();
    let as_of = store.now().await?;
    let count = store.change_count(&filter, &change).await?;
    let picked = if asked.id.is_empty() {
        Vec::new()
    } else {
        store.page(&filter, None, 50, false).await?.items
    };
    let of_picked = picked
        .first()
        .map(|item| &item.machine)
        .filter(|machine| picked.iter().all(|item| item.machine == **machine));
    let machine =
        filter.machine.as_ref().or(of_picked).and_then(|name| visit.site().machine(name).ok());
    let (title, effect) = match change {
        Change::Retry => ("Retry", "Each runs its step again, with fresh retries."),
        Change::Reset(_) | Change::ResetKeepingChildren(_) => (
            "Reset",
            "Each starts again from the state that you choose, finished ones too, \
             and so do the children that it names from there on. A cancelled item stays cancelled, \
             and a redacted one goes only to a final state.",
        ),
        Change::Cancel => {
            ("Cancel", "Each stops, and so do its unfinished descendants. A retry takes that back.")
        }
        Change::Redact => (
            "Redact",
            "This erases the env, errors and output of each, and of all its descendants. \
             It cannot be undone.",
        ),
    };
    let is_reset = change.target().is_some();
    if is_reset && machine.is_none() {
        return Err(Problem::bad(
            "a reset is for the items of one machine, whose file this server has",
        ));
    }
    let notes = notes(&visit, &filter, &change).await?;
    let is_narrowed = asked.status.is_empty() && filter.status.is_some();
    let scope = FilterParams {
        status: filter.status.map(|status| status.to_string()).unwrap_or_default(),
        ..asked
    };
    let items = reached(count, store.change_reach(&filter, &change).await?);
    let fields = html! {
        (consent(count, as_of))
        @if picked.is_empty() {
            p {
                "That is " a href=(scope.link("/items")) { "every item" (filter.described()) }
                " that it applies to."
            }
        }
        p { (effect) }
        @for note in &notes { p { (note) } }
        @if let Some(machine) = machine.filter(|_| is_reset) {
            label {
                "Go on from" select name="to" required {
                    option value="" { "choose a state" }
                    @for state in machine.states() {
                        option selected[state == order.to] { (state) }
                    }
                }
            }
            label.row {
                input type="checkbox" name="keep_children" value="true";
                "Keep the results of its children"
            }
        }
        .row {
            button.primary.danger[matches!(change, Change::Cancel | Change::Redact)] {
                (title) " " (items)
            }
            a.button href=(local(&order.next)) { "Go back" }
        }
    };
    let content = html! {
        .card.narrow.stack {
            @if count > 0 { (visit.form(&visit.here, fields)) } @else {
                (nothing(match change {
                    Change::Retry if is_narrowed => "None of these items has failed. \
                        To retry cancelled or sleeping ones, filter by their status first.",
                    Change::Retry => "A retry is for items that failed, were cancelled or sleep, \
                        and none of these does.",
                    _ => "It applies to none of these items.",
                }))
                a.button href=(local(&order.next)) { "Go back" }
            }
        }
        @if !picked.is_empty() { .card { (items::rows(&picked, false)) } }
    };
    Ok(visit.page(format!("{title} {items}?"), content))
}

pub(super) async fn apply(
    visit: Visit,
    Params(asked): Params<FilterParams>,
    Params(order): Params<Order>,
    Form(Consent { count, as_of, to, keep_children }): Form<Consent>,
) -> Result<Redirect> {
    let (change, mut filter) =
        understood(&visit, &asked, &order, Change::reset(to, keep_children)).await?;
    // It reaches nothing that has come to match since the count was shown.
    let can_come_to_match = filter.state.is_some()
        || filter.status.is_some()
        || filter.search.is_some()
        || filter.cause.is_some();
    *if can_come_to_match { &mut filter.unchanged_since } else { &mut filter.untouched_since } =
        Some(as_of);
    let notes = notes(&visit, &filter, &change).await?;
    let store = visit.store();
    let descendants = store.change_reach(&filter, &change).await?;
    let has_cancelled = change.target().is_some()
        && filter.status.is_none_or(|status| status == Status::Cancelled)
        && store.has_items(&filter.clone().with_status(Status::Cancelled)).await?;
    let changed = store.change(&filter, &change).await?;
    let mut notice = format!("{} {}.", change.verbs().1, reached(changed, descendants));
    if has_cancelled {
        notice += " Cancelled items stay cancelled, and run only after a retry.";
    }
    if changed < count {
        let or_else = if change.target().is_some() { ", or had been redacted" } else { "" };
        notice += &format!(" {} had moved on in the meantime{or_else}.", number(count - changed));
    }
    visit.done(&[notice].into_iter().chain(notes).collect::<Vec<_>>().join(" "), &order.next).await
}
