//! Files in a folder, in S3 or on the web, behind one set of calls. Everything is streamed.

mod place;
mod s3;

use std::{
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream::BoxStream};
use object_store::{GetOptions, GetRange, ObjectStoreExt, buffered::BufWriter};
use reqwest::{Response, header};
use tokio::{
    io::{AsyncSeekExt, AsyncWriteExt},
    task::spawn_blocking,
};

use super::digest;
use crate::{Mistake, Registry, Settings, StepError, StepResult, engine::step::http};
pub use place::Place;
use s3::Buckets;
pub use s3::S3Settings;

const PART_BYTES_MIN: u64 = 8 << 20;
/// S3 takes 10,000 parts.
const PARTS_MAX: u64 = 9000;
const SILENCE_MAX: Duration = Duration::from_secs(300);
/// A server that is down should not use up a step's retries in seconds.
const RETRY_AFTER: Duration = Duration::from_secs(20);

/// A file that was found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Object {
    /// Its path below the place that was listed, or empty for the place itself.
    pub name: String,
    /// In bytes, where known.
    pub size: Option<u64>,
    /// Changes when the file does. `None` where the server gives no way to tell.
    pub version: Option<String>,
    /// When it was last written, in a folder or in S3.
    pub modified: Option<SystemTime>,
    /// False for a link, a device or a pipe that a listing has found.
    pub is_plain: bool,
}

/// What steps do with a place.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    /// They list and read it.
    Read,
    /// They write there too.
    Write,
}

/// The way to every [`Place`]. It connects only when it is first used.
pub struct Storage {
    buckets: Arc<Buckets>,
    web: http::Client,
}

impl Storage {
    /// With the `[s3]` of these settings.
    pub fn new(settings: &Settings) -> Result<Self, Mistake> {
        let buckets = Arc::new(Buckets::new(settings.section("s3")?));
        Ok(Self { buckets, web: http::Client::default() })
    }

    /// Has `doctor` try a place that steps use: a bucket's rights, or a folder's disk.
    pub fn register(&self, registry: &mut Registry, place: &Place, access: Access) {
        match place {
            Place::Local(folder) if access == Access::Write => {
                registry.folder(folder);
            }
            Place::S3 { .. } => {
                let buckets = self.buckets.clone();
                let place = place.clone();
                let name = if access == Access::Write { "writing to" } else { "reading" };
                registry.service(&format!("{name} {place}"), move || {
                    buckets.clone().probe(place.clone(), access).map_err(StepError::into_error)
                });
            }
            _ => {}
        }
    }

