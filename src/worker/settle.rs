//! Sends finished steps to the database together, as soon as the last batch is back.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    session::{Event, Session, Shared},
    verdict::{Verdict, refusal},
};
use crate::{
    machine::life,
    store::{self, Settlement, Status},
};

const BATCH_ROWS_MAX: usize = 2000;
const BATCH_BYTES_MAX: usize = 16 << 20;
/// A second batch goes out beside the first only if it is worth a commit of its own.
const SECOND_BATCH_ROWS_MIN: usize = 100;
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// An edit of many items locks them for some seconds, and that is no stall.
const LOCK_PATIENCE: Duration = Duration::from_secs(15);
const RECORDING: &str = "record a step";

#[derive(Default)]
pub(super) struct Settling {
    pub outbox: VecDeque<i64>,
    in_flight: usize,
    busy: Vec<i64>,
    pub retry_at: Option<Instant>,
}

pub(super) enum Fate {
    Settled,
    /// The fence had moved.
    Taken,
    /// Someone else's transaction has the row.
    Locked,
    /// The database was out of reach.
    Busy,
    Refused(String),
}

impl Session {
    pub fn send_settlements(&mut self) {
        if self.settling.retry_at.take_if(|time| *time <= self.now).is_some() {
            for id in std::mem::take(&mut self.settling.busy) {
                self.tell(id, life::Event::Busy);
            }
        }
        loop {
            let rows_min = [1, SECOND_BATCH_ROWS_MIN].get(self.settling.in_flight);
            if rows_min.is_none_or(|least| self.settling.outbox.len() < *least) {
                return;
            }
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < BATCH_ROWS_MAX
                && bytes < BATCH_BYTES_MAX
                && let Some(id) = self.settling.outbox.pop_front()
            {
                if let Some(verdict) = self.claims.get(&id).and_then(|claim| claim.verdict.as_ref()) {
                    bytes += verdict.settlement.size();
                    batch.push(verdict.settlement.clone());
                }
            }
            self.settling.in_flight += 1;
            self.spawn(|shared| async move { send(&shared, &batch).await });
        }
    }

    pub fn on_settled(&mut self, fates: Vec<(i64, Fate)>, trouble: Option<store::Error>) {
        self.settling.in_flight -= 1;
        if let Some(error) = trouble {
            self.trouble(RECORDING, &error);
        }
        for (id, fate) in fates {
            let Some(claim) = self.claims.get_mut(&id) else { continue };
            let Some(verdict) = &mut claim.verdict else { continue };
            let locked_since = claim.locked_since.take().unwrap_or(self.now);
            claim.locked_since = matches!(fate, Fate::Locked).then_some(locked_since);
            match fate {
                Fate::Settled if verdict.settlement.status == Status::Running => self.tell(id, life::Event::Kept),
                Fate::Settled | Fate::Taken => {
                    self.chores.wake.ask(self.now);
                    self.tell(id, life::Event::Settled);
                }
                Fate::Refused(cause) if claim.refusals < 2 => {
                    let route = &self.lanes.all[claim.lane].route;
                    let duration = verdict.settlement.duration;
                    *verdict = Verdict::failure(route, &claim.subject, refusal(&cause), claim.refusals == 0);
                    verdict.settlement.duration = duration;
                    verdict.log(route, &claim.subject);
                    claim.refusals += 1;
                    self.tell(id, life::Event::Busy);
                }
                Fate::Locked | Fate::Busy | Fate::Refused(_) => {
                    // It gives up its place, so that a locked row holds up no other.
                    if verdict.settlement.status == Status::Running {
                        verdict.settlement.status = Status::Ready;
                    }
                    self.lanes.reweigh(claim.lane, &mut claim.weight, 0);
                    self.claiming.duty.ask(self.now);
                    self.settling.busy.push(id);
                    self.settling.retry_at.get_or_insert(self.now + RETRY_AFTER);
                    match fate {
                        Fate::Refused(cause) => self.trouble("record a failure", &store::Error::Refused(cause)),
                        Fate::Locked if self.now - locked_since >= LOCK_PATIENCE => {
                            let cause = format!("an open transaction has locked the item {id}; commit or end that");
                            self.trouble(RECORDING, &store::Error::Refused(cause));
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}

/// A batch that one of its rows spoils is halved until that row stands alone.
async fn send(shared: &Shared, batch: &[Settlement]) -> Event {
    let (mut fates, mut trouble) = (Vec::with_capacity(batch.len()), None);
    let mut parts = vec![batch];
    while let Some(part) = parts.pop() {
        let ids = part.iter().map(|settlement| settlement.row.id);
        match store::settle(&shared.store, &shared.pulse.name, part).await {
            Ok(missed) => {
                let missed: HashMap<i64, bool> = missed.into_iter().collect();
                fates.extend(ids.map(|id| match missed.get(&id) {
                    None => (id, Fate::Settled),
                    Some(true) => (id, Fate::Locked),
                    Some(false) => (id, Fate::Taken),
                }));
            }
            Err(error) if part.len() > 1 && may_be_one_rows_fault(&error) => {
                // Where a lock holds up every row, the halving takes a while.
                if !matches!(error, store::Error::Refused(_)) {
                    shared.pulse.failed(RECORDING, error.to_string());
                }
                let (left, right) = part.split_at(part.len() / 2);
                parts.extend([right, left]);
            }
            Err(store::Error::Refused(cause)) => fates.extend(ids.map(|id| (id, Fate::Refused(cause.clone())))),
            Err(error) => {
                fates.extend(ids.map(|id| (id, Fate::Busy)));
                shared.pulse.failed(RECORDING, error.to_string());
                trouble = Some(error);
            }
        }
    }
    Event::Settled(fates, trouble)
}

/// A refusal, or a wait for a lock on one of the children that a row creates.
fn may_be_one_rows_fault(error: &store::Error) -> bool {
    matches!(error, store::Error::Refused(_)) || matches!(error.code(), Some("55P03" | "40P01"))
}
