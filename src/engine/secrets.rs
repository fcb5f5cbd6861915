//! The environment variables that hold secrets. No program inherits them, and their values are
//! blanked out of what is stored, logged or sent as an alert. Like the environment, this is the
//! same for the whole process.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    ffi::OsStr,
    sync::{PoisonError, RwLock},
};

use percent_encoding::{percent_decode_str, utf8_percent_encode};

use crate::engine::text::{ESCAPED, overlap};

/// Stepwell's settings, and the ways to its database and to S3.
const OWN_PREFIXES: [&str; 4] = ["STEPWELL_", "DATABASE_URL", "PG", "AWS_"];
/// They say where a program's own credentials apply.
const INHERITED_PREFIXES: [&str; 5] =
    ["AWS_REGION", "AWS_DEFAULT_", "AWS_PROFILE", "AWS_ENDPOINT", "AWS_CA_BUNDLE"];
/// Blanking out these would garble errors and protect nothing.
const HARMLESS: [&str; 5] = ["PGHOST", "PGPORT", "PGUSER", "PGDATABASE", "PGSSLMODE"];
const VALUE_BYTES_MIN: usize = 4;

struct Secrets {
    names: BTreeSet<String>,
    /// The longest first, since one may hold another.
    spellings: Vec<String>,
}

static SECRETS: RwLock<Secrets> =
    RwLock::new(Secrets { names: BTreeSet::new(), spellings: Vec::new() });

/// Takes these variables for secrets from now on.
pub(crate) fn add(names: impl IntoIterator<Item = String>) {
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    for name in names.into_iter().filter(|name| !is_inherited(name.as_bytes())) {
        if let Ok(value) = std::env::var(&name)
            && !HARMLESS.contains(&name.as_str())
        {
            secrets.spellings.extend(spellings(&value));
        }
        secrets.names.insert(name);
    }
    secrets.spellings.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    secrets.spellings.dedup();
}

fn is_inherited(name: &[u8]) -> bool {
    INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// Whether programs do not get this variable.
pub(crate) fn is_withheld(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    let is_own = OWN_PREFIXES.iter().any(|prefix| bytes.starts_with(prefix.as_bytes()))
        && !is_inherited(bytes);
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    is_own || name.to_str().is_some_and(|name| secrets.names.contains(name))
}

pub(crate) fn scrubbed(text: &str) -> Cow<'_, str> {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    let mut text = Cow::Borrowed(text);
    for spelling in &secrets.spellings {
        if text.contains(spelling) {
            text = text.replace(spelling, "[secret]").into();
        }
    }
    text
}

/// How many bytes at the end of `text` may be the start of a secret.
pub(crate) fn unfinished_bytes(text: &str) -> usize {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    let overlaps = secrets.spellings.iter().map(|one| overlap(text.as_bytes(), one.as_bytes()));
    overlaps.max().unwrap_or(0)
}

/// How a program or a server may repeat `value`, or the part of it that matters.
fn spellings(value: &str) -> Vec<String> {
    let mut parts: Vec<String> = value.lines().map(|line| line.trim().into()).collect();
    if let Some(password) = url::Url::parse(value).ok().as_ref().and_then(url::Url::password) {
        parts.push(percent_decode_str(password).decode_utf8_lossy().into());
    }
    parts.retain(|part| part.len() >= VALUE_BYTES_MIN && part.parse::<u16>().is_err());
    let of_part = |part: String| {
        let in_json = serde_json::Value::from(part.as_str()).to_string();
        let in_json = &in_json[1..in_json.len() - 1];
        [
            in_json.replace('/', "\\/"),
            in_json.into(),
            utf8_percent_encode(&part, ESCAPED).to_string(),
            url::form_urlencoded::byte_serialize(part.as_bytes()).collect(),
            part,
        ]
    };
    parts.into_iter().flat_map(of_part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_lines_its_password_and_its_escapes() {
        for (value, printed) in [
            ("dummy~token two", "dummy%7Etoken+two"),
            ("first line\nsecond line\n", "second line"),
            ("postgres://u:p%40ss@host/db", "p@ss"),
            ("a/b\"c", "a\\/b\\\"c"),
            ("a/b c", "a%2Fb%20c"),
        ] {
            assert!(spellings(value).iter().any(|spelling| spelling == printed), "{value}");
        }
        assert!(spellings("8080").is_empty());
    }
}
