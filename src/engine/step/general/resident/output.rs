//! Reads a process's answers and its log, and keeps each piece of the log with its item.

use std::{collections::VecDeque, io, os::fd::AsFd};

use bytes::BytesMut;
use memchr::{memchr, memmem::Finder};
use rustix::buffer::spare_capacity;
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, ChildStdout},
};

use crate::engine::{
    step::{
        journal::{PENDING_BYTES_MAX, Stream},
        process::{STDERR_TAIL_BYTES, end_of},
    },
    text::overlap,
};

const READ_BYTES: usize = 64 << 10;
/// No pipe holds more than so many reads. A program that writes without end gets no more.
const READS_MAX: usize = 16;
/// More than any convoy has items.
const ENDED_LOGS_MAX: usize = 1000;

pub(super) struct Output {
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    answers: BytesMut,
    /// How far `answers` is known to hold no line break.
    searched: usize,
    chunk: Vec<u8>,
    log: Log,
}

struct Log {
    mark: Finder<'static>,
    is_marked: bool,
    /// Of the items whose mark has come, and whose answer has not been taken.
    ended: VecDeque<String>,
    open: Vec<u8>,
    /// Where the open log goes as it comes, and how much of `open` has gone there.
    tap: Option<(Stream, usize)>,
}

impl Output {
    /// `mark` is the line with which the program may end each item's log.
    pub fn new(stdout: Option<ChildStdout>, stderr: Option<ChildStderr>, mark: &str) -> Self {
        let mark = Finder::new(&format!("{mark}\n")).into_owned();
        Self {
            stdout,
            stderr,
            answers: BytesMut::new(),
            searched: 0,
            chunk: Vec::with_capacity(READ_BYTES),
            log: Log {
                mark,
                is_marked: false,
                ended: VecDeque::new(),
                open: Vec::new(),
                tap: None,
            },
        }
    }

    /// Whether the program marks the end of each item's log.
    pub fn is_marked(&self) -> bool {
        self.log.is_marked
    }

    /// Whether the item that is next to end has had its mark.
    pub fn has_ended_log(&self) -> bool {
        !self.log.ended.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        self.stdout.is_none()
    }

    /// Of answers that have not been taken.
    pub fn pending_bytes(&self) -> usize {
        self.answers.len()
    }

    /// Waits until the program writes something. Safe to cancel.
    pub async fn read(&mut self) {
        let Some(stdout) = &mut self.stdout else { return std::future::pending().await };
        self.answers.reserve(READ_BYTES);
        let log = async {
            match &mut self.stderr {
                Some(stderr) => stderr.read_buf(&mut self.chunk).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            read = stdout.read_buf(&mut self.answers) => {
                self.stdout.take_if(|_| has_ended(&read));
            }
            read = log => {
                self.stderr.take_if(|_| has_ended(&read));
                self.log.add(&mut self.chunk);
            }
        }
        self.read_log_now();
    }

    /// Takes in all that the program has written so far.
    pub fn read_now(&mut self) {
        let answers = &mut self.answers;
        drain(&self.stdout, &mut self.chunk, |chunk| answers.extend(chunk.drain(..)));
        self.read_log_now();
    }

    /// An item's log is written before its answer, but tokio may not have heard of it yet.
    fn read_log_now(&mut self) {
        drain(&self.stderr, &mut self.chunk, |chunk| self.log.add(chunk));
    }

    /// The next whole line of answer.
    pub fn line(&mut self) -> Option<BytesMut> {
        let start = std::mem::replace(&mut self.searched, self.answers.len());
        let end = start + memchr(b'\n', &self.answers[start..])?;
        self.searched = 0;
        Some(self.answers.split_to(end + 1))
    }

    /// Passes the log of the item that is next to end on to `stream`, from its start.
    pub fn tap(&mut self, mut stream: Stream) {
        match self.log.ended.front() {
            Some(log) => stream.write(log.as_bytes()),
            None => {
                self.log.tap = Some((stream, 0));
                self.log.add(&mut Vec::new());
            }
        }
    }

    /// Of the item that is next to end.
    pub fn next_log(&mut self) -> String {
        self.log.ended.pop_front().unwrap_or_else(|| self.log.take_open())
    }
}

impl Log {
    /// Empties `chunk`.
    fn add(&mut self, chunk: &mut Vec<u8>) {
        let mark_bytes = self.mark.needle().len();
        let mut searched = self.open.len().saturating_sub(mark_bytes);
        let mut start = 0;
        self.open.append(chunk);
        while let Some(offset) = self.mark.find(&self.open[searched..]) {
            let end = searched + offset;
            self.close_tap(end);
            if self.ended.len() < ENDED_LOGS_MAX {
                self.ended.push_back(text_of(&self.open[start..end]));
            }
            self.is_marked = true;
            start = end + mark_bytes;
            searched = start;
        }
        let dropped = start.max(self.open.len().saturating_sub(PENDING_BYTES_MAX));
        if let Some((stream, passed)) = &mut self.tap {
            let end = self.open.len() - overlap(&self.open[*passed..], self.mark.needle());
            stream.write(&self.open[*passed..end]);
            *passed = end - dropped;
        }
        self.open.drain(..dropped);
    }

    fn close_tap(&mut self, end: usize) {
        if let Some((mut stream, passed)) = self.tap.take() {
            stream.write(self.open.get(passed..end).unwrap_or_default());
        }
    }

    fn take_open(&mut self) -> String {
        self.close_tap(self.open.len());
        text_of(&std::mem::take(&mut self.open))
    }
}

fn text_of(log: &[u8]) -> String {
    match log {
        [] => String::new(),
        _ => end_of(&String::from_utf8_lossy(log), STDERR_TAIL_BYTES),
    }
}

fn has_ended(read: &io::Result<usize>) -> bool {
    !matches!(read, Ok(1..))
}

/// Reads what is in the pipe, without waiting. `take` empties the chunk.
fn drain(pipe: &Option<impl AsFd>, chunk: &mut Vec<u8>, mut take: impl FnMut(&mut Vec<u8>)) {
    let Some(pipe) = pipe else { return };
    for _ in 0..READS_MAX {
        let bytes = rustix::io::read(pipe, spare_capacity(chunk)).unwrap_or(0);
        if bytes > 0 {
            take(chunk);
        }
        if bytes < READ_BYTES {
            return;
        }
    }
}
