//! Machine definitions and their checks. Nothing here does I/O.

mod branches;
mod check;
mod crontab;
mod definition;
mod details;
mod diagram;
mod file;
mod kind;
mod rate;
mod schedule;
mod watch;

pub(crate) use branches::owner_of;
pub use crontab::Tick;
pub use definition::{HttpCall, Machine, Step, StepKind};
pub(crate) use file::Period;
pub use rate::Rate;
pub(crate) use schedule::RECENT_RUNS;
pub(crate) use schedule::{Due, json_of};
pub use schedule::{Missed, Schedule, zone};
pub use watch::Watch;
