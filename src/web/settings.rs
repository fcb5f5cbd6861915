//! `[web]`

use std::net::IpAddr;

use axum::http::HeaderName;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use super::{Role, accounts::Grant};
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
    /// Single sign-on, through a proxy.
    pub sso: Option<Sso>,
}

/// `[web.sso]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sso {
    /// In which the proxy names the user.
    #[serde(deserialize_with = "header_name")]
    pub header: HeaderName,
    /// The proxy's addresses. From any other, the header counts for nothing.
    #[serde(deserialize_with = "networks")]
    from: Vec<IpNet>,
    /// For a user who comes for the first time. Without it, only those who were added get in.
    role: Option<Role>,
    #[serde(default)]
    reviews: Vec<String>,
    /// The proxy's page that signs a user out.
    pub sign_out: Option<String>,
}

impl Sso {
    pub fn trusts(&self, peer: IpAddr) -> bool {
        self.from.iter().any(|network| network.contains(&peer.to_canonical()))
    }

    pub fn first_grant(&self) -> Result<Option<Grant>, Mistake> {
        self.role.map(|role| Grant::new(role, self.reviews.clone())).transpose()
    }
}

impl WebSettings {
    pub(crate) const KEY_CHARS_MIN: usize = 32;

    pub fn of(settings: &Settings) -> Result<Self, Mistake> {
        let web: Self = settings.section("web")?;
        let grant = web.sso.as_ref().map(Sso::first_grant).transpose();
        grant.map_err(|mistake| Mistake::new(format!("[web.sso]: {mistake}")))?;
        Ok(web)
    }
}

impl Default for WebSettings {
    fn default() -> Self {
        Self {
            listen: WebAddress::default().listen,
            url: None,
            require_2fa: None,
            secret_key: None,
            sso: None,
        }
    }
}

fn header_name<'de, D: Deserializer<'de>>(text: D) -> Result<HeaderName, D::Error> {
    let advice = |_| D::Error::custom("write a header's name, such as \"X-Forwarded-Email\"");
    String::deserialize(text)?.parse().map_err(advice)
}

fn networks<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<IpNet>, D::Error> {
    let network =
        |text: &String| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok();
    let networks: Option<Vec<IpNet>> =
        Vec::<String>::deserialize(list)?.iter().map(network).collect();
    let is_narrow =
        |all: &Vec<IpNet>| !all.is_empty() && all.iter().all(|one| one.prefix_len() > 0);
    networks.filter(is_narrow).ok_or_else(|| {
        D::Error::custom("list the proxy's own addresses, such as [\"127.0.0.1\", \"10.0.3.0/24\"]")
    })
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
