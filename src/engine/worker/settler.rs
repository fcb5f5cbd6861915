//! Sends finished steps to the database together, as soon as the last batch is back.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    claims::Claims,
    life,
    tasks::{Event, Tasks},
};
use crate::engine::{
    parts::Parts,
    store::{self, Settlement},
};

const BATCH_ROWS_MAX: usize = 2000;
const BATCH_BYTES_MAX: usize = 4 << 20;
/// A second batch goes out beside the first only if it is worth a commit of its own.
const SECOND_BATCH_ROWS_MIN: usize = 100;
/// A statement costs as much as some dozens of its rows, so conclusions wait for those to come.
const GATHER_MAX: Duration = Duration::from_millis(25);
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// An edit of many items locks them for some seconds, and that is no stall.
const LOCK_IS_STALL_AFTER: Duration = Duration::from_secs(15);
const RECORDING: &str = "record a step";

pub(super) struct Settler {
    tasks: Arc<Tasks>,
    batches_in_flight: usize,
    /// Those to send again at `retry_at`.
    set_aside: Vec<i64>,
    retry_at: Option<Instant>,
    gathers_until: Option<Instant>,
}

/// What came of sending one conclusion.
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

impl Settler {
    pub fn new(tasks: Arc<Tasks>) -> Self {
        Self {
            tasks,
            batches_in_flight: 0,
            set_aside: Vec::new(),
            retry_at: None,
            gathers_until: None,
        }
    }

    pub fn next_time(&self) -> Option<Instant> {
        self.retry_at.into_iter().chain(self.gathers_until).min()
    }

    pub fn send(&mut self, claims: &mut Claims, now: Instant) {
        if self.retry_at.is_some_and(|time| time <= now) {
            self.retry_at = None;
            for id in self.set_aside.drain(..) {
                claims.tell(id, life::Event::Busy, now);
            }
        }
        if self.gathers(claims, now) {
            return;
        }
        while self.is_worth_a_batch(claims.outbox_length()) {
            let batch = next_batch(claims);
            self.batches_in_flight += 1;
            self.tasks.spawn(|tasks| async move { record(&tasks, &batch).await });
        }
    }

    /// Only while the slots have more than enough to go on with.
    fn gathers(&mut self, claims: &Claims, now: Instant) -> bool {
        let rows = claims.outbox_length();
        let until = self.gathers_until.unwrap_or(now + GATHER_MAX);
        let is_worthwhile = (1..claims.queue_length().min(BATCH_ROWS_MAX)).contains(&rows)
            && claims.result_bytes() < BATCH_BYTES_MAX;
        self.gathers_until = Some(until).filter(|until| is_worthwhile && now < *until);
        self.gathers_until.is_some()
    }

    fn is_worth_a_batch(&self, rows: usize) -> bool {
        match self.batches_in_flight {
            0 => rows > 0,
            1 => rows >= SECOND_BATCH_ROWS_MIN,
            _ => false,
        }
    }

    pub fn on_settled(
        &mut self,
        fates: Vec<(i64, Fate)>,
        trouble: Option<store::Error>,
        claims: &mut Claims,
        now: Instant,
    ) {
        self.batches_in_flight -= 1;
        if let Some(error) = trouble {
            self.tasks.trouble(RECORDING, &error);
        }
        for (id, fate) in fates {
            if claims.is_settling(id) {
                self.on_fate(id, fate, claims, now);
            }
        }
    }

    fn on_fate(&mut self, id: i64, fate: Fate, claims: &mut Claims, now: Instant) {
        let locked_for = claims.note_lock(id, matches!(fate, Fate::Locked), now);
        match fate {
            Fate::Settled => return claims.settled(id, true, now),
            Fate::Taken => return claims.settled(id, false, now),
            Fate::Refused(cause) => {
                if claims.fail_instead(id, &cause, now) {
                    return;
                }
                self.tasks.trouble("record a failure", &store::Error::Refused(cause));
            }
            Fate::Locked if locked_for >= LOCK_IS_STALL_AFTER => {
                let cause =
                    format!("an open transaction has locked the item {id}; commit or end that");
                self.tasks.trouble(RECORDING, &store::Error::Refused(cause));
            }
            Fate::Locked | Fate::Busy => {}
        }
        claims.set_aside(id);
        self.set_aside.push(id);
        self.retry_at.get_or_insert(now + RETRY_AFTER);
    }
}

fn next_batch(claims: &mut Claims) -> Vec<Settlement> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while batch.len() < BATCH_ROWS_MAX
        && bytes < BATCH_BYTES_MAX
        && let Some(settlement) = claims.next_settlement()
    {
        bytes += settlement.size();
        batch.push(settlement);
    }
    batch
}

async fn record(tasks: &Tasks, batch: &[Settlement]) -> Event {
    let mut fates = Vec::with_capacity(batch.len());
    let mut trouble = None;
    let mut parts = Parts::of(batch);
    while let Some(part) = parts.next() {
        let ids = part.iter().map(|settlement| settlement.row.id);
        match store::settle(&tasks.store, &tasks.health.name, part).await {
            Ok(missed) => {
                let is_locked: HashMap<i64, bool> = missed.into_iter().collect();
                fates.extend(ids.map(|id| match is_locked.get(&id) {
                    None => (id, Fate::Settled),
                    Some(true) => (id, Fate::Locked),
                    Some(false) => (id, Fate::Taken),
                }));
            }
            Err(store::Error::Refused(cause)) => {
                if !parts.halve(part) {
                    fates.extend(ids.map(|id| (id, Fate::Refused(cause.clone()))));
                }
            }
            Err(error) => {
                tasks.health.failed(RECORDING, error.to_string());
                // One row may have waited for a lock on a child that it creates.
                if error.is_conflict() && parts.halve(part) {
                    continue;
                }
                fates.extend(ids.map(|id| (id, Fate::Busy)));
                trouble = Some(error);
            }
        }
    }
    Event::Settled(fates, trouble)
}
