//! Gives every file and folder a plain ASCII name. The plan is saved before the first is changed.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use stepwell::{Next, StepResult, cli::counted};

use super::{
    Workspace,
    names::{self, Raw},
    tree,
};

pub(super) const RECORD: &str = "renames";
const DONE: &str = "renamed";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Renames {
    pub at: DateTime<Utc>,
    /// The new name, by the path that it came with.
    names: HashMap<Raw, String>,
}

impl Renames {
    /// What has been changed. It first completes a pass that was cut short.
    pub fn finished(work: &Workspace) -> StepResult<Self> {
        let renames: Self = work.load(RECORD)?.unwrap_or_default();
        if !renames.names.is_empty() && !work.record(DONE).exists() {
            renames.carry_out(&work.content())?;
            work.save(DONE, &true)?;
        }
        Ok(renames)
    }

    pub fn apply(&self, original: &Path) -> PathBuf {
        let (mut old, mut new) = (Raw::default(), PathBuf::new());
        for part in original {
            old.0.push(part);
            new.push(self.names.get(&old).map_or(part, |name| name.as_ref()));
        }
        new
    }

    /// Each path whose own name changed, and its path now.
    pub fn changed(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        self.names.keys().map(|path| (&**path, self.apply(path)))
    }

    /// Deepest first, so that the folders above still have their old names.
    fn carry_out(&self, root: &Path) -> StepResult<()> {
        let mut levels = BTreeMap::<_, Vec<_>>::new();
        self.names.iter().for_each(|(path, name)| levels.entry(path.iter().count()).or_default().push((path, name)));
        for level in levels.values_mut().rev() {
            level.sort_unstable_by_key(|(path, _)| path.as_os_str());
            tree::each(level, |(path, name)| {
                match fs_err::rename(root.join(&***path), root.join(path.with_file_name(name))) {
                    Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                    renamed => Ok(renamed?),
                }
            })?;
        }
        Ok(())
    }

    fn plan(root: &Path) -> StepResult<Self> {
        let (mut names, mut folders) = (HashMap::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            let mut entries = Vec::new();
            for entry in fs_err::read_dir(root.join(&folder))? {
                let entry = entry?;
                folders.extend(entry.file_type()?.is_dir().then(|| folder.join(entry.file_name())));
                entries.push(entry.file_name());
            }
            entries.sort_unstable();
            let (mut taken, mut numbers): (HashSet<_>, HashMap<String, usize>) =
                (entries.iter().cloned().collect(), HashMap::new());
            for old in entries.iter().filter(|name| !names::is_clean(name)) {
                let plain = names::clean(old);
                let (mut name, number) = (plain.clone(), numbers.entry(plain.clone()).or_default());
                while !taken.insert(name.clone().into()) {
                    *number += 1;
                    name = names::numbered(&plain, *number);
                }
                names.insert(Raw(folder.join(old)), name);
            }
        }
        Ok(Self { at: Utc::now(), names })
    }
}

pub(super) fn rename(work: &Workspace) -> StepResult {
    if !work.record(RECORD).exists() {
        work.save(RECORD, &Renames::plan(&work.structured()?)?)?;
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
            let renames = Renames::plan(root.path()).unwrap();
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
