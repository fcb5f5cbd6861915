//! Every object of a transfer, and what the steps have learnt of it.
//!
//! Each step keeps a record of its own, with one value for each object in the inventory's order.

use std::{
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stepwell::{Next, StepError, StepResult};
use uuid::Uuid;

use super::{
    Workspace, fixity, identify,
    names::{Raw, readable},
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
    /// When it was last changed, before it came.
    pub modified: Option<DateTime<Utc>>,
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

/// `None` for a time that no calendar has, which an archive can give a file.
pub(super) fn date(time: SystemTime) -> Option<DateTime<Utc>> {
    let seconds = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => i64::try_from(after.as_secs()).ok()?,
        Err(before) => -i64::try_from(before.duration().as_secs()).ok()?,
    };
    DateTime::from_timestamp(seconds, 0)
}

pub(super) fn uuids(work: &Workspace) -> StepResult {
    let listing = Listing::of(&work.structured()?.join("objects"))?;
    let links: Vec<_> = listing.others.iter().map(|(path, kind)| format!("{} is {kind}", readable(path))).collect();
    tree::refuse("a package holds only plain files; replace these in objects/, and retry", &links)?;
    // After a reset, files keep the names that they came with.
    let original_of = Renames::finished(work)?.reversed();
    let mut objects = Vec::new();
    for file in listing.files {
        let original = Raw(original_of(&Path::new("objects").join(file.path)).strip_prefix("objects")?.into());
        objects.push(Object {
            uuid: Uuid::new_v5(&work.uuid, original.as_os_str().as_encoded_bytes()),
            original,
            modified: file.modified.and_then(date),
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
