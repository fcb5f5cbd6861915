//! Stands in for Hyrax, which cannot run here. It is as strict and as awkward as Hyrax's source: it
//! wants cookies and CSRF tokens, attaches files late, drops unknown fields, and searches by words
//! with a lag.

mod controllers;
mod views;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::{Map, Value};
use tempfile::TempPath;

use crate::support::Desk;

pub const PASSWORD: &str = "dummy-password";

/// Where members, collections and visibility can be read.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum Flavour {
    /// Only on the editors' pages.
    #[default]
    ActiveFedora,
    /// The first two are in the JSON.
    Valkyrie,
    /// In Solr, and the pages are gone.
    Solr,
}

/// What becomes of a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Answered,
    NeverArrives,
    ReplyLost,
    /// It is carried out, without its files, and answered with a 500.
    FailsAfterSaving,
    /// It is carried out, and answered as Valkyrie does when a later step of the save fails.
    RefusedAfterSaving,
}

#[derive(Clone, Default)]
pub struct Work {
    pub id: String,
    pub path: String,
    pub fields: Map<String, Value>,
    pub visibility: String,
    /// The release date, and the visibility after it.
    pub embargo: Option<(String, String)>,
    pub collections: Vec<String>,
    pub members: Vec<String>,
    pub awaits_review: bool,
    found_from: Option<Instant>,
}

pub struct FileSet {
    pub label: String,
    pub visibility: String,
    pub content: Option<Arc<TempPath>>,
    filled_from: Instant,
}

#[derive(Default)]
struct Session {
    csrf: String,
    is_signed_in: bool,
}

type Fates = Box<dyn FnMut(&str) -> Fate + Send>;

#[derive(Default)]
pub struct Site {
    pub flavour: Flavour,
    /// For the search, and for attaching files.
    pub lag: Duration,
    pub is_read_only: bool,
    pub search_is_blind: bool,
    pub reviews_deposits: bool,
    pub loses_files: bool,
    pub drops_a_member: bool,
    /// Is given each request as "METHOD path".
    pub fates: Option<Fates>,
    pub requests: Vec<String>,
    pub works: BTreeMap<String, Work>,
    pub file_sets: HashMap<String, FileSet>,
    sessions: HashMap<String, Session>,
    uploads: Vec<Option<(String, Arc<TempPath>)>>,
    /// When, to which work, and which upload.
    jobs: Vec<(Instant, String, usize)>,
    url: String,
}

struct Call {
    method: String,
    path: String,
    query: HashMap<String, String>,
    headers: HeaderMap,
    body: Bytes,
    /// By name: the file's name, and the content.
    parts: HashMap<String, (String, Bytes)>,
    saves_files: bool,
}

#[derive(Clone)]
pub struct Hyrax(Arc<Mutex<Site>>);

impl Hyrax {
    pub fn start(desk: &Desk) -> Self {
        let listener = desk.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let hyrax = Self(Arc::new(Mutex::new(Site {
            url,
            lag: Duration::from_millis(150),
            ..Site::default()
        })));
        let routes = Router::new()
            .fallback(answer)
            .layer(DefaultBodyLimit::max(10 << 20))
            .with_state(hyrax.clone());
        desk.runtime.spawn(async { axum::serve(listener, routes).await });
        hyrax
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        let mut site = self.0.lock().unwrap();
        site.run_jobs();
        site
    }

    /// The `[hyrax]` section that reaches it, to which keys can be added.
    pub fn settings(&self) -> String {
        let site = self.site();
        let solr = if site.flavour == Flavour::Solr {
            format!("solr_url = '{}/solr/core'\n", site.url)
        } else {
            String::new()
        };
        format!(
            "[hyrax]\nurl = '{}'\nemail = 'migrator@example.org'\npassword = \
             '{PASSWORD}'\n{solr}defaults = {{ creator = 'Unknown' }}\n",
            site.url
        )
    }

