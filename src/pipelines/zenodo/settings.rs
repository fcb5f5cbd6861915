//! `[zenodo]` and `[neo4j]`

use std::time::Duration;

use chrono::{NaiveTime, Timelike};
use chrono_tz::Tz;
use serde::{Deserialize, Deserializer, de::Error};
use stepwell::Secret;
use url::Url;

use crate::pipelines::zenodo::formats::query::Query;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub query: Query,
    #[serde(deserialize_with = "base_url")]
    pub base_url: String,
    source: Option<String>,
    pub token: Option<Secret>,
    pub contact: Option<String>,
    schedule: bool,
    #[serde(deserialize_with = "time")]
    time: NaiveTime,
    #[serde(deserialize_with = "zone")]
    timezone: Tz,
    ping: Option<String>,
    #[serde(with = "humantime_serde")]
    pub overlap: Duration,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub recheck_per_night: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            query: Query::default(),
            base_url: "https://zenodo.org".into(),
            source: None,
            token: None,
            contact: None,
            schedule: true,
            time: const { NaiveTime::from_hms_opt(2, 0, 0).unwrap() },
            timezone: Tz::UTC,
            ping: None,
            overlap: Duration::from_secs(86_400),
            // Zenodo's own gateway gives up after about 30 s.
            timeout: Duration::from_secs(60),
            recheck_per_night: 500,
        }
    }
}

impl Settings {
    /// The repository's name, which the graph has as a `Source`.
    pub fn source(&self) -> String {
        if let Some(name) = self.source.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
            return name.into();
        }
        let url = Url::parse(&self.base_url).ok();
        match url.as_ref().and_then(Url::host_str).unwrap_or_default().trim_start_matches("www.") {
            "zenodo.org" => "Zenodo".into(),
            host => host.into(),
        }
    }

    /// The end of the machine file. Runs may overlap, so that a day in trouble holds up no other.
    pub fn schedule(&self) -> String {
        if !self.schedule {
            return String::new();
        }
        let minute = self.time.minute();
        let hour = self.time.hour();
        let zone = self.timezone.name();
        let ping = self
            .ping
            .as_deref()
            .map(|url| format!("ping = {}\n", toml::Value::from(url)))
            .unwrap_or_default();
        format!(
            "\n[[schedule]]\ncron = \"{minute} {hour} * * *\"\ntimezone = \"{zone}\"\nkey = \
             \"{{utc_yesterday}}\"\n\
             missed = \"all\"\noverlap = true\n{ping}"
        )
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GraphSettings {
    #[serde(deserialize_with = "bolt_uri")]
    pub uri: String,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub database: Option<String>,
}

fn url_with<'de, D: Deserializer<'de>>(
    text: D,
    schemes: &[&str],
    advice: &str,
) -> Result<String, D::Error> {
    let text = String::deserialize(text)?.trim().trim_end_matches('/').to_owned();
    // A password in it would show in messages.
    let is_plain = |url: &Url| {
        url.has_host()
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    match Url::parse(&text) {
        Ok(url) if schemes.contains(&url.scheme()) && is_plain(&url) => Ok(text),
        _ => Err(D::Error::custom(advice)),
    }
}

fn base_url<'de, D: Deserializer<'de>>(text: D) -> Result<String, D::Error> {
    let url = url_with(
        text,
        &["http", "https"],
        "write the site's address alone, as in \"https://zenodo.org\"",
    )?;
    Ok(url.trim_end_matches("/api/records").trim_end_matches("/api").into())
}

fn bolt_uri<'de, D: Deserializer<'de>>(text: D) -> Result<String, D::Error> {
    let schemes = ["bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc"];
    url_with(
        text,
        &schemes,
        "write a Bolt address with no user or password in it, as in \"bolt://localhost:7687\"",
    )
}

fn time<'de, D: Deserializer<'de>>(value: D) -> Result<NaiveTime, D::Error> {
    let text = toml::Value::deserialize(value)?.to_string();
    text.trim_matches('"')
        .parse()
        .map_err(|_| D::Error::custom(format!("{text} is not a time of day such as \"02:00\"")))
}

fn zone<'de, D: Deserializer<'de>>(text: D) -> Result<Tz, D::Error> {
    let name = String::deserialize(text)?;
    stepwell::machine::zone(&name)
        .map_err(|help| D::Error::custom(format!("there is no time zone \"{name}\"; {help}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_named_by_its_host_unless_it_is_zenodo_or_has_a_name() {
        for (settings, name) in [
            ("", "Zenodo"),
            ("base_url = 'https://Sandbox.Zenodo.org/api'", "sandbox.zenodo.org"),
            ("base_url = 'https://www.data.example:8443/'", "data.example"),
            ("base_url = 'https://data.example'\nsource = ' Field Data '", "Field Data"),
        ] {
            assert_eq!(toml::from_str::<Settings>(settings).unwrap().source(), name);
        }
    }
}
