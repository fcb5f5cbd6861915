//! The work that its steps, commands and pages share.

pub mod batch;
pub mod bulk;
pub mod embargo;
pub mod exposure;
pub mod members;
pub mod remarks;
pub mod report;
pub mod rows;
pub mod source;
pub mod staging;
