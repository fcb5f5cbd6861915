use std::{backtrace::BacktraceStatus, fmt, panic::Location, time::Duration};

use super::Next;
use crate::engine::store::{self, ErrorKind};

/// What the system calls the host's own troubles. A program or a library passes on little else of
/// them.
const HOST_TROUBLES: [&str; 4] = [
    "No space left on device",
    "Disk quota exceeded",
    "Read-only file system",
    "Too many open files",
];

/// What a step returns.
pub type StepResult<T = Next> = Result<T, StepError>;

/// Why a step failed, and what should come of it. `?` on any error gives a temporary one.
#[derive(Debug, Clone)]
pub struct StepError {
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) backtrace: Option<String>,
    pub(crate) output: Option<String>,
    /// A refusal or a panic, which one item of a batch may have brought on all.
    pub(crate) may_be_one_items: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Severity {
    Temporary(Option<Duration>),
    Permanent,
    Pause,
    /// The server's or the host's trouble. The step is tried again, at no cost to its retries.
    Postponed,
    /// The worker halted the step, which costs the item nothing.
    Interrupted,
}

impl StepError {
    #[track_caller]
    pub(crate) fn new(severity: Severity, cause: impl fmt::Display) -> Self {
        let backtrace = Some(format!("at {}", Location::caller()));
        Self {
            severity,
            message: format!("{cause:#}"),
            backtrace,
            output: None,
            may_be_one_items: false,
        }
    }

    #[track_caller]
    pub(crate) fn stopped() -> Self {
        Self::new(Severity::Interrupted, "the worker stopped")
    }

    /// The step is tried again, while it has retries left. A full or read-only disk, or a lack of
    /// file handles, spends none.
    #[track_caller]
    pub fn temporary(cause: impl fmt::Display) -> Self {
        let mut error = Self::new(Severity::Temporary(None), cause);
        if HOST_TROUBLES.iter().any(|trouble| error.message.contains(trouble)) {
            error.severity = Severity::Postponed;
        }
        error
    }

    /// Like [`Self::temporary`], with `delay` in place of the backoff.
    #[track_caller]
    pub fn retry_after(delay: Duration, cause: impl fmt::Display) -> Self {
        Self::new(Severity::Temporary(Some(delay)), cause)
    }

    /// Trying again cannot help, so the item fails at once.
    #[track_caller]
    pub fn permanent(cause: impl fmt::Display) -> Self {
        Self::new(Severity::Permanent, cause)
    }

    /// No item can pass until a person acts, as with a wrong password. The step is paused for all.
    #[track_caller]
    pub fn pause(cause: impl fmt::Display) -> Self {
        Self::new(Severity::Pause, cause)
    }

    /// Adds text for the history, such as a reply's body.
    #[must_use]
    pub fn with_output(mut self, output: impl Into<String>) -> Self {
        self.output = Some(output.into()).filter(|output| !output.is_empty());
        self
    }

    /// Puts what it concerns, such as a file, before the message.
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// For the general steps, where a place in Stepwell's own source would tell the user nothing.
    pub(crate) fn without_backtrace(self) -> Self {
        Self { backtrace: None, ..self }
    }

    /// Its message as an ordinary error, for a command or a page that shares code with a step.
    pub fn into_error(self) -> anyhow::Error {
        anyhow::Error::msg(self.message)
    }

    /// The text that [`Self::with_output`] added.
    pub fn output(&self) -> Option<&str> {
        self.output.as_deref()
    }

    /// Whether the item fails at once.
    pub fn is_permanent(&self) -> bool {
        self.severity == Severity::Permanent
    }

    /// Whether the step is paused for all.
    pub fn is_pause(&self) -> bool {
        self.severity == Severity::Pause
    }
}

impl fmt::Display for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<anyhow::Error>> From<E> for StepError {
    #[track_caller]
    fn from(error: E) -> Self {
        let error = error.into();
        let mut step_error = Self::temporary(causes(&error));
        match error.chain().find_map(database_error_kind) {
            Some(ErrorKind::Server) => step_error.severity = Severity::Postponed,
            Some(ErrorKind::Refusal) => step_error.may_be_one_items = true,
            _ => {}
        }
        if error.backtrace().status() == BacktraceStatus::Captured {
            step_error.backtrace =
                Some(format!("at {}\n{}", Location::caller(), error.backtrace()));
        }
        step_error
    }
}

fn database_error_kind(error: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
    error.downcast_ref().map(store::Error::kind).or(error.downcast_ref().map(ErrorKind::of))
}

/// An error and its causes on one line, without those that an outer one already quotes.
pub(crate) fn causes(error: &anyhow::Error) -> String {
    error.chain().skip(1).fold(error.to_string(), |text, cause| {
        let cause = cause.to_string();
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
