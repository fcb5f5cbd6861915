//! Requests to Zenodo, inside its rate limits on all workers together.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use chrono::DateTime;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use reqwest::{Response, StatusCode, header};
use serde_json::Value;
use stepwell::{Context, Secret, StepError, StepResult, kit::http, text::shortened};
use url::Url;

use crate::pipelines::zenodo::settings::Settings;

/// A permit's name and rate, a little under Zenodo's 30 a minute and its documented 2,000 an hour.
const SEARCHES: (&str, &str) = ("zenodo_search", "27/min");
const RECORDS: (&str, &str) = ("zenodo_records", "1900/h");
const BLOCKS_MAX: u32 = 4;
const BLOCKED: &str = "Zenodo has blocked this network (403)";
const REFUSALS_MAX: usize = 4;
/// A longer delay is left to the engine, which holds no slot meanwhile.
const WAIT_MAX: Duration = Duration::from_secs(120);
const CLOSED_MAX: Duration = Duration::from_secs(1800);
const BODY_BYTES_MAX: usize = 128 << 20;

pub(crate) struct Client {
    base_url: String,
    token: Option<Secret>,
    agent: String,
    timeout: Duration,
    http: http::Client,
    /// Block pages in a row. After a few, records are left alone until a search gets through.
    blocks: AtomicU32,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub location: Option<String>,
    pub body: Vec<u8>,
}

impl Client {
    pub fn new(settings: &Settings) -> Self {
        // Zenodo throttles clients that do not say who they are.
        let contact = settings
            .contact
            .as_deref()
            .map(|contact| format!("; {}", utf8_percent_encode(contact, CONTROLS)))
            .unwrap_or_default();
        Self {
            base_url: settings.base_url.clone(),
            token: settings
                .token
                .clone()
                .filter(|token| !token.reveal().is_ok_and(|token| token.trim().is_empty())),
            agent: format!(
                "stepwell/{} (nightly metadata harvester{contact})",
                env!("CARGO_PKG_VERSION")
            ),
            timeout: settings.timeout,
            http: http::Client::default(),
            blocks: AtomicU32::new(0),
        }
    }

    pub fn page_size_max(&self) -> usize {
        if self.token.is_some() { 100 } else { 25 }
    }

    pub async fn search(
        &self,
        context: &Context,
        query: &str,
        size: usize,
        page: usize,
    ) -> StepResult<Reply> {
        let parameters = [
            ("q", query),
            ("sort", "oldest"),
            ("size", &size.to_string()),
            ("page", &page.to_string()),
        ];
        self.get(
            context,
            SEARCHES,
            Url::parse_with_params(&format!("{}/api/records", self.base_url), parameters)?,
        )
        .await
    }

    pub async fn record(&self, context: &Context, id: i64) -> StepResult<Reply> {
        self.get(context, RECORDS, format!("{}/api/records/{id}", self.base_url).parse()?).await
    }

    pub async fn dublin_core(&self, context: &Context, id: i64) -> StepResult<Reply> {
        self.get(
            context,
            RECORDS,
            format!("{}/records/{id}/export/dublincore", self.base_url).parse()?,
        )
        .await
    }

    /// Runs `query` over all time. Zenodo takes an unknown field for one that nothing has.
    pub async fn probe(&self, query: &str) -> StepResult<()> {
        let route = format!("{}/api/records", self.base_url);
        let url = Url::parse_with_params(&route, [("q", query), ("size", "1")])?;
        let body = Reply::read(self.send(url).await?).await?.ok()?;
        let found: Value = serde_json::from_slice(&body).unwrap_or_default();
        match found["hits"]["total"].as_u64() {
            Some(1..) => Ok(()),
            Some(0) => Err(StepError::permanent(
                "[zenodo] query matches no record of any day; check the names of its fields",
            )),
            None => Err(StepError::permanent("that is no search reply; check [zenodo] base_url")),
        }
    }

