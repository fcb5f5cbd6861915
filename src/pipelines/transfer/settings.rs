//! `[transfer]`

use std::{path::PathBuf, time::Duration};

use serde::Deserialize;
use stepwell::Secret;
use stepwell::kit::archive::CodePage;
use uuid::Uuid;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub sources: Vec<SourceSettings>,
    pub processing: PathBuf,
    pub store: String,
    pub backlog: bool,
    pub identifier: Option<String>,
    pub archive_encoding: Option<CodePage>,
    pub list_encoding: Option<CodePage>,
    pub pipeline: Option<Uuid>,
    #[serde(with = "humantime_serde")]
    pub stall: Duration,
    #[serde(with = "humantime_serde")]
    pub settle: Duration,
    pub storage_service: Option<ServiceSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            processing: "processing".into(),
            store: "packages".into(),
            backlog: false,
            identifier: None,
            archive_encoding: None,
            list_encoding: None,
            pipeline: None,
            stall: Duration::from_secs(600),
            settle: Duration::from_secs(10),
            storage_service: None,
        }
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a source is a path, or { path = \"…\", uuid = \"…\" }"
)]
pub(super) enum SourceSettings {
    Path(String),
    Full { path: String, uuid: Option<Uuid>, description: Option<String> },
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ServiceSettings {
    pub url: String,
    pub user: String,
    pub api_key: Secret,
    #[serde(default = "copy_timeout", with = "humantime_serde")]
    pub copy_timeout: Duration,
    #[serde(default = "quick_timeout", with = "humantime_serde")]
    pub quick_timeout: Duration,
}

fn copy_timeout() -> Duration {
    Duration::from_secs(86_400)
}

fn quick_timeout() -> Duration {
    Duration::from_secs(5)
}
