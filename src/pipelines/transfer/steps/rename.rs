//! Gives every file and folder a plain ASCII name. The plan is saved before the first is changed.

use stepwell::{Next, StepResult, text::counted};

use super::store;
use crate::pipelines::transfer::{
    formats::layout::RENAMES_RECORD,
    operations::{renames::Renames, workspace::Workspace},
};

pub(crate) fn rename(work: &Workspace) -> StepResult {
    if !work.record(RENAMES_RECORD).exists() {
        work.save(
            RENAMES_RECORD,
            &Renames::plan(&work.structured()?, store::path_bytes_max(work))?,
        )?;
    }
    let count = Renames::finished(work)?.names.len();
    Ok(Next::go().set("renamed", count).with_output(format!("Changed {}.", counted(count, "name"))))
}
