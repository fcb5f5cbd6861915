//! The names of what Stepwell puts in a package, and of the records that steps keep for each other.

pub(crate) const CONFIG: &str = "processingMCP.xml";
/// In a store.
pub(crate) const BACKLOG_FOLDER: &str = "originals/";
pub(crate) const OWN_FOLDERS: [&str; 3] = ["objects", "metadata", "logs"];

pub(crate) const REMARKS_LOG: &str = "logs/remarks.log";

pub(crate) const ATTACHMENTS_LOG: &str = "logs/attachmentExtraction.xml";
pub(crate) const DOCUMENTATION: &str = "metadata/submissionDocumentation";
pub(crate) const METS: &str = "metadata/submissionDocumentation/METS.xml";
pub(crate) const REMOVED_LOG: &str = "logs/removedFiles.log";
pub(crate) const RENAMED_LOG: &str = "logs/filenameChanges.log";
/// The files that Stepwell adds to a transfer.
pub(crate) const WRITTEN: [&str; 5] =
    [METS, REMOVED_LOG, RENAMED_LOG, ATTACHMENTS_LOG, REMARKS_LOG];

pub(crate) const RENAMES_RECORD: &str = "renames";

pub(crate) const FIXITY_RECORD: &str = "fixity";
/// The lists that were not used, each in a sentence.
pub(crate) const UNUSED_LISTS_RECORD: &str = "unused-lists";

pub(crate) const SCAN_RECORD: &str = "scan";
pub(crate) const FORMATS_RECORD: &str = "formats";

/// What was odd about the archives, each in a sentence.
pub(crate) const ODD_ENTRIES_RECORD: &str = "odd-entries";
