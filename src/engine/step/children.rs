//! An item's children, for a step with `input = ["children"]`. They wait in a file, so that neither
//! the worker's memory nor the database's connection is held while the step reads them.

use std::{io::Cursor, pin::pin};

use futures_util::TryStreamExt;
use serde::{Serialize, Serializer};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufWriter};

use super::{Item, Services, StepResult, cache::Cached};
use crate::engine::{machine::StepKind, store};

#[derive(Debug)]
pub(crate) struct Children {
    file: TempPath,
    _folder: Cached,
}

impl Children {
    /// A resident program gets a line for each. For any other step they are the inside of a list.
    pub async fn spool(services: &Services, parent: i64, kind: &StepKind) -> StepResult<Self> {
        let is_lines = matches!(kind, StepKind::Resident { .. } | StepKind::Python { .. });
        let folder = services.cache.get("the children of items", async |_| Ok(())).await?;
        let place = folder.path().to_owned();
        let made = tokio::task::spawn_blocking(|| NamedTempFile::new_in(place)).await??;
        let (file, path) = made.into_parts();
        let mut file = BufWriter::with_capacity(256 << 10, tokio::fs::File::from_std(file));

        let mut transaction = services.store.begin().await?;
        {
            let mut children = pin!(store::children_stream(&mut transaction, parent));
            let mut before = "";
            while let Some(child) = children.try_next().await? {
                file.write_all(format!("{before}{child}\n").as_bytes()).await?;
                before = if is_lines { "" } else { "," };
            }
        }
        transaction.commit().await?;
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
        let length = (head.len() + tail.len()) as u64 + file.metadata().await?.len();
        Ok((Cursor::new(head).chain(file).chain(tail), length))
    }
}

/// Writes the path of their file.
pub(super) fn file_of<S: Serializer>(
    children: &Option<std::sync::Arc<Children>>,
    out: S,
) -> Result<S::Ok, S::Error> {
    children.as_ref().map(|children| &*children.file).serialize(out)
}
