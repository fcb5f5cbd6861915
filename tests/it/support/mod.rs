//! A scratch folder in which a test acts as a user would.

pub mod browser;
mod cluster;
pub mod console;
mod pooler;
mod process;
pub mod s3;
pub mod server;

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

pub use process::{Output, Running, is_alive};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use stepwell::{App, Settings, Site};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const POSTGRES_BIN: &str = "STEPWELL_POSTGRES_BIN";
const PATIENCE: Duration = Duration::from_secs(240);

/// Notes its key and pid in `started`, and stays until `open` or `open-KEY` exists.
const GATE: &str = r#"#!/bin/sh
echo "$STEPWELL_KEY $$" >> started
until [ -e open ] || [ -e "open-$STEPWELL_KEY" ]; do sleep 0.02; done
echo "{\"passed\": $$}"
"#;

/// What other people's servers are set to, as far as it bears on Stepwell.
pub const HOSTILE_DEFAULTS: &str = "
    CREATE PUBLICATION everything FOR ALL TABLES;
    ALTER ROLE stepwell SET default_transaction_isolation = serializable;
    ALTER ROLE stepwell SET lock_timeout = '1ms';
    ALTER ROLE stepwell SET statement_timeout = '10s';
    ALTER ROLE stepwell SET idle_in_transaction_session_timeout = '10s';
    ALTER ROLE stepwell SET datestyle = 'German, DMY';
    ALTER ROLE stepwell SET intervalstyle = sql_standard;
    ALTER ROLE stepwell SET timezone = 'Pacific/Chatham';
    ALTER ROLE stepwell SET standard_conforming_strings = off;
    ALTER ROLE stepwell SET array_nulls = off;
    ALTER ROLE stepwell SET transform_null_equals = on;
    ALTER ROLE stepwell SET bytea_output = escape;
    ALTER ROLE stepwell SET synchronous_commit = off";

pub struct Desk {
    folder: TempDir,
    pub runtime: Runtime,
    url: std::sync::OnceLock<String>,
    pooler: std::sync::OnceLock<pooler::Pooler>,
    copies_database: bool,
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}

/// The variable's value, or else a note that the test is skipped. Where all are required, that
/// fails it.
pub fn needed(variable: &str) -> Option<String> {
    let value = std::env::var(variable).ok();
    if value.is_none() {
        assert!(
            std::env::var_os("STEPWELL_TEST_REQUIRE_ALL").is_none(),
            "this test needs {variable}, which is not set"
        );
        // Past the test harness, which would hide it.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped {test}: {variable} is not set\n").as_bytes(),
        );
    }
    value
}

/// The size of a large test: `usual`, or `full` where that is asked for as the tests are built.
pub const fn sized(usual: usize, full: usize) -> usize {
    if option_env!("STEPWELL_TEST_FULL_SIZE").is_some() { full } else { usual }
}

/// A folder of third-party files, which are not part of the project.
pub fn test_data(folder: &str) -> Option<PathBuf> {
    Some(Path::new(&needed("STEPWELL_TEST_DATA")?).join(folder))
}

/// A file of this repository.
pub fn own_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What a program prints, which must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    Running::start(command).finish().exits(0)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Whether every desk's commands go through PgBouncer.
fn is_pooled() -> bool {
    std::env::var_os("STEPWELL_TEST_POOLED").is_some()
}

