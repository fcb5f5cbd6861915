//! The work that its steps, commands and pages share.

pub mod acts;
pub mod contents;
pub mod delivery;
pub mod indexing;
pub mod papers;
pub mod publication;
pub mod report;
pub mod search;
pub mod sources;
