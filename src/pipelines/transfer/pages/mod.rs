//! The console's pages.

pub mod packages;
pub mod transfers;
