//! Refusals and errors, as a page or as JSON.

use axum::{
    Json,
    extract::Request,
    http::{StatusCode, header, response::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::html;
use serde_json::json;

use super::{Page, Visit, parts::sentence, visit::local};
use crate::{
    Mistake,
    engine::{step::causes, store},
};

/// What a handler returns.
pub type Result<T> = std::result::Result<T, Problem>;

/// Why a request was not carried out. With `?`, a [`Mistake`] or a refusal by the database is shown
/// to the user; any other error goes only to the log.
#[derive(Debug)]
pub struct Problem {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Problem {
    /// One that the user is shown.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// Its status code.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// What the user is told.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// A 404.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// A 400.
    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error = error
            .into()
            .downcast::<sqlx::Error>()
            .map_or_else(|other| other, |error| store::Error::from(error).into());
        let of_store = error.downcast_ref::<store::Error>();
        if error.is::<Mistake>() || matches!(of_store, Some(store::Error::Refused(_))) {
            return Self::bad(error.to_string());
        }
        tracing::error!(error = causes(&error), "a request failed");
        match of_store {
            Some(_) => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the database did not answer; try again, and see the server's log",
            ),
            None => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "something went wrong; the server's log says what",
            ),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
    }
}

pub(super) fn is_bare(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    kind.is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"))
}

/// Of an error that is bare text.
pub(super) async fn message_of(response: Response) -> (Parts, String) {
    let (head, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 1 << 16).await.unwrap_or_default();
    let message = match text.is_empty() {
        true => head.status.canonical_reason().unwrap_or("Error").into(),
        false => String::from_utf8_lossy(&text).into(),
    };
    (head, message)
}

/// Gives every error that is bare text, axum's own too, the form that its asker expects.
pub(super) async fn dress(request: Request, next: Next) -> Response {
    let is_api = request.uri().path().starts_with("/api/");
    let is_browser = request
        .headers()
        .get(header::ACCEPT)
        .is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    let came_from = request.headers().get(header::REFERER);
    let came_from = came_from.and_then(|url| url::Url::parse(url.to_str().ok()?).ok());
    let response = next.run(request).await;
    if response.status().as_u16() < 400 || !is_bare(&response) || !(is_api || is_browser) {
        return response;
    }
    let (mut head, message) = message_of(response).await;
    let title = head.status.canonical_reason().unwrap_or("Error");
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    if is_api {
        return (head, Json(json!({ "error": message }))).into_response();
    }
    let content = html! {
        p.alert.failed role="alert" { (sentence(&message)) }
        .row {
            @if let Some(url) = came_from {
                a.button href=(local(&url[url::Position::BeforePath..])) { "Go back" }
            }
            a.button href="/" { "Go to the first page" }
        }
    };
    let page = match head.extensions.get::<Visit>() {
        Some(visit) => visit.page(title, content),
        None => Page::alone(title, content),
    };
    (head, page).into_response()
}
