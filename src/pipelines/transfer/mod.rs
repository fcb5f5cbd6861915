//! The `transfer` machine: takes in archival transfers behind Archivematica's API, and stores them
//! as bags.

mod api;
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

use stepwell::{
    Context, InputOption, Item, Mistake, Pipeline, Registry, StepError, StepResult, cli::Command,
    kit::storage::Access,
};

use clients::sources::Way;
use formats::request::Env;
use machines::MACHINE;
use operations::{stored::catalogue, workspace::Workspace};
use pages::{packages, transfers};
use settings::Settings;
use shared::Shared;
use steps::{
    checking, checks, drops, fixity, identify, inputs, mail, mets, objects, rename, retrieve, scan,
    store, structure, unpack, watch,
};

/// The pipeline. A `[transfer]` section turns on its watched directories and its round of checks.
pub struct Transfer;

/// Adds a step that only works on the transfer's files, off the async threads.
fn on_files(
    registry: &mut Registry,
    shared: &Arc<Shared>,
    name: &str,
    step: fn(&Workspace) -> StepResult,
) {
    let shared = shared.clone();
    registry.step(name, move |context: Context, item: Item<Env>| {
        let work = Workspace::of(&shared, &context, &item);
        async move { work?.blocking(step).await }
    });
}

/// For a step that finds fault with what was copied. A retry would find the same in that copy.
fn of_the_source(work: &Workspace, step: fn(&Workspace) -> StepResult) -> StepResult {
    step(work).map_err(|error| {
        if !error.is_permanent() || work.env.drop.is_some() {
            return error;
        }
        let advised = StepError::permanent(format!(
            "{error}; after mending its source, reset it to `retrieve`"
        ));
        error.output().into_iter().fold(advised, StepError::with_output)
    })
}

impl Pipeline for Transfer {
    const SECTIONS: &'static [&'static str] = &[MACHINE];

    fn register(
        &self,
        settings: &stepwell::Settings,
        registry: &mut Registry,
    ) -> Result<(), Mistake> {
        let given: Option<Settings> = settings.section_if_given(MACHINE)?;
        let is_wanted = given.is_some();
        let schedule = given.as_ref().map(Settings::schedule).unwrap_or_default();
        let shared = Arc::new(Shared::new(settings, given.unwrap_or_default())?);
        let reader = shared.clone();
        let checker = shared.clone();
        let finder = shared.clone();
        registry
            .machine(include_str!("../../../state_machines/transfer.toml"))
            .machine(include_str!("../../../state_machines/transfer_ingest.toml"))
            .machine(include_str!("../../../state_machines/transfer_check.toml"))
            .machine(include_str!("../../../state_machines/transfer_round.toml").to_owned() + &schedule)
            .migrations(MACHINE, sqlx::migrate!("migrations/transfer"))
            .after_migration(MACHINE, move |store| {
                let shared = finder.clone();
                async move { catalogue::discover(&shared, &store).await.map_err(StepError::into_error) }
            })
            .step_sharing(&shared, "transfer.scan", scan::scan)
            .step_sharing(&shared, "transfer.check_package", checking::check)
            .step_sharing(&shared, "transfer.round", checking::round)
            .step_sharing(&shared, "transfer.retrieve", retrieve::retrieve)
            .step_sharing(&shared, "transfer.identify", identify::identify)
            .step_sharing(&shared, "transfer.mets", mets::write)
            .step_sharing(&shared, "transfer.backlog", store::backlog)
            .step_sharing(&shared, "transfer.store", store::store)
            .inputs(MACHINE, move |paths, intake| inputs::read(reader.clone(), paths, intake))
            .check(MACHINE, move || {
                scan::scanner(&checker)?;
                identify::Tool::find(&checker).map(drop)
            })
            .folder(&shared.processing)
            .routes(api::routes(shared.clone()));
        for store in [&shared.store].into_iter().chain(&shared.second_store) {
            shared.storage.register(registry, store, Access::Write);
        }
        for location in &shared.sources.own {
            if let Way::Own(place) = &location.way {
                shared.storage.register(registry, place, Access::Read);
            }
        }
        on_files(registry, &shared, "transfer.settle", drops::settle);
        on_files(registry, &shared, "transfer.admit", drops::admit);
        on_files(registry, &shared, "transfer.reject", drops::reject);
        on_files(registry, &shared, "transfer.unpack", |work| of_the_source(work, unpack::unpack));
        on_files(registry, &shared, "transfer.check", |work| of_the_source(work, checks::check));
        on_files(registry, &shared, "transfer.structure", structure::structure);
        on_files(registry, &shared, "transfer.attachments", mail::extract);
        on_files(registry, &shared, "transfer.uuids", objects::uuids);
        on_files(registry, &shared, "transfer.checksums", objects::checksums);
        on_files(registry, &shared, "transfer.verify", fixity::verify);
        on_files(registry, &shared, "transfer.rename", rename::rename);
        on_files(registry, &shared, "transfer.create_sip", store::create_sip);
        on_files(registry, &shared, "transfer.clean", store::clean);
        if shared.sources.service.is_some() {
            let shared = shared.clone();
            registry.service("the Storage Service", move || shared.clone().probe_sources());
        }
        registry.pages("Transfers", transfers::PATH, transfers::routes(shared.clone()));
        registry.pages("Packages", packages::PATH, packages::routes(shared.clone()));
        if is_wanted {
            for absence in [scan::absence, identify::Tool::absence] {
                let shared = shared.clone();
                registry.note(move || absence(&shared));
            }
            registry.feed(MACHINE, move |store| watch::look(shared.clone(), store));
        }
        Ok(())
    }

    fn commands(&self) -> Vec<Command> {
        vec![Command::new(commands::run)]
    }

    fn options(&self) -> Vec<InputOption> {
        inputs::OPTIONS.map(|(name, help)| InputOption { machine: MACHINE, name, help }).into()
    }
}
