//! One answer for many items, confirmed with the count.

use axum::{Form, response::Redirect};
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    act::consent,
    decision::{choices, note_box, own_page, with_plain_line_ends},
    items,
};
use crate::{
    engine::{store::Filter, text::shortened},
    web::{
        Page, Params, Problem, Result, Visit,
        filter_params::FilterParams,
        parts::{counted, link, nothing, number},
        visit::{local, require_deciding},
    },
};

const PATH: &str = "/approvals/decide";
const SHOWN: i64 = 25;

#[derive(Deserialize)]
pub(super) struct Order {
    #[serde(default)]
    next: String,
    /// For ticks: no item on their page had changed later than this.
    ticked_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    count: u64,
    as_of: DateTime<Utc>,
    outcome: String,
    #[serde(default)]
    note: String,
}

pub(super) async fn confirm(
    visit: Visit,
    Params(asked): Params<FilterParams>,
    Params(order): Params<Order>,
) -> Result<Page> {
    require_deciding(&visit.session.user)?;
    if order.ticked_at.is_some() && asked.id.is_empty() {
        return Err(Problem::bad("no item was ticked"));
    }
    let store = visit.store();
    let as_of = order.ticked_at.unwrap_or(store.now().await?);
    let filter = Filter { unchanged_since: Some(as_of), ..asked.filter(store).await? };
    let steps = store.undecided_by_step(&filter).await?;
    let count: i64 = steps.iter().map(|(.., count)| count).sum();
    let at_step = |machine: &str, state: &str| {
        let narrowed =
            FilterParams { machine: machine.into(), state: state.into(), ..asked.clone() };
        let ticked_at = order.ticked_at.map(|time| time.to_rfc3339()).unwrap_or_default();
        link(&narrowed.link(PATH), [("next", order.next.as_str()), ("ticked_at", &ticked_at)])
    };
    let content = match &steps[..] {
        [] => nothing("None of these waits for a decision any more."),
        [(machine, state, _)] => {
            form(&visit, &filter, &at_step(machine, state), consent(count.unsigned_abs(), as_of))
                .await?
        }
        several => html! {
            p { "They are asked different things. Take one step at a time." }
            ul { @for (machine, state, count) in several {
                li {
                    a href=(at_step(machine, state)) {
                        (counted(*count, "item")) " of " (machine) " at " (state)
                    }
                }
            } }
        },
    };
    let gone = asked.id.len() as i64 - count;
    let content = html! {
        @if gone > 0 && asked.state.is_empty() {
            p.alert.waiting {
                "Of the ticked items, " (number(gone)) " had changed, and are left out."
            }
        }
        .card.narrow { (content) p.below { a.button href=(local(&order.next)) { "Go back" } } }
    };
    Ok(visit.page(format!("Decide on {}?", counted(count, "item")), content))
}

async fn form(visit: &Visit, filter: &Filter, action: &str, consent: Markup) -> Result<Markup> {
    let store = visit.store();
    let ids = store.undecided(filter, None, SHOWN + 1).await?;
    let shown =
        store.items_without_env(&Filter::all().with_ids(ids), None, SHOWN as u32 + 1).await?;
    let Some(first) = shown.first() else { return Ok(html! {}) };
    if own_page(visit, first).is_some() {
        return Ok(nothing(
            "Each of these is decided on its own page, which shows what it is about.",
        ));
    }
    let fields = html! {
        (consent)
        p {
            "One answer goes to each of these, at " strong { (first.state) } " of "
            (first.machine) ":"
        }
        ul {
            @for item in shown.iter().take(SHOWN as usize) {
                li { span.key { (shortened(&item.key, 120)) } (items::title_after_key(item)) }
            }
            @if shown.len() > SHOWN as usize { li { "and the other items" (filter.described()) } }
        }
        .stack.below { (note_box()) }
        .tools {
            @for choice in choices(visit, first).await? {
                button name="outcome" value=(choice) { (choice) }
            }
        }
    };
    Ok(visit.form(action, fields))
}

pub(super) async fn apply(
    visit: Visit,
    Params(asked): Params<FilterParams>,
    Params(order): Params<Order>,
    Form(Answer { count, as_of, outcome, note }): Form<Answer>,
) -> Result<Redirect> {
    let store = visit.store();
    let filter = Filter { unchanged_since: Some(as_of), ..asked.filter(store).await? };
    let note = with_plain_line_ends(&note);
    let decided = store.decide_all(&filter, &outcome, Some(&note), false).await?;
    let mut notice = format!("Decided {outcome} for {}.", counted(decided, "item"));
    if decided < count {
        notice += &format!(" {} had changed in the meantime.", number(count - decided));
    }
    visit.done(&notice, &order.next).await
}
