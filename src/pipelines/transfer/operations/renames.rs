//! The plan by which files and folders get plain ASCII names.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use stepwell::StepResult;

use super::workspace::Workspace;
use crate::pipelines::transfer::formats::{
    layout::{self, RENAMES_RECORD},
    names::{self, Raw, readable},
    tree,
};

pub(crate) const DONE: &str = "renamed";
/// What a name in a path that is too long keeps at least, and what it leaves for its slash and a
/// number.
const CUT_BYTES_MIN: usize = 4;
const SPARE_BYTES: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Renames {
    pub at: DateTime<Utc>,
    /// The new name, by the path that it came with.
    pub names: HashMap<Raw, String>,
}

impl Renames {
    /// What has been changed. It first completes a pass that was cut short.
    pub fn finished(work: &Workspace) -> StepResult<Self> {
        let renames: Self = work.load(RENAMES_RECORD)?.unwrap_or_default();
        if !renames.names.is_empty() && !work.record(DONE).exists() {
            renames.carry_out(&work.content())?;
            work.save(DONE, &true)?;
        }
        Ok(renames)
    }

    pub fn apply(&self, original: &Path) -> PathBuf {
        let mut old = Raw::default();
        let mut new = PathBuf::new();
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

    /// Gives the path that a file came with, for the one that it has now.
    pub fn reversed(&self) -> impl Fn(&Path) -> PathBuf + use<> {
        let originals: HashMap<PathBuf, PathBuf> =
            self.changed().map(|(from, to)| (to, from.into())).collect();
        move |path| {
            let original =
                |above| Some(tree::below(originals.get(above)?, path.strip_prefix(above).ok()?));
            path.ancestors().find_map(original).unwrap_or_else(|| path.into())
        }
    }

    /// Deepest first, so that the folders above still have their old names.
    pub fn carry_out(&self, root: &Path) -> StepResult<()> {
        let mut levels = BTreeMap::<_, Vec<_>>::new();
        for (path, name) in &self.names {
            levels.entry(path.iter().count()).or_default().push((path, name));
        }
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

    /// No path gets more than `path_bytes_max`. The names in one that would are cut to equal shares
    /// of that.
    pub fn plan(root: &Path, path_bytes_max: usize) -> StepResult<Self> {
        let (renames, too_long) = Self::draft(root, path_bytes_max, &HashMap::new())?;
        if too_long.is_empty() {
            return Ok(renames);
        }
        let mut shares: HashMap<&Path, usize> = HashMap::new();
        for path in &too_long {
            let share = (path_bytes_max / path.iter().count())
                .saturating_sub(SPARE_BYTES)
                .max(CUT_BYTES_MIN);
            // The folders at the top are Stepwell's.
            for above in path.ancestors().filter(|above| above.iter().nth(1).is_some()) {
                shares.entry(above).and_modify(|least| *least = share.min(*least)).or_insert(share);
            }
        }
        let (renames, too_long) = Self::draft(root, path_bytes_max, &shares)?;
        let what = format!(
            "the store takes paths of {path_bytes_max} bytes, and these lie too deep to be cut to \
             that"
        );
        tree::refuse(&what, &too_long.iter().map(readable).collect::<Vec<_>>())?;
        Ok(renames)
    }

    /// Also returns the paths that it leaves too long.
    pub fn draft(
        root: &Path,
        path_bytes_max: usize,
        shares: &HashMap<&Path, usize>,
    ) -> StepResult<(Self, Vec<PathBuf>)> {
        let mut names = HashMap::new();
        let mut too_long = Vec::new();
        // Each with the length of its new path.
        let mut folders = vec![(PathBuf::new(), 0)];
        while let Some((folder, length)) = folders.pop() {
            let mut entries = Vec::new();
            for entry in fs_err::read_dir(root.join(&folder))? {
                let entry = entry?;
                entries.push((entry.file_name(), entry.file_type()?.is_dir()));
            }
            entries.sort_unstable();
            // No file may get the name of one that is yet to be written.
            let reserved = layout::WRITTEN
                .iter()
                .filter_map(|path| Path::new(path).strip_prefix(&folder).ok());
            let present = entries.iter().map(|(name, _)| name.clone());
            let mut taken: HashSet<_> = present.chain(reserved.map(Into::into)).collect();
            let mut numbers: HashMap<String, usize> = HashMap::new();
            for (old, is_folder) in entries {
                let path = folder.join(&old);
                let share = shares.get(&*path).copied().unwrap_or(usize::MAX);
                let mut length = length + old.len();
                if !names::is_clean(&old) || old.len() > share {
                    let plain = names::cut(names::clean(&old), share);
                    let mut name = plain.clone();
                    let number = numbers.entry(plain.clone()).or_default();
                    while !taken.insert(name.clone().into()) {
                        *number += 1;
                        name = names::numbered(&plain, *number);
                    }
                    length = length - old.len() + name.len();
                    names.insert(Raw(path.clone()), name);
                }
                if length > path_bytes_max {
                    too_long.push(path.clone());
                }
                if is_folder {
                    folders.push((path, length + 1));
                }
            }
        }
        Ok((Self { at: Utc::now(), names }, too_long))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None,
            ..Default::default() })]
        #[test]
        fn fuzz_renaming_loses_no_file(paths in prop::collection::btree_set("([eé \
            _]{1,2}/){0,2}[eéè _1\n]{1,3}\\.[té]", 1..12)) {
            let root = tempfile::tempdir().unwrap();
            for path in &paths {
                fs_err::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
                fs_err::write(root.path().join(path), path).unwrap();
            }
            let renames = Renames::plan(root.path(), 1000).unwrap();
            // Twice, as after a crash.
            for _ in 0..2 { renames.carry_out(root.path()).unwrap(); }
            for path in &paths {
                let new = renames.apply(path.as_ref());
                prop_assert!(new.iter().all(names::is_clean));
                prop_assert_eq!(&fs_err::read_to_string(root.path().join(new)).unwrap(), path);
            }
        }
    }
}
