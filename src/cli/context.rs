//! What a command is started with, and how a pipeline adds one.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::ArgMatches;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::logs;
use crate::{
    App, InputOption, NewItem, Settings, Site, Store, engine::mistake::suggestion,
    engine::site::Needed, engine::store::database::Database,
};

type Running = LocalBoxFuture<'static, Result<ExitCode>>;
type Runner = dyn Fn(&ArgMatches, CommandContext) -> Result<Running> + Send + Sync;

/// A subcommand that a pipeline adds.
pub struct Command {
    pub(super) parser: clap::Command,
    pub(super) run: Box<Runner>,
}

impl Command {
    /// Its name, help and arguments are those of `Arguments`.
    pub fn new<Arguments, Work>(
        run: impl Fn(Arguments, CommandContext) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: clap::Parser,
        Work: Future<Output = Result<ExitCode>> + 'static,
    {
        Self {
            parser: Arguments::command(),
            run: Box::new(move |matches, context| {
                Ok(Box::pin(run(Arguments::from_arg_matches(matches)?, context)))
            }),
        }
    }
}

/// The way from a command to the settings, the machines and the database. Each is read only
/// when asked for, so that a broken machine file does not keep an operator from `cancel`.
pub struct CommandContext {
    app: App,
    config: Option<PathBuf>,
    json: bool,
    existing_store: tokio::sync::OnceCell<Store>,
    /// The pipelines' options that were given.
    pub(super) options: Vec<(InputOption, String)>,
}

impl CommandContext {
    pub(super) fn new(app: App, config: Option<PathBuf>, json: bool, matches: &ArgMatches) -> Self {
        let value = |name| matches.subcommand()?.1.try_get_one::<String>(name).ok()?.cloned();
        let options =
            app.options.iter().filter_map(|option| Some((*option, value(option.name)?))).collect();
        Self { app, config, json, existing_store: Default::default(), options }
    }

    /// Whether `--json` was given.
    pub fn wants_json(&self) -> bool {
        self.json
    }

    /// Reads the settings, and starts the log.
    pub fn settings(&self) -> Result<Settings> {
        self.settings_logging(logs::QUIET)
    }

    /// Reads the settings and the machines.
    pub fn site(&self) -> Result<Site> {
        self.site_having(&[], Needed::All, logs::QUIET)
    }

    /// Like [`Self::site`], but it only warns of a mistake in another machine's file.
    pub(super) fn site_for(&self, machine: &str) -> Result<Site> {
        self.site_having(&[], Needed::Only(vec![machine.into()]), logs::QUIET)
    }

    /// Like [`Self::site`], but it only warns of a mistake in a machine's file.
    pub(super) fn site_as_it_is(&self) -> Result<Site> {
        self.site_having(&[], Needed::Only(Vec::new()), logs::QUIET)
    }

    /// The database, for a command that only looks or edits: it creates and migrates nothing.
    pub async fn existing_store(&self) -> Result<Store> {
        let connect = async || {
            let database = self.database()?;
            database.connect_existing().await?.ok_or_else(|| database.not_set_up())
        };
        self.existing_store.get_or_try_init(connect).await.cloned()
    }

    /// Does for one item what `stepwell run` does.
    pub async fn run(&self, item: NewItem) -> Result<ExitCode> {
        let machine = item.machine.clone();
        let site = self.site_for(&machine)?;
        let ids = site
            .store()
            .await?
            .submit(&[item])
            .await?
            .iter()
            .map(|submitted| submitted.id)
            .collect();
        super::run::work_on(&site, &machine, ids, json!({}), self).await
    }

    /// Says `news`, and then works on these items as `stepwell run` does. With `--json`, the
    /// summary has the fields of `facts` instead.
    pub async fn work_on(
        &self,
        machine: &str,
        news: &str,
        facts: Value,
        ids: Vec<i64>,
    ) -> Result<ExitCode> {
        if !self.json {
            super::say(news)?;
            if ids.is_empty() {
                return Ok(ExitCode::SUCCESS);
            }
        }
        let site = self.site_for(machine)?;
        if let Some(store) = self.existing_store.get() {
            site.adopt(store.clone());
        }
        super::run::work_on(&site, machine, ids, facts, self).await
    }

    pub(super) fn app(&self) -> &App {
        &self.app
    }

    pub(super) fn config(&self) -> Option<&Path> {
        self.config.as_deref()
    }

    pub(super) fn database(&self) -> Result<Database> {
        Ok(Database::of(&self.settings()?)?)
    }

    /// For a command that works, with what its `--has` adds to the settings.
    pub(super) fn site_having(&self, has: &[String], needed: Needed, level: &str) -> Result<Site> {
        let mut settings = self.settings_logging(level)?;
        settings.worker.has.extend_from_slice(has);
        let site = self.app.site_needing(settings, needed)?;
        let steps = || site.machines().flat_map(|machine| &machine.steps);
        let needs = || steps().flat_map(|step| &step.needs).map(String::as_str);
        let is_needed =
            |had: &str| had == "*" || needs().any(|need| need.eq_ignore_ascii_case(had));
        for had in has.iter().filter(|had| !is_needed(had.trim())) {
            tracing::warn!("no step needs `{had}`: {}", suggestion(had, needs()));
        }
        Ok(site)
    }

    fn settings_logging(&self, level: &str) -> Result<Settings> {
        let settings = Settings::load(self.config())?;
        self.app.check_settings(&settings)?;
        logs::start(&settings.log, level)?;
        Ok(settings)
    }
}
