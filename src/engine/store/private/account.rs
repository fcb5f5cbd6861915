//! Who the private server runs as. Postgres refuses to run as root.

use std::{
    fs::File,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use nix::unistd::{Uid, User};

/// Moves the folder from standard input to descriptor 3, and closes what else a shell may have
/// passed down: the server outlives this command, and must not keep a caller's lock or pipe.
const HAND_OVER: &str = r#"exec "$@" 3<&0 0</dev/null 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-"#;

/// `None` is whoever runs Stepwell.
pub(crate) struct Account(Option<User>);

impl Account {
    pub fn own() -> Self {
        Self(None)
    }

    /// For root: the folder's owner if that is someone else, or else an account without privileges.
    pub fn for_folder(folder: &Path) -> Result<Self> {
        if !Uid::effective().is_root() {
            return Ok(Self::own());
        }
        let owner = User::from_uid(fs_err::metadata(folder)?.uid().into())?
            .filter(|owner| !owner.uid.is_root());
        let user = owner.or(User::from_name("postgres")?).or(User::from_name("nobody")?);
        Ok(Self(Some(user.context(
            "Postgres cannot run as root, and there is no user `postgres` or `nobody`",
        )?)))
    }

    pub fn take_over(&self, folder: &Path) -> Result<()> {
        let Some(user) = &self.0 else { return Ok(()) };
        if fs_err::metadata(folder)?.uid() != user.uid.as_raw() {
            for entry in walkdir::WalkDir::new(folder).contents_first(true) {
                fs_err::os::unix::fs::lchown(
                    entry?.path(),
                    Some(user.uid.into()),
                    Some(user.gid.into()),
                )?;
            }
        }
        Ok(())
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C").current_dir("/");
        if let Some(user) = &self.0 {
            command.uid(user.uid.into()).gid(user.gid.into());
        }
        command
    }

    /// `program -D folder`, holding `lock`, which is the folder itself, open and locked.
    pub fn command_in(&self, program: &Path, folder: &Path, lock: File) -> Command {
        // The descriptor reaches a folder below one that the account cannot enter, such as root's
        // home.
        let folder = if self.0.is_some() { Path::new("/proc/self/fd/3") } else { folder };
        let mut command = self.command(Path::new("/bin/sh"));
        command.args(["-c", HAND_OVER, "sh"]).arg(program).arg("-D").arg(folder);
        // A group of its own, out of reach of Ctrl-C.
        command.stdin(lock).process_group(0);
        command
    }
}
