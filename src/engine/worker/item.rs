//! What a worker knows of an item that it holds.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::lanes::Route;
use crate::engine::{
    step::RawItem,
    store::{Claimed, Fenced},
};

/// The columns that stay the same while a worker holds the item.
pub(super) struct Identity {
    pub key: String,
    pub priority: i32,
    pub parent_id: Option<i64>,
    pub group_key: Option<String>,
    pub batch: Option<String>,
    pub salt: Option<i64>,
}

/// An item at one step.
#[derive(Clone)]
pub(super) struct ClaimedItem {
    pub row: Fenced,
    pub identity: Arc<Identity>,
    pub env: Arc<str>,
    pub attempt: i32,
    pub crashes: i32,
    pub setbacks: i16,
    pub visit: i64,
    pub checkpoint: Option<Box<RawValue>>,
}

impl From<Claimed> for ClaimedItem {
    fn from(row: Claimed) -> Self {
        Self {
            row: Fenced { id: row.id, fence: row.fence },
            identity: Arc::new(Identity {
                key: row.key,
                priority: row.priority,
                parent_id: row.parent_id,
                group_key: row.group_key,
                batch: row.batch,
                salt: row.salt,
            }),
            env: row.env.into(),
            attempt: row.attempt,
            crashes: row.crashes,
            setbacks: row.setbacks,
            visit: row.visit,
            checkpoint: row.checkpoint.and_then(|json| RawValue::from_string(json).ok()),
        }
    }
}

impl ClaimedItem {
    /// `installation` goes into its idempotency key.
    pub fn as_seen_by(&self, route: &Route, installation: &str) -> RawItem {
        let identity = &self.identity;
        let salt = identity.salt.map(|salt| format!("-{salt:x}")).unwrap_or_default();
        RawItem {
            id: self.row.id,
            machine: route.machine.name.clone(),
            key: identity.key.clone(),
            state: route.step.name.clone(),
            env: self.env.clone(),
            attempt: self.attempt,
            priority: identity.priority,
            parent_id: identity.parent_id,
            group_key: identity.group_key.clone(),
            batch: identity.batch.clone(),
            idempotency_key: format!("{}-{}-{}{salt}", installation, self.row.id, self.visit),
            callback_url: None,
            children: None,
            checkpoint: self.checkpoint.clone(),
        }
    }

    /// Mirrors what a settle that kept the claim did to the row, which saves reading it back.
    pub fn move_on(&mut self, new_env: Option<Arc<str>>) {
        self.row.fence += 1;
        self.visit += 1;
        self.attempt = 1;
        self.crashes = 0;
        self.setbacks = 0;
        self.checkpoint = None;
        if let Some(env) = new_env {
            self.env = env;
        }
    }
}
