//! What a request to submit gives, beside its keys.

use std::io::Read;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::value::RawValue;

use crate::engine::encoding::Encoding;

/// CSV or JSON Lines.
pub(crate) struct File {
    /// For messages.
    pub name: String,
    pub bytes: Box<dyn Read + Send>,
    pub encoding: Encoding,
}

pub(crate) fn json_object(text: &str) -> Result<Box<RawValue>, String> {
    let advice = r#"write a JSON object, such as '{"path": "/in/17"}'"#;
    match serde_json::from_str::<Box<RawValue>>(text) {
        Ok(object) if object.get().starts_with('{') => Ok(object),
        Ok(_) => Err(advice.into()),
        Err(error) => Err(format!("{error}; {advice}")),
    }
}

/// Reads a time that someone has typed, as `submit --at` does.
pub fn time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    text.parse().map_err(|_| {
        "write a date, a time and a zone, such as 2027-01-31T22:00:00Z or \
            2027-01-31T23:00:00+01:00"
    })
}
