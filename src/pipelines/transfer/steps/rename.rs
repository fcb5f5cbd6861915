//! Gives every file and folder a plain ASCII name. The plan is saved before the first is changed.

use stepwell::{Next, StepResult, text::counted};

use super::store;
use crate::pipelines::transfer::{
    formats::layout::RENAMES_RECORD,
    operations::{renames::Renames, workspace::Workspace},
};

pub(crate) fn rename(work: &Workspace) -> StepResult {
    if !work.record(RENAMES_RECORD).exists() {
        work.save(RENAMES_RECORD, &Renames::plan(&work.structured()?, store::path_bytes_max(work))?)?;
    }
    let count = Renames::finished(work)?.names.len();
    Ok(Next::go().set("renamed", count).with_output(format!("Changed {}.", counted(count, "name"))))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn fuzz_renaming_loses_no_file(paths in prop::collection::btree_set("([eé _]{1,2}/){0,2}[eéè _1\n]{1,3}\\.[té]", 1..12)) {
            let root = tempfile::tempdir().unwrap();
            for path in &paths {
                fs_err::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
                fs_err::write(root.path().join(path), path).unwrap();
            }
            let renames = Renames::plan(root.path(), 1000).unwrap();
            // Twice, as after a crash.
            (0..2).for_each(|_| renames.carry_out(root.path()).unwrap());
            for path in &paths {
                let new = renames.apply(path.as_ref());
                prop_assert!(new.iter().all(names::is_clean));
                prop_assert_eq!(&fs_err::read_to_string(root.path().join(new)).unwrap(), path);
            }
        }
    }
}
