//! Decides when there is something to tell. News is trouble of a kind, at a place, that the last
//! message did not have: so 10,000 failures at one step are one message, however slowly they come.

use std::time::Duration;

use anyhow::Result;

use super::{Channel, Message, channel::PATIENCE};
use crate::{
    Site, Store,
    step::causes,
    store::{self, AlertOutcome, Trouble},
};

const LOOK_EVERY: Duration = Duration::from_secs(10);
const RESEND_AFTER: Duration = Duration::from_secs(60);

pub(super) async fn look(site: &Site, store: &Store, channel: &Channel, is_last: bool) -> Result<Duration> {
    let settings = &site.settings().alerts;
    let every = LOOK_EVERY.min(settings.gather / 2).max(Duration::from_millis(100));
    let Some(turn) = store::alert_turn_take(store, channel.name(), 2 * PATIENCE, is_last).await? else {
        return Ok(every);
    };
    let troubles = store::troubles(store, settings.long_wait).await?;
    let open: Vec<String> = troubles.iter().map(Trouble::identity).collect();
    // Trouble that has cleared is forgotten, so that its return is news.
    let told: Vec<String> = turn.told.into_iter().filter(|identity| open.contains(identity)).collect();
    let has_news = told.len() < open.len();
    let is_older = |age: Option<f64>, limit: Duration| age.is_some_and(|age| age >= limit.as_secs_f64());
    let is_due = match has_news {
        true => is_last || is_older(turn.news_age, settings.gather),
        false => !open.is_empty() && is_older(turn.told_age, settings.remind),
    };
    let mut outcome = AlertOutcome { told, has_news, sent: None, again_in: every };
    let mut result = Ok(every);
    if is_due {
        let message = Message::of(&site.database().label(), &troubles, &store.causes(None, 10).await?, !has_news);
        match channel.send(&message).await {
            Ok(()) => outcome = AlertOutcome { told: open, has_news: false, sent: Some(Ok(())), again_in: every },
            Err(error) => {
                (outcome.sent, outcome.again_in) =
                    (Some(Err(store::storable(&causes(&error), 1000))), RESEND_AFTER.min(settings.gather));
                result = Err(error);
            }
        }
    }
    store::alert_turn_end(store, channel.name(), outcome).await?;
    result
}
