//! Digests that are equal when two JSON values mean the same, however each is written.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize, de::Error as _};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

const DEPTH_MAX: usize = 32;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type,
)]
#[sqlx(transparent)]
pub(crate) struct Digest(#[serde(with = "hex")] [u8; 16]);

/// Read as bytes, a JSON string may hold a lone surrogate.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Bytes<'a>(#[serde(borrow)] Cow<'a, [u8]>);

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Digest {
    pub fn of(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            add(&mut hasher, b'p', part.as_ref());
        }
        Self::finish(hasher)
    }

    /// The order of keys and the spelling of strings and numbers make no difference.
    pub fn of_json(text: &str) -> serde_json::Result<Self> {
        let mut hasher = Sha256::new();
        add_value(&mut hasher, text, 0).map(|()| Self::finish(hasher))
    }

    fn finish(hasher: Sha256) -> Self {
        let sum = hasher.finalize();
        Self(std::array::from_fn(|n| sum[n]))
    }
}

fn add(hasher: &mut Sha256, kind: u8, bytes: &[u8]) {
    let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
    hasher.update([kind, a, b, c, d]);
    hasher.update(bytes);
}

fn add_value(hasher: &mut Sha256, text: &str, depth: usize) -> serde_json::Result<()> {
    match text.as_bytes().first() {
        Some(b'{' | b'[') if depth == DEPTH_MAX => {
            return Err(serde_json::Error::custom(format!(
                "it is nested more than {DEPTH_MAX} deep"
            )));
        }
        Some(b'{') => {
            let fields: BTreeMap<Bytes, &RawValue> = serde_json::from_str(text)?;
            add(hasher, b'{', &(fields.len() as u64).to_le_bytes());
            for (name, value) in fields {
                add(hasher, b':', &name.0);
                add_value(hasher, value.get(), depth + 1)?;
            }
        }
        Some(b'[') => {
            let values: Vec<&RawValue> = serde_json::from_str(text)?;
            add(hasher, b'[', &(values.len() as u64).to_le_bytes());
            for value in values.iter() {
                add_value(hasher, value.get(), depth + 1)?;
            }
        }
        Some(b'"') => add(hasher, b'"', &serde_json::from_str::<Bytes>(text)?.0),
        _ => add(hasher, b'0', number(text).as_bytes()),
    }
    Ok(())
}

/// Whole numbers stay exact. Others count as doubles, which is how DiSSCo stores them.
fn number(text: &str) -> Cow<'_, str> {
    match text.parse::<f64>() {
        Ok(0.0) => "0".into(),
        Ok(value) if value.is_finite() && text.contains(['.', 'e', 'E']) => {
            value.to_string().into()
        }
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_equal([one, other]: [&str; 2]) -> bool {
        Digest::of_json(one).unwrap() == Digest::of_json(other).unwrap()
    }

    #[test]
    fn spelling_makes_no_difference() {
        let pairs = [
            [r#"{"a":1,"b":[{"c":2,"d":3}]}"#, r#"{"b": [{"d": 3, "c": 2}], "a": 1}"#],
            ["1.0E7", "10000000"],
            ["1", "1.00"],
            ["1e23", "100000000000000000000000"],
            ["-0.0", "0"],
            [r#""\u00e9\/""#, r#""é/""#],
            [r#"{"\ud800":"\ud800"}"#, r#"{"\uD800": "\uD800"}"#],
        ];
        for pair in pairs {
            assert!(are_equal(pair), "{pair:?}");
        }
    }

    #[test]
    fn meaning_does() {
        let pairs = [
            ["[1,2]", "[2,1]"],
            ["[[1],2]", "[[1,2]]"],
            [r#"{"a":null}"#, "{}"],
            [r#""1""#, "1"],
            [r#""null""#, "null"],
            ["12345678901234567890123", "12345678901234567890124"],
            ["1e999", "2e999"],
            [r#""é""#, r#""e\u0301""#],
            [r#""x\u0000y""#, r#""x\\u0000y""#],
            [r#""\ud800""#, r#""\ud801""#],
        ];
        for pair in pairs {
            assert!(!are_equal(pair), "{pair:?}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(Digest::of_json(&("[".repeat(100_000) + &"]".repeat(100_000))).is_err());
    }
}
