//! Finds the bags that a person names, and their pids, without reading more than it must.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use rayon::prelude::*;
use stepwell::{
    StepResult,
    kit::{
        bagit::{self, RemoteBag, Tree},
        storage::Place,
    },
    text::counted,
};
use tokio::task::spawn_blocking;

use crate::pipelines::work::{
    formats::{export, triples},
    shared::Migration,
};

#[derive(Clone)]
pub(crate) struct Sighting {
    pub pid: String,
    /// A URL is whole, so it is for no message.
    pub place: Place,
    /// `None` for a bag too broken to have one. It is taken all the same, and fails in plain sight.
    pub fingerprint: Option<String>,
}

#[derive(Default)]
pub(crate) struct Batch {
    /// One for each pid, in order of pid.
    pub bags: Vec<Sighting>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Batch {
    pub async fn of(migration: &Migration, inputs: Vec<Result<Place, String>>) -> Result<Self> {
        let mut batch = Self::default();
        for input in inputs {
            match input {
                Err(problem) => batch.problems.push(problem),
                // The name becomes the key, which everyone sees, and any other may be a secret.
                Ok(Place::Web(url)) if zip_stem(&Place::Web(url.clone())).is_none() => {
                    let host = url.host_str().unwrap_or_default();
                    batch.problems.push(format!(
                        "a URL at {host} names no zip file; its path must end in PID.zip"
                    ));
                }
                Ok(Place::Local(path)) => {
                    let repository = migration.base_dir.join(&migration.settings.repository);
                    batch = spawn_blocking(move || batch.with_local(&path, &repository)).await?;
                }
                Ok(place) => match remote(migration, &place).await {
                    Ok(bags) if bags.is_empty() => batch.problems.push(match place {
                        Place::Web(_) => {
                            format!(
                                "there is nothing at {}; give the URL of a zipped bag",
                                RemoteBag::shown(&place)
                            )
                        }
                        _ => holds_none(&place),
                    }),
                    Ok(bags) => batch.bags.extend(bags),
                    Err(error) => batch.problems.push(error.to_string()),
                },
            }
        }
        Ok(batch.by_pid())
    }

    fn with_local(mut self, path: &Path, repository: &Path) -> Self {
        let found = bagit::find(path, Some(repository));
        if found.bags.is_empty() && found.errors.is_empty() {
            self.problems.push(holds_none(&path.display()));
        } else if let Some(first) = found.others.first() {
            self.notes.push(format!(
                "skipped {} that no bag holds, such as {}",
                counted(found.others.len(), "file"),
                first.display()
            ));
        }
        self.problems.extend(found.errors);
        let mut paths = Vec::new();
        for bag in found.bags {
            let is_named_zip =
                bag.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip"));
            match fs_err::canonicalize(&bag) {
                Ok(path) if path.is_file() && !is_named_zip && Tree::open(&path).is_err() => {
                    self.problems.push(format!(
                        "{} is neither a folder nor a zip file; unpack it first",
                        bag.display()
                    ));
                }
                Ok(path) if path.to_str().is_some() => paths.push(path),
                Ok(_) => self
                    .problems
                    .push(format!("{}: its path is not UTF-8; rename it", bag.display())),
                Err(error) => self.problems.push(error.to_string()),
            }
        }
        self.bags.par_extend(paths.into_par_iter().map(local));
        self
    }

    /// Copies of one bag count once. Of two different bags with one pid, neither is taken.
    fn by_pid(mut self) -> Self {
        let mut grouped: BTreeMap<String, Vec<Sighting>> = BTreeMap::new();
        for bag in std::mem::take(&mut self.bags) {
            grouped.entry(bag.pid.clone()).or_default().push(bag);
        }
        for (pid, copies) in grouped {
            let Some(first) = copies.first() else { continue };
            match copies
                .iter()
                .find(|copy| copy.fingerprint != first.fingerprint && copy.place != first.place)
            {
                None => self.bags.push(first.clone()),
                Some(other) => self.problems.push(format!(
                    "two different bags have the pid {pid}: {} and {}. Neither was taken; \
                     remove one",
                    RemoteBag::shown(&first.place),
                    RemoteBag::shown(&other.place)
                )),
            }
        }
        self
    }
}

fn holds_none(place: &dyn std::fmt::Display) -> String {
    format!("{place} holds no bag: no folder with a bagit.txt, and no zip file")
}

fn local(path: PathBuf) -> Sighting {
    let name = if path.is_dir() { path.file_name() } else { path.file_stem() };
    let name = name.unwrap_or_default().to_string_lossy();
    let tree = Tree::open(&path).ok();
    let pid = tree
        .as_ref()
        .and_then(|tree| export::pid_of(tree.files().map(|(name, _)| name), &name))
        .unwrap_or(name.into());
    Sighting {
        pid,
        fingerprint: tree.and_then(|tree| tree.fingerprint().ok()),
        place: Place::Local(path),
    }
}

/// A place as it is typed on the command line.
pub(crate) fn typed(input: impl AsRef<Path>) -> Result<Place, String> {
    Place::parse(input, Path::new("")).map_err(|mistake| mistake.to_string())
}

/// A zip file's name without its ending. In a URL, a session's id may follow that after a `;`.
fn zip_stem(place: &Place) -> Option<String> {
    let name = place.name();
    let name = if let Place::Web(_) = place { name.split([';', '?']).next()? } else { &name };
    let (stem, ending) = name.rsplit_once('.')?;
    ending.eq_ignore_ascii_case("zip").then(|| stem.into())
}

/// A zip file is not opened, so its name is its pid.
async fn remote(migration: &Migration, place: &Place) -> StepResult<Vec<Sighting>> {
    let keeps = |name: &str| name.to_lowercase().ends_with(&triples::DESCRIPTION.to_lowercase());
    let sighting = |bag: RemoteBag| {
        let stem = zip_stem(&bag.place).unwrap_or_else(|| bag.place.name());
        let pid =
            export::pid_of(bag.files.iter().map(|file| file.name.as_str()), &stem).unwrap_or(stem);
        // A bag that may have changed must be taken for changed.
        let version = bag.version.unwrap_or_else(|| format!("seen at {}", chrono::Utc::now()));
        Sighting { pid, place: bag.place, fingerprint: Some(version) }
    };
    Ok(RemoteBag::find(&migration.storage, place, keeps).await?.into_iter().map(sighting).collect())
}

/// The fingerprint of the bag at `place` now, if a sound one is there.
pub(crate) async fn fingerprint_at(migration: &Migration, place: &Place) -> Result<Option<String>> {
    Ok(match place.clone() {
        Place::Local(path) => spawn_blocking(|| local(path)).await?.fingerprint,
        place => remote(migration, &place).await.ok().and_then(|mut bags| bags.pop()?.fingerprint),
    })
}
