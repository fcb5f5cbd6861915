//! `[web]`

use std::{
    net::{Ipv4Addr, SocketAddr},
    str::FromStr,
};

use secrecy::SecretString;
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

/// How `stepwell serve` is reached.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WebSettings {
    /// Where it listens.
    pub listen: Address,
    /// The address that browsers use, where a proxy stands in front.
    #[serde(deserialize_with = "origin")]
    pub url: Option<Url>,
    /// Whether every user must have a second factor. By default they must if other hosts can reach it.
    pub require_2fa: Option<bool>,
    /// Encrypts the second factors. Without it, a file in `data_dir` does.
    #[serde(deserialize_with = "long_key")]
    pub secret_key: Option<SecretString>,
}

impl WebSettings {
    pub(crate) const KEY_CHARS_MIN: usize = 32;
}

impl Default for WebSettings {
    fn default() -> Self {
        Self { listen: Address((Ipv4Addr::LOCALHOST, 8080).into()), url: None, require_2fa: None, secret_key: None }
    }
}

fn long_key<'de, D: Deserializer<'de>>(text: D) -> Result<Option<SecretString>, D::Error> {
    let key = Some(String::deserialize(text)?).filter(|key| key.trim().len() >= WebSettings::KEY_CHARS_MIN);
    let advice = format!(
        "the key needs at least {} random characters; make one with: openssl rand -hex 32",
        WebSettings::KEY_CHARS_MIN
    );
    key.map(|key| Some(key.into())).ok_or_else(|| D::Error::custom(advice))
}

fn origin<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Url>, D::Error> {
    let is_origin =
        |url: &Url| url.as_str() == url.origin().ascii_serialization() + "/" && url.scheme().starts_with("http");
    let url = Url::parse(&String::deserialize(text)?).ok().filter(is_origin);
    url.map(Some).ok_or_else(|| {
        D::Error::custom("write a scheme and a host with no path, as in \"https://stepwell.example.org\"")
    })
}

/// Somewhere to listen: an IP address and a port, or a port alone for loopback.
#[derive(Debug, Clone, Copy)]
pub struct Address(pub SocketAddr);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let on_loopback =
            text.trim().trim_start_matches("localhost:").parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
        let advice =
            "write a port, or an IP address and a port, as in 127.0.0.1:8080; 0.0.0.0:8080 is open to other hosts";
        on_loopback.or_else(|_| text.trim().parse()).map(Self).map_err(|_| advice)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(value)?;
        value.as_str().map_or(value.to_string(), Into::into).parse().map_err(D::Error::custom)
    }
}
