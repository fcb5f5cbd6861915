use std::{
    fmt,
    path::{Path, PathBuf},
};

use object_store::path::Path as Key;
use url::Url;

use crate::{Mistake, kit::archive};

/// Where a file or a folder is. It is written as it is read: a path, `s3://BUCKET/KEY` or a URL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// On this host.
    Local(PathBuf),
    /// In S3, or a store that speaks its protocol.
    S3 {
        /// The bucket's name.
        bucket: String,
        /// The key, or the prefix of a folder.
        key: Key,
    },
    /// At an HTTP or HTTPS URL, which can only be read.
    Web(Url),
}

impl Place {
    /// A relative path starts at `base_dir`.
    pub fn parse(text: impl AsRef<Path>, base_dir: &Path) -> Result<Self, Mistake> {
        let path = text.as_ref();
        let remote = path
            .to_str()
            .and_then(|text| text.trim().split_once("://"))
            .filter(|(scheme, _)| !scheme.contains('/'));
        let Some((scheme, rest)) = remote else { return Ok(Self::Local(base_dir.join(path))) };
        // It may hold a password, so no message quotes it.
        match (scheme.to_lowercase().as_str(), rest.split_once('/').unwrap_or((rest, ""))) {
            ("s3", (bucket, key)) => {
                let is_name = !bucket.is_empty()
                    && bucket.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
                let key = Key::parse(key).ok().filter(|_| is_name);
                let advice = "write s3://BUCKET/PREFIX, with no empty part and no `..`; \
                    credentials go under [s3]";
                key.map(|key| Self::S3 { bucket: bucket.into(), key })
                    .ok_or_else(|| Mistake::new(format!("an S3 address cannot be read; {advice}")))
            }
            ("http" | "https", _) => match Url::parse(&format!("{scheme}://{rest}")) {
                Ok(url) if url.username().is_empty() && url.password().is_none() => {
                    Ok(Self::Web(url))
                }
                Ok(_) => Err(Mistake::new(
                    "a URL with a user or password in it is refused, since it would be stored with \
                     the item",
                )),
                Err(error) => Err(Mistake::new(format!("a URL cannot be read: {error}"))),
            },
            _ => Err(Mistake::new(format!(
                "{scheme:.20}:// is not supported; give a path, s3://, http:// or https://"
            ))),
        }
    }

    /// What is at the relative path `name` below it.
    pub fn join(&self, name: &str) -> Result<Self, Mistake> {
        let refused = |cause: &dyn fmt::Display| {
            Mistake::new(format!("{name:.200?} cannot be a name in {self}: {cause}"))
        };
        if let Some(cause) = archive::escape_of(name) {
            return Err(refused(&cause));
        }
        match self {
            _ if name.is_empty() => Ok(self.clone()),
            Self::Local(path) => Ok(Self::Local(path.join(name))),
            Self::S3 { bucket, key } => {
                let key = Key::parse(format!("{key}/{name}")).map_err(|error| refused(&error))?;
                Ok(Self::S3 { bucket: bucket.clone(), key })
            }
            Self::Web(_) => Err(refused(&"a URL names one file")),
        }
    }

    /// The last part of its path.
    pub fn name(&self) -> String {
        match self {
            Self::Local(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Self::S3 { key, .. } => key.filename().unwrap_or_default().into(),
            Self::Web(url) => percent_encoding::percent_decode_str(
                url.path().rsplit('/').next().unwrap_or_default(),
            )
            .decode_utf8_lossy()
            .into(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
            Self::Web(url) => url.fmt(f),
        }
    }
}
