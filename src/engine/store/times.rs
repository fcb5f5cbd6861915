//! Times as Postgres writes them in JSON, for `#[serde(with = …)]`.
//!
//! A person may type `infinity`, or a year that no calendar has. Such a time is read as the first
//! or the last that there is, so that its row can still be shown and mended.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// ISO 8601, or `infinity` or `-infinity`.
pub(crate) fn text(time: DateTime<Utc>) -> String {
    if time == DateTime::<Utc>::MAX_UTC {
        "infinity".into()
    } else if time == DateTime::<Utc>::MIN_UTC {
        "-infinity".into()
    } else {
        time.to_rfc3339()
    }
}

fn parsed(text: &str) -> DateTime<Utc> {
    let is_past = text.starts_with('-') || text.ends_with("BC");
    text.parse().unwrap_or(if is_past {
        DateTime::<Utc>::MIN_UTC
    } else {
        DateTime::<Utc>::MAX_UTC
    })
}

pub(super) fn serialize<S: Serializer>(time: &DateTime<Utc>, to: S) -> Result<S::Ok, S::Error> {
    text(*time).serialize(to)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<DateTime<Utc>, D::Error> {
    Ok(parsed(&String::deserialize(from)?))
}

pub(super) mod optional {
    use super::*;

    pub fn serialize<S: Serializer>(
        time: &Option<DateTime<Utc>>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        time.map(text).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<DateTime<Utc>>, D::Error> {
        Ok(Option::<String>::deserialize(from)?.as_deref().map(parsed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_time_that_postgres_has_is_read() {
        for (stored, shown) in [
            ("2027-01-02T08:00:00.123456+00:00", "2027-01-02T08:00:00.123456+00:00"),
            ("infinity", "infinity"),
            ("-infinity", "-infinity"),
            ("290000-01-01T00:00:00+00:00", "infinity"),
            ("0044-03-15T00:00:00+00:00 BC", "-infinity"),
        ] {
            assert_eq!(text(parsed(stored)), shown);
        }
    }
}
