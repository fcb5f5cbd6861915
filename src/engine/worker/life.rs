//! The life of one claim, from the moment a worker takes an item until it lets go.
//!
//! ```text
//! queued ─start→ [ running ─stop→ stopping ] ─finish→ settling ─settled→ released
//!    ↑                └─fenced→ abandoned ─finish→ released  │
//!    └──────────────────────────kept─────────────────────────┘
//! ```

use statig::prelude::*;

/// What can happen to a claim.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    /// A slot is free.
    Start,
    /// It has waited too long for a slot, or may no longer start.
    HandBack,
    /// The step has returned, timed out or been halted.
    Finish,
    /// The worker is shutting down, and the grace period is over.
    Stop,
    /// The row is no longer ours.
    Fenced,
    /// The row was locked, so the settle must be sent again.
    Busy,
    /// The transition is committed and the row is still ours.
    Kept,
    /// The settle is over and the row is not ours.
    Settled,
}

/// What the worker must do about an event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reaction {
    Run,
    Halt,
    Settle,
    Queue,
    Release,
}

#[derive(Default)]
struct Rules;

fn go(context: &mut Option<Reaction>, reaction: Reaction, to: State) -> Outcome<State> {
    *context = Some(reaction);
    Transition(to)
}

#[state_machine(initial = "State::queued()", state(derive(Debug, PartialEq)))]
impl Rules {
    #[state]
    fn queued(context: &mut Option<Reaction>, event: &Event) -> Outcome<State> {
        match event {
            Event::Start => go(context, Reaction::Run, State::running()),
            Event::HandBack | Event::Stop => go(context, Reaction::Settle, State::settling()),
            Event::Fenced => go(context, Reaction::Release, State::released()),
            _ => Handled,
        }
    }

    #[superstate]
    fn executing(context: &mut Option<Reaction>, event: &Event) -> Outcome<State> {
        match event {
            Event::Finish => go(context, Reaction::Settle, State::settling()),
            Event::Fenced => go(context, Reaction::Halt, State::abandoned()),
            _ => Handled,
        }
    }

    #[state(superstate = "executing")]
    fn running(context: &mut Option<Reaction>, event: &Event) -> Outcome<State> {
        match event {
            Event::Stop => go(context, Reaction::Halt, State::stopping()),
            _ => Super,
        }
    }

    #[state(superstate = "executing")]
    fn stopping() -> Outcome<State> {
        Super
    }

    #[state(superstate = "executing")]
    fn abandoned(context: &mut Option<Reaction>, event: &Event) -> Outcome<State> {
        match event {
            Event::Finish => go(context, Reaction::Release, State::released()),
            Event::Fenced => Handled,
            _ => Super,
        }
    }

    // Our own settle raises the fence, so only its reply can tell whether the row was taken.
    #[state]
    fn settling(context: &mut Option<Reaction>, event: &Event) -> Outcome<State> {
        match event {
            Event::Busy => go(context, Reaction::Settle, State::settling()),
            Event::Kept => go(context, Reaction::Queue, State::queued()),
            Event::Settled => go(context, Reaction::Release, State::released()),
            _ => Handled,
        }
    }

    #[state]
    fn released() -> Outcome<State> {
        Handled
    }
}

/// Where one claim is in its life. It starts queued.
pub struct Life(StateMachine<Rules>);

impl Life {
    pub fn new() -> Self {
        Self(Rules.state_machine())
    }

    pub fn on(&mut self, event: Event) -> Option<Reaction> {
        let mut reaction = None;
        self.0.handle_with_context(&event, &mut reaction);
        reaction
    }

    pub fn is_queued(&self) -> bool {
        *self.0.state() == State::queued()
    }

    pub fn is_abandoned(&self) -> bool {
        *self.0.state() == State::abandoned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::Event::*;
    use super::Reaction::*;
    use super::*;

    fn events() -> impl Strategy<Value = Vec<Event>> {
        prop::collection::vec(
            select(vec![Start, HandBack, Finish, Stop, Fenced, Busy, Kept, Settled]),
            0..40,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_step_runs_once_per_commit_and_never_settles_once_fenced(events in events()) {
            let mut life = Life::new();
            let mut executing = false;
            let mut may_run = true;
            let mut fenced = false;
            let mut released = false;
            for event in events {
                fenced |= event == Fenced && (executing || may_run);
                executing &= event != Finish;
                let Some(reaction) = life.on(event) else { continue };
                prop_assert!(!released, "{reaction:?} after the release");
                match reaction {
                    Run => {
                        prop_assert!(may_run && !fenced);
                        executing = true;
                        may_run = false;
                    }
                    Halt => prop_assert!(executing),
                    Settle => {
                        prop_assert!(!executing && !fenced);
                        may_run = false;
                    }
                    Queue => {
                        prop_assert_eq!(event, Kept);
                        may_run = true;
                    }
                    Release => {
                        prop_assert!(!executing);
                        released = true;
                    }
                }
            }
        }

        #[test]
        fn a_shutdown_releases_the_claim_from_anywhere(events in events()) {
            let mut life = Life::new();
            let all = events.into_iter().chain([Stop, Finish, Settled]);
            prop_assert_eq!(all.filter(|event| life.on(*event) == Some(Release)).count(), 1);
        }
    }
}
