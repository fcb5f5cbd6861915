//! Lists with a line for each file: those of `md5sum` and its kin, BSD, OpenSSL, md5deep,
//! PowerShell and `certutil`.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{
    parsed::{Label, Parsed, Unread, has_checksum, pattern},
    tables,
};

/// `MD5 (a.txt) = 0cc1…`
static TAGGED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\\?([\w/-]+) ?\((.*)\) ?= ?([[:xdigit:]]+)\s*$"));
/// `0cc1…  a.txt`. md5deep may put the size first, and ExactFile has `?MD5*` before the name.
static CHECKSUM_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\\?(?:\d{1,20} +)?((?:[[:xdigit:]]{32,} )*[[:xdigit:]]{32,})(?: \?\w+\*|[ \t][ *]?)(.+)$",
    )
});
/// `MD5    0CC1…    C:\box\a.txt    `
static ALGORITHM_FIRST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([\w-]+) +([[:xdigit:]]{32,}) +(.+?)\s*$"));
/// `a.txt: 0cc1…`
static NAME_FIRST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(.+?)[ :=]+([[:xdigit:]]{32,})\s*$"));
/// `certutil` names the file on the line before its checksum, in the language of its Windows.
static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| {
    let hash = r"\w+[- ]hash|(?:hash|hachage) \w+";
    let file = "file|bestand|datei|der datei|fichier|archivo";
    pattern(&format!(r"(?i)^(?:{hash}) (?:of|van|von|de|del|du|di) (?:(?:{file}) )?(.+?) ?:\s*$"))
});
/// Comments, rules, headings, and what PGP puts before a text that it signs.
static FURNITURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(\s*$|[#;]|//|%%|[-= ]+$|-----BEGIN|Hash: \w{3,9}$|CertUtil:|Algorithm +Hash +Path)")
});
const SIGNATURE: &[u8] = b"-----BEGIN PGP SIGNATURE";

/// Each with its number. They may end as on Unix, Windows or an old Mac.
pub(super) fn numbered(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    let ending = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = text
        .split(move |byte| *byte == ending)
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    (1..).zip(lines)
}

/// Those that can hold an entry.
pub(super) fn meaningful(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    numbered(text)
        .take_while(|(_, line)| !line.starts_with(SIGNATURE))
        .filter(|(_, line)| !FURNITURE.is_match(line))
}

pub(super) fn parse(text: &[u8]) -> Parsed {
    let mut parsed = Parsed::default();
    let mut announced: &[u8] = b"";
    for (number, line) in meaningful(text) {
        let line = line.trim_ascii_start();
        if let Some((_, [name])) = ANNOUNCED.captures(line).map(|found| found.extract()) {
            announced = name;
        } else if !add_line(&mut parsed, line, std::mem::take(&mut announced)) {
            parsed.unread.push(Unread { number, has_checksum: has_checksum(line) });
        }
    }
    parsed
}

fn add_line(parsed: &mut Parsed, line: &[u8], announced: &[u8]) -> bool {
    // An older `certutil` puts a space after each byte.
    let unspaced: Vec<u8> =
        line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    if (!announced.is_empty() || unspaced == line.trim_ascii()) && parsed.add(&unspaced, announced)
    {
        return true;
    }
    let name_of = |name: &[u8]| if line.starts_with(b"\\") { unescaped(name) } else { name.into() };
    if let Some((_, [algorithm, name, checksum])) =
        TAGGED.captures(line).map(|found| found.extract())
    {
        parsed.has_other_algorithm |= has_checksum(checksum) && !is_known(algorithm);
        return is_known(algorithm) && parsed.add(checksum, &name_of(name));
    }
    let has_columns = line.iter().filter(|byte| **byte == b'\t').count() > 1;
    if let Some((_, [checksums, name])) = CHECKSUM_FIRST.captures(line).map(|found| found.extract())
        && !has_columns
    {
        return checksums
            .split(|byte| *byte == b' ')
            .all(|checksum| parsed.add(checksum, &name_of(name)));
    }
    if let Some((_, [algorithm, checksum, name])) =
        ALGORITHM_FIRST.captures(line).map(|found| found.extract())
    {
        return is_known(algorithm) && parsed.add(checksum, name);
    }
    let name_first = || NAME_FIRST.captures(line).map(|found| found.extract());
    tables::add_unlabelled(parsed, line)
        || name_first().is_some_and(|(_, [name, checksum])| parsed.add(checksum, name))
}

/// SHA-3 and BLAKE2 have the lengths of SHA-2, and would pass for damage.
fn is_known(algorithm: &[u8]) -> bool {
    let is_other_sha =
        algorithm.contains(&b'/') || algorithm.to_ascii_lowercase().starts_with(b"sha3-");
    Label::of(algorithm) == Label::Checksum && !is_other_sha
}

/// A line that starts with a backslash has `\\`, `\n` and `\r` in its name.
fn unescaped(name: &[u8]) -> Vec<u8> {
    let mut bytes = name.iter().copied();
    let next = || {
        Some(match bytes.next()? {
            b'\\' => match bytes.next()? {
                b'n' => b'\n',
                b'r' => b'\r',
                other => other,
            },
            plain => plain,
        })
    };
    std::iter::from_fn(next).collect()
}
