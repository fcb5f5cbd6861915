//! What a transfer that went well still has to tell: all that was not taken, used or read as a
//! depositor may expect.

use stepwell::{Next, StepResult, text::counted};

use super::{
    litter::{self, Litter},
    spellings::Spellings,
    workspace::Workspace,
};
use crate::pipelines::transfer::formats::{
    layout::{self, REMARKS_LOG},
    tree::LINK,
};

const SHOWN: usize = 8;

/// Each in a sentence, the weightiest first.
pub(crate) fn gather(work: &Workspace) -> StepResult<Vec<String>> {
    let mut remarks = Vec::new();
    let links = work.removals()?.values().filter(|reason| reason.contains(LINK)).count();
    if links > 0 {
        remarks.push(format!(
            "{} or device noted in logs/removedFiles.log, and not followed",
            counted(links, "link")
        ));
    }
    let unknown = Spellings::load(work)?.unknown_count();
    if unknown > 0 {
        let advice = "[transfer] archive_encoding can name it";
        remarks.push(format!(
            "{} in an unknown code page, recorded as bytes ({advice})",
            counted(unknown, "name")
        ));
    }
    remarks.extend(work.findings()?.remarks);
    remarks.extend(work.load::<Vec<String>>(layout::UNUSED_LISTS_RECORD)?.unwrap_or_default());
    remarks.extend(work.load::<Vec<String>>(layout::ODD_ENTRIES_RECORD)?.unwrap_or_default());
    let litter = Litter::load(work)?.paths.len();
    if litter > 0 {
        remarks.push(format!(
            "{} set aside in {}/",
            counted(litter, "system file"),
            litter::FOLDER
        ));
    }
    Ok(remarks)
}

/// For `env`, which has a limit.
pub(crate) fn abridged(mut remarks: Vec<String>) -> Vec<String> {
    if remarks.len() > SHOWN {
        let more = remarks.split_off(SHOWN).len();
        remarks.push(format!("and {more} more, in {REMARKS_LOG}"));
    }
    remarks
}

/// For the step that ends a transfer, whose message stays.
pub(crate) fn closing(work: &Workspace) -> Next {
    if work.env.remarks.is_empty() {
        Next::go()
    } else {
        Next::go().with_message(work.env.remarks.join("; "))
    }
}
