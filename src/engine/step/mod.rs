//! What a step written in Rust is given and may answer, and the general steps built on that.

mod action;
pub(crate) mod cache;
mod children;
mod context;
pub(crate) mod descriptor;
mod error;
pub(crate) mod general;
pub mod http;
mod item;
pub(crate) mod journal;
mod next;
pub(crate) mod panics;
mod parking;
mod permits;
pub mod process;
mod process_group;
mod transaction;

pub use action::Action;
pub(crate) use action::{CONVOY_TIME_MAX, Convoy};
pub(crate) use children::Children;
pub use context::Context;
pub(crate) use context::{Hold, Services};
pub(crate) use error::{Severity, causes};
pub use error::{StepError, StepResult};
pub use item::Item;
pub(crate) use item::RawItem;
pub use next::Next;
pub(crate) use next::Way;
pub(crate) use parking::Parking;
pub(crate) use permits::Permits;
pub use transaction::Transaction;
pub(crate) use transaction::{Manner, OpenTransaction, Transactions};
