//! Who may reach a page: cookies, the stages of signing in, and roles.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    Extension,
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use cookie::{Cookie, SameSite};

use super::{
    Console, Problem, Result, Role, Visit,
    accounts::{
        secrets,
        sessions::{self, Opening, Session},
        throttle::Try,
        users,
    },
    forms::{Draft, Sent},
    parts::link,
    proxy,
    visit::require_deciding,
};
use crate::engine::text::counted;

const COOKIE: &str = "stepwell";
pub(super) const PASSWORD_PAGE: &str = "/account/password";
pub(super) const TOTP_PAGE: &str = "/account/2fa";

/// A browser, signed in or not.
#[derive(Clone)]
pub(super) struct Visitor {
    pub console: Arc<Console>,
    pub session: Option<Session>,
    /// Its cookie.
    pub token: String,
    /// Derived from the cookie, which another site can neither read nor guess.
    pub csrf: String,
    /// New for each page. Its forms are known by it if they are sent again.
    pub once: String,
    /// The path and query that were asked for, or of the page that a form was sent from.
    pub here: String,
    pub sent: Option<Arc<Sent>>,
    address: IpAddr,
    is_proxied: bool,
    is_encrypted: bool,
}

impl Visitor {
    /// Its session, unless the second factor is still to come.
    pub fn signed_in(&self) -> Option<&Session> {
        self.session.as_ref().filter(|session| !session.awaits_code)
    }

    /// Refused after too many wrong ones.
    pub async fn password_is_right(&self, name: &str, password: &str) -> Result<bool> {
        let check = users::password_is_right(&self.console.store, name, password);
        self.throttled(Try::password(name, self.address), name, check).await
    }

    pub async fn throttled(
        &self,
        one: Try,
        name: &str,
        check: impl Future<Output = anyhow::Result<bool>>,
    ) -> Result<bool> {
        if let Some(minutes) = one.take(&self.console.store).await? {
            let message =
                format!("there were too many wrong tries; wait {}", counted(minutes, "minute"));
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        let is_right = check.await?;
        match is_right {
            true => one.succeeded(&self.console.store).await?,
            // The name is left out unless it is a session's: people type their password there.
            false => {
                tracing::warn!(address = %self.address, user = self.session.as_ref().map(|_| name),
                    "a wrong password or code")
            }
        }
        Ok(is_right)
    }

    /// Replaces this session with a new one, so that a cookie from before signing in is worth
    /// nothing. The new one keeps a form that waits to be filled in again.
    pub async fn sign_in(
        &self,
        name: &str,
        has_given_code: bool,
        then: impl IntoResponse,
    ) -> Result<Response> {
        let store = &self.console.store;
        let carried = self.sent.as_ref().and_then(|sent| sent.field("draft")).map(str::as_bytes);
        let kept = self.session.as_ref().and_then(|session| session.draft.as_deref());
        let draft = carried.or(kept).and_then(Draft::from_json).map(|draft| draft.json());
        if let Some(session) = &self.session {
            session.end(store).await?;
        }
        let token = secrets::token()?;
        let opening = Opening { name, has_given_code, is_proxied: self.is_proxied, draft };
        sessions::begin(store, &token, opening).await?;
        Ok(([(header::SET_COOKIE, cookie(token, self.is_encrypted)?)], then).into_response())
    }

    fn requires_2fa(&self, session: &Session) -> bool {
        let is_reached_from_afar = self.console.is_exposed || self.is_proxied || session.is_proxied;
        !session.user.is_sso && self.console.settings.require_2fa.unwrap_or(is_reached_from_afar)
    }
}

fn cookie(token: String, is_encrypted: bool) -> Result<HeaderValue> {
    let cookie = Cookie::build((COOKIE, token))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_encrypted);
    Ok(cookie.to_string().parse()?)
}

fn token_in(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    let own = cookies.find(|one| one.name() == COOKIE && one.value().len() == 64)?;
    Some(own.value().into())
}

