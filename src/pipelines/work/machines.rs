//! The names of its machines, and of the states and outcomes that its code relies on.

pub(crate) const MACHINE: &str = "work";

pub(crate) const VERIFY_STATE: &str = "verify";
