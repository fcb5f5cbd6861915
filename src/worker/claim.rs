//! Looks for work, and shares this worker's room among the machines that have some.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    duty::Duty,
    lanes::AHEAD,
    session::{Event, Session},
};
use crate::store::{self, Claimed, Head, Want};

/// After a wake-up the worker looks again soon, for the work of producers that kept quiet.
const POLL_MIN: Duration = Duration::from_millis(10);
const POLL_MAX: Duration = Duration::from_millis(500);
const SKIP_LOCKED_LANE: Duration = Duration::from_millis(250);
/// Well below what a worker may hold, so that one claim is under way while another is settled.
const CLAIM_ITEMS_MAX: usize = 1500;
const SWEEP_EVERY: Duration = Duration::from_secs(10);
const DRAIN_PATIENCE_MIN: Duration = Duration::from_secs(10);

pub(super) struct Claiming {
    pub duty: Duty,
    poll: Duration,
    looked_at: Instant,
    /// From the last look. While every claim comes back full, they are used again for a moment.
    heads: Vec<(usize, Head)>,
    /// Where work last arrived at an empty worker.
    first_lane: Option<usize>,
    is_guessing: bool,
    /// When to look next for rows that run under this worker's name without its knowing.
    pub sweep_at: Instant,
    pub mode: Mode,
    /// It doubles, so that a suspect gets its turn even beside steps that take hours.
    drain_patience: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// No drain begins before this time.
    Normal(Instant),
    /// Emptying the worker for a suspect, until this time.
    Draining(Instant),
    /// Running a suspect.
    Alone,
}

impl Claiming {
    pub fn new(now: Instant) -> Self {
        Self {
            duty: Duty::due_at(now),
            poll: POLL_MIN,
            looked_at: now,
            heads: Vec::new(),
            first_lane: None,
            is_guessing: false,
            sweep_at: now + SWEEP_EVERY,
            mode: Mode::Normal(now),
            drain_patience: DRAIN_PATIENCE_MIN,
        }
    }
}

impl Session {
    pub fn claim_soon(&mut self) {
        self.claiming.poll = POLL_MIN;
        self.claiming.duty.ask(self.now);
    }

    /// An idle worker that is woken tries the last place first, which saves a look's round trip.
    pub fn claim_by_guess(&mut self) {
        let is_idle = self.claims.is_empty() && self.lanes.shares.iter().all(|share| share.waiting_priority.is_none());
        if let Some(lane) = self.claiming.first_lane.filter(|_| is_idle && self.claim_time().is_some()) {
            self.claiming.is_guessing = true;
            self.send_claims(vec![(lane, Want { count: 1, alone: false, least_priority: 0 })]);
        }
    }

    pub fn on_parked(&mut self, lane: usize, is_parked: bool) {
        self.lanes.park(lane, is_parked);
        self.claiming.heads.clear();
        self.claiming.duty.ask(self.now);
    }

    fn free_slots(&self) -> usize {
        self.concurrency.saturating_sub(self.slots_taken() + self.queue.len())
    }

    /// No room is offered while every slot is stuck on a step that was expected to be light.
    fn room(&self) -> u64 {
        let is_moving = self.slots_taken() < self.concurrency || self.now - self.finished_at < AHEAD;
        let is_open = matches!(self.claiming.mode, Mode::Normal(_)) || self.claims.is_empty();
        if is_moving && is_open { self.lanes.room() } else { 0 }
    }

    /// A full worker still looks now and then, to learn whether to keep its claims.
    pub fn claim_time(&self) -> Option<Instant> {
        let time = self.claiming.duty.next().filter(|_| self.halt_at.is_none() && self.chores.knows_pauses)?;
        Some(if self.room() > 0 { time } else { time.max(self.claiming.looked_at + AHEAD) })
    }

