//! One life of a worker: a loop that never waits for the database.
//!
//! Every query and step is a task that reports back with an [`Event`]. The loop hands it to the
//! part that it is for. Each part keeps its own state, and they share only the [`Claims`].

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Orders, Stop, Worker,
    chores::{Chore, Chores, Report},
    claimer::Claimer,
    claims::Claims,
    heartbeat::Heartbeat,
    lanes::Lanes,
    life,
    meter::Meter,
    runner::Runner,
    settler::Settler,
    tasks::{Event, Tasks},
};
use crate::engine::{site::Site, step::cache::FileCache, store};

/// How long halted steps and their last settle get, before the worker leaves without them.
const WIND_DOWN: Duration = Duration::from_secs(6);
/// A longer one could overflow the clock.
const GRACE_MAX: Duration = Duration::from_secs(366 * 86_400);

pub(super) enum End {
    Stopped,
    Lost(String),
}

pub(super) struct Session {
    tasks: Arc<Tasks>,
    claims: Claims,
    claimer: Claimer,
    runner: Runner,
    settler: Settler,
    chores: Chores,
    /// When running steps are halted, once the worker is stopping.
    halt_at: Option<Instant>,
    has_halted: bool,
    grace: Duration,
    /// Until then, no other worker may take this one for dead.
    safe_until: Instant,
    /// Why its claims may be someone else's by now.
    lost: Option<String>,
}

impl Session {
    pub async fn run(
        worker: &Worker,
        mut heartbeat: Heartbeat,
        cache: FileCache,
        meter: Arc<Meter>,
    ) -> End {
        let mut session = Self::new(worker, &heartbeat, cache, meter);
        let _queries = session.tasks.guard();
        let mut orders = worker.control.0.subscribe();
        let mut reloads = worker.site.subscribe();
        session.follow(&worker.site.latest(), &orders.borrow_and_update());
        let mut events = Vec::new();
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        while let Some(next) = session.advance(Instant::now()) {
            if timer.is_elapsed() || next < timer.deadline() {
                timer.as_mut().reset(next);
            }
            tokio::select! {
                _ = heartbeat.events.recv_many(&mut events, 1024) => {}
                Ok(()) = orders.changed() => session.obey(&orders.borrow_and_update()),
                Ok(()) = reloads.changed() => session.follow(&worker.site.latest(), &orders.borrow()),
                () = &mut timer => {}
            }
            let now = Instant::now();
            for event in events.drain(..) {
                session.on(event, now);
            }
        }
        match session.lost {
            Some(cause) => End::Lost(cause),
            None => {
                tokio::join!(heartbeat.leave(), session.tasks.services.residents.close());
                End::Stopped
            }
        }
    }

    fn new(worker: &Worker, heartbeat: &Heartbeat, cache: FileCache, meter: Arc<Meter>) -> Self {
        let tasks = Arc::new(Tasks::new(worker, heartbeat, cache));
        let concurrency = worker.concurrency.get().into();
        let now = Instant::now();
        Self {
            claims: Claims::new(Lanes::new(meter, concurrency, heartbeat.is_utf8)),
            claimer: Claimer::new(tasks.clone(), now),
            runner: Runner::new(tasks.clone(), concurrency, now),
            settler: Settler::new(tasks.clone()),
            chores: Chores::new(tasks.clone(), worker.until_idle, now),
            tasks,
            halt_at: None,
            has_halted: false,
            grace: worker.site.settings().worker.grace.min(GRACE_MAX),
            safe_until: heartbeat.safe_until,
            lost: None,
        }
    }

    /// Steps that are running end by the file that they began with.
    fn follow(&mut self, site: &Site, orders: &Orders) {
        let now = Instant::now();
        self.claims.lanes.follow(site);
        self.claimer.await_pauses(now);
        self.chores.on_notice(store::Notice::Audit, now);
        self.obey(orders);
    }

    fn obey(&mut self, orders: &Orders) {
        for lane in &mut self.claims.lanes.all {
            lane.served = lane.is_open && orders.serves(&lane.route.machine.name);
        }
        self.claimer.limit_to(orders.assignment.clone());
        self.claimer.look_soon(Instant::now());
        match orders.stop {
            Some(Stop::Gently) => self.stop_in(self.grace),
            Some(Stop::Now) => self.stop_in(Duration::ZERO),
            None => {}
        }
    }

