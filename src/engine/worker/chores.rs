//! What a session does beside its steps: audit its claims, end waits, and notice that it is idle.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    claims::Claims,
    tasks::{Event, Tasks},
    timer::Timer,
};
use crate::engine::{
    machine::Machine,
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
    tasks: Arc<Tasks>,
    audit: Timer,
    wake: Timer,
    tidy: Timer,
    idle: Timer,
    /// When a wake last ended a wait.
    woke_at: Option<Instant>,
    audits_all: bool,
    until_idle: Option<Duration>,
}

impl Chores {
    pub fn new(tasks: Arc<Tasks>, until_idle: Option<Duration>, now: Instant) -> Self {
        Self {
            tasks,
            audit: Timer::due_at(now),
            wake: Timer::due_at(now),
            tidy: Timer::due_at(now + TIDY_EVERY),
            idle: Timer::due_at(now + NEVER),
            woke_at: None,
            audits_all: false,
            until_idle,
        }
    }

    pub fn next_time(&self) -> Option<Instant> {
        let idle = self.until_idle.and(self.idle.next());
        [self.audit.next(), self.wake.next(), self.tidy.next(), idle].into_iter().flatten().min()
    }

    fn is_waking(&self, now: Instant) -> bool {
        self.woke_at.is_some_and(|time| now - time < GAP)
    }

    pub fn wake_at(&mut self, time: Instant) {
        self.wake.ask(time);
    }

    /// The worker is empty, and has found nothing to claim.
    pub fn suspect_idleness(&mut self, now: Instant) {
        if self.until_idle.is_some() {
            self.idle.ask(now);
        }
    }

    pub fn on_notice(&mut self, notice: Notice, now: Instant) {
        // The claim goes first. While it wakes one item after another, the notices are its own.
        let delay = if self.is_waking(now) { GAP } else { GAP / 5 };
        self.wake.ask(now + delay);
        if notice == Notice::Audit {
            self.audits_all = true;
            self.audit.ask(now);
        }
    }

    pub fn begin(&mut self, claims: &Claims, now: Instant) {
        if self.audit.begin(now, AUDIT_EVERY) {
            let age_min =
                if std::mem::take(&mut self.audits_all) { Duration::ZERO } else { AUDIT_AGE_MIN };
            let rows = claims.rows_of_age(age_min, now);
            self.spawn(Chore::Audit, |store| async move {
                let lost = store::claims_lost(&store, &rows).await?;
                Ok(Report::Audited { lost, pauses: store.pauses().await? })
            });
        }
        if self.wake.begin(now, WAKE_EVERY) {
            self.spawn(Chore::Wake, |store| async move {
                let (woken, again_in) = store::wake(&store).await?;
                Ok(Report::Woke { woken, again_in })
            });
        }
        if self.tidy.begin(now, TIDY_EVERY) {
            let machines = claims.lanes.renaming_machines();
            let services = self.tasks.services.clone();
            self.spawn(Chore::Tidy, |store| async move {
                services.residents.thin_out().await;
                services.residents.resume_mended(&store).await?;
                tidy(&store, machines).await?;
                Ok(Report::Tidied)
            });
        }
        if let Some(horizon) = self.until_idle
            && self.idle.begin(now, NEVER)
        {
            let machines = claims.lanes.renaming_machines();
            let (_, steps) = claims.lanes.served();
            self.spawn(Chore::Idle, |store| async move {
                tidy(&store, machines).await?;
                let (_, again_in) = store::wake(&store).await?;
                let is_awake = again_in.is_none_or(|wait| wait > GAP_AFTER_ERROR);
                Ok(Report::Idle(is_awake && store::is_idle(&store, &steps, horizon).await?))
            });
        }
    }

    fn spawn<Work>(&self, chore: Chore, work: impl FnOnce(store::Store) -> Work)
    where
        Work: Future<Output = store::Result<Report>> + Send + 'static,
    {
        let work = work(self.tasks.store.clone());
        self.tasks.spawn(|_| async move { Event::Chore(chore, work.await) });
    }

    /// Sets when the chore is next done. Returns its report, unless it failed.
    pub fn end(
        &mut self,
        chore: Chore,
        report: store::Result<Report>,
        now: Instant,
    ) -> Option<Report> {
        if matches!(report, Ok(Report::Woke { woken: 1.., .. })) {
            self.woke_at = Some(now);
            self.idle.hold_until(now + GAP);
        }
        // Each item of a group waits for a wake, so a gap would set the pace of them all.
        let is_waking = matches!(chore, Chore::Wake) && self.is_waking(now);
        let (timer, doing) = match chore {
            Chore::Audit => (&mut self.audit, "check its claims"),
            Chore::Wake => (&mut self.wake, "wake waiting items"),
            Chore::Tidy => (&mut self.tidy, "tidy up"),
            Chore::Idle => (&mut self.idle, "see whether work is left"),
        };
        timer.is_busy = false;
        timer.hold_until(match report {
            Err(_) => now + GAP_AFTER_ERROR,
            Ok(_) if is_waking => now,
            Ok(_) => now + GAP,
        });
        match &report {
            Err(error) => {
                timer.ask(now);
                self.tasks.trouble(doing, error);
            }
            Ok(Report::Woke { again_in: Some(wait), .. }) => timer.ask(now + WAKE_EVERY.min(*wait)),
            Ok(_) => {}
        }
        report.ok()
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
