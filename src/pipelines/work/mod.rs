//! The `work` machine: migrates spreadsheets and BagIt bags into a repository.

mod clients;
mod commands;
mod formats;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod machines;
mod operations;
mod pages;
mod settings;
mod shared;
mod steps;
mod tables;

use std::sync::Arc;

pub use async_trait::async_trait;
use serde_json::Value;
use stepwell::{
    InputOption, Mistake, Pipeline, Registry, cli::Command, kit::storage::Access, store::Functions,
};

pub use clients::target::{Deposit, FolderRepository, Persisted, Target};
pub use formats::{
    defect::Defect,
    functions::Argument,
    record::{Record, StoredFile},
    visibility::{Embargo, Visibility},
};
use machines::MACHINE;
use operations::embargo;
use shared::{Customs, Migration};
use steps::{compound, describe, inputs, publish, rejection, verify};
pub use tables::ledger::Entry;

const FUNCTIONS: Functions = Functions {
    revision: 3,
    oldest: 1,
    files: &[
        include_str!("../../../migrations/work/functions/endings.sql"),
        include_str!("../../../migrations/work/functions/ledger.sql"),
        include_str!("../../../migrations/work/functions/orders.sql"),
        include_str!("../../../migrations/work/functions/urls.sql"),
    ],
};
const CANCEL_NOTE: &str = "A cancel takes nothing down: a work that is deposited stays in its \
    repository. \
    To close one, reset it to `rejected`. A rejected work is still closed, and then ends.";

/// The pipeline. Its target is Hyrax if there is a `[hyrax]`, or else the folder `[work]
/// repository`.
#[derive(Clone, Default)]
pub struct Work(Customs);

impl Work {
    /// The pipeline with a target of your own.
    pub fn with_target(target: impl Target) -> Self {
        Self(Customs { target: Some(Arc::new(target)), ..Customs::default() })
    }

    /// Adds a crosswalk function. It gives a value, a list of them, null for none, or why the value
    /// is unfit.
    #[must_use]
    pub fn function(
        mut self,
        name: &str,
        function: impl Fn(&Argument) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Self {
        self.0.functions.insert(name.into(), Arc::new(function));
        self
    }
}

impl Pipeline for Work {
    const SECTIONS: &'static [&'static str] = &[MACHINE, "hyrax"];

    fn register(
        &self,
        settings: &stepwell::Settings,
        registry: &mut Registry,
    ) -> Result<(), Mistake> {
        let migration = Migration::new(&self.0, settings)?;
        let reader = migration.clone();
        let checker = migration.clone();
        registry
            .machine(include_str!("../../../state_machines/work.toml"))
            .migrations(MACHINE, sqlx::migrate!("migrations/work"))
            .functions(MACHINE, FUNCTIONS)
            .step_sharing(&migration, "work.validate", describe::validate)
            .step_sharing(&migration, "work.screen", publish::screen)
            .step_sharing(&migration, "work.model", describe::model)
            .step_sharing(&migration, "work.crosswalk", describe::crosswalk)
            .step_sharing(&migration, "work.required", describe::required)
            .step_sharing(&migration, "work.membership", describe::membership)
            .step_sharing(&migration, "work.visibility", describe::visibility)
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
            .pages("Works", pages::PATH, pages::routes(migration.target.clone()));
        if let Some(staging) = &migration.staging {
            migration.storage.register(registry, staging, Access::Write);
        }
        for source in migration.reach.places() {
            migration.storage.register(registry, source, Access::Read);
        }
        if !migration.target.lifts_embargoes() {
            let watcher = migration.clone();
            registry.feed(MACHINE, move |store| embargo::watch(watcher.clone(), store));
        }
        if migration.target.is_slow() {
            let [cron, zone] =
                [&migration.settings.validation_cron, &migration.settings.validation_timezone]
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

    fn options(&self) -> Vec<InputOption> {
        vec![inputs::ENCODING]
    }

    fn commands(&self) -> Vec<Command> {
        let own = self.0.clone();
        vec![
            Command::new(commands::bag::run),
            Command::new(move |arguments, context| commands::run(own.clone(), arguments, context)),
        ]
    }
}
