//! Pausing and resuming.

use axum::{Form, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    engine::store::Pause,
    web::{Page, Params, Result, Role, Visit, parts::link, visit::local},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PauseScope {
    machine: Option<String>,
    state: Option<String>,
    /// For a resume: the pause that was shown.
    id: Option<i64>,
    next: String,
}

#[derive(Deserialize)]
pub(super) struct Reason {
    reason: String,
}

fn address(visit: &Visit, machine: Option<&str>, state: Option<&str>) -> String {
    link(
        "/pause",
        [
            ("machine", machine.unwrap_or_default()),
            ("state", state.unwrap_or_default()),
            ("next", &visit.here),
        ],
    )
}

/// Unless that scope is paused already, or the user may not.
pub(super) fn button(
    visit: &Visit,
    pauses: &[Pause],
    machine: Option<&str>,
    state: Option<&str>,
) -> Markup {
    let is_paused = pauses
        .iter()
        .any(|pause| pause.covers(machine.unwrap_or_default(), state.unwrap_or_default()));
    html! {
        @if visit.is(Role::Operator) && !is_paused {
            a.button.small[state.is_some()] href=(address(visit, machine, state)) {
                @if machine.is_some() { "Pause" } @else { "Pause everything" }
            }
        }
    }
}

pub(super) fn banners<'a>(visit: &Visit, pauses: impl IntoIterator<Item = &'a Pause>) -> Markup {
    html! {
        @for pause in pauses {
            .alert.waiting.spread {
                span { strong { "Paused: " } (pause) }
                @if visit.is(Role::Operator) {
                    (visit.form(&link("/resume", [("id", pause.id.to_string().as_str()),
                        ("next", &visit.here)]), html! {
                        button.small { "Resume" }
                    }))
                }
            }
        }
    }
}

pub(super) async fn ask(visit: Visit, Params(scope): Params<PauseScope>) -> Result<Page> {
    visit.require(Role::Operator)?;
    let fields = html! {
        p { "Steps that are running will finish, and no new one starts until someone resumes it." }
        label {
            "Reason " small { "for your colleagues" } input name="reason" maxlength="500" autofocus;
        }
        .row { button.primary { "Pause" } a.button href=(local(&scope.next)) { "Go back" } }
    };
    let title =
        format!("Pause {}?", Pause::scope_of(scope.machine.as_deref(), scope.state.as_deref()));
    Ok(visit.page(title, html! { .card.narrow.stack { (visit.form(&visit.here, fields)) } }))
}

pub(super) async fn pause(
    visit: Visit,
    Params(scope): Params<PauseScope>,
    Form(Reason { reason }): Form<Reason>,
) -> Result<Redirect> {
    let machine = scope.machine.as_deref();
    let state = scope.state.as_deref();
    visit
        .store()
        .pause(machine, state, Some(reason.trim()).filter(|reason| !reason.is_empty()))
        .await?;
    visit.done(&format!("Paused {}.", Pause::scope_of(machine, state)), &scope.next).await
}

pub(super) async fn resume(visit: Visit, Params(scope): Params<PauseScope>) -> Result<Redirect> {
    let lifted = visit.store().lift(scope.id.as_slice()).await?;
    let places: Vec<String> = lifted.iter().map(Pause::scope).collect();
    let notice = if places.is_empty() {
        "It was not paused any more.".into()
    } else {
        format!("Resumed {}.", places.join(", and "))
    };
    visit.done(&notice, &scope.next).await
}
