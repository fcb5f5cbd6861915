//! When the session next does something, and when it may next say something.

use std::time::Duration;

use tokio::time::Instant;

/// For something that a session does now and then, one at a time.
pub(super) struct Timer {
    due: Instant,
    not_before: Instant,
    pub is_busy: bool,
}

impl Timer {
    pub fn due_at(due: Instant) -> Self {
        Self { due, not_before: Instant::now(), is_busy: false }
    }

    /// Brings it forward to `time`. Asked while it is under way, it is done again afterwards.
    pub fn ask(&mut self, time: Instant) {
        self.due = self.due.min(time);
    }

    pub fn hold_until(&mut self, time: Instant) {
        self.not_before = time;
    }

    pub fn next(&self) -> Option<Instant> {
        (!self.is_busy).then(|| self.due.max(self.not_before))
    }

    /// True if it should be done now. Unless asked for, it is next due after `period`.
    pub fn begin(&mut self, now: Instant, period: Duration) -> bool {
        let is_due = self.next().is_some_and(|time| time <= now);
        if is_due {
            self.is_busy = true;
            self.due = now + period;
        }
        is_due
    }
}

/// Keeps one kind of line from flooding the log.
pub(super) struct Throttle {
    gap: Duration,
    passed_at: Option<Instant>,
}

impl Throttle {
    pub fn new(gap: Duration) -> Self {
        Self { gap, passed_at: None }
    }

    /// True at most once in each gap.
    pub fn pass(&mut self, now: Instant) -> bool {
        let passes = self.passed_at.is_none_or(|time| now - time >= self.gap);
        if passes {
            self.passed_at = Some(now);
        }
        passes
    }
}
