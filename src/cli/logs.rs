//! Logs on standard error, kept clear of the progress bar.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{self, SyncSender},
    },
    time::{Duration, Instant},
};

use indicatif::MultiProgress;
use tracing_subscriber::EnvFilter;

use crate::{
    Mistake,
    engine::settings::{LogFormat, LogSettings},
};

/// For commands that end with a summary, which names the failures.
pub(super) const QUIET: &str = "warn,stepwell::failed=off";
pub(super) const WORKER: &str = "info";

pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Past this many unwritten lines, more are dropped: a log that nobody reads must not stop the
/// work.
const BACKLOG_LINES_MAX: usize = 10_000;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
static UNWRITTEN: AtomicUsize = AtomicUsize::new(0);

/// Hands lines to a thread that writes them.
#[derive(Clone)]
struct Backlog(SyncSender<Vec<u8>>);

impl Backlog {
    fn start() -> Self {
        let (sender, lines) = mpsc::sync_channel::<Vec<u8>>(BACKLOG_LINES_MAX);
        std::thread::spawn(move || {
            for line in lines {
                // A closed or full log is no reason to stop working.
                let _ = BARS.suspend(|| io::stderr().write_all(&line));
                UNWRITTEN.fetch_sub(1, Relaxed);
            }
        });
        Self(sender)
    }
}

impl Write for Backlog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        UNWRITTEN.fetch_add(1, Relaxed);
        if self.0.try_send(line.into()).is_err() {
            UNWRITTEN.fetch_sub(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn start(settings: &LogSettings, default_level: &str) -> Result<(), Mistake> {
    let level = settings.level.as_deref().unwrap_or(default_level).to_lowercase();
    let levels = ["error", "warn", "info", "debug", "trace", "off"];
    if !level.contains('=') && !levels.contains(&level.as_str()) {
        return Err(Mistake::unknown("log level", &level, levels));
    }
    // The libraries' own lines could quote a URL or a statement, so they are off unless named.
    let filter = EnvFilter::try_new(format!(
        "sqlx=off,lapin=off,neo4rs=off,hyper=off,hyper_util=off,reqwest=off,rustls=off,{level}"
    ))
    .map_err(|error| Mistake::new(format!("[log] level: {error}")))?;
    // A program that has set up its own logging keeps it.
    if tracing::dispatcher::has_been_set() {
        return Ok(());
    }
    let backlog = Backlog::start();
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(move || backlog.clone())
        .with_target(false);
    let _ = match settings.format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
    };
    Ok(())
}

/// Gives the last lines a moment to be written.
pub(super) fn flush() {
    let began = Instant::now();
    while UNWRITTEN.load(Relaxed) > 0 && began.elapsed() < FLUSH_TIMEOUT {
        std::thread::sleep(Duration::from_millis(1));
    }
}
