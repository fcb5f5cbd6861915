//! A lane is one step of one machine, with what this worker has learned about it.
//!
//! Load is counted in microseconds of expected work. A slot holds [`AHEAD`] of it: one slow
//! step, or many light ones.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    convoy::{SHARED_TIME_MAX, Sharing},
    meter::{Meter, StepMeter},
    timer::Throttle,
};
use crate::engine::{
    catalogue::Bound,
    machine::{Machine, Rate, Step},
    settings::Settings,
    site::Site,
    step::{Action, Convoy},
    store::{Head, Pause, Source, StepList},
};

pub(super) const AHEAD: Duration = Duration::from_millis(50);
const SLOT: u64 = AHEAD.as_micros() as u64;
const ITEMS_HELD_MAX: u64 = 6000;
const CONVOY_ITEMS_MAX: u64 = 750;
/// A step of which fewer fit in a slot gains little by sharing a commit.
const SHARING_ITEMS_MIN: usize = 4;
const SETBACK_LOG_GAP: Duration = Duration::from_secs(10);
const BYTES_HELD_MAX: u64 = 64 << 20;

/// The part of a lane that a running step needs.
pub(super) struct Route {
    pub machine: Arc<Machine>,
    pub step: Arc<Step>,
    pub action: Action,
    pub sharing: Sharing,
    setback_log: Mutex<Throttle>,
    permit_rate: Option<Rate>,
    /// Its exits that lead back, to itself or an earlier step. Taking one is a lap of a loop.
    pub earlier_states: Vec<String>,
    /// Whether the database can store any text.
    pub is_utf8: bool,
    /// The lane of the machine's first step. The others follow in order.
    first_lane: usize,
}

impl Route {
    /// The routes of a machine's steps, in order.
    pub fn all(
        (machine, actions): &Bound,
        settings: &Settings,
        is_utf8: bool,
        first_lane: usize,
    ) -> Vec<Self> {
        let ranks = machine.ranks();
        let of_step = |(step, action): (&Arc<Step>, &Action)| {
            let is_earlier = |state: &&str| ranks.get(state) <= ranks.get(step.name.as_str());
            let exits = step.exits().into_iter().map(|(_, to)| to);
            Self {
                machine: machine.clone(),
                step: step.clone(),
                action: action.clone(),
                sharing: Sharing::default(),
                setback_log: Mutex::new(Throttle::new(SETBACK_LOG_GAP)),
                permit_rate: step
                    .permit
                    .as_ref()
                    .and_then(|name| settings.permits.get(name))
                    .cloned(),
                earlier_states: exits.filter(is_earlier).map(Into::into).collect(),
                is_utf8,
                first_lane,
            }
        };
        machine.steps.iter().zip(actions).map(of_step).collect()
    }

    pub fn lane_of(&self, state: &str) -> Option<usize> {
        Some(self.first_lane + self.machine.step_names().position(|name| name == state)?)
    }

    /// Whether workers must agree before it starts, so that it cannot be claimed ahead.
    pub fn is_limited(&self) -> bool {
        self.step.concurrency.is_some() || self.step.rate.is_some() || self.step.permit.is_some()
    }

    pub fn may_log_setback(&self) -> bool {
        self.setback_log.lock().unwrap_or_else(PoisonError::into_inner).pass(Instant::now())
    }

    pub fn longest_turn(&self) -> Option<Duration> {
        self.step.rate.iter().chain(&self.permit_rate).map(Rate::spacing).max()
    }

    pub fn source(&self) -> Source<'_> {
        Source {
            machine: &self.machine.name,
            step: &self.step,
            permit_rate: self.permit_rate.as_ref(),
            batch_size: self.action.batch_size,
        }
    }
}

