//! A form as the browser sent it.

use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, Multipart, Request, multipart::MultipartError},
};
use sha2::{Digest, Sha256};

use crate::web::{Problem, Result, server::is_upload};

/// The fields that every form has: its token, what makes it unique, and its page.
pub(super) const MARKS: [&str; 3] = ["csrf", "form-once", "form-from"];

/// Of an upload that will not be taken, the fields are kept up to this size.
const FIELDS_BYTES_MAX: usize = 1 << 20;

/// How much of an upload is held in memory.
pub(super) enum Trust {
    Whole,
    /// It will not be taken, and its sender gets the form back.
    Fields,
    Nothing,
}

pub(in crate::web) struct Sent {
    /// Where it went, without the marks.
    pub action: String,
    pub csrf: String,
    /// The page that it was on.
    pub from: Option<String>,
    /// Without the marks and any files.
    pub fields: Vec<(String, String)>,
    /// The same only for the same form with the same content. None if it has no `once`.
    pub(super) hash: Option<Vec<u8>>,
}

impl Sent {
    /// Returns the request as it was. An upload that is not trusted whole loses its body.
    pub(super) async fn read(
        request: Request,
        trust: impl Fn(&Self) -> Trust,
    ) -> Result<(Self, Request)> {
        let uri = request.uri().clone();
        if !is_upload(&request) {
            let (bytes, request) = buffered(request).await?;
            let action = uri.path_and_query().map_or("/", |address| address.as_str());
            let (mut sent, once) = Self::of(action, &bytes);
            sent.hash = once.map(|once| hash_of([once.as_bytes(), action.as_bytes(), &bytes]));
            return Ok((sent, request));
        }
        let (mut sent, once) = Self::of(uri.path(), uri.query().unwrap_or_default().as_bytes());
        let once = match (once, trust(&sent)) {
            (Some(once), Trust::Whole) => once,
            (Some(_), Trust::Fields) if sent.from.is_some() => {
                let (head, body) = request.into_parts();
                sent.read_fields(Request::from_parts(head.clone(), body)).await?;
                return Ok((sent, Request::from_parts(head, Body::empty())));
            }
            _ => return Ok((sent, request)),
        };
        let (bytes, request) = buffered(request).await?;
        let (head, body) = request.into_parts();
        let copy = Request::from_parts(head.clone(), Body::from(bytes));
        let mut pieces = vec![Bytes::from(once), Bytes::from(uri.to_string())];
        pieces.extend(sent.read_parts(copy).await?);
        let hash = move || hash_of(pieces.iter().map(|piece| &piece[..]));
        sent.hash = Some(tokio::task::spawn_blocking(hash).await?);
        Ok((sent, Request::from_parts(head, body)))
    }

    /// With its `once`.
    fn of(action: &str, encoded: &[u8]) -> (Self, Option<String>) {
        let pairs = url::form_urlencoded::parse(encoded).into_owned();
        let (marks, fields): (Vec<_>, _) =
            pairs.partition(|(name, _)| MARKS.contains(&name.as_str()));
        let [csrf, once, from] = MARKS.map(|mark| {
            marks.iter().find(|(name, _)| name == mark).map(|(_, value)| value.clone())
        });
        (
            Self {
                action: action.into(),
                csrf: csrf.unwrap_or_default(),
                from,
                fields,
                hash: None,
            },
            once,
        )
    }

    /// Notes the fields. Returns each part's names and content, which two clicks frame differently.
    async fn read_parts(&mut self, request: Request) -> Result<Vec<Bytes>> {
        let mut parts = parts_of(request).await?;
        let mut pieces = Vec::new();
        while let Some(part) = parts.next_field().await.map_err(unreadable)? {
            let name = part.name().unwrap_or_default().to_owned();
            let file_name = part.file_name().map(String::from);
            let content = part.bytes().await.map_err(unreadable)?;
            if file_name.is_none() {
                self.fields.push((name.clone(), String::from_utf8_lossy(&content).into()));
            }
            pieces.extend([name.into(), file_name.unwrap_or_default().into(), content]);
        }
        Ok(pieces)
    }

    /// Notes the fields, and passes over the files.
    async fn read_fields(&mut self, request: Request) -> Result<()> {
        let mut parts = parts_of(request).await?;
        let mut room = FIELDS_BYTES_MAX;
        while let Some(mut part) = parts.next_field().await.map_err(unreadable)? {
            let name = part.name().unwrap_or_default().to_owned();
            let is_file = part.file_name().is_some();
            let mut text = Vec::new();
            while let Some(chunk) = part.chunk().await.map_err(unreadable)? {
                if !is_file && text.len() <= room {
                    text.extend(chunk);
                }
            }
            // Each counts for its place in the list too.
            if let Some(left) = room.checked_sub(name.len() + text.len() + 64).filter(|_| !is_file)
            {
                room = left;
                self.fields.push((name, String::from_utf8_lossy(&text).into()));
            }
        }
        Ok(())
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}

async fn parts_of(request: Request) -> Result<Multipart> {
    let parts = Multipart::from_request(request, &()).await;
    parts.map_err(|error| Problem::new(error.status(), error.body_text()))
}

fn unreadable(error: MultipartError) -> Problem {
    Problem::new(error.status(), error.body_text())
}

async fn buffered(request: Request) -> Result<(Bytes, Request)> {
    let (head, body) = request.into_parts();
    let bytes = Bytes::from_request(Request::from_parts(head.clone(), body), &()).await;
    let bytes = bytes.map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))?;
    Ok((bytes.clone(), Request::from_parts(head, Body::from(bytes))))
}

fn hash_of<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let add = |hash: Sha256, piece: &[u8]| {
        hash.chain_update(piece.len().to_le_bytes()).chain_update(piece)
    };
    pieces.into_iter().fold(Sha256::new(), add).finalize().to_vec()
}
