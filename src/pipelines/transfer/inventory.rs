//! Every object of a transfer, and what the steps have learnt of it.
//!
//! Each step keeps a record of its own, with one value for each object in the inventory's order.

use std::{collections::HashMap, path::PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stepwell::{Next, StepError, StepResult};
use uuid::Uuid;

use super::{
    Workspace, fixity, identify,
    names::Raw,
    rename::Renames,
    tree::{self, Listing},
};

const RECORD: &str = "objects";
pub(super) const CHECKSUMS: &str = "checksums";

#[derive(Serialize, Deserialize)]
pub(super) struct Object {
    pub uuid: Uuid,
    /// Below `objects/`, before any name was changed.
    pub original: Raw,
    /// Where it is now.
    #[serde(skip)]
    pub path: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Sum {
    pub size: u64,
    pub sha256: String,
}

/// One step's values, and when it ran.
#[derive(Serialize, Deserialize)]
pub(super) struct Learnt<T> {
    pub at: DateTime<Utc>,
    pub values: Vec<T>,
}

impl Workspace {
    pub fn learn<T: Serialize>(&self, record: &str, values: Vec<T>) -> StepResult<()> {
        Ok(self.save(record, &Learnt { at: Utc::now(), values })?)
    }

    /// What the step `step` has saved.
    pub fn learnt<T: DeserializeOwned>(&self, record: &str, step: &str) -> StepResult<Learnt<T>> {
        self.load(record)?
            .ok_or_else(|| StepError::permanent(format!("the step `{step}` has not run; reset the transfer to it")))
    }

    pub fn objects(&self) -> StepResult<Learnt<Object>> {
        let (mut objects, renames): (Learnt<Object>, _) = (self.learnt(RECORD, "uuids")?, Renames::finished(self)?);
        objects
            .values
            .iter_mut()
            .for_each(|object| object.path = renames.apply(&PathBuf::from("objects").join(&*object.original)));
        Ok(objects)
    }
}

pub(super) fn uuids(work: &Workspace) -> StepResult {
    let (content, renames) = (work.structured()?, Renames::finished(work)?);
    // After a reset, files keep the names that they came with.
    let originals: HashMap<PathBuf, PathBuf> = renames.changed().map(|(from, to)| (to, from.into())).collect();
    let mut objects = Vec::new();
    for file in Listing::of(&content.join("objects"))?.files {
        let path = PathBuf::from("objects").join(file.path);
        let known =
            path.ancestors().find_map(|above| Some(tree::below(originals.get(above)?, path.strip_prefix(above).ok()?)));
        let original = Raw(known.unwrap_or(path).strip_prefix("objects")?.into());
        objects.push(Object {
            uuid: Uuid::new_v5(&work.uuid, original.as_os_str().as_encoded_bytes()),
            original,
            path: PathBuf::new(),
        });
    }
    [CHECKSUMS, fixity::RECORD, identify::RECORD].iter().try_for_each(|stale| tree::remove(&work.record(stale)))?;
    let count = objects.len();
    work.learn(RECORD, objects).map(|()| Next::go().set("objects", count))
}

pub(super) fn checksums(work: &Workspace) -> StepResult {
    let content = work.structured()?;
    let sums = tree::each(&work.objects()?.values, |object| {
        let path = content.join(&object.path);
        Ok(Sum { size: fs_err::metadata(&path)?.len(), sha256: tree::sha256(&path, work.cancel())? })
    })?;
    let bytes: u64 = sums.iter().map(|sum| sum.size).sum();
    work.learn(CHECKSUMS, sums).map(|()| Next::go().set("bytes", bytes))
}
