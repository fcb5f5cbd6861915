//! Empties the worker now and then, so that an item that may have crashed workers runs alone.

use std::time::Duration;

use tokio::time::Instant;

const DRAIN_TIMEOUT_MIN: Duration = Duration::from_secs(10);

pub(super) struct Suspects {
    mode: Mode,
    /// It doubles, so that a suspect gets its turn even beside steps that take hours.
    drain_timeout: Duration,
}

#[derive(Clone, Copy)]
enum Mode {
    /// No drain begins before this time.
    Normal(Instant),
    /// Emptying the worker for a suspect, until this time.
    Draining(Instant),
    /// Running a suspect.
    Alone,
}

impl Suspects {
    pub fn new(now: Instant) -> Self {
        Self { mode: Mode::Normal(now), drain_timeout: DRAIN_TIMEOUT_MIN }
    }

    pub fn admit_other_work(&self) -> bool {
        matches!(self.mode, Mode::Normal(_))
    }

    /// Takes in what a look found. True if a suspect should be claimed now.
    pub fn take_turn(&mut self, has_suspect: bool, is_worker_empty: bool, now: Instant) -> bool {
        match (has_suspect, self.mode) {
            (true, _) if is_worker_empty => {
                self.mode = Mode::Alone;
                self.drain_timeout = DRAIN_TIMEOUT_MIN;
                return true;
            }
            (_, Mode::Alone) if !is_worker_empty => {}
            (false, _) | (_, Mode::Alone) => self.mode = Mode::Normal(now),
            (true, Mode::Normal(from)) if now >= from => {
                self.mode = Mode::Draining(now + self.drain_timeout)
            }
            (true, Mode::Draining(until)) if now >= until => {
                self.mode = Mode::Normal(now + self.drain_timeout);
                self.drain_timeout *= 2;
            }
            _ => {}
        }
        false
    }
}
