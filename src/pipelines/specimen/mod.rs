//! The `specimen` machine: passes on only the events that changed, in place of DiSSCo's data checker.

mod broker;
mod command;
mod compare;
mod consume;
mod counts;
mod digest;
mod dissco;
mod event;
mod files;
mod inputs;
mod media;
mod messages;
mod outage;
mod publish;
mod sent;
mod settings;
mod topology;
mod verdict;

use std::{path::PathBuf, sync::Arc};

use stepwell::{Action, InputOption, Mistake, Pipeline, Registry, cli::Command, store::Functions};

use broker::Broker;
use dissco::Dissco;
use settings::Settings;

const MACHINE: &str = "specimen";
const BATCH: usize = 500;
const FUNCTIONS: Functions =
    Functions { revision: 1, oldest: 1, files: &[include_str!("../../../migrations/specimen/functions/horizon.sql")] };

/// The pipeline. Without `[specimen] amqp_url` it reads and writes files, and calls nobody.
pub struct Specimen;

/// What the steps and the consumer share.
struct Checker {
    settings: Settings,
    output: PathBuf,
    broker: Option<Broker>,
    dissco: Dissco,
}

impl Pipeline for Specimen {
    const SECTIONS: &'static [&'static str] = &[MACHINE];

    fn register(&self, all: &stepwell::Settings, registry: &mut Registry) -> Result<(), Mistake> {
        let given: Option<Settings> = all.section_if_given(MACHINE)?;
        let (is_wanted, settings) = (given.is_some(), given.unwrap_or_default());
        let (broker, dissco) = (Broker::new(&settings)?, Dissco::new(&settings)?);
        let checker = Arc::new(Checker { output: all.base_dir.join(&settings.output), broker, dissco, settings });
        registry
            .machine(include_str!("../../../state_machines/specimen.toml"))
            .migrations(MACHINE, sqlx::migrate!("migrations/specimen"))
            .functions(MACHINE, FUNCTIONS)
            .folder(&checker.output)
            .inputs(MACHINE, inputs::read)
            .action("specimen.compare", Action::batch_sharing(&checker, BATCH, compare::compare))
            .action("specimen.publish", Action::batch_sharing(&checker, BATCH, publish::publish))
            .counter("specimen_events_total", "Specimen events by verdict.", counts::TOTALS);

        if is_wanted {
            registry.pages("Specimens", counts::PATH, counts::routes());
        }
        if checker.settings.database_url.is_some() {
            let checker = checker.clone();
            registry.service("DiSSCo's database", move || dissco::probe(checker.clone()));
        }
        if checker.broker.is_some() {
            let prober = checker.clone();
            registry.service("RabbitMQ", move || topology::probe(prober.clone()));
            let checker = checker.clone();
            registry.service("Annotation requests", move || std::future::ready(checker.settings.require_agent()));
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
        vec![Command::new(command::run)]
    }
}
