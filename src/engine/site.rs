//! One installation as a process sees it: settings, machines with their code, and the database.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{OnceCell, watch};

use crate::engine::{
    catalogue::{self, Bound, Broken, Catalogue},
    machine::{Machine, owner_of},
    mistake::Mistake,
    registry::Registry,
    secrets,
    settings::Settings,
    step::{causes, general::Template},
    store::{self, Change, Registrar, Store, Stranded, database::Database},
};

/// Checked settings and machines, ready to work. `App::site` makes one.
#[derive(Clone)]
pub struct Site {
    parts: Arc<Parts>,
    catalogue: Arc<Catalogue>,
}

struct Parts {
    settings: Settings,
    registry: Registry,
    latest: watch::Sender<Arc<Catalogue>>,
    needed: Needed,
    database: Database,
    store: OnceCell<Store>,
}

/// The machines that a process cannot do without. It only warns of a mistake in another.
pub(crate) enum Needed {
    All,
    Only(Vec<String>),
}

/// What came of opening the database.
pub(crate) struct Opened {
    /// They were too old for the migrated schema.
    pub stopped_workers: Vec<String>,
    /// Machines that live workers serve by another file than this site's.
    pub passed_over: Vec<String>,
    /// Why each pipeline that could not finish its upgrade could not.
    pub unfinished: Vec<String>,
}

impl Site {
    pub(crate) fn load(
        settings: Settings,
        registry: Registry,
        needed: Needed,
    ) -> Result<Self, Mistake> {
        let webhooks = settings.alerts.webhooks();
        secrets::add(webhooks.flat_map(|text| Template::with_variables(text).variables()));
        secrets::add(settings.alerts.pass_env.iter().cloned());
        let catalogue = Catalogue::of(catalogue::read_files(&settings)?, &settings, &registry)?;
        needed.hold_against(&catalogue, 0)?;
        let catalogue = Arc::new(catalogue);
        let latest = watch::Sender::new(catalogue.clone());
        let database = Database::of(&settings)?;
        let parts = Parts { settings, registry, latest, needed, database, store: OnceCell::new() };
        Ok(Self { parts: Arc::new(parts), catalogue })
    }

    /// The same site, with the machines that a worker has reloaded since.
    #[must_use]
    pub fn latest(&self) -> Self {
        Self { parts: self.parts.clone(), catalogue: self.parts.latest.borrow().clone() }
    }

    /// The same site, as it would be with these machines.
    pub(crate) fn with(&self, catalogue: Catalogue) -> Self {
        Self { parts: self.parts.clone(), catalogue: Arc::new(catalogue) }
    }

    pub(crate) fn catalogue(&self) -> &Arc<Catalogue> {
        &self.catalogue
    }

    /// Makes these the latest machines.
    pub(crate) fn publish(&self, catalogue: Catalogue) {
        self.parts.latest.send_replace(Arc::new(catalogue));
    }

    /// It is told of each later [`Self::publish`].
    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<Catalogue>> {
        self.parts.latest.subscribe()
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.parts.settings
    }

    /// The machines, by name.
    pub fn machines(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.bound().map(|(machine, _)| machine)
    }

    /// One machine.
    pub fn machine(&self, name: &str) -> Result<&Arc<Machine>, Mistake> {
        let known = self.catalogue.bound.keys().map(String::as_str);
        self.catalogue.machine(name).ok_or_else(|| Mistake::unknown("machine", name, known))
    }

    /// The database. The first call creates or migrates it as needed, and registers those machines
    /// that no live worker serves.
    pub async fn store(&self) -> Result<&Store> {
        self.parts
            .store
            .get_or_try_init(async || Ok(self.set_up(Registrar::Command).await?.0))
            .await
    }

    /// Migrates and registers with the rights of `registrar`, whether or not the database is open
    /// already.
    pub(crate) async fn open_as(&self, registrar: Registrar<'_>) -> Result<Opened> {
        let (store, opened) = self.set_up(registrar).await?;
        self.adopt(store);
        Ok(opened)
    }

    /// Saves connecting again before [`Self::open_as`]. Where there is a store already, that stays.
    pub(crate) fn adopt(&self, store: Store) {
        let _ = self.parts.store.set(store);
    }

    async fn set_up(&self, registrar: Registrar<'_>) -> Result<(Store, Opened)> {
        let store = match self.parts.store.get() {
            Some(store) => store.clone(),
            None => self.parts.database.connect().await?,
        };
        let may_stop_workers = registrar != Registrar::Command;
        let applied = self
            .parts
            .database
            .migrate(&store, &self.parts.registry.schema, may_stop_workers)
            .await?;
        let mut unfinished = Vec::new();
        if registrar == Registrar::Migration {
            unfinished = self.finish_upgrade(&store).await;
        } else if applied.has_migrated {
            for cause in self.finish_upgrade(&store).await {
                tracing::warn!("{cause}");
            }
        }
        let passed_over = self.register_all(&store, registrar).await?;
        Ok((store, Opened { stopped_workers: applied.stopped_workers, passed_over, unfinished }))
    }

