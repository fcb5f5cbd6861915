//! Keeps an unattended worker's duties going beside its work, anew whenever its machines change.

use std::{
    ops::ControlFlow::{Break, Continue},
    pin::pin,
    sync::Arc,
};

use anyhow::Result;
use tokio::sync::Mutex;

use super::{Control, Worker};
use crate::engine::{
    reload::Reloader,
    site::Site,
    step::causes,
    store::Store,
    unattended::{self, Duties, PassedOver},
    worker_health::WorkerHealth,
};

pub(super) struct Steward {
    site: Site,
    store: Store,
    control: Control,
    health: Arc<WorkerHealth>,
    passed_over: PassedOver,
    until_idle: bool,
}

impl Steward {
    pub fn new(worker: &Worker, store: &Store, passed_over: Vec<String>) -> Self {
        Self {
            site: worker.site.latest(),
            store: store.clone(),
            control: worker.control(),
            health: worker.health(),
            passed_over: Arc::new(Mutex::new(passed_over)),
            until_idle: worker.until_idle.is_some(),
        }
    }

    pub async fn beside(self, work: impl Future<Output = Result<()>>) -> Result<()> {
        if self.until_idle {
            let mut orders = self.control.0.subscribe();
            tokio::select! {
                () = self.take_in() => {}
                _ = orders.wait_for(|orders| orders.stop.is_some()) => {}
            }
        }
        let mut work = pin!(work);
        let mut reloader = Reloader::new(&self.site, &self.store);
        loop {
            let site = self.site.latest();
            let served = self.control.served_of(&site);
            let duties =
                Duties::new(&site, &self.store, &served, self.passed_over.clone(), &self.health);
            let end_or_reload = async {
                tokio::select! {
                    ended = &mut work => Break(ended),
                    passed_over = reloader.next(|machine| self.control.0.borrow().serves(machine)) => Continue(passed_over),
                }
            };
            match duties.beside(end_or_reload).await {
                Continue(passed_over) => self.passed_over.lock().await.extend(passed_over),
                Break(ended) => {
                    // A worker that ran until idle may be the last for a long while.
                    if ended.is_ok() && self.control.0.borrow().stop.is_none() {
                        duties.conclude().await;
                    }
                    return ended;
                }
            }
        }
    }

    /// A worker that runs until idle would be gone before anything in a hot folder had settled.
    async fn take_in(&self) {
        let served = self.control.served_of(&self.site);
        for machine in self.site.machines().filter(|machine| served.contains(&machine.name)) {
            if let Err(error) = unattended::take_in(&self.site, &self.store, machine).await {
                tracing::warn!(
                    "could not take in new items of {}: {}",
                    machine.name,
                    causes(&error)
                );
            }
        }
    }
}