    /// The only work with this title.
    #[track_caller]
    pub fn work(&self, title: &str) -> Work {
        let found: Vec<Work> = self
            .site()
            .works
            .values()
            .filter(|work| work.fields["title"][0] == title)
            .cloned()
            .collect();
        assert_eq!(found.len(), 1, "works titled {title}");
        found[0].clone()
    }

    /// Its members in order: a child's title, or a file's content.
    pub fn members(&self, title: &str) -> Vec<String> {
        let work = self.work(title);
        let site = self.site();
        let shown = |id: &String| match site.file_sets.get(id) {
            Some(set) => set
                .content
                .as_ref()
                .map_or("nothing".into(), |path| std::fs::read_to_string(&**path).unwrap()),
            None => site.works[id].fields["title"][0].as_str().unwrap().into(),
        };
        work.members.iter().map(shown).collect()
    }

    pub fn work_count(&self) -> usize {
        self.site().works.len()
    }

    pub fn count(&self, request: &str) -> usize {
        self.site().requests.iter().filter(|line| line.starts_with(request)).count()
    }

    /// The next request that starts like this meets `fate`.
    pub fn once(&self, request: &'static str, fate: Fate) {
        let mut fate = Some(fate);
        self.site().fates = Some(Box::new(move |line| {
            fate.take_if(|_| line.starts_with(request)).unwrap_or(Fate::Answered)
        }));
    }

    pub fn end_sessions(&self) {
        self.site().sessions.clear();
    }

    pub fn renew_tokens(&self) {
        self.site().sessions.values_mut().for_each(|session| session.csrf = token());
    }

    /// As from a browser that came in through single sign-on.
    pub fn cookie(&self) -> String {
        self.site().sessions.insert("sso".into(), Session { csrf: token(), is_signed_in: true });
        "theme=dark; _hyrax_session=sso".into()
    }
}

fn token() -> String {
    format!("{:x}+/=", fastrand::u128(..))
}

async fn answer(State(hyrax): State<Hyrax>, request: Request) -> Response {
    let method = request.method().to_string();
    let uri = request.uri().clone();
    let headers = request.headers().clone();
    let mut body = Bytes::new();
    let mut parts = HashMap::new();
    let read = async {
        if !headers
            .get("content-type")
            .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"))
        {
            return Bytes::from_request(request, &()).await.ok().map(|bytes| body = bytes);
        }
        let mut form = Multipart::from_request(request, &()).await.ok()?;
        while let Some(part) = form.next_field().await.ok()? {
            parts.insert(
                part.name()?.to_owned(),
                (part.file_name().unwrap_or_default().to_owned(), part.bytes().await.ok()?),
            );
        }
        Some(())
    };
    if read.await.is_none() {
        return StatusCode::BAD_REQUEST.into_response();
    }
    let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .into_owned()
        .collect();
    let line = format!("{method} {}", uri.path());
    let mut site = hyrax.site();
    let fate = site.fates.as_mut().map_or(Fate::Answered, |fates| fates(&line));
    site.requests.push(line);
    let call = Call {
        method,
        path: uri.path().into(),
        query,
        headers,
        body,
        parts,
        saves_files: fate != Fate::FailsAfterSaving,
    };
    match (fate, (fate != Fate::NeverArrives).then(|| site.route(&call))) {
        (Fate::Answered, Some(response)) => response,
        (Fate::FailsAfterSaving, _) => {
            (StatusCode::INTERNAL_SERVER_ERROR, "<h1>We're sorry</h1>").into_response()
        }
        (Fate::RefusedAfterSaving, _) => {
            (StatusCode::UNPROCESSABLE_ENTITY, r#"{"code": 422, "errors": "save_acl failed"}"#)
                .into_response()
        }
        // A body that fails makes the server drop the connection.
        _ => Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>(
            std::io::Error::other("lost"),
        )]))
        .into_response(),
    }
}
