//! The names of its machines and outcomes, and the ids by which Archivematica knows their choices.

use stepwell::{Next, StepResult};

pub(crate) const MACHINE: &str = "transfer";
pub(crate) const INGEST: &str = "transfer_ingest";
pub(crate) const CHECK: &str = "transfer_check";
/// The outcome of a step that had nothing to do, and so is no job.
pub(crate) const SKIPPED: &str = "skipped";

pub(crate) fn skipped() -> StepResult {
    Ok(Next::optional_outcome(SKIPPED))
}

/// Archivematica's question "Create SIP(s)", and its two answers.
pub(crate) const CREATE_SIP: &str = "bb194013-597c-4e4a-8493-b36d190f8717";
pub(crate) const TO_SIP: &str = "61cfa825-120e-4b17-83e6-51a42b67d969";
pub(crate) const TO_BACKLOG: &str = "7065d256-2f47-4b7d-baec-2c4699626121";
