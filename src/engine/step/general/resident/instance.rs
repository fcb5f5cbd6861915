//! One process of a resident program.

use std::{io, path::Path, process::Stdio, sync::Arc, time::Duration};

use tokio::process::{Child, Command};

use super::{
    super::run, Program, answers::Answers, input::Input, output::Output, program::Sources,
};
use crate::engine::step::{
    Services, StepResult,
    cache::Cached,
    journal::Reports,
    process_group::{self, Group},
};

/// How long a process gets to end by itself once its input is closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it kills the process, and all that it has started.
pub(super) struct Instance {
    /// First, so that it is killed before it sees its input end.
    _group: Group,
    pub input: Input,
    pub output: Output,
    pub reports: Reports,
    pub child: Child,
    _package: Option<Cached>,
    pub sources: Arc<Sources>,
    pub census: Census,
    pub answers: Answers,
}

/// The pool counts its processes by the clones of these.
#[derive(Clone)]
pub(super) struct Census {
    pub _alive: Arc<()>,
    /// `None` once the process has begun to read items.
    pub starting: Option<Arc<()>>,
}

impl Instance {
    pub async fn start(program: &Program, services: &Services, census: Census) -> StepResult<Self> {
        let (command, package) = program.command(services).await?;
        let base_dir = services.base_dir.clone();
        let own = program.clone();
        let start = move || Self::spawn(&own, &base_dir, command, package, census);
        let started = tokio::task::spawn_blocking(start).await?;
        started.map_err(|error| run::unstarted(program.name(), &error).without_backtrace())
    }

    fn spawn(
        program: &Program,
        base_dir: &Path,
        mut command: Command,
        package: Option<Cached>,
        census: Census,
    ) -> io::Result<Self> {
        // First, so that an edit while it starts is noticed.
        let sources = Arc::new(program.sources(base_dir));
        let (input, its_end) = Input::open()?;
        let mark = format!("stepwell-{:016x}", fastrand::u64(..));
        // Or else a Python program that forgets to flush would never be heard.
        command.env("STEPWELL_MARK", &mark).env("PYTHONUNBUFFERED", "1");
        command.stdin(its_end).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (reports, third) = Reports::open()?;
        let (group, mut child) = process_group::spawn(command, Some(third))?;
        let output = Output::new(child.stdout.take(), child.stderr.take(), &mark);
        Ok(Self {
            input,
            output,
            reports,
            child,
            _group: group,
            _package: package,
            sources,
            census,
            answers: Answers::default(),
        })
    }

    /// Whether one that has been idle can take an item.
    pub async fn is_fit(&mut self, name: &str) -> bool {
        let sources = self.sources.clone();
        let has_changed = tokio::task::spawn_blocking(move || sources.have_changed()).await;
        self.output.read_now();
        // Between items, they are nobody's.
        self.reports.now();
        let log = self.output.next_log();
        if !log.is_empty() {
            tracing::info!(program = name, "between items it wrote: {log}");
        }
        if self.output.pending_bytes() > 0 && !self.answers.names_items {
            tracing::warn!(program = name, "it wrote more answers than it had items");
            return false;
        }
        matches!((has_changed, self.child.try_wait()), (Ok(false), Ok(None)))
    }

    /// Lets it end by itself, so that it can close its files. It counts until it has gone, since it
    /// may hold what the next one needs.
    pub async fn retire(mut self) {
        drop(self.input);
        let _ = tokio::time::timeout(EXIT_TIMEOUT, self.child.wait()).await;
    }
}
