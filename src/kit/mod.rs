//! What steps share: HTTP, child processes, storage, the file cache, archives, digests, BagIt and spreadsheets.

pub mod archive;
pub mod bagit;
mod cache;
pub mod digest;
pub(crate) mod disk;
pub mod http;
pub mod process;
pub mod sheet;
pub mod storage;
pub mod text;

pub use cache::{Cached, FileCache};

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
