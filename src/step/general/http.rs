//! The `http` step: sends the item to a URL, and takes a JSON object in the reply as its answer.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Client, Method, RequestBuilder,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

use super::{
    Defect, reply,
    template::{self, Piece, PlainItem, Template},
};
use crate::{Action, Context, Next, StepError, StepResult, kit::http, machine::HttpCall, store::storable};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const BODY_KEPT_BYTES: usize = 4 << 10;
/// Replacing a shorter value, such as a port, would garble replies and protect nothing.
const SECRET_BYTES_MIN: usize = 6;

/// Built on first use, since it reads the system's certificates.
static CLIENT: std::sync::LazyLock<http::Client> = std::sync::LazyLock::new(Default::default);

struct Call {
    method: Method,
    url: Template,
    headers: Vec<(HeaderName, Template)>,
}

pub(super) fn action(call: &HttpCall) -> Result<Action, Defect> {
    let method = call.method.as_deref().unwrap_or("POST").to_uppercase();
    let methods = ["POST", "PUT", "PATCH", "GET", "DELETE", "HEAD"];
    let known = method.parse().ok().filter(|_| methods.contains(&method.as_str()));
    let method =
        known.ok_or_else(|| (format!("there is no method {method}"), crate::mistake::suggestion(&method, methods)))?;
    let header = |(name, value): (&String, &String)| match name.parse() {
        Ok(name) => Ok((name, Template::with_variables(value))),
        Err(_) => Err((format!("`{name}` cannot be a header's name"), "use letters, digits and `-`".into())),
    };
    let headers = call.headers.iter().map(header).collect::<Result<_, Defect>>()?;
    let url = Template::with_variables(&call.url);
    url_check(&url)?;
    template::refuse_typo(&call.url)?;
    let call = Arc::new(Call { method, url, headers });
    Ok(Action::new(move |context, item| run(call.clone(), context, item)))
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
    let is_http = url::Url::parse(&start).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    if url.has_fields() && !has_path {
        Err(("an item's value cannot choose the host".into(), "put it in the path or query: https://host/{key}".into()))
    } else if !is_http && url.variables().is_empty() {
        Err(("this is not an http or https URL".into(), "write it in full: https://example.org/hook".into()))
    } else {
        Ok(())
    }
}

async fn run(call: Arc<Call>, context: Context, item: PlainItem) -> StepResult {
    let client = CLIENT.get().await?;
    // A URL may hold a secret, so errors leave it out.
    let failed = |error: reqwest::Error| StepError::from(error.without_url()).without_backtrace();
    let mut response = request(&call, client, &item)?.send().await.map_err(failed)?;
    let verdict = http::judge(&response);
    let limit = if verdict.is_ok() { reply::BYTES_MAX } else { 2 * BODY_KEPT_BYTES };
    let (body, is_whole) = http::body_up_to(&mut response, limit).await.map_err(failed)?;
    context
        .blocking(move |_| {
            let body = call.scrubbed(&String::from_utf8_lossy(&body));
            let answer = verdict.and_then(|()| match body.trim_start_matches('\u{FEFF}').trim_start() {
                _ if !is_whole => Err(StepError::permanent(format!("the reply is longer than {limit} bytes"))),
                json if json.starts_with('{') => reply::split(json)?.0.map_or(Ok(Next::go()), reply::next),
                _ => Ok(Next::go()),
            });
            let kept = storable(body.trim(), BODY_KEPT_BYTES);
            match answer {
                Ok(next) => Ok(next.with_output(kept)),
                Err(error) => Err(error.with_output(kept).without_backtrace()),
            }
        })
        .await
}

fn request(call: &Call, client: &Client, item: &PlainItem) -> StepResult<RequestBuilder> {
    let json = serde_json::to_string(item)?;
    let url = call.url.fill(|path| match template::required(&json, path)? {
        // Escaped or not, these would climb the URL's path or vanish from it.
        text if ["", ".", ".."].contains(&text.as_str()) => {
            Err(StepError::permanent(format!("{path} is \"{text}\", which cannot be part of a URL")))
        }
        text => Ok(utf8_percent_encode(&text, ESCAPED).to_string()),
    })?;
    let has_body = [Method::POST, Method::PUT, Method::PATCH].contains(&call.method);
    let mut headers = HeaderMap::new();
    headers.insert("idempotency-key", item.idempotency_key.parse()?);
    if has_body {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    for (name, value) in &call.headers {
        let value = HeaderValue::from_str(&value.fill(|path| template::required(&json, path))?);
        let mut value =
            value.map_err(|_| StepError::permanent(format!("the header {name} would hold a line break")))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    let request = client.request(call.method.clone(), url).headers(headers);
    Ok(if has_body { request.body(json) } else { request })
}

impl Call {
    /// A server may echo what it was sent, and its reply goes into the history and env.
    fn scrubbed(&self, body: &str) -> String {
        let templates = self.headers.iter().map(|(_, value)| value).chain([&self.url]);
        let secrets = templates.flat_map(Template::variables).flat_map(|name| template::variable(&name));
        secrets.filter(|secret| secret.len() >= SECRET_BYTES_MIN).fold(body.to_owned(), |body, secret| {
            let spellings = [secret.replace('/', "\\/"), utf8_percent_encode(&secret, ESCAPED).to_string(), secret];
            spellings.iter().fold(body, |body, spelling| body.replace(spelling, "[secret]"))
        })
    }
}
