//! Decides when there is something to tell. News is trouble of a kind, at a place and with a cause,
//! that the last message did not have: so 10,000 like failures are one message, however slowly they
//! come.

use std::time::Duration;

use anyhow::Result;

use super::{Channel, Message, channel::PATIENCE};
use crate::engine::{
    settings::WebAddress,
    site::Site,
    step::causes,
    store::{self, AlertOutcome, Store, Trouble},
};

const LOOK_EVERY: Duration = Duration::from_secs(10);
pub(super) const RESEND_AFTER: Duration = Duration::from_secs(60);
/// Past this many causes at one step, each item seems to have its own, and news gathers for longer.
const PROMPT_CAUSES_MAX: usize = 10;
const LONG_GATHER_FACTOR: u32 = 60;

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
    let mut told = turn.told;
    let own_channels = Channel::all(site.settings());
    troubles.retain(|trouble| {
        // Where reviewers have a channel of their own, the others need not hear of their work.
        let is_its_own = |other: &Channel| other.machine.as_ref() == Some(&trouble.machine);
        let is_for_others = trouble.is_arrival()
            && channel.machine.is_none()
            && own_channels.iter().any(is_its_own);
        channel.hears_of(&trouble.machine) && !is_for_others
    });
    // That the latest arrival has left is no news.
    for arrival in troubles.iter_mut().filter(|trouble| trouble.is_arrival()) {
        let place = arrival.place_identity();
        let latest_told = told.iter().filter_map(|one| one.strip_prefix(&place)).max();
        arrival.cause = latest_told.unwrap_or_default().max(&arrival.cause).into();
    }
    let open: Vec<String> = troubles.iter().map(Trouble::identity).collect();
    // Trouble that has cleared is forgotten, so that its return is news.
    let busy_places = troubles.iter().filter(|trouble| trouble.is_arrival());
    let busy_places: Vec<String> = busy_places.map(Trouble::place_identity).collect();
    told.retain(|one| open.contains(one) || busy_places.iter().any(|place| one.starts_with(place)));
    let has_news = open.iter().any(|identity| !told.contains(identity));
    let is_prompt = |trouble: &Trouble| {
        let place = trouble.place_identity();
        let most = if trouble.is_arrival() { 1 } else { PROMPT_CAUSES_MAX };
        !told.contains(&trouble.identity())
            && told.iter().filter(|one| one.starts_with(&place)).count() < most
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
        let console = WebAddress::of(site.settings()).url;
        let message =
            Message::of(&site.database().label(), console.as_ref(), &troubles, &outcome.told);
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
