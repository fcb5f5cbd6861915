//! The stored packages, and their checks.

mod checks;
mod packages;

pub(crate) use checks::{Check, Fault, Flaw, Outcome};
pub(crate) use packages::{Narrowing, Package, folded};
