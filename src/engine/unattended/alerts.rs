//! Decides when there is something to tell. News is trouble of a kind, at a place and with a cause,
//! that the last message did not have: so 10,000 like failures are one message, however slowly they
//! come.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use url::Url;

use super::{Channel, Message, channel::PATIENCE};
use crate::engine::{
    site::Site,
    step::causes,
    store::{self, AlertOutcome, Store, Trouble},
};

const LOOK_EVERY: Duration = Duration::from_secs(10);
pub(super) const RESEND_AFTER: Duration = Duration::from_secs(60);
/// Past this many causes at one step, each item seems to have its own, and news gathers for longer.
const PROMPT_CAUSES_MAX: usize = 10;
const LONG_GATHER_FACTOR: u32 = 60;

/// Where browsers reach the console, if the settings say.
fn console(site: &Site) -> Option<Url> {
    #[derive(Deserialize)]
    struct Web {
        url: Option<Url>,
    }
    site.settings().section::<Web>("web").ok()?.url
}

pub(super) async fn look(
    site: &Site,
    store: &Store,
    channel: &Channel,
    is_last: bool,
) -> Result<Duration> {
    let settings = &site.settings().alerts;
    let every = LOOK_EVERY.min(settings.gather / 2).max(Duration::from_millis(100));
    let Some(turn) = store::alert_turn_take(store, &channel.name(), 2 * PATIENCE, is_last).await?
    else {
        return Ok(every);
    };
    let mut troubles = store::troubles(store, settings.long_wait).await?;
    troubles.retain(|trouble| {
        // Where reviewers have a channel of their own, the others need not hear of their work.
        let is_for_others = trouble.kind == "reached"
            && channel.machine.is_none()
            && settings.machines.contains_key(&trouble.machine);
        channel.hears_of(&trouble.machine) && !is_for_others
    });
    let open: Vec<String> = troubles.iter().map(Trouble::identity).collect();
    // Trouble that has cleared is forgotten, so that its return is news.
    let told: Vec<String> =
        turn.told.into_iter().filter(|identity| open.contains(identity)).collect();
    let has_news = told.len() < open.len();
    let is_prompt = |trouble: &Trouble| {
        let place = trouble.place_identity();
        !told.contains(&trouble.identity())
            && told.iter().filter(|one| one.starts_with(&place)).count() < PROMPT_CAUSES_MAX
    };
    let gather =
        settings.gather * if troubles.iter().any(is_prompt) { 1 } else { LONG_GATHER_FACTOR };
    let is_older =
        |age: Option<f64>, limit: Duration| age.is_some_and(|age| age >= limit.as_secs_f64());
    let is_due = match has_news {
        true => is_last || is_older(turn.news_age, gather),
        false => !open.is_empty() && is_older(turn.told_age, settings.remind),
    };
    let mut outcome = AlertOutcome { told, has_news, sent: None, again_in: every };
    let mut result = Ok(every);
    if is_due {
        let message =
            Message::of(&site.database().label(), console(site).as_ref(), &troubles, &outcome.told);
        match channel.send(&message).await {
            Ok(()) => {
                outcome = AlertOutcome {
                    told: open,
                    has_news: false,
                    sent: Some(Ok(())),
                    again_in: every,
                }
            }
            Err(error) => {
                outcome.sent = Some(Err(store::storable(&causes(&error), 1000)));
                outcome.again_in = RESEND_AFTER.min(settings.gather);
                result = Err(error);
            }
        }
    }
    store::alert_turn_end(store, &channel.name(), outcome).await?;
    result
}
