//! The `transfer` machine: takes in archival transfers behind Archivematica's API, and stores them as bags.

mod api;
mod attachments;
mod checks;
mod drops;
mod fixity;
mod identify;
mod inputs;
mod inventory;
mod jobs;
mod kind;
mod litter;
mod mets;
mod names;
mod package;
mod page;
mod remarks;
mod rename;
mod request;
mod retrieve;
mod settings;
mod sources;
mod spellings;
mod store;
mod structure;
mod tree;
mod unit;
mod unpack;
mod watch;
mod workspace;
mod xml;

use std::{path::PathBuf, sync::Arc};

use stepwell::{
    Context, InputOption, Item, Mistake, Next, Pipeline, Registry, StepResult,
    kit::storage::{Place, Storage},
};
use uuid::Uuid;

use request::Env;
use settings::Settings;
use sources::Sources;
use workspace::Workspace;

const MACHINE: &str = "transfer";
const INGEST: &str = "transfer_ingest";
/// The outcome of a step that had nothing to do, and so is no job.
const SKIPPED: &str = "skipped";

/// The pipeline. A `[transfer]` section turns on its watched directories and its page in the console.
pub struct Transfer;

/// What the steps, the API and the pages share.
struct Shared {
    settings: Settings,
    base_dir: PathBuf,
    processing: PathBuf,
    /// Stepwell's own data, which no transfer may take along.
    data_dir: PathBuf,
    store: Place,
    storage: Storage,
    sources: Sources,
    pipeline: Uuid,
}

impl Shared {
    fn new(all: &stepwell::Settings, settings: Settings) -> Result<Self, Mistake> {
        let processing = all.base_dir.join(&settings.processing);
        let store = Place::parse(&settings.store, &all.base_dir)?;
        if matches!(store, Place::Web(_)) {
            return Err(Mistake::new("[transfer] store must be a folder or s3://BUCKET/PREFIX"));
        }
        let pipeline = settings.pipeline.unwrap_or_else(|| names::uuid_of(processing.as_os_str().as_encoded_bytes()));
        let (sources, storage) = (Sources::new(&settings, &all.base_dir)?, Storage::new(all));
        let (base_dir, data_dir) = (all.base_dir.clone(), all.data_dir.clone());
        Ok(Self { settings, base_dir, processing, data_dir, store, storage, sources, pipeline })
    }
}

/// Adds a step that only works on the transfer's files, off the async threads.
fn on_files(registry: &mut Registry, shared: &Arc<Shared>, name: &str, step: fn(&Workspace) -> StepResult) {
    let shared = shared.clone();
    registry.step(name, move |context: Context, item: Item<Env>| {
        let work = Workspace::of(&shared, &context, &item);
        async move { work?.blocking(step).await }
    });
}

fn skipped() -> StepResult {
    Ok(Next::optional_outcome(SKIPPED))
}

impl Pipeline for Transfer {
    const SECTIONS: &'static [&'static str] = &[MACHINE];

    fn register(&self, settings: &stepwell::Settings, registry: &mut Registry) -> Result<(), Mistake> {
        let given: Option<Settings> = settings.section_if_given(MACHINE)?;
        let is_wanted = given.is_some();
        let shared = Arc::new(Shared::new(settings, given.unwrap_or_default())?);
        let (reader, checker) = (shared.clone(), shared.clone());
        registry
            .machine(include_str!("../../../state_machines/transfer.toml"))
            .machine(include_str!("../../../state_machines/transfer_ingest.toml"))
            .migrations(MACHINE, sqlx::migrate!("migrations/transfer"))
            .step_sharing(&shared, "transfer.retrieve", retrieve::retrieve)
            .step_sharing(&shared, "transfer.identify", identify::identify)
            .step_sharing(&shared, "transfer.mets", mets::write)
            .step_sharing(&shared, "transfer.backlog", store::backlog)
            .step_sharing(&shared, "transfer.store", store::store)
            .inputs(MACHINE, move |paths, intake| inputs::read(reader.clone(), paths, intake))
            .check(MACHINE, move || identify::Tool::find(&checker).map(drop))
            .folder(&shared.processing)
            .routes(api::routes(shared.clone()));
        if let Place::Local(folder) = &shared.store {
            registry.folder(folder);
        }
        on_files(registry, &shared, "transfer.settle", drops::settle);
        on_files(registry, &shared, "transfer.admit", drops::admit);
        on_files(registry, &shared, "transfer.reject", drops::reject);
        on_files(registry, &shared, "transfer.unpack", unpack::unpack);
        on_files(registry, &shared, "transfer.check", checks::check);
        on_files(registry, &shared, "transfer.structure", structure::structure);
        on_files(registry, &shared, "transfer.attachments", attachments::extract);
        on_files(registry, &shared, "transfer.uuids", inventory::uuids);
        on_files(registry, &shared, "transfer.checksums", inventory::checksums);
        on_files(registry, &shared, "transfer.verify", fixity::verify);
        on_files(registry, &shared, "transfer.rename", rename::rename);
        on_files(registry, &shared, "transfer.create_sip", store::create_sip);
        on_files(registry, &shared, "transfer.clean", store::clean);
        if shared.sources.service.is_some() {
            let shared = shared.clone();
            registry.service("the Storage Service", move || sources::probe(shared.clone()));
        }
        if is_wanted {
            registry.pages("Transfers", page::PATH, page::routes(shared.clone()));
            registry.feed(MACHINE, move |store| watch::look(shared.clone(), store));
        }
        Ok(())
    }

    fn options(&self) -> Vec<InputOption> {
        inputs::OPTIONS.map(|(name, help)| InputOption { machine: MACHINE, name, help }).into()
    }
}
