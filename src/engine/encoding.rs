//! Bytes as text. An encoding is never guessed: it is the one that a byte-order mark or a person
//! names, or else UTF-8.

use std::{
    borrow::Cow,
    fmt,
    io::{self, BufRead, BufReader, Cursor, Read},
    str::FromStr,
};

use encoding_rs::{Decoder, DecoderResult, X_USER_DEFINED};
use yore::code_pages as dos;

use crate::engine::mistake::Mistake;

const CHUNK_BYTES: usize = 16 << 10;
/// No UTF-8 has this byte, whereas U+FFFD would pass for text.
const UNDECODABLE: u8 = 0xFF;
const ESCAPE: u8 = 0x1B;

/// An encoding, parsed from a label such as `windows-1252` or `cp850`. The default is UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Encoding {
    web: &'static encoding_rs::Encoding,
    /// The web has no code pages of DOS. For those, `web` is `x-user-defined`, which hands each
    /// byte on.
    dos: Option<u16>,
}

impl Default for Encoding {
    fn default() -> Self {
        Self { web: encoding_rs::UTF_8, dos: None }
    }
}

fn dos_page(number: u16) -> Option<&'static dyn yore::CodePage> {
    Some(match number {
        437 => &dos::CP437,
        737 => &dos::CP737,
        850 => &dos::CP850,
        852 => &dos::CP852,
        855 => &dos::CP855,
        857 => &dos::CP857,
        860 => &dos::CP860,
        861 => &dos::CP861,
        862 => &dos::CP862,
        863 => &dos::CP863,
        865 => &dos::CP865,
        869 => &dos::CP869,
        _ => return None,
    })
}

/// The label that the web has for one that Windows and Python use.
fn web_label(label: &str) -> &str {
    match label {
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
    type Err = Mistake;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let plain = label.trim().to_lowercase();
        if let Some(digits) = plain.strip_prefix("cp").or(plain.strip_prefix("ibm"))
            && let Ok(number) = digits.parse()
            && dos_page(number).is_some()
        {
            return Ok(Self { web: X_USER_DEFINED, dos: Some(number) });
        }
        let Some(web) =
            encoding_rs::Encoding::for_label_no_replacement(web_label(&plain).as_bytes())
        else {
            let examples =
                "utf-8, utf-16le, windows-1252, cp850, iso-8859-2, macintosh or shift_jis";
            return Err(Mistake::new(format!(
                "there is no encoding {label:.40?}; write one such as {examples}"
            )));
        };
        Ok(Self { web, dos: None })
    }
}

impl TryFrom<String> for Encoding {
    type Error = Mistake;

    fn try_from(label: String) -> Result<Self, Self::Error> {
        label.parse()
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dos {
            Some(number) => write!(f, "cp{number}"),
            None => f.write_str(self.web.name()),
        }
    }
}

/// Bytes that are not text in the encoding that they were read in. Its message follows "it" or
/// "line 3".
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum NotText {
    /// They mean nothing in this encoding.
    #[error(
        "is not {0}; save the file as UTF-8, or name its encoding, as in --encoding windows-1252"
    )]
    Malformed(Encoding),
    /// They decode, but no text has these.
    #[error(
        "has zero bytes, so it is not text, or it is UTF-16 with no byte-order mark; for that, \
         give --encoding utf-16le"
    )]
    ZeroBytes,
    /// They are all ASCII, but stand for other letters.
    #[error(
        "has the escapes of ISO 2022; save the file as UTF-8, or name its encoding, \
         as in --encoding iso-2022-jp"
    )]
    Escapes,
}

impl Encoding {
    pub(crate) const IBM_PC: Self = Self { web: X_USER_DEFINED, dos: Some(437) };

    pub(crate) fn is_ascii_compatible(self) -> bool {
        self.web.is_ascii_compatible()
    }

    /// For a name, which has no byte-order mark.
    pub(crate) fn decode_name(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self.dos.and_then(dos_page) {
            Some(page) => page.decode(bytes).ok(),
            None => self.web.decode_without_bom_handling_and_without_replacement(bytes),
        }
    }

    /// A piece of what [`decoded`] gave in this encoding, as text.
    pub fn checked(self, piece: &[u8]) -> Result<&str, NotText> {
        if piece.contains(&0) {
            return Err(NotText::ZeroBytes);
        }
        match str::from_utf8(piece) {
            Ok(text) => Ok(text),
            Err(error) if piece[..error.valid_up_to()].ends_with(&[ESCAPE]) => {
                Err(NotText::Escapes)
            }
            Err(_) => Err(NotText::Malformed(self)),
        }
    }
}

