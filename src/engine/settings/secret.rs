//! A password, a key, or an address that holds one.

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::engine::{mistake::Mistake, secrets};

/// A setting that is never shown. `${NAME}` in it stands for that environment variable, which no
/// program then inherits.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Secret(SecretString);

impl From<String> for Secret {
    fn from(text: String) -> Self {
        secrets::add(pieces(&text).into_iter().filter_map(|(_, name)| name.map(Into::into)));
        Self(text.into())
    }
}

impl Secret {
    /// With its variables filled in. Call it only where the secret is needed, so that other
    /// commands work without them.
    pub fn reveal(&self) -> Result<String, Mistake> {
        let mut revealed = String::new();
        for (text, name) in pieces(self.0.expose_secret()) {
            revealed += text;
            revealed += &name.map_or(Ok(String::new()), variable)?;
        }
        Ok(revealed)
    }
}

fn variable(name: &str) -> Result<String, Mistake> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(|| {
        Mistake::new(format!(
            "a setting names the environment variable {name}, which is not set, or is empty"
        ))
    })
}

/// Each run of plain text, with the variable that follows it.
fn pieces(text: &str) -> Vec<(&str, Option<&str>)> {
    let is_name = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let mut pieces = Vec::new();
    let mut start = 0;
    for (offset, opening) in text.match_indices("${") {
        let inside = offset + opening.len();
        if let Some(name) = text[inside..].split_once('}').map(|(name, _)| name).filter(is_name) {
            pieces.push((&text[start..offset], Some(name)));
            start = inside + name.len() + 1;
        }
    }
    pieces.push((&text[start..], None));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_in_braces_is_a_variable() {
        assert_eq!(pieces("a${B}${C_1}d"), [("a", Some("B")), ("", Some("C_1")), ("d", None)]);
        for plain in ["$A", "${}", "${a b}", "${A", "{key}$"] {
            assert_eq!(pieces(plain), [(plain, None)]);
        }
        assert_eq!(pieces("${${A}}"), [("${", Some("A")), ("}", None)]);
    }
}
