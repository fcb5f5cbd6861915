//! What is wrong with the rows of a sheet, as far as that shows when they are submitted.

use stepwell::{StepResult, kit::storage::Place};

use super::{batch::Sighting, exposure, source::Env};
use crate::pipelines::work::{
    formats::export::{Export, RowExport},
    shared::Migration,
};

/// Gives each row its fingerprint, and says what is wrong with it. Bags stay as they are. Blocks.
pub(crate) fn examined(
    migration: &Migration,
    works: Vec<Sighting>,
) -> Vec<(Sighting, Option<String>)> {
    let examine = |mut work: Sighting| {
        let (Place::Local(sheet), Some(row)) = (&*work.place, &work.row()) else {
            return (work, None);
        };
        let found = RowExport::new(work.pid.clone(), sheet, row, None).and_then(|export| {
            work.fingerprint = Some(export.fingerprint().into());
            faults(migration, &export)
        });
        let faults = found.unwrap_or_else(|error| vec![error.to_string()]);
        (work, faults.into_iter().reduce(|all, one| format!("{all}; {one}")))
    };
    works.into_iter().map(examine).collect()
}

/// The crosswalk's are left to its step, which a user may have replaced.
fn faults(migration: &Migration, export: &dyn Export) -> StepResult<Vec<String>> {
    if export.is_destroyed()? {
        return Ok(Vec::new());
    }
    let defects = export.description()?.bad_lines.into_iter().chain(export.file_defects());
    let unclear = exposure::visibility(migration, &Env::default(), export).err();
    let unclear = unclear.filter(|error| error.is_permanent()).map(|error| error.to_string());
    Ok(defects.map(|defect| defect.to_string()).chain(unclear).collect())
}
