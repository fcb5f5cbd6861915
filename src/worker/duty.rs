use std::time::Duration;

use tokio::time::Instant;

/// Something that a session does now and then, one at a time.
pub(super) struct Duty {
    due: Instant,
    not_before: Instant,
    pub busy: bool,
}

impl Duty {
    pub fn due_at(due: Instant) -> Self {
        Self { due, not_before: Instant::now(), busy: false }
    }

    /// Brings it forward to `time`. Asked while it is under way, it is done again afterwards.
    pub fn ask(&mut self, time: Instant) {
        self.due = self.due.min(time);
    }

    pub fn hold_until(&mut self, time: Instant) {
        self.not_before = time;
    }

    pub fn next(&self) -> Option<Instant> {
        (!self.busy).then(|| self.due.max(self.not_before))
    }

    /// True if it should be done now. Unless asked for, it is next due after `period`.
    pub fn begin(&mut self, now: Instant, period: Duration) -> bool {
        let is_due = self.next().is_some_and(|time| time <= now);
        if is_due {
            self.busy = true;
            self.due = now + period;
        }
        is_due
    }
}
