//! One installation as a process sees it: settings, machines with their code, and the database.

use std::{collections::BTreeMap, io::ErrorKind, path::Path, sync::Arc};

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::engine::{
    machine::{Machine, Step},
    mistake::{Mistake, suggestion},
    registry::Registry,
    secrets,
    settings::Settings,
    step::{
        Action, causes,
        general::{self, Template},
    },
    store::{self, Change, Registrar, Store, Stranded, database::Database},
};

/// Checked settings and machines, ready to work. `App::site` makes one.
#[derive(Clone)]
pub struct Site(Arc<Parts>);

struct Parts {
    settings: Settings,
    registry: Registry,
    machines: BTreeMap<String, (Arc<Machine>, Vec<Action>)>,
    database: Database,
    store: OnceCell<Store>,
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
    pub(crate) fn load(settings: Settings, registry: Registry) -> Result<Self, Mistake> {
        let mut mistakes = Vec::new();
        let mut definitions = BTreeMap::new();
        for text in &registry.machines {
            let machine = Machine::parse("built in", text)?;
            definitions.insert(machine.name.clone(), machine);
        }
        definitions.extend(read_folder(&settings, &mut mistakes)?);
        let with_branches = |machine: Machine| {
            let branches = machine.branches.clone();
            branches.into_iter().chain([Arc::new(machine)])
        };
        let definitions: BTreeMap<String, Arc<Machine>> = definitions
            .into_values()
            .flat_map(with_branches)
            .map(|one| (one.name.clone(), one))
            .collect();

        let steps = definitions.values().flat_map(|machine| &machine.steps);
        let pings = definitions
            .values()
            .flat_map(|machine| &machine.schedules)
            .filter_map(|one| one.ping.as_deref());
        let texts = pings.chain(settings.alerts.webhooks());
        secrets::add(steps.flat_map(|step| general::secret_variables(&step.kind)));
        secrets::add(texts.flat_map(|text| Template::with_variables(text).variables()));
        secrets::add(settings.alerts.pass_env.iter().cloned());
        let mut machines = BTreeMap::new();
        for (name, machine) in definitions {
            let bound = machine.steps.iter().map(|step| bind(&machine, step, &registry, &settings));
            let actions = bound
                .filter_map(|action| action.map_err(|mistake| mistakes.push(mistake)).ok())
                .collect();
            machines.insert(name, (machine, actions));
        }
        Mistake::all(mistakes)?;
        let database = Database::of(&settings)?;
        Ok(Self(Arc::new(Parts { settings, registry, machines, database, store: OnceCell::new() })))
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The machines, by name.
    pub fn machines(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.0.machines.values().map(|(machine, _)| machine)
    }

    /// One machine.
    pub fn machine(&self, name: &str) -> Result<&Arc<Machine>, Mistake> {
        let found = self.0.machines.get(name).map(|(machine, _)| machine);
        found.ok_or_else(|| {
            Mistake::unknown("machine", name, self.0.machines.keys().map(String::as_str))
        })
    }

    /// The database. The first call creates or migrates it as needed, and registers those machines
    /// that no live worker serves.
    pub async fn store(&self) -> Result<&Store> {
        self.0.store.get_or_try_init(async || Ok(self.set_up(Registrar::Command).await?.0)).await
    }

    /// Migrates and registers with the rights of `registrar`, whether or not the database is open
    /// already.
    pub(crate) async fn open_as(&self, registrar: Registrar<'_>) -> Result<Opened> {
        let (store, opened) = self.set_up(registrar).await?;
        // Where there is one already, it stays.
        let _ = self.0.store.set(store);
        Ok(opened)
    }

    async fn set_up(&self, registrar: Registrar<'_>) -> Result<(Store, Opened)> {
        let store = match self.0.store.get() {
            Some(store) => store.clone(),
            None => self.0.database.connect().await?,
        };
        let may_stop_workers = registrar != Registrar::Command;
        let applied =
            self.0.database.migrate(&store, &self.0.registry.schema, may_stop_workers).await?;
        let mut unfinished = Vec::new();
        if registrar == Registrar::Migration {
            unfinished = self.finish_upgrade(&store).await;
        } else if applied.has_migrated {
            for cause in self.finish_upgrade(&store).await {
                tracing::warn!("{cause}");
            }
        }
        let passed_over = self.register(&store, &self.definitions(), registrar).await?;
        Ok((store, Opened { stopped_workers: applied.stopped_workers, passed_over, unfinished }))
    }

    /// Returns what went wrong. One pipeline's trouble does not hold up another's upgrade.
    async fn finish_upgrade(&self, store: &Store) -> Vec<String> {
        let mut unfinished = Vec::new();
        for (name, finish) in &self.0.registry.after_migration {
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
        let revisions = self.0.registry.schema.revisions();
        let registration = store::machines_register(store, &revisions, machines, by).await?;
        self.refuse_stranded(registration.stranded)?;
        Ok(registration.passed_over)
    }

    /// Fails if these machines would strand items in `store`. Changes nothing.
    pub(crate) async fn check_against(&self, store: &Store) -> Result<()> {
        self.refuse_stranded(store::machines_check(store, &self.definitions()).await?)?;
        let known: Vec<&str> = self.0.machines.keys().map(String::as_str).collect();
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
            format!("Items that have begun go on at `{step}`. Another cancel stops that too.")
        });
        match change {
            Change::Cancel => own.into_iter().chain(undo).reduce(|own, undo| own + " " + &undo),
            Change::Redact => own,
            _ => None,
        }
    }

