//! Logs on standard error, kept clear of the progress bar.

use std::{
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use indicatif::MultiProgress;
use tracing_subscriber::EnvFilter;

use crate::{
    Mistake,
    settings::{LogFormat, LogSettings},
};

/// For commands that end with a summary, which names the failures.
pub(super) const QUIET: &str = "warn,stepwell::failed=off";
pub(super) const WORKER: &str = "info";

pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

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
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| AboveBars).with_target(false);
    // A program that has set up its own logging keeps it.
    let _ = match settings.format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
    };
    Ok(())
}
