//! `stepwell.toml`, and the environment variables that override it.

mod address;
mod layers;
mod secret;
mod web;

use std::{
    collections::BTreeMap,
    num::NonZeroU16,
    path::{Path, PathBuf},
    time::Duration,
};

use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};

use crate::engine::{
    machine::{Period, Rate},
    mistake::Mistake,
};
pub use address::Address;
use layers::Layers;
pub use secret::Secret;
pub(crate) use web::WebAddress;

const FILE_DEFAULT: &str = "stepwell.toml";
const SECTIONS: [&str; 6] = ["database", "worker", "python", "log", "permits", "alerts"];
const TOP_KEYS: [&str; 2] = ["data_dir", "machines_dir"];

/// The engine's settings. A pipeline's own section is read with [`Settings::section`].
#[non_exhaustive]
pub struct Settings {
    /// The settings file's folder. Relative paths start there, and so do `run` steps.
    pub base_dir: PathBuf,
    /// Holds the private database and the workers' file caches.
    pub data_dir: PathBuf,
    /// Holds the user's machine files.
    pub machines_dir: PathBuf,
    /// `[database]`
    pub database: DatabaseSettings,
    /// `[worker]`
    pub worker: WorkerSettings,
    /// `[python]`
    pub python: PythonSettings,
    /// `[log]`
    pub log: LogSettings,
    /// `[permits]`: rate limits by name, shared by all workers.
    pub permits: BTreeMap<String, Rate>,
    /// `[alerts]`
    pub alerts: AlertSettings,
    layers: Layers,
}

/// Which server to use.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DatabaseSettings {
    /// Without one, Stepwell runs a private Postgres in `data_dir`.
    pub url: Option<Secret>,
    /// Refuses to run without `url`, as a service should.
    pub require_url: bool,
}

/// How a worker runs.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WorkerSettings {
    /// How many steps execute at once.
    pub concurrency: NonZeroU16,
    /// What this host has for the steps that name it in `needs`.
    pub has: Vec<String>,
    /// How long running steps get to finish at shutdown.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    /// How many steps may hold a transaction at once. The default is 16, or 4 behind a pooler.
    pub transactions: Option<NonZeroU16>,
    /// How long the worker's loop may stand still before it gives up its items.
    #[serde(deserialize_with = "period")]
    pub stuck_after: Duration,
    /// How many megabytes the file cache keeps beyond the files in use.
    pub cache_mb: u32,
    /// Where `stepwell worker` answers `/metrics`, `/healthz` and `/readyz`.
    pub metrics: Option<Address>,
}

impl Default for WorkerSettings {
    fn default() -> Self {
        Self {
            concurrency: const { NonZeroU16::new(16).unwrap() },
            has: Vec::new(),
            // Docker kills a container ten seconds after asking it to stop.
            grace: Duration::from_secs(8),
            transactions: None,
            stuck_after: Duration::from_secs(60),
            cache_mb: 4096,
            metrics: None,
        }
    }
}

/// What `python` steps run in.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PythonSettings {
    /// A path, or a name on the `PATH`. The default is that of a `.venv` beside the settings, and
    /// else `python3`.
    pub interpreter: Option<String>,
}

/// Who hears of trouble, and when.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AlertSettings {
    /// A URL that is sent each message as JSON.
    pub webhook: Option<SecretString>,
    /// A program and its arguments. It gets each message as text on its standard input.
    pub command: Vec<String>,
    /// Environment variables that `command` gets although they would be withheld as secrets.
    pub pass_env: Vec<String>,
    /// How long new trouble is left to gather into one message.
    #[serde(deserialize_with = "period")]
    pub gather: Duration,
    /// How long until trouble that lasts is told again.
    #[serde(deserialize_with = "period")]
    pub remind: Duration,
    /// How long an item may wait before that is trouble.
    #[serde(deserialize_with = "period")]
    pub long_wait: Duration,
    /// Who else hears of one machine, by its name.
    pub machines: BTreeMap<String, MachineAlerts>,
}

/// `[alerts.machines.NAME]`
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MachineAlerts {
    /// As under `[alerts]`.
    pub webhook: Option<SecretString>,
    /// As under `[alerts]`.
    pub command: Vec<String>,
}

impl AlertSettings {
    pub(crate) fn webhooks(&self) -> impl Iterator<Item = &str> {
        let of_machines = self.machines.values().flat_map(|own| &own.webhook);
        self.webhook.iter().chain(of_machines).map(secrecy::ExposeSecret::expose_secret)
    }
}

impl Default for AlertSettings {
    fn default() -> Self {
        let day = Duration::from_secs(86_400);
        Self {
            webhook: None,
            command: Vec::new(),
            pass_env: Vec::new(),
            gather: Duration::from_secs(60),
            remind: day,
            long_wait: day,
            machines: BTreeMap::new(),
        }
    }
}

