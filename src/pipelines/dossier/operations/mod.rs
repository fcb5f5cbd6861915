//! The work that its steps, commands and pages share.

pub mod acts;
pub mod contents;
pub mod delivery;
pub mod report;
pub mod search;
pub mod sources;
