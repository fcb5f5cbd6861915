//! The Postgres that Stepwell runs for a data folder when it is given no server.
//!
//! The server inherits a lock on its own folder. So "the lock is free" proves that no server
//! lives, whatever a pid file says after a power cut.

mod account;
#[cfg(feature = "fetch-postgres")]
mod fetch;
mod programs;
mod socket;

use std::{
    fs::{DirBuilder, File, Permissions, TryLockError},
    io::Write,
    os::unix::{
        fs::{DirBuilderExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
    process::Child,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{sys::signal, unistd::Pid};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use crate::engine::disk;
use account::Account;
pub(crate) use programs::Programs;

const ROLE: &str = "stepwell";
const LOCALE: &str = if cfg!(target_os = "linux") { "C.UTF-8" } else { "en_US.UTF-8" };
const PATIENCE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(10);

/// The socket is in the server's own folder, which only its owner can enter.
const CONFIGURATION: &str = "
# Stepwell's choices. Yours go below them.
listen_addresses = ''
unix_socket_directories = '.'
unix_socket_permissions = 0700
port = 5432
fsync = on
max_connections = 200
# The default would put people's own tables into the schema that is named like the role.
search_path = public
log_checkpoints = off
log_min_error_statement = panic
log_error_verbosity = terse
";

#[derive(Clone)]
pub(crate) struct PrivatePostgres {
    data_dir: PathBuf,
    cluster: PathBuf,
}

impl PrivatePostgres {
    pub fn of(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.into(), cluster: data_dir.join("postgres") }
    }

    pub fn folder(&self) -> &Path {
        &self.cluster
    }

    /// The major version that made the database. `None` if there is no database yet.
    pub fn version(&self) -> Result<Option<u32>> {
        match fs_err::read_to_string(self.cluster.join("PG_VERSION")) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            text => Ok(Some(text?.trim().parse().context("PG_VERSION is damaged")?)),
        }
    }

    /// Creates and starts the server as needed. Blocks.
    pub fn ensure_running(&self) -> Result<PgConnectOptions> {
        data_dir_create(&self.data_dir)?;
        let _turn = self.take_turn()?;
        if self.version()?.is_none() {
            self.create()?;
        }
        let socket_dir = socket::folder_for(&self.cluster)?;
        let deadline = Instant::now() + PATIENCE;
        let mut started: Option<Child> = None;
        while !(self.pid_file_line(7).as_deref() == Some("ready") && is_listening(&socket_dir)) {
            if let Some(server) = &mut started {
                ensure!(
                    server.try_wait()?.is_none(),
                    "Postgres did not start:\n{}",
                    self.log_tail()
                );
            } else if let Some(lock) =
                self.lock_if_stopped()?.filter(|_| !is_listening(&socket_dir))
            {
                started = Some(self.start(lock)?);
            }
            ensure!(Instant::now() < deadline, "Postgres is still not ready:\n{}", self.log_tail());
            std::thread::sleep(POLL);
        }
        if let Some(mut server) = started {
            std::thread::spawn(move || server.wait());
        }
        let options = PgConnectOptions::new_without_pgpass().socket(socket_dir).port(5432);
        Ok(options.username(ROLE).database("postgres").ssl_mode(PgSslMode::Disable))
    }

    /// A URL for psql and other programs.
    pub fn url(&self) -> Result<String> {
        let folder = socket::folder_for(&self.cluster)?;
        let host: String =
            url::form_urlencoded::byte_serialize(folder.as_os_str().as_encoded_bytes()).collect();
        let host = host.replace('+', "%20").replace("%2F", "/");
        Ok(format!("postgresql:///postgres?host={host}&port=5432&user={ROLE}"))
    }

    pub fn is_running(&self) -> Result<bool> {
        if self.version()?.is_none() {
            return Ok(false);
        }
        let _turn = self.take_turn()?;
        Ok(self.lock_if_stopped()?.is_none())
    }

    /// False if it was not running. Blocks.
    pub fn stop(&self) -> Result<bool> {
        if self.version()?.is_none() {
            return Ok(false);
        }
        let _turn = self.take_turn()?;
        if self.lock_if_stopped()?.is_some() {
            return Ok(false);
        }
        let pid = self.pid_file_line(0).and_then(|pid| pid.parse().ok()).filter(|pid| *pid > 1);
        signal::kill(
            Pid::from_raw(pid.context("Postgres runs, but its pid file is gone")?),
            signal::SIGINT,
        )?;
        let deadline = Instant::now() + PATIENCE;
        while self.lock_if_stopped()?.is_none() {
            ensure!(Instant::now() < deadline, "Postgres has not stopped:\n{}", self.log_tail());
            std::thread::sleep(POLL);
        }
        Ok(true)
    }

    fn take_turn(&self) -> Result<File> {
        let lock = fs_err::File::open(&self.data_dir)?.into_parts().0;
        lock.lock().with_context(|| format!("cannot lock {}", self.data_dir.display()))?;
        Ok(lock)
    }

    fn lock_if_stopped(&self) -> Result<Option<File>> {
        lock_if_free(&self.cluster)
    }

    /// Under another name until it is whole, so that a crash leaves no half-made database.
    fn create(&self) -> Result<()> {
        ensure!(
            !self.cluster.exists(),
            "{} is not a Postgres database; restore it from a backup or move it away",
            self.cluster.display()
        );
        let account = Account::for_folder(&self.data_dir)?;
        let programs = Programs::find_or_fetch(None, &account)?;
        let draft = self.data_dir.join("postgres.new");
        if draft.exists() {
            // The `initdb` of a command that was killed may still be at work.
            File::open(&draft)?.lock()?;
            fs_err::remove_dir_all(&draft)?;
        }
        DirBuilder::new().mode(0o700).create(&draft)?;
        account.take_over(&draft)?;
        let lock = lock_if_free(&draft)?.context("the new database folder is locked")?;
        let output = account
            .command_in(&programs.path("initdb"), &draft, lock)
            .args([
                "--username",
                ROLE,
                "--auth=trust",
                "--encoding=UTF8",
                "--locale",
                LOCALE,
                "--data-checksums",
            ])
            .output()?;
        if !output.status.success() {
            bail!("initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        let mut configuration =
            fs_err::OpenOptions::new().append(true).open(draft.join("postgresql.conf"))?;
        configuration.write_all(CONFIGURATION.as_bytes())?;
        configuration.sync_all()?;
        fs_err::rename(&draft, &self.cluster)?;
        Ok(File::open(&self.data_dir)?.sync_all()?)
    }

    fn start(&self, lock: File) -> Result<Child> {
        let account = Account::for_folder(&self.cluster)?;
        let programs = Programs::find_or_fetch(self.version()?, &account)?;
        account.take_over(&self.cluster)?;
        // A copy may have lost its modes, and Postgres refuses a folder that others can read.
        fs_err::set_permissions(&self.cluster, Permissions::from_mode(0o700))?;
        // After a restart of the host, the pid in these may belong to any process.
        for stale in ["postmaster.pid", ".s.PGSQL.5432.lock"].map(|name| self.cluster.join(name)) {
            if stale.exists() {
                fs_err::remove_file(stale)?;
            }
        }
        let log = self.log_open()?;
        let mut command = account.command_in(&programs.path("postgres"), &self.cluster, lock);
        command.stdout(log.try_clone()?).stderr(log).spawn().context("cannot start Postgres")
    }

    fn log_open(&self) -> Result<File> {
        use fs_err::os::unix::fs::OpenOptionsExt;
        let path = self.data_dir.join("postgres.log");
        if path.exists() {
            fs_err::rename(&path, self.data_dir.join("postgres.log.old"))?;
        }
        Ok(fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path)?
            .into_parts()
            .0)
    }

    fn log_tail(&self) -> String {
        let log = fs_err::read_to_string(self.data_dir.join("postgres.log"))
            .unwrap_or_else(|error| error.to_string());
        // On a full disk, Postgres cannot even say so.
        let disk_trouble = disk::trouble(&self.cluster);
        let lines: Vec<&str> = log.lines().chain(disk_trouble.as_deref()).collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }

    fn pid_file_line(&self, number: usize) -> Option<String> {
        let text = std::fs::read_to_string(self.cluster.join("postmaster.pid")).ok()?;
        Some(text.lines().nth(number)?.trim().to_owned())
    }
}

fn lock_if_free(folder: &Path) -> Result<Option<File>> {
    let lock = fs_err::File::open(folder)?.into_parts().0;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", folder.display()))
        }
    }
}

fn is_listening(socket_dir: &Path) -> bool {
    UnixStream::connect(socket_dir.join(socket::NAME)).is_ok()
}

/// Creates the data folder, closed to other users and hidden from git.
pub(crate) fn data_dir_create(data_dir: &Path) -> Result<()> {
    if !data_dir.exists() {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(data_dir);
        created.with_context(|| format!("cannot create the data folder {}", data_dir.display()))?;
        fs_err::write(data_dir.join(".gitignore"), "*\n")?;
    }
    Ok(())
}
