//! `[transfer]`

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::Deserialize;
use stepwell::{
    Mistake, Secret,
    kit::{archive::CodePage, encoding::Encoding},
};
use uuid::Uuid;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub sources: Vec<SourceSettings>,
    pub processing: PathBuf,
    pub store: String,
    pub second_store: Option<String>,
    pub check_at: String,
    #[serde(with = "humantime_serde")]
    pub check_every: Duration,
    backlog: bool,
    configurations: BTreeMap<String, Configuration>,
    pub identifier: Option<String>,
    pub scanner: Option<String>,
    pub encoding: Encoding,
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
            second_store: None,
            check_at: "0 3 * * *".into(),
            check_every: Duration::from_secs(90 * 86_400),
            backlog: false,
            configurations: BTreeMap::new(),
            identifier: None,
            scanner: None,
            encoding: Encoding::default(),
            archive_encoding: None,
            list_encoding: None,
            pipeline: None,
            stall: Duration::from_secs(600),
            settle: Duration::from_secs(10),
            storage_service: None,
        }
    }
}

pub(super) const DEFAULT: &str = "default";
const AUTOMATED: &str = "automated";

/// `[transfer.configurations.NAME]`
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Configuration {
    pub backlog: bool,
    pub scan: bool,
    pub identify: bool,
}

impl Default for Configuration {
    fn default() -> Self {
        Self { backlog: false, scan: true, identify: true }
    }
}

impl Settings {
    pub fn configuration_names(&self) -> Vec<&str> {
        let own = self.configurations.keys().map(String::as_str);
        std::collections::BTreeSet::from_iter(own.chain([AUTOMATED, DEFAULT])).into_iter().collect()
    }

    /// With no name, the default one.
    pub fn configuration(&self, name: &str) -> Result<Configuration, Mistake> {
        let name = if name.is_empty() { DEFAULT } else { name };
        match (self.configurations.get(name), name) {
            (Some(own), _) => Ok(*own),
            (None, DEFAULT) => {
                Ok(Configuration { backlog: self.backlog, ..Configuration::default() })
            }
            (None, AUTOMATED) => Ok(Configuration::default()),
            _ => {
                Err(Mistake::unknown("processing configuration", name, self.configuration_names()))
            }
        }
    }

    /// For the machine that goes round the packages.
    pub fn schedule(&self) -> String {
        match self.check_at.trim() {
            "never" => String::new(),
            cron => format!("\n[[schedule]]\ncron = {}\n", toml::Value::from(cron)),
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
