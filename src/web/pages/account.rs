//! A user's own password, second factor and API keys.

use axum::{
    Form,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, PreEscaped, html};
use qrcode::{QrCode, render::svg};
use serde::Deserialize;

use super::{
    keys,
    sign_in::{Fields, Next, new_password_fields, refused, way_out},
};
use crate::web::{
    Page, Params, Problem, Result, Visit,
    accounts::{totp, users},
    gate::{PASSWORD_PAGE, TOTP_PAGE},
    parts::{card, counted},
    visit::{local, onward},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Wish {
    NewTotp,
    NewKey,
    RevokeKey,
}

#[derive(Deserialize)]
pub(super) struct Request {
    wish: Wish,
    #[serde(default)]
    password: String,
    #[serde(default)]
    label: String,
}

fn present_password(visit: &Visit) -> Markup {
    // The name is for password managers.
    html! {
        input value=(visit.user_name()) autocomplete="username" hidden;
        label {
            "Your present password" input type="password" name="password"
            autocomplete="current-password" required;
        }
    }
}

/// Someone at an unattended browser must not be able to make their stay permanent.
async fn confirm(visit: &Visit, password: &str) -> Result<()> {
    let is_right = visit.visitor.password_is_right(visit.user_name(), password).await?;
    if is_right { Ok(()) } else { Err(Problem::bad("your present password is wrong")) }
}

pub(super) async fn page(visit: Visit) -> Result<Page> {
    let visit = &visit;
    let user = &visit.session.user;
    let second_factor = html! {
        @if user.has_2fa {
            p {
                "It is on, with " (counted(user.recovery_codes, "recovery code"))
                " left. Set it up again for a new phone, or for new codes."
            }
            (visit.form("/account", html! {
                (present_password(visit)) button name="wish" value="new-totp" { "Set it up again" }
            }))
        } @else {
            p { "It is off. With it, your password alone lets nobody in." }
            a.button.primary href=(TOTP_PAGE) { "Set it up" }
        }
    };
    let proof = html! { @if !user.is_sso { (present_password(visit)) } };
    let content = html! {
        @if !user.is_sso {
            .grid.stack {
                (card("Password", password_fields(visit, &Next::default())))
                (card("Second factor", second_factor))
            }
        }
        (card("API keys", keys::list(visit, &user.name, "/account", proof).await?))
    };
    Ok(visit
        .page(&user.name, content)
        .under(html! { "Your account, with the role " (user.grant()) }))
}

pub(super) async fn edit(visit: Visit, Form(request): Form<Request>) -> Result<Response> {
    let Request { wish, password, label } = request;
    let name = visit.user_name();
    match wish {
        Wish::NewTotp => {
            confirm(&visit, &password).await?;
            let offer = totp::offer(&visit.visitor.console.vault, name)?;
            visit.session.set_totp_offer(visit.store(), &offer).await?;
            Ok(Redirect::to(TOTP_PAGE).into_response())
        }
        Wish::NewKey => {
            if !visit.session.user.is_sso {
                confirm(&visit, &password).await?;
            }
            keys::make(&visit, name, &label, "/account").await
        }
        Wish::RevokeKey => keys::revoke(&visit, name, &label, "/account").await,
    }
}

pub(super) fn shown_once(
    visit: &Visit,
    title: &str,
    advice: &str,
    secrets: impl IntoIterator<Item = String>,
    then: &str,
) -> Page {
    visit.page(title, secrets_card(advice, secrets, then))
}

fn secrets_card(advice: &str, secrets: impl IntoIterator<Item = String>, then: &str) -> Markup {
    html! {
        .card.narrow {
            p { (advice) " " strong { "Copy it now: it is not kept." } }
            pre.secret { (secrets.into_iter().collect::<Vec<_>>().join("\n")) }
            a.button.primary href=(local(then)) { "I have copied it" }
        }
    }
}

fn password_fields(visit: &Visit, next: &Next) -> Markup {
    let fields = html! {
        @if visit.session.user.has_one_time_password {
            p { "You signed in with a one-time password. Choose your own." }
        } @else { (present_password(visit)) }
        (new_password_fields())
        button.primary { "Set the password" }
    };
    visit.form(&next.via(PASSWORD_PAGE), fields)
}

fn chore(visit: &Visit, title: &str, content: Markup) -> Page {
    visit.page(
        title,
        html! {
            .card.narrow.stack { (content) } @if !visit.is_admitted { (way_out(&visit.visitor)) }
        },
    )
}

fn password_form(visit: &Visit, next: &Next, alert: Markup) -> Page {
    chore(visit, "Choose a password", html! { (alert) (password_fields(visit, next)) })
}

pub(super) async fn password_page(visit: Visit, Params(next): Params<Next>) -> Page {
    password_form(&visit, &next, html! {})
}

pub(super) async fn password(
    visit: Visit,
    Params(next): Params<Next>,
    Form(fields): Form<Fields>,
) -> Response {
    let store = visit.store();
    let name = visit.user_name();
    let done = async {
        let password = fields.new_password()?;
        if !visit.session.user.has_one_time_password {
            confirm(&visit, &fields.password).await?;
        } else if users::password_is_right(store, name, password).await? {
            return Err(Problem::bad("that is the one-time password, which someone else has seen"));
        }
        users::password_set(store, name, password).await?;
        let changed = html! {
            p.alert.finished role="status" {
                "Your password is changed, and your other browsers are signed out."
            }
            p { a href="/" { "Go to the overview" } }
        };
        match visit.is_admitted {
            true => {
                visit.visitor.sign_in(name, true, Page::alone("Password changed", changed)).await
            }
            false => visit.visitor.sign_in(name, true, onward(&next.next)).await,
        }
    };
    done.await
        .unwrap_or_else(|problem| refused(problem, |alert| password_form(&visit, &next, alert)))
}

fn totp_fields(visit: &Visit, next: &Next, offer: &[u8]) -> Result<Markup> {
    let totp = totp::unsealed(&visit.visitor.console.vault, visit.user_name(), offer)?;
    let drawing =
        QrCode::new(totp.to_url()?)?.render::<svg::Color>().min_dimensions(220, 220).build();
    let fields = html! {
        p { "Scan this with an authenticator app on your phone." }
        .qr role="img" aria-label="QR code of the key below" {
            (PreEscaped(&drawing[drawing.find("<svg").unwrap_or(0)..]))
        }
        p.hint { "Or type in the key " code #totp-key { (totp.secret().to_base32()) } }
        label {
            "The code that the app shows" input name="code" inputmode="numeric"
            autocomplete="one-time-code" required autofocus;
        }
        // One who replaces a second factor has given it to get here.
        @if !visit.session.user.has_2fa { (present_password(visit)) }
        button.primary { "Turn it on" }
    };
    Ok(visit.form(&next.via(TOTP_PAGE), fields))
}

const TOTP_TITLE: &str = "Set up a second factor";

pub(super) async fn totp_page(visit: Visit, Params(next): Params<Next>) -> Result<Response> {
    let offer = match &visit.session.totp_offer {
        Some(offer) => offer.clone(),
        None if visit.session.user.has_2fa => return Ok(Redirect::to("/account").into_response()),
        None => totp::offer(&visit.visitor.console.vault, visit.user_name())?,
    };
    visit.session.set_totp_offer(visit.store(), &offer).await?;
    Ok(chore(&visit, TOTP_TITLE, totp_fields(&visit, &next, &offer)?).into_response())
}

pub(super) async fn totp(
    visit: Visit,
    Params(next): Params<Next>,
    Form(fields): Form<Fields>,
) -> Result<Response> {
    let Some(offer) = &visit.session.totp_offer else {
        return Ok(Redirect::to(TOTP_PAGE).into_response());
    };
    let enrolled = async {
        if !visit.session.user.has_2fa {
            confirm(&visit, &fields.password).await?;
        }
        let vault = &visit.visitor.console.vault;
        let codes =
            totp::enrol(visit.store(), vault, visit.user_name(), offer, &fields.code).await?;
        codes.ok_or_else(|| {
            Problem::bad("that code is wrong; check that your phone's clock is right")
        })
    };
    let codes = match enrolled.await {
        Ok(codes) => codes,
        Err(problem) => {
            let form = totp_fields(&visit, &next, offer)?;
            return Ok(refused(problem, |alert| {
                chore(&visit, TOTP_TITLE, html! { (alert) (form) })
            }));
        }
    };
    let advice = "Each of these signs you in once without your phone. Keep them somewhere safe.";
    visit
        .visitor
        .sign_in(
            visit.user_name(),
            true,
            Page::alone("Your recovery codes", secrets_card(advice, codes, &next.next)),
        )
        .await
}