    pub fn begin_claim(&mut self) {
        if self.claim_time().is_none_or(|time| time > self.now) {
            return;
        }
        self.claiming.duty.begin(self.now, self.claiming.poll);
        self.claiming.poll = (self.claiming.poll * 2).min(POLL_MAX);
        if self.now - self.claiming.looked_at < AHEAD && !self.claiming.heads.is_empty() {
            self.claiming.duty.busy = false;
            return self.send_claims(self.plan(&self.claiming.heads));
        }
        self.claiming.looked_at = self.now;
        // Only here is no claim under way, so that every row of ours is known.
        let held: Option<Vec<i64>> = (self.now >= self.claiming.sweep_at).then(|| {
            self.claiming.sweep_at = self.now + SWEEP_EVERY;
            self.claims.keys().copied().collect()
        });
        let (lanes, steps) = self.lanes.served();
        let is_empty = self.claims.is_empty();
        let scope = self.scope.clone();
        self.spawn(|shared| async move {
            let look = async {
                if let Some(held) = held {
                    store::strays_hand_back(&shared.store, shared.worker, &held).await?;
                }
                let heads = store::peek(&shared.store, shared.worker, is_empty, &steps, scope.as_ref()).await?;
                let lane_of = |head: &Head| lanes.get(usize::try_from(head.place - 1).ok()?).copied();
                Ok(heads.into_iter().filter_map(|head| Some((lane_of(&head)?, head))).collect())
            };
            Event::Peeked(look.await)
        });
    }

    pub fn on_peeked(&mut self, heads: store::Result<Vec<(usize, Head)>>) {
        self.claiming.duty.busy = false;
        self.claiming.heads.clear();
        let mut heads = match heads {
            Ok(heads) => heads,
            Err(error) => return self.claim_failed(&error),
        };
        if heads.is_empty() && self.claims.is_empty() {
            self.chores.idle.ask(self.now);
        }
        heads.retain(|(lane, _)| !self.lanes.is_crowded(*lane));
        heads.retain(|(lane, head)| {
            let opens_in = head.opens_in.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            // A longer wait may be from before the rate was raised, and a claim tells the database of that.
            let opens_in = opens_in.filter(|wait| Some(*wait) <= self.lanes.all[*lane].route.longest_turn());
            let opens_at = opens_in.map(|wait| self.now + wait.min(POLL_MAX)).max(self.lanes.all[*lane].skip_until);
            opens_at.filter(|time| *time > self.now).map(|time| self.claiming.duty.ask(time)).is_none()
        });
        let suspect = heads.iter().find(|(_, head)| head.alone).map(|(lane, _)| *lane);
        heads.retain(|(_, head)| !head.alone);
        self.lanes.shares.iter_mut().for_each(|share| share.waiting_priority = None);
        for (lane, head) in &heads {
            self.lanes.shares[self.lanes.all[*lane].share].waiting_priority.get_or_insert(head.priority);
        }
        if self.halt_at.is_none() {
            let plan = self.plan_suspect(suspect).unwrap_or_else(|| self.plan(&heads));
            self.send_claims(plan);
        }
        if suspect.is_none() && heads.iter().all(|(lane, _)| !self.lanes.all[*lane].route.is_limited()) {
            self.claiming.heads = heads;
        }
    }

    fn plan_suspect(&mut self, suspect: Option<usize>) -> Option<Vec<(usize, Want)>> {
        let claiming = &mut self.claiming;
        match (suspect, claiming.mode) {
            (Some(lane), _) if self.claims.is_empty() => {
                (claiming.mode, claiming.drain_patience) = (Mode::Alone, DRAIN_PATIENCE_MIN);
                return Some(vec![(lane, Want { count: 1, alone: true, least_priority: i32::MIN })]);
            }
            (_, Mode::Alone) if !self.claims.is_empty() => {}
            (None, _) | (_, Mode::Alone) => claiming.mode = Mode::Normal(self.now),
            (Some(_), Mode::Normal(from)) if self.now >= from => {
                claiming.mode = Mode::Draining(self.now + claiming.drain_patience);
            }
            (Some(_), Mode::Draining(until)) if self.now >= until => {
                claiming.mode = Mode::Normal(self.now + claiming.drain_patience);
                claiming.drain_patience *= 2;
            }
            _ => {}
        }
        None
    }

