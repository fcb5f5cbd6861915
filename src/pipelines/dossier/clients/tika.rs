//! A Tika server, for the formats that have no handler here.

use std::time::Duration;

use reqwest::{Body, StatusCode, header};
use serde::Deserialize;
use stepwell::{Mistake, StepError, StepResult, kit::http};
use url::Url;

use crate::pipelines::dossier::formats::media::TEXT_BYTES_MAX;

const TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct Tika {
    url: Url,
    client: http::Client,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "X-TIKA:content")]
    content: Option<String>,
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
        let request = self
            .client
            .get()
            .await?
            .put(format!("{}/tika/text", self.url.as_str().trim_end_matches('/')));
        let request = request
            .header(header::ACCEPT, "application/json")
            .header("X-Tika-OCRmaxFileSizeToOcr", "0");
        let request = request.header(header::CONTENT_LENGTH, length).body(body).timeout(TIMEOUT);
        let mut reply = request
            .send()
            .await
            .map_err(|error| StepError::from(error.without_url()).about("Tika"))?;
        match reply.status() {
            StatusCode::NO_CONTENT | StatusCode::UNSUPPORTED_MEDIA_TYPE => return Ok(None),
            StatusCode::UNPROCESSABLE_ENTITY => {
                return Err(StepError::permanent(
                    "Tika cannot read it; it may be damaged, or have a password",
                ));
            }
            _ => http::judge(&reply).map_err(|error| error.about("Tika"))?,
        }
        let body =
            http::body(&mut reply, TEXT_BYTES_MAX).await.map_err(|error| error.about("Tika"))?;
        let reply: Reply =
            tokio::task::spawn_blocking(move || serde_json::from_slice(&body)).await??;
        Ok(reply.content.filter(|text| !text.trim().is_empty()))
    }
}

pub(crate) async fn probe(tika: &Tika) -> anyhow::Result<()> {
    let request =
        tika.client.get().await?.get(format!("{}/tika", tika.url.as_str().trim_end_matches('/')));
    Ok(request
        .send()
        .await
        .and_then(|reply| reply.error_for_status())
        .map(drop)
        .map_err(reqwest::Error::without_url)?)
}
