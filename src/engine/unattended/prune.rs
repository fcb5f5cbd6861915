//! Deletes the items of a machine with `keep`, a few at a time.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::engine::{
    store::{self, Store},
    unattended,
};

/// Ends early, between two statements, once `over` fires.
pub(super) async fn pass(
    store: &Store,
    machine: &str,
    keep: Duration,
    over: &CancellationToken,
) -> Result<Duration> {
    let mut after = Some(String::new());
    let mut pruned = 0;
    while let Some(key) = after.filter(|_| !over.is_cancelled()) {
        let began = Instant::now();
        let (last, deleted) =
            unattended::answered(store::prune(store, machine, keep, &key)).await?;
        after = last;
        pruned += deleted;
        // Merely looking takes half of one connection's time at most. Deleting must keep up with
        // the workers.
        if deleted == 0 {
            tokio::time::sleep(began.elapsed()).await;
        }
    }
    if pruned > 0 {
        tracing::info!(machine, items = pruned, "pruned");
    }
    Ok((keep / 10).clamp(Duration::from_secs(1), Duration::from_secs(3600)))
}
