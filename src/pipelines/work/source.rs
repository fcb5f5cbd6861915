//! From an item to its bag. Every step starts here, so any of them can be a worker's first.

use std::{os::unix::fs::MetadataExt, path::PathBuf, sync::Arc};

use serde::Deserialize;
use serde_json::{Map, Value};
use stepwell::{
    Context, Item, StepError, StepResult,
    kit::{
        Cached,
        archive::Archive,
        bagit::{Bag, Error, Tree},
    },
};

use super::export::Export;

/// The bag's path, and what the steps have added so far.
#[derive(Deserialize)]
pub(super) struct Env {
    pub path: PathBuf,
    /// Set by an operator, and cleared by no step: the work stays restricted whatever its bag says.
    pub closed: Option<bool>,
    /// The bag's fingerprint when it was validated.
    pub validated: Option<String>,
    pub model: Option<String>,
    pub attributes: Option<Map<String, Value>>,
    pub admin_set_id: Option<String>,
    pub collection_ids: Option<Vec<String>>,
    pub members: Option<Vec<String>>,
    pub visibility: Option<String>,
}

/// What an earlier step should have left in env.
#[track_caller]
pub(super) fn needed<T: Clone>(value: &Option<T>, name: &str, step: &str) -> StepResult<T> {
    match value {
        Some(value) => Ok(value.clone()),
        None => Err(StepError::permanent(format!(
            "env has no `{name}` yet; reset the work to `{step}`, or to an earlier state"
        ))),
    }
}

pub(super) struct Source {
    pub export: Arc<Export>,
    unpacked: Option<(String, Cached)>,
}

impl Source {
    /// Refuses a bag that has changed since it was validated: the work would mix two versions.
    pub async fn open(context: &Context, item: &Item<Env>) -> StepResult<Self> {
        let source = Self::open_as_it_is(context, item).await?;
        if item.env.validated.as_ref().is_some_and(|validated| *validated != source.export.fingerprint) {
            return Err(StepError::permanent(
                "the bag has changed since it was validated; reset the work to `validate`",
            ));
        }
        Ok(source)
    }

    pub async fn open_as_it_is(context: &Context, item: &Item<Env>) -> StepResult<Self> {
        let mut path = context.base_dir().join(&item.env.path);
        let found = tokio::fs::metadata(&path).await;
        let file = found.map_err(|error| {
            StepError::temporary(format!(
                "cannot read the bag {}: {error}; if it has moved, submit it from its new place",
                path.display()
            ))
        })?;
        let mut unpacked = None;
        if file.is_file() {
            let key =
                format!("bag {} {} {} {}.{}", path.display(), file.ino(), file.len(), file.ctime(), file.ctime_nsec());
            let cached = context.cache().get(&key, |folder| unpack(context, path, folder)).await?;
            path = cached.path().join("bag");
            unpacked = Some((key, cached));
        }
        let pid = item.key.clone();
        let export = context.blocking(move |_| Export::new(Bag::open(&path).map_err(Error::for_step)?, pid)).await?;
        Ok(Self { export: Arc::new(export), unpacked })
    }

    pub async fn verify(&self, context: &Context) -> StepResult<()> {
        let export = self.export.clone();
        context.blocking(move |cancel| export.bag.verify(cancel).map_err(Error::for_step)).await
    }

    /// Reads the bag, off the async threads.
    pub async fn read<T: Send + 'static>(
        &self,
        context: &Context,
        read: impl FnOnce(&Export) -> StepResult<T> + Send + 'static,
    ) -> StepResult<T> {
        let export = self.export.clone();
        context.blocking(move |_| read(&export)).await
    }

    /// Frees the unpacked copy, when the work has no more steps to go.
    pub async fn discard(self, context: &Context) {
        if let Some((key, cached)) = self.unpacked {
            drop(cached);
            context.cache().forget(&key).await;
        }
    }
}

/// Leaves the bag at `folder/bag`, whatever the zip wrapped it in.
async fn unpack(context: &Context, zip: PathBuf, folder: PathBuf) -> StepResult<()> {
    let unpack = move |cancel: &_| {
        let sorted = |error| Error::reading("", error).for_step();
        let (archive, all) = (Archive::open(&zip).map_err(sorted)?, folder.join("all"));
        fs_err::create_dir(&all)?;
        archive.unpack(&all, cancel).map_err(sorted)?;
        Ok(fs_err::rename(all.join(Tree::wrapper_of(&archive)), folder.join("bag"))?)
    };
    context.blocking(unpack).await
}
