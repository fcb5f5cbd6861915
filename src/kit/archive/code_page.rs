use std::{fmt, str::FromStr};

use serde::Deserialize;

use crate::{Mistake, engine::encoding::Encoding};

/// The encoding of file names in an archive or a list that does not say, such as `cp850` or
/// `shift_jis`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct CodePage(Encoding);

impl CodePage {
    pub(super) const IBM_PC: Self = Self(Encoding::IBM_PC);

    /// `None` if the name is not written in it.
    pub fn decode(self, name: &[u8]) -> Option<String> {
        self.0.decode_name(name).map(Into::into)
    }
}

impl FromStr for CodePage {
    type Err = Mistake;

    fn from_str(label: &str) -> Result<Self, Mistake> {
        match label.parse::<Encoding>() {
            // In the others, the byte of `/` can be part of a letter.
            Ok(encoding) if encoding.is_ascii_compatible() => Ok(Self(encoding)),
            _ => Err(Mistake::new(format!(
                "`{label:.40}` is no encoding of file names; give one such as cp850 or shift_jis"
            ))),
        }
    }
}

impl TryFrom<String> for CodePage {
    type Error = Mistake;

    fn try_from(label: String) -> Result<Self, Mistake> {
        label.parse()
    }
}

impl fmt::Display for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
