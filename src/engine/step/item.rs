use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{Children, StepError, children};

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
    /// For a step with `callback`: where to POST. It is the same across retries and crashes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback_url: Option<String>,
    #[serde(rename = "children_file", serialize_with = "children::file_of")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) children: Option<Arc<Children>>,
    /// What an earlier attempt has saved. A step in Rust asks its context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) checkpoint: Option<Box<RawValue>>,
}

/// With its env still as JSON text.
pub(crate) type RawItem = Item<Arc<str>>;

impl RawItem {
    pub(crate) fn typed<Env: DeserializeOwned>(self) -> Result<Item<Env>, StepError> {
        let env = serde_json::from_str(&self.env).map_err(|error| {
            StepError::permanent(format!("env does not suit this step: {error}"))
        })?;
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
            callback_url: self.callback_url,
            children: self.children,
            checkpoint: self.checkpoint,
        })
    }
}
