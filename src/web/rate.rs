//! Limits on how often one sender may ask.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::request::Parts,
};
use tokio::time::Instant;

use super::{Problem, Result, proxy};

/// Counts requests by a name, such as their [`Sender`], and starts afresh after each window.
pub struct RateLimit {
    most: u32,
    window: Duration,
    tally: Mutex<Tally>,
}

struct Tally {
    since: Instant,
    counts: HashMap<String, u32>,
}

impl RateLimit {
    /// Each name may have `most` requests in a window.
    pub fn new(most: u32, window: Duration) -> Self {
        let tally = Mutex::new(Tally { since: Instant::now(), counts: HashMap::new() });
        Self { most, window, tally }
    }

    /// Whether this name has had its share.
    pub fn is_spent(&self, name: &str) -> bool {
        self.tally().counts.get(name) >= Some(&self.most)
    }

    /// Counts a request, and says whether it was within the limit.
    pub fn take(&self, name: &str) -> bool {
        let mut tally = self.tally();
        let count = tally.counts.entry(name.into()).or_default();
        *count = count.saturating_add(1);
        *count <= self.most
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        if tally.since.elapsed() > self.window {
            *tally = Tally { since: Instant::now(), counts: HashMap::new() };
        }
        tally
    }
}

/// Take it as an argument, to know where a stranger's request comes from. A peer on this host or in
/// a private network may be a proxy, so its `X-Forwarded-For` counts. Of an IPv6 address this is
/// the network, since one household has all of that.
pub struct Sender(pub IpAddr);

impl<S: Send + Sync> FromRequestParts<S> for Sender {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let peer = ConnectInfo::<SocketAddr>::from_request_parts(parts, state).await?;
        let peer = peer.ip().to_canonical();
        let is_near = match peer {
            IpAddr::V4(peer) => peer.is_loopback() || peer.is_private(),
            IpAddr::V6(peer) => peer.is_loopback() || peer.is_unique_local(),
        };
        let sender = proxy::forwarded_for(&parts.headers).filter(|_| is_near).unwrap_or(peer);
        Ok(Self(match sender.to_canonical() {
            IpAddr::V6(sender) => Ipv6Addr::from_bits(sender.to_bits() >> 64 << 64).into(),
            sender => sender,
        }))
    }
}
