//! The permits that steps take while they run.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use crate::engine::{
    machine::Rate,
    mistake::Mistake,
    store::{self, Store},
};

pub(crate) struct Permits {
    rates: BTreeMap<String, Rate>,
    /// By name. Only the first in line asks the database, so each step gets its turn in order.
    lines: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Permits {
    pub fn new(rates: BTreeMap<String, Rate>) -> Self {
        Self { rates, lines: Mutex::default() }
    }

    pub(super) fn rate(&self, name: &str) -> Result<&Rate, Mistake> {
        self.rates
            .get(name)
            .ok_or_else(|| Mistake::unknown("permit", name, self.rates.keys().map(String::as_str)))
    }

    /// Waits for a turn. The settings' rate for `name` goes before `rate`.
    pub(super) async fn take(&self, store: &Store, name: &str, rate: &Rate) -> store::Result<()> {
        let spacing = self.rates.get(name).unwrap_or(rate).spacing();
        let line = {
            let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
            lines.retain(|_, line| Arc::strong_count(line) > 1);
            lines.entry(name.into()).or_default().clone()
        };
        let _first = line.lock().await;
        while let Some(wait) = store::permit_try(store, name, spacing).await? {
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }
}
