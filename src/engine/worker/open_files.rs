//! Keeps a worker within the number of files that its process may have open.

use std::num::NonZeroU16;

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

/// A `run` step has four pipes and two processes to watch.
const FILES_FOR_STEP: u64 = 8;
/// For the database, the console and the cache.
const FILES_FOR_WORKER: u64 = 128;

/// Raises the limit as far as `wanted` needs and the system allows. Returns how many steps fit
/// under it.
pub(super) fn concurrency_within_limit(wanted: NonZeroU16) -> NonZeroU16 {
    let Ok((soft, hard)) = getrlimit(RLIMIT_NOFILE) else { return wanted };
    let needed = FILES_FOR_WORKER + FILES_FOR_STEP * u64::from(wanted.get());
    let raised = needed.min(hard).max(soft);
    let limit = setrlimit(RLIMIT_NOFILE, raised, hard).map_or(soft, |()| raised);
    if limit >= needed {
        return wanted;
    }
    let fitting = limit.saturating_sub(FILES_FOR_WORKER) / FILES_FOR_STEP;
    let fitting = NonZeroU16::new(fitting as u16).unwrap_or(NonZeroU16::MIN);
    tracing::warn!(
        "this process may open {limit} files, so {fitting} steps run at once; \
         {wanted} need {needed}"
    );
    fitting
}
