//! What its steps, commands and pages share: the settings and the clients.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use stepwell::{
    Mistake, StepError,
    kit::storage::{Place, Storage},
};
use uuid::Uuid;

use crate::pipelines::transfer::{
    clients::sources::Sources,
    formats::{names, tree},
    settings::Settings,
};

/// What the steps, the API and the pages share.
pub(crate) struct Shared {
    pub settings: Settings,
    pub base_dir: PathBuf,
    pub processing: PathBuf,
    /// Stepwell's own data, which no transfer may take along.
    pub data_dir: PathBuf,
    pub store: Place,
    pub second_store: Option<Place>,
    pub storage: Storage,
    pub sources: Sources,
    pub pipeline: Uuid,
}

impl Shared {
    pub fn new(all: &stepwell::Settings, settings: Settings) -> Result<Self, Mistake> {
        let processing = all.base_dir.join(&settings.processing);
        let place = |text: &str| match Place::parse(text, &all.base_dir)? {
            Place::Web(_) => {
                Err(Mistake::new("[transfer] a store must be a folder or s3://BUCKET/PREFIX"))
            }
            place => Ok(place),
        };
        let store = place(&settings.store)?;
        let second_store = settings.second_store.as_deref().map(place).transpose()?;
        let holds = |outer: &Place, inner: &Place| {
            Path::new(&inner.to_string()).starts_with(outer.to_string())
        };
        if second_store.as_ref().is_some_and(|other| holds(&store, other) || holds(other, &store)) {
            return Err(Mistake::new(
                "[transfer] second_store and store must not be one place, or one inside the other",
            ));
        }
        let pipeline = settings
            .pipeline
            .unwrap_or_else(|| names::uuid_of(processing.as_os_str().as_encoded_bytes()));
        let sources = Sources::new(&settings, &all.base_dir)?;
        let storage = Storage::new(all)?;
        let base_dir = all.base_dir.clone();
        let data_dir = all.data_dir.clone();
        Ok(Self {
            settings,
            base_dir,
            processing,
            data_dir,
            store,
            second_store,
            storage,
            sources,
            pipeline,
        })
    }

    pub async fn probe_sources(self: Arc<Self>) -> anyhow::Result<()> {
        let folder = self.processing.clone();
        // Before the first transfer, there may be no such folder.
        let ours = tokio::task::spawn_blocking(move || tree::entries(&folder).unwrap_or_default());
        let ours: Vec<_> =
            ours.await?.iter().filter_map(|path| Some(path.file_name()?.into())).collect();
        let probe = async { self.sources.service()?.probe(&self.processing, &ours).await };
        probe.await.map_err(StepError::into_error)
    }
}
