use std::fmt;

use serde::{Deserialize, Serialize};
use sqlx::{Postgres, QueryBuilder};

/// The `status` column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, sqlx::Type, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Status {
    /// A worker may claim it.
    Ready,
    /// A worker holds it.
    Running,
    /// It waits for a time, a person, other items or its turn.
    Waiting,
    /// It needs a person.
    Failed,
    /// It is in a final state.
    Finished,
    /// A person stopped it.
    Cancelled,
}

impl Status {
    /// Every status, in the order of an item's life.
    pub const ALL: [Self; 6] =
        [Self::Ready, Self::Running, Self::Waiting, Self::Failed, Self::Finished, Self::Cancelled];

    /// As it is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Finished => "finished",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Picks the items that meet every condition given. The default picks all.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// In this machine.
    pub machine: Option<String>,
    /// With one of these keys.
    pub keys: Vec<String>,
    /// At this state.
    pub state: Option<String>,
    /// With this status.
    pub status: Option<Status>,
    /// Submitted under this label.
    pub batch: Option<String>,
    /// With this text in `status_message`, in any letter case.
    pub error: Option<String>,
    /// Children of this item.
    pub parent_id: Option<i64>,
}

impl Filter {
    /// Every item of one machine.
    pub fn machine(name: impl Into<String>) -> Self {
        Self { machine: Some(name.into()), ..Self::default() }
    }

    /// One item.
    pub fn item(machine: impl Into<String>, key: impl Into<String>) -> Self {
        Self { keys: vec![key.into()], ..Self::machine(machine) }
    }

    pub(super) fn push_where(&self, query: &mut QueryBuilder<Postgres>) {
        query.push(" WHERE true");
        for (column, value) in [("machine", &self.machine), ("state", &self.state), ("batch", &self.batch)] {
            if let Some(value) = value {
                query.push(format_args!(" AND i.{column} = ")).push_bind(value);
            }
        }
        if !self.keys.is_empty() {
            query.push(" AND i.key = ANY (").push_bind(&self.keys).push(")");
        }
        if let Some(status) = self.status {
            // A literal, so that the partial indexes apply.
            query.push(format_args!(" AND i.status = '{status}'"));
        }
        if let Some(text) = &self.error {
            query.push(" AND strpos(lower(i.status_message), lower(").push_bind(text).push(")) > 0");
        }
        if let Some(parent) = self.parent_id {
            query.push(" AND i.parent_id = ").push_bind(parent);
        }
    }
}
