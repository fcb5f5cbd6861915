//! What macOS knows of a file beside its content. It writes that as `._NAME`: the Finder's zip
//! files have it in a folder of its own, and `tar` and `ditto` put it next to the file.

use std::{io::Read, path::Path};

use crate::kit::litter::FORKS_FOLDER;

const APPLE_DOUBLE: [u8; 4] = [0x00, 0x05, 0x16, 0x07];

fn is_named_like_fork(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
}

pub(super) fn is_in_forks_folder(path: &Path) -> bool {
    is_named_like_fork(path) && path.starts_with(FORKS_FOLDER)
}

/// Whether the file at the relative `path` is a resource fork. It is opened only if its path leaves
/// that in doubt.
pub fn is_resource_fork<R: Read>(path: &Path, open: impl FnOnce() -> Option<R>) -> bool {
    let starts_as_fork = || {
        let mut start = [0; 4];
        open().is_some_and(|mut file| file.read_exact(&mut start).is_ok()) && start == APPLE_DOUBLE
    };
    is_in_forks_folder(path) || (is_named_like_fork(path) && starts_as_fork())
}
