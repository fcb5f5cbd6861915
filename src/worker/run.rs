//! Starts queued steps, and takes in how they ended.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    attempt::{self, Finished},
    claim::Mode,
    session::{Event, Session},
};
use crate::{machine::life, store::Status};

/// A claim that has not started by then goes back, for a worker with a free slot.
const HAND_BACK_AFTER: Duration = Duration::from_millis(250);

impl Session {
    /// A parked step takes none. It goes on as soon as it has its permit, and then no other starts until there is room.
    pub fn slots_taken(&self) -> usize {
        self.executing.saturating_sub(self.lanes.parked)
    }

    pub fn hand_back_time(&self) -> Option<Instant> {
        Some(self.claims.get(self.queue.front()?)?.queued_at + HAND_BACK_AFTER)
    }

    pub fn start_queued(&mut self) {
        while let Some(&id) = self.queue.front() {
            if let Some(claim) = self.claims.get(&id).filter(|claim| claim.life.is_queued()) {
                let may_start =
                    self.halt_at.is_none() && !self.lanes.all[claim.lane].paused && !self.lanes.is_crowded(claim.lane);
                if may_start && self.slots_taken() < self.concurrency {
                    self.start(claim.lane);
                    continue;
                } else if may_start && self.now < claim.queued_at + HAND_BACK_AFTER {
                    return;
                }
                self.tell(id, life::Event::HandBack);
            }
            self.queue.pop_front();
        }
    }

    /// Starts the first claim in the queue, with as many more of its lane as the step takes.
    fn start(&mut self, lane: usize) {
        let route = self.lanes.all[lane].route.clone();
        let halt = Arc::new(CancellationToken::new());
        let mut subjects = Vec::new();
        for id in &self.queue {
            if let Some(claim) = self.claims.get_mut(id).filter(|claim| claim.lane == lane)
                && claim.life.on(life::Event::Start).is_some()
            {
                claim.halt = Some(halt.clone());
                subjects.push(claim.subject.clone());
                if subjects.len() == route.action.batch_size {
                    break;
                }
            }
        }
        self.executing += 1;
        let (shared, halt) = (self.shared.clone(), CancellationToken::clone(&halt));
        tokio::spawn(async move {
            let finished = attempt::run(&shared, lane, &route, subjects, halt).await;
            let _ = shared.events.send(Event::Finished(finished));
        });
    }

    pub fn on_finished(&mut self, Finished { lane, took, verdicts }: Finished) {
        self.executing -= 1;
        self.finished_at = self.now;
        self.lanes.measure(lane, took, verdicts.len());
        let keeps = self.halt_at.is_none() && matches!(self.claiming.mode, Mode::Normal(_));
        let each = took / verdicts.len().max(1) as u32;
        for mut verdict in verdicts {
            self.meter.count(lane, verdict.settlement.event, each);
            let id = verdict.settlement.row.id;
            let Some(claim) = self.claims.get_mut(&id) else { continue };
            let is_committed = verdict.is_committed;
            if let Some(next) = verdict.next_lane.filter(|_| keeps && !is_committed && !claim.life.is_abandoned()) {
                let env = verdict.settlement.env.as_ref().unwrap_or(&claim.subject.env);
                let weight = self.lanes.weight(next, env.len());
                let added = weight.saturating_sub(claim.weight);
                if self.lanes.may_keep(lane, next, claim.subject.identity.priority, added) {
                    verdict.settlement.status = Status::Running;
                    self.lanes.reweigh(lane, &mut claim.weight, weight);
                }
            }
            claim.halt = None;
            claim.verdict = Some(verdict);
            if is_committed {
                // Its own commit raised the fence, so there is nothing left to settle.
                self.tell(id, life::Event::Fenced);
                self.chores.wake.ask(self.now);
            }
            self.tell(id, life::Event::Finish);
        }
    }
}
