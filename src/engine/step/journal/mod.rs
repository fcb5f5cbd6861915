//! What a program tells while it runs: its log, its progress and its checkpoint. A task takes them
//! to the database, so that the program never waits for that.

mod report;
mod stream;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Notify, oneshot},
    task::JoinHandle,
    time::{sleep, timeout},
};

use crate::engine::store::{self, Author, Store};
pub(crate) use report::{Report, Reports};
pub(crate) use stream::Stream;

/// A step that ends sooner writes no log. The end of its output is in the history.
pub(crate) const FLUSH_EVERY: Duration = Duration::from_millis(500);
const FLUSH_GAP_MIN: Duration = Duration::from_millis(50);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// Of more than this between two flushes, the start is left out.
pub(crate) const PENDING_BYTES_MAX: usize = 256 << 10;
const PROGRESS_BYTES_MAX: usize = 1000;

/// Where journals go.
#[derive(Clone)]
pub(crate) enum Audience {
    Database {
        store: Store,
        is_utf8: bool,
    },
    /// For a trial, which records nothing.
    Terminal(fn(&str)),
}

/// Of one attempt. Dropping it counts as cutting the attempt short.
pub(crate) struct Journal {
    pub pen: Pen,
    /// Takes whether the history will have the end of the log.
    closing: oneshot::Sender<bool>,
    task: JoinHandle<()>,
}

/// Writes in a journal.
#[derive(Clone, Default)]
pub(crate) struct Pen(Arc<(Mutex<Pending>, Notify)>);

#[derive(Default)]
struct Pending {
    log: String,
    left_out: usize,
    /// Whether the log has a remark, which the history will lack.
    has_remark: bool,
    progress: Option<String>,
    checkpoint: Option<String>,
}

struct Scribe {
    audience: Audience,
    author: Author,
    pen: Pen,
    has_written: bool,
}

impl Journal {
    pub fn open(audience: &Audience, author: Author) -> Self {
        let pen = Pen::default();
        let (closing, closed) = oneshot::channel();
        let audience = audience.clone();
        let scribe = Scribe { audience, author, pen: pen.clone(), has_written: false };
        Self { pen, closing, task: tokio::spawn(scribe.run(closed)) }
    }

    /// Waits until all is stored. An attempt that `is_cut_short` leaves no output in the history.
    pub async fn close(self, is_cut_short: bool) {
        let _ = self.closing.send(!is_cut_short);
        let _ = self.task.await;
    }
}

impl Pen {
    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Flushes now, and not in its turn.
    pub fn hurry(&self) {
        self.0.1.notify_one();
    }

    fn log(&self, text: &str) {
        let mut pending = self.pending();
        pending.log.push_str(text);
        if pending.log.len() > 2 * PENDING_BYTES_MAX {
            pending.trim();
        }
    }

    /// A remark of Stepwell's own.
    pub fn note(&self, remark: &str) {
        self.log(&format!("[{}]\n", store::storable(remark, PROGRESS_BYTES_MAX)));
        self.pending().has_remark = true;
    }

    pub fn take(&self, report: Report) {
        let mut pending = self.pending();
        if let Some(progress) = report.progress() {
            pending.progress = Some(store::storable(&progress, PROGRESS_BYTES_MAX));
        }
        if let Some(checkpoint) = report.checkpoint {
            pending.checkpoint = Some(checkpoint.get().into());
            self.hurry();
        }
    }
}

impl Pending {
    fn trim(&mut self) {
        let start = self.log.ceil_char_boundary(self.log.len().saturating_sub(PENDING_BYTES_MAX));
        self.log.drain(..start);
        self.left_out += start;
    }

    fn take_log(&mut self) -> String {
        self.trim();
        let log = std::mem::take(&mut self.log);
        match std::mem::take(&mut self.left_out) {
            0 => log,
            bytes => format!("\n[{bytes} bytes left out]\n{log}"),
        }
    }
}

impl Scribe {
    async fn run(mut self, mut closed: oneshot::Receiver<bool>) {
        let is_repeated = loop {
            let due = async {
                sleep(FLUSH_GAP_MIN).await;
                timeout(FLUSH_EVERY - FLUSH_GAP_MIN, self.pen.0.1.notified()).await
            };
            tokio::select! {
                biased;
                is_repeated = &mut closed => break is_repeated.unwrap_or(false),
                _ = due => drop(timeout(CLOSE_TIMEOUT, self.flush(false)).await),
            }
        };
        let is_recorded = matches!(self.audience, Audience::Database { .. });
        if is_recorded {
            let mut pending = self.pen.pending();
            pending.progress = None;
            self.has_written |= pending.has_remark;
            if is_repeated && !self.has_written {
                pending.log.clear();
                pending.left_out = 0;
            }
        }
        let last_flush = async {
            while !self.flush(is_repeated && self.has_written).await {
                sleep(FLUSH_GAP_MIN).await;
            }
        };
        let _ = timeout(CLOSE_TIMEOUT, last_flush).await;
    }

    /// False if something is left, to be tried again.
    async fn flush(&mut self, is_repeated: bool) -> bool {
        let (log, progress, checkpoint) = {
            let mut pending = self.pen.pending();
            (pending.take_log(), pending.progress.take(), pending.checkpoint.take())
        };
        let (store, is_utf8) = match &self.audience {
            Audience::Database { store, is_utf8 } => (store, *is_utf8),
            Audience::Terminal(show) => {
                show(&log);
                for (name, value) in [("progress", progress), ("checkpoint", checkpoint)] {
                    value.inspect(|value| show(&format!("[{name}: {value}]\n")));
                }
                return true;
            }
        };
        let fitted = |text: &str| match is_utf8 {
            true => text.to_owned(),
            false => text.replace(|c: char| !c.is_ascii(), "?"),
        };
        let progress = progress.as_deref().map(fitted);
        let mut is_stored = self.save(store, checkpoint, progress).await;
        if !log.is_empty() || is_repeated {
            match store::log_add(store, &self.author, &fitted(&log), is_repeated).await {
                Ok(true) => self.has_written = true,
                _ => {
                    self.pen.pending().log.insert_str(0, &log);
                    is_stored = false;
                }
            }
        }
        is_stored
    }

    async fn save(
        &self,
        store: &Store,
        checkpoint: Option<String>,
        progress: Option<String>,
    ) -> bool {
        if checkpoint.is_none() && progress.is_none() {
            return true;
        }
        match store::checkpoint_save(store, self.author.row, checkpoint.clone(), progress).await {
            Ok(_) => return true,
            Err(store::Error::Refused(cause)) => {
                self.pen.note(&format!("the checkpoint was not saved: {cause}"));
            }
            Err(_) => {
                let mut pending = self.pen.pending();
                pending.checkpoint = pending.checkpoint.take().or(checkpoint);
            }
        }
        false
    }
}
