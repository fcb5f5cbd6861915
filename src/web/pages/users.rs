//! Users, for an admin.

use axum::{
    Form,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::account::shown_once;
use crate::web::{
    Page, Params, Problem, Result, Role, Visit,
    accounts::{
        User,
        users::{self, Edit},
    },
    parts::{card, link, moment, sentence, table},
};

const HAND_OVER: &str = "Give them this one-time password. It lasts seven days, and they choose \
    their own when they sign in.";

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Addition {
    name: String,
    role: Role,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Wish {
    Role,
    Disable,
    Enable,
    ResetPassword,
    ResetTotp,
    NewKey,
    RevokeKeys,
}

#[derive(Deserialize)]
pub(super) struct Request {
    wish: Wish,
    role: Option<Role>,
}

fn role_field(chosen: Role) -> Markup {
    html! {
        label {
            "Role" select name="role" {
                @for role in Role::ALL { option selected[role == chosen] { (role) } }
            }
        }
    }
}

fn address(user: &User) -> String {
    link("/users/edit", [("name", user.name.as_str())])
}

pub(super) async fn page(visit: Visit) -> Result<Page> {
    visit.require(Role::Admin)?;
    let rows = html! {
        @for user in users::all(visit.store()).await? {
            tr {
                td {
                    a href=(address(&user)) { (user.name) }
                    @if user.is_disabled { " " span.badge.cancelled { "disabled" } }
                    @else if user.has_one_time_password {
                        " " span.badge.waiting { "one-time password" }
                    }
                }
                td { (user.role) }
                td { @if user.has_2fa { "on" } @else { "off" } }
                td.number { (user.api_keys) }
                td { @if let Some(time) = user.signed_in_at { (moment(time)) } @else { "never" } }
            }
        }
    };
    let fields = html! {
        .row {
            label { "Name" input name="name" autocapitalize="none" required; }
            (role_field(Role::Viewer)) button.primary { "Add" }
        }
    };
    let roles = "A viewer looks at everything. An operator also submits, retries, resets, cancels, \
        decides and pauses. \
                 An admin also redacts, and manages users.";
    let content = html! {
        .card { (table(&["Name", "Role", "Second factor", ">API keys", "Last signed in"], rows)) }
        (card("Add a user", html! { (visit.form("/users", fields)) p.hint { (roles) } }))
    };
    Ok(visit.page("Users", content))
}

pub(super) async fn add(
    visit: Visit,
    Form(Addition { name, role }): Form<Addition>,
) -> Result<Page> {
    visit.require(Role::Admin)?;
    let (name, password) = users::add(visit.store(), &name, role).await?;
    Ok(shown_once(&visit, &format!("Added {name}"), HAND_OVER, [password], "/users"))
}

pub(super) async fn user(visit: Visit, Params(Named { name }): Params<Named>) -> Result<Response> {
    visit.require(Role::Admin)?;
    if name == visit.user_name() {
        return Ok(axum::response::Redirect::to("/account").into_response());
    }
    let user = users::all(visit.store()).await?.into_iter().find(|user| user.name == name);
    let user = user.ok_or_else(|| Problem::not_found("there is no such user"))?;
    let offers = [
        (
            true,
            "reset-password",
            "Reset the password",
            "Signs them out, and gives you a one-time password for them.",
        ),
        (
            user.has_2fa,
            "reset-totp",
            "Reset the second factor",
            "For a lost phone. Their password alone then signs them in.",
        ),
        (true, "new-key", "Make an API key", "For a program that acts under this name."),
        (
            user.api_keys > 0,
            "revoke-keys",
            "Revoke the API keys",
            "Programs that use them stop working.",
        ),
        (
            !user.is_disabled,
            "disable",
            "Disable",
            "Signs them out, and stops their keys. The history keeps their name.",
        ),
        (user.is_disabled, "enable", "Enable", "Their password and keys work again."),
    ];
    let fields = html! {
        .row { (role_field(user.role)) button name="wish" value="role" { "Set the role" } }
        ul.offers {
            @for (_, wish, title, effect) in offers.iter().filter(|offer| offer.0) {
                li { button name="wish" value=(wish) { (title) } span.hint { (effect) } }
            }
        }
    };
    let content = html! { .card { (visit.form(&address(&user), fields)) } };
    Ok(visit.page(&user.name, content).under(html! { a href="/users" { "Users" } }).into_response())
}

pub(super) async fn edit(
    visit: Visit,
    Params(Named { name }): Params<Named>,
    Form(request): Form<Request>,
) -> Result<Response> {
    visit.require(Role::Admin)?;
    // So the last admin cannot be shut out, and one's own changes ask for the password.
    if users::spelled(&name) == visit.user_name() {
        return Err(Problem::bad("change your own account on its page, or ask another admin"));
    }
    let edit = match request.wish {
        Wish::Role => Edit::SetRole(request.role.ok_or_else(|| Problem::bad("choose a role"))?),
        Wish::Disable => Edit::Disable,
        Wish::Enable => Edit::Enable,
        Wish::ResetPassword => Edit::ResetPassword,
        Wish::ResetTotp => Edit::Reset2fa,
        Wish::NewKey => Edit::AddApiKey,
        Wish::RevokeKeys => Edit::RevokeApiKeys,
    };
    let (action, secret) = users::edit(visit.store(), &name, edit).await?;
    let advice = if edit == Edit::AddApiKey {
        "It is sent as the header “Authorization: Bearer KEY”."
    } else {
        HAND_OVER
    };
    Ok(match secret {
        Some(secret) => {
            shown_once(&visit, sentence(&action).trim_end_matches('.'), advice, [secret], "/users")
                .into_response()
        }
        None => visit.done(&sentence(&action), "/users").await?.into_response(),
    })
}
