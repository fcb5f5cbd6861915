//! What operating systems leave in folders. It is no object, but it is kept: set aside, inside the
//! package.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use stepwell::{
    StepResult,
    kit::{
        archive::is_resource_fork,
        litter::{FORKS_FOLDER, is_system_file, is_system_folder},
    },
};

use super::{findings::Findings, workspace::Workspace};
use crate::pipelines::transfer::formats::{
    names::{self, Raw, readable},
    tree,
};

pub(crate) const FOLDER: &str = "logs/setAside";
const RECORD: &str = "litter";

/// A name that a file manager does not show, or a backup's. Such a file is an object, unless it is
/// litter.
pub(crate) fn is_hidden(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".")
        || name.as_bytes().ends_with(b"~")
        || name == "Icon"
        || name == FORKS_FOLDER
        || is_system_file(name)
}

fn is_in_litter_folder(path: &Path) -> bool {
    path.iter().any(is_system_folder)
}

/// For the file at `path` below `root`.
pub(crate) fn is_litter(root: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let subject = name.as_bytes().strip_prefix(b"._").filter(|subject| !subject.is_empty());
    let is_beside_its_file =
        |subject| root.join(path.with_file_name(OsStr::from_bytes(subject))).exists();
    is_system_file(name)
        || path.parent().is_some_and(is_in_litter_folder)
        || subject.is_some_and(is_beside_its_file)
        || is_resource_fork(path, || fs_err::File::open(root.join(path)).ok())
}

/// Whether the file or folder `path`, somewhere below `root`, has nothing else in it.
pub(crate) fn is_all_litter(root: &Path, path: &Path) -> bool {
    let holds = |entry: walkdir::DirEntry| {
        let inside = entry.path().strip_prefix(root).unwrap_or(entry.path());
        if entry.file_type().is_dir() {
            is_only_for_litter(inside)
        } else {
            is_litter(root, inside)
        }
    };
    walkdir::WalkDir::new(path).into_iter().all(|entry| entry.is_ok_and(holds))
}

fn is_only_for_litter(folder: &Path) -> bool {
    folder.iter().any(|part| part == FORKS_FOLDER) || is_in_litter_folder(folder)
}

/// What has been set aside.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Litter {
    pub at: DateTime<Utc>,
    /// As they came. Each lies at that path below [`FOLDER`].
    pub paths: BTreeSet<Raw>,
}

impl Litter {
    pub fn load(work: &Workspace) -> io::Result<Self> {
        work.load(RECORD).map(Option::unwrap_or_default)
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.paths.contains(&Raw(path.into()))
    }

    /// Moves it from `loose` into the transfer at `to`. The list is saved first, so a retry goes on
    /// with it.
    pub fn set_aside(
        work: &Workspace,
        findings: &Findings,
        loose: &Path,
        to: &Path,
    ) -> StepResult<()> {
        // What the transfer's own description lists is an object, whatever its name.
        let claimed = findings.claims.iter().map(|claim| &claim.path);
        let listed: HashSet<&String> = claimed.chain(&findings.listed_litter).collect();
        let is_listed = |path: &Path| {
            let in_payload = path.strip_prefix(if findings.is_bag { "data" } else { "" });
            in_payload.is_ok_and(|path| {
                listed.contains(&names::comparable(path.strip_prefix("objects").unwrap_or(path)))
            })
        };
        let mut litter = Self { at: Utc::now(), ..Self::load(work)? };
        let mut emptied: Vec<PathBuf> = Vec::new();
        for entry in walkdir::WalkDir::new(loose).min_depth(1).contents_first(true) {
            let entry = entry?;
            let path = entry.path().strip_prefix(loose)?;
            if entry.file_type().is_dir() {
                if is_only_for_litter(path) {
                    emptied.push(entry.path().into());
                }
            } else if is_litter(loose, path) && !is_listed(path) {
                litter.paths.insert(Raw(path.into()));
            }
        }
        work.save(RECORD, &litter)?;
        for path in litter.paths.iter().filter(|path| loose.join(&path.0).exists()) {
            let aside = to.join(FOLDER).join(&path.0);
            if let Some(parent) = aside.parent() {
                fs_err::create_dir_all(parent)?;
            }
            fs_err::rename(loose.join(&path.0), aside)?;
        }
        for folder in emptied {
            if tree::entries(&folder)?.is_empty() {
                fs_err::remove_dir(folder)?;
            }
        }
        Ok(())
    }

    /// A line for each of the first, for the history.
    pub fn lines(&self) -> String {
        self.paths.iter().take(1000).map(|path| format!("\n{}", readable(&path.0))).collect()
    }
}