    pub(crate) fn bound(&self) -> impl Iterator<Item = &(Arc<Machine>, Vec<Action>)> {
        self.0.machines.values()
    }

    pub(crate) fn database(&self) -> &Database {
        &self.0.database
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.0.registry
    }

    fn definitions(&self) -> Vec<&Machine> {
        self.machines().map(Arc::as_ref).collect()
    }

    fn refuse_stranded(&self, stranded: Vec<Stranded>) -> Result<(), Mistake> {
        let mistake = |Stranded { machine, state, count }| {
            let path = self.machine(&machine).map(|machine| machine.path()).unwrap_or_default();
            Mistake::new(format!(
                "{path}: machine `{machine}` no longer has the step `{state}`, and {count} of its \
                 items are still there\n\
                 If the step was renamed, add renamed_from = \"{state}\" to the step that takes \
                 its place.\n\
                 Or move the items first: stepwell reset {machine} --state {state} --to STATE"
            ))
        };
        Mistake::all(stranded.into_iter().map(mistake).collect())
    }
}

fn bind(
    machine: &Machine,
    step: &Step,
    registry: &Registry,
    settings: &Settings,
) -> Result<Action, Mistake> {
    if let Some(permit) =
        step.permit.as_ref().filter(|permit| !settings.permits.contains_key(*permit))
    {
        let known = suggestion(permit, settings.permits.keys().map(String::as_str));
        let help = format!(
            "permits are set in stepwell.toml, as in [permits] {permit} = \"30/min\"; {known}"
        );
        return Err(machine.source.mistake(
            step.permit_span.clone(),
            &format!("there is no permit `{permit}`"),
            Some(&help),
        ));
    }
    let action = general::action(step, settings, |name, with| registry.build(name, with));
    action.map_err(|(cause, help)| {
        machine.source.mistake(step.kind_span.clone(), &cause, Some(&help))
    })
}

fn read_folder(
    settings: &Settings,
    mistakes: &mut Vec<Mistake>,
) -> Result<BTreeMap<String, Machine>, Mistake> {
    let unreadable = |error: std::io::Error| Mistake::new(error.to_string());
    let mut paths = match fs_err::read_dir(&settings.machines_dir) {
        Err(error)
            if error.kind() == ErrorKind::NotFound
                && settings.machines_dir == settings.base_dir.join("state_machines") =>
        {
            return Ok(BTreeMap::new());
        }
        entries => entries.and_then(|entries| {
            entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>()
        }),
    }
    .map_err(unreadable)?;
    paths.retain(|path| is_machine_file(path));
    paths.sort();

    let mut machines: BTreeMap<String, Machine> = BTreeMap::new();
    for path in paths {
        let shown = path.strip_prefix(&settings.base_dir).unwrap_or(&path).display().to_string();
        match fs_err::read_to_string(&path)
            .map_err(unreadable)
            .and_then(|text| Machine::parse(&shown, &text))
        {
            Err(mistake) => mistakes.push(mistake),
            Ok(machine) => {
                if let Some(other) = machines.insert(machine.name.clone(), machine) {
                    let name = &other.name;
                    let first = other.path();
                    mistakes.push(Mistake::new(format!(
                        "{first} and {shown} are both named `{name}`; rename or remove one"
                    )));
                }
            }
        }
    }
    Ok(machines)
}

/// Editors and macOS leave hidden files beside the real ones.
fn is_machine_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
}
