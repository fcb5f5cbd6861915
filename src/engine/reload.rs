//! Takes up machine files that have changed. A machine whose new file is bad stays as it was.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::time::Instant;

use crate::engine::{
    catalogue::{self, Broken, Catalogue, Files},
    machine::{Machine, Step, owner_of},
    mistake::Mistake,
    site::Site,
    step::{causes, general::Scrutiny},
    store::{Registrar, Status, Store, Stranded},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Trying a refused file again takes at most a tenth of the time, since it may import a model.
const REST_FACTOR: u32 = 9;

pub(crate) struct Reloader {
    site: Site,
    store: Store,
    /// At the last look. A file counts once it has been the same twice, since it may be half saved.
    seen: Files,
    /// A file was refused for items, which may move, or for something lacking, which may come.
    try_again_at: Option<Instant>,
    last_error: String,
}

impl Reloader {
    pub fn new(site: &Site, store: &Store) -> Self {
        let seen = site.catalogue().files.clone();
        let try_again_at = (!site.catalogue().broken.is_empty()).then(Instant::now);
        Self {
            site: site.clone(),
            store: store.clone(),
            seen,
            try_again_at,
            last_error: String::new(),
        }
    }

    /// Returns once the site's latest machines, or their mistakes, are others than before, with the
    /// machines that live workers serve by a later file.
    pub async fn next(&mut self, serves: impl Fn(&str) -> bool) -> Vec<String> {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            match self.look(&serves).await {
                Ok(Some(passed_over)) => return passed_over,
                Ok(None) => {}
                Err(error) if causes(&error) == self.last_error => {}
                Err(error) => {
                    self.last_error = causes(&error);
                    tracing::warn!("could not reload, and will try again: {}", self.last_error);
                }
            }
        }
    }

    async fn look(&mut self, serves: &impl Fn(&str) -> bool) -> Result<Option<Vec<String>>> {
        let site = self.site.clone();
        let files =
            tokio::task::spawn_blocking(move || catalogue::read_files(site.settings())).await??;
        let is_steady = std::mem::replace(&mut self.seen, files.clone()) == files;
        let old = self.site.catalogue().clone();
        let began = Instant::now();
        let is_due = self.try_again_at.is_some_and(|time| time <= began);
        if !is_steady || (files == old.files && !is_due) {
            return Ok(None);
        }
        let site = self.site.clone();
        let load = move || Catalogue::of(files, site.settings(), site.registry());
        let wanted = tokio::task::spawn_blocking(load).await??;

        let mut new = Catalogue { bound: old.bound.clone(), ..wanted.clone() };
        let mut passed_over = Vec::new();
        let mut reloaded = Vec::new();
        for name in changed(&old, &wanted) {
            match self.register(name, &old, &wanted, serves).await? {
                Ok(held) => {
                    passed_over.extend(held);
                    new.remove(name);
                    new.add(wanted.family(name).cloned());
                    reloaded.push(name);
                }
                Err(broken) => new.broken.push(broken),
            }
        }
        let has_refused = new.broken.len() > wanted.broken.len();
        self.try_again_at = has_refused.then(|| Instant::now() + began.elapsed() * REST_FACTOR);
        for name in &reloaded {
            log_change(name, old.machine(name), new.machine(name));
        }
        for Broken { name, mistake, .. } in
            new.broken.iter().filter(|one| !old.broken.contains(one))
        {
            tracing::error!("`{name}` stays as it was: {mistake}");
        }
        if reloaded.is_empty() && new.files == old.files && new.broken == old.broken {
            return Ok(None);
        }
        self.site.publish(new);
        self.site = self.site.latest();
        Ok(Some(passed_over))
    }

    /// The inner error says which items it would strand, or what it lacks.
    async fn register(
        &self,
        name: &str,
        old: &Catalogue,
        wanted: &Catalogue,
        serves: &impl Fn(&str) -> bool,
    ) -> Result<Result<Vec<String>, Broken>> {
        let mut all: BTreeSet<&String> = old.family(name).map(|(one, _)| &one.name).collect();
        all.extend(wanted.family(name).map(|(one, _)| &one.name));
        for own in all {
            if let Some(stranded) =
                self.stranded(own, old.machine(own), wanted.machine(own)).await?
            {
                return Ok(Err(wanted.stranding(stranded)));
            }
        }
        if let Some(machine) = old.machine(name).and(wanted.machine(name))
            && let Err(mistake) = Mistake::all(self.lacks(name, old, wanted, serves).await?)
        {
            let path = machine.path().into();
            return Ok(Err(Broken { name: name.into(), path, mistake: mistake.to_string() }));
        }
        let family: Vec<&Machine> = wanted.family(name).map(|(machine, _)| &**machine).collect();
        let names = family.iter().map(|machine| machine.name.clone());
        let served: Vec<String> = names.filter(|name| serves(name)).collect();
        Ok(Ok(self.site.register(&self.store, &family, Registrar::Worker(&served)).await?))
    }

    /// What `check` would find in the steps that do something else than before.
    async fn lacks(
        &self,
        name: &str,
        old: &Catalogue,
        wanted: &Catalogue,
        serves: &impl Fn(&str) -> bool,
    ) -> Result<Vec<Mistake>> {
        let is_new = |machine: &Machine, step: &Step| {
            let mut before = old.family(name).flat_map(|(machine, _)| &machine.steps);
            owner_of(&machine.name) == name && before.all(|known| known.kind != step.kind)
        };
        let site = self.site.with(wanted.clone());
        let mut mistakes = site.sql_mistakes(&self.store, is_new).await?;
        for (machine, _) in wanted.family(name).filter(|(machine, _)| serves(&machine.name)) {
            for step in machine.steps.iter().filter(|step| is_new(machine, step)) {
                let site = site.clone();
                let machine = machine.clone();
                let step = step.clone();
                let look = move || site.missing_at(&machine, &step, Scrutiny::Imports);
                mistakes.extend(tokio::task::spawn_blocking(look).await?);
            }
        }
        Ok(mistakes)
    }

    /// A step that is running goes on by its old routes, so its item counts at each of those too.
    async fn stranded(
        &self,
        name: &str,
        old: Option<&Arc<Machine>>,
        new: Option<&Arc<Machine>>,
    ) -> Result<Option<Stranded>> {
        let steps = new.iter().flat_map(|machine| &machine.steps);
        let kept: Vec<&String> =
            steps.flat_map(|step| step.renamed_from.iter().chain([&step.name])).collect();
        let old_step = |state: &str| old?.steps.iter().find(|step| step.name == state);
        for row in self.store.counts(Some(name)).await? {
            let mut needed = vec![row.state.as_str()];
            match (row.status, old_step(&row.state)) {
                (Status::Finished | Status::Cancelled, _) => continue,
                (Status::Running, Some(step)) => {
                    let exits = step.exits().into_iter().map(|(_, to)| to);
                    needed.extend(exits.filter(|to| old_step(to).is_some()));
                }
                _ => {}
            }
            if let Some(state) = needed.iter().find(|state| kept.iter().all(|own| own != *state)) {
                return Ok(Some(Stranded {
                    machine: name.into(),
                    state: state.to_string(),
                    count: row.count,
                }));
            }
        }
        Ok(None)
    }
}

