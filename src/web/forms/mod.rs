//! What holds for every form: it cannot be forged, it takes effect once however often it is sent,
//! and a refusal leads back to it, with what was typed.

mod draft;
mod once;
mod sent;

use std::sync::Arc;

use axum::{
    Extension,
    extract::Request,
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{
    Problem, Result, Role, gate::Visitor, pages, parts::link, problem, proxy, visit::onward,
};
pub(super) use draft::Draft;
pub(super) use sent::Sent;
use sent::Trust;

/// Their forms need no session.
const OPEN_PATHS: [&str; 4] = ["/sign-in", "/sign-in/code", "/sign-out", "/setup"];

impl Visitor {
    fn marks(&self) -> [(&'static str, &str); 3] {
        let [csrf, once, from] = sent::MARKS;
        [(csrf, &self.csrf), (once, &self.once), (from, &self.here)]
    }

    pub fn form(&self, action: &str, content: Markup) -> Markup {
        html! {
            form method="post" action=(action) data-form=(identity(action, &content)) {
                @for (name, value) in self.marks() {
                    input type="hidden" name=(name) value=(value);
                }
                (content)
            }
        }
    }

    /// An upload is not read before its sender is known, so its marks are in the address.
    pub fn upload_form(&self, action: &str, content: Markup) -> Markup {
        html! {
            form method="post" action=(link(action, self.marks()))
            data-form=(identity(action, &content)) enctype="multipart/form-data" { (content) }
        }
    }
}

/// By this a live page knows that a form is still the one that it shows.
fn identity(action: &str, content: &Markup) -> String {
    hex::encode(&Sha256::new().chain_update(action).chain_update(&content.0).finalize()[..8])
}

fn forged() -> Problem {
    let message = "this form is out of date, or came from another site; go back, \
        reload the page and try again";
    Problem::new(StatusCode::FORBIDDEN, message)
}

pub(super) async fn receive(
    Extension(mut visitor): Extension<Visitor>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if request.method().is_safe() {
        return ask(&visitor, request, next).await;
    }
    // Another port of this host is the same site, and could have planted the cookie.
    let fetched_from = request.headers().get("sec-fetch-site");
    if fetched_from.is_some_and(|site| site != "same-origin" && site != "none") {
        return Err(forged());
    }
    let has_own_origin = proxy::has_own_origin(&visitor.console.settings, request.headers());
    let is_open = OPEN_PATHS.contains(&request.uri().path());
    let has_token = |sent: &Sent| sent.csrf.as_bytes().ct_eq(visitor.csrf.as_bytes()).into();
    let role = visitor.signed_in().map(|session| session.user.role);
    let trust = |sent: &Sent| match (has_token(sent), role) {
        (true, Some(Role::Operator | Role::Admin)) => Trust::Whole,
        (false, _) | (_, None) if has_own_origin => Trust::Fields,
        _ => Trust::Nothing,
    };
    let (sent, mut request) = Sent::read(request, trust).await?;
    let is_genuine: bool = has_token(&sent);

    // The first of two clicks may have changed the cookie.
    if let Some(answer) = once::earlier(&visitor, &sent).await? {
        return Ok(answer);
    }
    let sent = Arc::new(sent);
    visitor.here = sent.from.clone().unwrap_or("/".into());
    visitor.sent = Some(sent.clone());
    match (is_genuine, sent.from.is_some(), role) {
        (false, is_ours, _) if !(is_ours && has_own_origin) => return Err(forged()),
        (false, _, _) if is_open => return Ok(onward(&visitor.here).into_response()),
        (false, _, Some(_)) => {
            let reason = "you have signed in again since that page was shown, so nothing was done";
            return back_to_form(&visitor, &sent, reason).await;
        }
        (_, true, None) if !is_open => {
            let reason = "your session had ended, so nothing was done; send it again";
            return Ok(pages::sign_in_again(&visitor, &Draft::of(&sent, reason)).into_response());
        }
        _ => {}
    }
    request.extensions_mut().insert(visitor.clone());
    let work = carry_out(visitor.clone(), sent.clone(), request, next);
    // A task of its own, so that it is not cut off when the browser stops waiting.
    tokio::spawn(async move { once::run(&visitor, &sent, work).await }).await?
}

/// A page that asks before a change names the `next` one. If it refuses to ask, that one says why.
async fn ask(visitor: &Visitor, request: Request, next: Next) -> Result<Response> {
    let mut query =
        url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let back = query.find(|(name, _)| name == "next").map(|(_, page)| page.into_owned());
    let response = next.run(request).await;
    let is_refusal = response.status() == StatusCode::BAD_REQUEST && problem::is_bare(&response);
    let (Some(back), Some(session), true) = (back, visitor.signed_in(), is_refusal) else {
        return Ok(response);
    };
    let reason = problem::message_of(response).await.1;
    session.set_draft(&visitor.console.store, &Draft::empty(&reason).json()).await?;
    Ok(onward(&back).into_response())
}

async fn carry_out(
    visitor: Visitor,
    sent: Arc<Sent>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let response = tokio::spawn(next.run(request)).await?;
    let is_refusal = response.status().is_client_error() && problem::is_bare(&response);
    if !is_refusal || sent.from.is_none() || visitor.signed_in().is_none() {
        return Ok(response);
    }
    let reason = problem::message_of(response).await.1;
    back_to_form(&visitor, &sent, &reason).await
}

async fn back_to_form(visitor: &Visitor, sent: &Sent, reason: &str) -> Result<Response> {
    if let Some(session) = &visitor.session {
        session.set_draft(&visitor.console.store, &Draft::of(sent, reason).json()).await?;
    }
    Ok(onward(&visitor.here).into_response())
}
