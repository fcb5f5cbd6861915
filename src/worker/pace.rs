//! The brake on a loop that goes round very quickly, and would fill the history if it never ends.
//!
//! Each lap adds to a debt that runs down with the clock. Past a limit, the item waits it off.

use std::time::Duration;

use super::{lanes::Route, session::Session, verdict::Verdict};
use crate::machine::life::Event;

const DEBT_MAX_SECONDS: f64 = 500.0;
const LAP_SECONDS: f64 = 0.5;
/// A lap that changes the env is getting somewhere, as one that reads page after page.
const PRODUCTIVE_LAP_SECONDS: f64 = 0.05;
const LOG_GAP: Duration = Duration::from_secs(600);

pub(super) fn lap_cost(route: &Route, changes_env: bool) -> f64 {
    match changes_env {
        // Its machine sets the pace.
        _ if route.step.rate.is_some() => 0.0,
        true => PRODUCTIVE_LAP_SECONDS,
        false => LAP_SECONDS,
    }
}

impl Session {
    /// Hands a new claim back to wait, if its `debt` in seconds is past the limit.
    pub fn slow_if_looping(&mut self, id: i64, debt: f64) {
        let Ok(delay) = Duration::try_from_secs_f64(debt - DEBT_MAX_SECONDS) else { return };
        let Some(claim) = self.claims.get_mut(&id) else { return };
        claim.verdict = Some(Verdict::slowed(claim.subject.row, delay));
        if self.loop_logged_at.is_none_or(|time| self.now - time >= LOG_GAP) {
            self.loop_logged_at = Some(self.now);
            let machine = &self.lanes.all[claim.lane].route.machine.name;
            tracing::warn!(machine, key = claim.subject.identity.key, "it loops very quickly, and is slowed");
        }
        self.tell(id, Event::HandBack);
    }
}
