//! Signing in and out, and the link that creates the first admin.

use axum::{
    Extension, Form,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::web::{
    Page, Params, Problem, Result,
    accounts::{secrets::PASSWORD_CHARS_MIN, throttle::Try, totp, users},
    forms::Draft,
    gate::Visitor,
    parts::{link, sentence},
    visit::onward,
};

/// Where to go afterwards.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Next {
    pub next: String,
}

impl Next {
    pub fn via(&self, path: &str) -> String {
        link(path, [("next", self.next.as_str())])
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    pub name: String,
    pub password: String,
    pub new: String,
    pub again: String,
    pub code: String,
    token: String,
    /// A form to go back to afterwards.
    draft: String,
}

impl Fields {
    pub fn new_password(&self) -> Result<&str> {
        if self.new == self.again {
            Ok(&self.new)
        } else {
            Err(Problem::bad("the two passwords differ"))
        }
    }
}

/// A form again, under the reason that it was refused.
pub(super) fn refused(problem: Problem, form: impl FnOnce(Markup) -> Page) -> Response {
    (problem.status, form(html! { p.alert.failed role="alert" { (sentence(&problem.message)) } }))
        .into_response()
}

pub(super) fn new_password_fields() -> Markup {
    html! {
        label {
            "New password " small { "at least " (PASSWORD_CHARS_MIN) " characters" }
            input type="password" name="new" autocomplete="new-password"
            minlength=(PASSWORD_CHARS_MIN) required;
        }
        label {
            "The same again" input type="password" name="again" autocomplete="new-password"
            required;
        }
    }
}

fn password_form(visitor: &Visitor, next: &Next, name: &str, draft: &str, alert: Markup) -> Page {
    let fields = html! {
        (alert)
        @if !draft.is_empty() { input type="hidden" name="draft" value=(draft); }
        label {
            "Name" input name="name" value=(name) autocomplete="username" autocapitalize="none"
            required autofocus[name.is_empty()];
        }
        label {
            "Password" input type="password" name="password" autocomplete="current-password"
            required autofocus[!name.is_empty()];
        }
        button.primary { "Sign in" }
        p.hint { "Forgot your password? An admin can reset it." }
    };
    Page::alone("Sign in", html! { .card.stack { (visitor.form(&next.via("/sign-in"), fields)) } })
}

/// For one who has sent a form after their session had ended.
pub(in crate::web) fn sign_in_again(visitor: &Visitor, draft: &Draft) -> Page {
    let alert = html! {
        p.alert.waiting role="alert" {
            "Your session had ended, so nothing was done. Sign in, and you get your form back."
        }
    };
    password_form(visitor, &Next { next: visitor.here.clone() }, "", &draft.json(), alert)
}

pub(super) async fn page(
    Extension(visitor): Extension<Visitor>,
    Params(next): Params<Next>,
) -> Result<Response> {
    if visitor.signed_in().is_some() {
        return Ok(onward(&next.next).into_response());
    }
    let alert = html! {
        @if !users::has_admin(&visitor.console.store).await? {
            p.alert.waiting {
                "There is no admin yet. Open the link that " code { "stepwell serve" }
                " printed when it started."
            }
        }
    };
    Ok(password_form(&visitor, &next, "", "", alert).into_response())
}

pub(super) async fn password(
    Extension(visitor): Extension<Visitor>,
    Params(next): Params<Next>,
    Form(fields): Form<Fields>,
) -> Response {
    let name = users::spelled(&fields.name);
    let signed_in = async {
        if !visitor.password_is_right(&name, &fields.password).await? {
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "the name or the password is wrong",
            ));
        }
        if users::named(&visitor.console.store, &name).await?.has_expired_password {
            let message = "that one-time password has run out; ask an admin for a new one";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, message));
        }
        visitor.sign_in(&name, false, onward(&next.next)).await
    };
    signed_in.await.unwrap_or_else(|problem| {
        refused(problem, |alert| password_form(&visitor, &next, &name, &fields.draft, alert))
    })
}

