//! Gives a program its descriptor 3.
//!
//! The standard library can do that only through `fork`, which takes longer than a short program
//! does. So the command keeps its own descriptor 3 free, and lends it to one program at a time.

use std::{
    fs::File,
    io,
    os::fd::{AsRawFd, OwnedFd},
    sync::{Condvar, Mutex, OnceLock, PoisonError},
    time::Duration,
};

use command_fds::{CommandFdExt, FdMapping};
use rustix::io::{DupFlags, dup2, dup3};
use tokio::process::{Child, Command};

pub(super) const DESCRIPTOR: i32 = 3;
/// A program on a disk that hangs must not keep the others from starting.
const PATIENCE: Duration = Duration::from_millis(100);

static RESERVED: OnceLock<Reserved> = OnceLock::new();

struct Reserved {
    /// `None` while it is lent.
    own: Mutex<Option<OwnedFd>>,
    returned: Condvar,
    /// What it stands for in between.
    null: File,
}

/// Call it before anything else is opened.
pub(crate) fn reserve() {
    if let (Ok(own), Ok(null)) = (File::open("/dev/null"), File::open("/dev/null"))
        && own.as_raw_fd() == DESCRIPTOR
    {
        let own = Mutex::new(Some(own.into()));
        RESERVED.get_or_init(|| Reserved { own, returned: Condvar::new(), null });
    }
}

/// A program with no `third` takes its turn too, or it would inherit another's. Blocks.
pub(super) fn spawn(command: &mut Command, third: Option<OwnedFd>) -> io::Result<Child> {
    let Some((reserved, mut own)) = RESERVED.get().and_then(|one| Some((one, one.borrow()?)))
    else {
        if let Some(parent_fd) = third {
            let mapping = FdMapping { parent_fd, child_fd: DESCRIPTOR };
            command.fd_mappings(vec![mapping]).map_err(io::Error::other)?;
        }
        return command.spawn();
    };
    let lent = third.map_or(Ok(()), |third| dup2(third, &mut own));
    let child = lent.map_err(Into::into).and_then(|()| command.spawn());
    // Between two open descriptors it cannot fail.
    let _ = dup3(&reserved.null, &mut own, DupFlags::CLOEXEC);
    *reserved.own.lock().unwrap_or_else(PoisonError::into_inner) = Some(own);
    reserved.returned.notify_one();
    child
}

impl Reserved {
    fn borrow(&self) -> Option<OwnedFd> {
        let own = self.own.lock().ok()?;
        self.returned.wait_timeout_while(own, PATIENCE, |own| own.is_none()).ok()?.0.take()
    }
}
