//! Where a server listens.

use std::{
    net::{Ipv4Addr, SocketAddr},
    str::FromStr,
};

use serde::{Deserialize, Deserializer, de::Error};

/// Somewhere to listen: an IP address and a port, or a port alone for loopback.
#[derive(Debug, Clone, Copy)]
pub struct Address(pub SocketAddr);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let on_loopback = text
            .trim()
            .trim_start_matches("localhost:")
            .parse()
            .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
        let advice = "write a port, or an IP address and a port, as in 127.0.0.1:8080; \
            0.0.0.0:8080 is open to other hosts";
        on_loopback.or_else(|_| text.trim().parse()).map(Self).map_err(|_| advice)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(value)?;
        value.as_str().map_or(value.to_string(), Into::into).parse().map_err(D::Error::custom)
    }
}
