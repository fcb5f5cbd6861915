//! From an item to its bag. Every step starts here, so any of them can be a worker's first.

use std::{path::PathBuf, sync::Arc};

use serde::Deserialize;
use serde_json::{Map, Value};
use stepwell::{
    Context, Item, StepError, StepResult, Store,
    kit::{
        Cached,
        bagit::{Bag, Error, Parcel, RemoteBag},
        storage::Place,
    },
};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use crate::pipelines::work::{
    formats::{export::Export, visibility::RESTRICTED},
    shared::Migration,
    tables::secret_url,
};

/// Where the bag is, and what the steps have added so far.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Env {
    /// Without the secrets of a URL. Empty for an item that was made only to lift an embargo.
    pub path: String,
    /// The bag's when it was submitted.
    pub fingerprint: Option<String>,
    /// The repository that it is meant for.
    pub target: Option<String>,
    /// Set by an operator, and cleared by no step: the work stays restricted whatever its bag says.
    pub closed: Option<bool>,
    /// Likewise: members that it is not to wait for.
    pub left_out: Option<Vec<String>>,
    /// Likewise: who has set it to `rejected`.
    pub rejected_by: Option<String>,
    /// The bag's fingerprint when it was validated.
    pub validated: Option<String>,
    pub not_migrated: Option<Vec<String>>,
    pub rules: Option<String>,
    pub model: Option<String>,
    pub attributes: Option<Map<String, Value>>,
    /// What the crosswalk did not map. A script in its place may leave anything here.
    pub info: Value,
    pub skipped: Value,
    pub ignored: Value,
    pub admin_set_id: Option<String>,
    pub collection_ids: Option<Vec<String>>,
    pub members: Option<Vec<String>>,
    pub visibility: Option<String>,
}

impl Env {
    /// Whether the work is to be restricted, whatever its bag says now. An operator may also say so
    /// in `visibility`.
    pub fn is_closed(&self) -> bool {
        self.closed.unwrap_or(self.visibility.as_deref() == Some(RESTRICTED))
    }
}

/// What an earlier step should have left in env.
#[track_caller]
pub(crate) fn needed<T: Clone>(value: &Option<T>, name: &str, step: &str) -> StepResult<T> {
    match value {
        Some(value) => Ok(value.clone()),
        None => Err(StepError::permanent(format!(
            "env has no `{name}` yet; reset the work to `{step}`, or to an earlier state"
        ))),
    }
}

/// Where the bag of the work `pid` is, by its `env.path`.
pub(crate) async fn place_of(
    migration: &Migration,
    store: &Store,
    pid: &str,
    path: &str,
) -> StepResult<Place> {
    if path.is_empty() {
        return Err(StepError::permanent("its env names no bag; submit the bag again"));
    }
    let path = secret_url::whole_path(store, pid, path).await?;
    Place::parse(path, &migration.base_dir).map_err(StepError::permanent)
}

fn gone(place: &Place) -> StepError {
    StepError::temporary(format!(
        "cannot read the bag {}: it is not there; if it has moved, submit it from its new place",
        RemoteBag::shown(place)
    ))
}

async fn parcel_at(migration: &Migration, place: &Place) -> StepResult<Parcel> {
    Parcel::at(&migration.storage, place).await?.ok_or_else(|| gone(place))
}

/// A bag on this host: where it lies, or in the worker's cache. A zip file is read in place, as
/// `preflight` reads it.
pub(crate) struct Local {
    pub path: PathBuf,
    cached: Option<(String, Cached)>,
}

impl Local {
    pub async fn of(
        migration: &Migration,
        context: &Context,
        item: &Item<Env>,
    ) -> StepResult<Self> {
        let place = place_of(migration, context.store(), &item.key, &item.env.path).await?;
        if let Place::Local(path) = &place {
            let is_there = tokio::fs::try_exists(path).await?;
            return if is_there {
                Ok(Self { path: path.clone(), cached: None })
            } else {
                Err(gone(&place))
            };
        }
        let parcel = parcel_at(migration, &place).await?;
        // Where the server gives no version, each validation fetches it anew.
        let version =
            parcel.version().or(item.env.validated.clone().filter(|_| item.state != "validate"));
        let key = format!("bag {place} {}", version.as_ref().unwrap_or(&item.idempotency_key));
        let fill = async |folder: PathBuf| {
            let fetched = parcel.fetch(&migration.storage, &folder).await?;
            Ok(tokio::fs::rename(fetched, folder.join("bag")).await?)
        };
        let cached = context.cache().get(&key, fill).await?;
        Ok(Self { path: cached.path().join("bag"), cached: Some((key, cached)) })
    }
}

pub(crate) struct Source {
    pub export: Arc<Export>,
    local: Local,
}

impl Source {
    pub async fn open(
        migration: &Migration,
        context: &Context,
        item: &Item<Env>,
    ) -> StepResult<Self> {
        let source = Self::open_as_it_is(migration, context, item).await?;
        refuse_changed(&item.env, &source.export).map(|()| source)
    }

    pub async fn open_as_it_is(
        migration: &Migration,
        context: &Context,
        item: &Item<Env>,
    ) -> StepResult<Self> {
        let local = Local::of(migration, context, item).await?;
        let path = local.path.clone();
        let pid = item.key.clone();
        let code_page = migration.settings.archive_encoding;
        let open = move || Bag::in_code_page(&path, code_page).map_err(Error::for_step);
        let export = context.blocking(move |_| Export::new(open()?, pid)).await?;
        Ok(Self { export: Arc::new(export), local })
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

    /// Frees the cached copy, when no later step reads the bag.
    pub async fn discard(self, context: &Context) {
        if let Some((key, cached)) = self.local.cached {
            drop(cached);
            context.cache().forget(&key).await;
        }
    }
}

/// The work would mix two versions.
pub(crate) fn refuse_changed(env: &Env, export: &Export) -> StepResult<()> {
    if env.validated.as_ref().is_some_and(|validated| *validated != export.fingerprint) {
        return Err(StepError::permanent(
            "the bag has changed since it was validated; reset the work to `validate`",
        ));
    }
    Ok(())
}

/// For a command, which has no cache: lends the bag at `place` to `read`, off the async threads.
pub(crate) async fn visit<T: Send + 'static>(
    migration: &Migration,
    place: Place,
    pid: &str,
    read: impl FnOnce(&Export) -> StepResult<T> + Send + 'static,
) -> StepResult<T> {
    let (path, copy) = match place {
        Place::Local(path) => (path, None),
        place => {
            let parcel = parcel_at(migration, &place).await?;
            let folder = spawn_blocking(TempDir::new).await??;
            (parcel.fetch(&migration.storage, folder.path()).await?, Some(folder))
        }
    };
    let pid = pid.to_owned();
    let code_page = migration.settings.archive_encoding;
    let work = move || {
        let _copy = copy;
        read(&Export::new(Bag::in_code_page(&path, code_page).map_err(Error::for_step)?, pid)?)
    };
    spawn_blocking(work).await?
}
