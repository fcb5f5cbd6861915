//! Which pipelines an installation has any use for. The others stay out of its sight.

use std::collections::BTreeSet;

use crate::engine::{
    machine::{Machine, owner_of},
    site::Site,
    store::{self, Store},
};

/// The pipelines that have no settings, no machine file of the user's, and no item.
#[derive(Clone, Default)]
pub(crate) struct Unused {
    /// Each by the name of its first section.
    pipelines: BTreeSet<&'static str>,
    machines: BTreeSet<String>,
}

impl Unused {
    /// With no database, there is no item.
    pub async fn of(site: &Site, store: Option<&Store>) -> store::Result<Self> {
        let unconfigured = &site.catalogue().unconfigured;
        let names = Vec::from_iter(unconfigured.keys().map(String::as_str));
        let with_items = match store {
            Some(store) if !names.is_empty() => store::machines_with_items(store, &names).await?,
            _ => Vec::new(),
        };
        let mut pipelines = BTreeSet::from_iter(unconfigured.values().copied());
        for (name, pipeline) in unconfigured {
            if with_items.contains(name) || !site.machine(name).is_ok_and(|one| one.is_built_in()) {
                pipelines.remove(pipeline);
            }
        }
        let machines = unconfigured.iter().filter(|(_, pipeline)| pipelines.contains(*pipeline));
        Ok(Self { machines: machines.map(|(name, _)| name.clone()).collect(), pipelines })
    }

    pub fn has(&self, machine: &Machine) -> bool {
        self.has_machine(&machine.name)
    }

    pub fn has_machine(&self, name: &str) -> bool {
        self.machines.contains(owner_of(name))
    }

    #[cfg_attr(not(feature = "console"), expect(dead_code))]
    pub fn has_pipeline(&self, pipeline: &str) -> bool {
        self.pipelines.contains(pipeline)
    }
}
