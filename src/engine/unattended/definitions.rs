//! Puts a worker's own machines back in the database, so that waits end by the routes that it runs.
//!
//! A command may register its files while the worker is out of touch. And after a rollback, the
//! later file that this worker gave way to at its start loses its last worker.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::sync::Mutex;

use crate::engine::{
    machine::Machine,
    site::Site,
    store::{self, Registrar, Store},
};

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// The machines for which this worker has given way to a later file.
pub(crate) type PassedOver = Arc<Mutex<Vec<String>>>;

pub(super) struct Definitions {
    served: Vec<String>,
    passed_over: PassedOver,
}

impl Definitions {
    pub fn new(served: &[String], passed_over: PassedOver) -> Self {
        Self { served: served.into(), passed_over }
    }

    pub async fn restore(&self, site: &Site, store: &Store) -> Result<Duration> {
        let named = |names: &[String]| -> Vec<&Machine> {
            site.machines()
                .filter(|machine| names.contains(&machine.name))
                .map(Arc::as_ref)
                .collect()
        };
        let mut passed_over = self.passed_over.lock().await;
        let due = store::machines_to_replace(store, &named(&self.served), &passed_over).await?;
        if !due.is_empty() {
            let still_held = site.register(store, &named(&due), Registrar::Worker(&due)).await?;
            passed_over.retain(|name| !due.contains(name) || still_held.contains(name));
        }
        Ok(LOOK_EVERY)
    }
}
