//! Accepts connections, and holds every request to the limits.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{
    Extension, Router,
    body::Body,
    extract::{ConnectInfo, DefaultBodyLimit, Request},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tower_http::{catch_panic::CatchPanicLayer, timeout::RequestBodyTimeoutLayer};

use super::{Problem, problem};
use crate::CancellationToken;

const BODY_BYTES_MAX: usize = 4 << 20;
pub(super) const UPLOAD_BYTES_MAX: usize = 64 << 20;
const HEAD_BYTES_MAX: usize = 64 << 10;
const ADDRESS_BYTES_MAX: usize = 8 << 10;
/// Well under the usual 1,024 open files, which the worker needs too.
const CONNECTIONS_MAX: usize = 400;
const SILENCE_MAX: Duration = Duration::from_secs(20);
const CLOSING_TIMEOUT: Duration = Duration::from_secs(5);

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
         img-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(crate) struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub fn local_url(&self) -> String {
        match self.address.ip().is_unspecified() {
            true => format!("http://localhost:{}/", self.address.port()),
            false => format!("http://{}/", self.address),
        }
    }

    /// Not `axum::serve`, which lets a silent connection stay for ever.
    pub async fn serve(self, routes: Router, stop: CancellationToken) {
        let routes = routes
            .layer(DefaultBodyLimit::disable())
            .layer(RequestBodyTimeoutLayer::new(SILENCE_MAX))
            .layer(CatchPanicLayer::new())
            .layer(middleware::from_fn(limit))
            .layer(middleware::from_fn(problem::dress))
            .layer(middleware::map_response(harden));
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(SILENCE_MAX)
            .max_buf_size(2 * HEAD_BYTES_MAX);
        let places = Arc::new(Semaphore::new(CONNECTIONS_MAX));
        let closing = GracefulShutdown::new();
        let accept = async || (places.clone().acquire_owned().await, self.socket.accept().await);
        while let Some((place, accepted)) = stop.run_until_cancelled(accept()).await {
            let Ok((stream, peer)) = accepted else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let service = tower_layer::Layer::layer(&Extension(ConnectInfo(peer)), routes.clone());
            let connection = closing.watch(
                http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)),
            );
            tokio::spawn(async move { (connection.await, place) });
        }
        drop(self.socket);
        let _ = tokio::time::timeout(CLOSING_TIMEOUT, closing.shutdown()).await;
    }
}

pub(super) fn is_upload(request: &Request) -> bool {
    request
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/form-data"))
}

async fn limit(request: Request, next: Next) -> Response {
    if request
        .uri()
        .path_and_query()
        .is_some_and(|address| address.as_str().len() > ADDRESS_BYTES_MAX)
    {
        let message = format!("an address has at most {} KB", ADDRESS_BYTES_MAX >> 10);
        return Problem::new(StatusCode::URI_TOO_LONG, message).into_response();
    }
    if request.headers().values().map(HeaderValue::len).sum::<usize>() > HEAD_BYTES_MAX {
        let message =
            format!("headers have at most {} KB; clear this host's cookies", HEAD_BYTES_MAX >> 10);
        return Problem::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message).into_response();
    }
    let most = if is_upload(&request) && !request.uri().path().starts_with("/api/") {
        UPLOAD_BYTES_MAX
    } else {
        BODY_BYTES_MAX
    };
    let too_large = || {
        let message = format!(
            "this request may have at most {} MB; send it in parts, or use the command line",
            most >> 20
        );
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message).into_response()
    };
    let has_own_limit = request.uri().path().starts_with("/callbacks/");
    if hyper::body::Body::size_hint(request.body()).lower() > most as u64 && !has_own_limit {
        return too_large();
    }
    let response =
        next.run(request.map(|body| Body::new(http_body_util::Limited::new(body, most)))).await;
    if response.status() == StatusCode::PAYLOAD_TOO_LARGE && !has_own_limit {
        too_large()
    } else {
        response
    }
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
