//! Finds failed redactions: what a file holds that its reader does not see. Of a file that is
//! no PDF, the same pass gives the text that they do see.
//!
//! Files come from outside, so all that is below this module runs in a process of its own: see
//! `clients/inspector.rs`.

mod colour;
mod html;
mod mail;
mod office;
mod pdf;
mod report;
mod words;
mod workbook;

use std::path::Path;

use anyhow::{Context, Result};
use stepwell::StepResult;

use super::picture;
pub(crate) use report::{Finding, Kind, Report};

/// What an inspection needs of the process that it runs in.
pub(crate) trait Host {
    /// Takes a page's findings, which then stand whatever comes of the other pages.
    fn end_page(&self, findings: Vec<Finding>);

    /// Tesseract's table of the words in a picture. It blocks.
    fn recognise(&self, picture: &[u8], is_one_column: bool) -> StepResult<String>;
}

/// Word, Excel and Outlook share a container, which a file's first bytes do not see into.
const COMPOUND_FILES: [&str; 4] = [
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-outlook",
    "application/x-ole-storage",
];

/// It blocks.
pub(crate) fn inspect(path: &Path, media_type: &str, host: &dyn Host) -> Result<Report> {
    match media_type {
        "application/pdf" => pdf::inspect(fs_err::read(path)?, host),
        "message/rfc822" => mail::inspect(&fs_err::read(path)?),
        _ if office::is_one(media_type) => office::inspect(path),
        _ if picture::is_one(media_type) => Ok(Report {
            pictures: picture::page_count(path, media_type).context("it cannot be read")?,
            ..Report::not_inspected("a picture may hold more than it shows")
        }),
        _ => {
            let file = cfb::open(path).context("it is damaged")?;
            if file.exists("__properties_version1.0") {
                mail::inspect_outlook(&fs_err::read(path)?)
            } else if file.exists("Workbook") || file.exists("Book") {
                let unseen = Report::not_inspected("the formats of an xls file may hide cells");
                workbook::read(path, unseen)
            } else {
                Ok(Report::not_inspected("Stepwell cannot look inside this kind of Office file"))
            }
        }
    }
}

pub(crate) fn has_inspector(media_type: &str) -> bool {
    ["application/pdf", "message/rfc822"].contains(&media_type)
        || COMPOUND_FILES.contains(&media_type)
        || office::is_one(media_type)
        || picture::is_one(media_type)
}
