//! The part of `[web]` that a worker needs too.

use std::net::Ipv4Addr;

use serde::Deserialize;
use url::Url;

use super::{Address, Settings};

/// Where `stepwell serve` is reached.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub(crate) struct WebAddress {
    pub url: Option<Url>,
    pub listen: Address,
}

impl Default for WebAddress {
    fn default() -> Self {
        Self { url: None, listen: Address((Ipv4Addr::LOCALHOST, 8080).into()) }
    }
}

impl WebAddress {
    /// The console reports any mistake in the section.
    pub fn of(settings: &Settings) -> Self {
        settings.section("web").unwrap_or_default()
    }

    /// As other programs reach it, with a slash at its end.
    pub fn base(&self) -> String {
        let Address(address) = self.listen;
        match &self.url {
            Some(url) => url.to_string(),
            None if address.ip().is_unspecified() => {
                let host = nix::unistd::gethostname().unwrap_or_default();
                format!("http://{}:{}/", host.to_string_lossy(), address.port())
            }
            None => format!("http://{address}/"),
        }
    }
}
