//! Machine definitions and their checks. Nothing here does I/O.

mod check;
mod definition;
mod diagram;
mod file;
pub(crate) mod life;
mod rate;

pub use definition::{HttpCall, Machine, Step, StepKind};
pub use rate::Rate;
