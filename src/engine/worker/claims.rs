//! The items that a session holds, and what comes of each thing that happens to one.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    conclusion::{Conclusion, refusal},
    convoy::Member,
    item::ClaimedItem,
    lanes::Lanes,
    life::{Event, Life, Reaction},
    pace,
    timer::Throttle,
};
use crate::engine::store::{Claimed, Fenced, Settlement, Status};

/// A convoy makes several copies of its envs.
const CONVOY_BYTES_MAX: usize = 512 << 10;
const LOOP_LOG_GAP: Duration = Duration::from_secs(600);

pub(super) struct Claims {
    pub lanes: Lanes,
    held: HashMap<i64, Claim>,
    /// In the order that they start. An entry whose claim has moved on is skipped.
    queue: VecDeque<i64>,
    /// Those with a conclusion to send.
    outbox: VecDeque<i64>,
    /// Of the conclusions that are yet to be recorded.
    result_bytes: usize,
    news: News,
    loop_log: Throttle,
}

/// What has happened since the session last asked.
#[derive(Default)]
pub(super) struct News {
    /// So more can be claimed.
    pub has_freed_room: bool,
    /// So others may have stopped waiting.
    pub has_moved_items: bool,
}

/// The claim that is next to start.
pub(super) struct Queued {
    pub lane: usize,
    pub since: Instant,
}

struct Claim {
    item: ClaimedItem,
    lane: usize,
    life: Life,
    weight: u64,
    /// Where that counts: its next lane, once it is to be kept.
    weighs_in: usize,
    queued_at: Instant,
    /// Shared by the items of a batch, and halted when none of them is ours any more.
    halt: Option<Arc<CancellationToken>>,
    conclusion: Option<Conclusion>,
    result_bytes: usize,
    refusals: u8,
    /// Since when its conclusion has met a locked row.
    locked_since: Option<Instant>,
    /// The same item and its lane, claimed again after an operator's edit. It starts once this has
    /// wound down.
    successor: Option<Box<(usize, Claimed)>>,
}

