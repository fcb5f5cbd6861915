//! The systems and programs that it calls.

pub mod reach;
pub mod target;
