//! Durable state machines on Postgres.
//!
//! Each item is a row with a state column. Workers claim rows and move them on, one committed
//! transition at a time, so that a crash costs nothing and plain SQL can repair anything.
//!
//! - [`App`] builds a program with Stepwell's whole command line and your own steps.
//! - A step is an async function from a [`Context`] and an [`Item`] to what comes [`Next`].
//! - [`Site`], [`Worker`], [`Store`] and [`submit`] do the same inside a program of your own.
//! - [`web`] adds pages to the console.
//! - [`testing`] runs your machines in your own tests.
//! - A [`Pipeline`] bundles steps, machines, settings and commands. The shipped ones are in
//!   [`pipelines`], and use nothing that is not exported here.

// Pipelines name the crate as any other user does.
extern crate self as stepwell;

mod app;
pub mod cli;
mod database;
mod doctor;
mod intake;
pub mod kit;
pub mod machine;
mod mistake;
mod parts;
pub mod pipelines;
mod registry;
mod secrets;
pub mod settings;
mod site;
mod step;
pub mod store;
pub mod testing;
mod unattended;
pub mod web;
mod worker;

pub use app::{App, InputOption, Pipeline};
pub use intake::Intake;
pub use mistake::{Mistake, suggestion};
pub use parts::Parts;
pub use registry::Registry;
pub use settings::Settings;
pub use site::Site;
pub use sqlx;
pub use step::{Action, Context, Item, NewItem, Next, StepError, StepResult, Transaction};
pub use store::{Store, submit};
pub use tokio_util::sync::CancellationToken;
pub use worker::{Control, Worker};
