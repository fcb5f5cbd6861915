//! The name of its machine, and how many events a step takes at once.

pub(crate) const MACHINE: &str = "specimen";
pub(crate) const BATCH: usize = 500;
