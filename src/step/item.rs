use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::StepError;

/// An item as its step sees it. It serializes to what `run` and `http` steps are sent.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Item<Env = Value> {
    /// The row's id.
    pub id: i64,
    /// The machine's name.
    pub machine: String,
    /// The item's own name, unique in its machine.
    pub key: String,
    /// The step that is running.
    pub state: String,
    /// What it was submitted with, and what earlier steps added.
    pub env: Env,
    /// 1 the first time that this step runs.
    pub attempt: i32,
    /// Higher goes first.
    pub priority: i32,
    /// The item that created this one.
    pub parent_id: Option<i64>,
    /// Items that share one go through the machine one at a time.
    pub group_key: Option<String>,
    /// The label that it was submitted under.
    pub batch: Option<String>,
    /// The same across retries and crashes; new after a reset, a loop or an edit of the env.
    pub idempotency_key: String,
}

/// With its env still as JSON text.
pub(crate) type RawItem = Item<Arc<str>>;

impl RawItem {
    pub(crate) fn typed<Env: DeserializeOwned>(self) -> Result<Item<Env>, StepError> {
        let env = serde_json::from_str(&self.env)
            .map_err(|error| StepError::permanent(format!("env does not suit this step: {error}")))?;
        Ok(Item {
            env,
            id: self.id,
            machine: self.machine,
            key: self.key,
            state: self.state,
            attempt: self.attempt,
            priority: self.priority,
            parent_id: self.parent_id,
            group_key: self.group_key,
            batch: self.batch,
            idempotency_key: self.idempotency_key,
        })
    }
}

/// An item to submit, or a child to create.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct NewItem {
    /// The machine's name.
    pub machine: String,
    /// The item's own name.
    pub key: String,
    /// A known key restarts if this differs from what it was submitted with. `None` never restarts it.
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
    /// Bytes that stay until the item is deleted or redacted, for [`Store::attachments`](crate::Store::attachments).
    /// They play no part in whether a known key restarts. A child cannot have any.
    #[serde(skip)]
    pub attachment: Option<bytes::Bytes>,
}

impl NewItem {
    /// An item with no env.
    pub fn new(machine: impl Into<String>, key: impl Into<String>) -> Self {
        let (machine, key) = (machine.into(), key.into());
        Self { machine, key, env: None, priority: None, group_key: None, run_at: None, batch: None, attachment: None }
    }

    /// Sets the env, which must serialize to a JSON object.
    pub fn with_env(mut self, env: &impl Serialize) -> serde_json::Result<Self> {
        self.env = Some(serde_json::value::to_raw_value(env)?);
        Ok(self)
    }
}
