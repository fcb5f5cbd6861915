//! Packages once they are stored: knowing them, reading them and keeping them whole.

pub mod catalogue;
pub mod checking;
mod mending;
pub mod reading;
pub mod sending;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use stepwell::{
    StepError, StepResult,
    kit::{
        digest::{self, Algorithm},
        storage::{Place, Storage},
    },
};

use super::package::{MANIFEST, TAG_MANIFEST, sha256};
use crate::pipelines::transfer::{shared::Shared, tables::Package};

/// Where a package is kept, or should be.
#[derive(Clone)]
pub(crate) struct Copy {
    pub store: Place,
    pub bag: Place,
}

impl Copy {
    pub fn file(&self, path: &str) -> StepResult<Place> {
        self.bag.join(path).map_err(StepError::permanent)
    }
}

/// The first store's comes first.
pub(crate) fn copies(shared: &Shared, package: &Package) -> StepResult<Vec<Copy>> {
    copies_at(shared, Place::parse(&package.store, &shared.base_dir)?, &package.path)
}

fn copies_at(shared: &Shared, first: Place, path: &str) -> StepResult<Vec<Copy>> {
    let second =
        shared.second_store.clone().filter(|second| second.to_string() != first.to_string());
    let copy = |store: Place| Ok(Copy { bag: store.join(path)?, store });
    [first].into_iter().chain(second).map(copy).collect()
}

pub(crate) async fn sha256_at(storage: &Storage, place: &Place) -> StepResult<String> {
    let bytes = storage.read(place, 0).await?;
    let sums = digest::copy_stream(bytes, std::io::sink(), vec![Algorithm::Sha256]).await?;
    Ok(sums.into_values().collect())
}

pub(crate) async fn holds(storage: &Storage, place: &Place, sha256: &str) -> StepResult<bool> {
    Ok(storage.find(place).await?.is_some() && sha256_at(storage, place).await? == sha256)
}

async fn whole(storage: &Storage, place: &Place) -> StepResult<Option<Vec<u8>>> {
    if storage.find(place).await?.is_none() {
        return Ok(None);
    }
    let chunks: Vec<_> = storage.read(place, 0).await?.try_collect().await?;
    Ok(Some(chunks.concat()))
}

/// What a package must hold.
#[derive(Default)]
pub(crate) struct Contents {
    /// Each file's SHA-256, by its path in the bag.
    pub files: BTreeMap<String, String>,
    /// False if no copy has its manifests intact, so that only those are known.
    pub is_whole: bool,
}

impl Contents {
    pub async fn of(shared: &Shared, package: &Package) -> StepResult<Self> {
        let seal = package.seal.clone().unwrap_or_default();
        Self::under(shared, &copies(shared, package)?, seal).await
    }

    /// `seal` is the checksum of the tag manifest, and that has the other manifest's. Each of the
    /// two is taken from a copy in which it fits.
    async fn under(shared: &Shared, copies: &[Copy], seal: String) -> StepResult<Self> {
        let mut contents = Self::default();
        contents.files.insert(TAG_MANIFEST.into(), seal);
        for manifest in [TAG_MANIFEST, MANIFEST] {
            let expected = contents.files.get(manifest).cloned();
            let mut listed = None;
            for copy in copies {
                let Some(bytes) = whole(&shared.storage, &copy.file(manifest)?).await? else {
                    continue;
                };
                let expected = expected.clone();
                let read = move || (Some(sha256(&bytes)) == expected).then(|| lines(&bytes))?;
                listed = tokio::task::spawn_blocking(read).await?;
                if listed.is_some() {
                    break;
                }
            }
            let Some(mut listed) = listed else { return Ok(contents) };
            contents.files.append(&mut listed);
        }
        Ok(Self { is_whole: true, ..contents })
    }
}

/// `None` unless each line has a checksum and a path. Stepwell's own manifests have only plain paths.
fn lines(manifest: &[u8]) -> Option<BTreeMap<String, String>> {
    let entry = |line: &str| {
        let (checksum, path) = line.split_once(' ')?;
        (checksum.len() == 64).then(|| (path.trim_start().into(), checksum.into()))
    };
    str::from_utf8(manifest).ok()?.lines().map(entry).collect()
}

/// For a package of which nothing is on record: that of each copy whose manifests fit each other.
/// If two such copies differ, nothing tells which is right.
async fn seal_of(shared: &Shared, copies: &[Copy]) -> StepResult<Option<String>> {
    let mut seals = BTreeSet::new();
    for copy in copies {
        let Some(tags) = whole(&shared.storage, &copy.file(TAG_MANIFEST)?).await? else { continue };
        if Contents::under(shared, copies, sha256(&tags)).await?.is_whole {
            seals.insert(sha256(&tags));
        }
    }
    Ok(seals.pop_first().filter(|_| seals.is_empty()))
}
