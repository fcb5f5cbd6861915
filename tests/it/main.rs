//! Tests of the real binary and library, each on a Postgres of its own.

mod engine;
mod storm;
mod support;
#[cfg(feature = "work")]
mod work;
#[cfg(feature = "zenodo")]
mod zenodo;
