//! The lines that a program writes on descriptor 3.

use std::{io, os::fd::OwnedFd};

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tokio::net::unix::pipe;

use crate::engine::{mistake::cause_and_help, step::descriptor::DESCRIPTOR};

const LINE_BYTES_MAX: usize = 64 << 10;

/// One line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"progress": "page 3"}"#)]
pub(crate) struct Report {
    /// The item that it is for, where a program has several.
    pub id: Option<i64>,
    progress: Option<Box<RawValue>>,
    /// `null` is one too, and replaces the last.
    #[serde(default, deserialize_with = "present")]
    pub(super) checkpoint: Option<Box<RawValue>>,
}

fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

impl Report {
    /// A string as it is, and anything else as JSON.
    pub(super) fn progress(&self) -> Option<String> {
        let json = self.progress.as_ref()?.get();
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.into()))
    }
}

/// The worker's end of the descriptor.
pub(crate) struct Reports {
    pipe: Option<pipe::Receiver>,
    /// The start of a line, and never much more than a line may have.
    line: Vec<u8>,
}

impl Reports {
    /// With the program's end.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let (ours, its) = io::pipe()?;
        let pipe = Some(pipe::Receiver::from_owned_fd(ours.into())?);
        Ok((Self { pipe, line: Vec::new() }, its.into()))
    }

    pub fn is_closed(&self) -> bool {
        self.pipe.is_none()
    }

    /// Waits until the program writes there. Safe to cancel. An error says why a line is no report.
    pub async fn next(&mut self) -> Vec<Result<Report, String>> {
        let Some(pipe) = &self.pipe else { return std::future::pending().await };
        let mut bytes = Vec::with_capacity(8 << 10);
        let read = match pipe.readable().await {
            Ok(()) => pipe.try_read_buf(&mut bytes),
            Err(error) => Err(error),
        };
        let is_early = read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        if bytes.is_empty() && !is_early {
            self.pipe = None;
            bytes.push(b'\n');
        }
        self.lines_in(&bytes)
    }

    /// All that it has written so far, of which tokio may not have heard yet.
    pub fn now(&mut self) -> Vec<Result<Report, String>> {
        let Some(pipe) = &self.pipe else { return Vec::new() };
        let mut bytes = vec![0; rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize];
        if !bytes.is_empty() {
            let length = rustix::io::read(pipe, &mut bytes[..]).unwrap_or(0);
            bytes.truncate(length);
        }
        self.lines_in(&bytes)
    }

    fn lines_in(&mut self, bytes: &[u8]) -> Vec<Result<Report, String>> {
        let mut reports = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= LINE_BYTES_MAX {
                self.line.extend(part);
            }
            if part.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                reports.extend((!line.trim_ascii().is_empty()).then(|| read(&line)));
            }
        }
        reports
    }
}

fn read(line: &[u8]) -> Result<Report, String> {
    let ignored = |cause: String| format!("a line on descriptor {DESCRIPTOR} was ignored: {cause}");
    if line.len() > LINE_BYTES_MAX {
        return Err(ignored(format!("it has more than {} KB", LINE_BYTES_MAX >> 10)));
    }
    serde_json::from_slice(line).map_err(|error| {
        let (cause, help) = cause_and_help(&error.to_string());
        ignored(format!("{cause}; {}", help.as_deref().unwrap_or("write one JSON object a line")))
    })
}