    /// A machine that would strand items counts as broken.
    async fn register_all(&self, store: &Store, by: Registrar<'_>) -> Result<Vec<String>> {
        let revisions = self.parts.registry.schema.revisions();
        loop {
            let site = self.latest();
            let done = store::machines_register(store, &revisions, &site.definitions(), by).await?;
            if done.stranded.is_empty() {
                return Ok(done.passed_over);
            }
            let mut catalogue = Catalogue::clone(&site.catalogue);
            let known = catalogue.broken.len();
            for stranded in done.stranded {
                let broken = site.catalogue.stranding(stranded);
                catalogue.remove(&broken.name);
                catalogue.broken.push(broken);
            }
            self.parts.needed.hold_against(&catalogue, known)?;
            self.publish(catalogue);
        }
    }

    /// Returns what went wrong. One pipeline's trouble does not hold up another's upgrade.
    async fn finish_upgrade(&self, store: &Store) -> Vec<String> {
        let mut unfinished = Vec::new();
        for (name, finish) in &self.parts.registry.after_migration {
            if let Err(error) = finish(store.clone()).await {
                unfinished.push(format!(
                    "the tables are up to date, but the upgrade of {name} is not finished: {}\n\
                     Put that right, and then run: stepwell db migrate",
                    causes(&error)
                ));
            }
        }
        unfinished
    }

    /// Returns the names of the machines that it passed over.
    pub(crate) async fn register(
        &self,
        store: &Store,
        machines: &[&Machine],
        by: Registrar<'_>,
    ) -> Result<Vec<String>> {
        let revisions = self.parts.registry.schema.revisions();
        let registration = store::machines_register(store, &revisions, machines, by).await?;
        self.refuse_stranded(registration.stranded)?;
        Ok(registration.passed_over)
    }

    /// Fails if these machines would strand items in `store`. Changes nothing.
    pub(crate) async fn check_against(&self, store: &Store) -> Result<()> {
        self.refuse_stranded(store::machines_check(store, &self.definitions()).await?)?;
        let known: Vec<&str> = self.catalogue.bound.keys().map(String::as_str).collect();
        let mistake = |(machine, count)| {
            Mistake::new(format!(
                "machine `{machine}` has no file here and no worker, and {count} of its items are \
                 not finished\n\
                 Put its file back, or give them up: stepwell cancel {machine} --all"
            ))
        };
        Ok(Mistake::all(
            store::machines_abandoned(store, &known).await?.into_iter().map(mistake).collect(),
        )?)
    }

    /// What a person should know who makes `change` to items of `machine`. A redaction cancels too.
    pub(crate) fn note_on(&self, machine: &str, change: &Change) -> Option<String> {
        let own = self.registry().cancel_notes.get(machine).cloned();
        let undo = self.machine(machine).ok().and_then(|machine| machine.on_cancel.as_ref());
        let undo = undo.map(|step| {
            format!("An item that has begun, and is not being undone already, goes on at `{step}`.")
        });
        match change {
            Change::Cancel => own.into_iter().chain(undo).reduce(|own, undo| own + " " + &undo),
            Change::Redact => own,
            _ => None,
        }
    }

    pub(crate) fn bound(&self) -> impl Iterator<Item = &Bound> {
        self.catalogue.bound.values()
    }

    pub(crate) fn database(&self) -> &Database {
        &self.parts.database
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.parts.registry
    }

    fn definitions(&self) -> Vec<&Machine> {
        self.machines().map(Arc::as_ref).collect()
    }

    fn refuse_stranded(&self, stranded: Vec<Stranded>) -> Result<(), Mistake> {
        let mistake = |stranded| Mistake::new(self.catalogue.stranding(stranded).mistake);
        Mistake::all(stranded.into_iter().map(mistake).collect())
    }
}

impl Needed {
    /// Fails if a machine that is needed may be broken. Otherwise it warns of those that are, past
    /// the first `known`.
    fn hold_against(&self, catalogue: &Catalogue, known: usize) -> Result<(), Mistake> {
        match self {
            Self::Only(names) if names.iter().all(|name| catalogue.machine(name).is_some()) => {
                for Broken { name, mistake, .. } in &catalogue.broken[known..] {
                    tracing::error!("`{name}` is left out: {mistake}");
                }
                Ok(())
            }
            Self::Only(names) if !catalogue.broken.is_empty() => {
                let known = || catalogue.bound.keys().map(String::as_str);
                let is_broken =
                    |name| catalogue.broken.iter().any(|one| one.name == owner_of(name));
                let unknown = (names.iter())
                    .filter(|name| catalogue.machine(name).is_none() && !is_broken(name))
                    .map(|name| Mistake::unknown("machine", name, known()));
                Mistake::all(unknown.chain(catalogue.mistakes().err()).collect())
            }
            _ => catalogue.mistakes(),
        }
    }
}
