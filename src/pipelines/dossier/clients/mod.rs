//! The systems and programs that it calls.

pub mod index;
pub mod inspector;
pub mod tika;
pub mod tools;
