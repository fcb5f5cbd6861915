//! A machine file as it is written, with the place of everything that a check may point at.

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;
use toml::Spanned;

use super::{HttpCall, Missed, Rate};

pub(super) type Name = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MachineFile {
    pub name: Name,
    pub description: Option<String>,
    pub title: Option<Spanned<Vec<String>>>,
    pub finals: Option<Spanned<Vec<Name>>>,
    pub failed_holds_group: Option<bool>,
    pub keep: Option<Period>,
    pub on_cancel: Option<Name>,
    #[serde(default)]
    pub alert_on: Vec<Name>,
    #[serde(default)]
    pub step: Vec<StepFile>,
    #[serde(default)]
    pub schedule: Vec<ScheduleFile>,
    #[serde(default)]
    pub watch: Vec<WatchFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WatchFile {
    pub path: Spanned<String>,
    pub pattern: Option<Spanned<OneOrMore>>,
    pub settle: Option<Period>,
    #[serde(default)]
    pub env: BTreeMap<Name, toml::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScheduleFile {
    pub name: Option<Name>,
    pub cron: Spanned<String>,
    pub timezone: Option<Spanned<String>>,
    #[serde(default)]
    pub missed: Missed,
    pub key: Option<Spanned<String>>,
    #[serde(default)]
    pub env: toml::Table,
    #[serde(default)]
    pub overlap: bool,
    pub ping: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StepFile {
    pub name: Name,
    pub run: Option<Spanned<toml::Value>>,
    pub resident: Option<Spanned<bool>>,
    pub python: Option<Spanned<String>>,
    pub batch: Option<Spanned<usize>>,
    pub processes: Option<Spanned<u16>>,
    pub pass_env: Option<Spanned<Vec<String>>>,
    pub sql: Option<Spanned<String>>,
    pub http: Option<Spanned<HttpCall>>,
    pub answer: Option<Spanned<bool>>,
    pub approval: Option<Spanned<Vec<String>>>,
    pub question: Option<Spanned<String>>,
    pub show: Option<Spanned<Vec<String>>>,
    pub edit: Option<Spanned<Vec<String>>>,
    pub action: Option<Name>,
    pub with: Option<Spanned<toml::Table>>,
    #[serde(default)]
    pub branch: Vec<StepFile>,
    pub callback: Option<Name>,
    #[serde(default)]
    pub input: Vec<Name>,
    pub retries: Option<u32>,
    pub timeout: Option<Period>,
    pub backoff: Option<Period>,
    pub concurrency: Option<Spanned<i32>>,
    pub rate: Option<Rate>,
    pub permit: Option<Name>,
    #[serde(default)]
    pub needs: Vec<Name>,
    #[serde(default)]
    pub on: BTreeMap<Name, Name>,
    pub next: Option<Name>,
    pub on_failure: Option<Name>,
    pub on_child_failure: Option<Name>,
    pub deadline: Option<Period>,
    pub on_deadline: Option<Name>,
    pub renamed_from: Option<Spanned<OneOrMore>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "write a name or a list of names")]
pub(super) enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::More(names) => names,
        }
    }
}

/// A length of time that is neither zero nor too long to add to a date.
#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "toml::Value")]
pub(crate) struct Period(pub Duration);

impl TryFrom<toml::Value> for Period {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        // In capitals, "10M" would be read as ten months.
        let text = value.as_str().map(str::to_lowercase).unwrap_or_default();
        match humantime::parse_duration(&text) {
            Ok(period) if !period.is_zero() && period.as_secs() <= 100 * 366 * 86_400 => {
                Ok(Self(period))
            }
            _ => Err(format!(
                "{value} is not a length of time up to 100 years; write one such as \"30s\", \
                 \"10m\", \"2h\" or \"7d\""
            )),
        }
    }
}
