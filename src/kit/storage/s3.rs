//! `[s3]`, and one client for each bucket.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::TryStreamExt;
use object_store::{
    ClientOptions, Error, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Access, Object, Place, RETRY_AFTER, SILENCE_MAX};
use crate::{Secret, StepError, StepResult, engine::tls};

/// How S3 is reached. The usual `AWS_*` variables fill in what is left out.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct S3Settings {
    /// For a store other than Amazon's.
    pub endpoint: Option<String>,
    /// The default is `us-east-1`.
    pub region: Option<String>,
    /// The key's id.
    pub access_key_id: Option<Secret>,
    /// The key.
    pub secret_access_key: Option<Secret>,
    /// With no key: ask the host's cloud for its role's credentials.
    pub instance_role: bool,
    /// With no key: sign nothing, for a public bucket.
    pub anonymous: bool,
}

pub(super) struct Buckets {
    settings: S3Settings,
    clients: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

impl Buckets {
    pub fn new(settings: S3Settings) -> Self {
        Self { settings, clients: Mutex::default() }
    }

    pub async fn get(&self, bucket: &str) -> StepResult<Arc<dyn ObjectStore>> {
        let mut clients = self.clients.lock().await;
        if let Some(client) = clients.get(bucket) {
            return Ok(client.clone());
        }
        let settings = self.settings.clone();
        let name = bucket.to_owned();
        let client = tokio::task::spawn_blocking(move || connect(settings, &name)).await??;
        Ok(clients.entry(bucket.into()).or_insert(client).clone())
    }

    /// Lists and reads a file, and begins an upload, which it gives up. So it leaves nothing, even
    /// in a bucket that keeps every version.
    pub async fn probe(self: Arc<Self>, place: Place, access: Access) -> StepResult<()> {
        let Place::S3 { bucket, key } = &place else { return Ok(()) };
        let client = self.get(bucket).await?;
        let needing = |right| move |error| failure(error).about(right);
        let first = client.list(Some(key)).try_next().await.map_err(needing("s3:ListBucket"))?;
        if let Some(file) = first {
            client.head(&file.location).await.map_err(needing("s3:GetObject"))?;
        }
        if access == Access::Write {
            let begun = client.put_multipart(&key.clone().join("doctor")).await;
            let mut upload = begun.map_err(needing("s3:PutObject"))?;
            upload.abort().await.map_err(needing("s3:AbortMultipartUpload"))?;
        }
        Ok(())
    }
}

fn connect(settings: S3Settings, bucket: &str) -> StepResult<Arc<dyn ObjectStore>> {
    tls::install_provider();
    let given = [
        (AmazonS3ConfigKey::Endpoint, settings.endpoint),
        (AmazonS3ConfigKey::Region, settings.region),
        (
            AmazonS3ConfigKey::AccessKeyId,
            settings.access_key_id.as_ref().map(Secret::reveal).transpose()?,
        ),
        (
            AmazonS3ConfigKey::SecretAccessKey,
            settings.secret_access_key.as_ref().map(Secret::reveal).transpose()?,
        ),
    ];
    let builder = given.into_iter().filter_map(|(key, value)| Some((key, value?)));
    let builder = builder
        .fold(AmazonS3Builder::from_env(), |builder, (key, value)| builder.with_config(key, value));
    // Left to itself, the client would look for a metadata service, slowly and unasked.
    if builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_none()
        && !settings.instance_role
        && !settings.anonymous
    {
        return Err(StepError::pause(
            "S3 has no credentials; under [s3], set access_key_id and secret_access_key, \
             or instance_role, or anonymous",
        ));
    }
    // The default timeout is for a whole download, however large.
    let options = ClientOptions::new()
        .with_allow_http(true)
        .with_timeout_disabled()
        .with_read_timeout(SILENCE_MAX);
    let retries = RetryConfig {
        max_retries: 5,
        retry_timeout: Duration::from_secs(86_400),
        ..RetryConfig::default()
    };
    let builder = builder
        .with_bucket_name(bucket)
        .with_skip_signature(settings.anonymous)
        .with_client_options(options)
        .with_retry(retries);
    Ok(Arc::new(builder.build().map_err(|error| StepError::pause(format!("[s3]: {error}")))?))
}

pub(super) fn object(name: String, found: ObjectMeta) -> Object {
    let version = found.e_tag.unwrap_or_else(|| found.last_modified.to_rfc3339());
    let version = format!("{} {}", version.trim_matches('"'), found.size);
    Object {
        is_plain: true,
        name,
        size: Some(found.size),
        version: Some(version),
        modified: Some(found.last_modified.into()),
    }
}

pub(super) fn failed(place: &Place, error: Error) -> StepError {
    failure(error).about(place)
}

fn failure(error: Error) -> StepError {
    let text = error.to_string();
    let is_denied = matches!(error, Error::PermissionDenied { .. } | Error::Unauthenticated { .. })
        || text.contains("403 Forbidden");
    match error {
        _ if is_denied => StepError::retry_after(
            RETRY_AFTER,
            "S3 refused access; check the credentials under [s3], and their rights",
        ),
        _ if text.contains("NoSuchBucket") => StepError::temporary("there is no such bucket"),
        Error::NotFound { .. } => StepError::temporary("there is no file there"),
        _ => StepError::retry_after(RETRY_AFTER, format!("{text:.600}")),
    }
}
