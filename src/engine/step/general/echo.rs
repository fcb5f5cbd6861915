//! Passes a program's standard output on to its log, all but the answer that ends it.

use crate::engine::step::journal::Stream;

const HELD_BYTES_MAX: usize = 64 << 10;

/// A line that starts with `{` is held until another follows.
pub(super) struct Echo {
    log: Stream,
    held: Option<Vec<u8>>,
    is_in_line: bool,
}

impl Echo {
    pub fn new(log: Stream) -> Self {
        Self { log, held: None, is_in_line: false }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let mut shown = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if !self.is_in_line && !part.trim_ascii().is_empty() {
                match self.held.take() {
                    Some(line) if line.len() <= HELD_BYTES_MAX => shown.extend(line),
                    Some(_) => shown.extend(b"[a long line left out]\n"),
                    None => {}
                }
                self.held = part.starts_with(b"{").then(Vec::new);
            }
            match &mut self.held {
                Some(line) if line.len() <= HELD_BYTES_MAX => line.extend(part),
                Some(_) => {}
                None => shown.extend(part),
            }
            self.is_in_line = !part.ends_with(b"\n");
        }
        self.log.write(&shown);
    }
}
