//! Its parsers, as `ops/fuzz` calls them.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use super::{formats::names, steps::fixity::lists};

/// With the cleaning of each name in it.
pub(crate) fn checksum_list(text: &[u8]) -> bool {
    let entries = lists::parse(text).entries;
    for entry in &entries {
        assert!(entry.checksum.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let clean = names::clean(OsStr::from_bytes(&entry.name));
        assert!(names::is_clean(clean.as_ref()));
    }
    !entries.is_empty()
}
