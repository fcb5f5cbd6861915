//! Logs on standard error, kept clear of the progress bar.

use std::{
    io::{self, IsTerminal, Write},
    sync::{LazyLock, Mutex, PoisonError},
};

use indicatif::MultiProgress;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

use crate::{
    Mistake,
    engine::settings::{LogFormat, LogSettings},
};

/// For commands that end with a summary, which names the failures.
pub(super) const QUIET: &str = "warn,stepwell::failed=off";
pub(super) const WORKER: &str = "info";

pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Past this many unwritten lines, more are dropped: a log that nobody reads must not stop the work.
const BACKLOG_LINES_MAX: usize = 10_000;
static WRITER: Mutex<Option<WorkerGuard>> = Mutex::new(None);

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A closed or full log is no reason to stop working.
        let _ = BARS.suspend(|| io::stderr().write_all(line));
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
    let filter =
        EnvFilter::try_new(format!("sqlx=off,lapin=off,hyper=off,hyper_util=off,reqwest=off,rustls=off,{level}"))
            .map_err(|error| Mistake::new(format!("[log] level: {error}")))?;
    // A program that has set up its own logging keeps it.
    if tracing::dispatcher::has_been_set() {
        return Ok(());
    }
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG_LINES_MAX).finish(AboveBars);
    *WRITER.lock().unwrap_or_else(PoisonError::into_inner) = Some(guard);
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer).with_target(false);
    let _ = match settings.format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
    };
    Ok(())
}

/// Gives the last lines a moment to be written.
pub(super) fn flush() {
    WRITER.lock().unwrap_or_else(PoisonError::into_inner).take();
}