    /// Each machine's most urgent lane, the machine with the least load first.
    fn plan(&self, heads: &[(usize, Head)]) -> Vec<(usize, Want)> {
        let shares = &self.lanes.shares;
        let mut waiting: Vec<usize> = (0..shares.len()).filter(|n| shares[*n].waiting_priority.is_some()).collect();
        waiting.sort_by_key(|n| (shares[*n].load, shares[*n].served_at));
        let (mut room, mut slots) = (self.room(), self.free_slots());
        let mut plan = Vec::new();
        for (turn, share) in waiting.iter().enumerate() {
            let mut own = heads.iter().filter(|(lane, _)| self.lanes.all[*lane].share == *share);
            let Some(&(lane, _)) = own.next() else { continue };
            let route = &self.lanes.all[lane].route;
            let weight = self.lanes.weight(lane, 0).max(1);
            // What room there is stays free for this machine, or lighter steps would always take it.
            if room == 0 || (room < weight && slots == 0) || (route.is_limited() && slots == 0) {
                break;
            }
            let mut count = (room / (waiting.len() - turn) as u64 / weight).clamp(1, CLAIM_ITEMS_MAX as u64) as usize;
            if route.is_limited() {
                count = count.min(slots.saturating_mul(route.action.batch_size));
            }
            room = room.saturating_sub(count as u64 * weight);
            slots = slots.saturating_sub(count.div_ceil(route.action.batch_size));
            let least_priority = own.next().map_or(i32::MIN, |(_, head)| head.priority);
            plan.push((lane, Want { count, alone: false, least_priority }));
        }
        plan
    }

    fn send_claims(&mut self, plan: Vec<(usize, Want)>) {
        if plan.is_empty() {
            return;
        }
        self.claiming.duty.busy = true;
        let plan: Vec<_> =
            plan.into_iter().map(|(lane, want)| (lane, want, self.lanes.all[lane].route.clone())).collect();
        let scope = self.scope.clone();
        self.spawn(|shared| async move {
            let mut batches = Vec::new();
            for (lane, want, route) in plan {
                let rows = store::claim(&shared.store, shared.worker, route.source(), want, scope.as_ref()).await;
                batches.push((lane, want, rows));
            }
            Event::Claimed(batches)
        });
    }

    pub fn on_claimed(&mut self, batches: Vec<(usize, Want, store::Result<Vec<Claimed>>)>) {
        self.claiming.duty.busy = false;
        self.claim_soon();
        let was_guess = std::mem::take(&mut self.claiming.is_guessing);
        for (lane, want, rows) in batches {
            let mut rows = rows.unwrap_or_else(|error| {
                self.claim_failed(&error);
                Vec::new()
            });
            let share = &mut self.lanes.shares[self.lanes.all[lane].share];
            share.served_at = Some(self.now);
            if rows.len() < want.count {
                share.waiting_priority = None;
                self.claiming.heads.clear();
            }
            // Another worker may just have been quicker, so the first miss costs only a moment.
            let skip_until = &mut self.lanes.all[lane].skip_until;
            let skip = if skip_until.is_some() { SKIP_LOCKED_LANE } else { POLL_MIN / 2 };
            *skip_until = (rows.is_empty() && !was_guess).then(|| self.now + skip);
            self.claiming.first_lane = self.claiming.first_lane.filter(|_| !(was_guess && rows.is_empty()));
            if self.claims.is_empty() && !rows.is_empty() && !self.lanes.all[lane].route.is_limited() {
                self.claiming.first_lane = Some(lane);
            }
            rows.sort_by_key(|row| (std::cmp::Reverse(row.priority), row.id));
            rows.into_iter().for_each(|row| self.admit(lane, row));
        }
    }

    fn claim_failed(&mut self, error: &store::Error) {
        self.trouble("claim", error);
        // The claim may have committed although its reply was lost.
        self.claiming.sweep_at = self.now;
        self.claiming.duty.hold_until(self.now + SKIP_LOCKED_LANE);
    }
}
