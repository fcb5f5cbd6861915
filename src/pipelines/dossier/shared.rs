//! What its steps, commands and pages share: the settings and the clients.

use std::sync::Arc;

use stepwell::{
    Mistake, StepError,
    kit::storage::{Place, Storage},
};

use crate::pipelines::dossier::{
    clients::{index, tika, tools},
    machines::MACHINE,
    settings::Settings,
};

/// What the steps, the commands and the console share.
pub(crate) struct Shared {
    pub settings: Settings,
    pub store: Place,
    pub storage: Storage,
    pub tools: tools::Tools,
    pub tika: Option<tika::Tika>,
    pub search: Option<index::Server>,
}

impl Shared {
    pub fn new(all: &stepwell::Settings) -> Result<Self, Mistake> {
        let settings: Settings = all.section(MACHINE)?;
        let store = Place::parse(&settings.store, &all.base_dir)?;
        if matches!(store, Place::Web(_)) {
            return Err(Mistake::new("[dossier] store must be a folder or s3://BUCKET/PREFIX"));
        }
        let tika = settings.tika_url.as_deref().map(tika::Tika::new).transpose()?;
        let tools = tools::Tools::new(&settings);
        let search = index::Server::new(all.section("search")?, &all.base_dir)?;
        Ok(Self { settings, store, storage: Storage::new(all)?, tools, tika, search })
    }

    /// What can read a file here. The first must change when Stepwell learns a format.
    pub fn readers(&self) -> Vec<String> {
        let own = ["pictures, office and mail".into(), self.settings.encoding.to_string()];
        own.into_iter().chain(self.tika.as_ref().map(|_| "Tika".into())).collect()
    }

    pub async fn probe_tika(self: Arc<Self>) -> anyhow::Result<()> {
        let Some(tika) = &self.tika else { return Ok(()) };
        tika::probe(tika).await
    }

    pub async fn probe_search(self: Arc<Self>) -> anyhow::Result<()> {
        let Some(server) = &self.search else { return Ok(()) };
        server.probe().await.map_err(StepError::into_error)
    }
}