    /// The file at `place`, or `None` if there is none.
    pub async fn find(&self, place: &Place) -> StepResult<Option<Object>> {
        match place {
            Place::Local(path) => match tokio::fs::metadata(path).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                found => Ok(Some(found?)
                    .filter(|file| file.is_file())
                    .map(|file| local_object(String::new(), &file))),
            },
            Place::S3 { key, .. } if key.as_ref().is_empty() => Ok(None),
            Place::S3 { bucket, key } => match self.buckets.get(bucket).await?.head(key).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => Ok(Some(s3::object(
                    String::new(),
                    found.map_err(|error| s3::failed(place, error))?,
                ))),
            },
            // Not HEAD, which a signed link does not allow.
            Place::Web(_) => Ok(self.request(place).await?.map(|reply| {
                let text = |name| reply.headers().get(name)?.to_str().ok();
                let stamp = text(header::ETAG).or(text(header::LAST_MODIFIED));
                let version = stamp.map(|stamp| {
                    format!("{stamp} {}", text(header::CONTENT_LENGTH).unwrap_or_default())
                });
                Object {
                    name: String::new(),
                    size: reply.content_length(),
                    version,
                    modified: None,
                    is_plain: true,
                }
            })),
        }
    }

    /// The files at any depth below `place`. The web cannot be listed, so it has none.
    pub async fn list(&self, place: &Place) -> StepResult<BoxStream<'static, StepResult<Object>>> {
        Ok(match place.clone() {
            Place::Web(_) => futures_util::stream::empty().boxed(),
            Place::Local(folder) => {
                futures_util::stream::iter(spawn_blocking(move || local_files(&folder)).await?)
                    .boxed()
            }
            Place::S3 { bucket, key } => {
                let place = place.clone();
                let listing = self.buckets.get(&bucket).await?.list(Some(&key));
                let named = move |found: object_store::ObjectMeta| {
                    s3::object(
                        found.location.as_ref()[key.as_ref().len()..]
                            .trim_start_matches('/')
                            .into(),
                        found,
                    )
                };
                listing.map_ok(named).map_err(move |error| s3::failed(&place, error)).boxed()
            }
        })
    }

    /// The folders, and the files, directly inside an S3 prefix.
    pub async fn browse(&self, place: &Place) -> StepResult<(Vec<String>, Vec<Object>)> {
        let Place::S3 { bucket, key } = place else {
            return Err(StepError::permanent(format!("{place} is not in S3")));
        };
        let found = self.buckets.get(bucket).await?.list_with_delimiter(Some(key)).await;
        let found = found.map_err(|error| s3::failed(place, error))?;
        let name = |key: &object_store::path::Path| key.filename().unwrap_or_default().to_owned();
        let files = found.objects.into_iter().filter(|file| file.location != *key);
        Ok((
            found.common_prefixes.iter().map(name).collect(),
            files.map(|file| s3::object(name(&file.location), file)).collect(),
        ))
    }

    /// A file's bytes from `offset` on, which must be 0 or lie inside it. The web is read only from
    /// 0.
    pub async fn read(
        &self,
        place: &Place,
        offset: u64,
    ) -> StepResult<BoxStream<'static, io::Result<Bytes>>> {
        let gone = || StepError::temporary(format!("there is no file at {place}"));
        Ok(match place {
            Place::Local(path) => {
                let mut file = tokio::fs::File::open(path).await?;
                file.seek(io::SeekFrom::Start(offset)).await?;
                tokio_util::io::ReaderStream::with_capacity(file, 256 << 10).boxed()
            }
            Place::Web(_) if offset > 0 => {
                return Err(StepError::permanent(format!("{place} is read only as a whole")));
            }
            Place::Web(_) => http::bytes(self.request(place).await?.ok_or_else(gone)?).boxed(),
            Place::S3 { bucket, key } => {
                let options = GetOptions {
                    range: (offset > 0).then_some(GetRange::Offset(offset)),
                    ..GetOptions::default()
                };
                let found = self.buckets.get(bucket).await?.get_opts(key, options).await;
                found
                    .map_err(|error| s3::failed(place, error))?
                    .into_stream()
                    .map_err(io::Error::other)
                    .boxed()
            }
        })
    }

    /// Copies a file to a new one on this host, and makes its folder.
    pub async fn download(&self, place: &Place, to: &Path) -> StepResult<()> {
        let bytes = self.read(place, 0).await?;
        let to = to.to_owned();
        let create = move || {
            to.parent()
                .map(fs_err::create_dir_all)
                .transpose()
                .and_then(|_| fs_err::File::create_new(&to))
        };
        let copied = digest::copy_stream(bytes, spawn_blocking(create).await??, Vec::new()).await;
        copied
            .map(drop)
            .map_err(|error| StepError::temporary(format!("cannot download {place}: {error}")))
    }

    /// Stores about `size` bytes, whole or not at all. In a folder, only their owner can read them.
    pub async fn put(
        &self,
        place: &Place,
        size: u64,
        chunks: impl Stream<Item = StepResult<Bytes>>,
    ) -> StepResult<()> {
        let mut chunks = std::pin::pin!(chunks);
        match place {
            Place::Web(_) => Err(StepError::permanent(format!(
                "{place} cannot be written to; give a folder or s3://BUCKET/PREFIX"
            ))),
            Place::Local(path) => {
                let folder = path.parent().unwrap_or(path).to_owned();
                let path = path.clone();
                let mut draft = spawn_blocking(move || {
                    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
                    tempfile::NamedTempFile::new_in(&folder)
                })
                .await??;
                while let Some(chunk) = chunks.try_next().await? {
                    draft =
                        spawn_blocking(move || draft.write_all(&chunk).map(|()| draft)).await??;
                }
                let finish = move || {
                    draft.as_file().sync_all()?;
                    draft.persist(&path)?;
                    fs_err::File::open(path.parent().unwrap_or(&path))?.sync_all()
                };
                Ok(spawn_blocking(finish).await??)
            }
            Place::S3 { bucket, key } => {
                let part_bytes = (size / PARTS_MAX).max(PART_BYTES_MIN) as usize;
                let mut writer = BufWriter::with_capacity(
                    self.buckets.get(bucket).await?,
                    key.clone(),
                    part_bytes,
                )
                .with_max_concurrency(2);
                while let Some(chunk) = chunks.next().await {
                    let written = async {
                        writer.put(chunk?).await.map_err(|error| s3::failed(place, error))
                    };
                    if let Err(error) = written.await {
                        let _ = writer.abort().await;
                        return Err(error);
                    }
                }
                writer.shutdown().await.map_err(|error| {
                    StepError::retry_after(RETRY_AFTER, format!("{place}: {error}"))
                })
            }
        }
    }

    /// Removes a file, if it is there.
    pub async fn remove(&self, place: &Place) -> StepResult<()> {
        match place {
            Place::Web(_) => Err(StepError::permanent(format!("{place} cannot be removed"))),
            Place::Local(path) => match tokio::fs::remove_file(path).await {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    Err(StepError::temporary(format!("cannot remove {place}: {error}")))
                }
                _ => Ok(()),
            },
            Place::S3 { bucket, key } => self
                .buckets
                .get(bucket)
                .await?
                .delete(key)
                .await
                .map_err(|error| s3::failed(place, error)),
        }
    }

    async fn request(&self, place: &Place) -> StepResult<Option<Response>> {
        // These requests carry no secret header, so a redirect is harmless.
        let policy = reqwest::redirect::Policy::limited(5);
        let client = self
            .web
            .get_with(|builder| builder.redirect(policy).referer(false).read_timeout(SILENCE_MAX))
            .await?;
        let unanswered = |error: reqwest::Error| {
            StepError::retry_after(
                RETRY_AFTER,
                format!("{place}: {}", StepError::from(error.without_url())),
            )
        };
        let reply = client.get(place.to_string()).send().await.map_err(unanswered)?;
        if [404, 410].contains(&reply.status().as_u16()) {
            return Ok(None);
        }
        http::judge(&reply).map_err(|error| error.about(place))?;
        Ok(Some(reply))
    }
}

fn local_object(name: String, file: &std::fs::Metadata) -> Object {
    use std::os::unix::fs::MetadataExt;
    let version = format!("{} {} {}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    Object {
        name,
        size: Some(file.len()),
        version: Some(version),
        modified: file.modified().ok(),
        is_plain: file.is_file(),
    }
}

fn local_files(folder: &Path) -> Vec<StepResult<Object>> {
    let entries =
        walkdir::WalkDir::new(folder).min_depth(1).into_iter().filter(|_| folder.exists());
    let object = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(folder)?.to_string_lossy().into_owned();
        Ok(local_object(name, &entry.metadata()?))
    };
    entries
        .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()))
        .map(|entry| object(entry?))
        .collect()
}
