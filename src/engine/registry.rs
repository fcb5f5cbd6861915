//! What pipelines and programs add to Stepwell.

use std::{
    any::{Any, TypeId},
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use sqlx::migrate::Migrator;

use crate::engine::{
    intake::Intake,
    mistake::{cause_and_help, suggestion},
    step::{
        Action, Context, Item, StepResult,
        general::{self, Defect},
    },
    store::{Functions, Schema, Store},
};

type Factory = Box<dyn Fn(&toml::Table) -> Result<Action, Defect> + Send + Sync>;
type InputReader =
    Box<dyn Fn(Vec<OsString>, Intake) -> BoxFuture<'static, anyhow::Result<()>> + Send + Sync>;
type Probe = Box<dyn Fn() -> BoxFuture<'static, anyhow::Result<()>> + Send + Sync>;
pub(crate) type Feed = Arc<dyn Fn(Store) -> BoxFuture<'static, anyhow::Result<()>> + Send + Sync>;
type Sequel = Box<dyn Fn(Store) -> BoxFuture<'static, anyhow::Result<()>> + Send + Sync>;
pub(crate) type HostCheck = Arc<dyn Fn() -> anyhow::Result<()> + Send + Sync>;

/// Collects actions, machines, migrations, input readers, checks and pages. Where two have one
/// name, the later wins: that is how a program replaces one step of a shipped machine.
pub struct Registry {
    base_dir: PathBuf,
    actions: BTreeMap<String, Factory>,
    /// While a pipeline that has no settings adds its parts, the name of its first section.
    pub(crate) unconfigured: Option<&'static str>,
    /// Each with what `unconfigured` was when it was added.
    pub(crate) machines: Vec<(String, Option<&'static str>)>,
    pub(crate) restricted: Vec<String>,
    pub(crate) schema: Schema,
    pub(crate) after_migration: BTreeMap<String, Sequel>,
    pub(crate) readers: BTreeMap<String, InputReader>,
    pub(crate) cancel_notes: BTreeMap<String, String>,
    pub(crate) checks: BTreeMap<String, HostCheck>,
    pub(crate) notes: Vec<Box<dyn Fn() -> Option<String> + Send + Sync>>,
    pub(crate) services: BTreeMap<String, Probe>,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) feeds: BTreeMap<String, Feed>,
    extensions: BTreeMap<TypeId, Box<dyn Any + Send + Sync>>,
}

impl Registry {
    pub(crate) fn new(base_dir: &Path) -> Self {
        let mut registry = Self {
            base_dir: base_dir.into(),
            actions: BTreeMap::new(),
            unconfigured: None,
            machines: Vec::new(),
            restricted: Vec::new(),
            schema: Schema::engine(),
            after_migration: BTreeMap::new(),
            readers: BTreeMap::new(),
            cancel_notes: BTreeMap::new(),
            checks: BTreeMap::new(),
            notes: Vec::new(),
            services: BTreeMap::new(),
            folders: Vec::new(),
            feeds: BTreeMap::new(),
            extensions: BTreeMap::new(),
        };
        registry.action("noop", general::noop());
        registry
    }

    /// The settings file's folder, where relative paths in the settings start.
    pub fn base_dir(&self) -> &Path {
        &self.base_dir
    }

    /// Adds an async function as `action = "name"`.
    pub fn step<Env, F, Fut>(&mut self, name: &str, step: F) -> &mut Self
    where
        Env: DeserializeOwned,
        F: Fn(Context, Item<Env>) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = StepResult> + Send + 'static,
    {
        self.action(name, Action::new(step))
    }

    /// Like [`Self::step`], for a function that first takes what a pipeline's steps share.
    pub fn step_sharing<Shared, Env, Fut>(
        &mut self,
        shared: &Arc<Shared>,
        name: &str,
        step: fn(Arc<Shared>, Context, Item<Env>) -> Fut,
    ) -> &mut Self
    where
        Shared: Send + Sync + 'static,
        Env: DeserializeOwned + 'static,
        Fut: Future<Output = StepResult> + Send + 'static,
    {
        let shared = shared.clone();
        self.step(name, move |context, item| step(shared.clone(), context, item))
    }

    /// Adds an action that takes no parameters.
    pub fn action(&mut self, name: &str, action: Action) -> &mut Self {
        let factory = move |with: &toml::Table| match with.is_empty() {
            true => Ok(action.clone()),
            false => Err(("this action takes no parameters".into(), "remove its `with`".into())),
        };
        self.actions.insert(name.into(), Box::new(factory));
        self
    }

    /// Adds an action that is built from each step's `with = { … }`, checked before anything runs.
    pub fn action_with<With: DeserializeOwned>(
        &mut self,
        name: &str,
        build: impl Fn(With) -> Action + Send + Sync + 'static,
    ) -> &mut Self {
        let factory = move |with: &toml::Table| {
            with.clone().try_into().map(&build).map_err(|error: toml::de::Error| {
                let (cause, help) = cause_and_help(error.message());
                (
                    format!("in this action's `with`: {cause}"),
                    help.unwrap_or("see the action's documentation".into()),
                )
            })
        };
        self.actions.insert(name.into(), Box::new(factory));
        self
    }

    /// Adds a machine, as the text of its TOML file. A user's file with its name replaces it.
    pub fn machine(&mut self, text: impl Into<String>) -> &mut Self {
        self.machines.push((text.into(), self.unconfigured));
        self
    }

    /// Keeps the items of `machine` from everyone below operator, in the console and the API. So it
    /// does with its pauses, the rows of `stepwell.audit` that have its name, and the metrics that
    /// have it as their label `machine`. It also holds for a user's file that replaces the machine.
    pub fn restrict(&mut self, machine: &str) -> &mut Self {
        self.restricted.push(machine.into());
        self
    }

    /// Adds migrations with a ledger of their own. They run after the engine's.
    pub fn migrations(&mut self, name: &str, migrator: Migrator) -> &mut Self {
        self.schema.add_migrations(name, migrator);
        self
    }

    /// Adds functions, triggers and views. Unlike migrations, they are edited in place.
    pub fn functions(&mut self, name: &str, functions: Functions) -> &mut Self {
        self.schema.add_functions(name, functions);
        self
    }

    /// Adds the part of an upgrade that lies outside the database, and cannot wait for a worker. It
    /// runs at every `db migrate`, which fails with its error, so it must be safe to repeat. Any
    /// other command runs it only if that command has migrated, and warns of its error. The
    /// migrations are committed by then.
    pub fn after_migration<Finishing>(
        &mut self,
        name: &str,
        finish: impl Fn(Store) -> Finishing + Send + Sync + 'static,
    ) -> &mut Self
    where
        Finishing: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.after_migration.insert(name.into(), Box::new(move |store| Box::pin(finish(store))));
        self
    }

    /// Says how `run` and `submit` turn their arguments into items of `machine`. Without this,
    /// each argument is a key. A `run` with no arguments calls it with none, before it takes the
    /// open items.
    pub fn inputs<Reading>(
        &mut self,
        machine: &str,
        read: impl Fn(Vec<OsString>, Intake) -> Reading + Send + Sync + 'static,
    ) -> &mut Self
    where
        Reading: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.readers
            .insert(machine.into(), Box::new(move |inputs, intake| Box::pin(read(inputs, intake))));
        self
    }

    /// Says what a cancel of `machine`'s items does not undo. The command, the console and the API
    /// show it.
    pub fn cancel_note(&mut self, machine: &str, note: &str) -> &mut Self {
        self.cancel_notes.insert(machine.into(), note.into());
        self
    }

    /// Adds a test of what `machine` needs on this host, for `check`, `doctor` and `run`. It may
    /// block.
    pub fn check(
        &mut self,
        machine: &str,
        check: impl Fn() -> anyhow::Result<()> + Send + Sync + 'static,
    ) -> &mut Self {
        self.checks.insert(machine.into(), Arc::new(check));
        self
    }

    /// Adds something for `doctor` to say of this host that is no problem, such as a tool that the
    /// work can do without. It may block.
    pub fn note(&mut self, note: impl Fn() -> Option<String> + Send + Sync + 'static) -> &mut Self {
        self.notes.push(Box::new(note));
        self
    }

    /// Adds a test of an outside service, for `doctor` alone: work starts even while it is down.
    pub fn service<Probing>(
        &mut self,
        name: &str,
        probe: impl Fn() -> Probing + Send + Sync + 'static,
    ) -> &mut Self
    where
        Probing: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.services.insert(name.into(), Box::new(move || Box::pin(probe())));
        self
    }

    /// Names a folder that steps write to, so that `doctor` notices when its disk is full or
    /// read-only.
    pub fn folder(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.folders.push(self.base_dir.join(path));
        self
    }

    /// Adds something that submits items of `machine`, such as the watcher of a folder. Each
    /// `worker` and `serve` with that machine runs it, again a second after it ends, and drops it
    /// at shutdown.
    pub fn feed<Feeding>(
        &mut self,
        machine: &str,
        feed: impl Fn(Store) -> Feeding + Send + Sync + 'static,
    ) -> &mut Self
    where
        Feeding: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.feeds.insert(machine.into(), Arc::new(move |store| Box::pin(feed(store))));
        self
    }

    /// What a layer above the engine keeps here, under a type of its own.
    pub(crate) fn extension<T: Any>(&self) -> Option<&T> {
        self.extensions.get(&TypeId::of::<T>())?.downcast_ref()
    }

    pub(crate) fn extend<T: Any + Default + Send + Sync>(
        &mut self,
        change: impl FnOnce(&mut T),
    ) -> &mut Self {
        let extension =
            self.extensions.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        if let Some(extension) = extension.downcast_mut() {
            change(extension);
        }
        self
    }

    pub(crate) fn build(&self, name: &str, with: &toml::Table) -> Result<Action, Defect> {
        let unknown = || {
            (
                format!("there is no action `{name}`"),
                suggestion(name, self.actions.keys().map(String::as_str)),
            )
        };
        self.actions.get(name).ok_or_else(unknown)?(with)
    }
}
