//! From the bytes that name an entry to a path on the disk, for zip and tar alike.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::{CodePage, NAME_BYTES_MAX, refused_entry};

/// What a Linux disk takes for one name. Windows and macOS count characters, and so take longer
/// ones.
const PART_BYTES_MAX: usize = 255;
const KEPT_BYTES: usize = 200;
const ENDING_BYTES_MAX: usize = 16;

/// How an archive writes the name of a file or folder.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Spelling {
    /// Exactly as it stands there.
    pub bytes: OsString,
    /// What they say in the code page, where they were read in one.
    pub reading: Option<String>,
}

/// By the name on the disk, with no folders, for each name that differs there.
pub type Spellings = BTreeMap<OsString, Spelling>;

/// Where the unpacked files differ from what the archive says.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Oddities {
    /// The names that are written otherwise on the disk.
    pub spellings: Spellings,
    /// All else, each as words that follow the archive's name.
    pub remarks: Vec<String>,
}

/// Why `path` could reach outside its folder, on this system or on Windows.
pub fn escape_of(path: &str) -> Option<&'static str> {
    match path.as_bytes() {
        [b'/' | b'\\', ..] => Some("it is an absolute path"),
        [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic() => {
            Some("it starts with a drive letter")
        }
        _ => escape_of_parts(path),
    }
}

/// The same for a path whose parts are put below the folder one by one.
fn escape_of_parts(path: &str) -> Option<&'static str> {
    if path.split(['/', '\\']).any(|part| part == "..") {
        return Some("it holds `..`, which leads outside");
    }
    path.contains('\0').then_some("it holds a NUL character")
}

/// `path`, with each name that is too long for the disk cut short. A name always gets the same
/// short form, which no other gets, so whoever knows the long one can find the file.
pub fn fitted(path: &Path) -> Cow<'_, Path> {
    if path.as_os_str().len() <= PART_BYTES_MAX
        || path.iter().all(|part| part.len() <= PART_BYTES_MAX)
    {
        return path.into();
    }
    path.iter().map(shortened).collect::<PathBuf>().into()
}

fn shortened(name: &OsStr) -> OsString {
    if name.len() <= PART_BYTES_MAX {
        return name.into();
    }
    let bytes = name.as_bytes();
    let kept =
        str::from_utf8(bytes).map_or(KEPT_BYTES, |text| text.floor_char_boundary(KEPT_BYTES));
    let mut short = OsString::from_vec(bytes[..kept].into());
    short.push(format!("-{}", hex::encode(&Sha256::digest(bytes)[..8])));
    if let Some(ending) =
        Path::new(name).extension().filter(|ending| ending.len() <= ENDING_BYTES_MAX)
    {
        short.push(".");
        short.push(ending);
    }
    short
}

pub(super) struct Name {
    /// Relative, and empty for the archive's root. It may not fit the disk yet.
    pub path: PathBuf,
    pub ends_as_folder: bool,
}

/// Reads the names of one archive.
pub(super) struct Names {
    /// The one that a person has named.
    code_page: Option<CodePage>,
    /// What the format prescribes otherwise. With neither, a name that is not UTF-8 stays as its
    /// bytes.
    prescribed: Option<CodePage>,
    has_whole_paths: bool,
    pub oddities: Oddities,
}

impl Names {
    pub fn new(code_page: Option<CodePage>, prescribed: Option<CodePage>) -> Self {
        Self { code_page, prescribed, has_whole_paths: false, oddities: Oddities::default() }
    }

    pub fn read(&mut self, bytes: &[u8], has_windows_separators: bool) -> io::Result<Name> {
        if bytes.len() > NAME_BYTES_MAX {
            return Err(refused_entry(bytes, "it is too long"));
        }
        if let Some(cause) = escape_of_parts(&String::from_utf8_lossy(bytes)) {
            return Err(refused_entry(bytes, cause));
        }
        // macOS writes UTF-8 without marking it so.
        let is_utf8 = str::from_utf8(bytes).is_ok();
        let separated =
            if has_windows_separators { self.with_slashes(bytes, is_utf8) } else { bytes.into() };
        let mut path = PathBuf::new();
        for part in
            separated.split(|byte| *byte == b'/').filter(|part| !matches!(part, [] | [b'.']))
        {
            let decode = |code_page: CodePage| {
                let cause =
                    || refused_entry(bytes, &format!("its name is not written in {code_page}"));
                code_page.decode(part).ok_or_else(cause)
            };
            let reading =
                self.code_page.or(self.prescribed).filter(|_| !is_utf8).map(decode).transpose()?;
            let written = OsStr::from_bytes(part);
            let name = reading.as_ref().map_or(written, OsStr::new);
            path.push(name);
            let on_disk = shortened(name);
            if on_disk != written {
                self.oddities
                    .spellings
                    .insert(on_disk, Spelling { bytes: written.into(), reading });
            }
        }
        // Dropbox writes an entry for the root, and calls it `/`.
        let is_root = path.as_os_str().is_empty();
        if separated.starts_with(b"/") && !is_root && !self.has_whole_paths {
            self.has_whole_paths = true;
            self.oddities.remarks.push(format!(
                "has paths that start at the root, such as {:.200}; they are taken without that \
                 first slash",
                String::from_utf8_lossy(bytes)
            ));
        }
        Ok(Name { path, ends_as_folder: separated.ends_with(b"/") })
    }

    /// In the code pages of East Asia, the byte of a backslash can be the second half of a letter.
    fn with_slashes(&self, bytes: &[u8], is_utf8: bool) -> Vec<u8> {
        let ends_in_whole_letter = |start: &[u8]| match self.code_page {
            _ if is_utf8 => true,
            Some(code_page) => code_page.decode(start).is_some(),
            None => start.last().is_none_or(u8::is_ascii),
        };
        let is_separator = |at: usize| bytes[at] == b'\\' && ends_in_whole_letter(&bytes[..at]);
        (0..bytes.len()).map(|at| if is_separator(at) { b'/' } else { bytes[at] }).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const PIECES: [&[u8]; 8] = [b"/", b"\\", b".", b"..", b"a", b"\x95", b"C:", &[0xE9; 130]];

    fn seeded() -> ProptestConfig {
        ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..Default::default()
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn fuzz_a_name_that_is_taken_stays_inside_and_fits(
            pieces in prop::collection::vec(prop::sample::select(PIECES.to_vec()), 0..7),
            label in prop::option::of(prop::sample::select(vec!["cp437", "cp932"])),
            has_windows_separators: bool,
        ) {
            let mut names = Names::new(label.map(|label| label.parse().unwrap()), None);
            if let Ok(name) = names.read(&pieces.concat(), has_windows_separators) {
                let fits = |part| matches!(part, std::path::Component::Normal(name) if name.len()
                    <= PART_BYTES_MAX);
                prop_assert!(fitted(&name.path).components().all(fits));
            }
        }
    }
}
