//! One of a program's outputs, on its way into a journal.

use encoding_rs::{Decoder, UTF_8};

use super::Pen;
use crate::engine::secrets;

/// Blanks out secrets, also those that come in two writes.
pub(crate) struct Stream {
    pen: Pen,
    decoder: Decoder,
    /// It may be the start of a secret.
    held: String,
}

impl Stream {
    pub fn new(pen: &Pen) -> Self {
        Self {
            pen: pen.clone(),
            decoder: UTF_8.new_decoder_with_bom_removal(),
            held: String::new(),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.held.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut self.held, false);
        let text = secrets::scrubbed(&self.held);
        let (safe, unfinished) = text.split_at(text.len() - secrets::unfinished_bytes(&text));
        // A progress bar goes back to the start of its line.
        self.pen.log(&safe.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{FFFD}"));
        self.held = unfinished.to_owned();
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.pen.log(&self.held);
    }
}
