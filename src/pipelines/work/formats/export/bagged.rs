//! What both kinds of bag have in common.

use std::{collections::BTreeMap, io::Write, path::Path};

use stepwell::{
    CancellationToken, StepError, StepResult,
    kit::{
        bagit::{Bag, Error},
        litter,
    },
};

use super::{Measured, file_names};
use crate::pipelines::work::formats::{defect::Defect, record::StoredFile};

pub(super) const METADATA_BYTES_MAX: u64 = 1 << 20;

/// The path of each of a work's files, by its name.
#[derive(Default)]
pub(super) struct Originals(pub BTreeMap<String, String>);

impl Originals {
    /// Those of `paths` that are payload.
    pub fn of<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let payload = Vec::from_iter(paths.filter_map(|path| path.strip_prefix("data/")));
        let whole_paths = payload.iter().map(|path| format!("data/{path}"));
        Self(file_names::flattened(&payload).into_iter().zip(whole_paths).collect())
    }

    pub fn files(&self, bag: &Bag) -> Vec<StoredFile> {
        let stored = |(name, path): (&String, &String)| {
            let checksums = bag.checksums(path)?.clone();
            Some(StoredFile { name: name.clone(), size: bag.tree().size(path)?, checksums })
        };
        self.0.iter().filter_map(stored).collect()
    }

    pub fn copy(
        &self,
        bag: &Bag,
        file: &StoredFile,
        to: &mut dyn Write,
        cancel: &CancellationToken,
    ) -> StepResult<()> {
        let unknown = || StepError::permanent(format!("{} is no file of this work", file.name));
        bag.copy(self.0.get(&file.name).ok_or_else(unknown)?, to, cancel).map_err(Error::for_step)
    }
}

pub(super) fn fingerprint(bag: &Bag) -> StepResult<String> {
    bag.tree().fingerprint().map_err(Error::for_step)
}

pub(super) fn verify(bag: &Bag, cancel: &CancellationToken) -> StepResult<Measured> {
    bag.verify(cancel).map(|()| Measured::new()).map_err(Error::for_step)
}

pub(super) fn oddities(bag: &Bag) -> Vec<Defect> {
    bag.warnings().iter().map(|finding| Defect::new(&finding.cause, &finding.file)).collect()
}

pub(super) fn is_litter(path: &str) -> bool {
    path.contains("/._") || Path::new(path).file_name().is_some_and(litter::is_system_file)
}

/// A file that has been checked against the manifests.
pub(super) fn text(bag: &Bag, path: &str, limit: u64) -> StepResult<String> {
    decoded(path, &bag.read(path, limit).map_err(Error::for_step)?)
}

pub(super) fn decoded(path: &str, bytes: &[u8]) -> StepResult<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, ..) => {
            let line = 1 + text.lines().take_while(|line| !line.contains('\u{FFFD}')).count();
            Err(StepError::permanent(format!(
                "{path}: line {line} is not UTF-8; save the file as UTF-8, and make the bag again"
            )))
        }
    }
}
