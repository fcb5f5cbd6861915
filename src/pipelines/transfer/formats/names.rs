//! File names: any bytes come in, and plain ASCII goes out.

use std::{
    ffi::OsStr,
    fmt::Write,
    ops::Deref,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use stepwell::kit::archive::fitted;
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

const NAME_BYTES_MAX: usize = 240;
const ARCHIVE_ENDINGS: [&str; 4] = [".zip", ".tar", ".tgz", ".tar.gz"];

/// A path that survives JSON, although it need not be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub(crate) struct Raw(pub PathBuf);

impl From<Raw> for String {
    fn from(Raw(path): Raw) -> Self {
        let mut text = String::new();
        for chunk in path.as_os_str().as_bytes().utf8_chunks() {
            text += &chunk.valid().replace('%', "%25").replace('\0', "%00");
            text.extend(percent_encode(chunk.invalid(), CONTROLS));
        }
        text
    }
}

impl From<String> for Raw {
    fn from(text: String) -> Self {
        Self(OsStr::from_bytes(&percent_decode_str(&text).collect::<Vec<_>>()).into())
    }
}

impl Deref for Raw {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// As text for one line of a message, a log or XML. Other bytes are written as `\xE9`.
pub(crate) fn readable(name: impl AsRef<OsStr>) -> String {
    let mut text = String::new();
    let escape = |text: &mut String, bytes: &[u8]| {
        bytes.iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"))
    };
    for chunk in name.as_ref().as_bytes().utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter.is_control() || matches!(letter, '\u{FFFE}' | '\u{FFFF}') {
                true => escape(&mut text, letter.encode_utf8(&mut [0; 4]).as_bytes()),
                false => text.push(letter),
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}

/// The same for two spellings of one accented name, as macOS and Linux write them, and for a long
/// name and the short form that it has on the disk.
pub(crate) fn comparable(name: impl AsRef<OsStr>) -> String {
    readable(&*fitted(Path::new(&name))).nfc().collect()
}

fn is_allowed(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_.()".contains(letter)
}

pub(crate) fn is_clean(name: &OsStr) -> bool {
    name.as_bytes().iter().all(|byte| is_allowed(char::from(*byte)))
}

pub(crate) fn clean(name: impl AsRef<OsStr>) -> String {
    let mut ascii = String::new();
    for letter in name.as_ref().to_string_lossy().nfc() {
        let known = deunicode::deunicode_char(letter)
            .filter(|_| !letter.is_control() && letter != '\u{FFFD}');
        ascii.extend(
            known
                .unwrap_or("_")
                .chars()
                .map(|letter| if is_allowed(letter) { letter } else { '_' }),
        );
    }
    if ascii.bytes().all(|byte| byte == b'.') {
        ascii.insert(0, '_');
    }
    // One character can become a whole word.
    cut(ascii, NAME_BYTES_MAX)
}

/// Takes the middle out of a clean name that is longer than `most`.
pub(crate) fn cut(mut ascii: String, most: usize) -> String {
    let ending = (most / 2).min(20);
    if ascii.len() > most {
        ascii.replace_range(most - ending..ascii.len() - ending, "");
    }
    ascii
}

/// `a_1.txt` for `a.txt`.
pub(crate) fn numbered(name: &str, number: usize) -> String {
    let (stem, ending) =
        name.split_at(name.rfind('.').filter(|dot| *dot > 0).unwrap_or(name.len()));
    format!("{stem}_{number}{ending}")
}

/// `folder/name`, or the first numbered form of it that does not exist.
pub(crate) fn free(folder: &Path, name: &OsStr) -> PathBuf {
    let mut path = folder.join(name);
    let mut number = 0;
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = folder.join(numbered(&clean(name), number));
    }
    path
}

/// The name without its ending, if that is an archive's.
pub(crate) fn archive_stem(name: &str) -> Option<&str> {
    ARCHIVE_ENDINGS.iter().find_map(|ending| {
        let (stem, rest) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        rest.eq_ignore_ascii_case(ending).then_some(stem)
    })
}

pub(crate) fn trailing_uuid(name: &str) -> Option<(&str, Uuid)> {
    let (stem, uuid) = name.split_at_checked(name.len().checked_sub(36)?)?;
    Some((stem.strip_suffix('-').unwrap_or(stem), uuid.parse().ok()?))
}

/// Always the same for the same bytes.
pub(crate) fn uuid_of(bytes: impl AsRef<[u8]>) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_URL, bytes.as_ref())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn names_become_ascii() {
        let names = ["Página_01.jpg", "Pa\u{301}gina 1", "a\n\"b\".txt", "‥", "bracke(t).txt"];
        assert_eq!(
            names.map(clean),
            ["Pagina_01.jpg", "Pagina_1", "a__b_.txt", "_..", "bracke(t).txt"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None,
            ..Default::default() })]
        #[test]
        fn any_name_is_kept_exactly_and_cleans_to_one_safe_part(bytes: Vec<u8>,
            text in "\\PC{0,120}") {
            for name in [OsStr::from_bytes(&bytes), text.as_ref()] {
                prop_assert_eq!(Raw::from(String::from(Raw(name.into()))).0.into_os_string(), name);
                let cleaned = clean(name);
                prop_assert!(is_clean(cleaned.as_ref()) && cleaned.len() <= NAME_BYTES_MAX);
                prop_assert_eq!(Path::new(&cleaned).file_name(), Some(cleaned.as_ref()));
            }
        }
    }
}
