//! A process's standard input, from which the worker can take back what has not been read.

use std::{fs::File, io};

use nix::sys::stat::Mode;
use tokio::net::unix::pipe;

pub(super) struct Input {
    pub writer: pipe::Sender,
    /// Beside the program's own end.
    reader: File,
}

impl Input {
    /// With the program's end. Blocks.
    pub fn open() -> io::Result<(Self, File)> {
        // Only a named pipe can have two reading ends, of which one blocks and the other does not.
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("items");
        nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        let reader = pipe::OpenOptions::new().open_receiver(&path)?.into_nonblocking_fd()?.into();
        let writer = pipe::OpenOptions::new().open_sender(&path)?;
        Ok((Self { writer, reader }, File::open(&path)?))
    }

    /// How many bytes the program has yet to read.
    pub fn unread(&self) -> usize {
        rustix::io::ioctl_fionread(&self.reader).map_or(0, |bytes| bytes as usize)
    }

    /// Empties the pipe, and returns how many bytes were in it.
    pub fn take_back(&self) -> usize {
        // In one read, so that the program cannot take some from the middle.
        let mut bytes = vec![0; self.unread()];
        rustix::io::read(&self.reader, &mut bytes[..]).unwrap_or(0)
    }
}
