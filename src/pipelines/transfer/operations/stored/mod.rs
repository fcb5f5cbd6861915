//! Packages once they are stored: knowing them, reading them and keeping them whole.

pub mod catalogue;
pub mod checking;
pub mod reading;
pub mod sending;

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use sha2::{Digest, Sha256};
use stepwell::{
    StepError, StepResult,
    kit::storage::{Place, Storage},
};

use super::package::MANIFEST;
use crate::pipelines::transfer::{shared::Shared, tables::Package};

pub(crate) const TAG_MANIFEST: &str = "tagmanifest-sha256.txt";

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
    let own = Place::parse(&package.store, &shared.base_dir)?;
    let second = shared.second_store.clone().filter(|second| second.to_string() != package.store);
    let copy = |store: Place| Ok(Copy { bag: store.join(&package.path)?, store });
    [own].into_iter().chain(second).map(copy).collect()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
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
    /// Each manifest is taken from a copy in which it is as it was when the package was stored.
    pub async fn of(shared: &Shared, package: &Package) -> StepResult<Self> {
        let copies = copies(shared, package)?;
        let mut contents = Self::default();
        contents.files.insert(TAG_MANIFEST.into(), package.seal.clone().unwrap_or_default());
        for manifest in [TAG_MANIFEST, MANIFEST] {
            let expected = contents.files.get(manifest).cloned();
            let mut listed = None;
            for copy in &copies {
                let Some(bytes) = whole(&shared.storage, &copy.file(manifest)?).await? else {
                    continue;
                };
                let expected = expected.clone();
                let read = move || (Some(sha256(&bytes)) == expected).then(|| lines(&bytes));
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

/// Stepwell's own manifests have only plain paths.
fn lines(manifest: &[u8]) -> BTreeMap<String, String> {
    let text = String::from_utf8_lossy(manifest);
    let entries = text.lines().filter_map(|line| line.split_once("  "));
    entries.map(|(checksum, path)| (path.into(), checksum.into())).collect()
}
