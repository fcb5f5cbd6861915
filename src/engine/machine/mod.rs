//! Machine definitions and their checks. Nothing here does I/O.

mod check;
mod crontab;
mod definition;
mod details;
mod diagram;
mod file;
mod rate;
mod schedule;

pub use crontab::Tick;
pub use definition::{HttpCall, Machine, Step, StepKind};
pub(crate) use file::Period;
pub use rate::Rate;
pub(crate) use schedule::{Due, json_of};
pub use schedule::{Missed, Schedule, zone};
