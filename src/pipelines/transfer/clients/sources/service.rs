//! An Archivematica Storage Service as a source. It copies into the processing folder itself.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::{Method, Response, StatusCode, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use stepwell::{Mistake, StepError, StepResult, kit::http};
use url::Url;
use uuid::Uuid;

use super::{Entry, Location, Spot, Way};
use crate::pipelines::transfer::{
    formats::{names::readable, tree::Listing},
    settings::ServiceSettings,
};

const REPLY_BYTES_MAX: usize = 32 << 20;
const LOCATIONS_MAX: usize = 10_000;
const BROWSES_AT_ONCE: usize = 4;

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
    directories: HashSet<String>,
    #[serde(default)]
    properties: Value,
}

impl From<Described> for Location {
    fn from(Described { uuid, path, resource_uri, description }: Described) -> Self {
        let description = description.filter(|text| !text.is_empty()).unwrap_or(path.clone());
        Self { uuid, description, path, way: Way::Service(resource_uri) }
    }
}

/// Its copy may still be running, so another must not start by itself.
fn unfinished(cause: impl std::fmt::Display) -> StepError {
    StepError::permanent(format!("{cause}; its copy may still be running, so let that end first"))
}

/// The service lists none of these.
fn is_unlisted(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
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
            "the user and api_key of [transfer.storage_service] are refused",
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
        let key = format!("ApiKey {}:{}", self.settings.user, self.settings.api_key.reveal()?);
        let request = self.client.get().await?.request(method, self.base.join(route)?);
        let request = request.header(header::AUTHORIZATION, key).timeout(timeout);
        let sent = body.iter().fold(request, |request, body| request.json(body)).send().await;
        sent.map_err(|error| match error.is_timeout() && !error.is_connect() && body.is_some() {
            true => unfinished(format!(
                "the Storage Service did not finish its copy within {}",
                humantime::format_duration(timeout)
            )),
            false => StepError::from(error).about("the Storage Service"),
        })
    }

    async fn get<T: DeserializeOwned>(&self, route: &str) -> StepResult<T> {
        read(self.send(route, None, self.settings.quick_timeout).await?).await
    }

    async fn locations(&self, purpose: &str) -> StepResult<Vec<Location>> {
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
            all.extend(page.objects.into_iter().map(Location::from));
            if is_last {
                return Ok(all);
            }
        }
    }

    pub(super) async fn sources(&self) -> StepResult<Vec<Location>> {
        self.locations("TS").await
    }

    /// The pipeline's URI, and its Currently Processing location.
    async fn processing(&self) -> StepResult<(Value, Location)> {
        let route = format!("pipeline/{}/", self.pipeline);
        let reply = self.send(&route, None, self.settings.quick_timeout).await?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Err(StepError::permanent(format!(
                "the Storage Service knows no pipeline {}; correct [transfer] pipeline",
                self.pipeline
            )));
        }
        let uri = read::<Value>(reply).await?["resource_uri"].take();
        let location = self.locations("CP").await?.into_iter().next().ok_or_else(|| {
            StepError::permanent(
                "the Storage Service has no Currently Processing location for this pipeline",
            )
        })?;
        Ok((uri, location))
    }

    /// Makes the calls that a transfer depends on, but for the copy. `ours` are the names in
    /// `folder`, the processing folder, which the service may have mounted under another path.
    pub async fn probe(&self, folder: &Path, ours: &[OsString]) -> StepResult<()> {
        let (_, processing) = self.processing().await?;
        let source = self.sources().await?.into_iter().next().ok_or_else(|| {
            StepError::permanent("it has no Transfer Source location for this pipeline")
        })?;
        self.list(&source, Path::new(""), self.settings.quick_timeout).await?;
        if Path::new(&processing.path) == folder {
            return Ok(());
        }
        let theirs = self.list(&processing, Path::new(""), self.settings.quick_timeout).await?;
        let is_seen = |name: &OsString| {
            is_unlisted(name) || theirs.iter().flatten().any(|entry| entry.name == *name)
        };
        if ours.iter().all(is_seen) {
            return Ok(());
        }
        Err(StepError::permanent(format!(
            "its Currently Processing location, {}, is not [transfer] processing, {}",
            processing.path,
            folder.display()
        )))
    }

    pub(super) async fn default_source(&self) -> StepResult<Uuid> {
        let reply = self.send("location/default/TS/", None, self.settings.quick_timeout).await?;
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
        let timeout = self.settings.quick_timeout;
        let entries = self.list(&spot.location, &spot.path, timeout).await?.ok_or_else(|| {
            StepError::permanent(format!(
                "the Storage Service cannot list \"{}\"; it may be a file, or hold a broken link \
                 or a name that is not UTF-8",
                readable(&spot.path)
            ))
        })?;
        if entries.is_empty() {
            self.look_up(spot, timeout).await?;
        }
        Ok(entries)
    }

    /// Refuses what is absent or leads out of its source, since the copy would give no cause for
    /// the first and go through with the second. Returns whether it is a folder, if that shows.
    pub async fn examine(&self, spot: &Spot) -> StepResult<Option<bool>> {
        // It counts the files in each folder that it lists, which can take long.
        let timeout = self.settings.copy_timeout;
        self.list(&spot.location, &spot.path, timeout).await?;
        self.look_up(spot, timeout).await
    }

    /// An absent folder is listed as an empty one, so only its parent tells.
    async fn look_up(&self, spot: &Spot, timeout: Duration) -> StepResult<Option<bool>> {
        let name = spot.path.file_name().filter(|name| !is_unlisted(name));
        let Some((parent, name)) = spot.path.parent().zip(name) else { return Ok(None) };
        let Some(entries) = self.list(&spot.location, parent, timeout).await? else {
            return Ok(None);
        };
        let entry = entries.iter().find(|entry| entry.name == name);
        Ok(Some(entry.ok_or_else(|| spot.missing())?.is_folder))
    }

    /// What the service lists below `spot`, and its copy lacks. It skips links without a word.
    pub async fn left_out(&self, spot: &Spot, copied: &Listing) -> StepResult<Vec<PathBuf>> {
        let files = copied.files.iter().map(|file| &file.path);
        let came: HashSet<_> = files.chain(&copied.folders).collect();
        let came = &came;
        let lacking = |folder: PathBuf| async move {
            let path = spot.path.join(&folder);
            let entries = self.list(&spot.location, &path, self.settings.copy_timeout).await?;
            let paths = entries.into_iter().flatten().map(|entry| folder.join(entry.name));
            StepResult::Ok(paths.filter(|path| !came.contains(path)).collect::<Vec<_>>())
        };
        let folders: Vec<_> = copied.folders.iter().cloned().map(lacking).collect();
        futures_util::stream::iter(folders).buffered(BROWSES_AT_ONCE).try_concat().await
    }

    /// `None` for what it fails on: a file, or a folder with a broken link or a name that is not
    /// UTF-8. It copies those well.
    async fn list(
        &self,
        location: &Location,
        path: &Path,
        timeout: Duration,
    ) -> StepResult<Option<Vec<Entry>>> {
        let whole: PathBuf = Path::new(&location.path).join(path).components().collect();
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("path", &BASE64_STANDARD.encode(whole.as_os_str().as_encoded_bytes()))
            .finish();
        let route = format!("location/{}/browse/?{query}", location.uuid);
        let reply = self.send(&route, None, timeout).await?;
        let found: Browsed = match reply.status() {
            StatusCode::BAD_REQUEST => return Err(super::leads_out(path)),
            StatusCode::INTERNAL_SERVER_ERROR => return Ok(None),
            _ => read(reply).await?,
        };
        let entry = |name: &String| {
            let is_folder = found.directories.contains(name);
            let size = found.properties[name]["size"].as_u64();
            Ok(Entry { name: OsString::from_vec(BASE64_STANDARD.decode(name)?), is_folder, size })
        };
        found.entries.iter().map(entry).collect::<StepResult<_>>().map(Some)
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
        let (pipeline, processing) = self.processing().await?;
        let [source, destination] =
            [source.to_owned(), format!("{}/{destination}", processing.path.trim_end_matches('/'))]
                .map(|path| {
                    if is_archive { path } else { Path::new(&path).join(".").display().to_string() }
                });
        let files = json!([{ "source": source, "destination": destination }]);
        let body = json!({ "origin_location": origin, "pipeline": pipeline, "files": files });
        let reply = self
            .send(&format!("location/{}/", processing.uuid), Some(body), self.settings.copy_timeout)
            .await?;
        match reply.status() {
            status @ (StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT) => {
                return Err(unfinished(format!("the Storage Service's proxy answered {status}")));
            }
            StatusCode::INTERNAL_SERVER_ERROR => {
                return Err(StepError::temporary(format!(
                    "the Storage Service could not copy {source}, and only its own log says why; \
                     its user must be in the group of [transfer] processing, to write there"
                )));
            }
            _ => {}
        }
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
