//! The pipelines that ship with Stepwell, each behind a cargo feature of its name.

#[cfg(feature = "dossier")]
pub mod dossier;
#[cfg(feature = "specimen")]
pub mod specimen;
#[cfg(feature = "transfer")]
pub mod transfer;
#[cfg(feature = "work")]
pub mod work;
#[cfg(feature = "zenodo")]
pub mod zenodo;
