//! What steps share: HTTP, child processes, the file cache, archives, digests and BagIt.

mod cache;
pub mod http;
pub mod process;

pub use cache::{Cached, FileCache};

/// The work was stopped through its cancellation token.
#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;
