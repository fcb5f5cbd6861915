//! The items that a session holds, and the effects of what happens to each.

use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{session::Session, verdict::Verdict};
use crate::{
    machine::life::{Effect, Event, Life},
    store::{Claimed, Fenced},
};

/// The columns of an item that stay the same while a worker holds it.
pub(super) struct Identity {
    pub key: String,
    pub priority: i32,
    pub parent_id: Option<i64>,
    pub group_key: Option<String>,
    pub batch: Option<String>,
    pub salt: Option<i64>,
}

/// An item at one step.
#[derive(Clone)]
pub(super) struct Subject {
    pub row: Fenced,
    pub identity: Arc<Identity>,
    pub env: Arc<str>,
    pub attempt: i32,
    pub crashes: i32,
    pub setbacks: i16,
    pub visit: i64,
}

pub(super) struct Claim {
    pub subject: Subject,
    pub lane: usize,
    pub life: Life,
    pub weight: u64,
    pub queued_at: Instant,
    /// Shared by the items of a batch, and halted when none of them is ours any more.
    pub halt: Option<Arc<CancellationToken>>,
    pub verdict: Option<Verdict>,
    pub refusals: u8,
    /// Since when its verdict has met a locked row.
    pub locked_since: Option<Instant>,
    /// The same item, claimed again after an operator's edit. It starts once this has wound down.
    successor: Option<Box<(usize, Claimed)>>,
}

impl Session {
    pub fn admit(&mut self, lane: usize, row: Claimed) {
        let id = row.id;
        if let Some(earlier) = self.claims.get_mut(&id) {
            earlier.successor = Some(Box::new((lane, row)));
            return self.tell(id, Event::Fenced);
        }
        let Claimed {
            key,
            priority,
            parent_id,
            group_key,
            batch,
            salt,
            attempt,
            crashes,
            setbacks,
            visit,
            lap_debt,
            ..
        } = row;
        let identity = Arc::new(Identity { key, priority, parent_id, group_key, batch, salt });
        let subject = Subject {
            row: Fenced { id, fence: row.fence },
            identity,
            env: row.env.into(),
            attempt,
            crashes,
            setbacks,
            visit,
        };
        let mut weight = 0;
        self.lanes.reweigh(lane, &mut weight, self.lanes.weight(lane, subject.env.len()));
        let (life, queued_at) = (Life::new(), self.now);
        let claim = Claim {
            subject,
            lane,
            life,
            weight,
            queued_at,
            halt: None,
            verdict: None,
            refusals: 0,
            locked_since: None,
            successor: None,
        };
        self.claims.insert(id, claim);
        self.queue.push_back(id);
        if let Some(debt) = lap_debt {
            self.slow_if_looping(id, debt);
        }
    }

    pub fn tell_all(&mut self, event: Event) {
        for id in self.claims.keys().copied().collect::<Vec<_>>() {
            self.tell(id, event);
        }
    }

    pub fn tell(&mut self, id: i64, event: Event) {
        let Some(claim) = self.claims.get_mut(&id) else { return };
        let event = if event == Event::Kept && claim.successor.is_some() { Event::Settled } else { event };
        match claim.life.on(event) {
            None | Some(Effect::Run) => {}
            Some(Effect::Halt) => {
                if let Some(halt) = claim.halt.take().and_then(Arc::into_inner) {
                    halt.cancel();
                }
            }
            Some(Effect::Settle) => {
                claim.verdict.get_or_insert_with(|| Verdict::hand_back(claim.subject.row));
                self.settling.outbox.push_back(id);
            }
            Some(Effect::Queue) => {
                if let Some(verdict) = claim.verdict.take() {
                    claim.move_on(verdict, self.now);
                }
                self.queue.push_back(id);
            }
            Some(Effect::Release) => {
                self.lanes.reweigh(claim.lane, &mut claim.weight, 0);
                self.claiming.duty.ask(self.now);
                if let Some(successor) = self.claims.remove(&id).and_then(|claim| claim.successor) {
                    self.admit(successor.0, successor.1);
                }
            }
        }
    }
}

impl Claim {
    /// Mirrors what the settle did to the row, which saves reading it back.
    fn move_on(&mut self, verdict: Verdict, now: Instant) {
        let subject = &mut self.subject;
        subject.row.fence += 1;
        subject.visit += 1;
        subject.attempt = 1;
        subject.crashes = 0;
        subject.setbacks = 0;
        if let Some(env) = verdict.settlement.env {
            subject.env = env;
        }
        self.lane = verdict.next_lane.unwrap_or(self.lane);
        self.queued_at = now;
        self.refusals = 0;
    }
}
