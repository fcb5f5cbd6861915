//! An item's children, for a step with `input = ["children"]`. They wait in a file, so that neither
//! the worker's memory nor the database's connection is held while the step reads them.

use std::io::Cursor;

use futures_util::TryStreamExt;
use serde::{Serialize, Serializer};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufWriter};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{Item, Services, StepResult, cache::Cached};
use crate::engine::store;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(crate) struct Children {
    file: TempPath,
    _folder: Cached,
}

impl Children {
    /// Writes a line for each. A trial may have no `parent`.
    pub async fn spool(services: &Services, parent: Option<i64>) -> StepResult<Self> {
        let folder = services.cache.get("the children of items", async |_| Ok(())).await?;
        let place = folder.path().to_owned();
        let made = tokio::task::spawn_blocking(|| NamedTempFile::new_in(place)).await??;
        let (file, path) = made.into_parts();
        let mut file = BufWriter::with_capacity(CHUNK_BYTES, tokio::fs::File::from_std(file));

        if let Some(parent) = parent {
            let mut transaction = services.store.begin().await?;
            let mut children = Box::pin(store::children_stream(&mut transaction, parent));
            while let Some(child) = children.try_next().await? {
                file.write_all((child + "\n").as_bytes()).await?;
            }
            drop(children);
            transaction.commit().await?;
        }
        file.flush().await?;
        Ok(Self { file: path, _folder: folder })
    }

    /// The item's JSON, with these under `children`, and its length.
    pub async fn within<Env: Serialize>(
        &self,
        item: &Item<Env>,
    ) -> StepResult<(impl AsyncRead + Unpin + Send + use<Env>, u64)> {
        let mut head = serde_json::to_string(item)?;
        head.pop();
        head.push_str(r#","children":["#);
        let tail: &[u8] = b"]}\n";
        let file = tokio::fs::File::open(&self.file).await?;
        // Each line break but the last becomes a comma.
        let list_length = file.metadata().await?.len().saturating_sub(1);
        let with_commas =
            ReaderStream::with_capacity(file.take(list_length), CHUNK_BYTES).map_ok(|chunk| {
                let mut chunk = Vec::from(chunk);
                chunk.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b',');
                Cursor::new(chunk)
            });
        let length = (head.len() + tail.len()) as u64 + list_length;
        Ok((Cursor::new(head).chain(StreamReader::new(with_commas)).chain(tail), length))
    }
}

/// Writes the path of their file.
pub(super) fn file_of<S: Serializer>(
    children: &Option<std::sync::Arc<Children>>,
    out: S,
) -> Result<S::Ok, S::Error> {
    children.as_ref().map(|children| &*children.file).serialize(out)
}
