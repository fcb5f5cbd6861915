//! Sends some requests to one process, and pairs each with its answer.

use std::{
    process::ExitStatus,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use serde_json::value::RawValue;
use tokio::{io::AsyncWriteExt, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    super::{
        reply::malformed,
        run,
        transcript::{ANSWER_BYTES_MAX, quote},
    },
    Launch, Program,
    answers::Line,
    instance::Instance,
    journals::Journals,
    pool::{Pool, UNLOADABLE},
};
use crate::engine::{
    step::{
        CONVOY_TIME_MAX, Services, Severity, StepError, StepResult,
        journal::{Audience, FLUSH_EVERY, Report},
    },
    store::Author,
};

/// A start does not count towards a step's timeout. It gets as long itself, and at least this.
const START_TIMEOUT_MIN: Duration = Duration::from_secs(60);
const START_LOOK_EVERY: Duration = Duration::from_millis(5);
/// For a process that has closed its output, to tell how it ended.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// With more of answers than this, a convoy is cut short, so that the worker records them first.
const HELD_BYTES_MAX: usize = 1 << 20;

/// One item, or one batch.
pub(crate) struct Request {
    /// The item, or a batch's first.
    pub author: Author,
    pub line: Vec<u8>,
    pub halt: CancellationToken,
}

pub(crate) enum Reply {
    /// The program has not worked on it, or another request cost it its process.
    Returned,
    Ended {
        line: StepResult<Box<RawValue>>,
        log: String,
        took: Duration,
    },
}

/// The requests before `head` have their replies, and so have those from `ends.len()` on.
pub(crate) struct Exchange<'a> {
    services: &'a Services,
    program: &'a Program,
    pool: Arc<Pool>,
    timeout: Duration,
    requests: Vec<Request>,
    /// All of their lines, and where each ends.
    lines: Vec<u8>,
    ends: Vec<usize>,
    instance: Option<Instance>,
    written: usize,
    head: usize,
    /// When the program could begin with the head.
    head_since: Instant,
    /// When the requests that are still unread go back. `None` once they have.
    cut_at: Option<Instant>,
    replies: Vec<(usize, Reply)>,
    answer_bytes: usize,
    journals: Journals<'a>,
}

/// Why a process has to go.
enum Fault {
    Exited(Option<ExitStatus>),
    /// It answered for another item than the head, which may have been sent ahead.
    Disorder,
    Other(StepError),
}

impl<'a> Exchange<'a> {
    pub(super) fn new(
        services: &'a Services,
        program: &'a Program,
        timeout: Duration,
        mut requests: Vec<Request>,
    ) -> Self {
        let mut lines = Vec::new();
        let mut ends = Vec::new();
        for request in &mut requests {
            lines.extend(std::mem::take(&mut request.line));
            ends.push(lines.len());
        }
        Self {
            services,
            program,
            pool: services.residents.pool(program),
            timeout,
            cut_at: (requests.len() > 1).then(|| Instant::now() + CONVOY_TIME_MAX),
            requests,
            lines,
            ends,
            instance: None,
            written: 0,
            head: 0,
            head_since: Instant::now(),
            replies: Vec::new(),
            answer_bytes: 0,
            journals: Journals::new(&services.audience),
        }
    }

    pub fn is_over(&self) -> bool {
        self.head == self.ends.len()
    }

    /// Some replies, each with the number of its request: all of them if the program is quick, and
    /// else each as it comes.
    pub async fn next(&mut self) -> Vec<(usize, Reply)> {
        while !self.is_over() && (self.cut_at.is_some() || self.replies.is_empty()) {
            match self.instance.take() {
                None => self.find_process().await,
                Some(mut instance) => match self.advance(&mut instance).await {
                    Ok(()) if self.is_over() => self.pool.put_back(instance),
                    Ok(()) => self.instance = Some(instance),
                    Err(fault) => self.lose(instance, fault),
                },
            }
        }
        self.journals.close_before(self.head, &self.requests).await;
        std::mem::take(&mut self.replies)
    }

