//! `/public/` over HTTP.

use std::{sync::Arc, time::Duration};

use percent_encoding::percent_decode_str;
use serde_json::json;
use stepwell::{
    Mistake,
    web::{
        Host, RateLimit, Sender,
        axum::{
            Json, Router,
            extract::{Query, State},
            http::{HeaderMap, StatusCode, Uri, header},
            response::{Html, IntoResponse, Redirect, Response},
            routing::get,
        },
        maud::{Markup, html},
        parts::sentence,
    },
};
use tokio::sync::Semaphore;

use super::{
    Address, Answer, Form, Frame, Language, PATH, answer,
    search::{self, Asked},
};
use crate::pipelines::dossier::{operations, pages::download, shared::Shared};

const WINDOW: Duration = Duration::from_secs(60);
/// Fewer than there are connections, so that pages still come while searches are slow.
const SEARCHES_AT_ONCE: usize = 3;
const TURN_WAIT_MAX: Duration = Duration::from_secs(5);

struct Site {
    shared: Arc<Shared>,
    searches: RateLimit,
    turns: Semaphore,
}

enum Refusal {
    NotFound,
    TooMany,
    Mistaken(String),
    Unavailable,
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("a public page failed: {error:#}");
        Self::Unavailable
    }
}

pub(crate) fn routes(shared: Arc<Shared>) -> Router {
    let searches = RateLimit::new(shared.settings.searches_per_minute.get(), WINDOW);
    let site = Site { shared, searches, turns: Semaphore::new(SEARCHES_AT_ONCE) };
    Router::new()
        .route(PATH.trim_end_matches('/'), get(async || Redirect::permanent(PATH)))
        .route(PATH, get(serve))
        .route(&format!("{PATH}{{*rest}}"), get(serve))
        .with_state(Arc::new(site))
}

async fn serve(
    State(site): State<Arc<Site>>,
    host: Host,
    sender: Sender,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let path = percent_decode_str(uri.path().trim_start_matches(PATH)).decode_utf8_lossy();
    let accepted = headers.get(header::ACCEPT).map(|kinds| kinds.as_bytes());
    let wants_json = accepted.is_some_and(|kinds| kinds.starts_with(b"application/json"));
    let settings = &site.shared.settings;
    let address = Address::parse(&path, wants_json);
    let form = match address.as_ref().and_then(Address::form) {
        Some(form) => form,
        None if wants_json || path.ends_with(".json") => Form::Json,
        None => Form::Page(Language::of_path(&path).0),
    };
    let answered = match address {
        Some(Address::Search(form)) => return site.search(&host, sender, &uri, form).await,
        Some(address) => answer(host.store(), &Frame::served(settings, address)).await,
        None => Ok(None),
    };
    let sent = async { Ok(site.send(answered?.ok_or(Refusal::NotFound)?).await?) };
    // It does not repeat the address, so that all that is not public looks alike.
    let frame = Frame::served(settings, Address::List(1, form));
    sent.await.unwrap_or_else(|refusal: Refusal| refusal.response(&frame, html! {}))
}

impl Site {
    async fn send(&self, answer: Answer) -> anyhow::Result<Response> {
        match answer {
            Answer::Bytes(kind, bytes) => {
                Ok(([(header::CONTENT_TYPE, kind)], bytes).into_response())
            }
            Answer::File(content) => download(&self.shared, &content).await,
        }
    }

    async fn search(&self, host: &Host, Sender(sender): Sender, uri: &Uri, form: Form) -> Response {
        let mut frame = Frame::served(&self.shared.settings, Address::Search(form));
        let asked = match Query::<Asked>::try_from_uri(uri) {
            Ok(Query(asked)) => asked,
            Err(_) => {
                let refusal = Refusal::Mistaken("give the words and each filter once".into());
                return refusal.response(&frame, html! {});
            }
        };
        frame.query = asked.pairs();
        let found = async {
            if !asked.q.trim().is_empty() && !self.searches.take(&sender.to_string()) {
                return Err(Refusal::TooMany);
            }
            let turn = tokio::time::timeout(TURN_WAIT_MAX, self.turns.acquire()).await;
            let _turn = turn.map_err(|_| Refusal::Unavailable)?;
            match operations::search::search(&self.shared, host.store(), asked.query()).await {
                Ok(hits) => Ok(self.send(search::results(&frame, &asked, hits)).await?),
                Err(error) if error.is::<Mistake>() => Err(Refusal::Mistaken(error.to_string())),
                Err(error) => Err(error.into()),
            }
        };
        found
            .await
            .unwrap_or_else(|refusal| refusal.response(&frame, search::long_form(&frame, &asked)))
    }
}

impl Refusal {
    fn response(self, frame: &Frame, more: Markup) -> Response {
        let (status, title, advice) = match &self {
            Self::NotFound => (
                StatusCode::NOT_FOUND,
                ["Niet gevonden", "Not found"],
                ["Op dit adres is niets gepubliceerd.", "Nothing is published at this address."],
            ),
            Self::TooMany => (
                StatusCode::TOO_MANY_REQUESTS,
                ["Te veel zoekopdrachten", "Too many searches"],
                ["Probeer het over een minuut opnieuw.", "Try again in a minute."],
            ),
            Self::Mistaken(_) => (
                StatusCode::BAD_REQUEST,
                ["Zo kan niet worden gezocht", "This search cannot be made"],
                [
                    "Pas de woorden of de filters aan. Zet minstens drie letters voor een *, \
                     schrijf een datum als 2024-11-04, en laat een periode niet eindigen voor \
                     zij begint. Kies bij heel gewone woorden ook een zeldzamer woord.",
                    "Change the words or the filters.",
                ],
            ),
            Self::Unavailable => (
                StatusCode::SERVICE_UNAVAILABLE,
                ["Tijdelijk niet beschikbaar", "Not available just now"],
                ["Probeer het later opnieuw.", "Try again later."],
            ),
        };
        let wait =
            matches!(self, Self::TooMany).then_some([(header::RETRY_AFTER, WINDOW.as_secs())]);
        let cause = if let Self::Mistaken(cause) = &self { Some(sentence(cause)) } else { None };
        if frame.form() == Form::Json {
            let error = cause.unwrap_or(format!("{}. {}", title[1], advice[1]));
            return (status, wait, Json(json!({ "error": error }))).into_response();
        }
        let content = html! {
            p.notice {
                (frame.say(advice[0], advice[1]))
                @if let (Some(cause), Language::English) = (cause, frame.language) { " " (cause) }
            }
            (more)
        };
        let page = frame.page(Some((frame.say(title[0], title[1]), frame.language)), content);
        (status, wait, Html(page)).into_response()
    }
}
