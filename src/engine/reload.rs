//! Takes up machine files that have changed. A machine whose new file is bad stays as it was.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;

use crate::engine::{
    catalogue::{self, Broken, Catalogue, Files},
    machine::{Machine, owner_of},
    site::Site,
    step::causes,
    store::{Registrar, Status, Store, Stranded},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Reloader {
    site: Site,
    store: Store,
    /// At the last look. A file counts once it has been the same twice, since it may be half saved.
    seen: Files,
    /// A file was refused for the sake of items, which may have moved by now.
    waits_for_items: bool,
    last_error: String,
}

impl Reloader {
    pub fn new(site: &Site, store: &Store) -> Self {
        let seen = site.catalogue().files.clone();
        let waits_for_items = !site.catalogue().broken.is_empty();
        Self {
            site: site.clone(),
            store: store.clone(),
            seen,
            waits_for_items,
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
        if !is_steady || (files == old.files && !self.waits_for_items) {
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
        self.waits_for_items = new.broken.len() > wanted.broken.len();
        for name in &reloaded {
            tracing::info!(machine = name, "reloaded");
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

    /// The inner error says which items it would strand.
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
        let family: Vec<&Machine> = wanted.family(name).map(|(machine, _)| &**machine).collect();
        let names = family.iter().map(|machine| machine.name.clone());
        let served: Vec<String> = names.filter(|name| serves(name)).collect();
        Ok(Ok(self.site.register(&self.store, &family, Registrar::Worker(&served)).await?))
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