impl Claims {
    pub fn new(lanes: Lanes) -> Self {
        Self {
            lanes,
            held: HashMap::new(),
            queue: VecDeque::new(),
            outbox: VecDeque::new(),
            result_bytes: 0,
            news: News::default(),
            loop_log: Throttle::new(LOOP_LOG_GAP),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn ids(&self) -> Vec<i64> {
        self.held.keys().copied().collect()
    }

    /// Those that have been at their step for at least `age`.
    pub fn rows_of_age(&self, age: Duration, now: Instant) -> Vec<Fenced> {
        let old_enough = self.held.values().filter(|claim| now - claim.queued_at >= age);
        old_enough.map(|claim| claim.item.row).collect()
    }

    pub fn result_bytes(&self) -> usize {
        self.result_bytes
    }

    pub fn take_news(&mut self) -> News {
        std::mem::take(&mut self.news)
    }

    pub fn admit(&mut self, lane: usize, row: Claimed, now: Instant) {
        let id = row.id;
        if let Some(earlier) = self.held.get_mut(&id) {
            earlier.successor = Some(Box::new((lane, row)));
            return self.tell(id, Event::Fenced, now);
        }
        let delay = row.lap_debt.and_then(pace::delay_for);
        let mut claim = Claim::new(row.into(), lane, now);
        let weight = self.lanes.weight(lane, claim.item.env.len());
        claim.weigh_in(&mut self.lanes, lane, weight);
        if let Some(delay) = delay {
            claim.conclusion = Some(Conclusion::slowed(claim.item.row, delay));
            if self.loop_log.pass(now) {
                let machine = &self.lanes.all[lane].route.machine.name;
                tracing::warn!(
                    machine,
                    key = claim.item.identity.key,
                    "it loops very quickly, and is slowed"
                );
            }
        }
        self.held.insert(id, claim);
        self.queue.push_back(id);
        if delay.is_some() {
            self.tell(id, Event::HandBack, now);
        }
    }

    /// Lets go of the rows that an audit found to be someone else's.
    pub fn give_up(&mut self, lost: &[Fenced], now: Instant) {
        for row in lost {
            // Another fence by now means that this worker's own settle moved it.
            if self.held.get(&row.id).is_some_and(|claim| claim.item.row == *row) {
                self.tell(row.id, Event::Fenced, now);
            }
        }
    }

    pub fn tell_all(&mut self, event: Event, now: Instant) {
        for id in self.ids() {
            self.tell(id, event, now);
        }
    }

    pub fn tell(&mut self, id: i64, event: Event, now: Instant) {
        let Some(claim) = self.held.get_mut(&id) else { return };
        let is_superseded = event == Event::Kept && claim.successor.is_some();
        match claim.life.on(if is_superseded { Event::Settled } else { event }) {
            None | Some(Reaction::Run) => {}
            Some(Reaction::Halt) => {
                if let Some(halt) = claim.halt.take().and_then(Arc::into_inner) {
                    halt.cancel();
                }
            }
            Some(Reaction::Settle) => {
                claim.conclusion.get_or_insert_with(|| Conclusion::hand_back(claim.item.row));
                self.outbox.push_back(id);
            }
            Some(Reaction::Queue) => {
                self.result_bytes -= std::mem::take(&mut claim.result_bytes);
                claim.move_on(now);
                self.queue.push_back(id);
            }
            Some(Reaction::Release) => {
                self.result_bytes -= claim.result_bytes;
                claim.weigh_in(&mut self.lanes, claim.lane, 0);
                self.news.has_freed_room = true;
                if let Some(successor) = self.held.remove(&id).and_then(|claim| claim.successor) {
                    let (lane, row) = *successor;
                    self.admit(lane, row, now);
                }
            }
        }
    }
}

/// For the runner.
impl Claims {
    pub fn queue_length(&self) -> usize {
        self.queue.len()
    }

    pub fn first_queued(&mut self) -> Option<Queued> {
        loop {
            let first = self.held.get(self.queue.front()?);
            if let Some(claim) = first.filter(|claim| claim.life.is_queued()) {
                return Some(Queued { lane: claim.lane, since: claim.queued_at });
            }
            self.queue.pop_front();
        }
    }

    pub fn hand_back_first(&mut self, now: Instant) {
        if let Some(id) = self.queue.pop_front() {
            self.tell(id, Event::HandBack, now);
        }
    }

    /// Takes as many queued claims of `lane` as its step does. The token fires when none is ours
    /// any more.
    pub fn start(&mut self, lane: usize) -> (Vec<ClaimedItem>, CancellationToken) {
        let batch_size = self.lanes.all[lane].route.action.batch_size;
        let halt = Arc::new(CancellationToken::new());
        let mut items = Vec::new();
        self.start_each(lane, |claim| {
            claim.halt = Some(halt.clone());
            items.push(claim.item.clone());
            items.len() < batch_size
        });
        (items, CancellationToken::clone(&halt))
    }

    /// Takes up to `size` queued claims of `lane`, each of which can be halted by itself.
    pub fn start_convoy(&mut self, lane: usize, size: usize) -> Vec<Member> {
        let mut members = Vec::new();
        let mut bytes = 0;
        self.start_each(lane, |claim| {
            let halt = CancellationToken::new();
            claim.halt = Some(Arc::new(halt.clone()));
            members.push(Member { item: claim.item.clone(), halt });
            bytes += claim.item.env.len();
            members.len() < size && bytes < CONVOY_BYTES_MAX
        });
        members
    }

    /// `start` says whether it wants another.
    fn start_each(&mut self, lane: usize, mut start: impl FnMut(&mut Claim) -> bool) {
        for id in &self.queue {
            if let Some(claim) = self.held.get_mut(id).filter(|claim| claim.lane == lane)
                && claim.life.on(Event::Start).is_some()
                && !start(claim)
            {
                return;
            }
        }
    }

    /// With `may_keep`, the claim is kept for the next step if that is fair to other work.
    pub fn finish(&mut self, mut conclusion: Conclusion, may_keep: bool, now: Instant) {
        let id = conclusion.settlement.row.id;
        let Some(claim) = self.held.get_mut(&id) else { return };
        let is_committed = conclusion.is_committed;
        let may_keep = may_keep && !is_committed && !claim.life.is_abandoned();
        if may_keep && let Some(next) = conclusion.next_lane {
            let env = conclusion.settlement.env.as_ref().unwrap_or(&claim.item.env);
            let weight = self.lanes.weight(next, env.len());
            let added = weight.saturating_sub(claim.weight);
            if self.lanes.may_keep(claim.lane, next, claim.item.identity.priority, added) {
                conclusion.settlement.status = Status::Running;
                claim.weigh_in(&mut self.lanes, next, weight);
            }
        }
        claim.halt = None;
        claim.result_bytes = conclusion.settlement.size();
        self.result_bytes += claim.result_bytes;
        claim.conclusion = Some(conclusion);
        if is_committed {
            // Its own commit raised the fence, so there is nothing left to settle.
            self.tell(id, Event::Fenced, now);
            self.news.has_moved_items = true;
        }
        self.tell(id, Event::Finish, now);
    }
}

/// For the settler.
impl Claims {
    pub fn outbox_length(&self) -> usize {
        self.outbox.len()
    }

    pub fn next_settlement(&mut self) -> Option<Settlement> {
        loop {
            let claim = self.held.get(&self.outbox.pop_front()?);
            if let Some(conclusion) = claim.and_then(|claim| claim.conclusion.as_ref()) {
                return Some(conclusion.settlement.clone());
            }
        }
    }

    /// Whether it has a conclusion that is yet to be recorded.
    pub fn is_settling(&self, id: i64) -> bool {
        self.held.get(&id).is_some_and(|claim| claim.conclusion.is_some())
    }

    /// How long its conclusion has been meeting a locked row.
    pub fn note_lock(&mut self, id: i64, is_locked: bool, now: Instant) -> Duration {
        let Some(claim) = self.held.get_mut(&id) else { return Duration::ZERO };
        let since = claim.locked_since.unwrap_or(now);
        claim.locked_since = is_locked.then_some(since);
        now - since
    }

    /// `is_ours` is false if the fence had moved.
    pub fn settled(&mut self, id: i64, is_ours: bool, now: Instant) {
        let conclusion = self.held.get(&id).and_then(|claim| claim.conclusion.as_ref());
        if is_ours
            && conclusion.is_some_and(|conclusion| conclusion.settlement.status == Status::Running)
        {
            return self.tell(id, Event::Kept, now);
        }
        self.news.has_moved_items = true;
        self.tell(id, Event::Settled, now);
    }

    /// Sends a failure in place of a conclusion that the database refused: first by the step's
    /// `on_failure`, and then plainly. False once both have been refused too.
    pub fn fail_instead(&mut self, id: i64, cause: &str, now: Instant) -> bool {
        let Some(claim) = self.held.get_mut(&id).filter(|claim| claim.refusals < 2) else {
            return false;
        };
        let route = &self.lanes.all[claim.lane].route;
        let mut failure =
            Conclusion::failure(route, &claim.item, refusal(cause), claim.refusals == 0);
        failure.settlement.duration =
            claim.conclusion.as_ref().and_then(|refused| refused.settlement.duration);
        failure.log(route, &claim.item);
        claim.conclusion = Some(failure);
        claim.refusals += 1;
        self.tell(id, Event::Busy, now);
        true
    }

    /// It gives up its room while its conclusion waits, so that a locked row holds up no other.
    pub fn set_aside(&mut self, id: i64) {
        let Some(claim) = self.held.get_mut(&id) else { return };
        if let Some(conclusion) = &mut claim.conclusion
            && conclusion.settlement.status == Status::Running
        {
            conclusion.settlement.status = Status::Ready;
        }
        claim.weigh_in(&mut self.lanes, claim.lane, 0);
        self.result_bytes -= std::mem::take(&mut claim.result_bytes);
        self.news.has_freed_room = true;
    }
}

impl Claim {
    fn new(item: ClaimedItem, lane: usize, now: Instant) -> Self {
        Self {
            item,
            lane,
            life: Life::new(),
            weight: 0,
            weighs_in: lane,
            queued_at: now,
            halt: None,
            conclusion: None,
            result_bytes: 0,
            refusals: 0,
            locked_since: None,
            successor: None,
        }
    }

    fn weigh_in(&mut self, lanes: &mut Lanes, lane: usize, weight: u64) {
        lanes.reweigh(self.weighs_in, self.weight, 0);
        lanes.reweigh(lane, 0, weight);
        self.weighs_in = lane;
        self.weight = weight;
    }

    fn move_on(&mut self, now: Instant) {
        let Some(conclusion) = self.conclusion.take() else { return };
        self.item.move_on(conclusion.settlement.env);
        self.lane = conclusion.next_lane.unwrap_or(self.lane);
        self.queued_at = now;
        self.refusals = 0;
    }
}
