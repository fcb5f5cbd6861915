//! Users, for an admin.

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::{account::shown_once, keys};
use crate::web::{
    Page, Params, Problem, Result, Role, Visit,
    accounts::{
        Grant, User,
        users::{self, Edit},
    },
    filter_params::Posted,
    parts::{card, link, moment, sentence, table},
    unseen_by,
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
    #[serde(default)]
    reviews: Vec<String>,
    #[serde(default)]
    sso: bool,
}

#[derive(Deserialize)]
pub(super) struct Request {
    wish: String,
    role: Option<Role>,
    #[serde(default)]
    reviews: Vec<String>,
    #[serde(default)]
    label: String,
}

/// Something that an admin can do to a user, after confirming it.
struct Offer {
    wish: &'static str,
    edit: Edit,
    title: &'static str,
    effect: &'static str,
    applies: fn(&User) -> bool,
}

const OFFERS: [Offer; 4] = [
    Offer {
        wish: "reset-password",
        edit: Edit::ResetPassword,
        title: "Reset the password",
        effect: "Signs them out, and gives you a one-time password for them.",
        applies: |user| !user.is_sso,
    },
    Offer {
        wish: "reset-totp",
        edit: Edit::Reset2fa,
        title: "Reset the second factor",
        effect: "For a lost phone. Their password alone then signs them in.",
        applies: |user| user.has_2fa,
    },
    Offer {
        wish: "disable",
        edit: Edit::Disable,
        title: "Disable",
        effect: "Signs them out, and stops their keys. The history keeps their name.",
        applies: |user| !user.is_disabled,
    },
    Offer {
        wish: "enable",
        edit: Edit::Enable,
        title: "Enable",
        effect: "They can sign in again, and their keys work again.",
        applies: |user| user.is_disabled,
    },
];

fn role_fields(visit: &Visit, chosen: Role, reviews: &[String]) -> Markup {
    let restricted = unseen_by(Role::Reviewer, visit.site());
    let machines = visit.site().machines().filter(|machine| !machine.is_branch());
    html! {
        label {
            "Role" select name="role" {
                @for role in Role::ALL { option selected[role == chosen] { (role) } }
            }
        }
        fieldset.reviews {
            legend { "A reviewer's machines" }
            @for machine in machines.filter(|machine| !restricted.contains(&machine.name)) {
                label.tick {
                    input type="checkbox" name="reviews" value=(machine.name)
                    checked[reviews.contains(&machine.name)];
                    (machine.name)
                }
            }
        }
    }
}

/// Ticks that are left from another choice of role count for nothing.
fn grant(role: Role, reviews: Vec<String>) -> Result<Grant> {
    Ok(Grant::new(role, if role == Role::Reviewer { reviews } else { Vec::new() })?)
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
                    @if let Some(remark) = user.remark() {
                        @let needs_care = user.has_one_time_password && !user.is_disabled;
                        " " span.badge.waiting[needs_care].cancelled[!needs_care] { (remark) }
                    }
                }
                td { (user.grant()) }
                td { @if user.has_2fa { "on" } @else if !user.is_sso { "off" } }
                td.number { (user.api_keys) }
                td { @if let Some(time) = user.signed_in_at { (moment(time)) } @else { "never" } }
            }
        }
    };
    let fields = html! {
        label { "Name" input name="name" autocapitalize="none" required; }
        (role_fields(&visit, Role::Viewer, &[]))
        @if visit.visitor.console.settings.sso.is_some() {
            label.tick {
                input type="checkbox" name="sso" value="true" checked; "By single sign-on"
            }
        }
        button.primary { "Add" }
        p.hint {
            "A reviewer only answers approvals. A viewer looks at everything. An operator also \
             submits, retries, resets, cancels, decides and pauses. An admin also redacts, and \
             manages users."
        }
    };
    let content = html! {
        .card { (table(&["Name", "Role", "Second factor", ">API keys", "Last signed in"], rows)) }
        .narrow.stack { (card("Add a user", visit.form("/users", fields))) }
    };
    Ok(visit.page("Users", content))
}

pub(super) async fn add(visit: Visit, Posted(addition): Posted<Addition>) -> Result<Response> {
    visit.require(Role::Admin)?;
    let Addition { name, role, reviews, sso } = addition;
    let (name, password) = users::add(visit.store(), &name, &grant(role, reviews)?, sso).await?;
    outcome(&visit, &format!("added {name}"), password).await
}

async fn outcome(visit: &Visit, action: &str, password: Option<String>) -> Result<Response> {
    let said = sentence(action);
    Ok(match password {
        Some(password) => {
            shown_once(visit, said.trim_end_matches('.'), HAND_OVER, [password], "/users")
                .into_response()
        }
        None => visit.done(&said, "/users").await?.into_response(),
    })
}

pub(super) async fn user(visit: Visit, Params(Named { name }): Params<Named>) -> Result<Response> {
    visit.require(Role::Admin)?;
    let user = users::named(visit.store(), &name).await?;
    if user.name == visit.user_name() {
        return Ok(Redirect::to("/account").into_response());
    }
    let action = address(&user);
    let role = html! {
        (role_fields(&visit, user.role, &user.reviews))
        button name="wish" value="role" { "Set the role" }
    };
    let offers = html! {
        ul.offers {
            @for offer in OFFERS.iter().filter(|offer| (offer.applies)(&user)) {
                li {
                    button name="wish" value=(offer.wish) { (offer.title) "…" }
                    span.hint { (offer.effect) }
                }
            }
        }
    };
    let content = html! {
        .card.narrow.stack { (visit.form(&action, role)) }
        (card("Signing in", visit.form(&action, offers)))
        (card("API keys", keys::list(&visit, &user.name, &action, html! {}).await?))
    };
    Ok(visit.page(&user.name, content).under(html! { a href="/users" { "Users" } }).into_response())
}

pub(super) async fn edit(
    visit: Visit,
    Params(Named { name }): Params<Named>,
    Posted(request): Posted<Request>,
) -> Result<Response> {
    visit.require(Role::Admin)?;
    let user = users::named(visit.store(), &name).await?;
    // So the last admin cannot be shut out, and one's own changes ask for the password.
    if user.name == visit.user_name() {
        return Err(Problem::bad("change your own account on its page, or ask another admin"));
    }
    let Request { wish, role, reviews, label } = request;
    let edit = match (wish.as_str(), role) {
        ("new-key", _) => return keys::make(&visit, &user.name, &label, &address(&user)).await,
        ("revoke-key", _) => {
            return keys::revoke(&visit, &user.name, &label, &address(&user)).await;
        }
        ("role", Some(role)) => Edit::SetRole(grant(role, reviews)?),
        _ => {
            let offer = OFFERS.into_iter().find(|offer| offer.wish == wish);
            let offer = offer.ok_or_else(|| Problem::bad("choose what to do"))?;
            let question = format!("{}: {}?", user.name, offer.title.to_lowercase());
            if let Some(page) =
                visit.ask_first(&question, html! { p { (offer.effect) } }, offer.title)
            {
                return Ok(page.into_response());
            }
            offer.edit
        }
    };
    let (action, password) = users::edit(visit.store(), &user.name, edit).await?;
    outcome(&visit, &action, password).await
}
