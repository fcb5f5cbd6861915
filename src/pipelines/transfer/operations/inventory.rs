//! Every object of a transfer, and what the steps have learnt of it.
//!
//! Each step keeps a record of its own, with one value for each object in the inventory's order.

use std::{
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stepwell::{StepError, StepResult};
use uuid::Uuid;

use super::{renames::Renames, workspace::Workspace};
use crate::pipelines::transfer::formats::names::Raw;

pub(crate) const RECORD: &str = "objects";
pub(crate) const CHECKSUMS: &str = "checksums";

#[derive(Serialize, Deserialize)]
pub(crate) struct Object {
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
pub(crate) struct Sum {
    pub size: u64,
    pub sha256: String,
}

/// One step's values, and when it ran.
#[derive(Serialize, Deserialize)]
pub(crate) struct Learnt<T> {
    pub at: DateTime<Utc>,
    pub values: Vec<T>,
}

impl Workspace {
    pub fn learn<T: Serialize>(&self, record: &str, values: Vec<T>) -> StepResult<()> {
        Ok(self.save(record, &Learnt { at: Utc::now(), values })?)
    }

    /// What the step `step` has saved.
    pub fn learnt<T: DeserializeOwned>(&self, record: &str, step: &str) -> StepResult<Learnt<T>> {
        self.load(record)?.ok_or_else(|| {
            StepError::permanent(format!("the step `{step}` has not run; reset the transfer to it"))
        })
    }

    pub fn objects(&self) -> StepResult<Learnt<Object>> {
        let mut objects: Learnt<Object> = self.learnt(RECORD, "uuids")?;
        let renames = Renames::finished(self)?;
        for object in objects.values.iter_mut() {
            object.path = renames.apply(&PathBuf::from("objects").join(&*object.original));
        }
        Ok(objects)
    }
}

/// `None` for a time that no calendar has, which an archive can give a file.
pub(crate) fn date(time: SystemTime) -> Option<DateTime<Utc>> {
    let seconds = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => i64::try_from(after.as_secs()).ok()?,
        Err(before) => -i64::try_from(before.duration().as_secs()).ok()?,
    };
    DateTime::from_timestamp(seconds, 0)
}