    async fn get(
        &self,
        context: &Context,
        (permit, rate): (&str, &str),
        url: Url,
    ) -> StepResult<Reply> {
        let rate = rate.parse().map_err(StepError::permanent)?;
        // Now and then one is let through, to learn that the block has ended.
        if permit == RECORDS.0
            && self.blocks.load(Relaxed) >= BLOCKS_MAX
            && !self.blocks.fetch_add(1, Relaxed).is_multiple_of(50)
        {
            return Err(StepError::permanent(BLOCKED));
        }
        let mut refusals = 0;
        loop {
            context.permit_at(permit, &rate).await?;
            let response = self.send(url.clone()).await?;
            // Successful replies carry Retry-After too, where it asks for nothing.
            let is_refused = response.status() == StatusCode::TOO_MANY_REQUESTS;
            let asked = is_refused.then(|| {
                http::retry_after(&response).or(quota_reset(&response)).unwrap_or(WAIT_MAX / 2)
            });
            if let Some(quiet) = asked.or(quota_reset(&response)) {
                context.close_permit(permit, quiet.min(CLOSED_MAX)).await?;
            }
            let Some(delay) = asked else {
                let reply = Reply::read(response).await?;
                let is_block = reply.status == StatusCode::FORBIDDEN && reply.complaint().is_null();
                self.blocks.update(Relaxed, Relaxed, |blocks| {
                    if is_block { blocks.saturating_add(1) } else { 0 }
                });
                return Ok(reply);
            };
            refusals += 1;
            if refusals == REFUSALS_MAX || delay > WAIT_MAX {
                return Err(StepError::retry_after(
                    delay,
                    "Zenodo answers 429: too many requests from this address",
                ));
            }
        }
    }

    async fn send(&self, url: Url) -> StepResult<Response> {
        let http =
            self.http.get_with(|builder| builder.user_agent(&self.agent).timeout(self.timeout));
        let is_api = url.path().contains("/api/");
        let mut request = http
            .await?
            .get(url)
            .header(header::ACCEPT, if is_api { "application/json" } else { "*/*" });
        if let Some(token) = self.token.as_ref().filter(|_| is_api) {
            request = request.bearer_auth(token.reveal()?.trim());
        }
        request.send().await.map_err(unanswered)
    }
}

fn unanswered(error: reqwest::Error) -> StepError {
    StepError::temporary(anyhow::Error::new(error.without_url()).context("Zenodo did not answer"))
}

/// How long until the quota is renewed, if this reply spent the last of it.
fn quota_reset(response: &Response) -> Option<Duration> {
    let text_of = |name: &str| response.headers().get(name)?.to_str().ok();
    text_of("x-ratelimit-remaining").filter(|remaining| *remaining == "0")?;
    let now = DateTime::parse_from_rfc2822(text_of("date")?).ok()?.timestamp();
    let seconds = text_of("x-ratelimit-reset")?.parse::<i64>().ok()?.checked_sub(now)?;
    Some(Duration::from_secs(seconds.try_into().ok()?))
}

impl Reply {
    async fn read(mut response: Response) -> StepResult<Self> {
        let body = http::body(&mut response, BODY_BYTES_MAX)
            .await
            .map_err(|error| error.about("Zenodo did not answer"))?;
        let location = response
            .headers()
            .get(header::LOCATION)
            .and_then(|value| value.to_str().ok())
            .map(Into::into);
        Ok(Self { status: response.status(), location, body })
    }

    /// What Zenodo itself says of an error. A block page or a proxy's is HTML, and gives `Null`.
    pub fn complaint(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn ok(self) -> StepResult<Vec<u8>> {
        if self.status == StatusCode::OK {
            return Ok(self.body);
        }
        let status = self.status;
        let complaint = self.complaint();
        let said = complaint["message"]
            .as_str()
            .map(|message| format!(": {message:.300}"))
            .unwrap_or_default();
        let error = match status.as_u16() {
            // To keep knocking would only prolong a block, so it waits for the next night.
            403 if complaint.is_null() => StepError::permanent(BLOCKED),
            401 | 403 => StepError::permanent(format!(
                "Zenodo answered {status}{said}; check [zenodo] token"
            )),
            300..=399 => {
                StepError::permanent(format!("Zenodo answered {status}; check [zenodo] base_url"))
            }
            400..=499 if status != StatusCode::REQUEST_TIMEOUT => {
                StepError::permanent(format!("Zenodo answered {status}{said}"))
            }
            _ => StepError::temporary(format!("Zenodo answered {status}{said}")),
        };
        Err(error.with_output(shortened(String::from_utf8_lossy(&self.body).trim(), 2000)))
    }
}
