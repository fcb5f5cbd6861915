//! The systems and programs that it calls.

pub mod graph;
pub mod repository;
