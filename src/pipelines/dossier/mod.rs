//! The `dossier` machine: from a Woo disclosure dossier to searchable pages.

mod acts;
mod commands;
mod console;
mod contents;
mod delivery;
mod document;
mod events;
mod handlers;
mod holds;
mod index;
mod inputs;
mod inspection;
mod inventory;
mod layer;
mod matching;
mod page;
mod pages;
mod proposal;
mod report;
mod search;
mod settings;
mod sources;
mod steps;
mod sync;
mod tika;
mod tools;

use std::sync::Arc;

use stepwell::{
    Action, InputOption, Mistake, Pipeline, Registry,
    cli::Command,
    kit::storage::{Place, Storage},
    store::Functions,
};

use settings::Settings;

const FUNCTIONS: Functions = Functions {
    revision: 1,
    oldest: 1,
    files: &[
        include_str!("../../../migrations/dossier/functions/search.sql"),
        include_str!("../../../migrations/dossier/functions/purges.sql"),
        include_str!("../../../migrations/dossier/functions/events.sql"),
        include_str!("../../../migrations/dossier/functions/holds.sql"),
        include_str!("../../../migrations/dossier/functions/reports.sql"),
    ],
};
const MACHINE: &str = "dossier";
const DOCUMENT: &str = "dossier_document";
const PAGE: &str = "dossier_page";
const SYNC: &str = "dossier_sync";
const PAGES_IN_BATCH: usize = 32;
const DOCUMENTS_IN_BATCH: usize = 200;

// Anyone may read the metrics. The tallies count concepts too, and those are the few, so they are taken off.
const PUBLISHED_DOSSIERS: &str = "SELECT count(published_at)::float8 FROM stepwell.dossiers";
const PUBLISHED_DOCUMENTS: &str = "
    SELECT ((SELECT coalesce(sum(documents), 0) FROM stepwell.dossier_tallies) - count(*))::float8
    FROM stepwell.dossiers, LATERAL (SELECT FROM stepwell.dossier_documents WHERE dossier = key OFFSET 0) d
    WHERE published_at IS NULL";
const PUBLISHED_PAGES: &str = "
    SELECT ((SELECT coalesce(sum(pages), 0) FROM stepwell.dossier_tallies) - coalesce(sum(c.pages), 0))::float8
    FROM stepwell.dossiers, LATERAL (SELECT number FROM stepwell.dossier_documents WHERE dossier = key OFFSET 0) d
        JOIN stepwell.dossier_contents c ON c.document = d.number
    WHERE published_at IS NULL AND c.is_complete";

/// The pipeline. With no settings it keeps files in a folder, and searches in Postgres.
pub struct Dossier;

/// What the steps, the commands and the console share.
struct Shared {
    settings: Settings,
    store: Place,
    storage: Storage,
    tools: tools::Tools,
    tika: Option<tika::Tika>,
    search: Option<index::Server>,
}

impl Shared {
    fn new(all: &stepwell::Settings) -> Result<Self, Mistake> {
        let settings: Settings = all.section(MACHINE)?;
        let store = Place::parse(&settings.store, &all.base_dir)?;
        if matches!(store, Place::Web(_)) {
            return Err(Mistake::new("[dossier] store must be a folder or s3://BUCKET/PREFIX"));
        }
        let tika = settings.tika_url.as_deref().map(tika::Tika::new).transpose()?;
        let (tools, search) = (tools::Tools::new(&settings), index::Server::new(all.section("search")?)?);
        Ok(Self { settings, store, storage: Storage::new(all), tools, tika, search })
    }
}

impl Pipeline for Dossier {
    const SECTIONS: &'static [&'static str] = &[MACHINE, "search"];

    fn register(&self, settings: &stepwell::Settings, registry: &mut Registry) -> Result<(), Mistake> {
        let shared = Arc::new(Shared::new(settings)?);
        let (reader, checker) = (shared.clone(), shared.clone());
        if let Place::Local(folder) = &shared.store {
            registry.folder(folder);
        }
        // Their keys, envs and errors tell of concepts and of what is withheld.
        for machine in [MACHINE, DOCUMENT, PAGE, SYNC] {
            registry.restrict(machine);
        }
        let watcher = shared.clone();
        let closer = shared.clone();
        registry
            .machine(include_str!("../../../state_machines/dossier.toml"))
            .machine(include_str!("../../../state_machines/dossier_document.toml"))
            .machine(include_str!("../../../state_machines/dossier_page.toml"))
            .machine(include_str!("../../../state_machines/dossier_sync.toml"))
            .migrations(MACHINE, sqlx::migrate!("migrations/dossier"))
            .functions(MACHINE, FUNCTIONS)
            .after_migration(MACHINE, move |store| sync::after_migration(closer.clone(), store))
            .inputs(MACHINE, move |folders, intake| inputs::read(reader.clone(), folders, intake))
            .check(MACHINE, move || checker.tools.check())
            .step("dossier.compare", steps::compare)
            .step("dossier.review", steps::review)
            .step("dossier.apply", steps::apply)
            .step_sharing(&shared, "dossier.sync", sync::sync)
            .step_sharing(&shared, "dossier.files", steps::files)
            .step("dossier.documents", steps::documents)
            .step("dossier.summarise", steps::summarise)
            .step_sharing(&shared, "dossier.read", document::read)
            .step_sharing(&shared, "dossier.convert", document::convert)
            .action("dossier.index", Action::batch_sharing(&shared, DOCUMENTS_IN_BATCH, document::index))
            .step("dossier.complete", document::complete)
            .action("dossier.text", Action::batch_sharing(&shared, PAGES_IN_BATCH, page::text))
            .step_sharing(&shared, "dossier.ocr", page::ocr)
            .action("dossier.thumbnail", Action::batch_sharing(&shared, PAGES_IN_BATCH, page::thumbnail))
            .feed(SYNC, move |store| sync::watch(watcher.clone(), store))
            .pages("Dossiers", console::PATH, console::routes(shared.clone()))
            .gauge("dossiers", "Published dossiers.", PUBLISHED_DOSSIERS)
            .gauge("dossier_documents", "Their documents.", PUBLISHED_DOCUMENTS)
            .gauge("dossier_pages", "The pages of the complete ones.", PUBLISHED_PAGES);

        let (searcher, converter) = (shared.clone(), shared.clone());
        if shared.search.is_some() {
            registry.service("the search server", move || index::probe(searcher.clone()));
        }
        if shared.tika.is_some() {
            registry.service("Tika", move || tika::probe(converter.clone()));
        }
        Ok(())
    }

    fn commands(&self) -> Vec<Command> {
        vec![Command::new(commands::run)]
    }

    fn options(&self) -> Vec<InputOption> {
        vec![inputs::PREFIX, inputs::ENCODING]
    }
}
