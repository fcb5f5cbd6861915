//! Finds Postgres's programs, or fetches them where none are installed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Account;

#[cfg(feature = "fetch-postgres")]
use super::fetch::fetch;

const VERSION_LEAST: u32 = 14;
const VERSION_FETCHED: u32 = 17;
/// The variable that names the one folder to look in.
const CHOSEN: &str = "STEPWELL_POSTGRES_BIN";

/// Folders that hold one installation per version, and how the names of those begin.
const SHELVES: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/local", "pgsql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

/// The `bin` folder of one installation.
pub(crate) struct Programs(PathBuf);

impl Programs {
    pub fn path(&self, program: &str) -> PathBuf {
        self.0.join(program)
    }

    /// The newest installation that this user can run.
    pub fn newest() -> Option<Self> {
        Self::find(None, &Account::own())
    }

    pub(super) fn find_or_fetch(major: Option<u32>, account: &Account) -> Result<Self> {
        if let Some(programs) = Self::find(major, account) {
            return Ok(programs);
        }
        let wanted = major.map_or(format!("{VERSION_LEAST} or later"), |major| major.to_string());
        if let Some(folder) = chosen() {
            anyhow::bail!(
                "{CHOSEN} is {}, which has no PostgreSQL {wanted} that the server's user can run",
                folder.display()
            );
        }
        let advice = format!(
            "PostgreSQL {wanted} is not installed, and fetching it failed. \
             Install it (on Debian: apt install postgresql), or set DATABASE_URL"
        );
        let shelf = fetched_shelf().context("there is no home folder to keep it in");
        shelf
            .and_then(|shelf| fetch(major.unwrap_or(VERSION_FETCHED), &shelf))
            .context(advice.clone())?;
        Self::find(major, account).context(advice)
    }

    fn find(major: Option<u32>, account: &Account) -> Option<Self> {
        let shelves = SHELVES.into_iter().map(|(shelf, prefix)| (PathBuf::from(shelf), prefix));
        let shelved =
            shelves.chain(fetched_shelf().map(|shelf| (shelf, ""))).flat_map(|(shelf, prefix)| {
                let entries = std::fs::read_dir(shelf).into_iter().flatten().flatten();
                entries
                    .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
                    .map(|entry| entry.path().join("bin"))
            });
        let on_path: Vec<PathBuf> =
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let folders: Vec<PathBuf> = match chosen() {
            Some(folder) => vec![folder],
            None => shelved.chain(on_path).collect(),
        };
        folders
            .into_iter()
            .filter_map(|folder| {
                Some(folder.join("initdb").canonicalize().ok()?.parent()?.to_owned())
            })
            .filter_map(|folder| Some((major_of(&folder, account)?, folder)))
            .filter(|(found, _)| major.map_or(*found >= VERSION_LEAST, |major| *found == major))
            .max_by_key(|(found, _)| *found)
            .map(|(_, folder)| Self(folder))
    }
}

fn chosen() -> Option<PathBuf> {
    std::env::var_os(CHOSEN).filter(|folder| !folder.is_empty()).map(Into::into)
}

/// `None` also where `account` may not run it.
fn major_of(folder: &Path, account: &Account) -> Option<u32> {
    let output = account.command(&folder.join("postgres")).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.split(|c: char| !c.is_ascii_digit()).find_map(|number| number.parse().ok())
}

/// Not in root's home, where the account that runs the server could not reach them.
fn fetched_shelf() -> Option<PathBuf> {
    let cache = if nix::unistd::Uid::effective().is_root() {
        PathBuf::from("/var/cache")
    } else {
        std::env::home_dir()?.join(".cache")
    };
    Some(cache.join("stepwell/postgresql"))
}

#[cfg(not(feature = "fetch-postgres"))]
fn fetch(_: u32, _: &Path) -> Result<()> {
    anyhow::bail!("this program was built without Stepwell's feature `fetch-postgres`")
}
