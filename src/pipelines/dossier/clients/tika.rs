//! A Tika server, of version 3 or 4, for the formats that have no handler here.

use std::time::Duration;

use reqwest::{Body, Method, RequestBuilder, Response, StatusCode, header};
use serde::{Deserialize, de::IgnoredAny};
use stepwell::{Mistake, StepError, StepResult, kit::http};
use url::Url;

use crate::pipelines::dossier::formats::media::TEXT_BYTES_MAX;

const TIMEOUT: Duration = Duration::from_secs(600);
const VERSION_BYTES_MAX: usize = 1 << 20;
const UNREADABLE: &str = "it cannot read this file, which may be damaged, or have a password";

pub(crate) struct Tika {
    url: Url,
    client: http::Client,
}

/// Each field has Tika 3's name, and then Tika 4's.
#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "X-TIKA:content", alias = "tk:content")]
    content: Option<String>,
    /// It comes with status 200, beside the text up to that point.
    #[serde(
        rename = "X-TIKA:EXCEPTION:container_exception",
        alias = "tk:exception:container-exception"
    )]
    exception: Option<IgnoredAny>,
    #[serde(
        rename = "X-TIKA:EXCEPTION:write_limit_reached",
        alias = "tk:exception:write-limit-reached"
    )]
    write_limit_reached: Option<IgnoredAny>,
}

async fn send(request: RequestBuilder) -> StepResult<Response> {
    let sent = request.timeout(TIMEOUT).send().await;
    Ok(sent.map_err(reqwest::Error::without_url)?)
}

impl Tika {
    pub fn new(url: &str) -> Result<Self, Mistake> {
        Ok(Self {
            url: http::server_url("[dossier] tika_url", url)?,
            client: http::Client::default(),
        })
    }

    /// `None` if it does not know the format, or finds no text.
    pub async fn text(&self, body: Body, length: i64) -> StepResult<Option<String>> {
        self.convert(body, length).await.map_err(|error| error.about("Tika"))
    }

    async fn request(&self, method: Method, route: &str) -> StepResult<RequestBuilder> {
        let url = format!("{}/{route}", self.url.as_str().trim_end_matches('/'));
        Ok(self.client.get().await?.request(method, url))
    }

    /// Asked each time, since the server may be upgraded under a running worker.
    async fn route(&self) -> StepResult<&'static str> {
        let mut reply = send(self.request(Method::GET, "version").await?).await?;
        http::judge(&reply)?;
        let version = http::body(&mut reply, VERSION_BYTES_MAX).await?;
        match version.strip_prefix(b"Apache Tika ") {
            Some([b'2' | b'3', b'.', ..]) => Ok("tika/text"),
            Some([b'4', b'.', ..]) => Ok("tika/json/text"),
            _ => Err(StepError::pause(format!(
                "[dossier] tika_url must be Tika 3 or 4, but its /version is {:.60}",
                String::from_utf8_lossy(&version).trim()
            ))),
        }
    }

    async fn convert(&self, body: Body, length: i64) -> StepResult<Option<String>> {
        let request = self
            .request(Method::PUT, self.route().await?)
            .await?
            .header(header::ACCEPT, "application/json")
            .header("X-Tika-OCRmaxFileSizeToOcr", "0")
            .header(header::CONTENT_LENGTH, length);
        let mut reply = send(request.body(body)).await?;
        match reply.status() {
            StatusCode::NO_CONTENT | StatusCode::UNSUPPORTED_MEDIA_TYPE => return Ok(None),
            StatusCode::UNPROCESSABLE_ENTITY => return Err(StepError::permanent(UNREADABLE)),
            _ => http::judge(&reply)?,
        }
        let body = http::body(&mut reply, TEXT_BYTES_MAX).await?;
        let reply: Reply =
            tokio::task::spawn_blocking(move || serde_json::from_slice(&body)).await??;
        if reply.write_limit_reached.is_some() {
            return Err(StepError::permanent(
                "it gave only the start of the text; raise the server's write limit, and retry",
            ));
        }
        if reply.exception.is_some() {
            return Err(StepError::permanent(UNREADABLE));
        }
        Ok(reply.content.filter(|text| !text.trim().is_empty()))
    }
}

/// Has it convert a line of plain text.
pub(crate) async fn probe(tika: &Tika) -> anyhow::Result<()> {
    const SAMPLE: &str = "A line of text.";
    let text = tika.convert(SAMPLE.into(), SAMPLE.len() as i64).await;
    let text = text.map_err(StepError::into_error)?.unwrap_or_default();
    anyhow::ensure!(
        text.contains(SAMPLE),
        "it gives no text for a text file; it needs its parsers"
    );
    Ok(())
}
