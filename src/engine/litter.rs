//! What operating systems and office programs leave lying in folders.

use std::ffi::OsStr;

/// Where macOS puts the resource forks in a zip file.
pub const FORKS_FOLDER: &str = "__MACOSX";
const FILES: [&str; 5] = [".DS_Store", "Thumbs.db", "ehthumbs.db", "desktop.ini", "Icon\r"];
const FOLDERS: [&str; 3] = [".AppleDouble", ".fseventsd", ".Spotlight-V100"];

/// Whether only a system makes a file with this name.
pub fn is_system_file(name: &OsStr) -> bool {
    FILES.iter().any(|litter| name.eq_ignore_ascii_case(litter))
}

/// Whether only a system makes a folder with this name.
pub fn is_system_folder(name: &OsStr) -> bool {
    FOLDERS.iter().any(|litter| name == *litter)
}

/// Whether a person who looks at a folder would not count this among what is in it.
pub fn is_unseen(name: &OsStr) -> bool {
    let is_hidden = name.as_encoded_bytes().starts_with(b".");
    let is_office_lock = name.as_encoded_bytes().starts_with(b"~$");
    is_hidden
        || is_office_lock
        || is_system_file(name)
        || name.eq_ignore_ascii_case(FORKS_FOLDER)
        || name == "lost+found"
}

/// The same for a path with `/` between its names, any of which may be unseen.
pub fn is_unseen_path(path: &str) -> bool {
    path.split('/').filter(|name| ![".", ".."].contains(name)).any(|name| is_unseen(name.as_ref()))
}
