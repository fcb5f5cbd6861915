use std::{fmt, str::FromStr};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{Postgres, QueryBuilder};

use crate::engine::mistake::Mistake;

/// The title of the row `i`. The machines are read once for the statement.
macro_rules! title {
    () => {
        "stepwell.title(i.env, (
            SELECT jsonb_object_agg(name, details -> steps[1] -> 'title') FROM stepwell.machines
            WHERE details -> steps[1] ? 'title') -> i.machine)"
    };
}
pub(super) use title;

/// The `status` column.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, sqlx::Type,
)]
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

impl FromStr for Status {
    type Err = Mistake;

    /// In any letter case.
    fn from_str(text: &str) -> Result<Self, Mistake> {
        let found = Self::ALL.into_iter().find(|status| status.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| Mistake::unknown("status", text, Self::ALL.map(Self::as_str)))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Picks the items that meet every condition given.
///
/// ```
/// use stepwell::store::{Filter, Status};
///
/// let failed_scans = Filter::machine("scan").at("ocr").with_status(Status::Failed);
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Filter {
    /// In this machine.
    pub machine: Option<String>,
    /// With one of these ids. An empty list picks nothing.
    pub ids: Option<Vec<i64>>,
    /// With one of these keys. An empty list picks nothing.
    pub keys: Option<Vec<String>>,
    /// At this state.
    pub state: Option<String>,
    /// With this status.
    pub status: Option<Status>,
    /// Submitted under this label.
    pub batch: Option<String>,
    /// With this text in `status_message`, in any letter case.
    pub error: Option<String>,
    /// With this text in the key, the title or `status_message`, in any letter case.
    pub search: Option<String>,
    /// With a message like the others of this [`Cause`](crate::engine::store::Cause).
    pub cause: Option<String>,
    /// Children of this item.
    pub parent_id: Option<i64>,
    /// Not submitted, reset, retried or edited since this. They may have moved on by themselves.
    pub untouched_since: Option<DateTime<Utc>>,
    /// Not changed since this.
    pub unchanged_since: Option<DateTime<Utc>>,
    /// The failed branches of `machine` count as its items.
    pub(crate) with_failed_branches: bool,
}

impl Filter {
    /// Every item of every machine.
    pub fn all() -> Self {
        Self {
            machine: None,
            ids: None,
            keys: None,
            state: None,
            status: None,
            batch: None,
            error: None,
            search: None,
            cause: None,
            parent_id: None,
            untouched_since: None,
            unchanged_since: None,
            with_failed_branches: false,
        }
    }

    /// Every item of one machine.
    pub fn machine(name: impl Into<String>) -> Self {
        Self { machine: Some(name.into()), ..Self::all() }
    }

    /// One item.
    pub fn item(machine: impl Into<String>, key: impl Into<String>) -> Self {
        Self::machine(machine).with_keys([key.into()])
    }

    /// Only those with these ids.
    #[must_use]
    pub fn with_ids(self, ids: impl IntoIterator<Item = i64>) -> Self {
        Self { ids: Some(Vec::from_iter(ids)), ..self }
    }

    /// Only those with these keys.
    #[must_use]
    pub fn with_keys(self, keys: impl IntoIterator<Item = String>) -> Self {
        Self { keys: Some(Vec::from_iter(keys)), ..self }
    }

    /// Only those at this state.
    #[must_use]
    pub fn at(self, state: impl Into<String>) -> Self {
        Self { state: Some(state.into()), ..self }
    }

    /// Only those with this status.
    #[must_use]
    pub fn with_status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only those with this text in their message, in any letter case.
    #[must_use]
    pub fn with_error(self, text: impl Into<String>) -> Self {
        Self { error: Some(text.into()), ..self }
    }

    /// As a person asks: with no keys given, any key will do.
    #[must_use]
    pub fn with_keys_if_any(self, keys: Vec<String>) -> Self {
        if keys.is_empty() { self } else { self.with_keys(keys) }
    }

    /// The conditions in words, to follow "items".
    pub(crate) fn described(&self) -> String {
        let said = |before: &str, text: &Option<String>, after: &str| {
            text.as_ref().map(|text| format!(" {before}{text}{after}"))
        };
        let parts = [
            said("of ", &self.machine, ""),
            said("at ", &self.state, ""),
            self.status.map(|status| format!(" with the status {status}")),
            said("in the batch \"", &self.batch, "\""),
            said("with \"", &self.search, "\" in the key, title or message"),
            said("with \"", &self.error, "\" in the message"),
            self.cause.as_ref().map(|_| " and one cause".into()),
            self.parent_id.map(|id| format!(" under item {id}")),
        ];
        parts.into_iter().flatten().collect()
    }

    /// Whether an index on something other than machine, state and status finds them.
    pub(super) fn is_pointed(&self) -> bool {
        self.ids.is_some()
            || self.keys.is_some()
            || self.batch.is_some()
            || self.parent_id.is_some()
    }

    /// Whether each item must be read to tell if it matches.
    pub(super) fn reads_text(&self) -> bool {
        self.error.is_some() || self.search.is_some() || self.cause.is_some()
    }

    /// Whether it names no more than a machine, a state and a status, so that the tallies count it.
    pub(crate) fn is_tallied(&self) -> bool {
        !self.is_pointed()
            && !self.reads_text()
            && self.untouched_since.is_none()
            && self.unchanged_since.is_none()
    }

    pub(super) fn push_where(&self, query: &mut QueryBuilder<Postgres>) {
        self.push_tallied(query);
        self.push_rest(query);
    }

    /// The conditions that hold for tallies as for items.
    pub(super) fn push_tallied(&self, query: &mut QueryBuilder<Postgres>) {
        query.push(" WHERE true");
        match &self.machine {
            Some(machine) if self.with_failed_branches => {
                query.push(" AND i.machine = ANY (ARRAY(SELECT name FROM stepwell.machines WHERE ");
                query.push_bind(machine).push(" IN (name, stepwell.owner_of(name))))");
                query
                    .push(" AND (i.status = 'failed' OR i.machine = ")
                    .push_bind(machine)
                    .push(")");
            }
            Some(machine) => {
                query.push(" AND i.machine = ").push_bind(machine);
            }
            None => {}
        }
        if let Some(state) = &self.state {
            query.push(" AND i.state = ").push_bind(state);
        }
        if let Some(status) = self.status {
            // A literal, so that the partial indexes apply.
            query.push(format_args!(" AND i.status = '{status}'"));
        }
    }

    pub(super) fn push_rest(&self, query: &mut QueryBuilder<Postgres>) {
        if let Some(ids) = &self.ids {
            query.push(" AND i.id = ANY (").push_bind(ids).push(")");
        }
        if let Some(keys) = &self.keys {
            query.push(" AND i.key = ANY (").push_bind(keys).push(")");
        }
        if let Some(batch) = &self.batch {
            query.push(" AND i.batch = ").push_bind(batch);
        }
        if let Some(parent) = self.parent_id {
            query.push(" AND i.parent_id = ").push_bind(parent);
        }
        if let Some(time) = self.unchanged_since {
            query.push(" AND i.updated_at <= ").push_bind(time);
        }
        if let Some(time) = self.untouched_since {
            query.push(" AND (i.updated_at <= ").push_bind(time);
            query
                .push(
                    " OR NOT EXISTS (SELECT FROM stepwell.history h WHERE h.item_id = i.id AND \
                    h.at > ",
                )
                .push_bind(time);
            query.push(
                " AND h.event IN ('submitted', 'resubmitted', 'reset', 'retried', \
                'edited') OFFSET 0))",
            );
        }
        if let Some(text) = &self.error {
            query
                .push(" AND strpos(lower(i.status_message), lower(")
                .push_bind(text)
                .push(")) > 0");
        }
        if let Some(text) = &self.search {
            query.push(concat!(
                " AND strpos(lower(concat_ws(E'\\n', i.key COLLATE \"default\", i.status_message, ",
                title!(),
                ")), lower(",
            ));
            query.push_bind(text).push(")) > 0");
        }
        if let Some(cause) = &self.cause {
            query.push(" AND stepwell.cause_id(i.key, i.status_message) = ").push_bind(cause);
        }
    }
}
