//! One machine: its diagram, its steps and their limits, its failures and its file.

use axum::{
    extract::Path,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};

use super::{
    chart::{self, Period},
    diagram, overview, pauses, schedules,
};
use crate::{
    engine::{
        machine::{Step, StepKind},
        store::{self, Activity, Status},
        unattended::ScheduleStatus,
    },
    web::{
        Params, Result, Role, Visit,
        filter_params::FilterParams,
        parts::{card, link, number, span, table},
    },
};

/// A machine's name has nothing that needs escaping in a path.
pub(super) fn machine_link(name: &str) -> Markup {
    html! { a href={ "/machines/" (name) } { (name) } }
}

pub(super) async fn page(
    visit: Visit,
    Path(name): Path<String>,
    Params(period): Params<Period>,
) -> Result<Response> {
    let store = visit.store();
    let Ok(machine) = visit.site().machine(&name) else {
        return Ok(Redirect::to(&FilterParams::at(&name, "", None).link("/items")).into_response());
    };
    if !visit.sees(&name) {
        visit.require(Role::Operator)?;
    }
    let counts = store.counts(Some(&name)).await?;
    let mut branches = Vec::new();
    for branch in &machine.branches {
        branches.push((&**branch, store.counts(Some(&branch.name)).await?));
    }
    let pauses = store.pauses().await?;
    let activity = store::activity_by_step(store, &name).await?;
    let mut schedules = ScheduleStatus::all(visit.site(), store).await?;
    schedules.retain(|schedule| schedule.machine == name);
    let steps = html! {
        @for step in &machine.steps {
            @let done = activity.iter().find(|done| done.state == step.name);
            tr {
                td { strong { (step.name) } br; small { (described(step)) } }
                (figures(done))
                td { (pauses::button(&visit, &pauses, Some(&name), Some(&step.name))) }
            }
        }
    };
    let content = html! {
        div {
            (pauses::banners(&visit,
                pauses.iter().filter(|pause| pause.machine.as_ref().is_none_or(|paused| *paused == name))))
        }
        (overview::totals(&name, &counts))
        .beside {
            (card("States", diagram::draw(&name, Some(machine), &counts, &pauses)))
            div {
                (chart::throughput(&visit, Some(&name), period).await?)
                @for (branch, counts) in &branches {
                    (card(&branch.name, diagram::draw(&branch.name, Some(branch), counts, &pauses)))
                }
                (card("Steps in the last day",
                    table(&["Step", ">Attempts", ">Errors", ">Mean time", ""], steps)))
            }
        }
        @if !schedules.is_empty() { (card("Schedules", schedules::list(&visit, &schedules))) }
        // A file may hold a token, although it should not.
        @if visit.is(Role::Admin) {
            details { summary { "Its file: " (machine.path()) } pre { (machine.text()) } }
        }
    };
    let tools = html! {
        @if counts.iter().any(|row| row.status == Status::Failed) {
            a.button href=(link("/failures", [("machine", name.as_str())])) { "Failures" }
        }
        @if visit.is(Role::Operator) {
            a.button href=(link("/submit", [("machine", name.as_str())])) { "Submit" }
        }
        (pauses::button(&visit, &pauses, Some(&name), None))
    };
    let above = html! { (machine.description.as_deref().unwrap_or("Machine")) };
    Ok(visit.page(&name, content).under(above).with_tools(tools).live().into_response())
}

fn figures(done: Option<&Activity>) -> Markup {
    let Some(done) = done else { return html! { td {} td {} td {} } };
    html! {
        td.number { (number(done.attempts)) }
        td.number.ink.failed[done.errors > 0] { (number(done.errors)) }
        td.number { (span(done.seconds / done.attempts as f64)) }
    }
}

fn described(step: &Step) -> String {
    let kind = match &step.kind {
        StepKind::Run { .. } => "a program".into(),
        StepKind::Resident { .. } => "a resident program".into(),
        StepKind::Python { function, .. } => format!("Python: {function}"),
        StepKind::Sql(_) => "SQL".into(),
        StepKind::Http(_) => "an HTTP call".into(),
        StepKind::Approval(choices) => format!("a decision: {}", choices.join(", ")),
        StepKind::Branches(names) => format!("branches: {}", names.join(", ")),
        StepKind::Action { name, .. } => name.clone(),
    };
    let limits = [
        Some(kind),
        step.callback.as_ref().map(|_| "then a callback".into()),
        step.concurrency.map(|most| format!("{most} at a time")),
        step.rate.as_ref().map(ToString::to_string),
        step.deadline.map(|time| format!("deadline {}", span(time.as_secs_f64()))),
    ];
    limits.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
