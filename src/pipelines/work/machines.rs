//! The name of its machine, and of the state that its code sends works to.

pub(crate) const MACHINE: &str = "work";

pub(crate) const VERIFY_STATE: &str = "verify";
