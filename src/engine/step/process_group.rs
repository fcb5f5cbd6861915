//! The process group that a program runs in. It is killed when the step lets go of it, and also
//! when the worker dies and can do nothing itself.
//!
//! Making one costs more than a quick program does, so it serves one after another for a while.

use std::{
    io::{self, PipeWriter, Write},
    os::fd::OwnedFd,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use nix::{
    sys::signal::{SIGKILL, SIGSTOP, Signal, killpg},
    unistd::Pid,
};
use tokio::process::{Child, Command};

use super::descriptor;

/// It reads the id of each program. Once its input closes it kills the group, and the last
/// program's descendants, since some make a group of their own, as `timeout` does.
const WATCHDOG: &str = r#"trap '' HUP INT TERM QUIT
end() {
    for list in /proc/"$1"/task/*/children; do
        below=; read -r below < "$list"
        for child in $below; do end "$child"; done
    done
    kill -9 "-$1"; kill -9 "$1"
}
while read -r line; do program=$line; done
[ -z "$program" ] || end "$program"
kill -9 "-$1""#;
const REUSED_FOR: Duration = Duration::from_secs(1);

static IDLE: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

/// Dropping it kills the program, and all that it has started.
pub(super) struct Group {
    watched: Option<Watched>,
    program: Pid,
}

struct Watched {
    id: Pid,
    anchor: Weak<Anchor>,
    watchdog: PipeWriter,
}

/// The group's first process, which has ended. Until it is waited for, the group can be joined,
/// and no signal can end that.
struct Anchor {
    _unreaped: Child,
}

/// Starts `command` in a group that holds no other program, with `third` as its descriptor 3. Blocks.
pub(super) fn spawn(mut command: Command, third: Option<OwnedFd>) -> io::Result<(Group, Child)> {
    let reused = idle().pop().and_then(|group| Some((group.anchor.upgrade()?, group)));
    let (_anchor, mut watched) = reused.map_or_else(Watched::new, Ok)?;
    let child = descriptor::spawn(command.process_group(watched.id.as_raw()), third)?;
    let program = id_of(&child)?;
    watched.tell(&format!("{program}\n"));
    Ok((Group { watched: Some(watched), program }, child))
}

impl Watched {
    fn new() -> io::Result<(Arc<Anchor>, Self)> {
        let first = descriptor::spawn(&mut shell(":"), None)?;
        let id = id_of(&first)?;
        let (its_end, watchdog) = io::pipe()?;
        descriptor::spawn(shell(WATCHDOG).arg(id.to_string()).stdin(its_end), None)?;
        let anchor = Arc::new(Anchor { _unreaped: first });
        let kept = anchor.clone();
        tokio::spawn(async move {
            tokio::time::sleep(REUSED_FOR).await;
            drop(kept);
        });
        let group = Self { id, anchor: Arc::downgrade(&anchor), watchdog };
        Ok((anchor, group))
    }

    /// False if someone has killed the watchdog. A line never fills its pipe.
    fn tell(&mut self, line: &str) -> bool {
        self.watchdog.write_all(line.as_bytes()).is_ok()
    }

    fn is_anchored(&self) -> bool {
        self.anchor.strong_count() > 0
    }
}

impl Group {
    /// Once the program has ended: kills what it has left running, and frees the group for the next.
    pub fn clear(mut self) {
        self.signal(SIGKILL);
        let Some(mut watched) = self.watched.take() else { return };
        let is_watched = watched.tell("\n");
        let mut idle = idle();
        if is_watched && watched.is_anchored() {
            idle.push(watched);
        }
    }

    fn signal(&self, signal: Signal) {
        for group in self.watched.iter().flat_map(|watched| [watched.id, self.program]) {
            let _ = killpg(group, signal);
        }
    }
}

impl Drop for Group {
    /// It only stops them, so that the watchdog still finds who is whose child.
    fn drop(&mut self) {
        let line = format!("{}\n", self.program);
        let is_watched = self.watched.as_mut().is_some_and(|watched| watched.tell(&line));
        self.signal(if is_watched { SIGSTOP } else { SIGKILL });
    }
}

impl Drop for Anchor {
    /// The group's id may go to another process now, so its watchdog must not linger.
    fn drop(&mut self) {
        idle().retain(Watched::is_anchored);
    }
}

fn idle() -> MutexGuard<'static, Vec<Watched>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn id_of(child: &Child) -> io::Result<Pid> {
    let id = child.id().and_then(|id| i32::try_from(id).ok());
    id.map(Pid::from_raw).ok_or(io::Error::other("a new process has no id"))
}

/// In a group of its own.
fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "sh"]).env_clear().process_group(0);
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}