pub(super) struct Lane {
    pub route: Arc<Route>,
    pub meter: Arc<StepMeter>,
    pub share: usize,
    /// Whether this worker has what the step needs, and no later file has replaced it.
    pub is_open: bool,
    pub served: bool,
    pub paused: bool,
    /// After an empty claim: someone has its ready rows locked.
    pub skip_until: Option<Instant>,
    /// Its attempts that wait for a permit.
    parked: usize,
    load: u64,
    mean: Option<u64>,
}

/// One machine's part of this worker.
#[derive(Clone, Default)]
pub(super) struct Share {
    pub load: u64,
    /// Of its most urgent item that could be claimed, at the last look.
    pub waiting_priority: Option<i32>,
    pub served_at: Option<Instant>,
}

pub(super) struct Lanes {
    pub all: Vec<Lane>,
    pub shares: Vec<Share>,
    meter: Arc<Meter>,
    is_utf8: bool,
    concurrency: usize,
    capacity: u64,
    load: u64,
    /// In all lanes.
    pub parked: usize,
}

impl Lanes {
    pub fn new(meter: Arc<Meter>, concurrency: usize, is_utf8: bool) -> Self {
        let capacity = concurrency as u64 * SLOT;
        Self {
            all: Vec::new(),
            shares: Vec::new(),
            meter,
            is_utf8,
            concurrency,
            capacity,
            load: 0,
            parked: 0,
        }
    }

    /// Adds lanes for the machines that are new. Those of an earlier file only close, since claims
    /// know their lanes by number.
    pub fn follow(&mut self, site: &Site) {
        for lane in &mut self.all {
            let machine = &lane.route.machine;
            lane.is_open &= site.machine(&machine.name).is_ok_and(|now| Arc::ptr_eq(now, machine));
        }
        for bound @ (machine, _) in site.bound() {
            let earlier = self.all.iter().rfind(|lane| lane.route.machine.name == machine.name);
            if earlier.is_some_and(|lane| Arc::ptr_eq(&lane.route.machine, machine)) {
                continue;
            }
            let share = earlier.map_or(self.shares.len(), |lane| lane.share);
            self.shares.resize_with(self.shares.len().max(share + 1), Share::default);
            for route in Route::all(bound, site.settings(), self.is_utf8, self.all.len()) {
                self.all.push(Lane {
                    meter: self.meter.of_step(&machine.name, &route.step.name),
                    share,
                    is_open: route.step.runs_with(&site.settings().worker.has),
                    route: Arc::new(route),
                    served: false,
                    paused: false,
                    skip_until: None,
                    parked: 0,
                    load: 0,
                    mean: None,
                });
            }
        }
    }

    /// The served lanes, and the same as the store takes them.
    pub fn served(&self) -> (Vec<usize>, StepList) {
        let mut steps = StepList::default();
        let mut lanes = Vec::new();
        for (index, lane) in self.all.iter().enumerate().filter(|(_, lane)| lane.served) {
            steps.push(&lane.route.machine.name, &lane.route.step);
            lanes.push(index);
        }
        (lanes, steps)
    }

    pub fn share_of(&mut self, lane: usize) -> &mut Share {
        &mut self.shares[self.all[lane].share]
    }

    /// `heads` has the lanes that have work, the most urgent first.
    pub fn note_waiting(&mut self, heads: &[(usize, Head)]) {
        for share in &mut self.shares {
            share.waiting_priority = None;
        }
        for (lane, head) in heads {
            self.share_of(*lane).waiting_priority.get_or_insert(head.priority);
        }
    }

    pub fn heed(&mut self, pauses: &[Pause]) {
        for lane in &mut self.all {
            lane.paused = pauses
                .iter()
                .any(|pause| pause.covers(&lane.route.machine.name, &lane.route.step.name));
        }
    }

    /// The served machines that have renamed a step.
    pub fn renaming_machines(&self) -> Vec<Arc<Machine>> {
        let lanes =
            self.all.iter().filter(|lane| lane.served && !lane.route.step.renamed_from.is_empty());
        let mut machines: Vec<_> = lanes.map(|lane| lane.route.machine.clone()).collect();
        machines.dedup_by(|one, other| Arc::ptr_eq(one, other));
        machines
    }

