//! An item that is not in the database yet.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;

/// An item to submit, or a child to create.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct NewItem {
    /// The machine's name.
    pub machine: String,
    /// The item's own name.
    pub key: String,
    /// A known key restarts if this differs from what it was submitted with. `None` never restarts
    /// it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<Box<RawValue>>,
    /// Higher goes first. The default is 0, or what a known key had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Items that share one go through the machine one at a time, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_key: Option<String>,
    /// It starts no earlier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_at: Option<DateTime<Utc>>,
    /// A label to filter by. A child takes its parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    /// Bytes that stay until the item is deleted or redacted, for
    /// [`Store::attachments`](crate::Store::attachments). They play no part in whether a known key
    /// restarts. A child cannot have any.
    #[serde(skip)]
    pub attachment: Option<bytes::Bytes>,
}

impl NewItem {
    /// An item with no env.
    pub fn new(machine: impl Into<String>, key: impl Into<String>) -> Self {
        let machine = machine.into();
        let key = key.into();
        Self {
            machine,
            key,
            env: None,
            priority: None,
            group_key: None,
            run_at: None,
            batch: None,
            attachment: None,
        }
    }

    /// Sets the env, which must serialize to a JSON object.
    pub fn with_env(mut self, env: &impl Serialize) -> serde_json::Result<Self> {
        self.env = Some(serde_json::value::to_raw_value(env)?);
        Ok(self)
    }
}
