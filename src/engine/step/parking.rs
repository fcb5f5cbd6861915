//! A step that waits for a permit is parked: it holds no slot, and its timeout stands still.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

pub(crate) struct Parking {
    /// Tells the worker that the step is parked, or no longer is.
    report: Box<dyn Fn(bool) + Send + Sync>,
    waits: Mutex<Waits>,
}

#[derive(Default)]
struct Waits {
    /// One step can wait for several permits at once.
    open: usize,
    since: Option<Instant>,
    earlier: Duration,
}

pub(super) struct Parked<'a>(&'a Parking);

impl Parking {
    pub fn new(report: impl Fn(bool) + Send + Sync + 'static) -> Self {
        Self { report: Box::new(report), waits: Mutex::default() }
    }

    pub(super) fn park(&self) -> Parked<'_> {
        let mut waits = self.waits();
        waits.open += 1;
        if waits.open == 1 {
            waits.since = Some(Instant::now());
            (self.report)(true);
        }
        Parked(self)
    }

    /// How long it has been parked so far.
    pub fn time(&self) -> Duration {
        let waits = self.waits();
        waits.earlier + waits.since.map(|since| since.elapsed()).unwrap_or_default()
    }

    fn waits(&self) -> MutexGuard<'_, Waits> {
        self.waits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Parked<'_> {
    fn drop(&mut self) {
        let mut waits = self.0.waits();
        waits.open -= 1;
        if waits.open == 0 {
            let waited = waits.since.take().map(|since| since.elapsed());
            waits.earlier += waited.unwrap_or_default();
            (self.0.report)(false);
        }
    }
}
