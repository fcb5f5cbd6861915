use std::fmt;

use encoding_rs::Encoding;
use serde::Deserialize;
use yore::code_pages as dos;

use crate::Mistake;

/// The encoding of names in an archive that does not say, such as `cp850` or `shift_jis`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct CodePage(Page);

#[derive(Clone, Copy, Debug)]
enum Page {
    Dos(u16),
    Web(&'static Encoding),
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

impl CodePage {
    pub(super) const IBM_PC: Self = Self(Page::Dos(437));

    /// Takes `cp` and the number that Windows' `chcp` prints, or a label of the Encoding Standard.
    pub fn named(label: &str) -> Result<Self, Mistake> {
        let number = label.to_lowercase().strip_prefix("cp").and_then(|number| number.parse().ok());
        if let Some(number) = number.filter(|number| dos_page(*number).is_some()) {
            return Ok(Self(Page::Dos(number)));
        }
        let standard_label = crate::kit::text::web_label(label);
        // In the others, the byte of `/` can be part of a letter.
        let encoding = Encoding::for_label(standard_label.as_bytes()).filter(|found| found.is_ascii_compatible());
        encoding.map(|encoding| Self(Page::Web(encoding))).ok_or_else(|| {
            Mistake::new(format!("`{label:.40}` is no encoding of file names; give one such as cp850 or shift_jis"))
        })
    }

    pub(super) fn decode(self, bytes: &[u8]) -> Option<String> {
        let text = match self.0 {
            Page::Dos(number) => dos_page(number)?.decode(bytes).ok(),
            Page::Web(encoding) => encoding.decode_without_bom_handling_and_without_replacement(bytes),
        };
        text.map(Into::into)
    }
}

impl TryFrom<String> for CodePage {
    type Error = Mistake;

    fn try_from(label: String) -> Result<Self, Mistake> {
        Self::named(&label)
    }
}

impl fmt::Display for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Page::Dos(number) => write!(f, "cp{number}"),
            Page::Web(encoding) => f.write_str(encoding.name()),
        }
    }
}
