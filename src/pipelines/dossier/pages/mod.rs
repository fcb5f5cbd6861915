//! The console's pages for dossiers. A viewer gets what the public would: see
//! `Document::for_public`.

mod document;
mod dossier;
mod findings;
mod search;
mod upload;

use std::sync::Arc;

use serde::Deserialize;
use stepwell::{
    store::Status,
    web::{
        axum::{
            Router,
            routing::{get, post},
        },
        maud::{Markup, html},
        parts::link,
    },
};

use crate::pipelines::dossier::{
    formats::inspection::Kind, operations::acts::Reason, shared::Shared,
};

pub(super) const PATH: &str = "/dossiers";
const SEARCH: &str = "/dossiers/search";
const UPLOAD: &str = "/dossiers/upload";
const DOSSIER: &str = "/dossiers/dossier";
const FILES: &str = "/dossiers/files";
const EDIT: &str = "/dossiers/edit";
const PUBLISH: &str = "/dossiers/publish";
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
    words: String,
    all: bool,
    from: u16,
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
        .route(PUBLISH, post(dossier::publish))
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
        "concept" | "no file yet" | "unmatched" | "unread" | "partly read" | "noted" => {
            Status::Waiting
        }
        "failed" | "unreadable" | "held" | "holds" => Status::Failed,
        _ => Status::Cancelled,
    };
    html! { span class={ "badge " (look) } { (word) } }
}
