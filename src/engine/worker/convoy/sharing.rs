//! What a worker has learned about sharing transactions at one step.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::engine::store::{self, Store};

/// A function may be replaced while the worker runs.
const VERDICT_LASTS: Duration = Duration::from_secs(2);
const TURNS_LAST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(in crate::engine::worker) struct Sharing {
    /// Whether its statements may share, and since when that is known.
    verdict: Mutex<Option<(bool, Instant)>>,
    /// So that one convoy asks for all.
    asking: tokio::sync::Mutex<()>,
    held_up_at: Mutex<Option<Instant>>,
}

impl Sharing {
    pub fn is_barred(&self) -> bool {
        self.verdict() == Some(false)
    }

    pub(super) async fn is_safe(&self, store: &Store, statements: &str) -> bool {
        let _asking = self.asking.lock().await;
        if let Some(is_safe) = self.verdict() {
            return is_safe;
        }
        let is_safe = store::may_share_transaction(store, statements).await.unwrap_or(false);
        *locked(&self.verdict) = Some((is_safe, Instant::now()));
        is_safe
    }

    fn verdict(&self) -> Option<bool> {
        let (is_safe, since) = (*locked(&self.verdict))?;
        (since.elapsed() < VERDICT_LASTS).then_some(is_safe)
    }

    /// An item was slow, perhaps because it waited for a row that another convoy had written.
    pub(super) fn note_hold_up(&self) {
        *locked(&self.held_up_at) = Some(Instant::now());
    }

    /// Whether its convoys go one at a time, so that they cannot deadlock.
    pub(super) fn takes_turns(&self) -> bool {
        locked(&self.held_up_at).is_some_and(|time| time.elapsed() < TURNS_LAST)
    }
}

fn locked<T>(value: &Mutex<T>) -> MutexGuard<'_, T> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}