fn code_form(visitor: &Visitor, next: &Next, alert: Markup) -> Page {
    let fields = html! {
        (alert)
        label {
            "The code from your authenticator app" input name="code" autocomplete="one-time-code"
            autocapitalize="none" required autofocus;
        }
        button.primary { "Go on" }
        p.hint { "Without your phone, type one of your recovery codes instead." }
    };
    Page::alone(
        "Second factor",
        html! {
            .card.stack { (visitor.form(&next.via("/sign-in/code"), fields)) } (way_out(visitor))
        },
    )
}

pub(super) fn way_out(visitor: &Visitor) -> Markup {
    visitor.form("/sign-out", html! { button.quiet { "Sign out" } })
}

pub(super) async fn code_page(
    Extension(visitor): Extension<Visitor>,
    Params(next): Params<Next>,
) -> Response {
    match visitor.session.as_ref().filter(|session| session.awaits_code) {
        Some(_) => code_form(&visitor, &next, html! {}).into_response(),
        None => onward(&next.next).into_response(),
    }
}

pub(super) async fn code(
    Extension(visitor): Extension<Visitor>,
    Params(next): Params<Next>,
    Form(fields): Form<Fields>,
) -> Response {
    let Some(session) = visitor.session.as_ref().filter(|session| session.awaits_code) else {
        return Redirect::to(&next.via("/sign-in")).into_response();
    };
    let name = &session.user.name;
    let console = &visitor.console;
    let signed_in = async {
        if !visitor
            .throttled(
                Try::code(name),
                name,
                totp::spend(&console.store, &console.vault, name, &fields.code),
            )
            .await?
        {
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "that code is wrong, or has been used; wait for the next one",
            ));
        }
        visitor.sign_in(name, true, onward(&next.next)).await
    };
    signed_in
        .await
        .unwrap_or_else(|problem| refused(problem, |alert| code_form(&visitor, &next, alert)))
}

pub(super) async fn out(Extension(visitor): Extension<Visitor>) -> Result<Redirect> {
    if let Some(session) = &visitor.session {
        session.end(&visitor.console.store).await?;
    }
    Ok(Redirect::to("/sign-in"))
}

fn setup_form(visitor: &Visitor, fields: &Fields, alert: Markup) -> Page {
    let fields = html! {
        (alert)
        input type="hidden" name="token" value=(fields.token);
        label {
            "Your name " small { "as the history will show it" }
            input name="name" value=(fields.name) autocomplete="username" autocapitalize="none"
            required autofocus;
        }
        (new_password_fields())
        button.primary { "Create the account" }
    };
    Page::alone(
        "Create the first admin",
        html! { .card.stack { (visitor.form("/setup", fields)) } },
    )
}

fn spent() -> Problem {
    Problem::not_found(
        "this link has been used, or is over a day old; sign in, or run: stepwell users add NAME \
         --role admin",
    )
}

pub(super) async fn setup_page(
    Extension(visitor): Extension<Visitor>,
    Params(fields): Params<Fields>,
) -> Result<Page> {
    let is_invited = users::is_invited(&visitor.console.store, &fields.token).await?;
    if is_invited { Ok(setup_form(&visitor, &fields, html! {})) } else { Err(spent()) }
}

pub(super) async fn setup(
    Extension(visitor): Extension<Visitor>,
    Form(fields): Form<Fields>,
) -> Result<Response> {
    let store = &visitor.console.store;
    if !users::is_invited(store, &fields.token).await? {
        return Err(spent());
    }
    let created = async {
        let name = users::accept(store, &fields.token, &fields.name, fields.new_password()?)
            .await?
            .ok_or_else(spent)?;
        visitor.sign_in(&name, false, Redirect::to("/")).await
    };
    Ok(created
        .await
        .unwrap_or_else(|problem| refused(problem, |alert| setup_form(&visitor, &fields, alert))))
}
