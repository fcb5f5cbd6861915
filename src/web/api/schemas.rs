//! What the engine's types look like as JSON, for the OpenAPI document. A test holds them to the
//! real replies.

#![expect(dead_code, reason = "only their descriptions are used")]

use chrono::{DateTime, FixedOffset, Utc};
use utoipa::ToSchema;

/// The `status` column.
#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
pub(super) enum Status {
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

/// A row of `stepwell.items`. Times are ISO 8601 text.
#[derive(ToSchema)]
pub(super) struct ItemRow {
    /// The row's id.
    id: i64,
    /// The machine's name.
    machine: String,
    /// The item's own name.
    key: String,
    /// Its name for people, from its env.
    title: Option<String>,
    /// The step it is at, or the final state it reached.
    state: String,
    /// How it stands at that state.
    status: Status,
    /// The last error, or what it waits for.
    status_message: Option<String>,
    /// While it waits: `time`, `decision`, `callback`, `children`, `items` or `group`.
    waits_for: Option<String>,
    /// A JSON object.
    #[schema(value_type = Object)]
    env: serde_json::Value,
    /// Attempts at this step so far.
    attempt: i32,
    /// Higher goes first.
    priority: i32,
    /// When it became due, or will.
    run_at: Option<String>,
    /// The item that created it.
    parent_id: Option<i64>,
    /// Its group.
    group_key: Option<String>,
    /// The label that it was submitted under.
    batch: Option<String>,
    /// When it was first submitted.
    created_at: String,
    /// When it last changed.
    updated_at: String,
    /// When its env was erased, unless it has had new input since.
    redacted_at: Option<String>,
}

/// A row of `stepwell.history`: one attempt at a step, or one act of a person.
#[derive(ToSchema)]
pub(super) struct HistoryRow {
    /// When it was recorded.
    at: String,
    /// `succeeded`, `errored`, `reset` and so on.
    event: String,
    /// The state before.
    from_state: Option<String>,
    /// The state after.
    to_state: String,
    /// The status after.
    status: String,
    /// The worker or person.
    actor: String,
    /// Which attempt at the step it was.
    attempt: Option<i32>,
    /// How long the step took.
    seconds: Option<f64>,
    /// The outcome that the step or a person chose.
    outcome: Option<String>,
    /// The error with its causes.
    error: Option<String>,
    /// Where the error arose.
    backtrace: Option<String>,
    /// The end of a program's standard error, or a reply's body.
    output: Option<String>,
}

/// A row of `stepwell.logs`. It need not end with a line.
#[derive(ToSchema)]
pub(super) struct LogPiece {
    /// Pass it as `after` to go on.
    id: i64,
    /// When it was recorded.
    at: DateTime<Utc>,
    /// The step that printed it.
    state: String,
    /// Which attempt at the step that was.
    attempt: i32,
    text: String,
}

/// Where an item's time went, in seconds.
#[derive(ToSchema)]
pub(super) struct TimeSpent {
    at_work: f64,
    /// Ready, with no worker on it.
    in_line: f64,
    /// For its time, its group, other items, a person or a callback.
    waiting: f64,
}

/// Some items, newest first.
#[derive(ToSchema)]
pub(super) struct ItemPage {
    /// The items. A search of many may give few or none, and still go on.
    items: Vec<ItemRow>,
    /// Pass it as `before` to go on. Null at the end.
    next: Option<i64>,
}

/// How many items stand at one state with one status.
#[derive(ToSchema)]
pub(super) struct Count {
    /// The machine's name.
    machine: String,
    /// The state.
    state: String,
    /// The status.
    status: Status,
    /// How many.
    count: i64,
    /// Seconds since the one that has stood here longest last moved. Null for finished and
    /// cancelled items.
    oldest_seconds: Option<f64>,
}

/// Items with like messages: failed ones, say, whose errors differ only in keys and long numbers.
#[derive(ToSchema)]
pub(super) struct Cause {
    /// The machine's name.
    machine: String,
    /// The step that failed.
    state: String,
    /// How many items.
    count: i64,
    /// Picks these items as a filter's `cause`, together with the machine, the state and their
    /// status.
    cause: String,
    /// One of them.
    example_key: String,
    /// Its error.
    example_error: String,
}

/// A live worker.
#[derive(ToSchema)]
pub(super) struct WorkerRow {
    /// Its host and process id.
    name: String,
    /// When it joined.
    started_at: DateTime<Utc>,
    /// How many items it holds.
    running: i64,
    /// The machines that it serves.
    machines: Vec<String>,
    /// What it has been unable to do for some seconds, such as to record its steps.
    trouble: Option<String>,
}

/// A pause of everything, of one machine or of one step.
#[derive(ToSchema)]
pub(super) struct Pause {
    /// The row's id.
    id: i64,
    /// `None` is every machine.
    machine: Option<String>,
    /// `None` is every step.
    state: Option<String>,
    /// Why.
    reason: Option<String>,
    /// Who paused it.
    actor: String,
    /// Whether the step paused itself, as after a wrong password.
    by_step: bool,
}

/// A schedule, its last run and its next. Times are in its own zone.
#[derive(ToSchema)]
#[schema(as = Standing)]
pub(super) struct ScheduleStatus {
    machine: String,
    name: String,
    cron: String,
    timezone: String,
    missed: String,
    last_run: Option<DateTime<FixedOffset>>,
    /// The last run's item, unless it has been pruned.
    last_id: Option<i64>,
    last_key: Option<String>,
    last_state: Option<String>,
    last_status: Option<Status>,
    /// When a run last reached the machine's first final state.
    last_success: Option<DateTime<FixedOffset>>,
    next_run: Option<DateTime<FixedOffset>>,
    overdue: bool,
    /// Whether a live worker has the machine.
    served: bool,
    /// Its latest ticks, oldest first.
    recent: Vec<Run>,
}

/// How one tick of a schedule went.
#[derive(ToSchema)]
pub(super) struct Run {
    tick: DateTime<FixedOffset>,
    key: String,
    /// Its item. Null if it was missed.
    id: Option<i64>,
    /// `good`, `bad`, `missed`, `open`, or `other` for one that was cancelled or ended in another
    /// final state.
    verdict: String,
    /// In words.
    result: String,
}

/// What became of a submission. `problems` names each input that was not taken.
#[derive(ToSchema)]
pub(super) struct Receipt {
    new: u64,
    restarted: u64,
    unchanged: u64,
    problems: Vec<String>,
    notes: Vec<String>,
}
