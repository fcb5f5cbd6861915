//! The `work` machine: migrates BagIt bags, as exported from Fedora 3, into a repository.

mod access;
mod assess;
mod bags;
mod bulk;
mod commands;
mod compound;
mod crosswalk;
mod defect;
mod embargo;
mod export;
mod exposure;
mod functions;
mod inputs;
mod ledger;
mod membership;
mod migration;
mod page;
mod publish;
mod reach;
mod rejection;
mod remarks;
mod report;
mod rules;
mod secret_url;
mod settings;
mod source;
mod staging;
mod steps;
mod target;
mod triples;
mod verify;

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use stepwell::{Mistake, Pipeline, Registry, cli::Command, kit::storage::Place, store::Functions};

pub use access::{Embargo, Visibility};
pub use async_trait::async_trait;
pub use defect::Defect;
pub use functions::Argument;
pub use ledger::Entry;
use migration::Migration;
pub use target::{Deposit, FolderRepository, Persisted, Record, StoredFile, Target};

const MACHINE: &str = "work";
const FUNCTIONS: Functions = Functions {
    revision: 2,
    oldest: 1,
    files: &[
        include_str!("../../../migrations/work/functions/endings.sql"),
        include_str!("../../../migrations/work/functions/orders.sql"),
        include_str!("../../../migrations/work/functions/urls.sql"),
    ],
};
const CANCEL_NOTE: &str = "A cancel takes nothing down: a work that is deposited stays in its repository. \
    To close one, reset it to `rejected`. A rejected work is still closed, and then ends.";

/// The pipeline. Its target is Hyrax if there is a `[hyrax]`, or else the folder `[work] repository`.
#[derive(Clone, Default)]
pub struct Work {
    target: Option<Arc<dyn Target>>,
    functions: BTreeMap<String, functions::InRust>,
}

impl Work {
    /// The pipeline with a target of your own.
    pub fn with_target(target: impl Target) -> Self {
        Self { target: Some(Arc::new(target)), ..Self::default() }
    }

    /// Adds a crosswalk function. It gives a value, a list of them, null for none, or why the value is unfit.
    #[must_use]
    pub fn function(
        mut self,
        name: &str,
        function: impl Fn(&Argument) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Self {
        self.functions.insert(name.into(), Arc::new(function));
        self
    }
}

impl Pipeline for Work {
    const SECTIONS: &'static [&'static str] = &[MACHINE, "hyrax"];

    fn register(&self, settings: &stepwell::Settings, registry: &mut Registry) -> Result<(), Mistake> {
        let migration = Migration::new(self, settings)?;
        let reader = migration.clone();
        let checker = migration.clone();
        registry
            .machine(include_str!("../../../state_machines/work.toml"))
            .migrations(MACHINE, sqlx::migrate!("migrations/work"))
            .functions(MACHINE, FUNCTIONS)
            .step_sharing(&migration, "work.validate", steps::validate)
            .step_sharing(&migration, "work.screen", publish::screen)
            .step_sharing(&migration, "work.model", steps::model)
            .step_sharing(&migration, "work.crosswalk", steps::crosswalk)
            .step_sharing(&migration, "work.required", steps::required)
            .step_sharing(&migration, "work.membership", steps::membership)
            .step_sharing(&migration, "work.visibility", steps::visibility)
            .step_sharing(&migration, "work.upload", publish::upload)
            .step_sharing(&migration, "work.persist", publish::persist)
            .step_sharing(&migration, "work.recreate", publish::recreate)
            .step_sharing(&migration, "work.children", compound::children)
            .step_sharing(&migration, "work.link", compound::link)
            .step_sharing(&migration, "work.verify", verify::verify)
            .step_sharing(&migration, "work.close", rejection::close)
            .step("work.wake_unvalidated", verify::wake_unvalidated)
            .inputs(MACHINE, move |paths, intake| inputs::read(reader.clone(), paths, intake))
            .cancel_note(MACHINE, CANCEL_NOTE)
            .folder(&migration.settings.repository)
            .check(MACHINE, move || checker.check())
            .pages("Works", page::PATH, page::routes(migration.target.clone()));
        if let Some(Place::Local(folder)) = &migration.staging {
            registry.folder(folder);
        }
        if !migration.target.lifts_embargoes() {
            let watcher = migration.clone();
            registry.feed(MACHINE, move |store| embargo::watch(watcher.clone(), store));
        }
        if migration.target.is_slow() {
            let [cron, zone] = [&migration.settings.validation_cron, &migration.settings.validation_timezone]
                .map(|text| toml::Value::from(&**text));
            registry.machine(format!(
                "{}\n[[schedule]]\ncron = {cron}\ntimezone = {zone}\n",
                include_str!("../../../state_machines/work_validation.toml")
            ));
        }
        if let Some(hyrax) = migration.hyrax.clone() {
            registry.service("Hyrax", move || hyrax.clone().probe());
        }
        Ok(())
    }

    fn commands(&self) -> Vec<Command> {
        let work = self.clone();
        vec![
            Command::new(commands::bag::run),
            Command::new(move |arguments, launch| commands::run(work.clone(), arguments, launch)),
        ]
    }
}
