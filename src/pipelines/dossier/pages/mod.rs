//! The console's pages for dossiers, and the public side. A viewer gets what the public does.

mod document;
mod dossier;
mod findings;
mod life;
pub mod public;
mod search;
mod upload;

use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use stepwell::{
    StepError,
    store::Status,
    web::{
        Problem, Result, Role, Visit,
        axum::{
            Router,
            body::Body,
            http::header,
            response::{IntoResponse, Response},
            routing::{get, post},
        },
        maud::{Markup, html},
        parts::link,
    },
};

use crate::pipelines::dossier::{
    formats::inspection::Kind,
    operations::{
        acts::Reason,
        contents::{self, Content},
        report::Dossier,
    },
    shared::Shared,
};

pub(super) const PATH: &str = "/dossiers";
const SEARCH: &str = "/dossiers/search";
const UPLOAD: &str = "/dossiers/upload";
const DOSSIER: &str = "/dossiers/dossier";
const FILES: &str = "/dossiers/files";
const EDIT: &str = "/dossiers/edit";
const PUBLISH: &str = "/dossiers/publish";
const UNPUBLISH: &str = "/dossiers/unpublish";
const DOCUMENT: &str = "/dossiers/document";
const THUMBNAIL: &str = "/dossiers/thumbnail";
const DOWNLOAD: &str = "/dossiers/download";
const WITHDRAW: &str = "/dossiers/withdraw";
const PICTURE: &str = "/dossiers/picture";
const RELEASE: &str = "/dossiers/release";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    key: String,
    after: String,
    number: String,
    page: Option<i32>,
    /// When to publish, in UTC, as a browser's field gives it.
    at: String,
    leave_out: bool,
    title: String,
    summary: String,
    reason: Option<Reason>,
    explanation: String,
    kind: Option<Kind>,
    /// The file that was shown.
    content: Option<String>,
    /// The title and summary that were shown.
    seen: Option<String>,
}

pub(super) fn routes(shared: Arc<Shared>) -> Router {
    Router::new()
        .route(PATH, get(dossier::list))
        .route(SEARCH, get(search::page))
        .route(UPLOAD, post(upload::receive))
        .route(DOSSIER, get(dossier::page))
        .route(FILES, get(dossier::files))
        .route(EDIT, post(dossier::edit))
        .route(PUBLISH, post(life::publish))
        .route(UNPUBLISH, post(life::unpublish))
        .route(DOCUMENT, get(document::page))
        .route(THUMBNAIL, get(document::thumbnail))
        .route(DOWNLOAD, get(document::download))
        .route(WITHDRAW, post(document::withdraw))
        .route(PICTURE, get(findings::picture))
        .route(RELEASE, post(findings::release))
        .with_state(shared)
}

pub(super) fn dossier_link(key: &str) -> String {
    link(DOSSIER, [("key", key)])
}

/// To one of the pages that take a document and perhaps a page number.
fn document_link(path: &str, number: &str, page: Option<i32>) -> String {
    link(
        path,
        [("number", number), ("page", &page.map(|page| page.to_string()).unwrap_or_default())],
    )
}

fn is_seen(visit: &Visit, dossier: &Dossier) -> bool {
    dossier.published_at.is_some() || visit.is(Role::Operator)
}

async fn named(visit: &Visit, key: &str) -> Result<Dossier> {
    let dossier =
        Dossier::find(visit.store(), key).await?.filter(|dossier| is_seen(visit, dossier));
    dossier.ok_or_else(|| Problem::not_found("there is no such dossier"))
}

/// Always as an attachment of no type, so that no browser runs it as a page of this server.
async fn download(shared: &Shared, content: &Content) -> anyhow::Result<Response> {
    let bytes = shared.storage.read(&contents::place(shared, &content.id)?, 0).await;
    let name = content.name.rsplit('/').next().unwrap_or_default();
    let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, content.bytes.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
    ];
    Ok((headers, Body::from_stream(bytes.map_err(StepError::into_error)?)).into_response())
}

fn trail(key: Option<&str>) -> Markup {
    html! {
        a href=(PATH) { "Dossiers" }
        @if let Some(key) = key { " / " a href=(dossier_link(key)) { (key) } }
    }
}

fn badge(word: &str) -> Markup {
    let look = match word {
        "published" | "complete" | "stored" => Status::Finished,
        "processing" => Status::Running,
        "concept" | "scheduled" | "no file yet" | "unmatched" | "unread" | "partly read"
        | "noted" => Status::Waiting,
        "failed" | "unreadable" | "held" | "holds" => Status::Failed,
        _ => Status::Cancelled,
    };
    html! { span class={ "badge " (look) } { (word) } }
}