fn period<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Duration, D::Error> {
    Ok(Period::deserialize(text)?.0)
}

/// What goes to standard error.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LogSettings {
    /// Text or JSON.
    pub format: LogFormat,
    /// A level such as `debug`, or a `tracing` filter.
    pub level: Option<String>,
}

/// How log lines are written.
#[derive(Default, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// For people.
    #[default]
    Text,
    /// One object a line.
    Json,
}

impl Settings {
    /// Reads `file`, or else `./stepwell.toml` if there is one, under the process's environment.
    pub fn load(file: Option<&Path>) -> Result<Self, Mistake> {
        let path = file.unwrap_or(Path::new(FILE_DEFAULT));
        let text = match fs_err::read_to_string(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && file.is_none() => {
                String::new()
            }
            other => other.map_err(|error| Mistake::new(error.to_string()))?,
        };
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::parse(path, &text, variables)
    }

    /// Reads `text` as if it were the file at `path`, under these environment `variables` alone.
    pub fn parse(
        path: &Path,
        text: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Mistake> {
        let absolute = std::path::absolute(path)
            .map_err(|error| Mistake::new(format!("cannot locate {}: {error}", path.display())))?;
        let base_dir = absolute.parent().unwrap_or(&absolute).to_owned();
        let layers = Layers::new(path.display().to_string(), text.into(), variables);
        let folder = |key, default: &str| -> Result<PathBuf, Mistake> {
            Ok(base_dir.join(layers.top(key)?.unwrap_or(default.into())))
        };
        Ok(Self {
            data_dir: folder("data_dir", ".stepwell")?,
            machines_dir: folder("machines_dir", "state_machines")?,
            database: layers.section("database")?,
            worker: layers.section("worker")?,
            python: layers.section("python")?,
            log: layers.section("log")?,
            permits: layers.section("permits")?,
            alerts: layers.section("alerts")?,
            base_dir,
            layers,
        })
    }

    /// The section `[name]`, with `STEPWELL_<NAME>__<KEY>` laid over it.
    pub fn section<T: DeserializeOwned>(&self, name: &str) -> Result<T, Mistake> {
        self.layers.section(name)
    }

    /// Like [`Self::section`], but `None` if neither the file nor the environment mentions it.
    pub fn section_if_given<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Mistake> {
        self.layers.mentions(name)?.then(|| self.section(name)).transpose()
    }

    pub(crate) fn mentions(&self, section: &str) -> bool {
        self.layers.mentions(section).unwrap_or(true)
    }

    pub(crate) fn refuse_unknown(&self, pipelines: &[&str]) -> Result<(), Mistake> {
        self.layers.refuse_unknown(&[&SECTIONS, &TOP_KEYS[..], pipelines].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Settings::parse(Path::new("/site/stepwell.toml"), text, variables)
            .and_then(|settings| settings.refuse_unknown(&[]).map(|()| settings))
            .map_err(|mistake| mistake.to_string())
    }

    #[test]
    fn the_environment_overrides_the_file() {
        let variables = [
            ("STEPWELL_WORKER__CONCURRENCY", "3"),
            ("DATABASE_URL", "42"),
            ("STEPWELL_DATA_DIR", "d"),
        ];
        let settings =
            parse("[worker]\nconcurrency = 9\ngrace = '1s'\n[database]\nurl = 'x'", &variables)
                .unwrap();
        assert_eq!(settings.worker.concurrency.get(), 3);
        assert_eq!(settings.worker.grace, Duration::from_secs(1));
        assert_eq!(settings.database.url.unwrap().reveal().unwrap(), "42");
        assert_eq!(settings.data_dir, Path::new("/site/d"));
    }

    #[test]
    fn mistakes_name_their_line_or_variable() {
        let message = |text, variables| parse(text, variables).err().unwrap();
        assert_eq!(
            message("[worker]\n\nconcurency = 3", &[]),
            "/site/stepwell.toml:3: unknown key `concurency`; did you mean `concurrency`?"
        );
        assert!(
            message("[databse]", &[])
                .ends_with(":1: unknown key `databse`; did you mean `database`?")
        );
        assert!(
            message("", &[("STEPWELL_WORKER__CONCURRENCY", "0")])
                .starts_with("STEPWELL_WORKER__CONCURRENCY: ")
        );
        assert!(
            message("", &[("STEPWELL_DATABSE__URL", "x")]).contains("did you mean `database`?")
        );
    }

    #[test]
    fn a_mistake_never_quotes_a_secret() {
        for text in
            ["[database]\nurl = postgres://me:hunter2@db", "database = 'postgres://me:hunter2@db'"]
        {
            let message = parse(text, &[]).err().unwrap();
            assert!(
                message.contains("stepwell.toml:") && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
