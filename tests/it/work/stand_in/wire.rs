//! Reads a request, and lets its fate befall it.

use std::{collections::HashMap, io::Write};

use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, Multipart, Request, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use tempfile::{NamedTempFile, TempPath};

use super::{Hyrax, Session};

/// What becomes of a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Answered,
    NeverArrives,
    ReplyLost,
    /// It is not carried out, and answered with this status.
    Fails(u16),
    /// It is carried out, without its files, and answered with a 500.
    FailsAfterSaving,
    /// It is carried out, and answered as Valkyrie does when a later step of the save fails.
    RefusedAfterSaving,
}

pub(super) struct Call {
    pub method: String,
    pub path: String,
    pub query: HashMap<String, String>,
    pub wants_json: bool,
    pub body: Bytes,
    /// By name: the file's name, and the content.
    pub parts: HashMap<String, (String, TempPath)>,
    pub saves_files: bool,
    /// If it is signed in.
    pub session: Option<Session>,
    headers: HeaderMap,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// `None` if it broke off.
    async fn read(request: Request) -> Option<Self> {
        let query = request.uri().query().unwrap_or_default();
        let mut call = Self {
            method: request.method().to_string(),
            path: request.uri().path().into(),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            wants_json: request.uri().path().ends_with(".json"),
            body: Bytes::new(),
            parts: HashMap::new(),
            saves_files: true,
            session: None,
            headers: request.headers().clone(),
        };
        if !call.header("content-type").starts_with("multipart/") {
            call.body = Bytes::from_request(request, &()).await.ok()?;
            return Some(call);
        }
        let mut form = Multipart::from_request(request, &()).await.ok()?;
        while let Some(mut part) = form.next_field().await.ok()? {
            let mut content = NamedTempFile::new().unwrap();
            while let Some(bytes) = part.chunk().await.ok()? {
                content.write_all(&bytes).unwrap();
            }
            let file_name = part.file_name().unwrap_or_default().into();
            call.parts.insert(part.name()?.into(), (file_name, content.into_temp_path()));
        }
        Some(call)
    }
}

pub(super) async fn answer(State(hyrax): State<Hyrax>, request: Request) -> Response {
    let Some(mut call) = Call::read(request).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let line = format!("{} {}", call.method, call.path);
    let mut site = hyrax.site();
    let fate = site.fates.as_mut().map_or(Fate::Answered, |fates| fates(&line));
    site.requests.push(line);
    call.saves_files = fate != Fate::FailsAfterSaving;
    let arrives = !matches!(fate, Fate::NeverArrives | Fate::Fails(_));
    let sorry = |status| (StatusCode::from_u16(status).unwrap(), "<h1>We're sorry</h1>");
    match (fate, arrives.then(|| site.route(&mut call))) {
        (Fate::Answered, Some(response)) => response,
        (Fate::Fails(status), _) => sorry(status).into_response(),
        (Fate::FailsAfterSaving, _) => sorry(500).into_response(),
        (Fate::RefusedAfterSaving, _) => {
            let errors = r#"{"code": 422, "errors": "failed_to_save_acl"}"#;
            (StatusCode::UNPROCESSABLE_ENTITY, errors).into_response()
        }
        // A body that fails makes the server drop the connection.
        _ => {
            let lost = Err::<Bytes, _>(std::io::Error::other("lost"));
            Body::from_stream(futures_util::stream::iter([lost])).into_response()
        }
    }
}
