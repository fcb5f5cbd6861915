//! The systems and programs that it calls.

pub mod target;