    fn start_of(&self, request: usize) -> usize {
        request.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    async fn find_process(&mut self) {
        let taking = self.pool.take(self.program, self.services);
        let taken = tokio::select! {
            biased;
            () = self.requests[self.head].halt.cancelled() => Err(StepError::stopped()),
            taken = taking => taken,
            // Each wait for a process would else keep all of these from other workers.
            () = until(self.cut_at.map(|time| time + CONVOY_TIME_MAX)) => return self.cut(),
        };
        self.head_since = Instant::now();
        self.cut_at = self.cut_at.map(|_| self.head_since + CONVOY_TIME_MAX);
        match taken {
            Ok(instance) => {
                self.instance = Some(instance);
                self.written = self.start_of(self.head);
            }
            Err(error) => self.fail(error, String::new()),
        }
    }

    /// Waits for one thing to happen, and acts on it.
    async fn advance(&mut self, instance: &mut Instance) -> Result<(), Fault> {
        let last = if self.may_send_ahead(instance) { self.ends.len() - 1 } else { self.head };
        let unwritten = self.lines.get(self.written..self.ends[last]).unwrap_or_default();
        let is_starting = instance.census.starting.is_some();
        let deadline = self.head_since + self.time_allowed(instance);
        let look_at = is_starting.then(|| Instant::now() + START_LOOK_EVERY);
        let answer_due_at = instance.answers.due_at(instance.output.has_ended_log());
        let tap_at = self.tap_at();
        let times = [look_at, self.cut_at, answer_due_at, tap_at];
        let wake_at = times.into_iter().flatten().fold(deadline, Instant::min);
        let mut exit = None;
        let mut is_halted = false;
        let mut reports = Vec::new();
        tokio::select! {
            biased;
            written = instance.input.writer.write(unwritten), if !unwritten.is_empty() => {
                self.written += written.map_err(|error| Fault::Other(error.into()))?;
                return Ok(());
            }
            // A quick one is over in a moment anyway, and a kill might hit the next.
            () = self.requests[self.head].halt.cancelled(), if self.cut_at.is_none() => is_halted = true,
            () = instance.output.read() => {}
            read = instance.reports.next() => reports = read,
            status = instance.child.wait() => exit = Some(status.ok()),
            () = tokio::time::sleep_until(wake_at) => {}
        }
        if exit.is_none() && instance.output.is_closed() {
            let status = tokio::time::timeout(EXIT_TIMEOUT, instance.child.wait()).await;
            exit = Some(status.ok().and_then(Result::ok));
        }
        let now = Instant::now();
        if exit.is_some() || is_halted || now >= deadline {
            instance.output.read_now();
        }
        // A report is written before its item's answer, so it is taken before that too.
        reports.extend(instance.reports.now());
        for report in reports {
            self.take_report(report, instance);
        }
        if is_halted || tap_at.is_some_and(|time| now >= time) {
            self.journals.tap(self.head, &self.requests[self.head], &mut instance.output);
        }
        if is_starting && self.has_read(instance, self.head) {
            instance.census.starting = None;
            self.head_since = now;
        }
        let head = self.head;
        self.take_answers(instance, now)?;
        match exit {
            _ if self.is_over() => {}
            Some(status) => return Err(Fault::Exited(status)),
            None if is_halted && self.head == head => {
                return Err(Fault::Other(StepError::stopped()));
            }
            None if now >= self.head_since + self.time_allowed(instance) => {
                return Err(Fault::Other(self.timed_out(instance)));
            }
            None if self.head == head && answer_due_at.is_some_and(|time| now >= time) => {
                return Err(Fault::Other(instance.answers.stray_fault()));
            }
            None if self.cut_at.is_some_and(|time| now >= time || self.is_heavy()) => {
                self.written -= instance.input.take_back();
                self.cut();
            }
            None => {}
        }
        Ok(())
    }

    /// When the head's log begins to be shown. `None` once it has.
    fn tap_at(&self) -> Option<Instant> {
        let is_watched = matches!(self.services.audience, Audience::Terminal(_));
        let delay = if is_watched { Duration::ZERO } else { FLUSH_EVERY };
        (!self.journals.is_tapped(self.head)).then(|| self.head_since + delay)
    }

    fn take_report(&mut self, report: Result<Report, String>, instance: &mut Instance) {
        let mut open = self.head..self.ends.len();
        let is_alone = self.written <= self.ends[self.head];
        let number = match report.as_ref().map(|report| report.id) {
            Ok(Some(id)) => open.find(|number| self.requests[*number].author.row.id == id),
            _ => is_alone.then_some(self.head),
        };
        let cause = match (report, number) {
            (Ok(report), Some(number)) => {
                return self.journals.pen(number, &self.requests[number]).take(report);
            }
            (Ok(_), None) => "a report was ignored: it lacks the `id` of an item at hand".into(),
            (Err(cause), _) => cause,
        };
        let head = &self.requests[self.head];
        self.journals.tap(self.head, head, &mut instance.output);
        self.journals.pen(self.head, head).note(&cause);
    }

    /// Only if ids and marks tell whose answer and whose log is whose.
    fn may_send_ahead(&self, instance: &Instance) -> bool {
        instance.answers.names_items
            && instance.output.is_marked()
            && !self.pool.goes_one_by_one.load(Relaxed)
    }

    fn is_heavy(&self) -> bool {
        self.answer_bytes > HELD_BYTES_MAX
    }

    fn time_allowed(&self, instance: &Instance) -> Duration {
        match instance.census.starting {
            Some(_) => self.timeout.max(START_TIMEOUT_MIN),
            None => self.timeout,
        }
    }

    fn timed_out(&self, instance: &Instance) -> StepError {
        let time = humantime::format_duration(self.time_allowed(instance));
        let hint = match (&instance.census.starting, &self.program.launch) {
            (Some(_), _) => ", before the program had read its first item",
            (None, Launch::Command { .. }) if !instance.answers.has_answered => {
                "; a resident program must end each answer with a line break, and flush it"
            }
            _ => "",
        };
        StepError::temporary(format!("timed out after {time}{hint}"))
    }

    /// Whether the program has taken any of this request from the pipe.
    fn has_read(&self, instance: &Instance, request: usize) -> bool {
        self.written.saturating_sub(instance.input.unread()) > self.start_of(request)
    }

    fn take_answers(&mut self, instance: &mut Instance, now: Instant) -> Result<(), Fault> {
        let mut answers = Vec::new();
        let fault = self.read_answers(instance, &mut answers);
        // Of two lines for one request, neither can be trusted.
        if fault.is_err() && !instance.answers.names_items {
            answers.clear();
        }
        let took = (now - self.head_since) / answers.len().max(1) as u32;
        for line in answers {
            self.answer_bytes += line.get().len();
            let log = instance.output.next_log();
            self.replies.push((self.head, Reply::Ended { line: Ok(line), log, took }));
            self.head += 1;
            self.head_since = now;
        }
        fault
    }

    /// Those for the head and the requests after it, as far as they have come.
    fn read_answers(
        &self,
        instance: &mut Instance,
        answers: &mut Vec<Box<RawValue>>,
    ) -> Result<(), Fault> {
        while let Some(line) = instance.output.line() {
            let read = instance.answers.read(&line, self.program.name()).map_err(Fault::Other)?;
            let Line::Answer(id, json) = read else { continue };
            let request = self.head + answers.len();
            let is_due = request < self.ends.len()
                && id.map_or_else(
                    || self.has_read(instance, request),
                    |id| id == self.requests[request].author.row.id,
                );
            if !is_due {
                let is_alone = self.written <= self.ends[request.min(self.ends.len() - 1)];
                let line = quote(&String::from_utf8_lossy(&line));
                let cause = format!("`{line}` is a line too many, or answers for another item");
                return Err(if is_alone {
                    Fault::Other(malformed(cause))
                } else {
                    Fault::Disorder
                });
            }
            answers.push(json);
        }
        match instance.output.pending_bytes() > ANSWER_BYTES_MAX {
            true => Err(Fault::Other(malformed("it has more than 64 MB"))),
            false => Ok(()),
        }
    }

    /// Returns the requests behind the head of which nothing is in the program's hands.
    fn cut(&mut self) {
        self.cut_at = None;
        let begun = (self.head + 1..self.ends.len()).filter(|n| self.start_of(*n) < self.written);
        self.return_from(self.head + 1 + begun.count());
    }

    fn return_from(&mut self, request: usize) {
        self.replies.extend((request..self.ends.len()).map(|number| (number, Reply::Returned)));
        self.ends.truncate(request);
    }

    /// The head pays, if the process had begun on it.
    fn lose(&mut self, mut instance: Instance, fault: Fault) {
        let name = self.program.name();
        if self.is_over() {
            return tracing::warn!(program = name, "it wrote more answers than it had items");
        }
        let has_begun = self.has_read(&instance, self.head);
        let was_starting = instance.census.starting.is_some();
        let has_answered = instance.answers.has_answered;
        let log = instance.output.next_log();
        let sources = instance.sources.clone();
        drop(instance);
        self.written = 0;
        let mut error = match fault {
            Fault::Other(error) => return self.fail(error, log),
            Fault::Disorder => {
                self.pool.goes_one_by_one.store(true, Relaxed);
                return tracing::warn!(
                    program = name,
                    "it did not answer in order, so it gets one item at a time from now on"
                );
            }
            // It ended between two items, with the next in its buffer.
            Fault::Exited(Some(status)) if status.success() && has_answered => return,
            Fault::Exited(Some(status)) => run::failure(name, status, &log),
            Fault::Exited(None) => StepError::temporary(format!("{name} closed its output")),
        };
        if !has_begun && !was_starting {
            return;
        }
        if !has_begun && self.pool.can_do_without() {
            return tracing::warn!("one more process could not start: {error}");
        }
        // No item is at fault, and each would meet the same.
        if !has_begun && error.severity != Severity::Postponed {
            self.services.residents.note_unloadable(sources);
            error = StepError::pause(format!("{UNLOADABLE}{error}"));
        }
        self.fail(error, log);
    }

    fn fail(&mut self, error: StepError, log: String) {
        let took = self.head_since.elapsed();
        let line = Err(error.without_backtrace());
        self.replies.push((self.head, Reply::Ended { line, log, took }));
        self.head += 1;
        self.return_from(self.head);
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time).await,
        None => std::future::pending().await,
    }
}
