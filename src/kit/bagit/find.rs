use std::path::{Path, PathBuf};

use crate::kit::litter;

/// What a search for bags came upon.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// Folders and zip files that are meant as bags, valid or not, in order of name.
    pub bags: Vec<PathBuf>,
    /// Other files.
    pub others: Vec<PathBuf>,
    /// What could not be read.
    pub errors: Vec<String>,
}

/// `path` itself if it is a file or a bag, or else the bags at any depth below it. Hidden files
/// and the folder `except` are passed over.
pub fn find(path: &Path, except: Option<&Path>) -> Found {
    let except = except.and_then(|folder| folder.canonicalize().ok());
    let mut found = Found::default();
    let mut walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                found.errors.push(format!("{}: {cause}", error.path().unwrap_or(path).display()));
                continue;
            }
        };
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_given = entry.depth() == 0;
        let is_hidden = !is_given && litter::is_unseen(entry.file_name());
        if !entry.file_type().is_dir() {
            let list = if is_given || name.ends_with(".zip") {
                &mut found.bags
            } else {
                &mut found.others
            };
            if !is_hidden {
                list.push(entry.into_path());
            }
        } else if is_hidden
            || (except.is_some() && entry.path().canonicalize().ok() == except && !is_given)
        {
            walk.skip_current_dir();
        } else if is_meant_as_bag(entry.path()) {
            found.bags.push(entry.into_path());
            walk.skip_current_dir();
        }
    }
    found
}

/// A bag that has lost its `bagit.txt` must be reported, not searched through.
fn is_meant_as_bag(folder: &Path) -> bool {
    let is_manifest = |name: &str| {
        name.ends_with(".txt") && (name.starts_with("manifest-") || name == "bag-info.txt")
    };
    let mut names =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    folder.join("bagit.txt").symlink_metadata().is_ok()
        || (folder.join("data").is_dir() && names.any(|name| is_manifest(&name.to_string_lossy())))
}
