//! Tests of the real binary and library, each on a Postgres of its own.

#[cfg(feature = "dossier")]
mod dossier;
mod engine;
mod fuzz;
mod ops;
#[cfg(all(
    feature = "dossier",
    feature = "specimen",
    feature = "transfer",
    feature = "work",
    feature = "zenodo"
))]
mod product;
#[cfg(feature = "specimen")]
mod specimen;
mod storm;
mod support;
#[cfg(feature = "transfer")]
mod transfer;
mod web;
#[cfg(feature = "work")]
mod work;
#[cfg(feature = "zenodo")]
mod zenodo;
