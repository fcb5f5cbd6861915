//! Any number of checksums in one pass over a stream.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, Read, Write},
};

use bytes::Bytes;
use digest::DynDigest;
use futures_util::Stream;
use serde::{Deserialize, Serialize};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::Cancelled;
use crate::CancellationToken;

const BUFFER_BYTES: usize = 128 << 10;

/// A checksum algorithm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Lower-case hex, by algorithm.
pub type Checksums = BTreeMap<Algorithm, String>;

impl Algorithm {
    /// Reads `sha256`, `SHA-256` and the like.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace(['-', '_'], "");
        let all = [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];
        all.into_iter().find(|algorithm| algorithm.to_string() == name)
    }

    /// How many hex digits its checksums have.
    pub fn hex_length(self) -> usize {
        self.hasher().hex().len()
    }

    fn hasher(self) -> Hasher {
        Hasher::Sha(match self {
            Self::Md5 => return Hasher::Md5(fast_md5::Md5::new()),
            Self::Sha1 => Box::new(sha1::Sha1::default()),
            Self::Sha224 => Box::new(sha2::Sha224::default()),
            Self::Sha256 => Box::new(sha2::Sha256::default()),
            Self::Sha384 => Box::new(sha2::Sha384::default()),
            Self::Sha512 => Box::new(sha2::Sha512::default()),
        })
    }
}

/// MD5 is the slowest and the commonest in bags, so it comes from a crate with assembly for it.
enum Hasher {
    Md5(fast_md5::Md5),
    Sha(Box<dyn DynDigest>),
}

impl Hasher {
    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Md5(hasher) => hasher.update(bytes),
            Self::Sha(hasher) => hasher.update(bytes),
        }
    }

    fn hex(self) -> String {
        match self {
            Self::Md5(hasher) => hex::encode(hasher.finalize()),
            Self::Sha(hasher) => hex::encode(hasher.finalize()),
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Copies `from` to `to`, which may be [`io::sink`], and returns the checksums of what passed.
pub fn copy(
    from: &mut dyn Read,
    to: &mut dyn Write,
    algorithms: impl IntoIterator<Item = Algorithm>,
    cancel: &CancellationToken,
) -> io::Result<Checksums> {
    let mut hashers: Vec<_> =
        algorithms.into_iter().map(|algorithm| (algorithm, algorithm.hasher())).collect();
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    loop {
        let length = from.take(BUFFER_BYTES as u64).read_to_end(&mut buffer)?;
        Cancelled::check(cancel)?;
        for (_, hasher) in hashers.iter_mut() {
            hasher.update(&buffer);
        }
        to.write_all(&buffer)?;
        buffer.clear();
        if length < BUFFER_BYTES {
            break;
        }
    }
    Ok(hashers.into_iter().map(|(algorithm, hasher)| (algorithm, hasher.hex())).collect())
}

/// The same for bytes that arrive over the network. Dropping the future stops the copy.
pub async fn copy_stream(
    from: impl Stream<Item = io::Result<Bytes>>,
    mut to: impl Write + Send + 'static,
    algorithms: Vec<Algorithm>,
) -> io::Result<Checksums> {
    let (mut near, far) = tokio::io::duplex(4 * BUFFER_BYTES);
    let mut far = SyncIoBridge::new(far);
    let copying = tokio::task::spawn_blocking(move || {
        copy(&mut far, &mut to, algorithms, &CancellationToken::new())
    });
    let fed = tokio::io::copy_buf(&mut std::pin::pin!(StreamReader::new(from)), &mut near).await;
    drop(near);
    let sums = copying.await??;
    fed.map(|_| sums)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_letters_hash_to_their_published_sums() {
        let mut letters = io::repeat(b'a').take(1_000_000);
        let algorithms = [Algorithm::Md5, Algorithm::Sha1];
        let sums =
            copy(&mut letters, &mut io::sink(), algorithms, &CancellationToken::new()).unwrap();
        assert_eq!(sums[&Algorithm::Md5], "7707d6ae4e027c70eea2a935c2296f21");
        assert_eq!(sums[&Algorithm::Sha1], "34aa973cd4c4daa4f61eeb2bdbad27316534016f");
    }
}
