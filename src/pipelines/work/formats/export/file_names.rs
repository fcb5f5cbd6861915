//! A work's files have no folders, so those of one name need another.

use std::collections::{HashMap, HashSet};

/// A name for each path, and no two the same: its last part, or else all of it with `_` for `/`.
pub(super) fn flattened(paths: &[&str]) -> Vec<String> {
    let last_part = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let mut counts = HashMap::<String, usize>::new();
    for path in paths {
        *counts.entry(last_part(path)).or_default() += 1;
    }
    let mut taken = HashSet::new();
    let name_of = |(place, path): (usize, &&str)| {
        let is_alone = counts[&last_part(path)] == 1;
        let mut name = if is_alone { last_part(path) } else { path.replace('/', "_") };
        while !taken.insert(name.clone()) {
            name = format!("{}_{name}", place + 1);
        }
        name
    };
    paths.iter().enumerate().map(name_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_of_one_name_keep_their_folders() {
        let names = flattened(&["a/1.tif", "b/1.tif", "b/2.tif", "a_1.tif"]);
        assert_eq!(names, ["a_1.tif", "b_1.tif", "2.tif", "4_a_1.tif"]);
    }
}
