//! Who may reach a page: cookies, forged requests, the stages of signing in, and roles.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    Extension,
    body::{Body, Bytes},
    extract::{ConnectInfo, FromRequest, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use cookie::{Cookie, SameSite};
use maud::{Markup, html};
use subtle::ConstantTimeEq;

use super::{
    Console, Problem, Result, Role, Visit,
    accounts::{
        secrets,
        sessions::{self, Session},
        throttle::Try,
        users,
    },
    parts::link,
    server::is_upload,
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
    /// Derived from the cookie, which another site can neither read nor guess.
    pub csrf: String,
    address: IpAddr,
}

impl Visitor {
    pub fn form(&self, action: &str, content: Markup) -> Markup {
        html! {
            form method="post" action=(action) {
                input type="hidden" name="csrf" value=(self.csrf); (content)
            }
        }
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
    /// nothing.
    pub async fn sign_in(
        &self,
        name: &str,
        has_given_code: bool,
        then: impl IntoResponse,
    ) -> Result<Response> {
        if let Some(session) = &self.session {
            session.end(&self.console.store).await?;
        }
        let token = sessions::begin(&self.console.store, name, has_given_code).await?;
        Ok(([(header::SET_COOKIE, cookie(&self.console, token)?)], then).into_response())
    }
}

fn cookie(console: &Console, token: String) -> Result<HeaderValue> {
    let is_https = console.settings.url.as_ref().is_some_and(|url| url.scheme() == "https");
    let cookie = Cookie::build((COOKIE, token))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https);
    Ok(cookie.to_string().parse()?)
}

fn texts(
    headers: &HeaderMap,
    name: impl header::AsHeaderName,
) -> impl DoubleEndedIterator<Item = &str> {
    headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
}

/// With a public URL there is a proxy, and the last entry is the one that it added.
pub(super) fn address_of(console: &Console, headers: &HeaderMap, peer: SocketAddr) -> IpAddr {
    let forwarded =
        texts(headers, "x-forwarded-for").next_back().filter(|_| console.settings.url.is_some());
    forwarded.and_then(|list| list.rsplit(',').next()?.trim().parse().ok()).unwrap_or(peer.ip())
}

/// Gives every browser a cookie, finds its session, and refuses a forged request.
pub(super) async fn recognise(
    State(console): State<Arc<Console>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let cookies = texts(request.headers(), header::COOKIE).flat_map(Cookie::split_parse).flatten();
    let given = cookies
        .filter(|one| one.name() == COOKIE && one.value().len() == 64)
        .map(|one| one.value().to_owned())
        .next();
    let token = given.clone().map_or_else(secrets::token, Ok)?;
    let csrf = hex::encode(secrets::digest(&format!("csrf {token}")));
    if !request.method().is_safe() {
        request = unforged(request, &csrf).await?;
    }
    let address = address_of(&console, request.headers(), peer);
    let session =
        if given.is_some() { sessions::find(&console.store, &token).await? } else { None };
    request.extensions_mut().insert(Visitor { console: console.clone(), session, csrf, address });

    let mut response = next.run(request).await;
    if given.is_none() {
        response.headers_mut().entry(header::SET_COOKIE).or_insert(cookie(&console, token)?);
    }
    Ok(response)
}

async fn unforged(request: Request, csrf: &str) -> Result<Request> {
    let has_token = |fields: &[u8]| {
        url::form_urlencoded::parse(fields)
            .any(|(name, value)| name == "csrf" && value.as_bytes().ct_eq(csrf.as_bytes()).into())
    };
    // Another port of this host is the same site, and could have planted the cookie.
    let is_foreign = texts(request.headers(), "sec-fetch-site")
        .any(|site| site != "same-origin" && site != "none");
    // An upload is not read before its sender is known, so its token is in the address.
    let (is_genuine, request) = if is_upload(&request) {
        (has_token(request.uri().query().unwrap_or_default().as_bytes()), request)
    } else {
        let (head, body) = request.into_parts();
        let fields = Bytes::from_request(Request::from_parts(head.clone(), body), &()).await;
        let fields =
            fields.map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))?;
        (has_token(&fields), Request::from_parts(head, Body::from(fields)))
    };
    if is_foreign || !is_genuine {
        let message = "this form is out of date, or came from another site; go back, \
            reload the page and try again";
        return Err(Problem::new(StatusCode::FORBIDDEN, message));
    }
    Ok(request)
}

/// Sends the browser to whatever it has yet to do to be signed in.
pub(super) async fn signed_in(
    Extension(visitor): Extension<Visitor>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let here = request.uri().path_and_query().map_or("/", |address| address.as_str()).to_owned();
    let back = if request.method().is_safe() && here != "/" { &here } else { "" };
    let detour = |page: &str| Ok(Redirect::to(&link(page, [("next", back)])).into_response());
    let Some(session) = visitor.session.clone() else { return detour("/sign-in") };
    if session.awaits_code {
        return detour("/sign-in/code");
    }
    let lacks_2fa = visitor.console.requires_2fa && !session.user.has_2fa;
    let chore = if session.user.has_one_time_password {
        Some(PASSWORD_PAGE)
    } else {
        lacks_2fa.then_some(TOTP_PAGE)
    };
    if let Some(page) = chore.filter(|page| request.uri().path() != *page) {
        return detour(page);
    }
    if session.notice.is_some()
        && request.method().is_safe()
        && !request.headers().contains_key("x-refresh")
    {
        session.set_notice(&visitor.console.store, None).await?;
    }
    let visit = Visit::new(visitor, session, here, chore.is_none());
    request.extensions_mut().insert(visit.clone());
    Ok((Extension(visit), next.run(request).await).into_response())
}

/// Anyone may look, and only an operator may change anything.
pub(super) async fn by_role(visit: Visit, request: Request, next: Next) -> Result<Response> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    visit.require(Role::Operator)?;
    // A task of its own, so that a long change is not cut off when the browser stops waiting.
    Ok(tokio::spawn(next.run(request)).await?)
}