    fn stop_in(&mut self, grace: Duration) {
        let time = Instant::now() + grace;
        let steps = self.runner.executing();
        if self.halt_at.is_none() && steps > 0 && !grace.is_zero() {
            tracing::info!(
                steps,
                "stopping; running steps get {}",
                humantime::format_duration(grace)
            );
        }
        self.halt_at = Some(self.halt_at.map_or(time, |earlier| earlier.min(time)));
        self.claimer.close();
        self.runner.close();
    }

    fn on(&mut self, event: Event, now: Instant) {
        match event {
            Event::Notice(notice) => {
                self.claimer.guess(&self.claims);
                self.claimer.look_soon(now);
                self.chores.on_notice(notice, now);
            }
            Event::Renewed(time) => self.safe_until = time,
            Event::Lost(cause) => self.lose(cause),
            Event::Peeked(heads) => {
                if self.claims.is_empty() && heads.as_ref().is_ok_and(Vec::is_empty) {
                    self.chores.suspect_idleness(now);
                    self.tasks.health.idled.notify_one();
                }
                let room = self.runner.room(&self.claims, now);
                self.claimer.on_peeked(heads, &mut self.claims, room, now);
            }
            Event::Claimed(replies) => self.claimer.on_claimed(replies, &mut self.claims, now),
            Event::Finished(finished) => {
                self.runner.on_finished(finished, &mut self.claims, self.claimer.lets_keep(), now);
            }
            Event::Parked(lane, is_parked) => {
                self.claims.lanes.park(lane, is_parked);
                self.claimer.look_afresh(now);
            }
            Event::Settled(fates, trouble) => {
                self.settler.on_settled(fates, trouble, &mut self.claims, now)
            }
            Event::Chore(chore, report) => self.on_chore(chore, report, now),
        }
    }

    fn on_chore(&mut self, chore: Chore, report: store::Result<Report>, now: Instant) {
        match self.chores.end(chore, report, now) {
            Some(Report::Audited { lost, pauses }) => {
                self.claims.lanes.heed(&pauses);
                self.claims.give_up(&lost, now);
                self.claimer.open();
            }
            Some(Report::Woke { woken: 1.., .. }) => {
                self.claimer.guess(&self.claims);
                self.claimer.look_soon(now);
            }
            Some(Report::Idle(true)) if self.claims.is_empty() => self.stop_in(Duration::ZERO),
            _ => {}
        }
    }

    fn lose(&mut self, cause: String) {
        if self.lost.is_none() {
            self.lost = Some(cause);
            self.stop_in(Duration::ZERO);
            self.claims.tell_all(life::Event::Fenced, Instant::now());
        }
    }

    /// Does all that is due, and says when more will be. `None` once the session is over.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        self.tasks.health.turned(now);
        if now >= self.safe_until {
            self.lose("the lease ran out".into());
        }
        let is_overdue = self.halt_at.is_some_and(|time| now >= time + WIND_DOWN);
        let ending = self.halt_at.map(|time| if time > now { time } else { time + WIND_DOWN });
        if self.lost.is_some() {
            return ending.filter(|_| self.runner.executing() > 0 && !is_overdue);
        }
        if !self.has_halted && self.halt_at.is_some_and(|time| now >= time) {
            self.has_halted = true;
            self.claims.tell_all(life::Event::Stop, now);
        }
        self.runner.start_queued(&mut self.claims, now);
        self.settler.send(&mut self.claims, now);

        let news = self.claims.take_news();
        if news.has_moved_items {
            self.chores.wake_at(now);
        }
        if news.has_freed_room {
            self.claimer.look_at(now);
        }
        self.chores.begin(&self.claims, now);
        let room = self.runner.room(&self.claims, now);
        self.claimer.begin(&self.claims, room, now);

        let is_empty = self.claims.is_empty() && !self.claimer.is_busy();
        if self.halt_at.is_some() && (is_overdue || is_empty) {
            return None;
        }
        let times = [
            ending,
            self.runner.next_time(&mut self.claims),
            self.settler.next_time(),
            self.claimer.next_time(&self.claims, room),
            self.chores.next_time(),
        ];
        Some(times.into_iter().flatten().fold(self.safe_until, Instant::min))
    }
}
