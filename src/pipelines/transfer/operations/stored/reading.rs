//! A package's files as streams. Each is checked against its manifest as it is read.

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use sha2::{Digest, Sha256};
use stepwell::{
    Mistake, StepError, StepResult,
    kit::storage::{Object, Place, Storage},
};

use super::{Contents, Copy, copies, holds};
use crate::pipelines::transfer::{formats::layout::METS, shared::Shared, tables::Package};

const BLOCK: usize = 512;

pub(crate) type Chunks = BoxStream<'static, StepResult<Bytes>>;

/// A file that has changed ends in an error.
pub(super) async fn checked(storage: &Storage, place: &Place, sha256: &str) -> StepResult<Chunks> {
    let changed = StepError::permanent(format!(
        "{place} has changed since it was stored; see: stepwell packages check"
    ));
    let expected = sha256.to_owned();
    let mut hasher = Sha256::new();
    let chunks = storage.read(place, 0).await?.map(Some).chain(stream::iter([None]));
    let check = move |chunk: Option<io::Result<Bytes>>| match chunk {
        Some(chunk) => Ok(chunk.inspect(|chunk| hasher.update(chunk))?),
        None if hex::encode(hasher.finalize_reset()) == expected => Ok(Bytes::new()),
        None => Err(changed.clone()),
    };
    Ok(chunks.map(check).boxed())
}

pub(crate) struct Opened {
    shared: Arc<Shared>,
    pub package: Package,
    pub copies: Vec<Copy>,
    pub contents: Contents,
}

impl Opened {
    pub async fn new(shared: Arc<Shared>, package: Package) -> StepResult<Self> {
        let contents = Contents::of(&shared, &package).await?;
        if !contents.is_whole {
            let cause = "is missing, or its manifests have changed; see: stepwell packages check";
            return Err(StepError::permanent(format!("{} {cause}", package.folder())));
        }
        Ok(Self { copies: copies(&shared, &package)?, shared, package, contents })
    }

    /// The path in the bag that is meant. It may start with the bag's folder, or lack `data/` or
    /// `data/objects/`.
    pub fn path_of(&self, asked: &str) -> Result<&str, Mistake> {
        let inside = asked.strip_prefix(&format!("{}/", self.package.folder())).unwrap_or(asked);
        // Where Archivematica keeps it, and amclient asks for it.
        let is_mets = inside == format!("data/METS.{}.xml", self.package.uuid);
        let inside = if is_mets { METS } else { inside };
        let known = |start: &str| self.contents.files.get_key_value(&format!("{start}{inside}"));
        let found = ["", "data/", "data/objects/"].into_iter().find_map(known);
        let unknown = || {
            Mistake::new(format!(
                "{} has no file {asked:.200}; its name may have been changed, \
                 so see: stepwell packages show",
                self.package.folder()
            ))
        };
        Ok(found.ok_or_else(unknown)?.0)
    }

    /// From the first of these copies that has it.
    pub async fn file(&self, path: &str, copies: &[Copy]) -> StepResult<(Object, Chunks)> {
        for copy in copies {
            let place = copy.file(path)?;
            if let Some(found) = self.shared.storage.find(&place).await? {
                return Ok((
                    found,
                    checked(&self.shared.storage, &place, &self.contents.files[path]).await?,
                ));
            }
        }
        Err(StepError::permanent(format!(
            "{path} is missing from {}; see: stepwell packages check",
            self.package.folder()
        )))
    }

    /// From the first copy that has it right. It is read twice, so that no wrong byte is given out.
    pub async fn sound_file(&self, path: &str) -> StepResult<Chunks> {
        let storage = &self.shared.storage;
        let expected = &self.contents.files[path];
        for copy in &self.copies {
            let place = copy.file(path)?;
            if holds(storage, &place, expected).await? {
                return checked(storage, &place, expected).await;
            }
        }
        Err(StepError::permanent(format!(
            "{path} is missing, or has changed since it was stored; see: stepwell packages check"
        )))
    }

    async fn tar_entry(&self, path: &str) -> StepResult<Chunks> {
        let (found, chunks) = self.file(path, &self.copies).await?;
        let size = found.size.unwrap_or(0);
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o644);
        let age = found.modified.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        header.set_mtime(age.unwrap_or_default().as_secs());
        // With no data, the builder writes only the header, and a long name before it.
        let mut builder = tar::Builder::new(Vec::new());
        builder.append_data(
            &mut header,
            format!("{}/{path}", self.package.folder()),
            io::empty(),
        )?;
        let before = std::mem::take(builder.get_mut());
        let padding = vec![0; (size.next_multiple_of(BLOCK as u64) - size) as usize];
        Ok(stream::iter([Ok(before.into())])
            .chain(chunks)
            .chain(stream::iter([Ok(padding.into())]))
            .boxed())
    }

    /// The whole bag, in its folder.
    pub fn into_tar(self) -> Chunks {
        let paths: Vec<String> = self.contents.files.keys().cloned().collect();
        let opened = Arc::new(self);
        let entry = move |path: String| {
            let opened = opened.clone();
            async move { opened.tar_entry(&path).await }
        };
        let end = stream::iter([Ok(vec![0; 2 * BLOCK].into())]);
        stream::iter(paths).then(entry).try_flatten().chain(end).boxed()
    }
}
