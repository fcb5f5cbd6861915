//! What a request shows of a proxy in front, and single sign-on by a trusted one's header.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::Request,
    http::{HeaderMap, StatusCode, Version, header},
};
use url::{Host, Url};

use super::{Problem, Result, WebSettings};

const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn is_this_host(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    })
}

/// A bare nginx adds no header. An old one speaks HTTP/1.0, and any passes on a form's origin.
pub(super) fn has_passed_one(request: &Request, peer: SocketAddr) -> bool {
    let headers = request.headers();
    let host = text(headers, "host").map(|host| format!("http://{host}"));
    let mut named = host.as_deref().into_iter().chain(text(headers, "origin"));
    PROXY_HEADERS.iter().any(|name| headers.contains_key(*name))
        || request.version() == Version::HTTP_10
        || (peer.ip().to_canonical().is_loopback() && named.any(|url| !is_this_host(url)))
}

pub(super) fn is_encrypted(settings: &WebSettings, headers: &HeaderMap) -> bool {
    settings.url.as_ref().is_some_and(|url| url.scheme() == "https")
        || text(headers, "x-forwarded-proto") == Some("https")
        || text(headers, "origin").is_some_and(|origin| origin.starts_with("https:"))
}

/// Whether the browser says that the request comes from a page of this server.
pub(super) fn has_own_origin(settings: &WebSettings, headers: &HeaderMap) -> bool {
    let Some(origin) = text(headers, header::ORIGIN.as_str()) else { return false };
    text(headers, "sec-fetch-site") == Some("same-origin")
        || settings.url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin)
        || origin.split_once("://").map(|(_, host)| host) == text(headers, "host")
}

/// The last entry is the one that the proxy added.
pub(super) fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let list = headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?;
    list.rsplit(',').next()?.trim().parse().ok()
}

/// With a public URL there is a proxy.
pub(super) fn address_of(settings: &WebSettings, headers: &HeaderMap, peer: SocketAddr) -> IpAddr {
    forwarded_for(headers).filter(|_| settings.url.is_some()).unwrap_or(peer.ip())
}

/// The user whom a trusted proxy has signed in, if any.
pub(super) fn vouched_for(
    settings: &WebSettings,
    headers: &HeaderMap,
    peer: SocketAddr,
) -> Result<Option<String>> {
    let Some(sso) = settings.sso.as_ref().filter(|sso| sso.trusts(peer.ip())) else {
        return Ok(None);
    };
    let names: Vec<_> = headers.get_all(&sso.header).iter().collect();
    match names[..] {
        [] => Ok(None),
        [name] if name.is_empty() => Ok(None),
        [name] if let Ok(name) = str::from_utf8(name.as_bytes()) => Ok(Some(name.into())),
        _ => Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!(
                "the proxy must set {} once, in UTF-8, and drop what the browser sends",
                sso.header
            ),
        )),
    }
}
