//! Whether a text has checksums beside the names of files here, in any algorithm and whether or not
//! they can be read.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{files::Files, parsed::pattern};

/// MD5, SHA-1, SHA-2, and all that is as long.
const HEX_OR_BASE64: &str = concat!(
    "[[:xdigit:]]{32,128}",
    "|[[:alnum:]+/]{22}==|[[:alnum:]+/]{27}=|[[:alnum:]+/]{38}==",
    "|[[:alnum:]+/]{43}=|[[:alnum:]+/]{64}|[[:alnum:]+/]{86}==",
    // `base64` wraps the longest.
    r"|[[:alnum:]+/]{76}\r?\n[[:alnum:]+/]{10}==",
);
const NAME: &str = r"([^\r\n\x00]+?)";
/// So many lines with a checksum tell, and looking up the words of more would be slow.
const LINES_MAX: usize = 10_000;
const LINE_BYTES_MAX: usize = 4096;
const WORDS_IN_NAME_MAX: usize = 8;

/// A line with nothing but a checksum and a name. Each form captures the name, and some a short
/// checksum.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let grouped = "[0-9A-F]{2}(?: {1,2}[0-9A-F]{2}){7}|[0-9A-F]{4}(?: \
        {1,2}[0-9A-F]{4}){3}|[0-9A-F]{8}(?: [0-9A-F]{8}){2}";
    let short = "[[:xdigit:]]{8}|[[:xdigit:]]{16}";
    let forms = [
        format!(r"[ \t]*\\?[\w/-]+ ?\({NAME}\) ?= ?(?:{HEX_OR_BASE64}|{short})"),
        format!(r"[ \t]*\\?(?:{HEX_OR_BASE64})[ \t,;]+\*?{NAME}"),
        // The number and the last colon are those of `gpg --with-colons`.
        format!(r"{NAME}[ \t,;:=]+(?:\d+:)?(?:{HEX_OR_BASE64}):?"),
        // gpg wraps its lines, and starts a new one after a long name.
        format!(r"{NAME}:\s+(?:\w+ = )?(?:{grouped})[0-9A-F ]*"),
        // `cksum` and `sum`, with the size.
        format!(r"\d{{5,10}} +\d+ {NAME}"),
        // CRC32 and xxHash.
        format!(r"(?<short_first>{short})[ \t]+\*?{NAME}"),
        format!(r"{NAME}[ \t]+(?<short_last>{short})"),
    ];
    pattern(&format!(r"(?mR)^(?:{})[ \t]*(?:$|\x00)", forms.join("|")))
});
/// One that is a word by itself, and no part of a path or an address.
static CHECKSUM: LazyLock<Regex> = LazyLock::new(|| {
    let edge = r#"[\s"',;:=|<>*(){}]"#;
    // RTF ends a line with a backslash.
    pattern(&format!(r"(?:^|{edge})(?:{HEX_OR_BASE64})(?:\\?$|\\par|{edge})"))
});

/// The name in each line that has the form of an entry.
fn entry_names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    ENTRY.captures_iter(text).take(LINES_MAX).filter_map(|found| {
        let short = found.name("short_first").or(found.name("short_last"));
        // With digits alone, it is more likely a size or a date.
        if short.is_some_and(|short| short.as_bytes().iter().all(u8::is_ascii_digit)) {
            return None;
        }
        found
            .iter()
            .skip(1)
            .flatten()
            .find(|group| Some(*group) != short)
            .map(|name| name.as_bytes())
    })
}

/// Whether a line has the form of an entry, and names a file here. A name in an unknown encoding
/// may do so.
pub(super) fn has_entry(text: &[u8], files: &Files) -> bool {
    entry_names(text).any(|path| {
        let name = path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or(path);
        files.has_one_called(name) || (str::from_utf8(name).is_err() && name.contains(&b'.'))
    })
}

/// Whether it has such an entry, or several lines that each have a checksum and a name among other
/// things.
pub(super) fn lists_files(text: &[u8], files: &Files) -> bool {
    has_entry(text, files) || has_pairs(text, files, 2)
}

/// Whether `count` lines each have a checksum and the name of a file here.
pub(super) fn has_pairs(text: &[u8], files: &Files, count: usize) -> bool {
    let lines =
        text.split(|byte| b"\r\n\0".contains(byte)).filter(|line| line.len() <= LINE_BYTES_MAX);
    let with_checksum = lines.filter(|line| CHECKSUM.is_match(line)).take(LINES_MAX);
    with_checksum.filter(|line| names_a_file(line, files)).take(count).count() == count
}

fn names_a_file(line: &[u8], files: &Files) -> bool {
    for field in line.split(|byte| b"\t\"',;:=|<>*()/\\".contains(byte)) {
        let words: Vec<_> = field.split(|byte| *byte == b' ').collect();
        // A word with no ending is too often an ordinary one.
        for last in (0..words.len()).filter(|last| words[*last].contains(&b'.')) {
            let mut firsts = last.saturating_sub(WORDS_IN_NAME_MAX)..=last;
            if firsts.any(|first| files.has_one_called(&words[first..=last].join(&b' '))) {
                return true;
            }
        }
    }
    false
}
