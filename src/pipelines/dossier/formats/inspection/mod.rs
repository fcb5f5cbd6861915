//! Finds failed redactions: what a file holds that its reader does not see.
//!
//! Files come from outside, so all that is below this module runs in a process of its own: see
//! `clients/inspector.rs`.

mod colour;
mod mail;
mod office;
mod pdf;
mod report;
mod words;

use std::path::Path;

use anyhow::{Result, bail};
use stepwell::StepResult;

pub(crate) use report::{Finding, Kind, Report};

/// What an inspection needs of the process that it runs in.
pub(crate) trait Host {
    /// Takes a page's findings, which then stand whatever comes of the other pages.
    fn end_page(&self, findings: Vec<Finding>);

    /// Tesseract's table of the words in a picture. It blocks.
    fn recognise(&self, picture: &[u8], is_one_column: bool) -> StepResult<String>;
}

/// It blocks.
pub(crate) fn inspect(path: &Path, media_type: &str, host: &dyn Host) -> Result<Report> {
    match media_type {
        "application/pdf" => pdf::inspect(fs_err::read(path)?, host),
        "message/rfc822" => mail::inspect(&fs_err::read(path)?),
        _ if office::is_one(media_type) => office::inspect(fs_err::File::open(path)?),
        _ => bail!("Stepwell cannot look inside {media_type}"),
    }
}

pub(crate) fn has_inspector(media_type: &str) -> bool {
    ["application/pdf", "message/rfc822"].contains(&media_type) || office::is_one(media_type)
}
