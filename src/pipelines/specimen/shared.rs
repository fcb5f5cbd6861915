//! What its steps, commands and pages share: the settings and the clients.

use std::{path::PathBuf, sync::Arc};

use crate::pipelines::specimen::{
    clients::{
        broker::Broker,
        dissco::{self, Dissco},
        topology,
    },
    settings::Settings,
};

/// What the steps and the consumer share.
pub(crate) struct Checker {
    pub settings: Settings,
    pub output: PathBuf,
    pub broker: Option<Broker>,
    pub dissco: Dissco,
}

impl Checker {
    pub async fn probe_dissco(self: Arc<Self>) -> anyhow::Result<()> {
        dissco::probe(&self.dissco).await
    }

    pub async fn probe_broker(self: Arc<Self>) -> anyhow::Result<()> {
        let Some(broker) = &self.broker else { return Ok(()) };
        topology::probe(broker, &self.settings).await
    }
}
