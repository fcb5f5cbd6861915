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
#[cfg(feature = "cli")]
pub mod cli;
// What only the layers above it call is unused without them.
#[cfg_attr(not(all(feature = "console", feature = "sheet")), allow(dead_code, unused_imports))]
mod engine;
#[cfg(any(test, fuzzing))]
#[cfg(all(feature = "dossier", feature = "specimen", feature = "transfer"))]
#[cfg(all(feature = "work", feature = "zenodo"))]
pub mod fuzzing;
pub mod kit;
pub mod pipelines;
pub mod testing;
#[cfg(feature = "console")]
pub mod web;

#[cfg(all(doctest, feature = "cli"))]
#[doc = include_str!("../docs/library.md")]
mod manual {}

pub use sqlx;
pub use tokio_util::sync::CancellationToken;

pub use app::{App, InputOption, Pipeline};
pub use engine::{
    intake::Intake,
    machine,
    mistake::{Mistake, suggestion},
    parts::Parts,
    registry::Registry,
    settings::{self, Secret, Settings},
    site::Site,
    step::{Action, Context, Item, Next, StepError, StepResult, Transaction},
    store::{self, NewItem, Store, submit},
    text,
    worker::{Control, Worker},
};
