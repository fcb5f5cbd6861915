//! The `zenodo` machine: harvests each day's new and changed records of an InvenioRDM repository
//! into Postgres, and from there into a Neo4j graph. Postgres is the source of truth, and the graph
//! is made to match it.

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

use stepwell::{Action, Mistake, Pipeline, Registry, cli::Command, store::Functions};

use clients::{graph::Graph, repository::Client};
use machines::DAY_MACHINE;
use settings::Settings;
use shared::Harvest;
use steps::{day, inputs, listing, loading, records, validation};

const FUNCTIONS: Functions = Functions {
    revision: 2,
    oldest: 2,
    files: &[include_str!("../../../migrations/zenodo/functions/current.sql")],
};

/// The pipeline. Without a `[zenodo]` section it has no schedule, and calls nobody unasked.
pub struct Zenodo;

impl Pipeline for Zenodo {
    const SECTIONS: &'static [&'static str] = &["zenodo", "neo4j"];

    fn register(
        &self,
        settings: &stepwell::Settings,
        registry: &mut Registry,
    ) -> Result<(), Mistake> {
        let given: Option<Settings> = settings.section_if_given("zenodo")?;
        let is_wanted = given.is_some();
        let schedule = given.as_ref().map(Settings::schedule).unwrap_or_default();
        let graph = settings.section_if_given("neo4j")?.map(Graph::new);
        let settings = given.unwrap_or_default();
        let client = Client::new(&settings);
        let harvest = Arc::new(Harvest { source: settings.source(), client, settings, graph });

        registry
            .machine(include_str!("../../../state_machines/zenodo.toml").to_owned() + &schedule)
            .machine(include_str!("../../../state_machines/zenodo_record.toml"))
            .machine(include_str!("../../../state_machines/zenodo_graph.toml"))
            .migrations("zenodo", sqlx::migrate!("migrations/zenodo"))
            .functions("zenodo", FUNCTIONS)
            .inputs(DAY_MACHINE, inputs::read);
        registry.step_sharing(&harvest, "zenodo.catch_up", day::catch_up);
        registry.step_sharing(&harvest, "zenodo.list", listing::list);
        registry.step_sharing(&harvest, "zenodo.recheck", records::recheck);
        registry.step_sharing(&harvest, "zenodo.load_all", loading::load_all);
        registry.step_sharing(&harvest, "zenodo.validate", validation::validate);
        registry.step_sharing(&harvest, "zenodo.fetch", records::fetch);
        let shared = harvest.clone();
        registry.action(
            "zenodo.load",
            Action::batch(loading::BATCH, move |context, items| {
                loading::load(shared.clone(), context, items)
            }),
        );

        if is_wanted {
            registry.pages(&harvest.source, pages::PATH, pages::routes(harvest.clone()));
            let probed = harvest.clone();
            registry.service(&harvest.source, move || probed.clone().probe_repository());
        }
        if harvest.graph.is_some() {
            registry.service("Neo4j", move || harvest.clone().probe_graph());
        }
        Ok(())
    }

    fn commands(&self) -> Vec<Command> {
        vec![Command::new(commands::run)]
    }
}
