//! An Archivematica Storage Service as a source. It copies into the processing folder itself.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::Path, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Method, Response, header};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use stepwell::{Mistake, StepError, StepResult, kit::http};
use url::Url;
use uuid::Uuid;

use super::{Entry, Location, Spot, Way};
use crate::pipelines::transfer::settings::ServiceSettings;

const REPLY_BYTES_MAX: usize = 32 << 20;
const LOCATIONS_MAX: usize = 10_000;

pub(crate) struct Service {
    settings: ServiceSettings,
    base: Url,
    pipeline: Uuid,
    client: http::Client,
}

#[derive(Deserialize)]
struct Described {
    uuid: Uuid,
    path: String,
    resource_uri: String,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Locations {
    meta: Value,
    objects: Vec<Described>,
}

#[derive(Deserialize)]
struct Browsed {
    entries: Vec<String>,
    directories: std::collections::HashSet<String>,
    #[serde(default)]
    properties: Value,
}

async fn read<T: DeserializeOwned>(mut reply: Response) -> StepResult<T> {
    let body = http::body(&mut reply, REPLY_BYTES_MAX)
        .await
        .map_err(|error| error.about("the Storage Service"))?;
    let refusal = |error: StepError| {
        error.about(format!(
            "the Storage Service said \"{:.300}\"",
            String::from_utf8_lossy(&body).trim()
        ))
    };
    if [401, 403].contains(&reply.status().as_u16()) {
        return Err(StepError::permanent(
            "the Storage Service refuses the user and api_key of [transfer.storage_service]",
        ));
    }
    http::judge(&reply).map_err(refusal)?;
    serde_json::from_slice(&body).map_err(|error| refusal(StepError::temporary(error)))
}

impl Service {
    pub fn new(settings: ServiceSettings, pipeline: Option<Uuid>) -> Result<Self, Mistake> {
        let base = format!(
            "{}/api/v2/",
            settings.url.trim().trim_end_matches('/').trim_end_matches("/api/v2")
        );
        let base = http::server_url("[transfer.storage_service] url", &base)?;
        let unnamed = || {
            Mistake::new(
                "[transfer] pipeline is missing; give the UUID that the Storage Service knows it \
                 by",
            )
        };
        Ok(Self {
            settings,
            base,
            pipeline: pipeline.ok_or_else(unnamed)?,
            client: http::Client::default(),
        })
    }

    async fn send(
        &self,
        route: &str,
        body: Option<Value>,
        timeout: Duration,
    ) -> StepResult<Response> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let key =
            format!("ApiKey {}:{}", self.settings.user, self.settings.api_key.expose_secret());
        let request = self.client.get().await?.request(method, self.base.join(route)?);
        let request = request.header(header::AUTHORIZATION, key).timeout(timeout);
        let sent = body.iter().fold(request, |request, body| request.json(body)).send().await;
        sent.map_err(|error| match error.is_timeout() && !error.is_connect() && body.is_some() {
            // Its copy may still be running, so another must not start by itself.
            true => StepError::permanent(format!(
                "the Storage Service did not finish its copy within {}",
                humantime::format_duration(timeout)
            )),
            false => StepError::from(error).about("the Storage Service"),
        })
    }

    async fn get<T: DeserializeOwned>(&self, route: &str) -> StepResult<T> {
        read(self.send(route, None, self.settings.quick_timeout).await?).await
    }

    async fn locations(&self, purpose: &str) -> StepResult<Vec<Described>> {
        let mut all = Vec::new();
        loop {
            let route = format!(
                "location/?pipeline__uuid={}&purpose={purpose}&offset={}",
                self.pipeline,
                all.len()
            );
            let page: Locations = self.get(&route).await?;
            let is_last =
                page.meta["next"].is_null() || page.objects.is_empty() || all.len() > LOCATIONS_MAX;
            all.extend(page.objects);
            if is_last {
                return Ok(all);
            }
        }
    }

    pub(super) async fn sources(&self) -> StepResult<Vec<Location>> {
        let location = |Described { uuid, path, resource_uri, description }| {
            let description =
                description.filter(|text: &String| !text.is_empty()).unwrap_or(path.clone());
            Location { uuid, description, path, way: Way::Service(resource_uri) }
        };
        Ok(self.locations("TS").await?.into_iter().map(location).collect())
    }

    pub(super) async fn default_source(&self) -> StepResult<Uuid> {
        let reply = self.send("location/default/TS", None, self.settings.quick_timeout).await?;
        let target = reply.headers().get(header::LOCATION).and_then(|target| target.to_str().ok());
        match target.and_then(|target| target.rsplit('/').find_map(|part| part.parse().ok())) {
            Some(uuid) => Ok(uuid),
            None if reply.status() == 404 => Err(StepError::permanent(
                "the Storage Service has no default source; give location_uuid:path",
            )),
            None => Ok(read::<Described>(reply).await?.uuid),
        }
    }

    pub(super) async fn browse(&self, spot: &Spot) -> StepResult<Vec<Entry>> {
        let path = BASE64_STANDARD
            .encode(Path::new(&spot.location.path).join(&spot.path).as_os_str().as_encoded_bytes());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("path", &path)
            .finish();
        let found: Browsed =
            self.get(&format!("location/{}/browse/?{query}", spot.location.uuid)).await?;
        let entry = |name: &String| {
            let is_folder = found.directories.contains(name);
            let size = found.properties[name]["size"].as_u64();
            Ok(Entry { name: OsString::from_vec(BASE64_STANDARD.decode(name)?), is_folder, size })
        };
        found.entries.iter().map(entry).collect()
    }

    /// `destination` is relative to the processing folder.
    pub async fn copy(
        &self,
        spot: &Spot,
        origin: &str,
        destination: &str,
        is_archive: bool,
    ) -> StepResult<()> {
        let source = spot
            .path
            .to_str()
            .ok_or_else(|| StepError::permanent("the Storage Service takes only UTF-8 paths"))?;
        let pipeline: Value = self.get(&format!("pipeline/{}/", self.pipeline)).await?;
        let none = || {
            StepError::permanent(
                "the Storage Service has no Currently Processing location for this pipeline",
            )
        };
        let processing = self.locations("CP").await?.into_iter().next().ok_or_else(none)?;
        let [source, destination] =
            [source.to_owned(), format!("{}/{destination}", processing.path.trim_end_matches('/'))]
                .map(|path| {
                    if is_archive { path } else { Path::new(&path).join(".").display().to_string() }
                });
        let files = json!([{ "source": source, "destination": destination }]);
        let body = json!({
            "origin_location": origin, "pipeline": pipeline["resource_uri"], "files": files
        });
        let reply = self
            .send(&format!("location/{}/", processing.uuid), Some(body), self.settings.copy_timeout)
            .await?;
        let answer: Value =
            read(reply).await.map_err(|error| error.about(format!("cannot copy {source}")))?;
        match answer["error"] {
            Value::Null | Value::Bool(false) => Ok(()),
            _ => Err(StepError::temporary(format!(
                "the Storage Service could not copy {source}: {:.300}",
                answer.to_string()
            ))),
        }
    }
}
