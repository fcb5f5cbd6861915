//! What a worker has learned about sharing transactions at one step.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::engine::{
    step::general::sql::{Loop, Script},
    store::Store,
};

/// A function may be replaced while the worker runs.
const VERDICT_LASTS: Duration = Duration::from_secs(2);
const TURNS_LAST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(in crate::engine::worker) struct Sharing {
    verdict: Mutex<Option<Verdict>>,
    /// So that one convoy asks for all.
    asking: tokio::sync::Mutex<()>,
    held_up_at: Mutex<Option<Instant>>,
}

/// Whether the items of a `sql` step may share.
#[derive(Clone)]
struct Verdict {
    server_loop: Option<Arc<Loop>>,
    at: Instant,
}

impl Sharing {
    pub fn is_barred(&self) -> bool {
        self.verdict().is_some_and(|verdict| verdict.server_loop.is_none())
    }

    pub(super) fn bar(&self) {
        self.rule(None);
    }

    /// `None` if they may not.
    pub(super) async fn server_loop(
        &self,
        script: &Arc<Script>,
        store: &Store,
    ) -> Option<Arc<Loop>> {
        let _asking = self.asking.lock().await;
        if let Some(verdict) = self.verdict() {
            return verdict.server_loop;
        }
        let asked = tokio::time::timeout(VERDICT_LASTS, Loop::of(script, store)).await;
        let server_loop = asked.ok().and_then(Result::ok).flatten().map(Arc::new);
        self.rule(server_loop.clone());
        server_loop
    }

    fn rule(&self, server_loop: Option<Arc<Loop>>) {
        *locked(&self.verdict) = Some(Verdict { server_loop, at: Instant::now() });
    }

    fn verdict(&self) -> Option<Verdict> {
        locked(&self.verdict).clone().filter(|verdict| verdict.at.elapsed() < VERDICT_LASTS)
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
