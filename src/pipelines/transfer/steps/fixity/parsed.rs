//! What a list of checksums says, whatever its dialect.

use std::sync::LazyLock;

use regex::bytes::Regex;
use stepwell::kit::digest::Algorithm;

/// Labels under which tools give a file's name, the most complete first.
const NAME_LABELS: [&str; 8] =
    ["fullpath", "filepath", "relativepath", "path", "fullname", "filename", "file", "name"];

static CHECKSUM_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(file|content|message)?(md5|sha\d*|checksum|hash(es)?|digest|fixity)+(sum|value|hex)?$",
    )
});
static HEX_RUN: LazyLock<Regex> =
    LazyLock::new(|| pattern("[[:xdigit:]]{28}|([[:xdigit:]]{2} ){15}"));

/// For bytes in any encoding.
pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the patterns are constants")
}

pub(crate) struct Entry {
    pub algorithm: Algorithm,
    pub checksum: String,
    /// Empty where the list is about one file, and leaves its name out.
    pub name: Vec<u8>,
}

/// A line that is neither an entry, nor a heading or comment.
pub(crate) struct Unread {
    pub number: usize,
    pub has_checksum: bool,
}

#[derive(Default)]
pub(crate) struct Parsed {
    pub entries: Vec<Entry>,
    pub unread: Vec<Unread>,
    /// It names an algorithm such as BLAKE2.
    pub has_other_algorithm: bool,
    /// It is a table whose heading does not say that its hex digits are checksums.
    pub is_unlabelled: bool,
    /// It says that its checksums are SHA-2, which their length alone does not.
    pub names_algorithm: bool,
}

/// Whether it holds something like a checksum, if only a damaged one.
pub(super) fn has_checksum(text: &[u8]) -> bool {
    HEX_RUN.is_match(text)
}

/// The algorithm that `text` is a checksum of, by its length.
pub(super) fn algorithm_of(text: &[u8]) -> Option<Algorithm> {
    let algorithm = match text.len() {
        32 => Algorithm::Md5,
        40 => Algorithm::Sha1,
        56 => Algorithm::Sha224,
        64 => Algorithm::Sha256,
        96 => Algorithm::Sha384,
        128 => Algorithm::Sha512,
        _ => return None,
    };
    text.iter().all(u8::is_ascii_hexdigit).then_some(algorithm)
}

/// What a column, a key or an element holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Label {
    Checksum,
    /// With its rank: the lowest is the best.
    Name(usize),
    Other,
}

impl Label {
    pub fn of(text: &[u8]) -> Self {
        let plain: Vec<u8> = text
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
            .collect();
        match NAME_LABELS.iter().position(|label| label.as_bytes() == plain) {
            Some(rank) => Self::Name(rank),
            None if CHECKSUM_LABEL.is_match(&plain) => Self::Checksum,
            None => Self::Other,
        }
    }
}

impl Parsed {
    /// False if `checksum` is none.
    pub fn add(&mut self, checksum: &[u8], name: &[u8]) -> bool {
        let Some(algorithm) = algorithm_of(checksum) else { return false };
        let checksum = String::from_utf8_lossy(checksum).to_lowercase();
        self.entries.push(Entry { algorithm, checksum, name: name.into() });
        true
    }

    /// Adds the labelled values that a row, an element or a block has about one file.
    pub fn add_record(&mut self, number: usize, fields: &[(Label, &[u8])]) {
        let ranked = fields.iter().filter_map(|(label, value)| match label {
            Label::Name(rank) => Some((rank, *value)),
            _ => None,
        });
        let Some((_, name)) = ranked.min().filter(|(_, name)| !name.is_empty()) else { return };
        for (_, value) in fields.iter().filter(|(label, _)| *label == Label::Checksum) {
            // As in `sha256:9f86…`.
            let value = value.trim_ascii().rsplit(|byte| *byte == b':').next().unwrap_or_default();
            // A folder has none, and `Hash` may be the column of the algorithm.
            let is_blank = value.len() < 2 || Label::of(value) == Label::Checksum;
            if !is_blank && !self.add(value, name) {
                self.unread.push(Unread { number, has_checksum: has_checksum(value) });
            }
        }
    }

    /// Whether a file that is not named like a list is one all the same.
    pub fn looks_like_a_list(&self) -> bool {
        let named = self.entries.iter().filter(|entry| !entry.name.is_empty()).count();
        self.has_other_algorithm || (named > 0 && 2 * named >= self.unread.len())
    }
}
