//! A site's machines at one moment, each step bound to its code. A file with a mistake is set
//! aside, and takes no other machine with it.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    path::Path,
    sync::{Arc, LazyLock},
};

use regex::Regex;

use crate::engine::{
    machine::{Machine, Step, owner_of},
    mistake::{Mistake, suggestion},
    registry::Registry,
    secrets,
    settings::Settings,
    step::{
        Action,
        general::{self, Template},
    },
    store::Stranded,
};

/// A machine, and the code of each of its steps.
pub(crate) type Bound = (Arc<Machine>, Vec<Action>);

/// Each file of the machines' folder, with its text or why that cannot be read.
pub(crate) type Files = BTreeMap<String, Result<String, String>>;

#[derive(Clone, Default)]
pub(crate) struct Catalogue {
    /// By name, the machines of branches too.
    pub bound: BTreeMap<String, Bound>,
    pub broken: Vec<Broken>,
    /// The machines of the pipelines that have no settings, each with its pipeline.
    pub unconfigured: BTreeMap<String, &'static str>,
    /// What it was made from.
    pub files: Files,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Broken {
    /// Of its machine, as far as the file shows.
    pub name: String,
    pub path: String,
    pub mistake: String,
}

impl Catalogue {
    /// Blocks.
    pub fn of(files: Files, settings: &Settings, registry: &Registry) -> Result<Self, Mistake> {
        let mut catalogue = Self::default();
        let mut machines = BTreeMap::new();
        for (text, unconfigured) in &registry.machines {
            let machine = Machine::parse(Machine::BUILT_IN, text)?;
            catalogue.unconfigured.extend(unconfigured.map(|name| (machine.name.clone(), name)));
            keep_secrets_of(&machine);
            machines.insert(machine.name.clone(), machine);
        }
        machines.extend(catalogue.parse(&files));
        // The shipped machine of its name must not stand in for a broken file.
        machines.retain(|name, _| catalogue.broken.iter().all(|broken| broken.name != *name));
        for machine in machines.into_values() {
            let name = machine.name.clone();
            let path = machine.path().to_owned();
            match bind_with_branches(machine, registry, settings) {
                Ok(family) => catalogue.add(family),
                Err(mistake) => {
                    catalogue.broken.push(Broken { name, path, mistake: mistake.to_string() });
                }
            }
        }
        Ok(Self { files, ..catalogue })
    }

    fn parse(&mut self, files: &Files) -> BTreeMap<String, Machine> {
        let mut machines: BTreeMap<String, Machine> = BTreeMap::new();
        for (path, text) in files {
            let parsed =
                text.clone().map_err(Mistake::new).and_then(|text| Machine::parse(path, &text));
            let (name, mistake) = match parsed {
                Err(mistake) => {
                    let text = text.as_deref().unwrap_or_default();
                    secrets::add(secrets_in(text));
                    (name_in(path, text), mistake.to_string())
                }
                Ok(machine) => {
                    keep_secrets_of(&machine);
                    let Some(other) = machines.insert(machine.name.clone(), machine) else {
                        continue;
                    };
                    let name = &other.name;
                    let first = other.path();
                    let mistake =
                        format!("{first} and {path} are both named `{name}`; rename or remove one");
                    (other.name, mistake)
                }
            };
            self.broken.push(Broken { name, path: path.clone(), mistake });
        }
        machines
    }

    pub fn machine(&self, name: &str) -> Option<&Arc<Machine>> {
        self.bound.get(name).map(|(machine, _)| machine)
    }

    /// A machine and those of its branches.
    pub fn family<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Bound> {
        self.bound.values().filter(move |(machine, _)| owner_of(&machine.name) == name)
    }

    pub fn add(&mut self, family: impl IntoIterator<Item = Bound>) {
        self.bound.extend(family.into_iter().map(|bound| (bound.0.name.clone(), bound)));
    }

    /// With its branches.
    pub fn remove(&mut self, name: &str) {
        self.bound.retain(|own, _| owner_of(own) != name);
    }

