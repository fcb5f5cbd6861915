//! HTTP for steps: one client setup, bounded replies, and failures sorted by what should follow.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::{Stream, TryStreamExt};
use reqwest::{ClientBuilder, Response, StatusCode, Url, header};

use super::{StepError, StepResult};
use crate::engine::{mistake::Mistake, tls::install_provider};

const RETRY_AFTER_MAX: Duration = Duration::from_secs(7 * 86_400);

/// A client that follows no redirect, since one could carry a secret header to another host.
pub fn client() -> ClientBuilder {
    install_provider();
    reqwest::Client::builder()
        .user_agent(concat!("stepwell/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(30))
        .redirect(reqwest::redirect::Policy::none())
}

/// A client that is built at its first use and off the async threads, since that reads the
/// certificates.
#[derive(Default)]
pub struct Client(tokio::sync::OnceCell<reqwest::Client>);

impl Client {
    /// The client, as [`client`] sets it up.
    pub async fn get(&self) -> anyhow::Result<&reqwest::Client> {
        self.get_with(|builder| builder).await
    }

    /// The same with further settings, which count only at the first use.
    pub async fn get_with(
        &self,
        set: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> anyhow::Result<&reqwest::Client> {
        let build = async || {
            let builder = set(client());
            Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
        };
        self.0.get_or_try_init(build).await
    }
}

/// A server's address from the setting `name`. It may hold no password, which would show in
/// messages.
pub fn server_url(name: &str, text: &str) -> Result<Url, Mistake> {
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    let advice = || {
        Mistake::new(format!(
            "{name} must be the server's address alone, as in \"https://example.org\""
        ))
    };
    Url::parse(text.trim()).ok().filter(is_plain).ok_or_else(advice)
}

/// The body up to `limit` bytes, and whether that was all of it.
pub(crate) async fn body_up_to(
    response: &mut Response,
    limit: usize,
) -> reqwest::Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            body.truncate(limit);
            return Ok((body, false));
        }
    }
    Ok((body, true))
}

/// The whole body. One of more than `limit` bytes is an error. No error quotes the URL.
pub async fn body(response: &mut Response, limit: usize) -> StepResult<Vec<u8>> {
    match body_up_to(response, limit).await.map_err(reqwest::Error::without_url)? {
        (body, true) => Ok(body),
        (_, false) => Err(StepError::permanent(format!(
            "the reply has more than {} MB, which is the limit",
            limit >> 20
        ))),
    }
}

/// The body as it arrives. No error quotes the URL.
pub fn bytes(
    response: Response,
) -> impl Stream<Item = std::io::Result<bytes::Bytes>> + Send + use<> {
    response.bytes_stream().map_err(|error| std::io::Error::other(error.without_url()))
}

/// Nothing for a 2xx reply. A temporary error, honouring `Retry-After`, where a later try may
/// succeed. A permanent one otherwise.
pub fn judge(response: &Response) -> StepResult<()> {
    let status = response.status();
    let cause = format!("the server answered {status}");
    let may_pass =
        [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_EARLY, StatusCode::TOO_MANY_REQUESTS];
    if status.is_success() {
        Ok(())
    } else if status.is_redirection() {
        Err(StepError::permanent(format!(
            "{cause}; redirects are not followed, so use the final URL"
        )))
    } else if let Some(delay) = retry_after(response) {
        Err(StepError::retry_after(delay, cause))
    } else if status.is_server_error() || may_pass.contains(&status) {
        Err(StepError::temporary(cause))
    } else {
        Err(StepError::permanent(cause))
    }
}

/// What the reply's `Retry-After` asks for, in seconds or as a date.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let text_of = |name| Some(response.headers().get(name)?.to_str().ok()?.trim());
    let time_of = |name| Some(DateTime::parse_from_rfc2822(text_of(name)?).ok()?.to_utc());
    let delay = match text_of(header::RETRY_AFTER)?.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        // By the server's own clock, where it tells it.
        Err(_) => (time_of(header::RETRY_AFTER)? - time_of(header::DATE).unwrap_or_else(Utc::now))
            .to_std()
            .unwrap_or_default(),
    };
    Some(delay.min(RETRY_AFTER_MAX))
}
