//! The engine: machines, the store, steps, the worker, schedules and settings.
//!
//! It knows nothing that is built on it. `ops/check-layers` has the order of these modules, each of
//! which uses only those before it.

pub(crate) mod catalogue;
pub(crate) mod csv;
pub(crate) mod disk;
pub(crate) mod doctor;
pub mod drops;
pub mod encoding;
pub(crate) mod intake;
pub mod litter;
pub mod machine;
pub(crate) mod mistake;
pub(crate) mod needs;
pub(crate) mod parts;
pub(crate) mod registry;
pub(crate) mod reload;
pub(crate) mod sandbox;
pub(crate) mod secrets;
pub mod settings;
pub(crate) mod site;
pub(crate) mod step;
pub mod store;
pub(crate) mod submission;
pub mod text;
pub(crate) mod tls;
pub(crate) mod unattended;
pub(crate) mod usage;
pub(crate) mod worker;
pub(crate) mod worker_health;
