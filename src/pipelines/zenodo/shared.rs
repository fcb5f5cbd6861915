//! What its steps, commands and pages share: the settings and the clients.

use std::sync::Arc;

use stepwell::StepError;

use crate::pipelines::zenodo::{
    clients::{graph::Graph, repository::Client},
    settings::Settings,
};

/// What the steps share.
pub(crate) struct Harvest {
    pub settings: Settings,
    pub source: String,
    pub client: Client,
    pub graph: Option<Graph>,
}

impl Harvest {
    pub async fn probe_repository(self: Arc<Self>) -> anyhow::Result<()> {
        self.client.probe(&self.settings.query).await.map_err(StepError::into_error)
    }

    pub async fn probe_graph(self: Arc<Self>) -> anyhow::Result<()> {
        let Some(graph) = &self.graph else { return Ok(()) };
        graph.probe().await.map_err(StepError::into_error)
    }
}