/// What [`decoded`] returns.
pub struct Decoded<R> {
    source: BufReader<R>,
    decoder: Decoder,
    dos: Option<u16>,
    follows_escape: bool,
    is_over: bool,
    chunk: Cursor<Vec<u8>>,
}

/// `bytes` as UTF-8, with no byte-order mark. Such a mark counts before `encoding`. What cannot be
/// decoded stays invalid, so that [`Encoding::checked`], or any other check for UTF-8, finds it in
/// its own line.
pub fn decoded<R: Read>(bytes: R, encoding: Encoding) -> Decoded<R> {
    Decoded {
        source: BufReader::new(bytes),
        decoder: encoding.web.new_decoder(),
        dos: encoding.dos,
        follows_escape: false,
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
        text += source
            .encoding()
            .checked(line)
            .map_err(|fault| anyhow::anyhow!("line {number} {fault}"))?;
    }
    Ok(text)
}

impl<R: Read> Decoded<R> {
    /// The one in use, once something has been read.
    pub fn encoding(&self) -> Encoding {
        let web = self.decoder.encoding();
        Encoding { web, dos: self.dos.filter(|_| web == X_USER_DEFINED) }
    }

    fn refill(&mut self) -> io::Result<()> {
        let input = self.source.fill_buf()?;
        let is_last = input.is_empty();
        let mut chunk = std::mem::take(self.chunk.get_mut());
        chunk.resize(CHUNK_BYTES, 0);
        let (result, taken, written) =
            self.decoder.decode_to_utf8_without_replacement(input, &mut chunk, is_last);
        chunk.truncate(written);
        self.source.consume(taken);
        if let Some(page) = self.encoding().dos.and_then(dos_page) {
            chunk = in_dos_page(page, &chunk);
        }
        self.spoil_escapes(&mut chunk);
        match result {
            DecoderResult::Malformed(..) => chunk.push(UNDECODABLE),
            DecoderResult::InputEmpty => self.is_over = is_last,
            DecoderResult::OutputFull => {}
        }
        self.chunk = Cursor::new(chunk);
        Ok(())
    }

    /// ISO-2022-JP and its kin are valid in nearly every encoding. `ESC $` starts their letters of
    /// two bytes, and only their own decoder takes it out. The colour codes of a terminal never
    /// have it.
    fn spoil_escapes(&mut self, chunk: &mut [u8]) {
        if !self.follows_escape && !chunk.contains(&ESCAPE) {
            return;
        }
        for byte in chunk {
            if self.follows_escape && *byte == b'$' {
                *byte = UNDECODABLE;
            }
            self.follows_escape = *byte == ESCAPE;
        }
    }
}

/// Each letter that `x-user-defined` gives ends in the byte that it came from.
fn in_dos_page(page: &dyn yore::CodePage, handed_on: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(handed_on.len());
    for letter in String::from_utf8_lossy(handed_on).chars() {
        match page.decode(&[letter as u8]) {
            Ok(letter) => text.extend(letter.bytes()),
            Err(_) => text.push(UNDECODABLE),
        }
    }
    text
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
    fn the_code_pages_of_dos_have_labels() {
        assert_eq!([read(b"S\xC6o Tom\x82", "cp850"), read(b"\x9B", "IBM437")], ["São Tomé", "¢"]);
        assert_eq!(read("\u{FEFF}café".as_bytes(), "cp850"), "café");
        assert_eq!(read(&[0x82; 3 * CHUNK_BYTES], "cp850"), "é".repeat(3 * CHUNK_BYTES));
        assert!(read(b"\xD5", "cp857").starts_with("line 1 is not cp857"));
    }

    #[test]
    fn iso_2022_jp_passes_for_no_other_encoding() {
        let japan = b"\x1B$BF|K\\\x1B(B";
        assert_eq!(read(japan, "iso-2022-jp"), "日本");
        assert!(read(japan, "windows-1252").contains("--encoding iso-2022-jp"));
        let mut in_two_reads = decoded(japan[..1].chain(&japan[1..]), Encoding::default());
        assert!(in_two_reads.read_to_string(&mut String::new()).is_err());
        assert_eq!(read(b"\x1B[1m$\x1B(B", "utf-8"), "\x1B[1m$\x1B(B");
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
