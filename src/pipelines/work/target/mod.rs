//! Where works are published.

mod folder;

use std::{io::Write, sync::Arc};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stepwell::{
    CancellationToken, Context, StepResult,
    kit::{bagit::Error, digest::Checksums},
};

use super::{Visibility, export::Export};
pub use folder::FolderRepository;

/// A repository. Any method may be called again after a crash, and by another worker.
pub trait Target: Send + Sync + 'static {
    /// Brings the files over, where nobody can see them yet.
    fn upload<'a>(&'a self, context: &'a Context, deposit: &'a Arc<Deposit>) -> BoxFuture<'a, StepResult<()>>;

    /// Publishes the work, in place of any earlier version.
    fn persist<'a>(&'a self, context: &'a Context, deposit: &'a Arc<Deposit>) -> BoxFuture<'a, StepResult<()>>;

    /// Reads the work back, and names each way in which it is not what was deposited.
    fn differences<'a>(
        &'a self,
        context: &'a Context,
        deposit: &'a Arc<Deposit>,
    ) -> BoxFuture<'a, StepResult<Vec<String>>>;

    /// Whether a version of the work is there for anyone to see.
    fn is_public<'a>(&'a self, context: &'a Context, pid: &'a str) -> BoxFuture<'a, StepResult<bool>>;

    /// Takes the work out of sight, if it is there.
    fn withdraw<'a>(&'a self, context: &'a Context, pid: &'a str) -> BoxFuture<'a, StepResult<()>>;
}

/// A work as it is published. The folder repository writes it as `work.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The work's id.
    pub pid: String,
    /// Its work type.
    pub model: String,
    /// Its metadata, by property.
    pub attributes: Map<String, Value>,
    /// The admin set that it is filed under.
    pub admin_set_id: String,
    /// The collections that it is in.
    pub collection_ids: Vec<String>,
    /// Who may see it.
    #[serde(flatten)]
    pub visibility: Visibility,
    /// The pids of its child works, in order.
    pub members: Vec<String>,
    /// Its originals.
    pub files: Vec<StoredFile>,
}

/// One file of a work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredFile {
    /// Its name, with no folder.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// From the bag's manifests.
    pub checksums: Checksums,
}

/// A record, with the means to read its files.
pub struct Deposit {
    /// What to publish.
    pub record: Record,
    export: Arc<Export>,
}

impl Deposit {
    pub(super) fn new(record: Record, export: Arc<Export>) -> Self {
        Self { record, export }
    }

    /// Changes whenever a file does.
    pub fn fingerprint(&self) -> &str {
        &self.export.fingerprint
    }

    /// Copies a file out of the bag, and fails at its end unless it matched the manifests. Blocks.
    pub fn copy(&self, file: &StoredFile, to: &mut dyn Write, cancel: &CancellationToken) -> StepResult<()> {
        self.export.bag.copy(&format!("data/{}", file.name), to, cancel).map_err(Error::for_step)
    }
}
