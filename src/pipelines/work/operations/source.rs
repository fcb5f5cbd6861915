//! From an item to its bag or row. Every step starts here, so any of them can be a worker's first.

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use stepwell::{
    Context, Item, StepError, StepResult, Store,
    kit::{
        Cached,
        archive::CodePage,
        bagit::{Bag, Error, Parcel, RemoteBag, Tree},
        sheet,
        storage::Place,
    },
};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use crate::pipelines::work::{
    formats::{
        export::{self, Export, Measured, RowExport},
        omissions,
        visibility::RESTRICTED,
    },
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
    /// Those of a row's files, as they were then.
    pub checksums: Option<Measured>,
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

/// Where the bag or the sheet of the work `pid` is, by its `env.path`.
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

/// All that it takes to open a work.
pub(crate) struct Address {
    /// A URL is whole, so it is for no message.
    pub place: Place,
    /// What the sheet at `place` said of the work. `None` for a bag.
    pub row: Option<Bytes>,
}

impl Address {
    pub async fn of_item(
        migration: &Migration,
        store: &Store,
        (id, pid): (i64, &str),
        env: &Env,
    ) -> StepResult<Self> {
        let place = place_of(migration, store, pid, &env.path).await?;
        if !matches!(&place, Place::Local(path) if sheet::is_named_as_one(path)) {
            return Ok(Self { place, row: None });
        }
        let row = store.attachments(&[id]).await?.pop().flatten();
        Ok(Self { place, row: row.map(Into::into) })
    }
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

/// What the settings say of how a bag is read.
#[derive(Default)]
struct BagOptions {
    code_page: Option<CodePage>,
    takes_other_files: bool,
}

impl BagOptions {
    fn of(Migration { settings, .. }: &Migration) -> Self {
        Self {
            code_page: settings.archive_encoding,
            takes_other_files: settings.publish_other_files,
        }
    }
}

/// A bag or a sheet on this host: where it lies, or in the worker's cache. A zip file is read in
/// place, as `preflight` reads it.
pub(crate) struct Local {
    path: PathBuf,
    row: Option<Bytes>,
    cached: Option<(String, Cached)>,
}

impl Local {
    pub async fn of(
        migration: &Migration,
        context: &Context,
        item: &Item<Env>,
    ) -> StepResult<Self> {
        let Address { place, row } =
            Address::of_item(migration, context.store(), (item.id, &item.key), &item.env).await?;
        if let Place::Local(path) = &place {
            let is_there = row.is_some() || tokio::fs::try_exists(path).await?;
            return if is_there {
                Ok(Self { path: path.clone(), row, cached: None })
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
        Ok(Self { path: cached.path().join("bag"), row, cached: Some((key, cached)) })
    }

    /// Blocks.
    fn open(
        &self,
        pid: String,
        BagOptions { code_page, takes_other_files }: BagOptions,
        checksums: Option<Measured>,
    ) -> StepResult<Arc<dyn Export>> {
        match &self.row {
            Some(row) => Ok(Arc::new(RowExport::new(pid, &self.path, row, checksums)?)),
            None => {
                let bag = Bag::in_code_page(&self.path, code_page).map_err(Error::for_step)?;
                export::of_bag(bag, pid, takes_other_files)
            }
        }
    }

    /// To look into a bag that may be invalid. Blocks.
    pub fn open_unchecked(&self, pid: String) -> StepResult<Arc<dyn Export>> {
        if self.row.is_some() {
            return self.open(pid, BagOptions::default(), None);
        }
        export::of_bag(Bag::unchecked(Tree::open(&self.path).map_err(Error::for_step)?), pid, false)
    }
}

pub(crate) struct Source {
    pub export: Arc<dyn Export>,
    local: Local,
}

impl Source {
    pub async fn open(
        migration: &Migration,
        context: &Context,
        item: &Item<Env>,
    ) -> StepResult<Self> {
        let source = Self::with(migration, context, item, item.env.checksums.clone()).await?;
        refuse_changed(&item.env, &*source.export).map(|()| source)
    }

    pub async fn open_as_it_is(
        migration: &Migration,
        context: &Context,
        item: &Item<Env>,
    ) -> StepResult<Self> {
        Self::with(migration, context, item, None).await
    }

    async fn with(
        migration: &Migration,
        context: &Context,
        item: &Item<Env>,
        checksums: Option<Measured>,
    ) -> StepResult<Self> {
        let local = Local::of(migration, context, item).await?;
        let pid = item.key.clone();
        let options = BagOptions::of(migration);
        context
            .blocking(move |_| Ok(Self { export: local.open(pid, options, checksums)?, local }))
            .await
    }

    /// Checks every file, and returns the keys of env that say so.
    pub async fn verify(&self, context: &Context) -> StepResult<Value> {
        let export = self.export.clone();
        let verify = move |cancel: &_| {
            let checksums = export.verify(cancel)?;
            let mut keys = json!({
                "validated": export.fingerprint(),
                "not_migrated": omissions::not_migrated(&*export),
            });
            if !export.has_manifest() {
                keys["checksums"] = json!(checksums);
            }
            Ok(keys)
        };
        context.blocking(verify).await
    }

    /// Reads the bag, off the async threads.
    pub async fn read<T: Send + 'static>(
        &self,
        context: &Context,
        read: impl FnOnce(&dyn Export) -> StepResult<T> + Send + 'static,
    ) -> StepResult<T> {
        let export = self.export.clone();
        context.blocking(move |_| read(&*export)).await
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
pub(crate) fn refuse_changed(env: &Env, export: &dyn Export) -> StepResult<()> {
    if env.validated.as_ref().is_some_and(|validated| *validated != export.fingerprint()) {
        let what = if export.has_manifest() { "the bag" } else { "a file" };
        return Err(StepError::permanent(format!(
            "{what} has changed since it was validated; reset the work to `validate`"
        )));
    }
    Ok(())
}

/// For a command, which has no cache: lends a work to `read`, off the async threads.
pub(crate) async fn visit<T: Send + 'static>(
    migration: &Migration,
    Address { place, row }: Address,
    pid: &str,
    checksums: Option<Measured>,
    read: impl FnOnce(&dyn Export) -> StepResult<T> + Send + 'static,
) -> StepResult<T> {
    let (path, copy) = match &place {
        Place::Local(path) => (path.clone(), None),
        place => {
            let parcel = parcel_at(migration, place).await?;
            let folder = spawn_blocking(TempDir::new).await??;
            (parcel.fetch(&migration.storage, folder.path()).await?, Some(folder))
        }
    };
    let pid = pid.to_owned();
    let options = BagOptions::of(migration);
    let work = move || {
        let _copy = copy;
        read(&*Local { path, row, cached: None }.open(pid, options, checksums)?)
    };
    spawn_blocking(work).await?
}
