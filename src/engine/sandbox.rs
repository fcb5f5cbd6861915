//! A site for tests, with an empty database of its own and no wait between retries.

use std::{num::NonZeroU16, time::Duration};

use anyhow::Result;
use tempfile::TempDir;

use crate::engine::{
    mistake::Mistake,
    settings::Settings,
    site::Site,
    store::{self, StepList, Store, private::PrivatePostgres},
    worker::Worker,
};

pub(crate) struct Sandbox {
    pub site: Site,
    pub store: Store,
    _server: Server,
}

struct Server(TempDir);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = PrivatePostgres::of(self.0.path()).stop();
    }
}

impl Sandbox {
    /// `load` gets the settings, with `folder` in the place of their database and data folder.
    pub async fn start(
        mut settings: Settings,
        folder: TempDir,
        load: impl FnOnce(Settings) -> Result<Site, Mistake>,
    ) -> Result<Self> {
        let server = Server(folder);
        settings.database = Default::default();
        settings.worker.has = vec!["*".into()];
        settings.data_dir = server.0.path().into();
        let site = load(settings)?;
        Ok(Self { store: site.store().await?.clone(), site, _server: server })
    }

    /// Works until nothing is running, ready, or due within `horizon`.
    pub async fn work(&self, concurrency: NonZeroU16, horizon: Duration) -> Result<()> {
        let skipping = async {
            loop {
                store::timers_skip(&self.store, None).await?;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        let mut steps = StepList::default();
        for machine in self.site.machines() {
            for step in &machine.steps {
                steps.push(&machine.name, step);
            }
        }
        let working = async {
            // A retry far in the future lets the worker stop before its delay is skipped.
            loop {
                let worker = Worker::new(&self.site).concurrency(concurrency).items_only();
                worker.until_idle_for(horizon).run().await?;
                store::timers_skip(&self.store, None).await?;
                if store::is_idle(&self.store, &steps, horizon).await? {
                    return Ok(());
                }
            }
        };
        tokio::select! { ended = working => ended, failed = skipping => failed }
    }
}
