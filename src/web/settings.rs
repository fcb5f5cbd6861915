//! `[web]`

use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use crate::{
    Mistake, Secret, Settings,
    engine::settings::{Address, WebAddress},
};

/// How `stepwell serve` is reached.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WebSettings {
    /// Where it listens.
    pub listen: Address,
    /// The address that browsers use, where a proxy stands in front.
    #[serde(deserialize_with = "origin")]
    pub url: Option<Url>,
    /// Whether every user must have a second factor. By default they must if other hosts can reach
    /// it.
    pub require_2fa: Option<bool>,
    /// Encrypts the second factors. Without it, a file in `data_dir` does.
    #[serde(deserialize_with = "long_key")]
    pub secret_key: Option<Secret>,
}

impl WebSettings {
    pub(crate) const KEY_CHARS_MIN: usize = 32;

    pub fn of(settings: &Settings) -> Result<Self, Mistake> {
        settings.section("web")
    }
}

impl Default for WebSettings {
    fn default() -> Self {
        Self {
            listen: WebAddress::default().listen,
            url: None,
            require_2fa: None,
            secret_key: None,
        }
    }
}

fn long_key<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Secret>, D::Error> {
    let key = Some(Secret::deserialize(text)?)
        .filter(|key| !key.reveal().is_ok_and(|key| key.trim().len() < WebSettings::KEY_CHARS_MIN));
    let advice = format!(
        "the key needs at least {} random characters; make one with: openssl rand -hex 32",
        WebSettings::KEY_CHARS_MIN
    );
    key.map(Some).ok_or_else(|| D::Error::custom(advice))
}

fn origin<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Url>, D::Error> {
    let is_origin = |url: &Url| {
        url.as_str() == url.origin().ascii_serialization() + "/" && url.scheme().starts_with("http")
    };
    let url = Url::parse(&String::deserialize(text)?).ok().filter(is_origin);
    url.map(Some).ok_or_else(|| {
        D::Error::custom(
            "write a scheme and a host with no path, as in \"https://stepwell.example.org\"",
        )
    })
}
