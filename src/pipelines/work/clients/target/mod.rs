//! Where works are published.

mod folder;
pub(crate) mod hyrax;

use std::{io::Write, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::Stream;
use stepwell::{CancellationToken, Context, StepResult};
use tokio::io::AsyncReadExt;

use crate::pipelines::work::{
    formats::{
        defect::Defect,
        export::Export,
        record::{Record, StoredFile},
    },
    tables::ledger::Entry,
};
pub use folder::FolderRepository;
pub(crate) use folder::NAME_BYTES_MAX;

/// A repository. Any method may be called again after a crash, and by another worker. What it must
/// remember for that goes in the [`Entry`].
#[async_trait]
pub trait Target: Send + Sync + 'static {
    /// Tells this repository from any other. Under a new name, every work is deposited anew.
    fn name(&self) -> String;

    /// Whether a deposit takes a while to show. If so, a difference fails a work only at its
    /// deadline.
    fn is_slow(&self) -> bool {
        false
    }

    /// The record in the repository's own terms, or why it cannot take it. The other methods get
    /// the result.
    fn adapt(&self, record: Record) -> Result<Record, Vec<Defect>> {
        Ok(record)
    }

    /// What would stop this record's deposit and can be seen without a call to any server, for
    /// `preflight`. Blocks.
    fn obstacles(&self, _record: &Record) -> Vec<Defect> {
        Vec::new()
    }

    /// What this record needs and the repository's server lacks, for `preflight`. It changes
    /// nothing there.
    async fn lacks(&self, _record: &Record) -> StepResult<Vec<Defect>> {
        Ok(Vec::new())
    }

    /// Brings the files over, where nobody can see them yet.
    async fn upload(
        &self,
        context: &Context,
        deposit: &Arc<Deposit>,
        entry: &mut Entry,
    ) -> StepResult<()>;

    /// Publishes the work, in place of any earlier version, and sets the entry's `repository_id`.
    async fn persist(
        &self,
        context: &Context,
        deposit: &Arc<Deposit>,
        entry: &mut Entry,
    ) -> StepResult<Persisted>;

    /// After [`Persisted::Unknown`], a person has found that the work is not there.
    async fn allow_anew(&self, _context: &Context, _entry: &mut Entry) -> StepResult<()> {
        Ok(())
    }

    /// Makes these works, as pid and repository id, its children, in this order.
    async fn link(
        &self,
        context: &Context,
        entry: &mut Entry,
        members: &[(String, String)],
    ) -> StepResult<()>;

    /// Reads the work back, and names each way in which it is not what was deposited and linked.
    async fn differences(
        &self,
        context: &Context,
        record: &Record,
        entry: &mut Entry,
        members: &[(String, String)],
    ) -> StepResult<Vec<String>>;

    /// Whether the repository ends an embargo by itself. If not, [`Self::lift_embargo`] is called
    /// on its date.
    fn lifts_embargoes(&self) -> bool {
        true
    }

    /// Gives the work the visibility of `record`, which differs in nothing else from what was
    /// deposited.
    async fn lift_embargo(
        &self,
        _context: &Context,
        _record: &Record,
        _members: &[(String, String)],
    ) -> StepResult<()> {
        Ok(())
    }

    /// Whether a version of the work may be there for anyone to see.
    async fn is_public(&self, context: &Context, entry: &Entry) -> StepResult<bool>;

    /// Takes the work out of sight, if it is there.
    async fn withdraw(&self, context: &Context, entry: &mut Entry) -> StepResult<()>;

    /// What the public can still reach of a withdrawn work, or may yet.
    async fn remains(&self, _entry: &mut Entry) -> StepResult<Vec<String>> {
        Ok(Vec::new())
    }

    /// Takes a person's word that `id` is this work, of the type `model`, unless it can tell
    /// otherwise.
    async fn adopt(&self, entry: &mut Entry, _model: &str, id: &str) -> StepResult<()> {
        entry.repository_id = Some(id.into());
        Ok(())
    }
}

/// How far [`Target::persist`] came.
#[derive(Debug)]
pub enum Persisted {
    /// The repository has it.
    Done,
    /// It should be called again after this long, for this reason.
    Later(Duration, String),
    /// The work may or may not have been made, and a person must look. The text tells them where.
    Unknown(String),
}

/// A record, with the means to read its files.
pub struct Deposit {
    /// What to publish.
    pub record: Record,
    export: Arc<dyn Export>,
}

impl Deposit {
    pub(crate) fn new(record: Record, export: Arc<dyn Export>) -> Self {
        Self { record, export }
    }

    /// Changes whenever a file does.
    pub fn fingerprint(&self) -> &str {
        self.export.fingerprint()
    }

    /// Copies a file, and fails at its end unless it matched its checksums. Blocks.
    pub fn copy(
        &self,
        file: &StoredFile,
        to: &mut dyn Write,
        cancel: &CancellationToken,
    ) -> StepResult<()> {
        self.export.copy(file, to, cancel)
    }

    /// A file in chunks of `bytes`, and at least one. The last comes only if all matched its
    /// checksums.
    pub fn chunks(
        &self,
        file: &StoredFile,
        bytes: usize,
    ) -> impl Stream<Item = StepResult<Bytes>> + Send + use<> {
        let (near, far) = tokio::io::duplex(256 << 10);
        let export = self.export.clone();
        let copied = file.clone();
        let mut far = tokio_util::io::SyncIoBridge::new(far);
        // It ends by itself when the stream is dropped, since its next write then fails.
        let copying = tokio::task::spawn_blocking(move || {
            export.copy(&copied, &mut far, &CancellationToken::new())
        });
        futures_util::stream::try_unfold(
            Some((near, copying, file.size)),
            move |state| async move {
                let Some((mut near, copying, left)) = state else { return Ok(None) };
                let wanted = left.min(bytes as u64);
                let mut chunk = Vec::with_capacity(wanted as usize);
                let read = (&mut near).take(wanted).read_to_end(&mut chunk).await? as u64;
                if read == wanted && left > read {
                    return Ok(Some((chunk.into(), Some((near, copying, left - read)))));
                }
                copying.await??;
                Ok(Some((chunk.into(), None)))
            },
        )
    }
}
