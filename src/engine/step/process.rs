//! Child processes that never outlive their step or their worker, grandchildren included.

use std::{
    ffi::OsStr,
    io,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    pin::pin,
    process::{ExitStatus, Stdio},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use futures_util::future::try_join;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{ChildStdout, Command},
};

use super::{journal::Stream, process_group};
use crate::engine::secrets;

const PIPE_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const STDERR_TAIL_BYTES: usize = 8 << 10;

/// Set once this program has turned out to have Stepwell's command line.
pub(crate) static OWN_PATH: OnceLock<PathBuf> = OnceLock::new();

/// The end of what a program has written to its standard error. It outlives a run that is cut
/// short.
#[derive(Default)]
pub struct Tail(Mutex<Vec<u8>>);

impl Tail {
    /// What there is so far.
    pub fn text(&self) -> String {
        end_of(&String::from_utf8_lossy(&self.bytes()), STDERR_TAIL_BYTES)
    }

    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The last `limit` bytes of `text`. Secrets are blanked out first, since half of one would not be
/// known.
pub(crate) fn end_of(text: &str, limit: usize) -> String {
    let last = |text: &str, bytes: usize| text.ceil_char_boundary(text.len().saturating_sub(bytes));
    let text = secrets::scrubbed(&text[last(text, 2 * limit)..]);
    text[last(&text, limit)..].trim_end().to_owned()
}

/// How a program ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exit {
    /// Its exit code or signal.
    pub status: ExitStatus,
    /// All of its standard output.
    pub stdout: Vec<u8>,
    /// The end of its standard error.
    pub stderr_tail: String,
}

/// A command whose environment lacks Stepwell's settings and secrets.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    command_passing(program, &[])
}

/// Like [`command`], but it does get the variables in `passed`.
pub(crate) fn command_passing(program: impl AsRef<OsStr>, passed: &[String]) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if secrets::is_withheld(&name) && !passed.iter().any(|passed| name == passed.as_str()) {
            command.env_remove(name);
        }
    }
    command
}

/// Like [`command`], for heavy work on files from outside: it gets at most `memory_mb`, and yields
/// the CPU to others.
pub fn confined(program: impl AsRef<OsStr>, memory_mb: u32) -> Command {
    let mut command = command("/bin/sh");
    let kilobytes = (u64::from(memory_mb) << 10).to_string();
    command.args(["-c", r#"ulimit -c 0; ulimit -v "$0"; exec nice "$@""#, &kilobytes]).arg(program);
    // Threads and allocators would set aside much of what it may have.
    command.envs([
        ("OMP_THREAD_LIMIT", "1"),
        ("TOKIO_WORKER_THREADS", "1"),
        ("MALLOC_ARENA_MAX", "1"),
        ("MIMALLOC_ARENA_RESERVE", "32MiB"),
    ]);
    command
}

/// The program to call for a pipeline's own command, such as to do risky work in a process of its
/// own. That is this one if it runs `App::main`, and else `stepwell` from the `PATH`.
pub fn stepwell() -> &'static Path {
    OWN_PATH.get().map_or(Path::new("stepwell"), PathBuf::as_path)
}

/// Where `program` is: on the `PATH`, or from `base_dir` if its name has a slash. Blocks.
pub fn find(program: &str, base_dir: &Path) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    };
    match program.contains('/') {
        true => Some(base_dir.join(program)).filter(is_executable),
        false => std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|folder| folder.join(program))
            .find(is_executable),
    }
}

/// Runs `command` with `input` on its standard input. Dropping the future kills its whole
/// process group, and so does its own exit. More than `stdout_max` bytes of output are an error
/// of the kind `FileTooLarge`.
pub async fn run(
    command: Command,
    input: &[u8],
    stdout_max: usize,
    tail: &Tail,
) -> io::Result<Exit> {
    let mut stdout = Vec::new();
    let status =
        run_reading(command, input, |pipe| read_up_to(pipe, &mut stdout, stdout_max), tail, None)
            .await?;
    Ok(Exit { status, stdout, stderr_tail: tail.text() })
}

/// Like [`run`], with `read_stdout` to take the standard output as it comes. A `journal` is
/// what gets the standard error, and the program's descriptor 3.
pub(crate) async fn run_reading<Reading: Future<Output = io::Result<()>>>(
    mut command: Command,
    mut input: impl AsyncRead + Unpin,
    read_stdout: impl FnOnce(ChildStdout) -> Reading,
    tail: &Tail,
    journal: Option<(Stream, OwnedFd)>,
) -> io::Result<ExitStatus> {
    let (log, third) = journal.unzip();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (group, mut child) =
        tokio::task::spawn_blocking(move || process_group::spawn(command, third)).await??;
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let (Some(mut stdin), Some(stdout), Some(stderr)) = (stdin, stdout, stderr) else {
        return Err(io::Error::other("the program's pipes are missing"));
    };
    let feed = async move {
        // A program need not read its input.
        let _ = tokio::io::copy(&mut input, &mut stdin).await;
        drop(stdin);
        std::future::pending().await
    };
    let wait = async {
        let status = tokio::select! { status = child.wait() => status, never = feed => never };
        // What it left running would hold the pipes open.
        group.clear();
        status
    };
    tail.bytes().clear();
    let mut wait = pin!(wait);
    let mut read = pin!(try_join(read_stdout(stdout), read_tail(stderr, tail, log)));
    tokio::select! {
        status = &mut wait => {
            // A daemon that left the group may keep the pipes for ever.
            tokio::time::timeout(PIPE_TIMEOUT, read).await.ok().transpose()?;
            status
        }
        read = &mut read => read.map(|_| wait)?.await,
    }
}

/// Like [`run`]. Taking longer than `limit` is an error of the kind `TimedOut`.
pub async fn run_within(
    limit: Duration,
    command: Command,
    input: &[u8],
    stdout_max: usize,
    tail: &Tail,
) -> io::Result<Exit> {
    let late = |_| {
        io::Error::new(
            io::ErrorKind::TimedOut,
            format!("it took more than {}", humantime::format_duration(limit)),
        )
    };
    tokio::time::timeout(limit, run(command, input, stdout_max, tail)).await.map_err(late)?
}

async fn read_up_to(
    pipe: impl AsyncRead + Unpin,
    bytes: &mut Vec<u8>,
    limit: usize,
) -> io::Result<()> {
    pipe.take(limit as u64 + 1).read_to_end(bytes).await?;
    if bytes.len() > limit {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it wrote more than {limit} bytes of output"),
        ));
    }
    Ok(())
}

async fn read_tail(
    mut pipe: impl AsyncRead + Unpin,
    tail: &Tail,
    mut log: Option<Stream>,
) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(STDERR_TAIL_BYTES);
    while pipe.read_buf(&mut chunk).await? > 0 {
        if let Some(log) = &mut log {
            log.write(&chunk);
        }
        let mut bytes = tail.bytes();
        bytes.append(&mut chunk);
        let excess = bytes.len().saturating_sub(2 * STDERR_TAIL_BYTES);
        bytes.drain(..excess);
    }
    Ok(())
}
