//! What kind of file a document is, and how large one may be.

use std::{io::Read, path::Path};

use stepwell::kit::encoding::{self, Encoding};

pub(crate) const PAGES_MAX: u32 = 100_000;
pub(crate) const HEAD_BYTES: u64 = 8192;
pub(crate) const TEXT_BYTES_MAX: usize = 64 << 20;
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";
const TEXT_ENDINGS: [&str; 7] = ["txt", "text", "csv", "tsv", "md", "log", "vcf"];

/// By its first bytes. Text has none to go by, and a damaged PDF should fail as one.
pub(crate) fn media_type(name: &str, head: &[u8]) -> &'static str {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    match (infer::get(head).map(|kind| kind.mime_type()), &*ending) {
        (_, "xls") if head.starts_with(COMPOUND_FILE) => "application/vnd.ms-excel",
        (_, "msg") if head.starts_with(COMPOUND_FILE) => "application/vnd.ms-outlook",
        // No text starts as these do, whatever it is named.
        (Some(kind @ ("application/pdf" | "application/zip" | "application/msword")), _) => kind,
        (Some(kind), _) if kind.starts_with("application/vnd.o") => kind,
        _ if TEXT_ENDINGS.contains(&&*ending) => "text/plain",
        (Some(kind), _) => kind,
        (None, "pdf") => "application/pdf",
        (None, "eml") => "message/rfc822",
        (None, _) => "application/octet-stream",
    }
}

pub(crate) fn too_much_text() -> String {
    format!("it has more than {} MB of text, which is the limit", TEXT_BYTES_MAX >> 20)
}

/// The text of a file, or why it has none that can be read. It blocks.
pub(crate) fn text_of(file: &Path, encoding: Encoding) -> std::io::Result<Result<String, String>> {
    if fs_err::metadata(file)?.len() > TEXT_BYTES_MAX as u64 {
        return Ok(Err(too_much_text()));
    }
    let mut bytes = Vec::new();
    encoding::decoded(fs_err::File::open(file)?, encoding).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes)
        .map_err(|_| format!("its text is not {encoding}; save it so, or set [dossier] encoding")))
}