/// A session that a proxy vouched for counts only while it does.
async fn session_of(
    console: &Console,
    token: &str,
    vouched: Option<String>,
) -> Result<Option<Session>> {
    let store = &console.store;
    let found = sessions::find(store, token).await?;
    let (Some(name), Some(sso)) = (vouched, &console.settings.sso) else {
        return Ok(found.filter(|session| !session.user.is_sso));
    };
    let name = users::spelled(&name);
    match found {
        Some(session) if session.user.is_sso && session.user.name == name => {
            return Ok(Some(session));
        }
        Some(other) => other.end(store).await?,
        None => {}
    }
    if let Err(refusal) = users::let_in(store, &name, sso.first_grant()?).await? {
        return Err(Problem::new(StatusCode::FORBIDDEN, refusal.to_string()));
    }
    let opening = Opening { name: &name, has_given_code: true, is_proxied: true, draft: None };
    sessions::begin(store, token, opening).await?;
    Ok(sessions::find(store, token).await?)
}

/// Gives every browser a cookie, and finds its session.
pub(super) async fn recognise(
    State(console): State<Arc<Console>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let settings = &console.settings;
    let given = token_in(request.headers());
    let token = given.clone().map_or_else(secrets::token, Ok)?;
    let vouched = proxy::vouched_for(settings, request.headers(), peer)?;
    let is_encrypted = proxy::is_encrypted(settings, request.headers());
    let session = session_of(&console, &token, vouched).await?;
    let visitor = Visitor {
        session,
        csrf: hex::encode(secrets::digest(&format!("csrf {token}"))),
        token: token.clone(),
        once: secrets::token()?,
        here: request.uri().path_and_query().map_or("/", |address| address.as_str()).into(),
        sent: None,
        address: proxy::address_of(settings, request.headers(), peer),
        is_proxied: proxy::has_passed_one(&request, peer),
        is_encrypted,
        console,
    };
    request.extensions_mut().insert(visitor);

    let mut response = next.run(request).await;
    // Another site's form comes without the cookie, and must not get it replaced.
    if given.is_none() && response.status() != StatusCode::FORBIDDEN {
        response.headers_mut().entry(header::SET_COOKIE).or_insert(cookie(token, is_encrypted)?);
    }
    Ok(response)
}

/// Sends the browser to whatever it has yet to do to be signed in.
pub(super) async fn signed_in(
    Extension(visitor): Extension<Visitor>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let back = if visitor.here == "/" { "" } else { &visitor.here };
    let detour = |page: &str| Ok(Redirect::to(&link(page, [("next", back)])).into_response());
    let Some(mut session) = visitor.session.clone() else { return detour("/sign-in") };
    if session.awaits_code {
        return detour("/sign-in/code");
    }
    if session.user.is_sso && [PASSWORD_PAGE, TOTP_PAGE].contains(&request.uri().path()) {
        return Ok(Redirect::to("/account").into_response());
    }
    let lacks_2fa = visitor.requires_2fa(&session) && !session.user.has_2fa;
    let chore = if session.user.has_one_time_password {
        Some(PASSWORD_PAGE)
    } else {
        lacks_2fa.then_some(TOTP_PAGE)
    };
    if let Some(page) = chore.filter(|page| request.uri().path() != *page) {
        return detour(page);
    }
    let may_tell = chore.is_none()
        && request.method().is_safe()
        && !request.headers().contains_key("x-refresh");
    if !may_tell {
        session.notice = None;
        session.draft = None;
    }
    let visit = Visit::new(visitor, session, chore.is_none()).await?;
    request.extensions_mut().insert(visit.clone());
    let response = next.run(request).await;
    let has_news = visit.session.notice.is_some() || visit.session.draft.is_some();
    if has_news && !response.status().is_redirection() {
        visit.session.set_notice(visit.store(), None).await?;
    }
    Ok((Extension(visit), response).into_response())
}

/// A viewer may look, and only an operator may change anything.
pub(super) async fn by_role(visit: Visit, request: Request, next: Next) -> Result<Response> {
    if !visit.is(Role::Viewer) && request.uri().path() == "/" {
        return Ok(Redirect::to("/approvals").into_response());
    }
    visit.require(if request.method().is_safe() { Role::Viewer } else { Role::Operator })?;
    Ok(next.run(request).await)
}

/// For the pages that a reviewer has too.
pub(super) async fn by_right_to_decide(
    visit: Visit,
    request: Request,
    next: Next,
) -> Result<Response> {
    if !request.method().is_safe() {
        require_deciding(&visit.session.user)?;
    }
    Ok(next.run(request).await)
}
