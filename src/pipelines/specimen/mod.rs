//! The `specimen` machine: passes on only the events that changed, in place of DiSSCo's data
//! checker.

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

use stepwell::{Action, InputOption, Mistake, Pipeline, Registry, cli::Command, store::Functions};

use clients::{broker::Broker, dissco::Dissco};
use machines::{BATCH, MACHINE};
use operations::counts;
use settings::Settings;
use shared::Checker;
use steps::{compare, consume, inputs, publish};

const FUNCTIONS: Functions = Functions {
    revision: 1,
    oldest: 1,
    files: &[include_str!("../../../migrations/specimen/functions/horizon.sql")],
};

/// The pipeline. Without `[specimen] amqp_url` it reads and writes files, and calls nobody.
pub struct Specimen;

impl Pipeline for Specimen {
    const SECTIONS: &'static [&'static str] = &[MACHINE];

    fn register(&self, all: &stepwell::Settings, registry: &mut Registry) -> Result<(), Mistake> {
        let settings: Settings = all.section(MACHINE)?;
        let broker = Broker::new(&settings)?;
        let dissco = Dissco::new(&settings)?;
        let checker = Arc::new(Checker {
            output: all.base_dir.join(&settings.output),
            broker,
            dissco,
            settings,
        });
        registry
            .machine(include_str!("../../../state_machines/specimen.toml"))
            .migrations(MACHINE, sqlx::migrate!("migrations/specimen"))
            .functions(MACHINE, FUNCTIONS)
            .folder(&checker.output)
            .inputs(MACHINE, inputs::read)
            .action("specimen.compare", Action::batch_sharing(&checker, BATCH, compare::compare))
            .action("specimen.publish", Action::batch_sharing(&checker, BATCH, publish::publish))
            .private_label("source")
            .counter("specimen_events_total", "Specimen events by verdict.", counts::TOTALS);

        registry.pages("Specimens", pages::PATH, pages::routes());
        if checker.settings.database_url.is_some() {
            let checker = checker.clone();
            registry.service("DiSSCo's database", move || checker.clone().probe_dissco());
        }
        if checker.broker.is_some() {
            let prober = checker.clone();
            registry.service("RabbitMQ", move || prober.clone().probe_broker());
            let checker = checker.clone();
            registry.service("Annotation requests", move || {
                std::future::ready(checker.settings.require_agent())
            });
        }
        if checker.broker.is_some() || checker.settings.database_url.is_some() {
            registry.feed(MACHINE, move |store| consume::feed(checker.clone(), store));
        }
        Ok(())
    }

    fn options(&self) -> Vec<InputOption> {
        vec![inputs::ENCODING]
    }

    fn commands(&self) -> Vec<Command> {
        vec![Command::new(commands::run)]
    }
}
