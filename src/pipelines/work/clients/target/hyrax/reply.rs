//! What Hyrax answered, and what that says of the request.

use reqwest::{Method, Response, StatusCode, header};
use scraper::{Html, Selector};
use serde_json::Value;
use stepwell::{StepError, StepResult, kit::http};
use tokio::task::spawn_blocking;
use url::Url;

const BODY_BYTES_MAX: usize = 32 << 20;
const QUOTED_BYTES_MAX: usize = 2000;

pub(super) struct Reply {
    pub method: Method,
    /// The request's method and path, without its query.
    pub call: String,
    pub status: StatusCode,
    pub location: Option<Url>,
    body: Vec<u8>,
    /// The site's address.
    home: Url,
    judged: StepResult<()>,
}

/// Why a write has no good reply.
pub(super) struct Failure {
    pub error: StepError,
    pub may_have_happened: bool,
}

impl Failure {
    pub fn undone(error: StepError) -> Self {
        Self { error, may_have_happened: false }
    }

    pub fn in_doubt(error: StepError) -> Self {
        Self { error, may_have_happened: true }
    }
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Reply {
    pub async fn of(method: Method, mut response: Response, home: &Url) -> Result<Self, Failure> {
        let location = response
            .headers()
            .get(header::LOCATION)
            .and_then(|to| response.url().join(to.to_str().ok()?).ok());
        let call = format!("{method} {}", response.url().path());
        let body = http::body(&mut response, BODY_BYTES_MAX).await;
        let unanswered = format!("Hyrax did not answer {call}");
        Ok(Self {
            body: body.map_err(|error| Failure::in_doubt(error.about(unanswered)))?,
            method,
            call,
            status: response.status(),
            location: location.filter(|_| response.status().is_redirection()),
            home: home.clone(),
            judged: http::judge(&response),
        })
    }

    pub fn json(&self) -> StepResult<Value> {
        serde_json::from_slice(&self.body).map_err(|_| {
            let cause = format!("Hyrax answered {} with something other than JSON", self.call);
            StepError::temporary(cause).with_output(self.transcript())
        })
    }

    pub fn transcript(&self) -> String {
        let text = String::from_utf8_lossy(&self.body[..self.body.len().min(QUOTED_BYTES_MAX)]);
        format!("{}\n{}\n{text}", self.call, self.status).trim_end().into()
    }

    pub fn leads_to(&self, part: &str) -> bool {
        self.location.as_ref().is_some_and(|to| to.path().contains(part))
    }

    pub fn leads_home(&self) -> bool {
        self.location.as_ref().is_some_and(|to| {
            to.origin() == self.home.origin()
                && to.path().trim_end_matches('/') == self.home.path().trim_end_matches('/')
        })
    }

    /// Blacklight does that when Solr answers with an error.
    pub fn leads_to_a_search(&self) -> bool {
        let is_search = |path: &str| path.ends_with("/catalog") || path.ends_with("/my/works");
        self.location
            .as_ref()
            .is_some_and(|to| to.host() == self.home.host() && is_search(to.path()))
    }

    /// To the site's own page for that, or to another host's single sign-on.
    pub fn leads_to_signing_in(&self) -> bool {
        self.leads_to("/sign_in")
            || self.location.as_ref().is_some_and(|to| to.host() != self.home.host())
    }

    pub fn is_absent(&self) -> bool {
        [StatusCode::NOT_FOUND, StatusCode::GONE].contains(&self.status)
    }

    /// Hyrax gives either status both to a visitor and to a user who lacks the right.
    pub fn is_denied(&self) -> bool {
        [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&self.status)
            || self.leads_to_signing_in()
    }

    /// Rails' own 422, as for a stale CSRF token, lacks the `errors` of Hyrax's.
    pub fn may_be_csrf_refusal(&self) -> bool {
        self.status == StatusCode::UNPROCESSABLE_ENTITY
            && !self.json().is_ok_and(|body| body.get("errors").is_some())
    }

    /// Valkyrie's `errors` is a string, both for a form that is not valid and for a step that
    /// fails after the save.
    fn may_follow_a_save(&self) -> bool {
        let errors = self.json().map(|mut body| body.get_mut("errors").map(Value::take));
        self.status.is_server_error()
            || matches!(errors, Ok(Some(Value::String(text))) if !text.ends_with("be blank"))
    }

    fn cause(&self) -> String {
        match &self.location {
            Some(to) if to.origin() == self.home.origin() => {
                format!("it redirects {} to {}", self.call, to.path())
            }
            Some(to) => {
                let host = to.origin().ascii_serialization();
                format!("it redirects {} to {host}{}", self.call, to.path())
            }
            None => format!("it answers {} with {}", self.call, self.status),
        }
    }

    /// Pauses the step, since every work would meet the same.
    pub fn mismatch(&self, doing: &str, advice: &str) -> Failure {
        let cause = format!("Hyrax did not {doing}: {}; {advice}", self.cause());
        Failure {
            error: StepError::pause(cause).with_output(self.transcript()),
            may_have_happened: self.may_follow_a_save(),
        }
    }

    /// Itself if it is a 2xx.
    pub fn success(self, doing: &str) -> Result<Self, Failure> {
        let Err(error) = &self.judged else { return Ok(self) };
        let said = self.json().ok().and_then(|body| Some(body.get("errors")?.to_string()));
        let error = match said {
            _ if self.leads_home() => {
                StepError::temporary(format!("{}, as it does in read-only mode", self.cause()))
            }
            _ if self.leads_to_a_search() => {
                StepError::temporary(format!("{}, as it does while Solr fails", self.cause()))
            }
            _ if self.location.is_some() => {
                return Err(self.mismatch(doing, "have the site let this user's requests pass"));
            }
            _ if self.is_denied() => StepError::permanent(format!(
                "{}; this user lacks the right, as while a work awaits review",
                self.cause()
            )),
            Some(said) if error.is_permanent() => {
                StepError::permanent(format!("{error}: {said:.1000}"))
            }
            _ => error.clone(),
        };
        Err(Failure {
            error: error.about(format!("Hyrax did not {doing}")).with_output(self.transcript()),
            may_have_happened: self.may_follow_a_save(),
        })
    }

    /// For a request that Hyrax answers with a redirect to one of these places when it succeeds.
    pub fn success_or_to(self, places: &[&str], doing: &str) -> Result<(), Failure> {
        if places.iter().any(|place| self.leads_to(place)) {
            return Ok(());
        }
        self.success(doing).map(drop)
    }

    pub async fn scrape<T: Send + 'static>(
        self,
        read: impl FnOnce(&Page) -> T + Send + 'static,
    ) -> StepResult<T> {
        let parse = move || read(&Page(Html::parse_document(&String::from_utf8_lossy(&self.body))));
        Ok(spawn_blocking(parse).await?)
    }

    /// For each selector and attribute, that attribute of every element that matches.
    pub async fn select<const N: usize>(
        self,
        wanted: [(&'static str, &'static str); N],
    ) -> StepResult<[Vec<String>; N]> {
        self.scrape(move |page| wanted.map(|(selector, name)| page.values(selector, name))).await
    }
}

pub(super) struct Page(Html);

impl Page {
    /// That attribute of every element that matches.
    pub fn values(&self, selector: &str, attribute: &str) -> Vec<String> {
        let Ok(selector) = Selector::parse(selector) else { return Vec::new() };
        self.0.select(&selector).filter_map(|one| one.attr(attribute)).map(Into::into).collect()
    }
}
