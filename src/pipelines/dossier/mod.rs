//! The `dossier` machine: from a Woo disclosure dossier to searchable pages.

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
    Action, InputOption, Mistake, Pipeline, Registry, cli::Command, kit::storage::Access,
    store::Functions,
};

use machines::{DOCUMENT, MACHINE, PAGE, PUBLICATION, SYNC};
use shared::Shared;
use steps::{document, dossier, inputs, page, publication, sync};
use tables::figures::{PUBLISHED_DOCUMENTS, PUBLISHED_DOSSIERS, PUBLISHED_PAGES};

const FUNCTIONS: Functions = Functions {
    revision: 2,
    oldest: 2,
    files: &[
        include_str!("../../../migrations/dossier/functions/search.sql"),
        include_str!("../../../migrations/dossier/functions/purges.sql"),
        include_str!("../../../migrations/dossier/functions/events.sql"),
        include_str!("../../../migrations/dossier/functions/holds.sql"),
        include_str!("../../../migrations/dossier/functions/reports.sql"),
        include_str!("../../../migrations/dossier/functions/public.sql"),
    ],
};
const PAGES_IN_BATCH: usize = 32;
const DOCUMENTS_IN_BATCH: usize = 200;

/// The pipeline. With no settings it keeps files in a folder, and searches in Postgres.
pub struct Dossier;

impl Pipeline for Dossier {
    const SECTIONS: &'static [&'static str] = &[MACHINE, "search"];

    fn register(
        &self,
        settings: &stepwell::Settings,
        registry: &mut Registry,
    ) -> Result<(), Mistake> {
        let shared = Arc::new(Shared::new(settings)?);
        let reader = shared.clone();
        let checker = shared.clone();
        shared.storage.register(registry, &shared.store, Access::Write);
        // Their keys, envs and errors tell of concepts and of what is withheld.
        for machine in [MACHINE, DOCUMENT, PAGE, PUBLICATION, SYNC] {
            registry.restrict(machine);
        }
        let watcher = shared.clone();
        let closer = shared.clone();
        registry
            .machine(include_str!("../../../state_machines/dossier.toml"))
            .machine(include_str!("../../../state_machines/dossier_document.toml"))
            .machine(include_str!("../../../state_machines/dossier_page.toml"))
            .machine(include_str!("../../../state_machines/dossier_publication.toml"))
            .machine(include_str!("../../../state_machines/dossier_sync.toml"))
            .migrations(MACHINE, sqlx::migrate!("migrations/dossier"))
            .functions(MACHINE, FUNCTIONS)
            .after_migration(MACHINE, move |store| sync::after_migration(closer.clone(), store))
            .inputs(MACHINE, move |folders, intake| inputs::read(reader.clone(), folders, intake))
            .check(MACHINE, move || checker.tools.check())
            .step("dossier.compare", dossier::compare)
            .step("dossier.review", dossier::review)
            .step("dossier.apply", dossier::apply)
            .step_sharing(&shared, "dossier.sync", sync::sync)
            .step_sharing(&shared, "dossier.files", dossier::files)
            .step_sharing(&shared, "dossier.documents", dossier::documents)
            .step("dossier.summarise", dossier::summarise)
            .step("dossier.publish", publication::publish)
            .step_sharing(&shared, "dossier.read", document::read)
            .step_sharing(&shared, "dossier.convert", document::convert)
            .action(
                "dossier.index",
                Action::batch_sharing(&shared, DOCUMENTS_IN_BATCH, document::index),
            )
            .step("dossier.complete", document::complete)
            .action("dossier.text", Action::batch_sharing(&shared, PAGES_IN_BATCH, page::text))
            .step_sharing(&shared, "dossier.ocr", page::ocr)
            .action(
                "dossier.thumbnail",
                Action::batch_sharing(&shared, PAGES_IN_BATCH, page::thumbnail),
            )
            .feed(SYNC, move |store| sync::watch(watcher.clone(), store))
            .decision_page(machines::MACHINE, pages::dossier_link)
            .pages("Dossiers", pages::PATH, pages::routes(shared.clone()))
            .gauge("dossiers", "Published dossiers.", PUBLISHED_DOSSIERS)
            .gauge("dossier_documents", "Their documents.", PUBLISHED_DOCUMENTS)
            .gauge("dossier_pages", "The pages of the complete ones.", PUBLISHED_PAGES);

        if shared.settings.public {
            let routes = pages::public::routes(shared.clone());
            registry.public_pages(pages::public::PATH, shared.settings.public_listen, routes);
        }
        let searcher = shared.clone();
        let converter = shared.clone();
        if shared.search.is_some() {
            registry.service("[search]", move || searcher.clone().probe_search());
        }
        if shared.tika.is_some() {
            registry.service("Tika", move || converter.clone().probe_tika());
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
