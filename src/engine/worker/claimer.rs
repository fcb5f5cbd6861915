//! Looks for work, and claims it.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    claims::Claims,
    lanes::{AHEAD, Lane, Lanes},
    plan::plan,
    runner::Room,
    suspects::Suspects,
    tasks::{Event, Tasks},
    timer::Timer,
};
use crate::engine::store::{self, Assignment, Claimed, Head, Want};

/// After a wake-up the worker looks again soon, for the work of producers that kept quiet.
const POLL_MIN: Duration = Duration::from_millis(10);
const POLL_MAX: Duration = Duration::from_millis(500);
const SKIP_LOCKED_LANE: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Claimer {
    tasks: Arc<Tasks>,
    timer: Timer,
    gate: Gate,
    assignment: Option<Assignment>,
    poll: Duration,
    looked_at: Instant,
    /// From the last look. While every claim comes back full, they are used again for a moment.
    heads: Vec<(usize, Head)>,
    /// Where work last arrived at an empty worker.
    first_lane: Option<usize>,
    is_guessing: bool,
    /// When to look next for rows that run under this worker's name without its knowing.
    sweep_at: Instant,
    suspects: Suspects,
}

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    /// Until the pauses are known, a claim could be kept into a paused step.
    Starting,
    Open,
    Closed,
}

pub(super) struct ClaimReply {
    lane: usize,
    wanted: usize,
    rows: store::Result<Vec<Claimed>>,
}

impl Claimer {
    pub fn new(tasks: Arc<Tasks>, now: Instant) -> Self {
        Self {
            tasks,
            timer: Timer::due_at(now),
            gate: Gate::Starting,
            assignment: None,
            poll: POLL_MIN,
            looked_at: now,
            heads: Vec::new(),
            first_lane: None,
            is_guessing: false,
            sweep_at: now + SWEEP_EVERY,
            suspects: Suspects::new(now),
        }
    }

    pub fn open(&mut self) {
        if self.gate == Gate::Starting {
            self.gate = Gate::Open;
        }
    }

    /// For lanes that are new.
    pub fn await_pauses(&mut self, now: Instant) {
        if self.gate == Gate::Open {
            self.gate = Gate::Starting;
        }
        self.look_afresh(now);
    }

    pub fn close(&mut self) {
        self.gate = Gate::Closed;
    }

    pub fn limit_to(&mut self, assignment: Option<Assignment>) {
        self.assignment = assignment;
    }

    pub fn is_busy(&self) -> bool {
        self.timer.is_busy
    }

    /// Whether a claim may be kept for its next step.
    pub fn lets_keep(&self) -> bool {
        self.gate == Gate::Open && self.suspects.admit_other_work()
    }

    pub fn look_at(&mut self, time: Instant) {
        self.timer.ask(time);
    }

    /// Now, and often for a while.
    pub fn look_soon(&mut self, now: Instant) {
        self.poll = POLL_MIN;
        self.timer.ask(now);
    }

    /// Now, without relying on the last look.
    pub fn look_afresh(&mut self, now: Instant) {
        self.heads.clear();
        self.timer.ask(now);
    }

    /// An idle worker that is woken tries the last lane first, which saves a look's round trip.
    pub fn guess(&mut self, claims: &Claims) {
        let is_idle = claims.is_empty()
            && claims.lanes.shares.iter().all(|share| share.waiting_priority.is_none());
        let may_claim = self.gate == Gate::Open && !self.timer.is_busy;
        if is_idle
            && may_claim
            && let Some(lane) = self.first_lane.filter(|lane| claims.lanes.all[*lane].served)
        {
            self.is_guessing = true;
            self.send(
                vec![(lane, Want { count: 1, alone: false, least_priority: 0 })],
                &claims.lanes,
            );
        }
    }

    /// What is left of `room` while the worker is being emptied for a suspect.
    fn usable(&self, room: Room, claims: &Claims) -> Room {
        if self.suspects.admit_other_work() || claims.is_empty() {
            room
        } else {
            Room { load: 0, ..room }
        }
    }

    /// A full worker still looks now and then, to learn whether to keep its claims.
    pub fn next_time(&self, claims: &Claims, room: Room) -> Option<Instant> {
        if self.gate != Gate::Open {
            return None;
        }
        let time = self.timer.next()?;
        Some(if self.usable(room, claims).load > 0 {
            time
        } else {
            time.max(self.looked_at + AHEAD)
        })
    }

    pub fn begin(&mut self, claims: &Claims, room: Room, now: Instant) {
        if self.next_time(claims, room).is_none_or(|time| time > now) {
            return;
        }
        self.timer.begin(now, self.poll);
        self.poll = (self.poll * 2).min(POLL_MAX);
        if now - self.looked_at < AHEAD && !self.heads.is_empty() {
            self.timer.is_busy = false;
            self.send(plan(&claims.lanes, &self.heads, self.usable(room, claims)), &claims.lanes);
        } else {
            self.peek(claims, now);
        }
    }