    pub fn stranding(&self, Stranded { machine, state, count }: Stranded) -> Broken {
        let name = owner_of(&machine);
        let Some(path) = self.machine(name).map(|owner| owner.path()) else {
            let mistake = format!(
                "the file of machine `{name}` is gone, and {count} of its items are at `{state}`\n\
                 Put it back, or give them up: stepwell cancel {name} --all"
            );
            return Broken { name: name.into(), path: String::new(), mistake };
        };
        let mistake = format!(
            "{path}: machine `{machine}` no longer has the step `{state}`, and {count} of its \
             items are still there, or on their way\n\
             If the step was renamed, add renamed_from = \"{state}\" to the step that takes \
             its place.\n\
             Or move the items first: stepwell reset {machine} --state {state} --to STATE"
        );
        Broken { name: name.into(), path: path.into(), mistake }
    }

    /// An error if any file is broken.
    pub fn mistakes(&self) -> Result<(), Mistake> {
        Mistake::all(self.broken.iter().map(|broken| Mistake::new(&broken.mistake)).collect())
    }
}

/// Of a file that cannot be parsed: what its first `name` says, or else its own name.
fn name_in(path: &str, text: &str) -> String {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^\W*name\s*=\s*["']?([\w-]+)"#).expect("it is valid"));
    let head = text.split("[[").next().unwrap_or_default();
    match NAME.captures(head) {
        Some(found) => found[1].into(),
        None => Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into(),
    }
}

/// Of a file that cannot be parsed. The other machines' programs must still not get them.
fn secrets_in(text: &str) -> Vec<String> {
    static LIST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"pass_env\s*=\s*\[([^\]=]*)").expect("it is valid"));
    let lists = LIST.captures_iter(text).filter_map(|found| found.get(1));
    let passed = lists.flat_map(|list| list.as_str().split(['"', '\'']).skip(1).step_by(2));
    let is_of_a_program = |line: &&str| line.trim_start().starts_with("run");
    let lines = text.lines().filter(|line| !is_of_a_program(line));
    let filled_in = lines.flat_map(|line| Template::with_variables(line).variables());
    passed.map(String::from).chain(filled_in).collect()
}

fn keep_secrets_of(machine: &Machine) {
    let branches = machine.branches.iter().flat_map(|branch| &branch.steps);
    let steps = machine.steps.iter().chain(branches);
    secrets::add(steps.flat_map(|step| general::secret_variables(&step.kind)));
    let pings = machine.schedules.iter().filter_map(|schedule| schedule.ping.as_deref());
    secrets::add(pings.flat_map(|url| Template::with_variables(url).variables()));
}

fn bind_with_branches(
    machine: Machine,
    registry: &Registry,
    settings: &Settings,
) -> Result<Vec<Bound>, Mistake> {
    let mut mistakes = Vec::new();
    let mut family = Vec::new();
    for machine in machine.branches.clone().into_iter().chain([Arc::new(machine)]) {
        let bound = machine.steps.iter().map(|step| bind(&machine, step, registry, settings));
        let actions = bound.filter_map(|action| action.map_err(|one| mistakes.push(one)).ok());
        family.push((machine.clone(), actions.collect()));
    }
    Mistake::all(mistakes).map(|()| family)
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

/// Blocks.
pub(crate) fn read_files(settings: &Settings) -> Result<Files, Mistake> {
    let is_default = settings.machines_dir == settings.base_dir.join("state_machines");
    let paths = match fs_err::read_dir(&settings.machines_dir) {
        Err(error) if error.kind() == ErrorKind::NotFound && is_default => Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let paths = paths.map_err(|error| Mistake::new(error.to_string()))?;
    let read = |path: &Path| {
        let shown = path.strip_prefix(&settings.base_dir).unwrap_or(path).display().to_string();
        (shown, fs_err::read_to_string(path).map_err(|error| error.to_string()))
    };
    Ok(paths.iter().filter(|path| is_machine_file(path)).map(|path| read(path)).collect())
}

/// Editors and macOS leave hidden files beside the real ones.
fn is_machine_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
}
