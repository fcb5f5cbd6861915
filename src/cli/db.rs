//! `stepwell db`

use std::{ffi::OsString, os::unix::process::CommandExt};

use anyhow::{Context, Result, bail};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{CommandContext, say, say_json};
use crate::engine::{
    site::Opened,
    store::{
        Registrar,
        database::{Database, operator},
        private::Programs,
    },
    text::counted,
    usage::Unused,
};

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// Create or update the tables, and register the machines
    Migrate,
    /// Create the private Postgres with no tables in it, to restore a dump into
    Create,
    /// Print the database's URL, for other programs
    Url,
    /// Open psql on the database
    #[command(disable_help_flag = true)]
    Psql {
        /// Passed on to psql
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Stop the private Postgres
    Stop,
}

pub(super) async fn run(subcommand: Subcommand, context: &CommandContext) -> Result<()> {
    match subcommand {
        Subcommand::Migrate => migrate(context).await,
        Subcommand::Create => create(context).await,
        Subcommand::Url if context.wants_json() => say_json(&json!({ "url": url(context).await? })),
        Subcommand::Url => say(url(context).await?),
        Subcommand::Psql { arguments } => psql(
            &url(context).await?,
            matches!(context.database()?, Database::Private(_)),
            arguments,
        ),
        Subcommand::Stop => stop(context).await,
    }
}

async fn migrate(context: &CommandContext) -> Result<()> {
    let site = context.site()?;
    let Opened { stopped_workers: stopped, unfinished, .. } =
        site.open_as(Registrar::Migration).await?;
    if !stopped.is_empty() && !context.wants_json() {
        say(format!(
            "These workers are too old, and take no more work. Restart them: {}",
            stopped.join(", ")
        ))?;
    }
    if !unfinished.is_empty() {
        bail!("{}", unfinished.join("\n"));
    }
    let names: Vec<&str> = site.machines().map(|machine| machine.name.as_str()).collect();
    let database = site.database().label();
    if context.wants_json() {
        return say_json(
            &json!({ "database": database, "machines": names, "stopped_workers": stopped }),
        );
    }
    let unused = Unused::of(&site, Some(site.store().await?)).await?;
    let in_use = Vec::from_iter(names.into_iter().filter(|name| !unused.has_machine(name)));
    let listed = if in_use.is_empty() { "none yet".into() } else { in_use.join(", ") };
    say(format!("Up to date: {database}\nMachines: {listed}"))
}

async fn create(context: &CommandContext) -> Result<()> {
    let database = context.database()?;
    if !matches!(database, Database::Private(_)) {
        bail!(
            "{} is not Stepwell's private Postgres; make a database there with createdb",
            database.label()
        );
    }
    database.reach().await?;
    if context.wants_json() {
        return say_json(&json!({ "database": database.label() }));
    }
    say(format!("Running: {}", database.label()))
}

async fn url(context: &CommandContext) -> Result<String> {
    match context.database()? {
        Database::Given(_, url) => Ok(url.expose_secret().into()),
        Database::Private(server) if server.version()?.is_none() => {
            Err(Database::Private(server).not_set_up())
        }
        Database::Private(server) => {
            Database::Private(server.clone()).reach().await?;
            server.url()
        }
    }
}

fn psql(url: &str, is_private: bool, arguments: Vec<OsString>) -> Result<()> {
    let installed =
        Programs::newest().map(|programs| programs.path("psql")).filter(|path| path.exists());
    let mut psql = std::process::Command::new(installed.unwrap_or("psql".into()));
    // There everyone has the same role, so the history needs another name.
    if is_private {
        let given = std::env::var("PGOPTIONS").unwrap_or_default();
        let actor = operator().replace([' ', '\\'], "_");
        psql.env("PGOPTIONS", format!("-c stepwell.actor={actor} {given}"));
    }
    // Other users can read a command's arguments, but not its environment.
    let mut url = url::Url::parse(url)?;
    if let Some(password) = url.password() {
        psql.env(
            "PGPASSWORD",
            &*percent_encoding::percent_decode_str(password).decode_utf8_lossy(),
        );
        let _ = url.set_password(None);
    }
    if let Some((_, password)) = url.query_pairs().find(|(name, _)| name == "password") {
        psql.env("PGPASSWORD", &*password);
        let others = url
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.starts_with("password="));
        let others = others.collect::<Vec<_>>().join("&");
        url.set_query(Some(&others));
    }
    let error = psql.arg("--dbname").arg(url.as_str()).args(arguments).exec();
    Err(error).context("cannot start psql; install it (on Debian: apt install postgresql-client)")
}

async fn stop(context: &CommandContext) -> Result<()> {
    let database = context.database()?;
    let Database::Private(server) = &database else {
        bail!(
            "{} is not Stepwell's private Postgres, so Stepwell does not stop it",
            database.label()
        );
    };
    if server.is_running()?
        && let Ok(Some(store)) = database.connect_existing().await
        && let workers @ [first, ..] = &store.workers().await?[..]
    {
        bail!(
            "{} would start it again at once; stop {} first",
            counted(workers.len(), "worker"),
            first.name
        );
    }
    let was_running = server.stop()?;
    if context.wants_json() {
        return say_json(&json!({ "was_running": was_running }));
    }
    say(if was_running { "Stopped." } else { "It was not running." })
}
