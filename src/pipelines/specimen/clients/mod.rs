//! The systems and programs that it calls.

pub mod broker;
pub mod dissco;
pub mod files;
pub mod topology;
