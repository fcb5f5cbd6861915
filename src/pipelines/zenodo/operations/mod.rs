//! The work that its steps, commands and pages share.

pub mod site;
