//! The `http` step: sends the item to a URL, and keeps the reply under the step's name.

use std::sync::Arc;

use percent_encoding::utf8_percent_encode;
use reqwest::{
    Client, Method, RequestBuilder,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::{Value, value::RawValue};
use tokio_util::io::ReaderStream;

use super::{
    Defect, body, reply,
    template::{self, Piece, PlainItem, Template},
    transcript::{ANSWER_BYTES_MAX, Transcript},
};
use crate::engine::{
    machine::HttpCall,
    mistake, secrets,
    step::{Action, Next, StepError, StepResult, http},
    store::storable,
    text::ESCAPED,
};

const BODY_KEPT_BYTES: usize = 4 << 10;
/// It leaves half of the env's limit for the rest.
const REPLY_BYTES_MAX: usize = 512 << 10;
const FORM: &str = "application/x-www-form-urlencoded";

/// Built on first use, since it reads the system's certificates.
static CLIENT: std::sync::LazyLock<http::Client> = std::sync::LazyLock::new(Default::default);

struct Call {
    method: Method,
    has_body: bool,
    url: Template,
    headers: Vec<(HeaderName, Template)>,
    body: Option<toml::Value>,
    /// The outcomes that the step routes by, if the reply is its answer.
    outcomes: Option<Vec<String>>,
}

pub(super) fn action(call: &HttpCall, outcomes: Vec<String>) -> Result<Action, Defect> {
    let method = call.method.as_deref().unwrap_or("POST").to_uppercase();
    let methods = ["POST", "PUT", "PATCH", "GET", "DELETE", "HEAD"];
    let known = method.parse().ok().filter(|_| methods.contains(&method.as_str()));
    let method = known.ok_or_else(|| {
        (format!("there is no method {method}"), mistake::suggestion(&method, methods))
    })?;
    let header = |(name, value): (&String, &String)| match name.parse() {
        Ok(name) => Ok((name, Template::with_variables(value))),
        Err(_) => Err((
            format!("`{name}` cannot be a header's name"),
            "use letters, digits and `-`".into(),
        )),
    };
    let headers = call.headers.iter().map(header).collect::<Result<_, Defect>>()?;
    let url = Template::with_variables(&call.url);
    url_check(&url)?;
    template::refuse_typo(&call.url)?;
    if let Some(body) = &call.body {
        body_check(body, &method, call)?;
    }
    let outcomes = call.answer.then_some(outcomes);
    let call = Arc::new(Call {
        method,
        has_body: call.has_body(),
        url,
        headers,
        body: call.body.clone(),
        outcomes,
    });
    Ok(Action::new(move |_, item| run(call.clone(), item)))
}

fn body_check(body: &toml::Value, method: &Method, call: &HttpCall) -> Result<(), Defect> {
    if !call.has_body() {
        return Err((
            format!("a {method} has no body"),
            "put the values in the URL's query".into(),
        ));
    }
    let is_whole_field = |text| matches!(Template::plain(text).0[..], [Piece::Field(_)]);
    if body.as_str().is_some_and(|text| !is_whole_field(text)) {
        let help = r#"write a table, such as body = { id = "{key}" }; it is sent as JSON"#;
        return Err(("`body` is a text, into which no value can safely go".into(), help.into()));
    }
    let kind = call.headers.iter().find(|(name, _)| CONTENT_TYPE == name.to_lowercase().as_str());
    if kind.is_some_and(|(_, kind)| !kind.contains("json") && !kind.starts_with(FORM)) {
        let help = format!("leave the Content-Type out, or make it {FORM}");
        return Err(("`body` is sent as JSON or as a form".into(), help));
    }
    body::texts(body).into_iter().try_for_each(template::refuse_typo)
}

/// An item may choose a path or a query, but never the host.
fn url_check(url: &Template) -> Result<(), Defect> {
    let before_fields = url.0.iter().map_while(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::Variable(_) => Some("1"),
        Piece::Field(_) => None,
    });
    let mut start: String = before_fields.collect();
    if matches!(url.0.first(), Some(Piece::Variable(_))) {
        start.insert_str(0, "https://");
    }
    let has_path = start.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
    let is_http =
        url::Url::parse(&start).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    if url.has_fields() && !has_path {
        Err((
            "an item's value cannot choose the host".into(),
            "put it in the path or query: https://host/{key}".into(),
        ))
    } else if !is_http && url.variables().is_empty() {
        Err((
            "this is not an http or https URL".into(),
            "write it in full: https://example.org/hook".into(),
        ))
    } else {
        Ok(())
    }
}

