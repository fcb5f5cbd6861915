//! `bagit.txt`, and the text of the other tag files.

use super::{Error, Tree};
use crate::engine::encoding::{self, Encoding};

const DECLARATION: &str = "bagit.txt";
const VERSIONS: [&str; 6] = ["0.93", "0.94", "0.95", "0.96", "0.97", "1.0"];

pub(super) struct Declaration {
    /// Version 1.0 is stricter than its drafts.
    pub is_final: bool,
    encoding: Encoding,
}

/// Lines end in LF, CR or CRLF. Blank ones are left out, but counted.
pub(super) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines().flat_map(|line| line.split('\r')))
        .filter(|(_, line)| !line.trim().is_empty())
}

impl Declaration {
    pub fn read(tree: &Tree) -> Result<Self, Error> {
        let invalid = |cause: &str| Error::invalid(DECLARATION, cause);
        if tree.size(DECLARATION).is_none() {
            let inner = tree
                .files()
                .filter(|(name, _)| name.ends_with("/bagit.txt") && !name.starts_with("data/"))
                .count();
            return Err(invalid(match inner {
                0 | 1 => "it is missing, so this is not a bag",
                _ => {
                    "it is missing, and there are several bags inside; unpack them and give the \
                     folder"
                }
            }));
        }
        let text = String::from_utf8(tree.tag_bytes(DECLARATION)?)
            .map_err(|_| invalid("it must be UTF-8"))?;
        if text.starts_with('\u{FEFF}') {
            return Err(invalid("it starts with a byte-order mark; save it as UTF-8 without one"));
        }
        let fields: Vec<_> = numbered_lines(&text)
            .map(|(_, line)| line.split_once(':').unwrap_or((line, "")))
            .collect();
        let labels = ["BagIt-Version", "Tag-File-Character-Encoding"];
        let has_labels = fields
            .iter()
            .map(|(label, _)| label.trim().to_lowercase())
            .eq(labels.map(str::to_lowercase));
        let (&[(_, version), (_, encoding)], true) = (&fields[..], has_labels) else {
            return Err(invalid(
                "it must have two lines, BagIt-Version and Tag-File-Character-Encoding",
            ));
        };
        let version = version.trim();
        let encoding = encoding.trim();
        if !VERSIONS.contains(&version) {
            return Err(invalid(&format!(
                "the version `{version:.20}` is none of {}",
                VERSIONS.join(", ")
            )));
        }
        let is_final = version == "1.0";
        if is_final && fields.iter().any(|(label, _)| *label != label.trim()) {
            return Err(invalid("version 1.0 allows no space between a label and its colon"));
        }
        // Without a byte-order mark, UTF-16 is big-endian.
        let label = if encoding.eq_ignore_ascii_case("utf-16") { "utf-16be" } else { encoding };
        let encoding = label
            .parse()
            .map_err(|_| invalid(&format!("the encoding `{encoding:.40}` is not known")))?;
        Ok(Self { is_final, encoding })
    }

    pub fn text(&self, tree: &Tree, name: &str) -> Result<String, Error> {
        let not_text = |_| {
            Error::invalid(name, format!("it is not {} text, as bagit.txt declares", self.encoding))
        };
        encoding::whole(&tree.tag_bytes(name)?, self.encoding).map_err(not_text)
    }
}

/// The labels and values of `bag-info.txt`. A label may repeat, and an indented line goes on from
/// the one before.
pub(super) fn info_fields(text: &str) -> Vec<(String, String)> {
    let mut fields: Vec<(String, String)> = Vec::new();
    for (_, line) in numbered_lines(text) {
        match (line.split_once(':'), fields.last_mut()) {
            (Some((label, value)), _) if !line.starts_with([' ', '\t']) => {
                fields.push((label.trim().into(), value.trim().into()));
            }
            (_, Some((_, value))) => {
                value.extend((!value.is_empty()).then_some(' '));
                value.push_str(line.trim());
            }
            (_, None) => {}
        }
    }
    fields
}
