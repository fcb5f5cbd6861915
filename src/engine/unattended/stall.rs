//! Alerts of this worker's own trouble. It needs no database, which may be the cause.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use tokio::time::Instant;

use super::{Channel, Message, alerts::RESEND_AFTER};
use crate::engine::{site::Site, worker_health::WorkerHealth};

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) enum Concern {
    Stall,
    /// A machine file that it has left out, or has not taken up.
    BrokenFile,
}

pub(super) struct StallAlarm {
    pub channel: Channel,
    concern: Concern,
    /// It is made anew whenever the machines change.
    made_at: Instant,
    health: Arc<WorkerHealth>,
    /// Until then, a stall that lasts is not told again.
    quiet_until: Mutex<Option<Instant>>,
}

impl StallAlarm {
    pub fn new(channel: Channel, concern: Concern, health: Arc<WorkerHealth>) -> Self {
        Self { channel, concern, made_at: Instant::now(), health, quiet_until: Mutex::default() }
    }

    /// The subject, the details, and how long it has lasted.
    fn trouble(&self, site: &Site) -> Option<(&'static str, String, Duration)> {
        Some(match self.concern {
            Concern::Stall => {
                let stall = self.health.stall()?;
                ("a worker is stalled", stall.to_string(), stall.lasted)
            }
            Concern::BrokenFile => {
                let mistakes = site.catalogue().mistakes().err()?;
                (
                    "a machine file is broken",
                    format!("cannot use a file: {mistakes}"),
                    self.made_at.elapsed(),
                )
            }
        })
    }

    pub async fn look(&self, site: &Site, is_last: bool) -> Result<Duration> {
        let settings = &site.settings().alerts;
        let quiet_until = || self.quiet_until.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((subject, details, lasted)) = self.trouble(site) else {
            *quiet_until() = None;
            return Ok(LOOK_EVERY);
        };
        let cannot_wait = is_last && matches!(self.concern, Concern::BrokenFile);
        if (lasted >= settings.gather || cannot_wait)
            && quiet_until().is_none_or(|time| time <= Instant::now())
        {
            *quiet_until() = Some(Instant::now() + RESEND_AFTER);
            let message =
                Message::of_worker(subject, &site.database().label(), &self.health.name, &details);
            self.channel.send(&message).await?;
            *quiet_until() = Some(Instant::now() + settings.remind);
        }
        Ok(LOOK_EVERY)
    }
}
