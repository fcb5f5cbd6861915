//! Whether a file is a list of checksums, by its name and its content.

use std::{os::unix::ffi::OsStrExt, sync::LazyLock};

use regex::bytes::Regex;
use stepwell::StepResult;

use super::{
    content::{self, Content},
    documents,
    files::{File, Files},
    lists::parse,
    naming::{self, Naming},
    parsed::{has_checksum, pattern},
    resemblance,
};

/// How much of each text is searched for a list.
const SEARCHED_BYTES_MAX: u64 = 16 << 20;

/// The XML of MHL and FCIV is nothing but a list.
static XML_LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(hashlist|FCIV)\b"));
/// MDTO and OPEX describe a file or a folder, and only a file has a checksum.
static XML_SIDECAR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)<(\w+:)?(MDTO\b.*[<:]checksumWaarde\b|OPEXMetadata\b.*[<:]Fixity\s)")
});
/// These may have their first checksum anywhere.
static XML_DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(\w+:)?(dfxml|mets)\b"));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    /// By its name or its kind.
    Meant,
    /// By its content alone. It may be about other files, or be no list at all.
    Apparent,
    /// By its name alone: it starts with no checksum.
    Named,
}

pub(super) fn evidence_of(file: &File, files: &Files) -> StepResult<Option<Evidence>> {
    let path = &file.arrived;
    let naming = Naming::of(path);
    let is_fork = path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"._"));
    if file.is_litter
        || is_fork
        || (naming == Naming::Plain && naming::is_under_version_control(path))
    {
        return Ok(None);
    } else if naming == Naming::Outright {
        return Ok(Some(Evidence::Meant));
    }
    let Content { text, .. } = Content::of(&file.path, SEARCHED_BYTES_MAX)?;
    let head = content::head_of(&text);
    let is_document = documents::is_document(head);
    let starts_with_checksums = !head.contains(&0) && has_checksum(head);
    if (is_document && (XML_LIST.is_match(head) || XML_SIDECAR.is_match(&text)))
        || (naming == Naming::Suggestive && starts_with_checksums)
    {
        return Ok(Some(Evidence::Meant));
    } else if naming == Naming::Suggestive {
        return Ok(Some(Evidence::Named));
    }
    let is_apparent = if is_document {
        let is_prominent =
            ["metadata", "objects"].iter().any(|folder| naming::is_directly_in(path, folder));
        XML_DESCRIPTION.is_match(head) || (is_prominent && starts_with_checksums)
    } else {
        starts_with_checksums && parse(head).looks_like_a_list()
    };
    Ok((is_apparent || resemblance::lists_files(&text, files)).then_some(Evidence::Apparent))
}
