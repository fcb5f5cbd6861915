//! The process group that a program runs in. It is killed when the step lets go of it, and by a
//! watchdog when the worker dies and can do nothing itself.
//!
//! Making one costs more than a quick program does, so it serves one after another for a while.

use std::{
    io,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use nix::{sys::signal, unistd::Pid};
use tokio::process::{Child, Command};

/// Its input closes only when the worker has died.
const WATCHDOG: &str = r#"trap '' HUP INT TERM QUIT; read -r _; kill -9 "-$1""#;
const REUSED_FOR: Duration = Duration::from_secs(1);

static IDLE: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

/// Dropping it kills every process in the group.
pub(super) struct Group(Option<Watched>);

struct Watched {
    id: Pid,
    anchor: Weak<Anchor>,
    _watchdog: Child,
}

/// The group's first process, which has ended. Until it is waited for, the group can be joined,
/// and no signal can end that.
struct Anchor {
    _unreaped: Child,
}

/// Starts `command` in a group that holds no other program. Blocks.
pub(super) fn spawn(mut command: Command) -> io::Result<(Group, Child)> {
    let reused = idle().pop().and_then(|group| Some((group.anchor.upgrade()?, group)));
    let (_anchor, watched) = reused.map_or_else(Watched::new, Ok)?;
    command.process_group(watched.id.as_raw()).kill_on_drop(true);
    let group = Group(Some(watched));
    Ok((group, command.spawn()?))
}

impl Watched {
    fn new() -> io::Result<(Arc<Anchor>, Self)> {
        let first = shell(":").spawn()?;
        let id = first.id().and_then(|id| i32::try_from(id).ok());
        let id = id.ok_or(io::Error::other("a process has no id"))?;
        let watchdog = shell(WATCHDOG).arg(id.to_string()).stdin(Stdio::piped()).spawn()?;
        let anchor = Arc::new(Anchor { _unreaped: first });
        let kept = anchor.clone();
        tokio::spawn(async move {
            tokio::time::sleep(REUSED_FOR).await;
            drop(kept);
        });
        let group =
            Self { id: Pid::from_raw(id), anchor: Arc::downgrade(&anchor), _watchdog: watchdog };
        Ok((anchor, group))
    }

    fn is_anchored(&self) -> bool {
        self.anchor.strong_count() > 0
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let Some(group) = self.0.take() else { return };
        let _ = signal::killpg(group.id, signal::SIGKILL);
        let mut idle = idle();
        if group.is_anchored() {
            idle.push(group);
        }
    }
}

impl Drop for Anchor {
    /// The group's id may go to another process now, which no watchdog must kill.
    fn drop(&mut self) {
        idle().retain(Watched::is_anchored);
    }
}

fn idle() -> MutexGuard<'static, Vec<Watched>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// In a group of its own.
fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "sh"]).env_clear().process_group(0).kill_on_drop(true);
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}
