//! The names of its machines, and of the states and outcomes that its code relies on.

pub(crate) const MACHINE: &str = "specimen";
pub(crate) const BATCH: usize = 500;
