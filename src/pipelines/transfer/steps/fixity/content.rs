//! What a file says, as the text that a list of checksums is looked for in.

use std::{
    io::{self, Read},
    path::Path,
};

use flate2::read::MultiGzDecoder;
use stepwell::kit::{encoding, sheet::Sheet};

pub(super) const HEAD_BYTES: u64 = 4096;
const WORKBOOK_ENDINGS: [&str; 4] = ["xlsx", "xlsm", "xls", "ods"];
const WORKBOOK_ROWS_MAX: usize = 100_000;

pub(super) struct Content {
    /// As UTF-8 if the file says how it is encoded. Other names stay bytes.
    pub text: Vec<u8>,
    /// Why the text is good only for telling that it is a list.
    pub flaw: Option<String>,
}

impl Content {
    /// Gunzipped, if need be. Of what is no text, it has only the head.
    pub fn of(path: &Path, bytes_max: u64) -> io::Result<Self> {
        let mut file = fs_err::File::open(path)?;
        let mut head = Vec::with_capacity(HEAD_BYTES as usize);
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let ending = path.extension().unwrap_or_default();
        let is_named_as_workbook =
            WORKBOOK_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known));
        if is_named_as_workbook && !is_text(&head) {
            return Ok(Self {
                text: rows(file.into_parts().0),
                flaw: Some("it is a workbook".into()),
            });
        }
        let whole = head.as_slice().chain(file);
        let mut text = Vec::new();
        let outcome = match infer::archive::is_gz(&head) {
            true => read_text(MultiGzDecoder::new(whole), bytes_max, &mut text),
            false => read_text(whole, bytes_max, &mut text),
        };
        let flaw = match outcome {
            Err(error) if error.raw_os_error().is_some() || !infer::archive::is_gz(&head) => {
                return Err(error);
            }
            Err(error) => Some(format!("it is damaged: {error}")),
            Ok(()) if text.len() as u64 > bytes_max => {
                Some(format!("it is over the limit of {} MB", bytes_max >> 20))
            }
            Ok(()) if !is_text(head_of(&text)) => Some("it is not text".into()),
            Ok(()) if is_unmarked_utf16(&text) => {
                text.retain(|byte| *byte != 0);
                Some("it is UTF-16 with no byte-order mark".into())
            }
            Ok(()) => None,
        };
        Ok(Self { text, flaw })
    }
}

/// As far as it fits in [`HEAD_BYTES`].
pub(super) fn head_of(text: &[u8]) -> &[u8] {
    &text[..text.len().min(HEAD_BYTES as usize)]
}

/// Single zeros can be: they end the lines of `md5sum -z`, and are half of UTF-16.
fn is_text(head: &[u8]) -> bool {
    let is_control = |byte: &u8| matches!(byte, 0x01..=0x06 | 0x0E..=0x19);
    !head.iter().any(is_control) && !head.windows(2).any(|pair| pair == [0, 0])
}

fn is_unmarked_utf16(text: &[u8]) -> bool {
    let head = head_of(text);
    is_text(head) && 3 * head.iter().filter(|byte| **byte == 0).count() > head.len()
}

/// Reads one byte past `bytes_max`, to tell that there is more.
fn read_text(mut bytes: impl Read, bytes_max: u64, text: &mut Vec<u8>) -> io::Result<()> {
    bytes.by_ref().take(HEAD_BYTES).read_to_end(text)?;
    if encoding_rs::Encoding::for_bom(text).is_some() {
        let head = std::mem::take(text);
        encoding::decoded(head.as_slice().chain(bytes), encoding::Encoding::default())
            .take(bytes_max + 1)
            .read_to_end(text)?;
    } else if is_text(text) {
        bytes.take(bytes_max + 1 - text.len() as u64).read_to_end(text)?;
    }
    Ok(())
}

/// Those of every sheet, with tabs between the cells. A workbook that cannot be read has none, and
/// is kept like any other file.
fn rows(workbook: std::fs::File) -> Vec<u8> {
    let sheets = Sheet::read_all(workbook, Default::default(), WORKBOOK_ROWS_MAX, |_| false);
    let sheets = sheets.unwrap_or_default();
    let rows = sheets.into_iter().flat_map(|sheet| sheet.rows);
    let lines = rows.map(|row| row.cells.into_values().collect::<Vec<_>>().join("\t") + "\n");
    lines.collect::<String>().into()
}
