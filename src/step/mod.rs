//! What a step written in Rust is given and may answer, and the general steps built on that.

mod action;
mod context;
mod error;
pub(crate) mod general;
mod item;
mod next;
pub(crate) mod panics;
mod parking;
mod permits;
mod transaction;

pub use action::Action;
pub use context::Context;
pub(crate) use context::{Hold, Services};
pub(crate) use error::{Severity, causes};
pub use error::{StepError, StepResult};
pub(crate) use item::RawItem;
pub use item::{Item, NewItem};
pub use next::Next;
pub(crate) use next::Way;
pub(crate) use parking::Parking;
pub(crate) use permits::Permits;
pub use transaction::Transaction;
pub(crate) use transaction::{OpenTransaction, Transactions};