    pub fn measure(&mut self, lane: usize, each: Duration) {
        let each = each.as_micros().min(u128::from(4 * SLOT)) as u64;
        let mean = &mut self.all[lane].mean;
        *mean = Some(mean.map_or(each, |mean| (mean * 7 + each) / 8));
    }

    /// How many of its items to start in one slot. `None` if they start as plain attempts.
    pub fn convoy_size(&self, lane: usize) -> Option<usize> {
        let Lane { route, mean, .. } = &self.all[lane];
        let goes_alone = route.is_limited() || route.step.is_furnished();
        let fitting = mean.filter(|_| !goes_alone).map_or(1, |mean| SLOT / mean.max(1));
        let size = fitting.clamp(1, CONVOY_ITEMS_MAX) as usize;
        match route.action.convoy.as_ref()? {
            Convoy::Resident(_) => Some(size),
            Convoy::Transaction(_) => {
                let may_share = route.step.timeout >= SHARED_TIME_MAX && !route.sharing.is_barred();
                (may_share && size >= SHARING_ITEMS_MIN).then_some(size)
            }
        }
    }

    /// A step that has never run here counts as a slow one.
    pub fn weight(&self, lane: usize, env_bytes: usize) -> u64 {
        let lane = &self.all[lane];
        let most = SLOT / lane.route.action.batch_size as u64;
        let by_memory = self.capacity * env_bytes as u64 / BYTES_HELD_MAX;
        let by_count = (self.capacity / ITEMS_HELD_MAX).min(SLOT);
        lane.mean.unwrap_or(most).min(most).max(by_memory.min(SLOT)).max(by_count)
    }

    pub fn room(&self) -> u64 {
        (self.capacity + self.parked as u64 * SLOT).saturating_sub(self.load)
    }

    /// How much more of one lane's work is worth holding: a slot's for each of its processes, and
    /// one to follow. More would wait for them in slots that other steps could use.
    pub fn room_in(&self, lane: usize) -> u64 {
        let Lane { route, load, .. } = &self.all[lane];
        let most = route.step.processes.map_or(u64::MAX, |most| (u64::from(most) + 1) * SLOT);
        most.saturating_sub(*load)
    }

    /// Whether none of its items is worth claiming now.
    pub fn is_full(&self, lane: usize) -> bool {
        self.is_crowded(lane) || self.room_in(lane) < SLOT
    }

    pub fn park(&mut self, lane: usize, is_parked: bool) {
        for count in [&mut self.parked, &mut self.all[lane].parked] {
            *count = if is_parked { *count + 1 } else { count.saturating_sub(1) };
        }
    }

    /// More of its items would only wait for the same permit.
    pub fn is_crowded(&self, lane: usize) -> bool {
        self.all[lane].parked >= self.concurrency
    }

    /// Replaces a claim's `old` weight with `new`.
    pub fn reweigh(&mut self, lane: usize, old: u64, new: u64) {
        let lane = &mut self.all[lane];
        for load in [&mut lane.load, &mut self.shares[lane.share].load, &mut self.load] {
            *load = *load - old + new;
        }
    }

    /// Whether an item may go from one lane to the next without being released.
    pub fn may_keep(&self, from: usize, to: usize, priority: i32, added_weight: u64) -> bool {
        if self.is_full(to) {
            return false;
        }
        let from = &self.all[from];
        let to = &self.all[to];
        let own = &self.shares[to.share];
        let starves = |other: &Share| other.waiting_priority.is_some() && other.load * 2 < own.load;
        to.is_open
            && !(to.paused || to.route.is_limited() || from.route.is_limited())
            && added_weight <= self.room()
            && own.waiting_priority.is_none_or(|waiting| waiting <= priority)
            && !self.shares.iter().any(starves)
    }
}
