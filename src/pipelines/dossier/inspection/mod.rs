//! Finds failed redactions: what a file holds that its reader does not see.
//!
//! Files come from outside, so all that is below this module runs in a process of its own: see [`child`].

pub(super) mod child;
mod colour;
mod mail;
mod office;
mod pdf;
mod report;
mod words;

use std::path::Path;

use anyhow::{Result, bail};

pub(super) use report::{Finding, Kind, Report};

/// It blocks, and calls `on_page` each time that it has got further.
fn inspect(path: &Path, media_type: &str, on_page: &dyn Fn()) -> Result<Report> {
    match media_type {
        "application/pdf" => pdf::inspect(fs_err::read(path)?, on_page),
        "message/rfc822" => mail::inspect(&fs_err::read(path)?),
        _ if office::is_one(media_type) => office::inspect(fs_err::File::open(path)?),
        _ => bail!("Stepwell cannot look inside {media_type}"),
    }
}

fn has_inspector(media_type: &str) -> bool {
    ["application/pdf", "message/rfc822"].contains(&media_type) || office::is_one(media_type)
}
