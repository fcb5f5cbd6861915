//! What a session does beside its steps: audit its claims, end waits, and notice that it is idle.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    duty::Duty,
    session::{Event, Session},
};
use crate::{
    machine::{Machine, life},
    store::{self, Fenced, Notice, Pause},
};

const AUDIT_EVERY: Duration = Duration::from_secs(1);
/// A routine audit skips claims younger than this. Most are, and their settle is fenced anyway.
const AUDIT_AGE_MIN: Duration = Duration::from_millis(250);
const WAKE_EVERY: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_secs(5);
const GAP: Duration = Duration::from_millis(10);
const GAP_AFTER_ERROR: Duration = Duration::from_millis(250);
const NEVER: Duration = Duration::from_secs(366 * 86_400);

#[derive(Clone, Copy)]
pub(super) enum Chore {
    Audit,
    Wake,
    Tidy,
    Idle,
}

pub(super) enum Report {
    Audited { lost: Vec<Fenced>, pauses: Vec<Pause> },
    Woke { woken: i32, again_in: Option<Duration> },
    Tidied,
    Idle(bool),
}

pub(super) struct Chores {
    audit: Duty,
    pub wake: Duty,
    tidy: Duty,
    pub idle: Duty,
    /// Nothing is claimed before: a claim could be kept into a paused step.
    pub knows_pauses: bool,
    audits_all: bool,
    until_idle: bool,
}

impl Chores {
    pub fn new(now: Instant, until_idle: bool) -> Self {
        Self {
            audit: Duty::due_at(now),
            wake: Duty::due_at(now),
            tidy: Duty::due_at(now + TIDY_EVERY),
            idle: Duty::due_at(now + NEVER),
            knows_pauses: false,
            audits_all: false,
            until_idle,
        }
    }

    pub fn next(&self) -> Option<Instant> {
        let idle = self.idle.next().filter(|_| self.until_idle);
        [self.audit.next(), self.wake.next(), self.tidy.next(), idle].into_iter().flatten().min()
    }
}

impl Session {
    pub fn chores_on_notice(&mut self, notice: Notice) {
        // The claim goes first.
        self.chores.wake.ask(self.now + GAP / 5);
        if notice == Notice::Audit {
            self.chores.audits_all = true;
            self.chores.audit.ask(self.now);
        }
    }

    pub fn begin_chores(&mut self) {
        if self.chores.audit.begin(self.now, AUDIT_EVERY) {
            let age_min = if std::mem::take(&mut self.chores.audits_all) { Duration::ZERO } else { AUDIT_AGE_MIN };
            let audited = self.claims.values().filter(|claim| self.now - claim.queued_at >= age_min);
            let rows: Vec<Fenced> = audited.map(|claim| claim.subject.row).collect();
            self.chore(Chore::Audit, |store| async move {
                Ok(Report::Audited { lost: store::claims_lost(&store, &rows).await?, pauses: store.pauses().await? })
            });
        }
        if self.chores.wake.begin(self.now, WAKE_EVERY) {
            self.chore(Chore::Wake, |store| async move {
                store::wake(&store).await.map(|(woken, again_in)| Report::Woke { woken, again_in })
            });
        }
        if self.chores.tidy.begin(self.now, TIDY_EVERY) {
            let machines = self.renaming_machines();
            self.chore(Chore::Tidy, |store| async move { tidy(&store, machines).await.map(|()| Report::Tidied) });
        }
        if self.chores.until_idle && self.chores.idle.begin(self.now, NEVER) {
            let (machines, (_, steps)) = (self.renaming_machines(), self.lanes.served());
            self.chore(Chore::Idle, |store| async move {
                tidy(&store, machines).await?;
                let (_, again_in) = store::wake(&store).await?;
                let is_awake = again_in.is_none_or(|wait| wait > GAP_AFTER_ERROR);
                Ok(Report::Idle(is_awake && store::is_idle(&store, &steps).await?))
            });
        }
    }

    fn chore<Work>(&self, chore: Chore, work: impl FnOnce(store::Store) -> Work)
    where
        Work: Future<Output = store::Result<Report>> + Send + 'static,
    {
        let work = work(self.shared.store.clone());
        self.spawn(|_| async move { Event::Chore(work.await, chore) });
    }

    fn renaming_machines(&self) -> Vec<Arc<Machine>> {
        let lanes = self.lanes.all.iter().filter(|lane| lane.served && !lane.route.step.renamed_from.is_empty());
        let mut machines: Vec<_> = lanes.map(|lane| lane.route.machine.clone()).collect();
        machines.dedup_by(|a, b| Arc::ptr_eq(a, b));
        machines
    }

    pub fn on_chore(&mut self, chore: Chore, report: store::Result<Report>) {
        let (duty, doing) = match chore {
            Chore::Audit => (&mut self.chores.audit, "check its claims"),
            Chore::Wake => (&mut self.chores.wake, "wake waiting items"),
            Chore::Tidy => (&mut self.chores.tidy, "tidy up"),
            Chore::Idle => (&mut self.chores.idle, "see whether work is left"),
        };
        duty.busy = false;
        duty.hold_until(self.now + if report.is_ok() { GAP } else { GAP_AFTER_ERROR });
        match report {
            Err(error) => {
                duty.ask(self.now);
                self.trouble(doing, &error);
            }
            Ok(Report::Audited { lost, pauses }) => self.on_audited(&lost, &pauses),
            Ok(Report::Woke { woken, again_in }) => {
                if let Some(wait) = again_in {
                    duty.ask(self.now + wait.min(WAKE_EVERY));
                }
                if woken > 0 {
                    self.claim_soon();
                }
            }
            Ok(Report::Idle(true)) if self.claims.is_empty() => self.stop_in(Duration::ZERO),
            Ok(Report::Idle(_) | Report::Tidied) => {}
        }
    }

    fn on_audited(&mut self, lost: &[Fenced], pauses: &[Pause]) {
        self.chores.knows_pauses = true;
        for lane in &mut self.lanes.all {
            lane.paused = pauses.iter().any(|pause| pause.covers(&lane.route.machine.name, &lane.route.step.name));
        }
        for row in lost {
            // Another fence by now means that this worker's own settle moved it.
            if self.claims.get(&row.id).is_some_and(|claim| claim.subject.row == *row) {
                self.tell(row.id, life::Event::Fenced);
            }
        }
    }
}

/// Old workers go on putting items into a renamed state until the deploy is over.
async fn tidy(store: &store::Store, machines: Vec<Arc<Machine>>) -> store::Result<()> {
    for machine in machines {
        while store::states_rename(store, &machine).await? > 0 {}
    }
    store::tallies_fold(store).await?;
    store::leftovers_delete(store).await
}
