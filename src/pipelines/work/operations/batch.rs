//! Finds the bags and the rows that a person names, and their pids, and reads no original.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use rayon::prelude::*;
use stepwell::{
    StepResult,
    kit::{
        bagit::{self, Bag, RemoteBag, Tree},
        encoding::Encoding,
        sheet::is_named_as_one,
        storage::Place,
    },
    text::counted,
};
use tokio::task::spawn_blocking;

use super::source::Address;
use crate::pipelines::work::{
    formats::{
        export,
        sheet::{self, Listed},
    },
    shared::Migration,
};

#[derive(Clone)]
pub(crate) struct Sighting {
    pub pid: String,
    /// A URL is whole, so it is for no message. The rows of a sheet share theirs.
    pub place: Arc<Place>,
    /// `None` for a bag.
    pub listed: Option<Listed>,
    /// `None` for a bag too broken to have one. It is taken all the same, and fails in plain sight.
    /// A row has none until it is opened.
    pub fingerprint: Option<String>,
}

impl Sighting {
    fn of_bag(pid: String, place: Place, fingerprint: Option<String>) -> Self {
        Self { pid, place: place.into(), listed: None, fingerprint }
    }

    pub fn row(&self) -> Option<Bytes> {
        self.listed.as_ref().map(Listed::row)
    }

    pub fn address(&self) -> Address {
        Address { place: Place::clone(&self.place), row: self.row() }
    }

    pub fn shown(&self) -> String {
        let place = RemoteBag::shown(&self.place);
        self.listed.as_ref().map_or(place.clone(), |row| format!("{place}: row {}", row.number()))
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        match (self.row(), other.row()) {
            (None, None) => self.place == other.place || self.fingerprint == other.fingerprint,
            (row, other_row) => self.place == other.place && row == other_row,
        }
    }
}

#[derive(Default)]
pub(crate) struct Batch {
    /// One for each pid, in order of pid.
    pub works: Vec<Sighting>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Batch {
    pub async fn of(
        migration: &Migration,
        inputs: Vec<Result<Place, String>>,
        encoding: Encoding,
    ) -> Result<Self> {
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
                    let add = move || match is_named_as_one(&path) && path.is_file() {
                        true => batch.with_sheet(&path, encoding),
                        false => batch.with_local(&path, &repository),
                    };
                    batch = spawn_blocking(add).await?;
                }
                Ok(place) if is_named_as_one(place.name().as_ref()) => {
                    batch.problems.push(format!(
                        "{place}: a spreadsheet is read from a folder; copy it and its files to one"
                    ))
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
                    Ok(bags) => batch.works.extend(bags),
                    Err(error) => batch.problems.push(error.to_string()),
                },
            }
        }
        Ok(batch.by_pid())
    }

    pub fn has(&self, pid: &str) -> bool {
        self.works.binary_search_by_key(&pid, |work| &work.pid).is_ok()
    }

    fn with_sheet(mut self, path: &Path, encoding: Encoding) -> Self {
        let about = |text: String| format!("{}: {text}", path.display());
        let mut read = || {
            let whole = path.canonicalize()?;
            ensure!(whole.to_str().is_some(), "its path is not UTF-8; rename it");
            ensure!(is_named_as_one(&whole), "it is a link to a file that is not named as a sheet");
            let place = Arc::new(Place::Local(whole.clone()));
            sheet::read(&whole, encoding, |pid, listed| {
                let place = place.clone();
                self.works.push(Sighting { pid, place, listed: Some(listed), fingerprint: None });
            })
        };
        match read() {
            Err(error) => self.problems.push(about(format!("{error:#}"))),
            Ok(remarks) => {
                self.problems.extend(remarks.problems.into_iter().map(about));
                self.notes.extend(remarks.notes.into_iter().map(about));
            }
        }
        self
    }

    fn with_local(mut self, path: &Path, repository: &Path) -> Self {
        let found = bagit::find(path, Some(repository));
        if found.bags.is_empty() && found.errors.is_empty() {
            let sheet = found.others.iter().find(|other| is_named_as_one(other));
            let advice = sheet.map(|sheet| format!("; for a sheet, give {}", sheet.display()));
            self.problems.push(holds_none(&path.display()) + &advice.unwrap_or_default());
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
                Ok(path) if is_named_zip && holds_a_sheet_and_no_bag(&path) => {
                    self.problems.push(format!(
                        "{} holds a spreadsheet and no bag; unpack it, and give the spreadsheet",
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
        self.works.par_extend(paths.into_par_iter().map(local));
        self
    }

    /// Copies of one work count once. Of two different ones with one pid, neither is deposited.
    fn by_pid(mut self) -> Self {
        self.works.sort_by(|one, other| one.pid.cmp(&other.pid));
        let mut contested = HashSet::new();
        for copies in self.works.chunk_by_mut(|one, other| one.pid == other.pid) {
            let [first, others @ ..] = copies else { continue };
            let Some(other) = others.iter().find(|copy| !copy.is_copy_of(first)) else { continue };
            if let Some(listed) = &first.listed
                && others.iter().all(|copy| copy.place == first.place)
            {
                let rivals = others.iter().filter(|copy| !copy.is_copy_of(first));
                first.listed = Some(listed.contested_by(rivals.flat_map(|copy| &copy.listed)));
                continue;
            }
            self.problems.push(format!(
                "two different {} have the pid {}: {} and {}. Neither was taken, and a work that \
                 is deposited stays as it is; remove one",
                if first.listed.is_some() || other.listed.is_some() { "works" } else { "bags" },
                first.pid,
                first.shown(),
                other.shown()
            ));
            contested.insert(first.pid.clone());
        }
        self.works.dedup_by(|one, other| one.pid == other.pid);
        self.works.retain(|work| !contested.contains(&work.pid));
        self
    }
}

/// As a zip for Bulkrax does.
fn holds_a_sheet_and_no_bag(zip: &Path) -> bool {
    Tree::open(zip).is_ok_and(|tree| {
        let names = || tree.files().map(|(name, _)| name);
        names().any(|name| is_named_as_one(name.as_ref()))
            && !names().any(|name| name.ends_with("bagit.txt") || name.starts_with("data/"))
    })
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
    let fingerprint = tree.and_then(|tree| export::fingerprint_of(&Bag::unchecked(tree)).ok());
    Sighting::of_bag(pid, Place::Local(path), fingerprint)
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
    let keeps = |name: &str| export::marks_fedora_bag(name) || export::is_describing_tag(name);
    let sighting = |bag: RemoteBag| {
        let stem = zip_stem(&bag.place).unwrap_or_else(|| bag.place.name());
        let pid =
            export::pid_of(bag.files.iter().map(|file| file.name.as_str()), &stem).unwrap_or(stem);
        let is_plain = !bag.files.iter().any(|file| export::marks_fedora_bag(&file.name));
        let tags =
            bag.files.iter().filter(|file| is_plain && export::is_describing_tag(&file.name));
        let versions = tags.map(|file| file.version.clone());
        let version = versions.fold(bag.version, |all, one| Some(all? + &one?));
        // A bag that may have changed must be taken for changed.
        let version = version.unwrap_or_else(|| format!("seen at {}", chrono::Utc::now()));
        Sighting::of_bag(pid, bag.place, Some(version))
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