/// A file that was cut short may still be valid, so the steps that it has lost are named.
fn log_change(machine: &str, old: Option<&Arc<Machine>>, new: Option<&Arc<Machine>>) {
    let Some(new) = new else { return tracing::warn!(machine, "removed, since its file is gone") };
    tracing::info!(machine, "reloaded");
    let before = old.into_iter().flat_map(|old| old.step_names());
    let lost: Vec<&str> = before.filter(|name| new.step_names().all(|own| own != *name)).collect();
    if !lost.is_empty() {
        tracing::warn!(machine, "it no longer has: {}", lost.join(", "));
    }
}

/// The machines whose files are new, changed or gone, and not broken.
fn changed<'a>(old: &'a Catalogue, wanted: &'a Catalogue) -> BTreeSet<&'a str> {
    let file = |catalogue: &'a Catalogue, name| {
        catalogue.machine(name).map(|one| (one.path(), one.text()))
    };
    let is_broken = |name| {
        let path = old.machine(name).map(|machine| machine.path());
        wanted.broken.iter().any(|broken| broken.name == name || Some(broken.path.as_str()) == path)
    };
    let names = old.bound.keys().chain(wanted.bound.keys()).map(|name| owner_of(name));
    names.filter(|name| file(old, name) != file(wanted, name) && !is_broken(name)).collect()
}
