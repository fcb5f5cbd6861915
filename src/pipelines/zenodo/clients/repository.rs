//! Requests to Zenodo or another InvenioRDM, inside its rate limits on all workers together.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use reqwest::{Response, StatusCode, header};
use serde::Deserialize;
use serde_json::Value;
use stepwell::{Context, Secret, StepError, StepResult, kit::http, text::shortened};
use url::Url;

use crate::pipelines::zenodo::{
    formats::{
        query::Query,
        record::{Hit, Id, Record},
    },
    settings::Settings,
};

/// Zenodo's `application/json` is a shape of its own, which answers 500 for a polygon.
const NATIVE: &str = "application/vnd.inveniordm.v1+json";
const DUBLIN_CORE: &str = "application/x-dc+xml";
/// A permit's name and rate, a little under Zenodo's 30 a minute and its documented 2,000 an hour.
const SEARCHES: (&str, &str) = ("zenodo_search", "27/min");
const RECORDS: (&str, &str) = ("zenodo_records", "1900/h");
const OAI_DC: &str = "http://www.openarchives.org/OAI/2.0/oai_dc/";
const BLOCKS_MAX: u32 = 4;
const BLOCKED: &str = "the repository has blocked this network (403)";
const REFUSALS_MAX: usize = 4;
/// A longer delay is left to the engine, which holds no slot meanwhile.
const WAIT_MAX: Duration = Duration::from_secs(120);
const CLOSED_MAX: Duration = Duration::from_secs(1800);
const BODY_BYTES_MAX: usize = 128 << 20;

pub(crate) struct Client {
    /// That of the records.
    route: String,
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
            route: format!("{}/api/records", settings.base_url),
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
        let url = Url::parse_with_params(&self.route, parameters)?;
        self.get(context, SEARCHES, url, NATIVE).await
    }

    pub async fn record(&self, context: &Context, id: &Id) -> StepResult<Reply> {
        self.get(context, RECORDS, self.url_of(id)?, NATIVE).await
    }

    pub async fn dublin_core(&self, context: &Context, id: &Id) -> StepResult<Reply> {
        self.get(context, RECORDS, self.url_of(id)?, DUBLIN_CORE).await
    }

    fn url_of(&self, id: &Id) -> StepResult<Url> {
        let mut url = Url::parse(&self.route)?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.push(id.as_str());
        }
        Ok(url)
    }

    /// Fails for a query that the repository would pass every night and match wrongly, since it
    /// takes an unknown field for one that nothing has, and what it cannot parse for plain words.
    /// With no `context` it waits for no permit.
    pub async fn check(&self, context: Option<&Context>, query: &Query) -> StepResult<()> {
        let finds = |query: &str| {
            let query = query.to_owned();
            async move { StepResult::Ok(self.first_page(context, &query).await?["hits"]["total"] != 0) }
        };
        let refusal = |cause: &str| Err(StepError::permanent(format!("[zenodo] query {cause}")));
        if !finds(Query::everything().text()).await? {
            return Ok(());
        }
        for (field, clause) in query.clauses() {
            if !finds(clause).await? && !finds(&format!("{field}:*")).await? {
                return refusal(&format!(
                    "names the field {field}, which no record has; write fields in full, \
                     as in metadata.title or metadata.subjects.subject"
                ));
            }
        }
        if !finds(query.text()).await? {
            return refusal("matches no record of any day");
        }
        let next_year = Utc::now() + TimeDelta::days(365);
        match finds(&query.within(next_year, next_year + TimeDelta::days(1))).await? {
            true => refusal("cannot be parsed, so it is taken for plain words"),
            false => Ok(()),
        }
    }

    /// Of one hit.
    async fn first_page(&self, context: Option<&Context>, query: &str) -> StepResult<Value> {
        let url = Url::parse_with_params(&self.route, [("q", query), ("size", "1")])?;
        let reply = match context {
            Some(context) => self.get(context, SEARCHES, url, NATIVE).await?,
            None => Reply::read(self.send(url, NATIVE).await?).await?,
        };
        let is_absent = reply.status == StatusCode::NOT_FOUND;
        let body = if is_absent { Vec::new() } else { reply.ok()? };
        let page = serde_json::from_slice::<Value>(&body).ok();
        page.filter(|page| page["hits"]["total"].is_u64()).ok_or_else(no_invenio)
    }

    /// Checks the query, and reads one of its records as a harvest would.
    pub async fn probe(&self, query: &Query) -> StepResult<()> {
        self.check(None, query).await?;
        let page = self.first_page(None, query.text()).await?;
        let Some(first) = page["hits"]["hits"].get(0) else { return Ok(()) };
        let first = Hit::deserialize(first).unwrap_or_default();
        let record = first.record().ok_or_else(no_invenio)?;
        let export = self.send(self.url_of(&record.id)?, DUBLIN_CORE).await?;
        Reply::read(export).await?.dublin_core().map(drop)
    }

    async fn get(
        &self,
        context: &Context,
        (permit, rate): (&str, &str),
        url: Url,
        accepted: &str,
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
            let response = self.send(url.clone(), accepted).await?;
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
                    "the repository answers 429: too many requests from this address",
                ));
            }
        }
    }

    async fn send(&self, url: Url, accepted: &str) -> StepResult<Response> {
        let http =
            self.http.get_with(|builder| builder.user_agent(&self.agent).timeout(self.timeout));
        let mut request = http.await?.get(url).header(header::ACCEPT, accepted);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.reveal()?.trim());
        }
        request.send().await.map_err(unanswered)
    }
}

fn no_invenio() -> StepError {
    StepError::permanent("that is not InvenioRDM's search; check [zenodo] base_url")
}

fn unanswered(error: reqwest::Error) -> StepError {
    StepError::temporary(
        anyhow::Error::new(error.without_url()).context("the repository did not answer"),
    )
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
            .map_err(|error| error.about("the repository did not answer"))?;
        let location = response
            .headers()
            .get(header::LOCATION)
            .and_then(|value| value.to_str().ok())
            .map(Into::into);
        Ok(Self { status: response.status(), location, body })
    }

    /// What the repository says of an error. A block page or a proxy's is HTML, and gives `Null`.
    pub fn complaint(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// What it holds, if it is a success about one record.
    pub fn hit(&self) -> Option<Hit> {
        serde_json::from_slice(&self.body).ok().filter(|_| self.status.is_success())
    }

    pub fn record(&self) -> Option<Record> {
        self.hit()?.record()
    }

    pub fn dublin_core(self) -> StepResult<String> {
        let is_whole = |xml: &String| {
            xml.contains(OAI_DC) && xml.trim_end().ends_with(":dc>") && !xml.contains('\0')
        };
        String::from_utf8(self.ok()?).ok().filter(is_whole).ok_or_else(|| {
            StepError::temporary("the repository's export is not a whole Dublin Core document")
        })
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
                "the repository answered {status}{said}; check [zenodo] token"
            )),
            300..=399 => StepError::permanent(format!(
                "the repository answered {status}; check [zenodo] base_url"
            )),
            400..=499 if status != StatusCode::REQUEST_TIMEOUT => {
                StepError::permanent(format!("the repository answered {status}{said}"))
            }
            _ => StepError::temporary(format!("the repository answered {status}{said}")),
        };
        Err(error.with_output(shortened(String::from_utf8_lossy(&self.body).trim(), 2000)))
    }
}
