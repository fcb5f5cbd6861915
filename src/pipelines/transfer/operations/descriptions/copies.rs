//! Access, service and preservation copies that came with their originals.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use stepwell::StepResult;

use super::{Descriptions, table};
use crate::pipelines::transfer::operations::inventory::Object;

/// Below `objects/`, each with the use of its files.
const FOLDERS: [(&str, &str); 4] = [
    ("access", "access"),
    ("service", "service"),
    ("manualNormalization/access", "access"),
    ("manualNormalization/preservation", "preservation"),
];
/// It has an original, its access copy and its preservation copy on each line.
const LISTS: [&str; 2] =
    ["objects/normalization.csv", "objects/manualNormalization/normalization.csv"];

fn in_folder(path: &Path) -> Option<(&'static str, &Path)> {
    FOLDERS.iter().find_map(|(folder, purpose)| Some((*purpose, path.strip_prefix(folder).ok()?)))
}

/// A copy has its original's path, but for the ending. One that fits no file, or several, stays an
/// original: a folder may be called `service` for another reason.
pub(super) fn link(all: &mut Descriptions, objects: &[Object]) -> StepResult<()> {
    let copies = objects
        .iter()
        .enumerate()
        .filter_map(|(place, object)| Some((place, in_folder(&object.original)?)));
    let copies: Vec<_> = copies.collect();
    if copies.is_empty() {
        return Ok(());
    }
    let mut originals: HashMap<PathBuf, Vec<usize>> = HashMap::new();
    for (place, object) in
        objects.iter().enumerate().filter(|(_, one)| in_folder(&one.original).is_none())
    {
        originals.entry(object.original.with_extension("")).or_default().push(place);
    }
    for (copy, (purpose, path)) in copies {
        if let Some([original]) = originals.get(&path.with_extension("")).map(Vec::as_slice) {
            all.note_copy(copy, purpose, *original);
        }
    }

    for list in LISTS.map(Path::new) {
        if !all.content.join(list).is_file() {
            continue;
        }
        for (place, cells) in table::bare_rows(all, list)? {
            let Some(original) = all.file(&place, &cells[0]) else { continue };
            for (name, purpose) in cells[1..]
                .iter()
                .zip(["access", "preservation"])
                .filter(|(name, _)| !name.is_empty())
            {
                if let Some(copy) = all.file(&place, name) {
                    all.note_copy(copy, purpose, original);
                }
            }
        }
        all.refuse_faults(list)?;
    }
    Ok(())
}