    fn peek(&mut self, claims: &Claims, now: Instant) {
        self.looked_at = now;
        // Only here is no claim under way, so that every row of ours is known.
        let mut held = None;
        if now >= self.sweep_at {
            self.sweep_at = now + SWEEP_EVERY;
            held = Some(claims.ids());
        }
        let (lanes, steps) = claims.lanes.served();
        let is_empty = claims.is_empty();
        let assignment = self.assignment.clone();
        self.tasks.spawn(|tasks| async move {
            let look = async {
                if let Some(held) = held {
                    store::strays_hand_back(&tasks.store, tasks.worker, &held).await?;
                }
                let heads =
                    store::peek(&tasks.store, tasks.worker, is_empty, &steps, assignment.as_ref())
                        .await?;
                let lane_of =
                    |head: &Head| lanes.get(usize::try_from(head.ordinal - 1).ok()?).copied();
                Ok(heads.into_iter().filter_map(|head| Some((lane_of(&head)?, head))).collect())
            };
            Event::Peeked(look.await)
        });
    }

    pub fn on_peeked(
        &mut self,
        heads: store::Result<Vec<(usize, Head)>>,
        claims: &mut Claims,
        room: Room,
        now: Instant,
    ) {
        self.timer.is_busy = false;
        self.heads.clear();
        let heads = match heads {
            Ok(heads) => heads,
            Err(error) => return self.fail(&error, now),
        };
        let mut open = Vec::new();
        let mut suspect = None;
        let is_wanted = |lane: usize| claims.lanes.all[lane].served && !claims.lanes.is_full(lane);
        for (lane, head) in heads.into_iter().filter(|(lane, _)| is_wanted(*lane)) {
            match opens_at(&claims.lanes.all[lane], &head, now) {
                Some(time) if time > now => self.timer.ask(time),
                _ if head.alone => suspect = suspect.or(Some(lane)),
                _ => open.push((lane, head)),
            }
        }
        claims.lanes.note_waiting(&open);
        if self.gate == Gate::Open {
            let is_suspects_turn =
                self.suspects.take_turn(suspect.is_some(), claims.is_empty(), now);
            let wants = match suspect {
                Some(lane) if is_suspects_turn => {
                    vec![(lane, Want { count: 1, alone: true, least_priority: i32::MIN })]
                }
                _ => plan(&claims.lanes, &open, self.usable(room, claims)),
            };
            self.send(wants, &claims.lanes);
        }
        if suspect.is_none()
            && open.iter().all(|(lane, _)| !claims.lanes.all[*lane].route.is_limited())
        {
            self.heads = open;
        }
    }

    fn send(&mut self, wants: Vec<(usize, Want)>, lanes: &Lanes) {
        if wants.is_empty() {
            return;
        }
        self.timer.is_busy = true;
        let routes: Vec<_> = wants.iter().map(|(lane, _)| lanes.all[*lane].route.clone()).collect();
        let assignment = self.assignment.clone();
        self.tasks.spawn(|tasks| async move {
            let mut replies = Vec::new();
            for ((lane, want), route) in wants.into_iter().zip(routes) {
                let rows = store::claim(
                    &tasks.store,
                    tasks.worker,
                    route.source(),
                    want,
                    assignment.as_ref(),
                )
                .await;
                replies.push(ClaimReply { lane, wanted: want.count, rows });
            }
            Event::Claimed(replies)
        });
    }

    pub fn on_claimed(&mut self, replies: Vec<ClaimReply>, claims: &mut Claims, now: Instant) {
        self.timer.is_busy = false;
        self.look_soon(now);
        let was_guess = std::mem::take(&mut self.is_guessing);
        for ClaimReply { lane, wanted, rows } in replies {
            let mut rows = match rows {
                Ok(rows) => rows,
                Err(error) => {
                    self.fail(&error, now);
                    Vec::new()
                }
            };
            let share = claims.lanes.share_of(lane);
            share.served_at = Some(now);
            if rows.len() < wanted {
                share.waiting_priority = None;
                self.heads.clear();
            }
            // Another worker may just have been quicker, so the first miss costs only a moment.
            let skip_until = &mut claims.lanes.all[lane].skip_until;
            let skip = if skip_until.is_some() { SKIP_LOCKED_LANE } else { POLL_MIN / 2 };
            *skip_until = (rows.is_empty() && !was_guess).then(|| now + skip);
            if was_guess && rows.is_empty() {
                self.first_lane = None;
            }
            if claims.is_empty() && !rows.is_empty() && !claims.lanes.all[lane].route.is_limited() {
                self.first_lane = Some(lane);
            }
            rows.sort_by_key(|row| (Reverse(row.priority), row.id));
            for row in rows {
                claims.admit(lane, row, now);
            }
        }
    }

    fn fail(&mut self, error: &store::Error, now: Instant) {
        self.tasks.trouble("claim", error);
        // The claim may have committed although its reply was lost.
        self.sweep_at = now;
        self.timer.hold_until(now + SKIP_LOCKED_LANE);
    }
}

/// When it is next worth claiming from `lane`, if a rate or a miss holds that off.
fn opens_at(lane: &Lane, head: &Head, now: Instant) -> Option<Instant> {
    let wait = head.opens_in.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    // A longer wait may be from before the rate was raised, and a claim tells the database of that.
    let wait = wait.filter(|wait| Some(*wait) <= lane.route.longest_turn());
    wait.map(|wait| now + wait.min(POLL_MAX)).max(lane.skip_until)
}
