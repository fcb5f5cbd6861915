//! One work as its source gives it. The steps know a source only through [`Export`].

mod bagged;
mod dspace;
mod dublin_core;
mod fedora;
mod file_names;
mod mods;
mod plain_bag;
mod rights;
mod row;
mod xml;

use std::{collections::BTreeMap, io::Write, sync::Arc};

use chrono::NaiveDate;
use stepwell::{
    CancellationToken, StepError, StepResult,
    kit::{bagit::Bag, digest::Checksums},
};

use super::{defect::Defect, record::StoredFile, triples::Description};
pub(crate) use fedora::{marks_fedora_bag, pid_of};
pub(crate) use plain_bag::is_describing_tag;
pub(crate) use row::{Row, RowExport};

pub(crate) const PID_BYTES_MAX: usize = 200;
const OPENAIRE_RELEASE: &str = "info:eu-repo/date/embargoEnd/";

/// By file name.
pub(crate) type Measured = BTreeMap<String, Checksums>;

/// Every method may block.
pub(crate) trait Export: Send + Sync {
    fn pid(&self) -> &str;

    /// Changes whenever the work does.
    fn fingerprint(&self) -> &str;

    /// A bag has, and a row has not.
    fn has_manifest(&self) -> bool {
        true
    }

    fn model(&self) -> StepResult<Model>;

    fn description(&self) -> StepResult<Description>;

    fn date_uploaded(&self) -> StepResult<Option<String>> {
        Ok(None)
    }

    /// Whether it was deleted at the source.
    fn is_destroyed(&self) -> StepResult<bool> {
        Ok(false)
    }

    /// Fails where the source's word on it cannot be read with certainty.
    fn access(&self) -> StepResult<Access>;

    /// The originals. One that no manifest lists has no checksums until it is verified.
    fn files(&self) -> Vec<StoredFile>;

    /// Says that it has no original, and where one was looked for.
    fn lack_of_files(&self) -> String;

    /// What is wrong with its files, as far as that shows without reading them.
    fn file_defects(&self) -> Vec<Defect> {
        Vec::new()
    }

    /// Reads every file. Returns the checksums that no manifest keeps.
    fn verify(&self, cancel: &CancellationToken) -> StepResult<Measured>;

    /// Copies an original, and fails at its end unless it matched its checksums.
    fn copy(
        &self,
        file: &StoredFile,
        to: &mut dyn Write,
        cancel: &CancellationToken,
    ) -> StepResult<()>;

    /// What is odd, and does not stop it. The detail is a file's name.
    fn oddities(&self) -> Vec<Defect> {
        Vec::new()
    }

    /// The files that say or hold something, and do not reach the repository.
    fn left_behind(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// What a source says of a work's type.
pub(crate) enum Model {
    Fedora(String),
    Named(String),
    Unsaid,
}

/// What a source says of who may see a work.
pub(crate) struct Access {
    pub audience: Audience,
    /// The first day without an embargo.
    pub release: Option<NaiveDate>,
}

pub(crate) enum Audience {
    Unreviewed,
    /// Those with read access.
    Groups(Vec<String>),
    Worded {
        /// Such as `open`. None where the source is silent.
        words: Vec<String>,
        /// Free text on rights, which counts only where the site has made it a word for less access.
        remarks: Vec<String>,
        /// The names of its other fields, any of which might be about access too.
        fields: Vec<String>,
        /// Why it must not be more than restricted.
        doubt: Option<String>,
    },
}

/// A Fedora export has only `content.*` for files, unless it `takes_other_files`.
pub(crate) fn of_bag(
    bag: Bag,
    pid: String,
    takes_other_files: bool,
) -> StepResult<Arc<dyn Export>> {
    refuse_odd_pid(&pid)?;
    Ok(if bag.tree().files().any(|(path, _)| marks_fedora_bag(path)) {
        Arc::new(fedora::FedoraBag::new(bag, pid, takes_other_files)?)
    } else {
        Arc::new(plain_bag::PlainBag::new(bag, pid)?)
    })
}

/// That of [`of_bag`], also for a bag whose pid is unfit.
pub(crate) fn fingerprint_of(bag: &Bag) -> StepResult<String> {
    if bag.tree().files().any(|(path, _)| marks_fedora_bag(path)) {
        bagged::fingerprint(bag)
    } else {
        plain_bag::fingerprint(bag)
    }
}

pub(crate) fn refuse_odd_pid(pid: &str) -> StepResult<()> {
    let is_odd = |c: char| c.is_control() || c == '/' || c == '\\';
    if pid.is_empty() || pid.starts_with('.') || pid.len() > PID_BYTES_MAX || pid.contains(is_odd) {
        return Err(StepError::permanent(
            "a pid names a folder, so it has 1 to 200 bytes, no slash and no leading dot",
        ));
    }
    Ok(())
}

fn release_date(text: &str) -> StepResult<NaiveDate> {
    match rights::date_in_embargo(text).map_err(StepError::permanent)? {
        // To a spreadsheet, a bare year in a date's cell is a day in 1905.
        date if chrono::Datelike::year(&date) < 1950 => Err(StepError::permanent(format!(
            "its embargo ends on {date}, which cannot be meant; write the whole date as YYYY-MM-DD"
        ))),
        date => Ok(date),
    }
}
