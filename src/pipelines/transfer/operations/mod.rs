//! The work that its steps, commands and pages share.

pub mod descriptions;
pub mod findings;
pub mod inventory;
pub mod jobs;
pub mod litter;
pub mod package;
pub mod remarks;
pub mod renames;
pub mod spellings;
pub mod stored;
pub mod unit;
pub mod workspace;
