//! Bytes as text. An encoding is never guessed: it is the one that a byte-order mark or a person names, or else UTF-8.

use std::{
    fmt,
    io::{self, BufRead, BufReader, Cursor, Read},
    str::FromStr,
};

use encoding_rs::{Decoder, DecoderResult};

const CHUNK_BYTES: usize = 16 << 10;
/// No UTF-8 has this byte, whereas U+FFFD would pass for text.
const UNDECODABLE: u8 = 0xFF;

/// An encoding, parsed from a label such as `windows-1252`. The default is UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Default for Encoding {
    fn default() -> Self {
        Self(encoding_rs::UTF_8)
    }
}

/// The label that the web has for one that Windows and Python use.
pub(super) fn web_label(label: &str) -> &str {
    match &*label.to_lowercase() {
        "cp874" => "windows-874",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "latin-1" => "latin1",
        _ => label,
    }
}

impl FromStr for Encoding {
    type Err = crate::Mistake;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let examples = "utf-8, utf-16le, windows-1252, iso-8859-2, macintosh or shift_jis";
        let unknown =
            || crate::Mistake::new(format!("there is no encoding {label:.40?}; write one such as {examples}"));
        encoding_rs::Encoding::for_label_no_replacement(web_label(label).as_bytes()).map(Self).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Encoding {
    type Error = crate::Mistake;

    fn try_from(label: String) -> Result<Self, Self::Error> {
        label.parse()
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

/// Bytes that are not text in the encoding that they were read in. Its message follows "it" or "line 3".
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum NotText {
    /// They mean nothing in this encoding.
    #[error("is not {0}; save the file as UTF-8, or name its encoding, as in --encoding windows-1252")]
    Malformed(Encoding),
    /// They decode, but no text has these.
    #[error(
        "has zero bytes, so it is not text, or it is UTF-16 with no byte-order mark; for that, give --encoding utf-16le"
    )]
    ZeroBytes,
}

impl Encoding {
    /// A piece of what [`decoded`] gave in this encoding, as text.
    pub fn checked(self, piece: &[u8]) -> Result<&str, NotText> {
        if piece.contains(&0) {
            return Err(NotText::ZeroBytes);
        }
        str::from_utf8(piece).map_err(|_| NotText::Malformed(self))
    }
}

/// What [`decoded`] returns.
pub struct Decoded<R> {
    source: BufReader<R>,
    decoder: Decoder,
    is_over: bool,
    chunk: Cursor<Vec<u8>>,
}

/// `bytes` as UTF-8, with no byte-order mark. Such a mark counts before `encoding`. What cannot be decoded stays
/// invalid, so that [`Encoding::checked`], or any other check for UTF-8, finds it in its own line.
pub fn decoded<R: Read>(bytes: R, encoding: Encoding) -> Decoded<R> {
    Decoded {
        source: BufReader::new(bytes),
        decoder: encoding.0.new_decoder(),
        is_over: false,
        chunk: Cursor::default(),
    }
}

/// All of `bytes` as text, or an error that names the first line that is none.
pub fn whole(bytes: &[u8], encoding: Encoding) -> anyhow::Result<String> {
    let mut source = decoded(bytes, encoding);
    let mut decoded = Vec::new();
    source.read_to_end(&mut decoded)?;
    let mut text = String::with_capacity(decoded.len());
    for (number, line) in (1u64..).zip(decoded.split_inclusive(|byte| *byte == b'\n')) {
        text += source.encoding().checked(line).map_err(|fault| anyhow::anyhow!("line {number} {fault}"))?;
    }
    Ok(text)
}

impl<R: Read> Decoded<R> {
    /// The one in use, once something has been read.
    pub fn encoding(&self) -> Encoding {
        Encoding(self.decoder.encoding())
    }

    fn refill(&mut self) -> io::Result<()> {
        let input = self.source.fill_buf()?;
        let is_last = input.is_empty();
        self.chunk.set_position(0);
        let chunk = self.chunk.get_mut();
        chunk.resize(CHUNK_BYTES, 0);
        let (result, taken, written) = self.decoder.decode_to_utf8_without_replacement(input, chunk, is_last);
        chunk.truncate(written);
        self.source.consume(taken);
        match result {
            DecoderResult::Malformed(..) => chunk.push(UNDECODABLE),
            DecoderResult::InputEmpty => self.is_over = is_last,
            DecoderResult::OutputFull => {}
        }
        Ok(())
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() && !self.is_over {
            self.refill()?;
        }
        self.chunk.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8], label: &str) -> String {
        whole(bytes, label.parse().unwrap()).unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn a_byte_order_mark_counts_before_the_label() {
        assert_eq!(read(b"caf\xE9 \x80", " Windows-1252"), "café €");
        assert_eq!(read("\u{FEFF}café".as_bytes(), "windows-1252"), "café");
        assert_eq!([read(b"\x95\x5C", "CP932"), read(b"\xE9", "latin-1")], ["表", "é"]);
        assert_eq!(read(b"\xFE\xFF\0\xE9", "utf-8"), "é");
        let long = "aé€𝄞\u{FFFD}".repeat(9000);
        assert_eq!(read(long.as_bytes(), "utf-8"), long);
    }

    #[test]
    fn nothing_is_replaced() {
        for (bytes, label, cause) in [
            (&b"a\ncaf\xE9\n"[..], "utf-8", "line 2 is not UTF-8"),
            (b"caf\xC3", "utf-8", "line 1 is not UTF-8"),
            (b"\xFF\xFEa\0\n\0\0\xD8a\0", "utf-8", "line 2 is not UTF-16LE"),
            (b"\xFF\xFEa\0b", "utf-8", "line 1 is not UTF-16LE"),
            (b"\x82 ", "shift_jis", "line 1 is not Shift_JIS"),
            (b"a\0b\0", "utf-8", "line 1 has zero bytes"),
        ] {
            assert!(read(bytes, label).starts_with(cause), "{}", read(bytes, label));
        }
    }
}
