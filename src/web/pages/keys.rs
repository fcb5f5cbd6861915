//! A user's API keys, on their own page and on an admin's page about them.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::account::shown_once;
use crate::web::{
    Result, Visit,
    accounts::keys,
    parts::{moment, sentence, table},
};

/// Its forms post a `wish` and a `label` to `action`. `proof` goes into the one that makes a key.
pub(super) async fn list(visit: &Visit, user: &str, action: &str, proof: Markup) -> Result<Markup> {
    let all = keys::all(visit.store(), Some(user)).await?;
    let rows = html! {
        @for key in &all {
            tr {
                td.name.key { (key.label) }
                td data-label="Made" { (moment(key.created_at)) }
                td data-label="Last used" {
                    @if let Some(time) = key.used_at { (moment(time)) } @else { "never" }
                }
                td {
                    (visit.form(action, html! {
                        input type="hidden" name="label" value=(key.label);
                        button.small.danger name="wish" value="revoke-key" { "Revoke…" }
                    }))
                }
            }
        }
    };
    Ok(html! {
        p {
            "A key lets a program use the " a href="/api/v1/openapi.json" { "API" }
            " in the name of " (user) ", with that role."
        }
        @if !all.is_empty() { .below.items { (table(&["Name", "Made", "Last used", ""], rows)) } }
        .below.stack.narrow {
            (visit.form(action, html! {
                label { "Name " small { "what the key is for" } input name="label" maxlength="60"; }
                (proof)
                button name="wish" value="new-key" { "Make a key" }
            }))
        }
    })
}

pub(super) async fn make(visit: &Visit, user: &str, label: &str, then: &str) -> Result<Response> {
    let (label, key) = keys::add(visit.store(), user, label).await?;
    let advice = "Send it as the header “Authorization: Bearer KEY”.";
    Ok(shown_once(visit, &format!("The API key {label}"), advice, [key], then).into_response())
}

pub(super) async fn revoke(visit: &Visit, user: &str, label: &str, then: &str) -> Result<Response> {
    let effect = html! { p { "Programs that use it stop working. It cannot be brought back." } };
    if let Some(page) = visit.ask_first(&format!("Revoke the key {label}?"), effect, "Revoke it") {
        return Ok(page.into_response());
    }
    let action = keys::revoke(visit.store(), user, label).await?;
    Ok(visit.done(&sentence(&action), then).await?.into_response())
}