fn inherited(names: &[&'static str]) -> Vec<(&'static str, std::ffi::OsString)> {
    names.iter().filter_map(|name| Some((*name, std::env::var_os(name)?))).collect()
}

impl Desk {
    pub fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let desk = Self {
            folder: TempDir::new().unwrap(),
            runtime,
            url: Default::default(),
            pooler: Default::default(),
            copies_database: true,
        };
        desk.script("gate", GATE);
        desk
    }

    /// For a test of how, or whether, a command makes its database.
    pub fn without_copied_database() -> Self {
        let mut desk = Self::new();
        desk.copies_database = false;
        desk
    }

    /// With the machine `m`, whose file goes on with `rest`, and a migrated database.
    pub fn with(rest: &str) -> Self {
        let desk = Self::new();
        desk.machine("m", rest);
        desk.ok("db migrate");
        desk
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Written by another process: a file that this one has open could not be executed by its
    /// children.
    pub fn script(&self, name: &str, text: &str) {
        let mut write = Command::new("sh");
        write
            .args(["-c", r#"mkdir -p "${2%/*}" && printf %s "$1" > "$2""#, "sh", text])
            .arg(self.path(name));
        assert!(write.status().unwrap().success());
        std::fs::set_permissions(self.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn machine(&self, name: &str, rest: &str) {
        self.write(&format!("state_machines/{name}.toml"), format!("name = '{name}'\n{rest}"));
    }

    /// The binary, with none of the surrounding environment's settings or proxies.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stepwell"));
        command.args(words.split_whitespace()).current_dir(self.folder.path()).env_clear();
        command.envs(inherited(&["PATH", "HOME", POSTGRES_BIN]));
        command.envs(self.pooled_url());
        command
    }

    /// This test binary, as a process that runs only the ignored test `name`.
    pub fn own_worker(&self, name: &str) -> Command {
        let mut worker = Command::new(std::env::current_exe().unwrap());
        worker.args(["--exact", name, "--ignored", "--nocapture"]).current_dir(self.folder.path());
        worker.env_clear().envs(inherited(&["PATH", POSTGRES_BIN])).envs(self.pooled_url());
        worker
    }

    /// A shell in the folder, with the binary on its path.
    pub fn shell(&self, script: &str) -> Command {
        let bin = Path::new(env!("CARGO_BIN_EXE_stepwell")).parent().unwrap();
        let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.folder.path()).env_clear().env("PATH", path);
        shell.envs(inherited(&[POSTGRES_BIN]));
        shell
    }

    /// From now on, commands reach the database through PgBouncer. The test's own SQL does not.
    pub fn pool(&self, size: usize) {
        self.url();
        self.pooler.get_or_init(|| pooler::Pooler::start(&self.path(".stepwell/postgres"), size));
    }

    fn pooled_url(&self) -> Option<(String, String)> {
        self.pooler.get().map(|pooler| ("DATABASE_URL".into(), pooler.url.clone()))
    }

    pub fn start(&self, words: &str) -> Running {
        let makes_database =
            ["db migrate", "run ", "submit "].iter().any(|command| words.starts_with(command));
        if makes_database && self.copies_database && !self.path(".stepwell").exists() {
            cluster::copy_into(self.folder.path());
            if is_pooled() && words != "db migrate" {
                self.ok("db migrate");
            }
        }
        Running::start(&mut self.command(words))
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> Output {
        self.start(words).finish()
    }

    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        let printed = self.run(words).exits(0);
        if words == "db migrate" && is_pooled() {
            self.pool(20);
        }
        printed
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{words} --json")).stdout).unwrap()
    }

    pub fn site(&self, app: &App) -> Site {
        let settings = Settings::parse(
            &self.path("stepwell.toml"),
            &self.read("stepwell.toml"),
            self.pooled_url(),
        )
        .unwrap();
        app.site(settings).unwrap()
    }

    pub fn url(&self) -> &str {
        self.url.get_or_init(|| self.ok("db url").trim().into())
    }

    pub fn session(&self) -> Session<'_> {
        self.try_session().unwrap()
    }

    pub fn try_session(&self) -> sqlx::Result<Session<'_>> {
        self.session_at(self.url())
    }

    fn session_at(&self, url: &str) -> sqlx::Result<Session<'_>> {
        Ok(Session {
            connection: self.runtime.block_on(PgConnection::connect(url))?,
            runtime: &self.runtime,
        })
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.session().sql(sql)
    }

    #[track_caller]
    pub fn refused(&self, sql: &str) -> String {
        stepwell::store::Error::from(self.session().try_sql(sql).unwrap_err()).to_string()
    }

    /// Waits until the query gives `expected`.
    #[track_caller]
    pub fn until(&self, sql: &str, expected: &str) {
        let mut session = self.session();
        let deadline = Instant::now() + PATIENCE;
        wait_until(sql, || {
            let found = session.sql(sql);
            assert!(
                Instant::now() + Duration::from_secs(1) < deadline,
                "{sql}\ngave {found:?}, not {expected:?}"
            );
            found == expected
        });
    }

    /// Waits until the item is at `state|status`.
    #[track_caller]
    pub fn until_at(&self, key: &str, expected: &str) {
        self.until(
            &format!("SELECT state, status FROM stepwell.items WHERE key = '{key}'"),
            expected,
        );
    }

    pub fn at(&self, key: &str) -> String {
        self.column("state, status", key)
    }

    pub fn column(&self, column: &str, key: &str) -> String {
        self.sql(&format!("SELECT {column} FROM stepwell.items WHERE key = '{key}'"))
    }

    pub fn events(&self, key: &str) -> String {
        self.sql(&format!(
            "SELECT string_agg(event, ' ' ORDER BY h.id) FROM stepwell.history h
             JOIN stepwell.items i ON i.id = item_id WHERE key = '{key}'"
        ))
    }

    /// Waits until the gate has been started `count` times, and returns each start's key and pid.
    #[track_caller]
    pub fn until_started(&self, count: usize) -> Vec<(String, i32)> {
        wait_until(&format!("{count} steps have started"), || {
            self.read("started").lines().count() >= count
        });
        let start = |line: &str| {
            line.rsplit_once(' ').map(|(key, pid)| (key.to_owned(), pid.parse().unwrap()))
        };
        self.read("started").lines().filter_map(start).collect()
    }

    pub fn postmaster(&self) -> Option<i32> {
        self.read(".stepwell/postgres/postmaster.pid").lines().next()?.parse().ok()
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        if let Some(pid) = self.postmaster().filter(|pid| process::is_postgres(*pid)) {
            process::signal(pid, nix::sys::signal::SIGQUIT);
            wait_until("Postgres has stopped", || !is_alive(pid));
        }
    }
}

/// One connection, as a person's psql would be.
pub struct Session<'a> {
    connection: PgConnection,
    runtime: &'a Runtime,
}

impl Session<'_> {
    /// Rows on lines, with `|` between the columns.
    #[track_caller]
    pub fn sql(&mut self, sql: &str) -> String {
        self.try_sql(sql).unwrap()
    }

    pub fn try_sql(&mut self, sql: &str) -> sqlx::Result<String> {
        let rows = self
            .runtime
            .block_on(sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection))?;
        let line = |row: &sqlx::postgres::PgRow| {
            let cells = (0..row.len())
                .map(|n| row.get_unchecked::<Option<String>, _>(n).unwrap_or_default());
            cells.collect::<Vec<_>>().join("|")
        };
        Ok(rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
