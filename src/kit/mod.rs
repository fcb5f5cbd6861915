//! What steps share: HTTP, child processes, the file cache, encodings and drop folders. Storage, archives,
//! digests, BagIt and spreadsheets each have a feature of their name.

#[cfg(feature = "archive")]
pub mod archive;
#[cfg(feature = "bagit")]
pub mod bagit;
#[cfg(feature = "digest")]
pub mod digest;
#[cfg(feature = "sheet")]
pub mod sheet;
#[cfg(feature = "storage")]
pub mod storage;

pub use crate::engine::{
    drops, encoding, litter,
    step::{
        cache::{Cached, FileCache},
        http, process,
    },
};

/// The work was stopped through its cancellation token.
#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

impl Cancelled {
    /// An error once `token` has fired, for loops that do blocking work.
    pub fn check(token: &crate::CancellationToken) -> std::io::Result<()> {
        if token.is_cancelled() { Err(std::io::Error::other(Self)) } else { Ok(()) }
    }
}
