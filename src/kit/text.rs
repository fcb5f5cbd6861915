//! Bytes as text.

use std::io::Read;

/// UTF-8 with no byte-order mark, from UTF-8 or from UTF-16 with one. Other bytes pass unchanged.
pub fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
