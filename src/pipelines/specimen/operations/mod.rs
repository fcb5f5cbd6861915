//! The work that its steps, commands and pages share.

pub mod counts;
pub mod messages;
pub mod outage;
pub mod verdict;
