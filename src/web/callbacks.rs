//! `POST /callbacks/{token}`. It takes no key, since the token cannot be guessed.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::{ConnectInfo, Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Map, Value, json, value::RawValue};

use super::{Console, Problem, RateLimit, Result, proxy};
use crate::{
    Store,
    engine::store::{self, Delivery},
};

/// It leaves half of the env's limit for the rest.
const BODY_BYTES_MAX: usize = 512 << 10;
const WASTED_MAX: u32 = 60;
const WINDOW: Duration = Duration::from_secs(10);
/// Apart from the console's, so that a flood of callbacks does not hold that up.
const CONNECTIONS: u32 = 2;

struct Reception {
    console: Arc<Console>,
    store: Store,
    /// Requests that changed nothing. Those with an unknown token count against their sender's
    /// address, and the others against their token, so that they hold up no other item's reply.
    waste: RateLimit,
}

pub(super) fn routes(console: Arc<Console>) -> Router {
    let store = console.store.apart(CONNECTIONS).acting_as("callback");
    let waste = RateLimit::new(WASTED_MAX, WINDOW);
    let reception = Arc::new(Reception { console, store, waste });
    // Some senders end every URL with a slash.
    let paths = ["/callbacks/{token}", "/callbacks/{token}/"];
    let routes = paths.iter().fold(Router::new(), |routes, path| routes.route(path, post(take)));
    routes.with_state(reception)
}

async fn take(
    State(reception): State<Arc<Reception>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path(token): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let sender = format!("from {}", proxy::address_of(&reception.console.settings, &headers, peer));
    if reception.waste.is_spent(&sender) || reception.waste.is_spent(&token) {
        let message = "there were too many needless callbacks; try again in a moment";
        let wait = [(header::RETRY_AFTER, WINDOW.as_secs())];
        return Ok((wait, Problem::new(StatusCode::TOO_MANY_REQUESTS, message)).into_response());
    }
    let delivery = deliver(&reception.store, &token, &headers, body).await;
    let wasteful = match &delivery {
        Ok(Delivery::Taken) => None,
        Ok(Delivery::Unknown) => Some(sender),
        Ok(Delivery::Repeat | Delivery::Gone) => Some(token),
        Err(problem) => problem.status.is_client_error().then_some(sender),
    };
    if let Some(name) = wasteful {
        reception.waste.take(&name);
    }
    match delivery? {
        Delivery::Taken => Ok(Json(json!({ "repeat": false })).into_response()),
        Delivery::Repeat => Ok(Json(json!({ "repeat": true })).into_response()),
        Delivery::Gone => {
            Err(Problem::new(StatusCode::GONE, "the item no longer waits for this callback"))
        }
        Delivery::Unknown => Err(Problem::not_found("there is no such callback")),
    }
}

async fn deliver(store: &Store, token: &str, headers: &HeaderMap, body: Body) -> Result<Delivery> {
    let too_large = |_| {
        let limit = BODY_BYTES_MAX >> 10;
        let message = format!("a callback has at most {limit} KB; send the address of any bulk");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let bytes = axum::body::to_bytes(body, BODY_BYTES_MAX).await.map_err(too_large)?;
    let text = str::from_utf8(&bytes).map_err(|_| Problem::bad("the body is not UTF-8 text"))?;
    let kind = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let body = json_of(text.trim_start_matches('\u{FEFF}'), kind.unwrap_or_default())?;
    Ok(store::callback_take(store, token, &body).await?)
}

/// JSON counts as that whatever its label, since `curl -d` calls everything a form.
fn json_of(text: &str, kind: &str) -> Result<String> {
    match serde_json::from_str::<&RawValue>(text) {
        Ok(json) => Ok(json.get().into()),
        Err(_) if text.trim().is_empty() => Ok("null".into()),
        Err(error) if kind.contains("json") || text.trim_start().starts_with('{') => {
            Err(Problem::bad(format!("the body is not JSON: {error}")))
        }
        Err(_) if kind.starts_with("application/x-www-form-urlencoded") && text.contains('=') => {
            match percent_encoding::percent_decode_str(text).decode_utf8() {
                Ok(_) => Ok(form_of(text).to_string()),
                Err(_) => Err(Problem::bad("the form's values are not UTF-8 text")),
            }
        }
        Err(_) => Ok(json!(text).to_string()),
    }
}

/// A name that is repeated gives a list.
fn form_of(text: &str) -> Value {
    let mut fields = Map::new();
    for (name, value) in url::form_urlencoded::parse(text.as_bytes()) {
        match fields.entry(name).or_insert(Value::Null) {
            Value::Array(values) => values.push(json!(value)),
            first @ Value::String(_) => *first = json!([first.take(), value]),
            empty => *empty = json!(value),
        }
    }
    fields.into()
}
