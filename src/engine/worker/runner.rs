//! Starts queued steps in the worker's slots, and takes in how they ended.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    attempt,
    claims::Claims,
    convoy,
    lanes::AHEAD,
    slot::{Finished, Slot},
    tasks::Tasks,
};

/// A claim that has not started by then goes back, for a worker with a free slot.
const HAND_BACK_AFTER: Duration = Duration::from_millis(250);
/// No step starts while more than this waits to be recorded.
const RESULT_BYTES_MAX: usize = 8 << 20;

pub(super) struct Runner {
    tasks: Arc<Tasks>,
    concurrency: usize,
    /// Attempts under way, parked ones included.
    executing: usize,
    finished_at: Instant,
    is_closed: bool,
}

/// How much more work the worker can take.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub slots: usize,
    /// In microseconds of expected work.
    pub load: u64,
}

impl Runner {
    pub fn new(tasks: Arc<Tasks>, concurrency: usize, now: Instant) -> Self {
        Self { tasks, concurrency, executing: 0, finished_at: now, is_closed: false }
    }

    pub fn executing(&self) -> usize {
        self.executing
    }

    /// From now on, queued claims go back.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    /// A parked step takes no slot. It goes on as soon as it has its permit, and then no other
    /// starts until one is free.
    fn free_slots(&self, claims: &Claims) -> usize {
        if claims.result_bytes() > RESULT_BYTES_MAX {
            return 0;
        }
        let taken = self.executing.saturating_sub(claims.lanes.parked);
        self.concurrency.saturating_sub(taken)
    }

    /// No load is offered while every slot is stuck on a step that was expected to be light.
    pub fn room(&self, claims: &Claims, now: Instant) -> Room {
        let free_slots = self.free_slots(claims);
        let is_moving = free_slots > 0 || now - self.finished_at < AHEAD;
        Room {
            slots: free_slots.saturating_sub(claims.queue_length()),
            load: if is_moving { claims.lanes.room() } else { 0 },
        }
    }

    pub fn next_time(&self, claims: &mut Claims) -> Option<Instant> {
        Some(claims.first_queued()?.since + HAND_BACK_AFTER)
    }

    pub fn start_queued(&mut self, claims: &mut Claims, now: Instant) {
        while let Some(first) = claims.first_queued() {
            let is_held_up =
                claims.lanes.all[first.lane].paused || claims.lanes.is_crowded(first.lane);
            if self.is_closed || is_held_up {
                claims.hand_back_first(now);
            } else if self.free_slots(claims) > 0 {
                self.start(claims, first.lane);
            } else if now >= first.since + HAND_BACK_AFTER {
                claims.hand_back_first(now);
            } else {
                return;
            }
        }
    }

    fn start(&mut self, claims: &mut Claims, lane: usize) {
        let route = claims.lanes.all[lane].route.clone();
        let mut slot = Slot::new(self.tasks.clone(), lane, route);
        self.executing += 1;
        if let Some(size) = claims.lanes.convoy_size(lane) {
            let members = claims.start_convoy(lane, size);
            tokio::spawn(async move {
                convoy::run(&mut slot, members).await;
                slot.free();
            });
        } else {
            let (items, halt) = claims.start(lane);
            tokio::spawn(async move {
                attempt::run(&mut slot, items, halt).await;
                slot.free();
            });
        }
    }

    pub fn on_finished(
        &mut self,
        finished: Finished,
        claims: &mut Claims,
        may_keep: bool,
        now: Instant,
    ) {
        let Finished { lane, took, conclusions, frees_slot } = finished;
        self.executing -= usize::from(frees_slot);
        self.finished_at = now;
        let tried = conclusions.iter().filter(|one| one.settlement.ending.is_some()).count();
        let each = took / tried.max(1) as u32;
        if !took.is_zero() {
            claims.lanes.measure(lane, each);
        }
        for conclusion in conclusions {
            claims.lanes.all[lane].meter.count(conclusion.settlement.ending, each);
            claims.finish(conclusion, may_keep, now);
        }
    }
}
