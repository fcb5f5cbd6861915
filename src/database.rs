//! Which Postgres a site uses, and how it is reached.

use anyhow::{Context, Result, bail};
use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::PgConnectOptions;

use crate::{
    Mistake, Settings, Store,
    store::{self, Ledger, private::PrivatePostgres},
};

const SERVER_VERSION_LEAST: i32 = 140_000;

#[derive(Clone)]
pub(crate) enum Database {
    Given(Box<PgConnectOptions>, SecretString),
    Private(PrivatePostgres),
}

impl Database {
    pub fn of(settings: &Settings) -> Result<Self, Mistake> {
        crate::kit::http::tls_install();
        let Some(url) = &settings.database.url else {
            if settings.database.require_url {
                return Err(Mistake::new(
                    "there is no database URL, and [database] require_url rules out a private Postgres; set DATABASE_URL",
                ));
            }
            return Ok(Self::Private(PrivatePostgres::of(&settings.data_dir)));
        };
        let text = url.expose_secret().trim();
        let has_scheme = text.starts_with("postgres://") || text.starts_with("postgresql://");
        match text.parse() {
            Ok(options) if has_scheme => Ok(Self::Given(Box::new(options), text.into())),
            _ => Err(Mistake::new(
                "the database URL (DATABASE_URL or [database] url) cannot be read; write it as \
                 postgres://USER:PASSWORD@HOST:PORT/DATABASE, with %-escapes for any / ? # or @ in the password",
            )),
        }
    }

    /// Names it, without its password.
    pub fn label(&self) -> String {
        match self {
            Self::Private(server) => format!("private Postgres in {}", server.folder().display()),
            Self::Given(options, _) => {
                let host = options.get_socket().map_or(options.get_host().into(), |path| path.to_string_lossy());
                let (user, port) = (options.get_username(), options.get_port());
                format!("postgres://{user}@{host}:{port}/{}", options.get_database().unwrap_or(user))
            }
        }
    }

    /// Creates and starts a private server as needed.
    pub async fn reach(&self) -> Result<PgConnectOptions> {
        let options = match self.clone() {
            Self::Given(options, _) => *options,
            Self::Private(server) => tokio::task::spawn_blocking(move || server.ensure_running()).await??,
        };
        // PgBouncer refuses a connection that asks for extra_float_digits.
        Ok(options.application_name("stepwell").extra_float_digits(None))
    }

    pub async fn connect(&self) -> Result<Store> {
        let store = Store::connect(self.reach().await?, matches!(self, Self::Given(..)))
            .await
            .with_context(|| format!("cannot connect to {}", self.label()))?;
        let version = store::server_version(&store).await?;
        if version < SERVER_VERSION_LEAST {
            bail!("{} runs PostgreSQL {}; Stepwell needs 14 or later", self.label(), version / 10_000);
        }
        Ok(store.acting_as(operator()))
    }

    /// `None` if Stepwell has not been set up there. It creates and migrates nothing.
    pub async fn connect_existing(&self) -> Result<Option<Store>> {
        if matches!(self, Self::Private(server) if server.version()?.is_none()) {
            return Ok(None);
        }
        let store = self.connect().await?;
        let ledger = Ledger::engine();
        if !ledger.exists(&store).await? {
            return Ok(None);
        }
        if !ledger.is_applied(&store).await? {
            bail!("{} is from an earlier release; bring it up to date with: stepwell db migrate", self.label());
        }
        Ok(Some(store))
    }

    pub fn not_set_up(&self) -> anyhow::Error {
        let advice = match self {
            Self::Private(_) => {
                "Set DATABASE_URL, or go to the folder with your stepwell.toml. To start a new one here"
            }
            Self::Given(..) => "Check the URL. To set it up",
        };
        anyhow::anyhow!("there is no Stepwell database at: {}\n{advice}: stepwell db migrate", self.label())
    }
}

/// Who is at the keyboard, for the history.
pub(crate) fn operator() -> String {
    let account = nix::unistd::User::from_uid(nix::unistd::Uid::current()).ok().flatten().map(|user| user.name);
    let name = std::env::var("SUDO_USER").ok().or(account).unwrap_or("unknown".into());
    format!("{name}@{}", nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
}
