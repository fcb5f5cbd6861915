//! Folders that people and scanners drop files into. All of this blocks.

use std::{
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::engine::litter;

/// Browsers and FTP clients write under such an ending, and rename the file when it is whole.
const PARTIAL_ENDINGS: [&str; 4] = ["part", "partial", "filepart", "crdownload"];
/// So do some programs. Within a folder, it is more likely a leftover that has come with the rest.
const TEMPORARY_ENDING: &str = "tmp";

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let ending = path.extension().unwrap_or_default();
    endings.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

fn leads_within(link: &Path, folder: &Path) -> bool {
    let root = folder.canonicalize();
    link.canonicalize().is_ok_and(|to| root.is_ok_and(|root| to.starts_with(root)))
}

/// What has been dropped in `folder`, in order, without litter and half-written files.
pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_partial =
            has_ending(&path, &PARTIAL_ENDINGS) || has_ending(&path, &[TEMPORARY_ENDING]);
        if !is_partial && !litter::is_unseen(&entry.file_name()) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// How a file or folder is at one moment. It has come to rest when a later one is equal.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Stamp {
    /// How many files a person would see in it.
    pub files: usize,
    /// Changes with their names, sizes and times.
    pub version: String,
    /// Changes with any write, also to a hidden file such as rsync makes.
    pub motion: String,
    /// A file in it that is named as half written.
    pub partial: Option<PathBuf>,
    /// A device in it, or a link that leads out of it.
    pub stray: Option<PathBuf>,
}

impl Stamp {
    /// It follows no link.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut files = 0;
        let mut partial = None;
        let mut stray = None;
        let mut version = Sha256::new();
        let mut motion = Sha256::new();
        for entry in walkdir::WalkDir::new(path).follow_root_links(false).sort_by_file_name() {
            let found = entry.and_then(|entry| Ok((entry.metadata()?, entry)));
            let (about, entry) = match found.map_err(io::Error::from) {
                Ok(found) => found,
                // It was renamed a moment ago.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(error),
            };
            let inside = entry.path().strip_prefix(path).unwrap_or(entry.path());
            let line =
                format!("{inside:?} {} {} {}\n", about.len(), about.mtime(), about.mtime_nsec());
            motion.update(&line);
            let is_plain = about.is_file() || about.is_dir();
            let is_stray = !(is_plain || about.is_symlink() && leads_within(entry.path(), path));
            if is_stray {
                stray.get_or_insert_with(|| inside.to_owned());
            }
            if is_stray || !(about.is_dir() || inside.iter().any(litter::is_unseen)) {
                if has_ending(inside, &PARTIAL_ENDINGS) {
                    partial.get_or_insert_with(|| inside.to_owned());
                }
                version.update(&line);
                files += 1;
            }
        }
        let short = |digest: Sha256| hex::encode(&digest.finalize()[..16]);
        Ok(Self { files, version: short(version), motion: short(motion), partial, stray })
    }
}
