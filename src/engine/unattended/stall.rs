//! Alerts that this worker is stalled. It needs no database, which may be the cause.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use tokio::time::Instant;

use super::{Channel, Message, alerts::RESEND_AFTER};
use crate::engine::{site::Site, worker_health::WorkerHealth};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) struct StallAlarm {
    pub channel: Channel,
    health: Arc<WorkerHealth>,
    /// Until then, a stall that lasts is not told again.
    quiet_until: Mutex<Option<Instant>>,
}

impl StallAlarm {
    pub fn new(channel: Channel, health: Arc<WorkerHealth>) -> Self {
        Self { channel, health, quiet_until: Mutex::default() }
    }

    pub async fn look(&self, site: &Site) -> Result<Duration> {
        let settings = &site.settings().alerts;
        let quiet_until = || self.quiet_until.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(stall) = self.health.stall() else {
            *quiet_until() = None;
            return Ok(LOOK_EVERY);
        };
        if stall.lasted >= settings.gather
            && quiet_until().is_none_or(|time| time <= Instant::now())
        {
            *quiet_until() = Some(Instant::now() + RESEND_AFTER);
            let message =
                Message::of_worker(&site.database().label(), &self.health.name, &stall.to_string());
            self.channel.send(&message).await?;
            *quiet_until() = Some(Instant::now() + settings.remind);
        }
        Ok(LOOK_EVERY)
    }
}