async fn run(call: Arc<Call>, mut item: PlainItem) -> StepResult {
    let children = item.children.take();
    let client = CLIENT.get().await?;
    // A URL may hold a secret, so errors leave it out.
    let failed = |error: reqwest::Error| StepError::from(error.without_url()).without_backtrace();
    let mut request = request(&call, client, &item)?;
    if let Some(children) = &children {
        let (json, length) = children.within(&item).await?;
        let body = reqwest::Body::wrap_stream(ReaderStream::with_capacity(json, 64 << 10));
        request = request.header(CONTENT_LENGTH, length).body(body);
    }
    let mut response = request.send().await.map_err(failed)?;
    let judged = http::judge(&response);
    let is_answer = judged.is_ok() && call.outcomes.is_some();
    let limit = if is_answer { ANSWER_BYTES_MAX } else { REPLY_BYTES_MAX };
    let (body, is_whole) = http::body_up_to(&mut response, limit).await.map_err(failed)?;
    let bytes = body.len();
    let judge = move || {
        let is_garbled = is_whole && str::from_utf8(&body).is_err();
        let fits = is_whole && bytes <= REPLY_BYTES_MAX && !is_garbled && !body.contains(&0);
        let body = String::from_utf8_lossy(&body);
        // A server may echo what it was sent.
        let body = secrets::scrubbed(body.trim_start_matches('\u{FEFF}').trim());
        let start = storable(&body, BODY_KEPT_BYTES);
        let next = judged.and_then(|()| match &call.outcomes {
            Some(_) if !is_whole => {
                Err(StepError::permanent(format!("the reply is longer than {limit} bytes")))
            }
            _ if is_garbled && json_of(&body).is_some() => {
                Err(StepError::permanent("the reply's JSON is not UTF-8"))
            }
            Some(_) if body.starts_with('[') && json_of(&body).is_some() => {
                Ok(kept(&item.state, &body, fits))
            }
            Some(outcomes) => match Transcript::default().split(&body, outcomes)? {
                (Some(fields), _) => reply::next(fields, outcomes),
                (None, _) if body.is_empty() => reply::next(Default::default(), outcomes),
                (None, _) => Ok(kept(&item.state, &body, fits)),
            },
            None => Ok(kept(&item.state, &body, fits)),
        });
        match next {
            Ok(next) => Ok(next.with_output(start)),
            Err(error) => Err(error.with_output(start).without_backtrace()),
        }
    };
    reply::read(bytes, judge).await
}

/// Sets the reply under the step's name.
fn kept(step: &str, body: &str, fits: bool) -> Next {
    if !fits {
        let message = format!(
            "the reply to {step} is not UTF-8 text of up to {} KB, so only its start was kept",
            REPLY_BYTES_MAX >> 10
        );
        return Next::go().set(step, storable(body, BODY_KEPT_BYTES)).with_message(message);
    }
    match json_of(body) {
        Some(json) => Next::go().set(step, json),
        None if body.is_empty() => Next::go().set(step, ()),
        None => Next::go().set(step, storable(body, usize::MAX)),
    }
}

/// `None` unless it is JSON that Postgres can store. It stays text, so that no number is rounded.
fn json_of(body: &str) -> Option<&RawValue> {
    let is_storable = !body.contains("\\u0000") && serde_json::from_str::<Value>(body).is_ok();
    serde_json::from_str(body).ok().filter(|_| is_storable)
}

fn request(call: &Call, client: &Client, item: &PlainItem) -> StepResult<RequestBuilder> {
    let json = serde_json::to_string(item)?;
    let url = call.url.fill(|path| match template::required(&json, path)? {
        // Escaped or not, these would climb the URL's path or vanish from it.
        text if ["", ".", ".."].contains(&text.as_str()) => Err(StepError::permanent(format!(
            "{path} is \"{text}\", which cannot be part of a URL"
        ))),
        text => Ok(utf8_percent_encode(&text, ESCAPED).to_string()),
    })?;
    let mut headers = HeaderMap::new();
    headers.insert("idempotency-key", item.idempotency_key.parse()?);
    if call.has_body {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    for (name, value) in &call.headers {
        let value = HeaderValue::from_str(&value.fill(|path| template::required(&json, path))?);
        let mut value = value.map_err(|_| {
            StepError::permanent(format!("the header {name} would hold a line break"))
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    let is_form =
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_ref().starts_with(FORM.as_ref()));
    let body = match &call.body {
        Some(body) if is_form => body::fill(body, &json)?.as_form()?,
        Some(body) => serde_json::to_string(&body::fill(body, &json)?)?,
        None => json,
    };
    let request = client.request(call.method.clone(), url).headers(headers);
    Ok(if call.has_body { request.body(body) } else { request })
}
