//! The pipelines that ship with Stepwell, each behind a cargo feature of its name.

#[cfg(feature = "transfer")]
pub mod transfer;
#[cfg(feature = "work")]
pub mod work;
#[cfg(feature = "zenodo")]
pub mod zenodo;
