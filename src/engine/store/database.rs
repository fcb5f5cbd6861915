//! Which Postgres a site uses, and how it is reached.

use anyhow::{Context, Result, bail};
use secrecy::SecretString;
use sqlx::postgres::PgConnectOptions;

use super::{Applied, Fit, Schema, Server, Store, private::PrivatePostgres};
use crate::engine::{mistake::Mistake, settings::Settings, tls};

#[derive(Clone)]
pub(crate) enum Database {
    Given(Box<PgConnectOptions>, SecretString),
    Private(PrivatePostgres),
}

impl Database {
    pub fn of(settings: &Settings) -> Result<Self, Mistake> {
        tls::install_provider();
        let Some(url) = &settings.database.url else {
            if settings.database.require_url {
                return Err(Mistake::new(
                    "there is no database URL, and [database] require_url rules out a private \
                     Postgres; set DATABASE_URL",
                ));
            }
            return Ok(Self::Private(PrivatePostgres::of(&settings.data_dir)));
        };
        let url = url.reveal()?;
        let text = url.trim();
        let has_scheme = text.starts_with("postgres://") || text.starts_with("postgresql://");
        match text.parse() {
            Ok(options) if has_scheme => Ok(Self::Given(Box::new(options), text.into())),
            _ => Err(Mistake::new(
                "the database URL (DATABASE_URL or [database] url) cannot be read; write it as \
                 postgres://USER:PASSWORD@HOST:PORT/DATABASE, with %-escapes for any / ? # or @ in \
                 the password",
            )),
        }
    }

    /// Names it, without its password.
    pub fn label(&self) -> String {
        match self {
            Self::Private(server) => format!("private Postgres in {}", server.folder().display()),
            Self::Given(options, _) => {
                let host = options
                    .get_socket()
                    .map_or(options.get_host().into(), |path| path.to_string_lossy());
                let user = options.get_username();
                let port = options.get_port();
                format!(
                    "postgres://{user}@{host}:{port}/{}",
                    options.get_database().unwrap_or(user)
                )
            }
        }
    }

    /// Creates and starts a private server as needed.
    pub async fn reach(&self) -> Result<PgConnectOptions> {
        let options = match self.clone() {
            Self::Given(options, _) => *options,
            Self::Private(server) => {
                tokio::task::spawn_blocking(move || server.ensure_running()).await??
            }
        };
        // PgBouncer refuses a connection that asks for extra_float_digits.
        Ok(options.application_name("stepwell").extra_float_digits(None))
    }

    pub async fn connect(&self) -> Result<Store> {
        let store = Store::connect(self.reach().await?, matches!(self, Self::Given(..)))
            .await
            .with_context(|| format!("cannot connect to {}", self.label()))?;
        if let Some(cause) = Server::of(&store).await?.unfit() {
            bail!("{} {cause}", self.label());
        }
        Ok(store.acting_as(operator()))
    }

    /// `None` if Stepwell has not been set up there. It creates and migrates nothing.
    pub async fn inspect(&self, schema: &Schema) -> Result<Option<(Store, Fit)>> {
        if matches!(self, Self::Private(server) if server.version()?.is_none()) {
            return Ok(None);
        }
        let store = self.connect().await?;
        let fit = schema.fit(&store).await?;
        if fit != Fit::Absent {
            return Ok(Some((store, fit)));
        }
        let server = Server::of(&store).await?;
        if server.is_utf8() { Ok(None) } else { Err(self.not_utf8(&server)) }
    }

    /// Like [`Self::inspect`], and refuses one that needs migrating.
    pub async fn connect_existing(&self) -> Result<Option<Store>> {
        match self.inspect(&Schema::engine()).await? {
            Some((_, Fit::Behind)) => {
                bail!(
                    "{} is from an earlier release; bring it up to date with: stepwell db migrate",
                    self.label()
                )
            }
            found => Ok(found.map(|(store, _)| store)),
        }
    }

    /// For `worker` and `submit`, which cron may start without its URL or in the wrong folder:
    /// an empty private database would make that look healthy.
    pub async fn refuse_to_create(&self) -> Result<()> {
        if matches!(self, Self::Private(_)) && self.inspect(&Schema::engine()).await?.is_none() {
            return Err(self.not_set_up());
        }
        Ok(())
    }

    /// Creates or updates the tables.
    pub async fn migrate(
        &self,
        store: &Store,
        schema: &Schema,
        may_stop_workers: bool,
    ) -> Result<Applied> {
        let server = Server::of(store).await?;
        if server.is_read_only {
            bail!(
                "{} is read-only: it is a standby, or has default_transaction_read_only on",
                self.label()
            );
        }
        if !server.is_utf8() && schema.fit(store).await? == Fit::Absent {
            return Err(self.not_utf8(&server));
        }
        schema
            .apply(store, may_stop_workers)
            .await
            .with_context(|| format!("cannot migrate {}", self.label()))
    }

    fn not_utf8(&self, server: &Server) -> anyhow::Error {
        anyhow::anyhow!(
            "{} has the encoding {}, and Stepwell needs UTF8; make one with: \
             CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0",
            self.label(),
            server.encoding
        )
    }

    pub fn not_set_up(&self) -> anyhow::Error {
        let advice = match self {
            Self::Private(_) => {
                "Set DATABASE_URL, or go to the folder with your stepwell.toml. To start a new one \
                 here"
            }
            Self::Given(..) => "Check the URL. To set it up",
        };
        anyhow::anyhow!(
            "there is no Stepwell database at: {}\n{advice}: stepwell db migrate",
            self.label()
        )
    }
}

/// Who is at the keyboard, for the history.
pub(crate) fn operator() -> String {
    let account = nix::unistd::User::from_uid(nix::unistd::Uid::current())
        .ok()
        .flatten()
        .map(|user| user.name);
    let name = std::env::var("SUDO_USER").ok().or(account).unwrap_or("unknown".into());
    format!("{name}@{}", nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
}
