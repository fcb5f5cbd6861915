//! The brake on a loop that goes round very quickly, and would fill the history if it never ends.
//!
//! Each lap adds to a debt that runs down with the clock. Past a limit, the item waits it off.

use std::time::Duration;

use super::lanes::Route;

const DEBT_MAX_SECONDS: f64 = 500.0;
const LAP_SECONDS: f64 = 0.5;
/// A lap that changes the env is getting somewhere, as one that reads page after page.
const PRODUCTIVE_LAP_SECONDS: f64 = 0.05;

pub(super) fn lap_cost(route: &Route, changes_env: bool) -> f64 {
    match changes_env {
        // Its machine sets the pace.
        _ if route.step.rate.is_some() => 0.0,
        true => PRODUCTIVE_LAP_SECONDS,
        false => LAP_SECONDS,
    }
}

/// How long an item with this debt in seconds must wait, if at all.
pub(super) fn delay_for(debt: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(debt - DEBT_MAX_SECONDS).ok()
}
