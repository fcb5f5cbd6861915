//! What a file's name and place say about whether it is a list of checksums.

use std::{path::Path, sync::LazyLock};

use regex::bytes::Regex;
use stepwell::kit::digest::Algorithm;

use super::parsed::pattern;

/// `a.tif.md5`, `checksum.sha256.txt`, `MD5SUMS`, `manifest-md5.txt`
static OUTRIGHT: LazyLock<Regex> = LazyLock::new(|| {
    let algorithm = r"(md5|sha-?(1|224|256|384|512))";
    let ending = format!(r"\.({algorithm}(sums?)?|checksums?|hashdeep|sfv|mhl)(\.txt)?$");
    pattern(&format!(r"(?i){ending}|^{algorithm}sums(\.txt)?$|^(tag)?manifest-{algorithm}\.txt$"))
});
static SUGGESTIVE: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"md5(sums?|deep|s)?|sha(-?\d+)?(sums?)?|hash(es|list|deep|sums?)?|digests?|fixity";
    pattern(&format!(r"(?i)check[ _-]?sum|(^|[^a-z])({words})($|[^a-z0-9])"))
});
static OTHER_ALGORITHM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(^|[^a-z0-9])(sfv|crc(32)?|cksums?|b[23]sums?|blake[23][bs]?|sha3(sums?)?|xxh\d*)($|[^a-z0-9])|\.b[23]$",
    )
});
/// The endings of what a program writes as a list. `md5.c` is something else.
static LIST_ENDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[^.]*$|\.(txt|[ct]sv|li?st|log|xml|json|ya?ml|sha|hash(es)?|digests?|b[23]|blake.*|sha3.*|xxh\d*|crc32|cksum)$",
    )
});
/// Named as a list, in a format that is not read as one: `checksums.xlsx`, `md5sum.txt.xz`,
/// `SHA256SUMS.zip`
static UNREADABLE: LazyLock<Regex> = LazyLock::new(|| {
    let packed = r"([^.]*|.*\.(txt|[ct]sv))\.(xz|bz2|zst|zip|7z)";
    pattern(&format!(
        r"(?i)(checksum|md5|sha-?(1|256|512))(.*\.(xlsx?|ods|docx?|odt|pdf)|{packed})$"
    ))
});

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    /// It is meant as a list, so all of it must be read and all that it names must be there.
    Outright,
    /// It is meant as one if it holds a checksum.
    Suggestive,
    Plain,
}

fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

pub(super) fn is_directly_in(path: &Path, folder: &str) -> bool {
    path.parent() == Some(folder.as_ref())
}

impl Naming {
    pub fn of(path: &Path) -> Self {
        let name = name(path).strip_suffix(b".gz").unwrap_or(name(path));
        let is_suggestive = SUGGESTIVE.is_match(name) || OTHER_ALGORITHM.is_match(name);
        if OUTRIGHT.is_match(name)
            || UNREADABLE.is_match(name)
            || (is_suggestive && is_directly_in(path, "metadata"))
        {
            Self::Outright
        } else if is_suggestive && (LIST_ENDING.is_match(name) || path.starts_with("metadata")) {
            Self::Suggestive
        } else {
            Self::Plain
        }
    }
}

pub(super) fn names_other_algorithm(path: &Path) -> bool {
    OTHER_ALGORITHM.is_match(name(path))
}

/// Git and its like list names with digests that are not of those files.
pub(super) fn is_under_version_control(path: &Path) -> bool {
    path.iter()
        .any(|name| [".git", ".hg", ".svn", ".bzr", ".dvc"].iter().any(|folder| name == *folder))
}

/// Archivematica's `metadata/checksum.md5` and its kin.
pub(super) fn is_archivematicas(path: &Path) -> bool {
    let name = String::from_utf8_lossy(name(path)).to_lowercase();
    is_directly_in(path, "metadata")
        && name.strip_prefix("checksum.").and_then(Algorithm::named).is_some()
}

pub(super) fn is_payload_manifest(path: &Path) -> bool {
    name(path).starts_with(b"manifest-") && name(path).ends_with(b".txt")
}

pub(super) fn is_manifest(path: &Path) -> bool {
    is_payload_manifest(path) || name(path).starts_with(b"tagmanifest-")
}

/// What an editor leaves of a list that it has changed.
pub(super) fn is_backup(path: &Path) -> bool {
    name(path).ends_with(b"~") || name(path).ends_with(b".bak")
}
