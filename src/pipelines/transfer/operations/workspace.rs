//! One transfer's place in the processing folder.
//!
//! Its content passes through stages, each a folder that appears by one rename once it is whole. So
//! a step that runs again can tell how far it came.

use std::{
    io::{self, BufWriter, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use stepwell::{CancellationToken, Context, Item, Next, StepError, StepResult};
use uuid::Uuid;

use crate::pipelines::transfer::{
    formats::{kind::Kind, names::readable, request::Env, tree},
    settings::Configuration,
    shared::Shared,
};

#[derive(Clone)]
pub(crate) struct Workspace {
    pub shared: Arc<Shared>,
    pub context: Context,
    pub env: Env,
    pub uuid: Uuid,
    pub folder: PathBuf,
}

impl Shared {
    pub fn folder_of(&self, transfer: Uuid) -> PathBuf {
        self.processing.join("currentlyProcessing").join(transfer.to_string())
    }

    /// The folder or archive as it arrived.
    pub fn received(&self, transfer: Uuid, env: &Env) -> PathBuf {
        self.folder_of(transfer)
            .join("received")
            .join(format!("{}-{transfer}", env.short_name(false)))
    }
}

impl Workspace {
    pub fn of(shared: &Arc<Shared>, context: &Context, item: &Item<Env>) -> StepResult<Self> {
        let uuid = item.env.transfer.filter(|_| item.parent_id.is_some()).or(item.key.parse().ok());
        let uuid = uuid.ok_or_else(|| StepError::permanent("a transfer's key must be a UUID"))?;
        Ok(Self {
            shared: shared.clone(),
            context: context.clone(),
            env: item.env.clone(),
            uuid,
            folder: shared.folder_of(uuid),
        })
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> StepResult<T> + Send + 'static,
    ) -> StepResult<T> {
        let own = self.clone();
        self.context.blocking(move |_| work(&own)).await
    }

    pub fn cancel(&self) -> &CancellationToken {
        self.context.cancellation()
    }

    /// For use inside [`Self::blocking`].
    pub fn report(&self, progress: impl Into<String>) -> StepResult<()> {
        tokio::runtime::Handle::current().block_on(self.context.report_progress(progress))
    }

    pub fn received(&self) -> PathBuf {
        self.shared.received(self.uuid, &self.env)
    }

    pub fn unpacked(&self) -> PathBuf {
        self.folder.join("unpacked").join(self.content().file_name().unwrap_or_default())
    }

    /// What is yet to be structured.
    pub fn loose(&self) -> PathBuf {
        if self.env.is_archive() || self.env.kind == Kind::Dspace {
            self.unpacked()
        } else {
            self.received()
        }
    }

    pub fn structuring(&self) -> PathBuf {
        self.folder.join("structuring")
    }

    /// The folder with `objects/`.
    pub fn content(&self) -> PathBuf {
        self.folder.join(format!("{}-{}", self.env.short_name(true), self.uuid))
    }

    /// The same, for a step that cannot do without it.
    pub fn structured(&self) -> StepResult<PathBuf> {
        present(self.content())
    }

    pub fn configuration(&self) -> StepResult<Configuration> {
        self.shared
            .settings
            .configuration(&self.env.processing_config.0)
            .map_err(StepError::permanent)
    }

    /// Where a step of the user's own may write events.
    pub fn events(&self) -> PathBuf {
        self.folder.join("events.jsonl")
    }

    pub fn is_past_checks(&self) -> bool {
        self.content().exists() || self.structuring().exists()
    }

    pub fn at(path: &Path) -> Next {
        Next::go().set("path", readable(path))
    }

    /// Makes `from` what was received, in place of all that an earlier pass left.
    pub fn accept(&self, from: &Path) -> io::Result<()> {
        for stale in [
            self.content(),
            self.structuring(),
            self.unpacked(),
            self.received(),
            self.folder.join("records"),
        ] {
            tree::remove(&stale)?;
        }
        fs_err::create_dir_all(self.folder.join("received"))?;
        fs_err::rename(from, self.received())
    }

    /// Removes `draft` after a failure, so that half a copy does not keep a disk full.
    pub fn tidied<T>(&self, draft: &Path, result: StepResult<T>) -> StepResult<T> {
        // After a halt, the draft may be another worker's already.
        if result.is_err() && !self.cancel().is_cancelled() {
            // The first error is the one to tell, and the next attempt removes the draft too.
            _ = tree::remove(draft);
        }
        result
    }

    pub fn record(&self, name: &str) -> PathBuf {
        self.folder.join("records").join(format!("{name}.json"))
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        match fs_err::read(self.record(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
        }
    }

    /// Whole or not at all.
    pub fn save(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        tree::write(&self.record(name), |file: &mut BufWriter<_>| {
            Ok(serde_json::to_writer(file, value)?)
        })
    }

    /// Notes files before they are removed, by path and with the reason.
    pub fn note_removals(
        &self,
        removals: impl IntoIterator<Item = (String, String)>,
    ) -> io::Result<()> {
        let mut removals = removals.into_iter().peekable();
        if removals.peek().is_none() {
            return Ok(());
        }
        let mut all = self.removals()?;
        all.extend(removals);
        self.save("removed", &all)
    }

    pub fn removals(&self) -> io::Result<std::collections::BTreeMap<String, String>> {
        self.load("removed").map(Option::unwrap_or_default)
    }
}

pub(crate) fn present(path: PathBuf) -> StepResult<PathBuf> {
    if path.try_exists()? {
        return Ok(path);
    }
    Err(StepError::permanent(format!(
        "its content is not at {}; see that all workers share the processing folder, \
         or reset the transfer to `retrieve`",
        readable(path)
    )))
}
